//! The pods that CDI derives for a disk.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::claims::uid;
use super::plan::TENANT_IMAGE;
use super::{Disk, DiskSource, fitted, mark};
use crate::vocabulary::push;
use crate::{Identity, Kind, Named, Namespace, PodBuilder, eventually};

const DATA: &str = "cdi-data-vol";
const IMAGE: &str = "example.invalid/kubevirt/cdi-importer:v1.66.0";

/// A pod that CDI would create, and where.
#[derive(Clone)]
pub struct Worker {
    pub namespace: Namespace,
    pub pod: PodBuilder,
}

impl Worker {
    /// Creates it as CDI, which tries again when it is refused.
    pub async fn create(&self) -> Result<Pod> {
        eventually("CDI's pod to be accepted", || self.namespace.create_as(Identity::Cdi, self.pod.clone())).await
    }
}

impl Disk {
    /// The workers for the claims as they are stored: the one that writes, then any that reads.
    pub async fn workers(&self) -> Result<Vec<Worker>> {
        let (target, written) = (self.claim().await?, self.written().await?);
        let mut writer = self.writer(&target, &written).spec(json!({"nodeName": self.plan.node}));
        if self.plan.scratch {
            writer = writer.claim("cdi-scratch-vol", &fitted(written.object_name(), "scratch"));
        }
        let mut workers = vec![Worker { namespace: self.workplace().clone(), pod: writer }];
        if let Some((origin, read)) = self.plan.source.origin().zip(self.read(&target)) {
            let source = origin.namespace.objects(Identity::Cdi, Kind::CLAIM).get(&read).await?;
            let name = format!("{}-source-pod", uid(&written));
            let pod = worker(&name, "cdi-clone-source", "cdi-clone-source", &source)
                .label(&mark("storage.clone.cloneUniqeId"), &name)
                .label(&mark("hostAssistedSourcePodCloneSource"), uid(&source))
                .annotation(
                    &mark("storage.ownerRef"),
                    &format!("{}/{}", self.workplace().name(), written.object_name()),
                );
            workers.push(Worker { namespace: origin.namespace.clone(), pod });
        }
        Ok(workers)
    }

    /// The pod that measures a clone's source, before the disk has a claim.
    pub async fn size_detector(&self) -> Result<Worker> {
        let origin = self.plan.source.origin().context("only a clone's size is detected")?;
        let source = origin.namespace.objects(Identity::Cdi, Kind::CLAIM).get(&origin.name).await?;
        let pod = worker(&format!("size-detection-{}", uid(&source)), "importer", "size-detection-volume", &source)
            .merge(json!({"metadata": self.of_data_volume(&origin.namespace)}));
        Ok(Worker { namespace: origin.namespace.clone(), pod })
    }

    fn writer(&self, target: &Value, written: &Value) -> PodBuilder {
        let importer = worker(&fitted("importer", written.object_name()), "importer", "importer", written)
            .annotation(&mark("storage.createdByController"), "yes");
        let node_pull = |pod| with(with(pod, "initContainers", "init", IMAGE), "containers", "server", TENANT_IMAGE);
        match self.plan.source {
            DiskSource::Http => importer.owner(written),
            DiskSource::Registry => node_pull(importer.owner(written)),
            DiskSource::ImageStream => node_pull(importer),
            DiskSource::Vddk => with(importer.owner(written), "initContainers", "vddk-side-car", TENANT_IMAGE),
            DiskSource::Upload | DiskSource::HostClone(_) | DiskSource::Snapshot(_) => {
                worker(&fitted("cdi-upload", written.object_name()), "cdi-upload-server", "cdi-upload-server", written)
                    .label(&mark("uploadTarget"), uid(written))
                    .annotation(&mark("storage.createdByUploadController"), "yes")
                    .owner(written)
            }
            DiskSource::CsiClone(_) => worker(&format!("prep-{}", uid(target)), "cdi-populator-prep", "dummy", written)
                .label(&mark("OwnedByUID"), uid(target)),
            DiskSource::Forklift => PodBuilder::named(&format!("populate-{}", uid(target)))
                .annotation(&mark("storage.populator.kind"), "forklift")
                .owner(written)
                .claim("target", written.object_name())
                .first_container(json!({"name": "populate", "image": IMAGE}))
                .spec(json!({"restartPolicy": "Never"})),
        }
    }
}

/// The pod with which a DataImportCron looks for a new image. It works for no claim.
pub fn poller(cron: &str) -> PodBuilder {
    PodBuilder::named(&format!("poller-{cron}-0a1b2c3d"))
        .first_container(json!({"name": "cdi-source-update-poller", "image": IMAGE, "resources": resources()}))
}

fn worker(name: &str, component: &str, container: &str, claim: &Value) -> PodBuilder {
    PodBuilder::named(name)
        .label("app", "containerized-data-importer")
        .label("cdi.kubevirt.io", component)
        .claim(DATA, claim.object_name())
        .first_container(json!({
            "name": container,
            "image": IMAGE,
            "resources": resources(),
            "volumeMounts": [{"name": DATA, "mountPath": "/data"}],
        }))
        .spec(json!({"restartPolicy": "OnFailure"}))
}

/// CDI gives every container the same resources.
fn with(pod: PodBuilder, list: &str, name: &str, image: &str) -> PodBuilder {
    let mut containers = pod.clone().json()["spec"][list].take();
    push(&mut containers, json!({"name": name, "image": image, "resources": resources()}));
    pod.spec(json!({list: containers}))
}

/// CDI's defaults for its worker pods.
pub(super) fn resources() -> Value {
    json!({"requests": {"cpu": "100m", "memory": "60M"}, "limits": {"cpu": "750m", "memory": "600M"}})
}
