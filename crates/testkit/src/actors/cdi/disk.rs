//! Filling one disk, a step at a time.

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::claims::uid;
use super::{DiskBuilder, DiskSource, fitted, mark};
use crate::actors::provisioner::volume_name;
use crate::{Identity, Kind, Named, Namespace, Nodes, Objects, controlled_by, eventually};

/// The steps are [`create_claims`](Self::create_claims), [`create_worker`](Self::create_worker) and
/// [`complete`](Self::complete). Like CDI, they try again when a create is refused.
#[derive(Clone)]
pub struct Disk {
    nodes: Nodes,
    pub(super) namespace: Namespace,
    pub(super) plan: DiskBuilder,
    /// Null if there is none.
    pub(super) data_volume: Value,
}

impl Disk {
    pub(super) fn new(nodes: &Nodes, namespace: &Namespace, plan: DiskBuilder, data_volume: Value) -> Self {
        Self { nodes: nodes.clone(), namespace: namespace.clone(), plan, data_volume }
    }

    /// As it was created.
    pub fn data_volume(&self) -> &Value {
        &self.data_volume
    }

    /// Where the claim that is written lies: a populator clones within the source's namespace.
    pub fn workplace(&self) -> &Namespace {
        self.plan.source.origin().filter(|_| self.plan.populator).map_or(&self.namespace, |origin| &origin.namespace)
    }

    /// The disk's own claim, as it is stored.
    pub async fn claim(&self) -> Result<Value> {
        claims(&self.namespace).get(&self.plan.name).await
    }

    /// The claim that is written, as it is stored: the disk's own, or a populator's.
    pub async fn written(&self) -> Result<Value> {
        let target = self.claim().await?;
        if self.plan.populator {
            claims(self.workplace()).get(self.stand_in(&target).object_name()).await
        } else {
            Ok(target)
        }
    }

    /// Creates the disk's own claim alone.
    pub async fn create_target(&self) -> Result<Value> {
        let creator = if self.data_volume.is_null() { Identity::Tenant } else { Identity::Cdi };
        let claims = self.namespace.objects(creator, Kind::CLAIM);
        eventually("the disk's claim to be accepted", || claims.create(self.target())).await
    }

    /// Creates every claim that precedes the workers.
    pub async fn create_claims(&self) -> Result<()> {
        if !self.plan.populator {
            self.restore(&Value::Null).await?;
            return self.create_target().await.map(drop);
        }
        let target = self.create_target().await?;
        self.restore(&target).await?;
        let mut stand_in = self.stand_in(&target);
        // A driver copies whole volumes, so CDI asks for all that the source has.
        if let DiskSource::CsiClone(origin) = &self.plan.source
            && let Some(capacity) = claims(&origin.namespace).get(&origin.name).await?["status"].get("capacity")
        {
            stand_in["spec"]["resources"]["requests"] = capacity.clone();
        }
        create(self.workplace(), stand_in).await
    }

    /// Creates the worker that writes, which may have to wait, and only then any scratch claim.
    pub async fn create_worker(&self) -> Result<Pod> {
        let writer = self.workers().await?.remove(0).create().await?;
        if self.plan.scratch {
            create(self.workplace(), self.scratch(&self.written().await?, &writer)?).await?;
        }
        Ok(writer)
    }

    /// Takes the first two steps.
    pub async fn start(&self) -> Result<Pod> {
        self.create_claims().await?;
        self.create_worker().await
    }

    /// The helper claims, the one that is written last.
    async fn helpers(&self) -> Result<Vec<(&Namespace, String)>> {
        let (target, written) = (self.claim().await?, self.written().await?);
        let scratch = self.plan.scratch.then(|| (self.workplace(), fitted(written.object_name(), "scratch")));
        let restored = self.plan.source.origin().zip(self.restored(&target));
        let restored = restored.map(|(origin, claim)| (&origin.namespace, claim.object_name().into()));
        let stand_in = self.plan.populator.then(|| (self.workplace(), written.object_name().into()));
        Ok(scratch.into_iter().chain(restored).chain(stand_in).collect())
    }

    /// Provisions the claims, and runs the writer once it is released. Only then does CDI create a clone's sender.
    pub async fn run_workers(&self) -> Result<Vec<Pod>> {
        for (namespace, name) in self.helpers().await? {
            namespace.provision(&name).await?;
        }
        if !self.plan.populator {
            self.namespace.provision(&self.plan.name).await?;
        }
        let mut running = Vec::new();
        for worker in self.workers().await? {
            let found = worker.namespace.pod(&worker.pod.clone().json()).await;
            let pod = if found.is_err() && !running.is_empty() { worker.create().await? } else { found? };
            running.push(self.nodes.run(&pod).await?);
        }
        Ok(running)
    }

    /// Runs the workers to their end, reports success, and only then has the disk bound. The helper claims linger.
    pub async fn fill(&self) -> Result<()> {
        for (pod, worker) in self.run_workers().await?.iter().zip(self.workers().await?).rev() {
            self.nodes.finish(pod).await?;
            worker.namespace.objects(Identity::Cdi, Kind::POD).delete(pod.object_name()).await?;
        }
        let succeeded = json!({"metadata": {"annotations": {mark("storage.pod.phase"): "Succeeded"}}});
        claims(&self.namespace).patch(&self.plan.name, succeeded).await?;
        if !self.data_volume.is_null() {
            let done = json!({"phase": "Succeeded", "progress": "100.0%", "claimName": self.plan.name});
            self.namespace.objects(Identity::Cdi, Kind::DATA_VOLUME).patch_status(&self.plan.name, done).await?;
        }
        if self.plan.populator { self.rebind().await } else { Ok(()) }
    }

    pub async fn remove_helpers(&self) -> Result<()> {
        for (namespace, name) in self.helpers().await? {
            claims(namespace).delete(&name).await?;
        }
        Ok(())
    }

    pub async fn complete(&self) -> Result<()> {
        self.fill().await?;
        self.remove_helpers().await
    }

    /// Gives the volume of the provisioned prime or tmp claim to the disk's own claim.
    async fn rebind(&self) -> Result<()> {
        let (target, written) = (self.claim().await?, self.written().await?);
        let claim = json!({"namespace": self.namespace.name(), "name": self.plan.name, "uid": uid(&target)});
        let volumes = self.namespace.cluster_objects(Kind::VOLUME);
        volumes.patch(&volume_name(&written), json!({"spec": {"claimRef": claim}})).await?;
        self.namespace.wait_bound(&self.plan.name).await
    }

    /// The metadata that ties an object to the DataVolume. An owner reference cannot cross namespaces.
    pub(super) fn of_data_volume(&self, namespace: &Namespace) -> Value {
        if namespace.name() == self.namespace.name() {
            return json!({"ownerReferences": [controlled_by(&self.data_volume)]});
        }
        json!({"annotations": {
            mark("ownedByDataVolume"): format!("{}/{}", self.namespace.name(), self.plan.name),
            mark("ownerUID"): uid(&self.data_volume),
        }})
    }

    async fn restore(&self, target: &Value) -> Result<()> {
        match self.plan.source.origin().zip(self.restored(target)) {
            Some((origin, claim)) => create(&origin.namespace, claim).await,
            None => Ok(()),
        }
    }
}

fn claims(namespace: &Namespace) -> Objects {
    namespace.objects(Identity::Cdi, Kind::CLAIM)
}

async fn create(namespace: &Namespace, claim: Value) -> Result<()> {
    let claims = claims(namespace);
    eventually(&format!("claim {} to be accepted", claim.object_name()), || claims.create(claim.clone()))
        .await
        .map(drop)
}
