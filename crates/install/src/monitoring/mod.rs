//! The objects that have the Prometheus operator scrape Tollgate and alert on it.

use crate::shapes::{map, named};
use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::core::{DynamicObject, ObjectMeta, TypeMeta};
use serde_json::{Value, json};
use tollgate_api::kind::Kind;
use tollgate_api::names::BUNDLE_KEY;
use tollgate_api::names::MANAGED_LABEL;
use tollgate_api::rbac::{READ, rule_on};
use tollgate_kube::certificate::service_name;

pub const SERVICE_MONITOR: Kind = kind("ServiceMonitor", "servicemonitors");
pub const PROMETHEUS_RULE: Kind = kind("PrometheusRule", "prometheusrules");
pub const NAME: &str = "tollgate";
/// A Prometheus that may not read its own token skips a whole ServiceMonitor for that, so the scrape over TLS has its own.
pub const QUOTA_MONITOR: &str = "tollgate-quotas";
/// With the value `true`, it marks the Service that is scraped.
pub const LABEL: &str = "prometheus.aaq.kubevirt.io";

/// A copy of our CAs beside the ServiceMonitor, which can refer to nothing in another namespace.
pub const CA_CONFIG_MAP: &str = "tollgate-metrics-ca";

const ALERTS: &str = include_str!("alerts.yaml");

const fn kind(kind: &'static str, plural: &'static str) -> Kind {
    Kind { group: "monitoring.coreos.com", version: "v1", kind, plural }
}

/// What Prometheus needs in order to find the replicas.
pub fn discovery_rules() -> Vec<PolicyRule> {
    vec![
        rule_on("", &["services", "endpoints", "pods"], &[], READ),
        rule_on("discovery.k8s.io", &["endpointslices"], &[], READ),
    ]
}

/// These kinds are another project's, so their specs are plain JSON.
fn object(kind: Kind, namespace: &str, name: &str, spec: Value) -> DynamicObject {
    DynamicObject {
        types: Some(TypeMeta { api_version: kind.api_version(), kind: kind.kind.into() }),
        metadata: ObjectMeta { labels: map(&[(MANAGED_LABEL, "true"), (LABEL, "true")]), ..named(namespace, name) },
        data: json!({"spec": spec}),
    }
}

/// For the plain port, and for the figures of quotas.
pub fn service_monitors(namespace: &str, monitoring_namespace: &str) -> [DynamicObject; 2] {
    // Without `honorLabels` a quota's namespace would be replaced by Tollgate's own. The alerts select the job.
    let job = json!({"action": "replace", "targetLabel": "job", "replacement": NAME});
    // The plain port needs neither a certificate nor the API server, so it goes on reporting when those fail.
    let plain = json!({"port": "metrics", "honorLabels": true, "relabelings": [job]});
    let of_quotas = "kube_application_aware_.+|tollgate_quota_.+|tollgate_cluster_quota";
    let guarded = json!({
        "port": "webhooks",
        "scheme": "https",
        "bearerTokenFile": "/var/run/secrets/kubernetes.io/serviceaccount/token",
        "tlsConfig": {"serverName": service_name(namespace), "ca": {"configMap": {"name": CA_CONFIG_MAP, "key": BUNDLE_KEY}}},
        "honorLabels": true,
        "relabelings": [job],
        "metricRelabelings": [{"action": "keep", "sourceLabels": ["__name__"], "regex": of_quotas}],
    });
    [(NAME, plain), (QUOTA_MONITOR, guarded)].map(|(name, endpoint)| {
        let spec = json!({
            "namespaceSelector": {"matchNames": [namespace]},
            "selector": {"matchLabels": {LABEL: "true"}},
            "endpoints": [endpoint],
        });
        object(SERVICE_MONITOR, monitoring_namespace, name, spec)
    })
}

pub fn prometheus_rule(monitoring_namespace: &str) -> DynamicObject {
    let rules = serde_saphyr::from_str(ALERTS).expect("the built-in alerts are YAML, which a test shows");
    object(PROMETHEUS_RULE, monitoring_namespace, NAME, rules)
}
