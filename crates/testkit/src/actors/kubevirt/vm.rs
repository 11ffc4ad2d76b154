//! Building VM manifests.

use serde_json::{Value, json};

use crate::vocabulary::{map, merge, push};

/// A guest with one CPU and 1Gi until told otherwise.
#[derive(Clone, Debug)]
#[must_use]
pub struct VmBuilder {
    name: String,
    metadata: Value,
    spec: Value,
}

impl VmBuilder {
    pub fn named(name: &str) -> Self {
        let spec = json!({"architecture": "amd64", "domain": {"devices": {}}});
        Self { name: name.into(), metadata: json!({}), spec }.topology(1, 1, 1).memory("1Gi")
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn cores(self, cores: u32) -> Self {
        self.domain(json!({"cpu": {"cores": cores}}))
    }

    pub fn topology(self, sockets: u32, cores: u32, threads: u32) -> Self {
        self.domain(json!({"cpu": {"sockets": sockets, "cores": cores, "threads": threads}}))
    }

    /// Sets the guest's memory. KubeVirt does not copy that into the requests.
    pub fn memory(self, amount: &str) -> Self {
        self.domain(json!({"memory": {"guest": amount}}))
    }

    pub fn requests(self, amounts: &[(&str, &str)]) -> Self {
        self.domain(json!({"resources": {"requests": map(amounts)}}))
    }

    pub fn limits(self, amounts: &[(&str, &str)]) -> Self {
        self.domain(json!({"resources": {"limits": map(amounts)}}))
    }

    /// Passes through this many of the nodes' [`GPU`](crate::GPU).
    pub fn gpus(self, count: usize) -> Self {
        let gpus: Vec<_> =
            (0..count).map(|index| json!({"name": format!("gpu{index}"), "deviceName": crate::GPU})).collect();
        self.domain(json!({"devices": {"gpus": gpus}}))
    }

    /// Backs the guest's memory with pages of `2Mi` or `1Gi`.
    pub fn hugepages(self, page_size: &str) -> Self {
        self.domain(json!({"memory": {"hugepages": {"pageSize": page_size}}}))
    }

    /// Merges labels or annotations into the template's, which KubeVirt copies to the VMI and its launchers.
    pub fn metadata(mut self, patch: Value) -> Self {
        merge(&mut self.metadata, patch);
        self
    }

    /// The guest then needs [`Vmi::create_state_claim`](crate::Vmi::create_state_claim) before its launcher.
    pub fn persistent_tpm(self) -> Self {
        self.domain(json!({"devices": {"tpm": {"persistent": true}}}))
    }

    pub fn priority_class(self, name: &str) -> Self {
        self.spec(json!({"priorityClassName": name}))
    }

    /// Adds a disk on this claim.
    pub fn disk(mut self, claim: &str) -> Self {
        push(&mut self.spec["domain"]["devices"]["disks"], json!({"name": claim, "disk": {"bus": "virtio"}}));
        push(&mut self.spec["volumes"], json!({"name": claim, "persistentVolumeClaim": {"claimName": claim}}));
        self
    }

    /// Merges any fields into `spec.domain`. A null removes one.
    pub fn domain(self, patch: Value) -> Self {
        self.spec(json!({"domain": patch}))
    }

    /// Merges any fields into the VMI's spec. A null removes one.
    pub fn spec(mut self, patch: Value) -> Self {
        merge(&mut self.spec, patch);
        self
    }

    /// The manifest of a VirtualMachineInstance.
    pub fn vmi(&self) -> Value {
        let mut metadata = self.metadata.clone();
        metadata["name"] = self.name.as_str().into();
        json!({"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachineInstance", "metadata": metadata, "spec": self.spec})
    }

    /// The manifest of a VirtualMachine, with a strategy such as `Always` or `Halted`.
    pub fn vm(&self, run_strategy: &str) -> Value {
        json!({
            "apiVersion": "kubevirt.io/v1",
            "kind": "VirtualMachine",
            "metadata": {"name": self.name},
            "spec": {"runStrategy": run_strategy, "template": {"metadata": self.metadata, "spec": self.spec}},
        })
    }
}
