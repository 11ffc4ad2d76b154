//! Which further kinds the quotas need watched, which writes of those need consent, and what to say while either lacks.

use super::conditions::{Finding, Inspection, Topic};
use super::counting::Counting;
use crate::Resource;
use crate::limits::followed::{Followed, Sight};
use crate::limits::quota::{Limit, Quota, QuotaKind};
use crate::selector::is_dns_subdomain;
use std::collections::BTreeSet;

/// A ClusterRole with this label adds to the kinds that the controller may count.
pub const COUNTING_LABEL: &str = "tollgate.dev/aggregate-to-counting";

/// Tollgate cannot decide without writing these, or writes them because it has decided.
fn would_loop(kind: &Followed) -> bool {
    matches!(
        kind.resource(),
        ("events", "" | "events.k8s.io") | ("leases", "coordination.k8s.io") | (_, "aaq.kubevirt.io" | "tollgate.dev")
    )
}

/// The kind that Tollgate can watch in order to count this.
pub fn countable(resource: &Resource) -> Option<Followed> {
    let kind = resource.counted_kind().filter(|kind| is_dns_subdomain(kind))?;
    Some(Followed::Counted(kind.into())).filter(|kind| !would_loop(kind))
}

/// For a limit on objects that is not [`countable`].
pub fn why_uncountable(limit: &Limit) -> String {
    let why = match Followed::for_resource(&limit.resource) {
        Some(kind) if would_loop(&kind) => format!("Tollgate itself writes {kind}, so counting them would loop"),
        _ => "it names no kind of object, as count/PLURAL.GROUP does".into(),
    };
    format!("cannot be counted across namespaces: {why}; limit it in each namespace instead")
}

impl Counting<'_> {
    /// The kind that the ledger counts for this limit. A namespace's own counts, and OpenShift's, stay with native quota.
    pub(super) fn counted(&self, quota: &Quota, limit: &Limit) -> Option<Followed> {
        countable(&limit.resource).filter(|_| !self.can_be_managed(&quota.key))
    }

    fn needed_by<'q>(&'q self, quota: &'q Quota) -> impl Iterator<Item = Followed> {
        let node = self.limits.forest().node(&quota.key.name).filter(|_| quota.key.is_node());
        let limits = quota.limits.iter().chain(node.into_iter().flat_map(|node| &node.each_namespace));
        limits.filter(|_| !self.is_switched_off(&quota.key)).flat_map(|limit| {
            let devices = match &limit.resource {
                named if self.limits.device_names().is_device(named) => 3,
                other => usize::from(other.is_extended()),
            };
            let counted = self.counted(quota, limit).filter(|_| quota.scopes.is_empty());
            Followed::DEVICES.into_iter().take(devices).chain(counted)
        })
    }

    /// A node's defaults need their kinds before it has any namespace.
    fn following(&self) -> impl Iterator<Item = &Quota> {
        let (ledger, nodes) = (self.limits.ledger(), self.limits.forest().places().keys());
        let nodes = nodes.filter_map(|name| self.limits.forest().node(name)).filter(|it| !it.each_namespace.is_empty());
        let with_defaults = nodes.filter_map(|node| Some(&ledger.usage_of(&node.quota.key)?.quota));
        ledger.following().filter(|quota| !quota.key.is_default()).chain(with_defaults)
    }

    /// The kinds to watch.
    pub fn to_follow(&self) -> BTreeSet<Followed> {
        self.following().flat_map(|quota| self.needed_by(quota)).collect()
    }

    /// The kinds whose new objects, or whose allocations, need the ledger's consent.
    pub fn to_review(&self) -> BTreeSet<Followed> {
        let needed = self.following().filter(|quota| !quota.audit).flat_map(|quota| self.needed_by(quota));
        needed.filter(|kind| self.needs_review(kind)).collect()
    }

    /// Whether such a write in this namespace needs the leader's consent. It may see a kind that this replica cannot yet.
    pub fn reviews(&self, namespace: &str, kind: &Followed) -> bool {
        let mut enforced = self.limits.quotas_over(namespace).filter(|quota| !quota.audit);
        // The quotas of a namespace that has not been seen are not known.
        self.limits.namespace(namespace).is_none() || enforced.any(|quota| self.needed_by(quota).any(|it| it == *kind))
    }

    /// A kind that is not served yet is reviewed all the same, so that its first object is too.
    fn needs_review(&self, kind: &Followed) -> bool {
        match kind {
            Followed::Counted(_) => self.limits.sight(kind) <= Sight::Unserved,
            Followed::DeviceClaims => self.limits.sight_of_devices() <= Sight::Pending,
            Followed::DeviceClasses | Followed::DeviceTemplates => false,
        }
    }

    /// Whether a limit on devices is the managed quota's. That charges the claims of waiting pods too.
    pub(super) fn leaves_devices(&self, quota: &Quota, limit: &Limit) -> bool {
        let sight = self.limits.sight_of_devices();
        let is_ready = sight == Sight::Current && self.setup.reviewed.contains(&Followed::DeviceClaims);
        let is_gated = || self.namespaces(&quota.key).iter().all(|name| self.limits.is_gated(name));
        // Until the ledger is ready it holds the pods back, so a new limit need not go to native quota first.
        let must_stay = || !is_gated() || (!is_ready && self.is_held_natively(quota, limit));
        self.can_be_managed(&quota.key)
            && limit.name == limit.resource.as_str()
            && (sight > Sight::Pending || (!quota.audit && must_stay()))
    }

    /// Whether a quota needs a managed quota for its scopes alone. An API server can be set to admit a priority class, or
    /// affinity across namespaces, only where a native quota has that scope.
    pub fn lends_scopes(&self, quota: &Quota) -> bool {
        use crate::limits::scope::Scope::{CrossNamespacePodAffinity, PriorityClass};
        let is_gated = quota.key.namespace.as_ref().is_some_and(|name| self.limits.is_gated(name));
        quota.key.kind == QuotaKind::Namespace
            && is_gated
            // Native quota refuses every pod for a scope that it cannot read.
            && quota.scopes.iter().flat_map(crate::limits::scope::Scope::classes).all(|class| crate::selector::is_label_value(class))
            && quota.scopes.iter().any(|scope| matches!(scope, PriorityClass(_) | CrossNamespacePodAffinity))
    }
}

