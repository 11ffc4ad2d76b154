//! What defeats a quota. The same findings become its conditions, and the warnings when it is applied.

use super::managed::delegated;
use super::store::within;
use crate::cluster::Kind;
use crate::state::State;
use tollgate_api::names::{GATING_LABEL, KEYS_SECRET};
use tollgate_api::view::quota::QuotaView;
use tollgate_api::view::suspension;
use tollgate_core::price::calculated::is_calculable;
use tollgate_core::quota::Limit;
use tollgate_core::quota::advice::unchargeable;
use tollgate_core::resource::Meter;
use tollgate_core::{Name, Resource};

/// The most names that one message lists.
const MAX_NAMED: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// What does not fit is held back.
    Enforced,
    /// Something can be charged to each limit.
    Chargeable,
    /// No native quota counts the same pods.
    Exclusive,
    /// The proofs of the running VMs can be verified. It is a condition only while they cannot.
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
pub fn find(state: &State, view: &QuotaView, namespaces: &[(Name, bool)]) -> Vec<Finding> {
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

    found(Topic::Proven, "ProofLost", lost_proofs(state, namespaces));

    // A sidecar calculator may charge names that Tollgate itself never does.
    let calculated = |limit: &&Limit| state.sidecars.are_in_use() && is_calculable(&limit.resource);
    for limit in quota.limits.iter().filter(|limit| !calculated(limit)) {
        found(Topic::Chargeable, "UnchargeableResource", unchargeable(limit, &quota.scopes, settings.mode));
    }

    let ours = |resource: &Resource| {
        quota
            .limits
            .iter()
            .any(|limit| limit.resource == *resource || launcher_side(&limit.resource) == Some(resource.clone()))
    };
    let store = state.quotas.store.lock();
    let natives = namespaces.iter().flat_map(|(name, _)| within(&store.natives, Some(name)));
    let overlaps = natives.filter_map(|native| {
        let shared = native
            .view
            .quota
            .limits
            .iter()
            .filter(|limit| limit.resource.meter() == Meter::Pod && ours(&limit.resource));
        Some(format!("{} ({})", native.view.quota.key, list(shared.map(|limit| &limit.name), ", ")?))
    });
    let overlap = |names| {
        format!(
            "native ResourceQuota {names} also limits these pods, and still counts waiting pods and migration targets; remove those limits from it"
        )
    };
    found(Topic::Exclusive, "NativeQuotaOverlap", list(overlaps, ", ").map(overlap));
    findings
}

fn lost_proofs(state: &State, namespaces: &[(Name, bool)]) -> Option<String> {
    let engine = &state.core().engine;
    let launchers = namespaces.iter().flat_map(|(name, _)| engine.lost_launchers(name));
    let names = list(launchers.map(|pod| format!("{}/{}", pod.id.namespace, pod.id.name)), ", ")?;
    Some(format!(
        "no key verifies the proof of launcher {names}, so each pays both as a VM and as a pod; \
         if the Secret {}/{KEYS_SECRET} was lost, restore it, or else migrate or restart these VMs",
        state.options.namespace
    ))
}

/// What native quota charges a VM's launcher in place of a `/vmi` name.
fn launcher_side(resource: &Resource) -> Option<Resource> {
    [
        (Resource::VM_CPU, Resource::CPU),
        (Resource::VM_MEMORY, Resource::MEMORY),
        (Resource::VM_INSTANCES, Resource::PODS),
    ]
    .into_iter()
    .find_map(|(vm, native)| (vm == *resource).then_some(native))
}
