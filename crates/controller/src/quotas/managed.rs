//! The native quota that enforces what the ledger does not count.

use super::derived::{Derived, is_labelled};
use super::figures::hard_in_force;
use super::store::Quotas;
use crate::engine::SharedEngine;
use crate::policy::Policy;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use serde::Serialize;
use std::collections::BTreeMap;
use std::sync::Arc;
use tollgate_api::crd::quota::{ClusterQuotaSpec, NamespaceSelector, QuotaSpec};
use tollgate_api::crd::{QuantityText, ResourceList};
use tollgate_api::kind::Kind;
use tollgate_api::names::NAME_LABEL;
use tollgate_api::view::quota::{QuotaView, StoredQuota, managed_keys};
use tollgate_core::Version;
use tollgate_core::limits::quota::QuotaKey;
use tollgate_core::{Amount, Name};
use tollgate_kube::{ApiError, Cluster};

/// In audit mode the managed quota has this limit, so that it counts and never refuses.
const UNREACHABLE: &str = "1P";

/// OpenShift refuses a selector with no test in it, so for all namespaces it gets one that each of them passes.
fn for_openshift(ours: &QuotaView) -> Option<NamespaceSelector> {
    if ours.quota.selector != Some(Default::default()) {
        return ours.selector.clone();
    }
    let any = LabelSelectorRequirement { key: NAME_LABEL.into(), operator: "Exists".into(), values: None };
    let labels = LabelSelector { match_expressions: Some(vec![any]), match_labels: None };
    Some(NamespaceSelector { labels: Some(labels), annotations: None })
}

/// The amounts as a native quota would store them.
fn by_value(list: Option<&ResourceList>) -> BTreeMap<&str, Option<Amount>> {
    let entries = list.into_iter().flatten();
    entries.map(|(name, quantity)| (name.as_str(), quantity.text().parse().ok().map(Amount::in_whole_millis))).collect()
}

/// Native quota enforces its status, not its spec.
fn is_in_force(native: &StoredQuota) -> bool {
    by_value(native.status.total.hard.as_ref()) == by_value(native.view.spec.hard.as_ref())
}

#[derive(Serialize)]
#[serde(untagged)]
enum NativeSpec {
    Kubernetes(QuotaSpec),
    OpenShift(ClusterQuotaSpec),
}

struct Wanted<'a> {
    cluster: &'a Cluster,
    quotas: &'a Quotas,
    ours: &'a QuotaView,
    hard: ResourceList,
}

impl Wanted<'_> {
    fn is_met_by(&self, native: &StoredQuota) -> bool {
        let kind = Kind::from(self.ours.quota.key.kind);
        let owner = native.view.meta.owner(kind.group, kind.kind);
        by_value(native.view.spec.hard.as_ref()) == by_value(Some(&self.hard))
            && native.view.quota.has_scopes_of(&self.ours.quota)
            && (native.view.quota.selector == self.ours.quota.selector
                || native.view.selector == for_openshift(self.ours))
            && is_labelled(&native.view.meta)
            && owner.is_some_and(|owner| owner.uid == self.ours.meta.uid)
    }

    /// Creates or updates the native quota `key`, unless it is right. Says whether it is right and in force.
    async fn write(&self, key: &QuotaKey, live: Option<&Arc<StoredQuota>>) -> Result<bool, ApiError> {
        if let Some(live) = live.filter(|live| self.is_met_by(live)) {
            return Ok(is_in_force(live));
        }
        // Scopes that mean the same may be written differently, and a ResourceQuota's cannot be rewritten.
        let scoped = live.filter(|_| key.namespace.is_some()).map_or(&self.ours.spec, |live| &live.view.spec);
        let quota = QuotaSpec { hard: Some(self.hard.clone()), ..scoped.clone() };
        let (kind, namespace) = (key.kind.into(), key.namespace.as_deref().unwrap_or_default());
        let spec = match for_openshift(self.ours) {
            Some(selector) => NativeSpec::OpenShift(ClusterQuotaSpec { quota, selector }),
            None => NativeSpec::Kubernetes(quota),
        };
        let derived = Derived { kind, namespace, name: &key.name, owner: self.ours, spec, status: None };
        match live.map(|live| (live, live.view.meta.version())) {
            Some((live, version)) => {
                self.quotas.overwrite(live, version, derived.write(self.cluster, Some(version))).await?
            }
            None => derived.write(self.cluster, None).await?,
        }
        Ok(false)
    }
}

