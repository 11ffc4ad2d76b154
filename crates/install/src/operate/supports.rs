//! What the controller needs around it: rights, a Service, a disruption budget and monitoring.

use super::deployment::REPLICA_LABELS;
use super::options::Options;
use super::rollout::Rollout;
use crate::monitoring::{PROMETHEUS_RULE, SERVICE_MONITOR};
use crate::objects::{ensure, ensure_unless, remove};
use crate::{definitions, monitoring, shapes};
use anyhow::Result;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::api::rbac::v1::{PolicyRule, RoleRef};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::core::DynamicObject;
use tollgate_api::kind::Kind;
use tollgate_api::names::{CONTROLLER, HTTP_PORT, MONITORING_ROLE, WEBHOOK_PORT};
use tollgate_api::rbac::Rules;
use tollgate_api::view::meta::Head;
use tollgate_api::{names, rbac};
use tollgate_kube::Cluster;

/// The account of Prometheus on OpenShift and in kube-prometheus.
const PROMETHEUS: &str = "prometheus-k8s";

pub fn controller_user(namespace: &str) -> String {
    format!("system:serviceaccount:{namespace}:{CONTROLLER}")
}

/// A role and a binding of one name, in `scope` or with none across the cluster.
async fn grant(
    cluster: &Cluster,
    scope: &str,
    name: &str,
    rules: Vec<PolicyRule>,
    to: shapes::Account<'_>,
) -> Result<()> {
    if scope.is_empty() {
        let (role, binding) = shapes::cluster_role(name, name, rules, to);
        ensure(cluster, Kind::CLUSTER_ROLE, &role).await?;
        unbind_other(cluster, Kind::CLUSTER_ROLE_BINDING, scope, &binding.role_ref).await?;
        ensure(cluster, Kind::CLUSTER_ROLE_BINDING, &binding).await
    } else {
        let (role, binding) = shapes::role(scope, name, rules, to);
        ensure(cluster, Kind::ROLE, &role).await?;
        unbind_other(cluster, Kind::ROLE_BINDING, scope, &binding.role_ref).await?;
        ensure(cluster, Kind::ROLE_BINDING, &binding).await
    }
}

/// A binding's role cannot be edited, so a binding that has this role's name and gives another must go.
async fn unbind_other(cluster: &Cluster, kind: Kind, scope: &str, role: &RoleRef) -> Result<()> {
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Binding {
        role_ref: RoleRef,
    }
    let live: Option<Binding> = cluster.get_opt(&kind.path(scope, &role.name)).await?;
    if live.is_some_and(|live| live.role_ref != *role) {
        remove(cluster, kind, scope, &role.name).await
    } else {
        Ok(())
    }
}

/// All that a replica must find when it starts.
pub async fn ensure_rights(cluster: &Cluster, namespace: &str) -> Result<()> {
    let (rules, account) = (rbac::controller().and(rbac::following()).and(rbac::metering()), (namespace, CONTROLLER));
    ensure(cluster, Kind::SERVICE_ACCOUNT, &shapes::account(account)).await?;
    grant(cluster, "", CONTROLLER, rules.cluster, account).await?;
    grant(cluster, namespace, CONTROLLER, rules.local, account).await?;
    definitions::ensure_shared(cluster, namespace, &controller_user(namespace)).await
}

/// Gives the controller a role that it has only while it needs it, or with no rules takes that away.
pub async fn allow(cluster: &Cluster, namespace: &str, role: &str, rules: Option<Rules>) -> Result<()> {
    if let Some(rules) = rules {
        return grant(cluster, "", role, rules.cluster, (namespace, CONTROLLER)).await;
    }
    remove(cluster, Kind::CLUSTER_ROLE_BINDING, "", role).await?;
    remove(cluster, Kind::CLUSTER_ROLE, "", role).await
}

pub async fn ensure_budget(cluster: &Cluster, namespace: &str) -> Result<()> {
    let spec = PodDisruptionBudgetSpec {
        max_unavailable: Some(IntOrString::Int(1)),
        min_available: None,
        selector: Some(shapes::selector(&REPLICA_LABELS)),
        unhealthy_pod_eviction_policy: Some("AlwaysAllow".into()),
    };
    let budget =
        PodDisruptionBudget { metadata: shapes::labelled(namespace, CONTROLLER), spec: Some(spec), status: None };
    ensure(cluster, Kind::DISRUPTION_BUDGET, &budget).await
}

