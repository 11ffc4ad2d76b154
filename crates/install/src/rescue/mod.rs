//! Undoes a postponed delete: the same volume, under a fresh claim of the same name.
//!
//! Each step starts from what the cluster holds, and the old claim is on record on its volume before it goes. So a
//! rescue can be run again after a kill at any point. Throughout, the volume is set to `Retain` and its `claimRef` names
//! a claim by uid, so nothing can reclaim it or bind it.

mod claim;
mod name;
pub(crate) mod volume;

use anyhow::{Context, Result, bail, ensure};
use http::StatusCode;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use kube::ResourceExt;
use serde_json::json;
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tollgate_api::kind::Kind;
use tollgate_api::names::{FINALIZER, annotation};
use tollgate_api::view::decode;
use tollgate_api::view::meta::Head;
use tollgate_api::view::rescue::Record;
use tollgate_kube::{ApiError, Cluster, Patch};

/// For each step that waits for Kubernetes. It binds a claim within 15 s, and recounts a quota sooner.
const PATIENCE: Duration = Duration::from_secs(60);

/// A rescue that is known to be possible.
pub struct Rescue {
    volume: PersistentVolume,
    record: Record,
    /// An earlier run has begun it.
    pub resumed: bool,
    /// A claim on another volume that has taken the name, and must go.
    rival: Option<PersistentVolumeClaim>,
}

/// Tries until `attempt` succeeds, and then gives up with its last error.
async fn patiently<T>(mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt().await {
            Err(_) if Instant::now() < deadline => sleep(Duration::from_millis(200)).await,
            outcome => return outcome,
        }
    }
}

fn volume_name(claim: &PersistentVolumeClaim) -> Option<&str> {
    claim.spec.as_ref()?.volume_name.as_deref()
}

impl Rescue {
    /// Writes nothing. `None` if the claim is there, and is not being deleted.
    pub async fn plan(cluster: &Cluster, namespace: &str, name: &str, replace: bool) -> Result<Option<Self>> {
        let claim: Option<PersistentVolumeClaim> =
            cluster.get_opt(&Kind::CLAIM.path(namespace, name)).await.context("cannot read the claim")?;
        let is_deleted = |claim: &PersistentVolumeClaim| claim.metadata.deletion_timestamp.is_some();
        let rescue = match (volume::kept_for(cluster, namespace, name).await?, claim) {
            (Some((volume, record)), Some(rival)) if volume_name(&rival) != Some(&volume.name_any()) => {
                ensure!(
                    replace,
                    "volume {} is kept for an earlier claim of this name, and another claim has taken the name since; \
                     pass --replace to delete that one and bring the earlier back, or remove the annotation {} from the \
                     volume to forget it",
                    volume.name_any(),
                    annotation::RESCUE
                );
                claim::check_unused(cluster, &rival).await?;
                Self { volume, record: Record { under_way: true, ..record }, resumed: false, rival: Some(rival) }
            }
            (kept, Some(claim)) if is_deleted(&claim) => {
                let volume = volume::of(cluster, &claim).await?;
                let volume = volume.context("the claim is bound to no volume, so it has no data to rescue")?;
                claim::check_unused(cluster, &claim).await?;
                Self { record: volume::record_for(claim, &volume, true), volume, resumed: kept.is_some(), rival: None }
            }
            (Some((volume, record)), _) => {
                Self { volume, resumed: record.under_way, record: Record { under_way: true, ..record }, rival: None }
            }
            (None, Some(_)) => return Ok(None),
            (None, None) => bail!("there is no claim {name} in namespace {namespace}, and no volume is kept for one"),
        };
        claim::check_only_state(cluster, &rescue.record.claim).await?;
        claim::check_admitted(cluster, &claim::fresh(cluster, &rescue.record, &rescue.volume).await?).await?;
        Ok(Some(rescue))
    }

    /// Whether another claim must go first, and its volume if it has one.
    pub fn rival(&self) -> Option<Option<&str>> {
        self.rival.as_ref().map(volume_name)
    }

    pub fn volume(&self) -> String {
        self.volume.name_any()
    }

    pub fn reclaim_policy(&self) -> &str {
        &self.record.reclaim_policy
    }

    pub async fn carry_out(&self, cluster: &Cluster) -> Result<()> {
        let (volume, record) = (&self.volume, &self.record);
        volume::keep(cluster, volume, record).await.context("cannot set the volume to Retain")?;
        name::lock(cluster, volume, &record.claim).await.context("cannot keep others from the claim's name")?;
        if let Some(rival) = &self.rival {
            volume::retain(cluster, rival).await.context("cannot set the other claim's volume to Retain")?;
            let id = decode::<Head>(&json!(rival).to_string())?.metadata.id();
            cluster.delete(Kind::CLAIM, &id).await.context("cannot delete the claim that has taken the name")?;
        }
        let uid = patiently(async || self.replace(cluster).await).await?;
        let claim_ref =
            json!({"metadata": {"uid": volume.uid()}, "spec": {"claimRef": {"uid": uid, "resourceVersion": null}}});
        let handed = cluster.patch(&Kind::VOLUME.path("", &self.volume()), Patch::Merge, &claim_ref).await;
        handed.context("cannot hand the volume to the new claim")?;
        // Any write makes Kubernetes look at the claim again at once.
        let unmark = json!({"metadata": {"uid": uid, "annotations": {annotation::RESCUED: null}}});
        cluster.patch(&self.path(), Patch::Merge, &unmark).await.context("cannot edit the new claim")?;
        patiently(async || {
            let claim: PersistentVolumeClaim = cluster.get(&self.path()).await?;
            let is_alive = claim.uid().as_ref() == Some(&uid) && claim.metadata.deletion_timestamp.is_none();
            let phase = claim.status.and_then(|status| status.phase);
            ensure!(is_alive && phase.as_deref() == Some("Bound"), "the new claim is not bound; see its events");
            Ok(())
        })
        .await?;
        name::unlock(cluster, volume).await.context("cannot remove the policy that kept the claim's name")?;
        volume::give_back(cluster, volume, record).await.context("cannot restore the volume's reclaim policy")
    }

    fn path(&self) -> String {
        Kind::CLAIM.path(&self.record.claim.namespace().unwrap_or_default(), &self.record.claim.name_any())
    }

    /// One step from the old claim towards the new one, whose uid it returns once that exists.
    async fn replace(&self, cluster: &Cluster) -> Result<String> {
        let must_go = self.rival.as_ref().unwrap_or(&self.record.claim).uid();
        let claim = match cluster.get_opt::<PersistentVolumeClaim>(&self.path()).await? {
            Some(old) if old.metadata.deletion_timestamp.is_some() && old.uid() == must_go => {
                let patch = json!({"metadata": {"uid": old.uid(), "$deleteFromPrimitiveList/finalizers": [FINALIZER]}});
                cluster.patch(&self.path(), Patch::Strategic, &patch).await?;
                bail!("the deleted claim is still there, with the finalizers {}", old.finalizers().join(", "));
            }
            Some(claim) => claim,
            None => {
                let fresh = claim::fresh(cluster, &self.record, &self.volume).await?;
                let created = cluster.create(Kind::CLAIM, &fresh.namespace().unwrap_or_default(), &fresh).await;
                created.context("cannot create the new claim")?
            }
        };
        ensure!(volume_name(&claim) == Some(&self.volume()), "another claim has taken the name");
        claim.uid().context("the new claim has no uid")
    }
}

fn unless(code: StatusCode, outcome: Result<(), ApiError>) -> Result<(), ApiError> {
    outcome.or_else(|error| if error.is(code) { Ok(()) } else { Err(error) })
}