pub struct ManagedQuotas {
    pub cluster: &'static Cluster,
    pub engine: &'static SharedEngine,
    pub quotas: &'static Quotas,
    pub policy: &'static Policy,
}

impl ManagedQuotas {
    async fn delete(&self, native: &StoredQuota) -> Result<(), ApiError> {
        let id = native.view.meta.id();
        self.quotas.overwrite(native, Version(u64::MAX), self.cluster.delete(native.key().kind.into(), &id)).await
    }

    /// Takes one step towards the right native quota. Its watch brings the next.
    pub async fn step(&self, key: &QuotaKey) -> Result<(), ApiError> {
        let [main_key, next_key] = managed_keys(key);
        let (ours, main, next, managed) = {
            let store = self.quotas.store.lock();
            // A restore may have dropped its owner. With no quota of ours, such a one was orphaned on purpose.
            let is_ours = |native: &&Arc<StoredQuota>| match native.manager() {
                Some(manager) => manager == *key,
                None => is_labelled(&native.view.meta) && store.quotas.contains_key(key),
            };
            let natives = [&main_key, &next_key].into_iter().filter_map(|key| store.quotas.get(key));
            let managed: Vec<_> = natives.filter(is_ours).cloned().collect();
            (
                store.quotas.get(key).cloned(),
                store.quotas.get(&main_key).cloned(),
                store.quotas.get(&next_key).cloned(),
                managed,
            )
        };
        let gone = |name: &Name| {
            self.engine.lock().view().limits.namespace(name).is_some_and(|namespace| namespace.terminating)
        };
        let terminating = key.namespace.as_ref().is_some_and(gone);
        let (can_be_managed, is_off) =
            self.policy.counting(|counting| (counting.can_be_managed(key), counting.is_switched_off(key)));
        if terminating || !can_be_managed || ours.as_ref().is_some_and(|ours| ours.view.meta.is_deleting()) {
            return Ok(());
        }

        let wanted = ours.as_ref().filter(|_| !is_off).map(|ours| {
            let limits = self.policy.counting(|counting| counting.delegated(&ours.view.quota));
            let in_force = self.engine.lock().view().limits.in_force(&ours.view.quota);
            let hard = hard_in_force(&ours.view, &in_force).into_iter();
            let hard = hard.filter(|(name, _)| limits.iter().any(|limit| limit.name == *name));
            let limit = |written| if in_force.audit { QuantityText::Text(UNREACHABLE.into()) } else { written };
            Wanted {
                cluster: self.cluster,
                quotas: self.quotas,
                ours: &ours.view,
                hard: hard.map(|(name, written)| (name, limit(written))).collect(),
            }
        });
        let lends_scopes = |wanted: &Wanted<'_>| self.policy.counting(|it| it.lends_scopes(&wanted.ours.quota));
        let Some(wanted) = wanted.filter(|wanted| !wanted.hard.is_empty() || lends_scopes(wanted)) else {
            for native in managed {
                self.delete(&native).await?;
            }
            return Ok(());
        };

        // A ResourceQuota's scopes cannot change. So a second one takes over before the first is made anew.
        let must_go = |native: &&Arc<StoredQuota>| {
            key.namespace.is_some() && !native.view.quota.has_scopes_of(&wanted.ours.quota)
        };
        let obsolete = match (main.as_ref().filter(must_go), next.as_ref().filter(must_go)) {
            (Some(_), Some(stale_stand_in)) => Some(stale_stand_in),
            (Some(old), None) => wanted.write(&next_key, next.as_ref()).await?.then_some(old),
            (None, _) => wanted.write(&main_key, main.as_ref()).await?.then_some(next.as_ref()).flatten(),
        };
        match obsolete {
            Some(native) => self.delete(native).await,
            None => Ok(()),
        }
    }
}
