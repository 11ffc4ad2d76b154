//! What defeats a quota. The same findings become its conditions, and the warnings when it is applied.

use super::managed::delegated;
use super::store::within;
use super::{handover, managed};
use crate::cluster::Kind;
use crate::install::named::MAX_NAMED as MAX_SELECTED;
use crate::state::State;
use std::collections::BTreeSet;
use tollgate_api::names::{GATING_LABEL, KEYS_SECRET};
use tollgate_api::view::quota::QuotaView;
use tollgate_api::view::suspension;
use tollgate_core::price::calculated::is_calculable;
use tollgate_core::quota::Limit;
use tollgate_core::quota::advice::unchargeable;
use tollgate_core::quota::counts::Discovery;
use tollgate_core::quota::overlap::{self, Situation};
use tollgate_core::quota::{Quota, bounds};
use tollgate_core::{Amount, Name};

/// The most names that one message lists.
const MAX_NAMED: usize = 10;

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
}

#[derive(Debug)]
pub struct Finding {
    pub topic: Topic,
    pub reason: &'static str,
    pub message: String,
}

pub fn list<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> Option<String> {
    let mut items = items.into_iter();
    let named: Vec<String> = items.by_ref().take(MAX_NAMED).map(|item| item.to_string()).collect();
    let more = match items.count() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    (!named.is_empty()).then(|| named.join(separator) + &more)
}

/// The limits of a cluster quota that only OpenShift could count, where it is absent.
pub fn uncountable(state: &State, view: &QuotaView) -> Option<String> {
    if view.quota.key.namespace.is_some() || state.watches.is_served(Kind::OPENSHIFT_QUOTA) {
        return None;
    }
    let names = list(delegated(state, view).iter().map(|limit| &limit.name), ", ")?;
    Some(format!(
        "spec.quota.hard: {names} cannot be counted across namespaces, since this cluster does not serve \
         quota.openshift.io; limit them in each namespace instead"
    ))
}

/// `namespaces` are those that the quota covers, each with whether it is gated.
pub fn find(state: &State, view: &QuotaView, namespaces: &[(Name, bool)], served: Option<&Discovery>) -> Vec<Finding> {
    let settings = state.core().engine.settings().clone();
    let (quota, mut findings) = (&view.quota, Vec::new());
    let mut found = |topic, reason, message: Option<String>| {
        findings.extend(message.map(|message| Finding { topic, reason, message }))
    };

    // It comes first, and so gives the condition its reason.
    let suspension = state.installation.read().as_ref().map(|now| now.suspension.clone()).unwrap_or_default();
    found(Topic::Enforced, suspension::REASON, suspension.notice(namespaces.iter().map(|(name, _)| name.as_str())));
    found(
        Topic::Enforced,
        "InvalidSpec",
        list(&view.errors, "; ").map(|errors| format!("the malformed part is ignored: {errors}")),
    );
    found(Topic::Enforced, "Audit", super::audit::Audit::of(state, view).map(|audit| audit.message()));
    let off = quota.key.namespace.is_none() && !settings.cluster_quotas;
    let switch = "spec.configuration.allowApplicationAwareClusterResourceQuota";
    found(
        Topic::Enforced,
        "ClusterQuotasDisabled",
        off.then(|| format!("cluster quotas are not enforced until the AAQ resource sets {switch}")),
    );
    found(Topic::Enforced, "NotCountable", uncountable(state, view));

    let ungated: Vec<&Name> =
        namespaces.iter().filter(|(name, gated)| !gated && !suspension.covers(name)).map(|(name, _)| name).collect();
    let remedy = if ungated.iter().all(|name| settings.exempt.contains(name)) {
        "it can never be gated".into()
    } else if state.installation.read().as_ref().is_some_and(|installation| installation.default_selector) {
        format!("add the label {GATING_LABEL}")
    } else {
        "make it match the AAQ resource's spec.namespaceSelector".into()
    };
    let not_gated = |names| format!("namespace not gated, so its pods are counted but never held: {names}; {remedy}");
    found(Topic::Enforced, "NamespaceNotGated", list(ungated, ", ").map(not_gated));

    let open = namespaces.iter().filter(|(name, gated)| *gated && state.registration.is_open_in(name));
    let left_open = |names| {
        format!("Tollgate's webhooks are open or missing, so nothing is held in {names}; check that its operator runs")
    };
    found(Topic::Enforced, suspension::LEFT_OPEN, list(open.map(|(name, _)| name), ", ").map(left_open));

    // No native quota backs a cluster quota's limits on claims, so where it is not gated nothing checks them.
    let left_out = handover::left_out(state, view);
    let unchecked =
        namespaces.iter().filter(|(name, gated)| !gated && quota.key.namespace.is_none() && left_out.contains(name));
    let no_place = format!("the webhooks select {MAX_SELECTED} namespaces by name, and have no place for more");
    let unchecked = list(unchecked.map(|(name, _)| name), ", ");
    found(
        Topic::Enforced,
        "TooManyNamespaces",
        unchecked.map(|names| format!("claims are not checked in {names}: {no_place}; gate them")),
    );

    let (lost, strangers) = unproven(state, namespaces);
    found(Topic::Proven, "UntrustedCreator", strangers);
    found(Topic::Proven, "ProofLost", lost);

    // A sidecar calculator may charge names that Tollgate itself never does.
    let calculated = |limit: &&Limit| state.sidecars.are_in_use() && is_calculable(&limit.resource);
    for limit in quota.limits.iter().filter(|limit| !calculated(limit)) {
        let uncounted = || served?.uncounted(&limit.name);
        found(
            Topic::Chargeable,
            "UnchargeableResource",
            unchargeable(limit, &quota.scopes, settings.mode).or_else(uncounted),
        );
    }

    let natives: Vec<_> = {
        let store = state.quotas.store.lock();
        let natives = namespaces.iter().flat_map(|(name, _)| within(&store.natives, Some(name)));
        natives.filter(|native| native.manager().is_none()).cloned().collect()
    };
    let natives: Vec<&Quota> = natives.iter().map(|native| &native.view.quota).collect();
    let unbounded = namespaces.iter().flat_map(|(name, _)| {
        let natives: Vec<_> =
            natives.iter().copied().filter(|native| native.key.namespace.as_ref() == Some(name)).collect();
        state.core().engine.unbounded(name, quota, &natives)
    });
    found(Topic::Bounded, "UnboundedWork", bounds::describe(&unbounded.collect::<Vec<_>>()));
    found(Topic::WithinLimits, "Overdrawn", overdrawn(state, view));
    let stays_native =
        !left_out.is_empty() && delegated(state, view).iter().any(|limit| handover::Counted::of(limit).is_some());
    let charged = format!("the managed quota counts helper claims and migration targets too: {no_place}");
    found(Topic::Exclusive, "TooManyNamespaces", stays_native.then_some(charged));

    let enforced = findings.iter().all(|finding| finding.topic != Topic::Enforced);
    let counts_claims = namespaces.iter().any(|(name, _)| handover::Counted::Claims.reaches_ledger(state, name));
    let situation =
        Situation { enforced, mode: settings.mode, has_kubevirt: state.watches.is_served(Kind::VMI), counts_claims };
    let overlaps = list(natives.iter().filter_map(|native| overlap::advice(quota, native, situation)), ". ");
    findings.extend(overlaps.map(|message| Finding { topic: Topic::Exclusive, reason: "NativeQuotaOverlap", message }));
    findings
}

