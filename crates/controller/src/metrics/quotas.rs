//! Each quota's figures, as its status gives them. Only the leader has them, so a sum over replicas counts each once.

use super::gauges::Gauges;
use crate::engine::SharedEngine;
use crate::policy::Policy;
use crate::quotas::store::Quotas;
use prometheus_client::registry::Registry;
use std::sync::Arc;
use std::time::Duration;
use tollgate_api::crd::ResourceList;
use tollgate_api::view::quota::StoredQuota;
use tollgate_core::limits::quota::{Limit, QuotaKey};
use tollgate_core::policy::audit::AuditSummary;
use tollgate_core::{Amount, Resource};

fn kept_out(AuditSummary { pods, refused_pods, claims, counts }: AuditSummary<'_>) -> [(&'static str, f64); 3] {
    let objects = counts.iter().map(|(_, excess)| number(*excess)).fold(0.0, |sum, excess| sum + excess);
    [("pod", (pods + refused_pods) as f64), ("claim", claims as f64), ("object", objects)]
}

fn figure(list: &Option<ResourceList>, limit: &Limit) -> Option<f64> {
    list.as_ref()?.get(limit.name.as_str())?.text().parse().ok().map(number)
}

/// The value of the label `resourcequota`. A node and a cluster quota may have one name.
pub(super) fn label(key: &QuotaKey) -> String {
    if key.is_node() { format!("shq/{}", key.name) } else { key.name.to_string() }
}

pub(super) fn number(amount: Amount) -> f64 {
    amount.nanos() as f64 / 1e9
}

pub(super) fn unit(resource: &Resource) -> &'static str {
    if resource.is_bytes() {
        "bytes"
    } else if [Resource::CPU, Resource::CPU_LIMIT, Resource::VM_CPU].contains(resource) {
        "core"
    } else {
        "count"
    }
}

pub struct QuotaMetrics {
    pub engine: &'static SharedEngine,
    pub quotas: &'static Quotas,
    pub policy: &'static Policy,
}

impl QuotaMetrics {
    /// How many pods stand in a quota's line, and the longest that a holder of its room has been unschedulable.
    fn waits(&self, key: &QuotaKey) -> (usize, Option<Duration>) {
        let engine = self.engine.lock();
        let view = engine.view();
        let holders = view.usage(key).into_iter().flat_map(|usage| view.unschedulable(usage, None));
        (view.line_length(key), holders.map(|(_, since)| view.now.wall.since(since)).max())
    }

    pub fn register(&self, registry: &mut Registry) {
        let mut gauges = |name, help| Gauges::new(registry, name, help);
        let amounts = gauges("kube_application_aware_resourcequota", "A quota's limits and usage");
        // AAQ has both names.
        let created = [
            "kube_application_aware_resourcequota_creation_timestamp_seconds",
            "kube_application_aware_resourcequota_creation_timestamp",
        ]
        .map(|name| gauges(name, "When a quota was created"));
        let shared = gauges("tollgate_cluster_quota", "A cluster quota's limits and usage");
        let waived =
            gauges("tollgate_quota_waived", "What workers, attachment pods and helper claims use free of charge");
        let kept =
            gauges("tollgate_quota_kept", "Room that is kept for replacements, and for groups that are being released");
        let idle = gauges(
            "tollgate_quota_unschedulable_seconds",
            "The longest that a pod which holds room has fitted no node",
        );
        let lines = gauges("tollgate_quota_queue_length", "Pods in line for a quota's room");
        let faults = gauges("tollgate_quota_defeated", "1 for each condition of a quota that is False");
        let audits = gauges("tollgate_quota_would_hold", "What a quota in audit mode would have held or refused");

        let quotas = self.quotas.ours();
        for StoredQuota { view, status, .. } in quotas.iter().map(Arc::as_ref) {
            let name = label(&view.quota.key);
            let quota = [("resourcequota", name.as_str()), ("namespace", view.meta.namespace.as_str())];
            let (quota, amounts) = if view.quota.key.kind.is_namespaced() {
                created.iter().for_each(|created| created.set(&quota, (view.meta.created().0 / 1000) as f64));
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
                for (gauges, list) in [(&waived, &status.report.waived), (&kept, &status.report.kept)] {
                    figure(list, limit)
                        .into_iter()
                        .for_each(|amount| gauges.set(&[quota, &[resource, unit]].concat(), amount));
                }
            }
            let (length, unschedulable) = self.waits(&view.quota.key);
            lines.set(quota, length as f64);
            unschedulable.into_iter().for_each(|longest| idle.set(quota, longest.as_secs_f64().floor()));
            for condition in status.report.conditions.iter().flatten().filter(|condition| condition.status == "False") {
                let reason = condition.reason.as_deref().unwrap_or_default();
                faults.set(&[quota, &[("condition", &condition.r#type), ("reason", reason)]].concat(), 1.0);
            }
            for (kind, count) in
                self.policy.inspect(&view.quota, |inspection| inspection.audit().map(kept_out)).into_iter().flatten()
            {
                audits.set(&[quota, &[("kind", kind)]].concat(), count);
            }
        }
        super::sharing::register(self.engine.lock().view(), registry);
    }
}
