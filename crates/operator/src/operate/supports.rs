//! What the controller needs around it: rights, a Service, a disruption budget and monitoring.

use super::Options;
use super::deployment::{Rollout, replica_labels};
use crate::manifests::discovery_rules;
use crate::manifests::parts::{binding, object, role};
use crate::monitoring::{self, PROMETHEUS_RULE, SERVICE_MONITOR};
use anyhow::Result;
use serde_json::{Value, json};
use tollgate_api::names::{self, CONTROLLER, HTTP_PORT, MONITORING_ROLE, PROTECTION_ROLE, WEBHOOK_PORT};
use tollgate_service::cluster::{Cluster, Kind};
use tollgate_service::install::definitions::lease_priority;
use tollgate_service::install::objects::{ensure, ensure_unless, is_met, place, remove};
use tollgate_service::install::rbac;

/// The account of Prometheus on OpenShift and in kube-prometheus.
const PROMETHEUS: &str = "prometheus-k8s";

pub fn controller_user(namespace: &str) -> String {
    format!("system:serviceaccount:{namespace}:{CONTROLLER}")
}

/// A role and a binding of one name, in `scope` or with none across the cluster.
async fn grant(cluster: &Cluster, scope: &str, name: &str, rules: Vec<Value>, account: (&str, &str)) -> Result<()> {
    let (kind, binding_kind) = match scope {
        "" => (Kind::CLUSTER_ROLE, Kind::CLUSTER_ROLE_BINDING),
        _ => (Kind::ROLE, Kind::ROLE_BINDING),
    };
    ensure(cluster, kind, &role(scope, name, rules)).await?;
    let wanted = binding(scope, name, name, account);
    let live: Option<Value> = cluster.get_opt(&binding_kind.path(scope, name)).await?;
    match live {
        Some(live) if is_met(&live, &wanted) => return Ok(()),
        // A binding's role cannot be edited.
        Some(live) if live["roleRef"] != wanted["roleRef"] => remove(cluster, binding_kind, scope, name).await?,
        _ => {}
    }
    ensure(cluster, binding_kind, &wanted).await
}

/// All that a replica must find when it starts.
pub async fn ensure_rights(cluster: &Cluster, namespace: &str) -> Result<()> {
    let (rules, account) = (rbac::controller(), (namespace, CONTROLLER));
    ensure(cluster, Kind::SERVICE_ACCOUNT, &object(Kind::SERVICE_ACCOUNT, namespace, CONTROLLER, json!({}))).await?;
    grant(cluster, "", CONTROLLER, rules.cluster, account).await?;
    grant(cluster, namespace, CONTROLLER, rules.local, account).await?;
    ensure(cluster, Kind::CLUSTER_ROLE, &rbac::viewer_role()).await?;
    ensure(cluster, Kind::FLOW_SCHEMA, &lease_priority(namespace, &controller_user(namespace))).await
}

pub async fn allow_patching_claims(cluster: &Cluster, namespace: &str, allow: bool) -> Result<()> {
    if allow {
        return grant(cluster, "", PROTECTION_ROLE, rbac::protection().cluster, (namespace, CONTROLLER)).await;
    }
    remove(cluster, Kind::CLUSTER_ROLE_BINDING, "", PROTECTION_ROLE).await?;
    remove(cluster, Kind::CLUSTER_ROLE, "", PROTECTION_ROLE).await
}

pub async fn ensure_budget(cluster: &Cluster, namespace: &str) -> Result<()> {
    let spec = json!({
        "maxUnavailable": 1,
        "selector": {"matchLabels": replica_labels()},
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    });
    let kind = Kind::DISRUPTION_BUDGET;
    ensure(cluster, kind, &object(kind, namespace, CONTROLLER, json!({"spec": spec}))).await
}

/// Until a replica of ours is ready, a Service that exists stays as it is: AAQ's webhooks may be using it.
///
/// A calculator that fails in every pod must make pods wait, and not have them refused. So then the Service sends to
/// pods that are not ready.
pub async fn ensure_service(cluster: &Cluster, namespace: &str, rollout: &Rollout) -> Result<()> {
    let port = |name, port: u16, target| json!({"name": name, "port": port, "targetPort": target, "protocol": "TCP"});
    let mut body = json!({
        "metadata": {"labels": {monitoring::LABEL: "true"}},
        "spec": {
            "type": "ClusterIP",
            "selector": replica_labels(),
            "ports": [port("webhooks", 443, WEBHOOK_PORT), port("metrics", HTTP_PORT, HTTP_PORT)],
        },
    });
    if rollout.hidden {
        body["spec"]["publishNotReadyAddresses"] = true.into();
    }
    let wanted = object(Kind::SERVICE, namespace, names::SERVICE, body);
    let will_do = |live: &Value| {
        let sends_to_all = live["spec"]["publishNotReadyAddresses"] == true;
        rollout.ready == 0 || (is_met(live, &wanted) && sends_to_all == rollout.hidden)
    };
    ensure_unless(cluster, Kind::SERVICE, &wanted, will_do).await
}

fn monitors(options: &Options) -> [(Kind, Value); 2] {
    let home = options.monitoring_namespace();
    [
        (SERVICE_MONITOR, monitoring::service_monitor(&options.namespace, home)),
        (PROMETHEUS_RULE, monitoring::prometheus_rule(home)),
    ]
}

/// Each object only where its kind is served.
pub async fn ensure_monitoring(cluster: &Cluster, options: &Options) -> Result<()> {
    let served: Option<Value> = cluster.get_opt(&format!("/apis/{}", SERVICE_MONITOR.api_version())).await?;
    let Some(served) = served.as_ref().and_then(|group| group["resources"].as_array()) else { return Ok(()) };
    for (kind, wanted) in monitors(options) {
        if served.iter().any(|resource| resource["name"] == kind.plural) {
            ensure(cluster, kind, &wanted).await?;
        }
    }
    let Some(home) = &options.monitoring_namespace else { return Ok(()) };
    grant(cluster, &options.namespace, MONITORING_ROLE, discovery_rules(), (home, PROMETHEUS)).await
}

pub async fn remove_monitoring(cluster: &Cluster, options: &Options) -> Result<()> {
    for (kind, monitor) in monitors(options) {
        let (namespace, name) = place(&monitor);
        remove(cluster, kind, namespace, name).await?;
    }
    Ok(())
}
