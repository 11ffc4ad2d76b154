//! The volume's side of a rescue: its reclaim policy, and the record on it.

use crate::sweep::list;
use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use kube::ResourceExt;
use serde_json::json;
use tollgate_api::kind::Kind;
use tollgate_api::names::annotation;
use tollgate_api::view::rescue::Record;
use tollgate_kube::{ApiError, Cluster, Patch};

pub fn record_on(volume: &PersistentVolume) -> Option<Record> {
    serde_json::from_str(volume.annotations().get(annotation::RESCUE)?).ok()
}

fn is_for(record: &Record, namespace: &str, name: &str) -> bool {
    record.claim.namespace().as_deref() == Some(namespace) && record.claim.name_any() == name
}

/// The volume that holds this claim's data. Anyone can name any volume in a claim, so the volume must agree.
pub async fn of(cluster: &Cluster, claim: &PersistentVolumeClaim) -> Result<Option<PersistentVolume>, ApiError> {
    let Some(name) = super::volume_name(claim) else { return Ok(None) };
    let is_its_own = |volume: &PersistentVolume| {
        let bound_to = volume.spec.as_ref().and_then(|spec| spec.claim_ref.as_ref()?.uid.clone());
        let namespace = claim.namespace().unwrap_or_default();
        bound_to == claim.uid()
            || record_on(volume).is_some_and(|record| is_for(&record, &namespace, &claim.name_any()))
    };
    Ok(cluster.get_opt(&Kind::VOLUME.path("", name)).await?.filter(is_its_own))
}

/// Of several, that of the youngest claim.
pub(super) async fn kept_for(
    cluster: &Cluster,
    namespace: &str,
    name: &str,
) -> Result<Option<(PersistentVolume, Record)>> {
    let volumes =
        list::<PersistentVolume>(cluster, Kind::VOLUME, "", "").await.context("cannot look for a kept volume")?;
    let kept = volumes.into_iter().filter_map(|volume| record_on(&volume).map(|record| (volume, record)));
    let kept = kept.filter(|(_, record)| is_for(record, namespace, name));
    Ok(kept.max_by_key(|(_, record)| record.claim.creation_timestamp()))
}

pub fn record_for(mut claim: PersistentVolumeClaim, volume: &PersistentVolume, under_way: bool) -> Record {
    (claim.status, claim.metadata.managed_fields) = (None, None);
    let earlier = record_on(volume);
    let under_way = under_way || earlier.as_ref().is_some_and(|earlier| earlier.under_way);
    let own = || volume.spec.as_ref()?.persistent_volume_reclaim_policy.clone();
    let reclaim_policy = earlier.map(|earlier| earlier.reclaim_policy).or_else(own).unwrap_or_else(|| "Retain".into());
    Record { claim, reclaim_policy, under_way }
}

/// Only on the volume as it was read, which was then not being reclaimed.
pub async fn keep(cluster: &Cluster, volume: &PersistentVolume, record: &Record) -> Result<(), ApiError> {
    let annotations = json!({annotation::RESCUE: json!(record).to_string()});
    let patch = json!({
        "metadata": {"resourceVersion": volume.resource_version(), "annotations": annotations},
        "spec": {"persistentVolumeReclaimPolicy": "Retain"},
    });
    cluster.patch(&Kind::VOLUME.path("", &volume.name_any()), Patch::Merge, &patch).await
}

pub(super) async fn give_back(cluster: &Cluster, volume: &PersistentVolume, record: &Record) -> Result<(), ApiError> {
    let patch = json!({
        "metadata": {"uid": volume.uid(), "annotations": {annotation::RESCUE: null}},
        "spec": {"persistentVolumeReclaimPolicy": record.reclaim_policy},
    });
    cluster.patch(&Kind::VOLUME.path("", &volume.name_any()), Patch::Merge, &patch).await
}

/// For a claim that must give up its name, and whose data may yet be wanted.
pub(super) async fn retain(cluster: &Cluster, claim: &PersistentVolumeClaim) -> Result<(), ApiError> {
    let Some(volume) = of(cluster, claim).await? else { return Ok(()) };
    let patch = json!({"metadata": {"uid": volume.uid()}, "spec": {"persistentVolumeReclaimPolicy": "Retain"}});
    cluster.patch(&Kind::VOLUME.path("", &volume.name_any()), Patch::Merge, &patch).await
}