impl Inspection<'_> {
    /// For a stored quota: what is not counted for want of a watch or a webhook.
    pub fn following(&self) -> Vec<Finding> {
        let Self { quota, counting, .. } = self;
        let finding = |kind: Followed| {
            let (plural, group) = kind.resource();
            let is_unreviewed = || counting.needs_review(&kind) && !counting.setup.reviewed.contains(&kind);
            let (topic, reason, message) = match counting.limits.sight(&kind) {
                Sight::Forbidden => {
                    let rule = format!("{{apiGroups: [{group:?}], resources: [{plural}], verbs: [list, watch]}}");
                    let cure = match counting.setup.stands_alone {
                        true => format!("give its account the rule {rule}"),
                        false => {
                            format!("apply a ClusterRole with the label {COUNTING_LABEL}=true and the rule {rule}")
                        }
                    };
                    (
                        Topic::Enforced,
                        "CannotList",
                        format!("Tollgate may not list {kind}, so it cannot count them; {cure}"),
                    )
                }
                Sight::Unserved if kind == Followed::DeviceClaims => {
                    let why =
                        "this cluster does not serve resource.k8s.io/v1, so Tollgate counts no claims for devices";
                    (Topic::Chargeable, "DevicesNotServed", why.into())
                }
                sight if !quota.audit && (sight == Sight::Pending || is_unreviewed()) => {
                    let why =
                        format!("not in force until Tollgate watches {kind}, and the API server asks it about them");
                    (Topic::Enforced, "NotCountedYet", format!("{why}; if this lasts, check that its operator runs"))
                }
                _ => return None,
            };
            Some(Finding { topic, reason, message })
        };
        counting.needed_by(quota).collect::<BTreeSet<_>>().into_iter().filter_map(finding).collect()
    }
}
