//! The native quota that enforces what the ledger does not count.

use super::handover::Counted;
use super::store::{Stored, is_labelled, kind_of};
use crate::cluster::{ApiError, Kind};
use crate::state::State;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;
use tollgate_api::crd::quota::{NamespaceSelector, QuotaSpec};
use tollgate_api::crd::{QuantityText, ResourceList};
use tollgate_api::names::MANAGED_LABEL;
use tollgate_api::proof::fingerprint;
use tollgate_api::view::quota::QuotaView;
use tollgate_core::quota::advice::unchargeable;
use tollgate_core::quota::{Limit, QuotaKey};
use tollgate_core::resource::Meter;
use tollgate_core::{Amount, Name};

const MAX_NAME: usize = 253;
/// In audit mode the managed quota has this limit, so that it counts and never refuses.
const UNREACHABLE: &str = "1P";

/// The limits that are left to native quota.
pub fn delegated<'a>(state: &State, view: &'a QuotaView) -> Vec<&'a Limit> {
    let mode = state.core().engine.settings().mode;
    let stays = |counted: Counted| match view.quota.audit {
        // An audit replays claims, but has only native quota's word for the number of pods.
        true => counted == Counted::Claims,
        false => counted.is_with_ledger(state, view) || stays_suspended(state, view, counted),
    };
    let counted_natively = |limit: &&Limit| match (Counted::of(limit), limit.resource.meter()) {
        (Some(counted), _) => !stays(counted),
        (None, Meter::Object) => unchargeable(limit, &view.quota.scopes, mode).is_none(),
        (None, _) => false,
    };
    view.quota.limits.iter().filter(counted_natively).collect()
}

/// A suspension hands no limit to native quota, which would then refuse the helpers that passed before.
fn stays_suspended(state: &State, view: &QuotaView, counted: Counted) -> bool {
    let is_native =
        |native: Arc<Stored>| native.view.quota.limits.iter().any(|limit| Counted::of(limit) == Some(counted));
    let suspended = state.installation.read().as_ref().is_some_and(|now| now.suspension.covers(&view.meta.namespace));
    suspended && !current(state, &view.quota.key).is_some_and(is_native)
}

/// Those of the `delegated` limits that nobody enforces, since native quota has not put them in its status yet.
pub fn not_in_force<'a>(state: &State, view: &QuotaView, delegated: &[&'a Limit]) -> Vec<&'a Limit> {
    let key = &view.quota.key;
    let natives = keys(key).map(|key| state.quotas.store.lock().natives.get(&key).cloned());
    let holds = |native: &Arc<Stored>, limit: &Limit| {
        let hard = by_value(native.status.total.hard.as_ref()).get(limit.name.as_str()).copied().flatten();
        hard.is_some_and(|hard| hard <= limit.hard.in_whole_millis() || limit.hard == Amount::MAX)
    };
    let is_in_force = |limit: &Limit| {
        natives
            .iter()
            .flatten()
            .any(|native| (key.namespace.is_none() || has_scopes_of(native, view)) && holds(native, limit))
            || Counted::of(limit)
                .zip(key.namespace.as_ref())
                .is_some_and(|(counted, own)| counted.reaches_ledger(state, own))
    };
    let is_wanted = !view.quota.audit && state.watches.is_served(native_kind(key)) && !is_switched_off(state, key);
    delegated.iter().copied().filter(|limit| is_wanted && !is_in_force(limit)).collect()
}

fn is_switched_off(state: &State, key: &QuotaKey) -> bool {
    key.namespace.is_none() && !state.core().engine.settings().cluster_quotas
}

/// OpenShift refuses a selector with no test in it, so for all namespaces it gets one that each of them passes.
fn for_openshift(ours: &QuotaView) -> Option<NamespaceSelector> {
    if ours.quota.selector != Some(Default::default()) {
        return ours.selector.clone();
    }
    let any =
        LabelSelectorRequirement { key: "kubernetes.io/metadata.name".into(), operator: "Exists".into(), values: None };
    let labels = LabelSelector { match_expressions: Some(vec![any]), match_labels: None };
    Some(NamespaceSelector { labels: Some(labels), annotations: None })
}

