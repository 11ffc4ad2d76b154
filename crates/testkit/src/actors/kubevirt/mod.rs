//! KubeVirt's part: launchers for VMIs, migrations and hotplug.

mod controller;
mod migration;
mod pods;
mod state;
mod vm;
mod vmi;

use anyhow::Result;
use kube::Client;
use serde_json::{Value, json};

pub use self::migration::Migration;
pub use self::pods::launcher_for;
pub use self::vm::VmBuilder;
pub use self::vmi::Vmi;
use super::crd::{self, Crd};
use crate::{Background, Identity, Kind, Namespace, Nodes, Objects, Sandbox};

const CRDS: [Crd; 4] = [
    Crd { kind: Kind::KUBEVIRT, short_names: &["kv", "kvs"], namespaced: true, status_subresource: true },
    Crd { kind: Kind::VM, short_names: &["vm", "vms"], namespaced: true, status_subresource: true },
    Crd { kind: Kind::VMI, short_names: &["vmi", "vmis"], namespaced: true, status_subresource: false },
    Crd { kind: Kind::MIGRATION, short_names: &["vmim", "vmims"], namespaced: true, status_subresource: true },
];

/// An installed KubeVirt. It acts only when told to, unless [`KubeVirt::run_all`] is at work.
#[derive(Clone)]
pub struct KubeVirt {
    admin: Client,
    controller: Client,
    nodes: Nodes,
}

impl KubeVirt {
    /// Installs the CRDs and the resource `kubevirt/kubevirt`.
    pub async fn install(sandbox: &Sandbox, nodes: &Nodes) -> Result<Self> {
        let kubevirt =
            Self { admin: sandbox.admin(), controller: sandbox.client(Identity::KubeVirt), nodes: nodes.clone() };
        crd::install(&kubevirt.admin, &CRDS).await?;
        sandbox.objects(Kind::NAMESPACE).apply("kubevirt", json!({})).await?;
        kubevirt.resources().apply("kubevirt", json!({"spec": {"configuration": {}}})).await?;
        kubevirt.resources().patch_status("kubevirt", json!({"phase": "Deployed"})).await?;
        Ok(kubevirt)
    }

    /// Removes the CRDs, and so every VMI.
    pub async fn remove(&self) -> Result<()> {
        crd::remove(&self.admin, &CRDS).await
    }

    /// Merges into the KubeVirt resource's `spec.configuration`. Launchers do not change with it.
    pub async fn configure(&self, configuration: Value) -> Result<()> {
        self.resources().patch("kubevirt", json!({"spec": {"configuration": configuration}})).await.map(drop)
    }

    /// The tenant creates a VMI. It has no launcher yet.
    pub async fn create_vmi(&self, namespace: &Namespace, vm: VmBuilder) -> Result<Vmi> {
        namespace.objects(Identity::Tenant, Kind::VMI).apply(vm.name(), vm.vmi()).await?;
        Ok(self.vmi(namespace.name(), vm.name()))
    }

    /// The tenant creates a VMI, and KubeVirt its launcher, which may have to wait.
    pub async fn create(&self, namespace: &Namespace, vm: VmBuilder) -> Result<Vmi> {
        let vmi = self.create_vmi(namespace, vm).await?;
        vmi.create_launcher().await?;
        Ok(vmi)
    }

    /// Creates a VMI and returns once it runs.
    pub async fn start(&self, namespace: &Namespace, vm: VmBuilder) -> Result<Vmi> {
        let vmi = self.create(namespace, vm).await?;
        vmi.boot().await?;
        Ok(vmi)
    }

    /// A handle on a VMI that exists already.
    pub fn vmi(&self, namespace: &str, name: &str) -> Vmi {
        Vmi::new(self, namespace, name)
    }

    /// Starts, stops and migrates whatever VMs, VMIs and migrations ask for. Needs [`Nodes::run_all`].
    pub fn run_all(&self) -> Background {
        Background::spawn(controller::run(self.clone()))
    }

    fn resources(&self) -> Objects {
        Objects::namespaced(&self.admin, Kind::KUBEVIRT, "kubevirt")
    }
}
