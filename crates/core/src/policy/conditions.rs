//! What defeats a quota. The same findings become its conditions, and the warnings when it is applied.

use super::advice::unchargeable;
use super::audit::{AuditSummary, Audits};
use super::bounds::Bounds;
use super::counting::{Counted, Counting};
use super::counts::Discovery;
use super::following::why_uncountable;
use super::naming::MAX_LISTED;
use super::overlap::Situation;
use super::{bounds, overlap};
use crate::error::FieldError;
use crate::limits::quota::{Limit, Quota};
use crate::limits::tree::Node;
use crate::object::pod::Pod;
use crate::price::calculators::answer::is_calculable;
use crate::price::prices::Prices;
use crate::reclaim::Reclaims;
use crate::settings::Suspension;
use crate::text::list;
use crate::{Amount, Name};
use std::collections::BTreeSet;

/// The reasons that other parts of Tollgate look for in a quota's status.
pub mod reason {
    pub const SUSPENDED: &str = "Suspended";
    /// The webhooks are open where nothing is suspended.
    pub const WEBHOOKS_OPEN: &str = "WebhooksOpen";
    pub const INVALID_SPEC: &str = "InvalidSpec";
}

/// The type of a condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// What does not fit is held back.
    Enforced,
    /// Something can be charged to each limit.
    Chargeable,
    /// No native quota counts the same work.
    Exclusive,
    /// Some quota bounds each pod and VM that runs.
    Bounded,
    /// No limit is passed.
    WithinLimits,
    /// The running VMs have proofs that can be verified. It is a condition only while they do not.
    Proven,
    /// A node's spec, and its place in its tree, are sound, and its loans can be taken back. Only a SharedQuota has it.
    Ready,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub topic: Topic,
    pub reason: &'static str,
    pub message: String,
}

/// A quota's conditions in order. One that is false has the reason of its first finding, and the messages of all.
pub fn conditions(findings: &[Finding], is_node: bool) -> impl Iterator<Item = (Topic, Option<Finding>)> {
    let always = [Topic::Enforced, Topic::Chargeable, Topic::Exclusive, Topic::Bounded, Topic::WithinLimits];
    let rare = findings.iter().map(|finding| finding.topic).find(|topic| *topic == Topic::Proven);
    always.into_iter().chain(rare).chain(is_node.then_some(Topic::Ready)).map(|topic| {
        let found = || findings.iter().filter(|finding| finding.topic == topic);
        let all = found().next().zip(list(found().map(|finding| &finding.message), ". "));
        (topic, all.map(|(first, message)| Finding { message, ..*first }))
    })
}

/// What else the findings rest on.
#[derive(Clone, Copy, Debug)]
pub struct Circumstances<'a> {
    /// What is wrong with the quota's spec.
    pub errors: &'a [FieldError],
    /// The quota's namespaces, each with whether it is gated.
    pub namespaces: &'a [(Name, bool)],
    /// Where the webhooks for pods are not called.
    pub open: &'a Suspension,
    /// The label that gates a namespace, unless the `AAQ` has a selector of its own.
    pub gating_label: Option<&'a str>,
    /// The Secret with the keys, as `NAMESPACE/NAME`.
    pub keys_secret: &'a str,
    pub discovery: Option<&'a Discovery>,
}

#[derive(Default)]
struct Found(Vec<Finding>);

impl Found {
    fn add(&mut self, topic: Topic, reason: &'static str, message: Option<String>) {
        self.0.extend(message.map(|message| Finding { topic, reason, message }));
    }
}

/// Looks at one quota, which need not be stored yet.
pub struct Inspection<'a> {
    pub(crate) quota: &'a Quota,
    pub(crate) counting: Counting<'a>,
    pub(crate) prices: Prices<'a>,
    pub(crate) bounds: &'a Bounds,
    pub(crate) audits: &'a Audits,
    pub(crate) reclaims: &'a Reclaims,
}

fn no_place() -> String {
    format!("the webhooks list {MAX_LISTED} namespaces, and the leader's log says why it cannot label further ones")
}

impl<'a> Inspection<'a> {
    pub fn findings(&self, given: Circumstances<'_>) -> Vec<Finding> {
        let mut found = Found::default();
        self.enforcement(given, &mut found);
        self.tree(given, &mut found);
        self.proofs(given, &mut found);
        self.charges(given, &mut found);
        self.natives(given, &mut found);
        found.0
    }

    /// For a stored quota: what is not enforced for want of its managed quota. `refusal` is why that could not be written.
    pub fn managed_quota(&self, refusal: Option<&str>) -> Option<Finding> {
        let (reason, message) = match refusal {
            Some(why) => (
                "ManagedQuotaFailed",
                format!("object counts and storage are not enforced: cannot write the managed quota: {why}"),
            ),
            None => {
                let names = list(self.counting.not_in_force(self.quota).iter().map(|limit| &limit.name), ", ")?;
                let advice = "if this lasts, check that the controller manager runs";
                (
                    "NotCountedYet",
                    format!("not in force until Kubernetes has counted for the managed quota: {names}; {advice}"),
                )
            }
        };
        Some(Finding { topic: Topic::Enforced, reason, message })
    }

