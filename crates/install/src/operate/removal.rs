//! The finalizer on the `AAQ`, and what it waits for.

use super::options::Options;
use super::supports;
use crate::inventory::operated;
use crate::objects;
use crate::{exit, takeover};
use anyhow::{Context, Result};
use serde_json::json;
use tollgate_api::kind::Kind;
use tollgate_api::names::OPERATOR_FINALIZER;
use tollgate_api::view::meta::{Head, Meta};
use tollgate_kube::{Cluster, Patch};

pub fn has_finalizer(aaq: &Meta) -> bool {
    aaq.finalizers.iter().any(|finalizer| finalizer == OPERATOR_FINALIZER)
}

/// Adds or removes ours, and leaves the others.
pub async fn set_finalizer(cluster: &Cluster, aaq: &Meta, wanted: bool) -> Result<()> {
    let path = Kind::AAQ.path("", &aaq.name);
    let live = cluster.get_opt::<Head>(&path).await?.map(|head| head.metadata);
    let Some(live) = live.filter(|live| live.uid == aaq.uid && has_finalizer(live) != wanted) else { return Ok(()) };
    let others = live.finalizers.iter().map(|finalizer| finalizer.as_str()).filter(|name| *name != OPERATOR_FINALIZER);
    let finalizers: Vec<&str> = others.chain(wanted.then_some(OPERATOR_FINALIZER)).collect();
    let patch = json!({"metadata": {"resourceVersion": live.resource_version, "finalizers": finalizers}});
    cluster.patch(&path, Patch::Merge, &patch).await.context("cannot change the AAQ's finalizers")
}

/// Frees all that is held, and removes what was made for the `AAQ`. The CRDs, the quotas and the keys stay.
pub async fn remove_installation(cluster: &Cluster, options: &Options) -> Result<()> {
    let namespace = options.namespace.as_str();
    tracing::info!("removing the installation");
    exit::release(cluster, namespace).await?;
    supports::remove_monitoring(cluster, options).await?;
    for one in operated() {
        objects::remove(cluster, one.kind, if one.namespaced { namespace } else { "" }, one.name).await?;
    }
    takeover::remove_leftovers(cluster, namespace).await
}
