//! The objects that have the Prometheus operator scrape Tollgate and alert on it.

use serde_json::{Value, json};
use tollgate_api::names::MANAGED_LABEL;
use tollgate_service::cluster::Kind;

pub const SERVICE_MONITOR: Kind = kind("ServiceMonitor", "servicemonitors");
pub const PROMETHEUS_RULE: Kind = kind("PrometheusRule", "prometheusrules");
pub const NAME: &str = "tollgate";
/// With the value `true`, it marks the Service whose port `metrics` is scraped.
pub const LABEL: &str = "prometheus.aaq.kubevirt.io";

const ALERTS: &str = include_str!("alerts.yaml");

const fn kind(kind: &'static str, plural: &'static str) -> Kind {
    Kind { group: "monitoring.coreos.com", version: "v1", kind, plural }
}

fn object(kind: Kind, namespace: &str, spec: Value) -> Value {
    let metadata = json!({"name": NAME, "namespace": namespace, "labels": {MANAGED_LABEL: "true", LABEL: "true"}});
    json!({"apiVersion": kind.api_version(), "kind": kind.kind, "metadata": metadata, "spec": spec})
}

pub fn service_monitor(namespace: &str, monitoring_namespace: &str) -> Value {
    // Without `honorLabels` a quota's namespace would be replaced by Tollgate's own. The alerts select the job.
    let job = json!({"action": "replace", "targetLabel": "job", "replacement": NAME});
    let spec = json!({
        "namespaceSelector": {"matchNames": [namespace]},
        "selector": {"matchLabels": {LABEL: "true"}},
        "endpoints": [{"port": "metrics", "honorLabels": true, "relabelings": [job]}],
    });
    object(SERVICE_MONITOR, monitoring_namespace, spec)
}

pub fn prometheus_rule(monitoring_namespace: &str) -> Value {
    let rules = serde_saphyr::from_str(ALERTS).expect("the built-in alerts are YAML, which a test shows");
    object(PROMETHEUS_RULE, monitoring_namespace, rules)
}
