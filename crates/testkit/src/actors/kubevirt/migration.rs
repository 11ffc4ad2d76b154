//! A live migration, one step at a time.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::Vmi;
use super::pods::{IMAGE, MIGRATION_UID, attachment_for, claims, part_of, target_for};
use super::state::{MIGRATION_NAME, STATE_FOR};
use crate::actors::now;
use crate::actors::provisioner::provision;
use crate::vocabulary::text;
use crate::{Kind, Named, PodBuilder, controlled_by, eventually, gates, node_of};

/// The steps are [`create_target`](Self::create_target), [`run_target`](Self::run_target),
/// [`hand_over`](Self::hand_over) and [`remove_source`](Self::remove_source), or at any point before the
/// handover [`fail`](Self::fail).
#[derive(Clone)]
pub struct Migration {
    vmi: Vmi,
    object: Value,
    source: Pod,
}

impl Named for Migration {
    fn object_name(&self) -> &str {
        self.object.object_name()
    }
}

impl Migration {
    pub(super) fn new(vmi: &Vmi, object: Value, source: Pod) -> Self {
        Self { vmi: vmi.clone(), object, source }
    }

    /// The launcher that the guest is leaving.
    pub fn source(&self) -> &Pod {
        &self.source
    }

    pub async fn target(&self) -> Result<Pod> {
        self.find("virt-launcher").await?.context("the migration has no target yet")
    }

    /// The target's attachment pod, once [`Migration::run_target`] has made one.
    pub async fn attachment(&self) -> Result<Option<Pod>> {
        self.find("hotplug-disk").await
    }

    /// The manifest of the second state claim, which a guest with a persistent TPM needs before its target.
    pub async fn state_claim(&self) -> Result<Value> {
        self.vmi.state_claim(MIGRATION_NAME, self.object_name()).await
    }

    /// Creates the second state claim, trying again as KubeVirt does, and has it provisioned.
    pub async fn create_state_claim(&self) -> Result<Value> {
        let (claims, manifest) = (self.vmi.objects(Kind::CLAIM), self.state_claim().await?);
        let claim = eventually("the second state claim to be accepted", || claims.create(manifest.clone())).await?;
        provision(&self.vmi.kubevirt.admin, &claim).await.map(|()| claim)
    }

    /// Creates the Job that finds out which state claim is the good one, once the target has been lost.
    pub async fn create_recovery(&self) -> Result<Value> {
        self.vmi.objects(Kind::JOB).create(self.recovery().await?).await
    }

    /// The manifest of that Job.
    pub async fn recovery(&self) -> Result<Value> {
        let (name, state) = (
            format!("recover-{}", self.object_name()),
            self.vmi.find_state_claim(STATE_FOR, self.vmi.object_name()).await?,
        );
        let pod = PodBuilder::generated(&format!("{name}-"))
            .first_container(json!({"name": "container", "image": IMAGE, "command": ["bash"], "args": ["-c", "test -e /meta/migrated"]}))
            .claim("backend-storage", &state)
            .spec(json!({"restartPolicy": "Never"}))
            .json();
        let template = json!({"metadata": pod["metadata"], "spec": pod["spec"]});
        Ok(json!({
            "metadata": {"name": name, "ownerReferences": [controlled_by(&self.object)]},
            "spec": {"activeDeadlineSeconds": 30, "backoffLimit": 0, "template": template},
        }))
    }

    /// Makes the second state claim the guest's, and deletes the first, which stays for as long as its launcher does.
    /// KubeVirt does this just before it reports success.
    pub async fn hand_over_state(&self) -> Result<()> {
        let (claims, vmi) = (self.vmi.objects(Kind::CLAIM), self.vmi.object_name());
        let first = self.vmi.find_state_claim(STATE_FOR, vmi).await?;
        let second = self.vmi.find_state_claim(MIGRATION_NAME, self.object_name()).await?;
        claims.patch(&second, json!({"metadata": {"labels": {STATE_FOR: vmi, MIGRATION_NAME: null}}})).await?;
        claims.delete(&first).await
    }

    /// Creates the target launcher, sized by the VMI's spec as it is now.
    pub async fn create_target(&self) -> Result<Pod> {
        self.create_target_with(|target| target).await
    }