fn overdrawn(state: &State, view: &QuotaView) -> Option<String> {
    let (key, delegated) = (&view.quota.key, delegated(state, view));
    let native = managed::current(state, key);
    let used = |limit: &Limit| -> Option<Amount> {
        if delegated.contains(&limit) {
            return native.as_ref()?.status.total.used.as_ref()?.get(limit.name.as_str())?.text().parse().ok();
        }
        let engine = &state.core().engine;
        let tally = engine.tally(key).filter(|tally| tally.quota.scopes == view.quota.scopes)?;
        tally
            .quota
            .limits
            .iter()
            .zip(&tally.total)
            .find(|(held, _)| held.resource == limit.resource)
            .map(|(_, sum)| sum.used)
    };
    let passed = view.quota.limits.iter().filter_map(|limit| {
        let used = used(limit).filter(|used| *used > limit.hard)?;
        Some(format!("{} ({} of {})", limit.name, limit.resource.show(used), limit.resource.show(limit.hard)))
    });
    let passed = list(passed, ", ")?;
    Some(format!(
        "more is in use than the limit allows: {passed}; nothing is stopped, so raise the limit or end some work"
    ))
}

/// What to say of the launchers that have lost their proof, and of those that an account which is not trusted created.
fn unproven(state: &State, namespaces: &[(Name, bool)]) -> (Option<String>, Option<String>) {
    let engine = &state.core().engine;
    let launchers = || namespaces.iter().flat_map(|(name, _)| engine.lost_launchers(name));
    let stranger = |pod: &tollgate_core::pod::Pod| pod.launcher().and_then(|launcher| launcher.stranger.clone());
    let lost =
        launchers().filter(|pod| stranger(pod).is_none()).map(|pod| format!("{}/{}", pod.id.namespace, pod.id.name));
    let lost = list(lost, ", ").map(|names| {
        format!(
            "no key verifies the proof of launcher {names}, so each pays both as a VM and as a pod; \
             if the Secret {}/{KEYS_SECRET} was lost, restore it, or else migrate or restart these VMs",
            state.options.namespace
        )
    });
    let strangers = list(launchers().filter_map(stranger).collect::<BTreeSet<_>>(), ", ").map(|accounts| {
        format!(
            "{accounts} created launchers, and is not trusted, so each pays both as a VM and as a pod; if that is \
             KubeVirt's controller, add it to spec.trusted.kubevirt of the TollgateConfig, and migrate or restart these VMs"
        )
    });
    (lost, strangers)
}
