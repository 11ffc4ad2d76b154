//! The Containerized Data Importer's part: claims and worker pods for DataVolumes.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use serde_json::{Value, json};

use super::crd::{self, Crd};
use crate::vocabulary::text;
use crate::{Identity, Kind, Named, Namespace, Nodes, PodBuilder, Sandbox, controlled_by, eventually};

const CRDS: [Crd; 2] = [
    Crd { kind: Kind::DATA_VOLUME, short_names: &["dv", "dvs"], namespaced: true, status_subresource: true },
    Crd { kind: Kind::CDI_CONFIG, short_names: &[], namespaced: false, status_subresource: false },
];

const SOURCE: &str = "https://example.invalid/disk.img";

/// An installed CDI.
#[derive(Clone)]
pub struct Cdi {
    admin: Client,
    nodes: Nodes,
}

/// An import under way, with its objects as they were created.
pub struct Import {
    pub data_volume: Value,
    pub claim: Value,
    pub importer: Pod,
    namespace: Namespace,
    cdi: Cdi,
}

impl Cdi {
    /// Installs the CRDs and the CDIConfig `config`.
    pub async fn install(sandbox: &Sandbox, nodes: &Nodes) -> Result<Self> {
        crd::install(&sandbox.admin(), &CRDS).await?;
        let config = json!({"spec": {}, "status": {"defaultPodResourceRequirements": worker_resources()}});
        sandbox.objects(Kind::CDI_CONFIG).apply("config", config).await?;
        Ok(Self { admin: sandbox.admin(), nodes: nodes.clone() })
    }

    /// Removes the CRDs, and so every DataVolume.
    pub async fn remove(&self) -> Result<()> {
        crd::remove(&self.admin, &CRDS).await
    }

    /// The tenant creates a DataVolume, and CDI its claim and importer pod, with no populator.
    pub async fn import(&self, namespace: &Namespace, name: &str, size: &str) -> Result<Import> {
        let storage = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
        let data_volume = json!({"spec": {"source": {"http": {"url": SOURCE}}, "pvc": storage}});
        let data_volume = namespace.objects(Identity::Tenant, Kind::DATA_VOLUME).apply(name, data_volume).await?;

        let pod_name = format!("importer-{name}");
        let metadata = json!({
            "name": name,
            "labels": {"app": "containerized-data-importer"},
            "annotations": {
                "cdi.kubevirt.io/createdForDataVolume": data_volume["metadata"]["uid"],
                "cdi.kubevirt.io/storage.import.source": "http",
                "cdi.kubevirt.io/storage.import.endpoint": SOURCE,
                "cdi.kubevirt.io/storage.import.importPodName": pod_name,
            },
            "ownerReferences": [controlled_by(&data_volume)],
        });
        let claim = namespace
            .objects(Identity::Cdi, Kind::CLAIM)
            .create(json!({"metadata": metadata, "spec": storage}))
            .await?;

        let importer = PodBuilder::named(&pod_name)
            .label("app", "containerized-data-importer")
            .label("cdi.kubevirt.io", "importer")
            .annotation("cdi.kubevirt.io/storage.createdByController", "yes")
            .owner(&claim)
            .claim("cdi-data-vol", name)
            .first_container(json!({
                "name": "importer",
                "image": "example.invalid/kubevirt/cdi-importer:v1.63.0",
                "resources": worker_resources(),
                "volumeMounts": [{"name": "cdi-data-vol", "mountPath": "/data"}],
            }))
            .spec(json!({"restartPolicy": "OnFailure"}));
        let importer = namespace.create_as(Identity::Cdi, importer).await?;
        namespace
            .objects(Identity::Cdi, Kind::DATA_VOLUME)
            .patch_status(name, json!({"phase": "ImportScheduled", "claimName": name}))
            .await?;
        Ok(Import { data_volume, claim, importer, namespace: namespace.clone(), cdi: self.clone() })
    }
}

impl Import {
    /// Provisions the claim, runs the importer to its end once it is released, and removes it.
    pub async fn complete(&self) -> Result<()> {
        let (name, nodes) = (self.claim.object_name(), &self.cdi.nodes);
        let objects = |kind| self.namespace.objects(Identity::Cdi, kind);
        self.namespace.provision(name).await?;
        nodes.run(&self.importer).await?;
        nodes.finish(&self.importer).await?;
        objects(Kind::CLAIM)
            .patch(name, json!({"metadata": {"annotations": {"cdi.kubevirt.io/storage.pod.phase": "Succeeded"}}}))
            .await?;
        objects(Kind::POD).delete(self.importer.object_name()).await?;
        objects(Kind::DATA_VOLUME)
            .patch_status(name, json!({"phase": "Succeeded", "progress": "100.0%"}))
            .await
            .map(drop)
    }
}

impl Namespace {
    /// Plays a CSI provisioner: makes a volume for this claim, and waits until the two are bound.
    pub async fn provision(&self, claim: &str) -> Result<()> {
        let claims = self.objects(Identity::Admin, Kind::CLAIM);
        let stored = claims.get(claim).await?;
        let (uid, spec) = (text(&stored["metadata"]["uid"]), &stored["spec"]);
        let volume = json!({"spec": {
            "capacity": spec["resources"]["requests"],
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "storageClassName": text(&spec["storageClassName"]),
            "csi": {"driver": "sandbox.tollgate.dev", "volumeHandle": uid},
            "claimRef": {"namespace": self.name(), "name": claim, "uid": uid},
        }});
        self.cluster_objects(Kind::VOLUME).apply(&format!("pvc-{uid}"), volume).await?;
        eventually(&format!("claim {claim} to be bound"), || async {
            let status = &claims.get(claim).await?["status"];
            ensure!(status["phase"] == "Bound", "status {status}");
            Ok(())
        })
        .await
    }
}

/// CDI's defaults for its worker pods.
fn worker_resources() -> Value {
    json!({"requests": {"cpu": "100m", "memory": "60M"}, "limits": {"cpu": "750m", "memory": "600M"}})
}
