//! The namespace, the CRDs, the viewers' role, the Lease's priority and the `AAQ`.

use super::objects::{self, ensure_unless, is_met};
use super::rbac;
use crate::cluster::backoff::Backoff;
use crate::cluster::{Cluster, Kind, Patch};
use crate::state::State;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::time::Duration;
use tollgate_api::names::{self, annotation};
use tollgate_api::view::meta::Head;

const SERVED_WITHIN: Duration = Duration::from_secs(30);

/// The CRDs, marked with this release.
pub fn crds() -> Vec<Value> {
    let marked = |crd| {
        let mut crd = json!(crd);
        crd["metadata"]["annotations"] = json!({annotation::VERSION: env!("CARGO_PKG_VERSION")});
        crd
    };
    tollgate_api::crd::definitions().into_iter().map(marked).collect()
}

/// The numbers of the release that a CRD came with.
fn release(crd: &Value) -> Vec<u64> {
    let version = crd["metadata"]["annotations"][annotation::VERSION].as_str().unwrap_or_default();
    version.split(['.', '-', '+']).map_while(|number| number.parse().ok()).collect()
}

/// A later release's CRDs stay: they are applied before its pods replace ours, and a rollback must lose no field.
pub async fn ensure_crds(cluster: &Cluster) -> Result<()> {
    for crd in crds() {
        ensure_unless(cluster, Kind::CRD, &crd, |live| release(live) > release(&crd) || is_met(live, &crd)).await?;
    }
    for kind in [Kind::AAQ, Kind::CONFIG, Kind::QUOTA, Kind::CLUSTER_QUOTA, Kind::QUOTA_COPY] {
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

pub(super) async fn ensure_namespace(state: &State) -> Result<()> {
    objects::ensure(&state.cluster, Kind::NAMESPACE, &json!({"metadata": {"name": state.options.namespace}})).await
}

/// A create keeps its seat in the API server while it waits for our journal. If the journal's write
/// needed a seat among those, a large enough burst would wait for itself.
pub fn lease_priority(namespace: &str, user: &str) -> Value {
    let leases = json!({
        "verbs": ["get", "create", "update"],
        "apiGroups": [Kind::LEASE.group],
        "resources": [Kind::LEASE.plural],
        "namespaces": [namespace],
    });
    json!({
        "metadata": {"name": names::FLOW_SCHEMA},
        "spec": {
            "priorityLevelConfiguration": {"name": "leader-election"},
            "matchingPrecedence": 200,
            "distinguisherMethod": {"type": "ByUser"},
            "rules": [{"subjects": [{"kind": "User", "user": {"name": user}}], "resourceRules": [leases]}],
        },
    })
}

pub(super) async fn ensure(state: &State) -> Result<()> {
    let cluster = &state.cluster;
    ensure_namespace(state).await?;
    objects::ensure(cluster, Kind::CLUSTER_ROLE, &rbac::viewer_role()).await?;
    objects::ensure(cluster, Kind::FLOW_SCHEMA, &lease_priority(&state.options.namespace, &state.user)).await?;
    ensure_crds(cluster).await
}

pub(super) async fn ensure_aaq(state: &State) -> Result<()> {
    if super::settings::existing(state).await.context("cannot list AAQ resources")?.is_empty() {
        create_aaq(&state.cluster).await?;
    }
    Ok(())
}

/// Applied, so that replicas that start together do not fail each other.
pub async fn create_aaq(cluster: &Cluster) -> Result<()> {
    tracing::info!("creating the AAQ resource");
    let aaq =
        json!({"apiVersion": Kind::AAQ.api_version(), "kind": Kind::AAQ.kind, "metadata": {"name": "aaq"}, "spec": {}});
    cluster.patch(&Kind::AAQ.path("", "aaq"), Patch::Apply, &aaq).await.context("cannot create the AAQ resource")
}