    /// As [`Migration::create_target`], with what a change in the cluster's settings would do to the pod.
    pub async fn create_target_with(&self, change: impl FnOnce(PodBuilder) -> PodBuilder) -> Result<Pod> {
        let vmi = self.vmi.get().await?;
        let target =
            self.vmi.with_state(&vmi, target_for(&vmi, &self.object)?, MIGRATION_NAME, self.object_name()).await?;
        let target = self.vmi.create_pod(change(target)).await?;
        self.set_phase("Scheduling").await?;
        Ok(target)
    }

    /// Waits until the target is scheduled, and runs it. If the guest has hotplugged disks, also creates
    /// their second attachment pod and waits for its release.
    pub async fn run_target(&self) -> Result<Pod> {
        let target = self.vmi.kubevirt.nodes.run(&self.target().await?).await?;
        let vmi = self.vmi.get().await?;
        if claims(&vmi, true).next().is_some() {
            self.vmi.create_pod(part_of(attachment_for(&vmi, &target)?, &self.object)).await?;
            eventually("the target's attachment pod to be released", || async {
                let attachment = self.attachment().await?.context("it has gone")?;
                ensure!(gates(&attachment).is_empty(), "gates {:?}", gates(&attachment));
                Ok(())
            })
            .await?;
        }
        let state = json!({
            "migrationUid": self.object["metadata"]["uid"],
            "sourceNode": node_of(&self.source),
            "sourcePod": self.source.object_name(),
            "targetNode": node_of(&target),
            "targetPod": target.object_name(),
            "startTimestamp": now(),
            // An earlier migration may have left these.
            "endTimestamp": null, "completed": null, "failed": null,
        });
        let active = json!({target.metadata.uid.clone().unwrap_or_default(): node_of(&target)});
        self.vmi.patch(json!({"status": {"migrationState": state, "activePods": active}})).await?;
        self.set_phase("Running").await?;
        Ok(target)
    }

    /// The first moment of the handover alone: the VMI names the target's node, but keeps its old size.
    pub async fn switch_node(&self) -> Result<()> {
        self.vmi.report_node(&self.target().await?).await
    }

    /// Moves the VMI to the target's node, lets any hotplug take effect, and reports success. The old
    /// source still runs.
    pub async fn hand_over(&self) -> Result<()> {
        self.switch_node().await?;
        self.report_end(false).await?;
        self.vmi.report_size().await?;
        self.set_phase("Succeeded").await
    }

    /// The old source exits, and stays as a finished pod.
    pub async fn finish_source(&self) -> Result<()> {
        self.vmi.kubevirt.nodes.finish(&self.source).await?;
        self.vmi.remove_attachments(&self.source).await
    }

    /// The old source exits and is deleted.
    pub async fn remove_source(&self) -> Result<()> {
        self.finish_source().await?;
        self.vmi.remove_launcher(&self.source).await
    }

    /// Reports failure. The target lingers until [`Migration::remove_target`].
    pub async fn fail(&self) -> Result<()> {
        if self.vmi.get().await?["status"]["migrationState"]["migrationUid"] == self.object["metadata"]["uid"] {
            self.report_end(true).await?;
        }
        self.set_phase("Failed").await
    }

    pub async fn remove_target(&self) -> Result<()> {
        self.vmi.remove_launcher(&self.target().await?).await
    }

    /// Deletes the migration object, and leaves its pods.
    pub async fn delete(&self) -> Result<()> {
        self.vmi.objects(Kind::MIGRATION).delete(self.object_name()).await
    }

    async fn report_end(&self, failed: bool) -> Result<()> {
        let state = json!({"completed": true, "failed": failed.then_some(true), "endTimestamp": now()});
        self.vmi.patch(json!({"status": {"migrationState": state}})).await.map(drop)
    }

    async fn set_phase(&self, phase: &str) -> Result<()> {
        self.vmi.objects(Kind::MIGRATION).patch_status(self.object_name(), json!({"phase": phase})).await.map(drop)
    }

    async fn find(&self, role: &str) -> Result<Option<Pod>> {
        let labels = format!("kubevirt.io={role},{MIGRATION_UID}={}", text(&self.object["metadata"]["uid"]));
        Ok(self.vmi.pods(&labels).await?.pop())
    }
}
