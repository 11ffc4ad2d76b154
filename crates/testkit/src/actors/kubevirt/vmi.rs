//! The life of one VMI.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::pods::{CREATED_BY, Guest, attachment_for, overhead, trigger_for};
use super::state::{STATE_FOR, keeps_state};
use super::{KubeVirt, Migration, launcher_for};
use crate::vocabulary::{items, push, text};
use crate::{Kind, Named, Objects, PodBuilder, is_finished, node_of};

/// A handle on a VMI. It keeps no state: each step starts from what the cluster holds.
#[derive(Clone)]
pub struct Vmi {
    pub(super) kubevirt: KubeVirt,
    namespace: String,
    name: String,
}

impl Named for Vmi {
    fn object_name(&self) -> &str {
        &self.name
    }
}

impl Vmi {
    pub(super) fn new(kubevirt: &KubeVirt, namespace: &str, name: &str) -> Self {
        Self { kubevirt: kubevirt.clone(), namespace: namespace.into(), name: name.into() }
    }

    pub async fn get(&self) -> Result<Value> {
        self.objects(Kind::VMI).get(&self.name).await
    }

    /// Sends a JSON merge patch as KubeVirt. The status is an ordinary field.
    pub async fn patch(&self, patch: Value) -> Result<Value> {
        self.objects(Kind::VMI).patch(&self.name, patch).await
    }

    /// Creates any pod in the VMI's namespace as KubeVirt, such as an edited [`launcher_for`].
    pub async fn create_pod(&self, pod: PodBuilder) -> Result<Pod> {
        Ok(serde_json::from_value(self.objects(Kind::POD).create(pod.json()).await?)?)
    }

    pub async fn create_launcher(&self) -> Result<Pod> {
        let vmi = self.get().await?;
        let launcher =
            self.create_pod(self.with_state(&vmi, launcher_for(&vmi)?, STATE_FOR, &self.name).await?).await?;
        let memory = Guest::of(&vmi)?.memory;
        let mut memory = json!({"guestAtBoot": memory, "guestCurrent": memory, "guestRequested": memory});
        memory["memoryOverhead"] = overhead(&vmi)?.to_string().into();
        self.patch(json!({"status": {"phase": "Scheduling", "memory": memory}})).await?;
        Ok(launcher)
    }

    /// Every launcher, finished ones too.
    pub async fn launchers(&self) -> Result<Vec<Pod>> {
        let vmi = self.get().await?;
        self.pods(&format!("kubevirt.io=virt-launcher,{CREATED_BY}={}", text(&vmi["metadata"]["uid"]))).await
    }

    /// The launcher in which the guest runs, or will.
    pub async fn launcher(&self) -> Result<Pod> {
        let vmi = self.get().await?;
        let node = vmi["status"]["nodeName"].as_str();
        let launchers = self.launchers().await?.into_iter();
        launchers
            .filter(|pod| !is_finished(pod) && (node.is_none() || node_of(pod) == node))
            .max_by_key(ResourceExt::creation_timestamp)
            .with_context(|| format!("VMI {} has no launcher", self.name))
    }

    /// Waits until the launcher is scheduled, runs it, and reports the VMI Running.
    pub async fn boot(&self) -> Result<Pod> {
        let launcher = self.kubevirt.nodes.run(&self.launcher().await?).await?;
        self.report_node(&launcher).await?;
        self.report_size().await?;
        Ok(launcher)
    }

    /// Raises the sockets in the spec. They take effect with the next migration.
    pub async fn hotplug_cpu(&self, sockets: u32) -> Result<()> {
        self.patch(json!({"spec": {"domain": {"cpu": {"sockets": sockets}}}})).await.map(drop)
    }

    /// Raises the memory in the spec. It takes effect with the next migration.
    pub async fn hotplug_memory(&self, amount: &str) -> Result<()> {
        let requests = !self.get().await?["spec"]["domain"]["resources"]["requests"]["memory"].is_null();
        let mut domain = json!({"memory": {"guest": amount}});
        if requests {
            domain["resources"] = json!({"requests": {"memory": amount}});
        }
        self.patch(json!({"spec": {"domain": domain}})).await.map(drop)
    }

    /// Adds a disk to the running guest, and returns the new attachment pod. That is scheduled only if the claim is bound.
    pub async fn hotplug_volume(&self, claim: &str) -> Result<Pod> {
        let mut volumes = self.get().await?["spec"]["volumes"].take();
        push(&mut volumes, json!({"name": claim, "persistentVolumeClaim": {"claimName": claim, "hotpluggable": true}}));
        self.replace_attachment(volumes).await
    }

    /// Takes one of several hotplugged disks away, and returns the new attachment pod.
    pub async fn unplug_volume(&self, claim: &str) -> Result<Pod> {
        let vmi = self.get().await?;
        let others = items(&vmi["spec"]["volumes"]).iter().filter(|volume| volume["name"] != claim);
        self.replace_attachment(others.cloned().collect()).await
    }

