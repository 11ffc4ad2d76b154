//! The Containerized Data Importer's part: claims and worker pods for DataVolumes.

mod claims;
mod disk;
mod plan;
mod pods;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use serde_json::{Value, json};

pub use self::disk::Disk;
pub use self::plan::{DiskBuilder, DiskSource, Origin};
pub use self::pods::{Worker, poller};
use super::crd::{self, Crd};
use crate::{Identity, Kind, Namespace, Nodes, Sandbox, VmBuilder, controlled_by};

const CRDS: [Crd; 2] = [
    Crd { kind: Kind::DATA_VOLUME, short_names: &["dv", "dvs"], namespaced: true, status_subresource: true },
    Crd { kind: Kind::CDI_CONFIG, short_names: &[], namespaced: false, status_subresource: false },
];

/// An installed CDI. It acts only when told to.
#[derive(Clone)]
pub struct Cdi {
    admin: Client,
    nodes: Nodes,
}

/// A plain import under way, with its objects as they were created.
pub struct Import {
    pub data_volume: Value,
    pub claim: Value,
    pub importer: Pod,
    disk: Disk,
}

impl Cdi {
    /// Installs the CRDs and the CDIConfig `config`.
    pub async fn install(sandbox: &Sandbox, nodes: &Nodes) -> Result<Self> {
        crd::install(&sandbox.admin(), &CRDS).await?;
        let status = json!({
            "defaultPodResourceRequirements": pods::resources(),
            "filesystemOverhead": {"global": format!("0.{:02}", claims::OVERHEAD_PERCENT)},
        });
        sandbox.objects(Kind::CDI_CONFIG).apply("config", json!({"spec": {}, "status": status})).await?;
        Ok(Self { admin: sandbox.admin(), nodes: nodes.clone() })
    }

    /// Removes the CRDs, and so every DataVolume.
    pub async fn remove(&self) -> Result<()> {
        crd::remove(&self.admin, &CRDS).await
    }

    /// A disk with no DataVolume, whose claim the tenant creates.
    pub fn bare(&self, namespace: &Namespace, plan: DiskBuilder) -> Disk {
        Disk::new(&self.nodes, namespace, plan, Value::Null)
    }

    /// The tenant creates a DataVolume that belongs to no VM.
    pub async fn standalone(&self, namespace: &Namespace, plan: DiskBuilder) -> Result<Disk> {
        let data_volumes = namespace.objects(Identity::Tenant, Kind::DATA_VOLUME);
        let data_volume = data_volumes.apply(&plan.name, plan.data_volume()).await?;
        Ok(Disk::new(&self.nodes, namespace, plan, data_volume))
    }

    /// The tenant creates a stopped VM with the disk among its templates, and KubeVirt the DataVolume.
    pub async fn for_vm(&self, namespace: &Namespace, vm: &str, plan: DiskBuilder) -> Result<Disk> {
        let volumes = json!({"volumes": [{"name": "root", "dataVolume": {"name": plan.name}}]});
        let (mut manifest, mut data_volume) = (VmBuilder::named(vm).spec(volumes).vm("Halted"), plan.data_volume());
        manifest["spec"]["dataVolumeTemplates"] = json!([data_volume]);
        let vm = namespace.objects(Identity::Tenant, Kind::VM).apply(vm, manifest).await?;

        data_volume["metadata"]["labels"] = json!({"kubevirt.io/created-by": vm["metadata"]["uid"]});
        data_volume["metadata"]["ownerReferences"] = json!([controlled_by(&vm)]);
        let data_volume =
            namespace.objects(Identity::KubeVirt, Kind::DATA_VOLUME).apply(&plan.name, data_volume).await?;
        Ok(Disk::new(&self.nodes, namespace, plan, data_volume))
    }

    /// The tenant creates a DataVolume, and CDI its claim and importer pod, with no populator.
    pub async fn import(&self, namespace: &Namespace, name: &str, size: &str) -> Result<Import> {
        let disk = self.standalone(namespace, DiskBuilder::named(name).size(size)).await?;
        let importer = disk.start().await?;
        Ok(Import { data_volume: disk.data_volume().clone(), claim: disk.claim().await?, importer, disk })
    }
}

impl Import {
    /// Provisions the claim, runs the importer to its end once it is released, and removes it.
    pub async fn complete(&self) -> Result<()> {
        self.disk.complete().await
    }
}

/// A label or annotation of CDI's.
fn mark(name: &str) -> String {
    format!("cdi.kubevirt.io/{name}")
}

/// CDI shortens a name that would be too long, and keeps it unique with a hash.
fn fitted(base: &str, suffix: &str) -> String {
    const LONGEST: usize = 253;
    let name = format!("{base}-{suffix}");
    if name.len() <= LONGEST {
        return name;
    }
    let hash = name.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    format!("{}-{hash:08x}", &name[..LONGEST - 9])
}