fn native_kind(key: &QuotaKey) -> Kind {
    if key.namespace.is_some() { Kind::NATIVE_QUOTA } else { Kind::OPENSHIFT_QUOTA }
}

/// The managed quota's key, and that of the one that stands in while it is replaced.
fn keys(key: &QuotaKey) -> [QuotaKey; 2] {
    let kind = if key.namespace.is_some() { "rq" } else { "crq" };
    ["x", "next"].map(|end| {
        let suffix = format!("-non-schedulable-resources-managed-{kind}-{end}");
        let name = if key.name.len() + suffix.len() <= MAX_NAME {
            format!("{}{suffix}", key.name)
        } else {
            let start = &key.name[..key.name.floor_char_boundary(MAX_NAME - suffix.len() - 17)];
            format!("{}-{:016x}{suffix}", start.trim_end_matches('.'), fingerprint([key.name.as_str()])[0])
        };
        QuotaKey { namespace: key.namespace.clone(), name: name.into() }
    })
}

/// The native quota whose usage counts for `key`.
pub fn current(state: &State, key: &QuotaKey) -> Option<Arc<Stored>> {
    let store = state.quotas.store.lock();
    keys(key).iter().filter_map(|key| store.natives.get(key)).find(|native| is_active(native)).cloned()
}

/// The amounts as a native quota would store them.
fn by_value(list: Option<&ResourceList>) -> BTreeMap<&str, Option<Amount>> {
    let entries = list.into_iter().flatten();
    entries.map(|(name, quantity)| (name.as_str(), quantity.text().parse().ok().map(Amount::in_whole_millis))).collect()
}

/// Native quota enforces its status, not its spec, and so nothing until its controller has counted.
fn is_active(native: &Stored) -> bool {
    native.status.total.hard.as_ref().is_some_and(|hard| !hard.is_empty())
}

fn is_in_force(native: &Stored) -> bool {
    by_value(native.status.total.hard.as_ref()) == by_value(native.view.spec.hard.as_ref())
}

fn has_scopes_of(native: &Stored, ours: &QuotaView) -> bool {
    let (theirs, ours) = (&native.view.quota.scopes, &ours.quota.scopes);
    theirs.iter().all(|scope| ours.contains(scope)) && ours.iter().all(|scope| theirs.contains(scope))
}

struct Wanted<'a> {
    state: &'a State,
    ours: &'a QuotaView,
    hard: ResourceList,
}

impl Wanted<'_> {
    fn is_met_by(&self, native: &Stored) -> bool {
        let owner = native.view.meta.owner(Kind::QUOTA.group, kind_of(&self.ours.quota.key).kind);
        by_value(native.view.spec.hard.as_ref()) == by_value(Some(&self.hard))
            && has_scopes_of(native, self.ours)
            && (native.view.quota.selector == self.ours.quota.selector
                || native.view.selector == for_openshift(self.ours))
            && is_labelled(&native.view.meta)
            && owner.is_some_and(|owner| owner.uid == self.ours.meta.uid)
    }

    /// Creates or updates the native quota `key`, unless it is right. Says whether it is right and in force.
    async fn write(&self, key: &QuotaKey, live: Option<&Arc<Stored>>) -> Result<bool, ApiError> {
        if let Some(live) = live.filter(|live| self.is_met_by(live)) {
            return Ok(is_in_force(live));
        }
        // Scopes that mean the same may be written differently, and a ResourceQuota's cannot be rewritten.
        let scoped = live.filter(|_| key.namespace.is_some()).map_or(&self.ours.spec, |live| &live.view.spec);
        let quota = QuotaSpec { hard: Some(self.hard.clone()), ..scoped.clone() };
        let spec = for_openshift(self.ours)
            .map_or_else(|| json!(quota), |selector| json!({"quota": quota, "selector": selector}));
        let (kind, namespace) = (native_kind(key), key.namespace.as_deref().unwrap_or_default());
        let object = derived(
            kind,
            &key.name,
            self.ours,
            live.map(|live| &live.view.meta.resource_version),
            json!({"spec": spec}),
        );
        let cluster = &self.state.cluster;
        match live {
            Some(_) => cluster.replace::<IgnoredAny>(&kind.path(namespace, &key.name), &object).await?,
            None => cluster.create(kind, namespace, &object).await?,
        };
        Ok(false)
    }
}

