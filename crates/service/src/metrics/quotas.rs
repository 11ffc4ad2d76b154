//! Each quota's figures, as its status gives them. Only the leader has them, so a sum over replicas counts each once.

use super::Gauges;
use crate::quota::audit::Audit;
use crate::quota::store::Stored;
use crate::state::State;
use prometheus_client::registry::Registry;
use std::sync::Arc;
use tollgate_api::crd::ResourceList;
use tollgate_core::quota::Limit;
use tollgate_core::{Amount, Resource};

pub fn register(state: &State, registry: &mut Registry) {
    let mut gauges = |name, help| Gauges::new(registry, name, help);
    let amounts = gauges("kube_application_aware_resourcequota", "A quota's limits and usage");
    let created = gauges("kube_application_aware_resourcequota_creation_timestamp_seconds", "When a quota was created");
    let shared = gauges("tollgate_cluster_quota", "A cluster quota's limits and usage");
    let waived = gauges("tollgate_quota_waived", "What workers, attachment pods and helper claims use free of charge");
    let lines = gauges("tollgate_quota_queue_length", "Pods in line for a quota's room");
    let faults = gauges("tollgate_quota_defeated", "1 for each condition of a quota that is False");
    let audits = gauges("tollgate_quota_would_hold", "What a quota in audit mode would have held or refused");

    let quotas: Vec<Arc<Stored>> = state.quotas.store.lock().quotas.values().cloned().collect();
    for Stored { view, status } in quotas.iter().map(Arc::as_ref) {
        let quota = [("resourcequota", view.meta.name.as_str()), ("namespace", view.meta.namespace.as_str())];
        let (quota, amounts) = if view.quota.key.namespace.is_some() {
            created.set(&quota, (view.meta.created().0 / 1000) as f64);
            (&quota[..], &amounts)
        } else {
            (&quota[..1], &shared)
        };
        for limit in &view.quota.limits {
            let (resource, unit) = (("resource", limit.name.as_str()), ("unit", unit(&limit.resource)));
            for (kind, list) in [("hard", &status.total.hard), ("used", &status.total.used)] {
                if let Some(amount) = figure(list, limit) {
                    amounts.set(&[quota, &[resource, ("type", kind), unit]].concat(), amount);
                }
            }
            if let Some(amount) = figure(&status.report.waived, limit) {
                waived.set(&[quota, &[resource, unit]].concat(), amount);
            }
        }
        lines.set(quota, state.core().engine.line_length(&view.quota.key) as f64);
        for condition in status.report.conditions.iter().flatten().filter(|condition| condition.status == "False") {
            let reason = condition.reason.as_deref().unwrap_or_default();
            faults.set(&[quota, &[("condition", &condition.r#type), ("reason", reason)]].concat(), 1.0);
        }
        if let Some(Audit { pods, refused_pods, claims, counts }) = Audit::of(state, view) {
            let objects = counts.iter().map(|(_, excess)| number(*excess)).fold(0.0, |sum, excess| sum + excess);
            for (kind, count) in [("pod", (pods + refused_pods) as f64), ("claim", claims as f64), ("object", objects)]
            {
                audits.set(&[quota, &[("kind", kind)]].concat(), count);
            }
        }
    }
}

fn figure(list: &Option<ResourceList>, limit: &Limit) -> Option<f64> {
    list.as_ref()?.get(limit.name.as_str())?.text().parse().ok().map(number)
}

fn number(amount: Amount) -> f64 {
    amount.nanos() as f64 / 1e9
}

fn unit(resource: &Resource) -> &'static str {
    if resource.is_bytes() {
        "bytes"
    } else if [Resource::CPU, Resource::CPU_LIMIT, Resource::VM_CPU].contains(resource) {
        "core"
    } else {
        "count"
    }
}