    /// `None` for a quota that is enforced.
    pub fn audit(&self) -> Option<AuditSummary<'a>> {
        AuditSummary::of(self.quota, self.audits, self.used())
    }

    /// The limits across namespaces that only OpenShift could count, where it does not.
    pub fn uncountable(&self) -> Option<String> {
        let delegated =
            (!self.counting.can_be_managed(&self.quota.key)).then(|| self.counting.delegated(self.quota))?;
        let field = if self.quota.key.is_node() { "spec.hard" } else { "spec.quota.hard" };
        list(delegated.iter().map(|limit| format!("{field}[{}]: {}", limit.name, why_uncountable(limit))), "; ")
    }

    /// The first finding gives the condition its reason, so the order matters.
    fn enforcement(&self, given: Circumstances<'_>, found: &mut Found) {
        let (Self { quota, counting, .. }, suspension) = (self, self.counting.setup.suspension);
        let mut add = |reason, message| found.add(Topic::Enforced, reason, message);
        let names = |gated: bool| given.namespaces.iter().filter(move |(_, is)| *is == gated).map(|(name, _)| name);
        add(reason::SUSPENDED, suspension.notice(given.namespaces.iter().map(|(name, _)| name.as_str())));
        add(
            reason::INVALID_SPEC,
            list(given.errors, "; ").map(|errors| format!("the malformed part is ignored: {errors}")),
        );
        add("Audit", self.audit().map(|audit| audit.message()));
        let switch = "spec.configuration.allowApplicationAwareClusterResourceQuota";
        let off = || format!("cluster quotas are not enforced until the AAQ resource sets {switch}");
        add("ClusterQuotasDisabled", counting.is_switched_off(&quota.key).then(off));
        add("NotCountable", self.uncountable());

        let ungated = || names(false).filter(|name| !suspension.includes(name));
        let remedy = match given.gating_label {
            _ if ungated().all(|name| counting.limits.settings().exempt.contains(name)) => {
                "it can never be gated".into()
            }
            Some(label) => format!("add the label {label}"),
            None => String::from("make it match the AAQ resource's spec.namespaceSelector"),
        };
        let not_gated =
            |names| format!("namespace not gated, so its pods are counted but never held: {names}; {remedy}");
        add("NamespaceNotGated", list(ungated(), ", ").map(not_gated));
        let left_open = |names| {
            format!(
                "Tollgate's webhooks are open or missing, so nothing is held in {names}; check that its operator runs"
            )
        };
        add(reason::WEBHOOKS_OPEN, list(names(true).filter(|name| given.open.includes(name)), ", ").map(left_open));

        // No native quota backs a cluster quota's limits on claims, so where it is not gated nothing checks them.
        let left_out = counting.left_out(quota);
        let unchecked =
            list(names(false).filter(|name| quota.key.namespace.is_none() && left_out.contains(*name)), ", ");
        add(
            "TooManyNamespaces",
            unchecked.map(|names| format!("claims are not checked in {names}: {}; gate them", no_place())),
        );
    }

    /// The node that this quota is, if it is one and has been stored.
    fn node(&self) -> Option<&'a Node> {
        self.counting.limits.forest().node(&self.quota.key.name).filter(|_| self.quota.key.is_node())
    }

    fn tree(&self, given: Circumstances<'_>, found: &mut Found) {
        let (limits, name) = (self.counting.limits, &self.quota.key.name);
        let Some(place) = self.node().and_then(|_| limits.forest().place(name)) else { return };
        if let Some(fault) = &place.fault {
            let meanwhile = "until that is put right, its hard limits hold, and its guarantees may not";
            found.add(Topic::Ready, fault.code(), Some(format!("{fault}; {meanwhile}")));
        }
        found.add(Topic::Ready, reason::INVALID_SPEC, list(given.errors, "; "));
        let failing = self.reclaims.failing().filter(|name| given.namespaces.iter().any(|(own, _)| own == *name));
        let failing = list(failing.collect::<BTreeSet<_>>(), ", ").map(|names| {
            format!(
                "borrowed room cannot be taken back, since pods in {names} can be neither evicted nor deleted; their \
                 events say why, and Tollgate needs the rights of the role tollgate-reclaim"
            )
        });
        found.add(Topic::Ready, "EvictionsFail", failing);
        let contests = limits.contests(name).map(|(namespace, [older, younger])| {
            format!("both {older} and {younger} select namespace {namespace}, and it is charged to {older}, the older")
        });
        found.add(Topic::Exclusive, "NamespaceContested", list(contests, ". "));
    }

    /// The launchers that an account which is not trusted created, and those that have lost their proof.
    fn proofs(&self, given: Circumstances<'_>, found: &mut Found) {
        let launchers = || given.namespaces.iter().flat_map(|(name, _)| self.prices.own().lost_launchers(name));
        let stranger = |pod: &Pod| pod.launcher().and_then(|launcher| launcher.stranger.clone());
        let strangers = list(launchers().filter_map(stranger).collect::<BTreeSet<_>>(), ", ").map(|accounts| {
            format!(
                "{accounts} created launchers, and is not trusted, so each pays both as a VM and as a pod; if that is \
                 KubeVirt's controller, add it to spec.trusted.kubevirt of the TollgateConfig, and migrate or restart these VMs"
            )
        });
        found.add(Topic::Proven, "UntrustedCreator", strangers);
        let lost = launchers()
            .filter(|pod| stranger(pod).is_none())
            .map(|pod| format!("{}/{}", pod.id.namespace, pod.id.name));
        let lost = list(lost, ", ").map(|names| {
            format!(
                "no key verifies the proof of launcher {names}, so each pays both as a VM and as a pod; \
                 if the Secret {} was lost, restore it, or else migrate or restart these VMs",
                given.keys_secret
            )
        });
        found.add(Topic::Proven, "ProofLost", lost);
    }

    fn charges(&self, given: Circumstances<'_>, found: &mut Found) {
        let (quota, prices) = (self.quota, &self.prices);
        // A sidecar calculator may charge names that Tollgate itself never does.
        let calculated = |limit: &&Limit| prices.calculations.are_in_use() && is_calculable(&limit.resource);
        let besides = self.node().into_iter().flat_map(|node| node.guaranteed.iter().chain(&node.each_namespace));
        for limit in
            quota.limits.iter().chain(besides.filter(|it| !quota.names(&it.resource))).filter(|it| !calculated(it))
        {
            let uncounted = || given.discovery?.uncounted(&limit.name);
            found.add(
                Topic::Chargeable,
                "UnchargeableResource",
                unchargeable(limit, &quota.scopes, prices.mode()).or_else(uncounted),
            );
        }
        let unbounded = given.namespaces.iter().flat_map(|(name, _)| {
            self.bounds.unbounded(name, quota, &self.others_in(name).collect::<Vec<_>>(), prices)
        });
        found.add(Topic::Bounded, "UnboundedWork", bounds::describe(&unbounded.collect::<Vec<_>>()));
        found.add(Topic::WithinLimits, "Overdrawn", self.overdrawn());
    }

    /// The native quotas of a namespace that Tollgate does not manage.
    fn others_in(&self, namespace: &str) -> impl Iterator<Item = &'a Quota> + use<'a> {
        self.counting.limits.natives_in(namespace).filter(|native| native.manager.is_none()).map(|native| &native.quota)
    }

    /// What is used under each limit, by whoever counts it.
    fn used(&self) -> impl Fn(&Limit) -> Option<Amount> {
        let Self { quota, counting, .. } = self;
        let (delegated, managed) = (counting.delegated(quota), counting.managed(&quota.key));
        move |limit| {
            if delegated.contains(&limit) {
                return managed?.used.get(&limit.name).copied();
            }
            let usage =
                counting.limits.ledger().usage_of(&quota.key).filter(|usage| usage.quota.scopes == quota.scopes)?;
            let mut sums = usage.quota.limits.iter().zip(&usage.total);
            sums.find(|(held, _)| held.resource == limit.resource).map(|(_, sum)| sum.used)
        }
    }

    fn overdrawn(&self) -> Option<String> {
        let (quota, used) = (self.quota, self.used());
        let passed = quota.limits.iter().filter_map(|limit| {
            let used = used(limit).filter(|used| *used > limit.hard)?;
            Some(format!("{} ({} of {})", limit.name, limit.resource.show(used), limit.resource.show(limit.hard)))
        });
        let passed = list(passed, ", ")?;
        Some(format!(
            "more is in use than the limit allows: {passed}; nothing is stopped, so raise the limit or end some work"
        ))
    }

    /// Comes last, since its advice depends on whether the quota is enforced.
    fn natives(&self, given: Circumstances<'_>, found: &mut Found) {
        let Self { quota, counting, .. } = self;
        let stays_native = !counting.left_out(quota).is_empty()
            && counting.delegated(quota).iter().any(|limit| Counted::of(limit).is_some());
        let charged = || format!("the managed quota counts helper claims and migration targets too: {}", no_place());
        found.add(Topic::Exclusive, "TooManyNamespaces", stays_native.then(charged));
        let situation = Situation {
            enforced: found.0.iter().all(|finding| finding.topic != Topic::Enforced),
            mode: self.prices.mode(),
            has_kubevirt: counting.setup.served.vmis,
            counts_claims: given.namespaces.iter().any(|(name, _)| counting.reaches_ledger(Counted::Claims, name)),
        };
        let natives = given.namespaces.iter().flat_map(|(name, _)| self.others_in(name));
        let overlaps = natives.filter_map(|native| overlap::advice(quota, native, situation));
        found.add(Topic::Exclusive, "NativeQuotaOverlap", list(overlaps, ". "));
    }
}