/// `body` as an object that belongs to the quota `owner`.
pub fn derived(kind: Kind, name: &str, owner: &QuotaView, version: Option<&Name>, mut body: Value) -> Value {
    let owner_kind = kind_of(&owner.quota.key);
    let owner = json!({
        "apiVersion": owner_kind.api_version(), "kind": owner_kind.kind,
        "name": owner.meta.name, "uid": owner.meta.uid, "controller": true,
    });
    body["apiVersion"] = kind.api_version().into();
    body["kind"] = kind.kind.into();
    body["metadata"] = json!({"name": name, "resourceVersion": version, "labels": {MANAGED_LABEL: "true"}, "ownerReferences": [owner]});
    body
}

/// Takes one step towards the right native quota. Its watch brings the next.
pub async fn reconcile(state: &State, key: &QuotaKey) -> Result<(), ApiError> {
    match step(state, key).await {
        Err(error) if error.is_outdated() => Ok(()),
        other => other,
    }
}

async fn step(state: &State, key: &QuotaKey) -> Result<(), ApiError> {
    let ([main_key, next_key], kind) = (keys(key), native_kind(key));
    let (ours, main, next, managed) = {
        let store = state.quotas.store.lock();
        // A restore may have dropped its owner. With no quota of ours, such a one was orphaned on purpose.
        let is_ours = |native: &&Arc<Stored>| match native.manager() {
            Some(manager) => manager == *key,
            None => is_labelled(&native.view.meta) && store.quotas.contains_key(key),
        };
        let natives = [&main_key, &next_key].into_iter().filter_map(|key| store.natives.get(key));
        let managed: Vec<_> = natives.filter(is_ours).cloned().collect();
        (
            store.quotas.get(key).cloned(),
            store.natives.get(&main_key).cloned(),
            store.natives.get(&next_key).cloned(),
            managed,
        )
    };
    let gone = |name: &Name| state.core().engine.namespace(name).is_some_and(|namespace| namespace.terminating);
    let terminating = key.namespace.as_ref().is_some_and(gone);
    if terminating || !state.watches.is_served(kind) || ours.as_ref().is_some_and(|ours| ours.view.meta.is_deleting()) {
        return Ok(());
    }

    let wanted = ours.as_ref().filter(|_| !is_switched_off(state, key)).map(|ours| {
        let limits = delegated(state, &ours.view);
        let hard =
            ours.view.spec.hard.iter().flatten().filter(|(name, _)| limits.iter().any(|limit| limit.name == **name));
        let limit = |written: &QuantityText| {
            if ours.view.quota.audit { QuantityText::Text(UNREACHABLE.into()) } else { written.clone() }
        };
        Wanted { state, ours: &ours.view, hard: hard.map(|(name, written)| (name.clone(), limit(written))).collect() }
    });
    let Some(wanted) = wanted.filter(|wanted| !wanted.hard.is_empty()) else {
        for native in managed {
            state.cluster.delete(kind, &native.view.meta.id()).await?;
        }
        return Ok(());
    };

    // A ResourceQuota's scopes cannot change. So a second one takes over before the first is made anew.
    let must_go = |native: &&Arc<Stored>| key.namespace.is_some() && !has_scopes_of(native, wanted.ours);
    let obsolete = match (main.as_ref().filter(must_go), next.as_ref().filter(must_go)) {
        (Some(_), Some(stale_stand_in)) => Some(stale_stand_in),
        (Some(old), None) => wanted.write(&next_key, next.as_ref()).await?.then_some(old),
        (None, _) => wanted.write(&main_key, main.as_ref()).await?.then_some(next.as_ref()).flatten(),
    };
    match obsolete {
        Some(native) => state.cluster.delete(kind, &native.view.meta.id()).await,
        None => Ok(()),
    }
}
