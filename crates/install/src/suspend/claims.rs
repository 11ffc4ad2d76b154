//! Takes our finalizer off claims with no replica running.

use super::holders::Protected;
use super::holders::protected_claims;
use crate::rescue::volume;
use crate::sweep::{Pass, until_done};
use anyhow::Result;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;
use parking_lot::Mutex;
use serde_json::json;
use std::collections::BTreeSet;
use tollgate_api::kind::Kind;
use tollgate_api::names::FINALIZER;
use tollgate_core::ids::ObjectRef;
use tollgate_core::settings::Suspension;
use tollgate_kube::{ApiError, Cluster, Patch};

/// A volume that was set to `Retain`, since its claim had to be let go while something still held it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Retained {
    pub namespace: String,
    pub claim: String,
    pub volume: String,
}

fn describe(id: &ObjectRef) -> String {
    format!("{} {}/{}", Kind::CLAIM.kind, id.namespace, id.name)
}

/// Removes our finalizer and no other, and only from the version that was judged.
async fn let_go(cluster: &Cluster, id: &ObjectRef) -> Result<(), ApiError> {
    let patch = json!({"metadata": {"resourceVersion": id.version.to_string(), "$deleteFromPrimitiveList/finalizers": [FINALIZER]}});
    cluster.patch(&Kind::CLAIM.path(&id.namespace, &id.name), Patch::Strategic, &patch).await
}

/// Lets go of the claims whose holders have gone, and says how many.
pub async fn free_unheld(cluster: &Cluster, scope: &Suspension) -> Result<usize> {
    until_done("remove the finalizer of", || async {
        let unheld = protected_claims(cluster)
            .await?
            .into_iter()
            .filter(|claim| !claim.is_held && scope.includes(&claim.id.namespace));
        Ok(Pass::of(
            unheld.map(|Protected { id, .. }| (describe(&id), async move { let_go(cluster, &id).await })).collect(),
        )
        .await)
    })
    .await
}

async fn retain(cluster: &Cluster, id: &ObjectRef) -> Result<Option<Retained>, ApiError> {
    let claim: PersistentVolumeClaim = cluster.get(&Kind::CLAIM.path(&id.namespace, &id.name)).await?;
    let Some(kept) = volume::of(cluster, &claim).await? else { return Ok(None) };
    volume::keep(cluster, &kept, &volume::record_for(claim, &kept, false)).await?;
    Ok(Some(Retained { namespace: id.namespace.to_string(), claim: id.name.to_string(), volume: kept.name_any() }))
}

/// Lets go of every claim. That completes a postponed delete, so its volume is set to `Retain` first.
pub async fn free_all(cluster: &Cluster) -> Result<BTreeSet<Retained>> {
    let retained = &Mutex::new(BTreeSet::new());
    let free = |Protected { id, deleted, is_held }: Protected| {
        (describe(&id), async move {
            if deleted && is_held {
                let kept = retain(cluster, &id).await?;
                retained.lock().extend(kept);
            }
            let_go(cluster, &id).await
        })
    };
    let pass = || async { Ok(Pass::of(protected_claims(cluster).await?.into_iter().map(free).collect()).await) };
    until_done("remove the finalizer of", pass).await?;
    Ok(std::mem::take(&mut retained.lock()))
}
