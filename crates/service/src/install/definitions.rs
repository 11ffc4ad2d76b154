//! The namespace, the CRDs, the viewers' role, the Lease's priority and the `AAQ`.

use super::{put, rbac};
use crate::cluster::backoff::Backoff;
use crate::cluster::{Kind, Patch};
use crate::state::State;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::time::Duration;
use tollgate_api::view::meta::Head;

const SERVED_WITHIN: Duration = Duration::from_secs(30);

/// The CRDs, marked with this release.
pub fn crds() -> Vec<Value> {
    let marked = |crd| {
        let mut crd = json!(crd);
        crd["metadata"]["annotations"] = json!({tollgate_api::names::annotation::VERSION: env!("CARGO_PKG_VERSION")});
        crd
    };
    tollgate_api::crd::definitions().into_iter().map(marked).collect()
}

/// Whether `live` has all that `wanted` has. The API server adds defaults, and drops what is empty.
fn includes(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (_, Value::Object(wanted)) => wanted.iter().all(|(field, wanted)| includes(&live[field], wanted)),
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(live, wanted)| includes(live, wanted))
        }
        (Value::Null, Value::Array(wanted)) => wanted.is_empty(),
        (Value::Number(live), Value::Number(wanted)) => live.as_f64() == wanted.as_f64(),
        _ => live == wanted,
    }
}

async fn ensure_one(state: &State, kind: Kind, wanted: Value) -> Result<()> {
    let name = wanted["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    let write = async {
        let live: Option<Value> = state.cluster.get_opt(&kind.path("", &name)).await?;
        if live.as_ref().is_some_and(|live| includes(live, &wanted)) {
            Ok(())
        } else {
            put(&state.cluster, kind, wanted, live).await
        }
    };
    write.await.with_context(|| format!("cannot write {} {name}", kind.kind))
}

pub(super) async fn ensure_namespace(state: &State) -> Result<()> {
    ensure_one(state, Kind::NAMESPACE, json!({"metadata": {"name": state.options.namespace}})).await
}

/// A create keeps its seat in the API server while it waits for our journal. If the journal's write
/// needed a seat among those, a large enough burst would wait for itself.
fn lease_priority(state: &State) -> Value {
    let leases = json!({
        "verbs": ["get", "create", "update"],
        "apiGroups": [Kind::LEASE.group],
        "resources": [Kind::LEASE.plural],
        "namespaces": [state.options.namespace],
    });
    json!({
        "metadata": {"name": "tollgate-lease"},
        "spec": {
            "priorityLevelConfiguration": {"name": "leader-election"},
            "matchingPrecedence": 200,
            "distinguisherMethod": {"type": "ByUser"},
            "rules": [{"subjects": [{"kind": "User", "user": {"name": state.user}}], "resourceRules": [leases]}],
        },
    })
}

pub(super) async fn ensure(state: &State) -> Result<()> {
    ensure_namespace(state).await?;
    for crd in tollgate_api::crd::definitions() {
        ensure_one(state, Kind::CRD, serde_json::to_value(crd)?).await?;
    }
    ensure_one(state, Kind::CLUSTER_ROLE, rbac::viewer_role()).await?;
    ensure_one(state, Kind::FLOW_SCHEMA, lease_priority(state)).await?;
    for kind in [Kind::AAQ, Kind::CONFIG, Kind::QUOTA, Kind::CLUSTER_QUOTA, Kind::QUOTA_COPY] {
        let served = async {
            let mut backoff = Backoff::up_to(Duration::from_millis(400));
            while state.cluster.get::<Head>(&format!("{}?limit=1", kind.path("", ""))).await.is_err() {
                backoff.wait().await;
            }
        };
        tokio::time::timeout(SERVED_WITHIN, served)
            .await
            .with_context(|| format!("the API server does not serve {}", kind.plural))?;
    }
    Ok(())
}

pub(super) async fn ensure_aaq(state: &State) -> Result<()> {
    if super::settings::existing(state).await.context("cannot list AAQ resources")?.is_empty() {
        tracing::info!("creating the AAQ resource");
        let aaq = json!({"apiVersion": Kind::AAQ.api_version(), "kind": Kind::AAQ.kind, "metadata": {"name": "aaq"}, "spec": {}});
        // Applied, so that replicas that start together do not fail each other.
        state
            .cluster
            .patch(&Kind::AAQ.path("", "aaq"), Patch::Apply, &aaq)
            .await
            .context("cannot create the AAQ resource")?;
    }
    Ok(())
}
