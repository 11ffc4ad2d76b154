//! Building pods and reading their state.

use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::{map, merge, push};
use crate::controlled_by;

/// Tollgate's scheduling gate.
pub const GATE: &str = "ApplicationAwareQuotaGate";

/// The label of work that may borrow, and be evicted.
pub const RECLAIMABLE: &str = "tollgate.dev/reclaimable";

/// Nothing ever pulls it.
const IMAGE: &str = "example.invalid/app:1";

/// A pod with one container, `main`, that asks for nothing until told to.
#[derive(Clone, Debug)]
#[must_use]
pub struct PodBuilder(Value);

impl PodBuilder {
    pub fn named(name: &str) -> Self {
        Self::with_metadata(json!({"name": name}))
    }

    /// Lets the API server complete the name.
    pub fn generated(prefix: &str) -> Self {
        Self::with_metadata(json!({"generateName": prefix}))
    }

    fn with_metadata(metadata: Value) -> Self {
        Self(json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": metadata,
            "spec": {"containers": [{"name": "main", "image": IMAGE}]},
        }))
    }

    /// Adds to the first container's requests.
    pub fn requests(self, amounts: &[(&str, &str)]) -> Self {
        self.first_container(json!({"resources": {"requests": map(amounts)}}))
    }

    /// Adds to the first container's limits.
    pub fn limits(self, amounts: &[(&str, &str)]) -> Self {
        self.first_container(json!({"resources": {"limits": map(amounts)}}))
    }

    pub fn cpu(self, request: &str) -> Self {
        self.requests(&[("cpu", request)])
    }

    pub fn memory(self, request: &str) -> Self {
        self.requests(&[("memory", request)])
    }

    /// Merges any fields into the first container.
    pub fn first_container(mut self, patch: Value) -> Self {
        merge(&mut self.0["spec"]["containers"][0], patch);
        self
    }

    pub fn container(self, name: &str, resources: Value) -> Self {
        self.append("containers", json!({"name": name, "image": IMAGE, "resources": resources}))
    }

    pub fn init_container(self, name: &str, resources: Value) -> Self {
        self.append("initContainers", json!({"name": name, "image": IMAGE, "resources": resources}))
    }

    /// Adds a restartable init container.
    pub fn sidecar(self, name: &str, resources: Value) -> Self {
        self.append(
            "initContainers",
            json!({"name": name, "image": IMAGE, "resources": resources, "restartPolicy": "Always"}),
        )
    }

    pub fn priority_class(self, name: &str) -> Self {
        self.spec(json!({"priorityClassName": name}))
    }

    pub fn node_name(self, name: &str) -> Self {
        self.spec(json!({"nodeName": name}))
    }

    /// Puts the pod in the `Terminating` scope.
    pub fn active_deadline(self, seconds: u32) -> Self {
        self.spec(json!({"activeDeadlineSeconds": seconds}))
    }

    pub fn gate(self, name: &str) -> Self {
        self.append("schedulingGates", json!({"name": name}))
    }

    pub fn claim(self, volume: &str, claim: &str) -> Self {
        self.append("volumes", json!({"name": volume, "persistentVolumeClaim": {"claimName": claim}}))
    }

    /// Adds a generic ephemeral volume, with the spec of this claim as its template.
    pub fn ephemeral(self, volume: &str, claim: &Value) -> Self {
        self.append("volumes", json!({"name": volume, "ephemeral": {"volumeClaimTemplate": {"spec": claim["spec"]}}}))
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.merge(json!({"metadata": {"labels": {key: value}}}))
    }

    pub fn reclaimable(self) -> Self {
        self.label(RECLAIMABLE, "true")
    }

    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.merge(json!({"metadata": {"annotations": {key: value}}}))
    }

    pub fn owner(self, owner: &Value) -> Self {
        self.merge(json!({"metadata": {"ownerReferences": [controlled_by(owner)]}}))
    }

    /// Adds environment variables until the manifest is about 4 KB, as a typical workload's is.
    pub fn padded(self) -> Self {
        self.padded_to(4000)
    }

    pub fn padded_to(mut self, bytes: usize) -> Self {
        let mut size = self.0.to_string().len();
        while size < bytes {
            let variable = json!({"name": format!("SETTING_{size}"), "value": "v".repeat(90)});
            size += variable.to_string().len() + 1;
            push(&mut self.0["spec"]["containers"][0]["env"], variable);
        }
        self
    }

    /// Merges any fields into the spec.
    pub fn spec(self, patch: Value) -> Self {
        self.merge(json!({"spec": patch}))
    }

    /// Merges any fields into the pod.
    pub fn merge(mut self, patch: Value) -> Self {
        merge(&mut self.0, patch);
        self
    }

    pub fn json(self) -> Value {
        self.0
    }

    /// # Panics
    /// If a merged field has the wrong type.
    pub fn build(self) -> Pod {
        serde_json::from_value(self.0).expect("the builder should hold a well-formed pod")
    }

    fn append(mut self, list: &str, item: Value) -> Self {
        push(&mut self.0["spec"][list], item);
        self
    }
}

/// The names of the pod's scheduling gates.
pub fn gates(pod: &Pod) -> Vec<&str> {
    let gates = pod.spec.iter().flat_map(|spec| spec.scheduling_gates.iter().flatten());
    gates.map(|gate| gate.name.as_str()).collect()
}

/// Whether the pod carries Tollgate's gate.
pub fn is_gated(pod: &Pod) -> bool {
    gates(pod).contains(&GATE)
}

pub fn node_of(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref()
}

pub fn phase(pod: &Pod) -> &str {
    pod.status.as_ref().and_then(|status| status.phase.as_deref()).unwrap_or("Pending")
}

pub fn is_finished(pod: &Pod) -> bool {
    matches!(phase(pod), "Succeeded" | "Failed")
}

/// An object or its name, so that helpers take either.
pub trait Named: Sync {
    fn object_name(&self) -> &str;
}

impl Named for str {
    fn object_name(&self) -> &str {
        self
    }
}

impl Named for String {
    fn object_name(&self) -> &str {
        self
    }
}

impl Named for Pod {
    fn object_name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }
}

impl Named for Value {
    fn object_name(&self) -> &str {
        super::text(&self["metadata"]["name"])
    }
}