/// Until a replica of ours is ready, a Service that exists stays as it is: AAQ's webhooks may be using it.
///
/// A calculator that fails in every pod must make pods wait, and not have them refused. So then the Service sends to
/// pods that are not ready.
pub async fn ensure_service(cluster: &Cluster, namespace: &str, rollout: &Rollout) -> Result<()> {
    let port = |name: &str, port: u16, target: u16| ServicePort {
        name: Some(name.into()),
        port: port.into(),
        target_port: Some(IntOrString::Int(target.into())),
        protocol: Some("TCP".into()),
        ..ServicePort::default()
    };
    let spec = ServiceSpec {
        type_: Some("ClusterIP".into()),
        selector: shapes::map(&REPLICA_LABELS),
        ports: Some(vec![port("webhooks", 443, WEBHOOK_PORT), port("metrics", HTTP_PORT, HTTP_PORT)]),
        publish_not_ready_addresses: Some(rollout.hidden),
        ..ServiceSpec::default()
    };
    let mut metadata = shapes::labelled(namespace, names::SERVICE);
    metadata.labels.get_or_insert_default().insert(monitoring::LABEL.into(), "true".into());
    ensure_unless(cluster, Kind::SERVICE, &Service { metadata, spec: Some(spec), status: None }, |_: &Head| {
        rollout.ready == 0
    })
    .await
}

/// Each object only where its kind is served.
pub async fn ensure_monitoring(cluster: &Cluster, options: &Options, bundle: &str) -> Result<()> {
    let served = cluster.get_opt::<APIResourceList>(&format!("/apis/{}", SERVICE_MONITOR.api_version())).await?;
    let Some(served) = served else { return Ok(()) };
    let home = options.monitoring_namespace();
    let [plain, guarded] = monitoring::service_monitors(&options.namespace, home);
    for (kind, wanted) in [(SERVICE_MONITOR, plain), (PROMETHEUS_RULE, monitoring::prometheus_rule(home))] {
        if served.resources.iter().any(|resource| resource.name == kind.plural) {
            ensure(cluster, kind, &wanted).await?;
        }
    }
    ensure_guarded(cluster, home, guarded, bundle).await?;
    let Some(home) = &options.monitoring_namespace else { return Ok(()) };
    grant(cluster, &options.namespace, MONITORING_ROLE, monitoring::discovery_rules(), (home, PROMETHEUS)).await
}

/// The scrape over TLS, and its copy of the CAs. Both go when the first ServiceMonitor does.
async fn ensure_guarded(cluster: &Cluster, home: &str, mut guarded: DynamicObject, bundle: &str) -> Result<()> {
    let monitor: Option<Head> = cluster.get_opt(&SERVICE_MONITOR.path(home, monitoring::NAME)).await?;
    let Some(monitor) = monitor else { return Ok(()) };
    let mut metadata = shapes::labelled(home, monitoring::CA_CONFIG_MAP);
    metadata.owner_references = Some(vec![OwnerReference {
        api_version: SERVICE_MONITOR.api_version(),
        kind: SERVICE_MONITOR.kind.into(),
        name: monitoring::NAME.into(),
        uid: monitor.metadata.uid.into(),
        ..OwnerReference::default()
    }]);
    guarded.metadata.owner_references.clone_from(&metadata.owner_references);
    let copy = ConfigMap { metadata, data: shapes::map(&[(names::BUNDLE_KEY, bundle)]), ..ConfigMap::default() };
    ensure(cluster, Kind::CONFIG_MAP, &copy).await?;
    ensure(cluster, SERVICE_MONITOR, &guarded).await
}

pub async fn remove_monitoring(cluster: &Cluster, options: &Options) -> Result<()> {
    for kind in [SERVICE_MONITOR, PROMETHEUS_RULE] {
        remove(cluster, kind, options.monitoring_namespace(), monitoring::NAME).await?;
    }
    Ok(())
}