    /// One pod carries all the disks. The last one goes only once the new one runs.
    async fn replace_attachment(&self, volumes: Value) -> Result<Pod> {
        let vmi = self.patch(json!({"spec": {"volumes": volumes}})).await?;
        let launcher = self.launcher().await?;
        let replaced = self.attachments(&launcher).await?;
        let attachment = self.create_pod(attachment_for(&vmi, &launcher)?).await?;
        for pod in &replaced {
            self.kubevirt.nodes.run(&attachment).await?;
            self.remove_pod(pod).await?;
        }
        Ok(attachment)
    }

    /// Creates the pod that is a hotplugged claim's first consumer. KubeVirt replaces one that is at a gate, in a loop.
    pub async fn create_trigger(&self, claim: &str) -> Result<Pod> {
        self.create_pod(trigger_for(claim, &self.launcher().await?)?).await
    }

    /// Creates a migration, the first of the steps that [`Migration`] offers.
    pub async fn create_migration(&self) -> Result<Migration> {
        let name = format!("{}-migration-{:08x}", self.name, fastrand::u32(..));
        let migrations = self.objects(Kind::MIGRATION);
        migrations.apply(&name, json!({"spec": {"vmiName": self.name}})).await?;
        Ok(Migration::new(
            self,
            migrations.patch_status(&name, json!({"phase": "Pending"})).await?,
            self.launcher().await?,
        ))
    }

    /// Takes a migration through all its steps, and returns the new launcher. The old one stays, finished.
    pub async fn migrate(&self) -> Result<Pod> {
        let migration = self.create_migration().await?;
        let keeps_state = keeps_state(&self.get().await?);
        if keeps_state {
            migration.create_state_claim().await?;
        }
        migration.create_target().await?;
        let target = migration.run_target().await?;
        if keeps_state {
            migration.hand_over_state().await?;
        }
        migration.hand_over().await?;
        migration.finish_source().await?;
        Ok(target)
    }

    /// Removes the VMI's pods and then the VMI, in the order that KubeVirt's finalizer ensures.
    pub async fn stop(&self) -> Result<()> {
        for launcher in self.launchers().await? {
            self.remove_launcher(&launcher).await?;
        }
        self.objects(Kind::VMI).delete(&self.name).await
    }

    pub(super) async fn report_node(&self, launcher: &Pod) -> Result<()> {
        let node = node_of(launcher).context("the launcher has no node yet")?;
        let status =
            json!({"phase": "Running", "nodeName": node, "activePods": {launcher.uid().unwrap_or_default(): node}});
        self.patch(json!({"metadata": {"labels": {"kubevirt.io/nodeName": node}}, "status": status})).await.map(drop)
    }

    /// Reports that the guest has the size in its spec.
    pub(super) async fn report_size(&self) -> Result<()> {
        let guest = Guest::of(&self.get().await?)?;
        let memory = json!({"guestCurrent": guest.memory, "guestRequested": guest.memory});
        self.patch(json!({"status": {"currentCPUTopology": guest.topology, "memory": memory}})).await.map(drop)
    }

    pub(super) async fn remove_launcher(&self, launcher: &Pod) -> Result<()> {
        self.remove_attachments(launcher).await?;
        self.remove_pod(launcher).await?;
        self.patch(json!({"status": {"activePods": {launcher.uid().unwrap_or_default(): null}}})).await.map(drop)
    }

    pub(super) async fn remove_attachments(&self, launcher: &Pod) -> Result<()> {
        for attachment in self.attachments(launcher).await? {
            self.remove_pod(&attachment).await?;
        }
        Ok(())
    }

    async fn attachments(&self, launcher: &Pod) -> Result<Vec<Pod>> {
        let mut pods = self.pods("kubevirt.io=hotplug-disk").await?;
        pods.retain(|pod| {
            pod.owner_references().iter().any(|owner| Some(&owner.uid) == launcher.metadata.uid.as_ref())
        });
        Ok(pods)
    }

    async fn remove_pod(&self, pod: &Pod) -> Result<()> {
        self.objects(Kind::POD).delete(pod.object_name()).await?;
        self.kubevirt.nodes.complete_deletion(pod).await
    }

    pub(super) async fn pods(&self, labels: &str) -> Result<Vec<Pod>> {
        let pods = Api::<Pod>::namespaced(self.kubevirt.controller.clone(), &self.namespace);
        Ok(pods.list(&ListParams::default().labels(labels)).await?.items)
    }

    pub(super) fn objects(&self, kind: Kind) -> Objects {
        Objects::namespaced(&self.kubevirt.controller, kind, &self.namespace)
    }
}
