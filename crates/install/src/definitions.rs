//! The namespace, the CRDs, the viewers' role, the Lease's priority and the `AAQ`.

use crate::objects::{ensure, ensure_unless};
use crate::shapes::{map, named, texts};
use anyhow::{Context, Result};
use http::StatusCode;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::api::flowcontrol::v1::{
    FlowDistinguisherMethod, FlowSchema, FlowSchemaSpec, PolicyRulesWithSubjects, PriorityLevelConfigurationReference,
    ResourcePolicyRule, Subject, UserSubject,
};
use k8s_openapi::api::rbac::v1::ClusterRole;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;
use serde::de::IgnoredAny;
use serde_json::json;
use std::time::Duration;
use tollgate_api::kind::Kind;
use tollgate_api::names::{self, annotation};
use tollgate_api::rbac::{READ, rule_on};
use tollgate_api::view::meta::Head;
use tollgate_core::limits::quota::QuotaKind;
use tollgate_kube::Cluster;
use tollgate_kube::backoff::Backoff;

const SERVED_WITHIN: Duration = Duration::from_secs(30);

/// The kinds that Tollgate defines.
pub fn kinds() -> impl Iterator<Item = Kind> {
    [Kind::AAQ].into_iter().chain(QuotaKind::OURS.map(Kind::from)).chain([
        Kind::QUOTA_COPY,
        Kind::CONFIG,
        Kind::GRANT,
        Kind::USAGE_RECORD,
    ])
}

/// The CRDs, marked with this release.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let mut crds: Vec<_> = tollgate_api::crd::definitions().into_iter().collect();
    crds.iter_mut().for_each(|crd| crd.metadata.annotations = map(&[(annotation::VERSION, env!("CARGO_PKG_VERSION"))]));
    crds
}

/// The numbers of the release that a CRD came with.
fn release(crd: &CustomResourceDefinition) -> Vec<u64> {
    let version = crd.annotations().get(annotation::VERSION).map_or("", String::as_str);
    version.split(['.', '-', '+']).map_while(|number| number.parse().ok()).collect()
}

/// A later release's CRDs stay: they are applied before its pods replace ours, and a rollback must lose no field.
pub async fn ensure_crds(cluster: &Cluster) -> Result<()> {
    for crd in crds() {
        ensure_unless(cluster, Kind::CRD, &crd, |live| release(live) > release(&crd)).await?;
    }
    for kind in kinds().collect::<Vec<_>>() {
        let served = async {
            let mut backoff = Backoff::up_to(Duration::from_millis(400));
            while cluster.get::<Head>(&format!("{}?limit=1", kind.path("", ""))).await.is_err() {
                backoff.wait().await;
            }
        };
        tokio::time::timeout(SERVED_WITHIN, served)
            .await
            .with_context(|| format!("the API server does not serve {}", kind.plural))?;
    }
    Ok(())
}

/// One that exists stays as it is.
pub async fn ensure_namespace(cluster: &Cluster, name: &str) -> Result<()> {
    if cluster.get_opt::<Head>(&Kind::NAMESPACE.path("", name)).await?.is_none() {
        let namespace = Namespace { metadata: named("", name), ..Namespace::default() };
        cluster
            .create::<IgnoredAny>(Kind::NAMESPACE, "", &namespace)
            .await
            .context("cannot create Tollgate's namespace")?;
    }
    Ok(())
}

/// What every installation has across the cluster, apart from the CRDs. `user` is the controller's.
pub async fn ensure_shared(cluster: &Cluster, namespace: &str, user: &str) -> Result<()> {
    ensure(cluster, Kind::CLUSTER_ROLE, &viewer_role()).await?;
    ensure(cluster, Kind::FLOW_SCHEMA, &lease_priority(namespace, user)).await
}

/// Whoever may view a namespace may read its quotas. No default role may edit them.
fn viewer_role() -> ClusterRole {
    let aggregated = ["view", "edit", "admin"].map(|role| format!("rbac.authorization.k8s.io/aggregate-to-{role}"));
    let labels = aggregated.into_iter().chain([names::MANAGED_LABEL.into()]).map(|key| (key, "true".into()));
    ClusterRole {
        metadata: ObjectMeta { labels: Some(labels.collect()), ..named("", names::VIEWER_ROLE) },
        rules: Some(vec![rule_on(Kind::QUOTA.group, &[Kind::QUOTA.plural, Kind::QUOTA_COPY.plural], &[], READ)]),
        aggregation_rule: None,
    }
}

/// The API server limits how many requests it handles at once, and a create counts while it waits for our journal. If the
/// journal's write were under the same limit, a large enough burst would wait for itself.
fn lease_priority(namespace: &str, user: &str) -> FlowSchema {
    let leases = ResourcePolicyRule {
        verbs: ["get", "create", "update"].map(String::from).into(),
        api_groups: vec![Kind::LEASE.group.into()],
        resources: vec![Kind::LEASE.plural.into()],
        namespaces: texts([namespace]),
        cluster_scope: None,
    };
    let subjects =
        vec![Subject { kind: "User".into(), user: Some(UserSubject { name: user.into() }), ..Subject::default() }];
    let spec = FlowSchemaSpec {
        priority_level_configuration: PriorityLevelConfigurationReference { name: "leader-election".into() },
        matching_precedence: Some(200),
        distinguisher_method: Some(FlowDistinguisherMethod { type_: "ByUser".into() }),
        rules: Some(vec![PolicyRulesWithSubjects {
            subjects,
            resource_rules: Some(vec![leases]),
            non_resource_rules: None,
        }]),
    };
    FlowSchema { metadata: named("", names::FLOW_SCHEMA), spec: Some(spec), status: None }
}

/// Replicas that start together may all try.
pub async fn create_aaq(cluster: &Cluster) -> Result<()> {
    tracing::info!("creating the AAQ resource");
    let aaq =
        json!({"apiVersion": Kind::AAQ.api_version(), "kind": Kind::AAQ.kind, "metadata": {"name": "aaq"}, "spec": {}});
    match cluster.create::<IgnoredAny>(Kind::AAQ, "", &aaq).await {
        Err(error) if !error.is(StatusCode::CONFLICT) => Err(error).context("cannot create the AAQ resource"),
        _ => Ok(()),
    }
}
