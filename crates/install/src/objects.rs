//! Writes an object only where the cluster's differs from it.

use anyhow::{Context, Result};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tollgate_api::kind::Kind;
use tollgate_api::view::meta::Head;
use tollgate_kube::apply::{Additions, Drift};
use tollgate_kube::{ApiError, Cluster, Patch};

/// The kinds in which a field that someone adds can change the meaning, or clash with one of ours. The CRDs are not among
/// them, since the manifests apply those too.
const EXCLUSIVE: [Kind; 5] =
    [Kind::DEPLOYMENT, Kind::DISRUPTION_BUDGET, Kind::MUTATING, Kind::VALIDATING, Kind::SERVICE];

fn path(kind: Kind, meta: &ObjectMeta) -> String {
    kind.path(meta.namespace.as_deref().unwrap_or_default(), meta.name.as_deref().unwrap_or_default())
}

pub async fn ensure<T: Serialize + kube::Resource>(cluster: &Cluster, kind: Kind, wanted: &T) -> Result<()> {
    ensure_unless(cluster, kind, wanted, |_: &Head| false).await
}

/// Applies `wanted` unless the cluster has an object of that name that `will_do`.
pub async fn ensure_unless<T: Serialize + kube::Resource, Live: for<'a> Deserialize<'a>>(
    cluster: &Cluster,
    kind: Kind,
    wanted: &T,
    will_do: impl Fn(&Live) -> bool,
) -> Result<()> {
    let write = async {
        let live: Option<Value> = cluster.get_opt(&path(kind, wanted.meta())).await?;
        let read = live.as_ref().and_then(|live| Live::deserialize(live).ok());
        if read.is_some_and(|live| will_do(&live)) {
            Ok(())
        } else {
            apply(cluster, kind, wanted, live, Drift::Unknown).await
        }
    };
    write
        .await
        .with_context(|| format!("cannot write {} {}", kind.kind, wanted.meta().name.as_deref().unwrap_or_default()))
}

/// Creates `wanted`, or applies it over `live`. Labels and annotations that others added stay.
pub async fn apply(
    cluster: &Cluster,
    kind: Kind,
    wanted: &impl Serialize,
    mut live: Option<Value>,
    drift: Drift,
) -> Result<(), ApiError> {
    let meta = live.as_ref().and_then(|live| ObjectMeta::deserialize(&live["metadata"]).ok()).unwrap_or_default();
    if disown(cluster, kind, &meta).await? {
        live = cluster.get_opt(&path(kind, &meta)).await?;
    }
    cluster
        .apply(kind, wanted, live, if EXCLUSIVE.contains(&kind) { Additions::Go } else { Additions::Stay }, drift)
        .await
}

/// An object that AAQ's operator made has the `AAQ` as its owner, and would go with it before we had finished with it.
/// Says whether this one had.
pub async fn disown(cluster: &Cluster, kind: Kind, meta: &ObjectMeta) -> Result<bool, ApiError> {
    let (dropped, kept): (Vec<_>, Vec<_>) =
        meta.owner_references.iter().flatten().partition(|owner| owner.kind == Kind::AAQ.kind);
    if dropped.is_empty() {
        return Ok(false);
    }
    tracing::info!(kind = kind.kind, name = meta.name, "taking the AAQ off its owners");
    let patch = json!({"metadata": {"resourceVersion": meta.resource_version, "ownerReferences": kept}});
    cluster.patch(&path(kind, meta), Patch::Merge, &patch).await.map(|()| true)
}

/// Deletes the object of this name. If there is none, it writes nothing.
pub async fn remove(cluster: &Cluster, kind: Kind, namespace: &str, name: &str) -> Result<()> {
    let remove = async {
        match cluster.get_opt::<Head>(&kind.path(namespace, name)).await? {
            Some(live) if !live.metadata.is_deleting() => {
                tracing::info!(kind = kind.kind, name, "deleting");
                cluster.delete(kind, &live.metadata.id()).await
            }
            _ => Ok(()),
        }
    };
    remove.await.with_context(|| format!("cannot delete {} {name}", kind.kind))
}
