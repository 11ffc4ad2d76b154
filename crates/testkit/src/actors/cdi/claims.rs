//! The claims that CDI derives for a disk.

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::plan::URL;
use super::{Disk, DiskSource, fitted, mark};
use crate::vocabulary::{merge, text};
use crate::{Named, UNIT, claim_of, controlled_by, nanos};

pub(super) const OVERHEAD_PERCENT: i128 = 6;
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
const CLONE_REQUEST: &str = "k8s.io/CloneRequest";

impl Disk {
    /// The manifest of the disk's own claim.
    pub fn target(&self) -> Value {
        let mut claim = json!({"metadata": {"name": self.plan.name}, "spec": self.plan.claim_spec()});
        if !self.data_volume.is_null() {
            let metadata = json!({
                "labels": {"app": "containerized-data-importer"},
                "annotations": {mark("createdForDataVolume"): uid(&self.data_volume)},
                "ownerReferences": [controlled_by(&self.data_volume)],
            });
            merge(&mut claim["metadata"], metadata);
            if let Some(labels) = self.data_volume["metadata"].get("labels") {
                merge(&mut claim["metadata"]["labels"], labels.clone());
            }
        }
        if !self.plan.populator {
            merge(&mut claim["metadata"]["annotations"], self.orders(&Value::Null));
            return claim;
        }
        let (group, kind, prefix) = self.populator();
        let name = format!("{prefix}-{}", self.data_volume["metadata"]["uid"].as_str().unwrap_or("bare"));
        claim["spec"]["dataSourceRef"] = json!({"apiGroup": group, "kind": kind, "name": name});
        let elsewhere = Some(self.workplace().name()).filter(|name| *name != self.namespace.name());
        let annotations = json!({
            mark("storage.usePopulator"): "true",
            mark("dataSourceNamespace"): elsewhere,
            SELECTED_NODE: self.plan.node,
        });
        merge(&mut claim["metadata"]["annotations"], annotations);
        claim
    }

    /// The manifest of the prime or tmp claim that a populator fills for this stored claim.
    pub fn stand_in(&self, target: &Value) -> Value {
        let is_clone = self.plan.source.origin().is_some();
        let mut claim = if is_clone {
            self.temporary("tmp-pvc", target)
        } else {
            let metadata =
                json!({"name": format!("prime-{}", uid(target)), "ownerReferences": [controlled_by(target)]});
            json!({"metadata": metadata, "spec": self.plan.claim_spec()})
        };
        let kind = if matches!(self.plan.source, DiskSource::Forklift) { "forklift" } else { self.populator().1 };
        let annotations = &mut claim["metadata"]["annotations"];
        merge(annotations, json!({mark("storage.populator.kind"): kind, SELECTED_NODE: self.plan.node}));
        merge(annotations, self.orders(target));
        if let DiskSource::CsiClone(origin) = &self.plan.source {
            claim["spec"]["dataSourceRef"] = json!({"kind": "PersistentVolumeClaim", "name": origin.name});
        }
        claim
    }

    /// The manifest of the claim that a snapshot is restored to. Only a populator needs the stored `target`.
    pub(super) fn restored(&self, target: &Value) -> Option<Value> {
        let DiskSource::Snapshot(origin) = &self.plan.source else { return None };
        let mut claim = if self.plan.populator {
            self.temporary("tmp-source-pvc", target)
        } else {
            let mut metadata = self.of_data_volume(&origin.namespace);
            metadata["name"] = format!("{}-host-assisted-source-pvc", uid(&self.data_volume)).into();
            json!({"metadata": metadata, "spec": self.plan.claim_spec()})
        };
        claim["spec"]["dataSourceRef"] =
            json!({"apiGroup": "snapshot.storage.k8s.io", "kind": "VolumeSnapshot", "name": origin.name});
        Some(claim)
    }

    /// The manifest of this stored worker's scratch claim, which is a filesystem and so has an overhead.
    pub fn scratch(&self, written: &Value, worker: &Pod) -> Result<Value> {
        let bytes = nanos(&self.plan.size)? / UNIT * (100 + OVERHEAD_PERCENT) / 100;
        let mut claim = claim_of(&fitted(written.object_name(), "scratch"), &bytes.to_string(), "");
        let metadata = json!({"labels": {"app": "containerized-data-importer"}, "ownerReferences": [controlled_by(&json!(worker))]});
        merge(&mut claim["metadata"], metadata);
        Ok(claim)
    }

    /// The name of the claim that a host-assisted clone reads.
    pub(super) fn read(&self, target: &Value) -> Option<String> {
        match &self.plan.source {
            DiskSource::HostClone(origin) => Some(origin.name.clone()),
            _ => self.restored(target).map(|claim| claim.object_name().into()),
        }
    }

    fn temporary(&self, prefix: &str, target: &Value) -> Value {
        let mut metadata = json!({
            "name": format!("{prefix}-{}", uid(target)),
            "labels": target["metadata"]["labels"],
            "annotations": target["metadata"]["annotations"],
        });
        merge(&mut metadata["labels"], json!({mark("OwnedByUID"): uid(target)}));
        json!({"metadata": metadata, "spec": self.plan.claim_spec()})
    }

    /// The annotations that set CDI's controllers to work on the claim that is written.
    fn orders(&self, target: &Value) -> Value {
        let import =
            |source: &str| json!({mark("storage.import.source"): source, mark("storage.import.endpoint"): URL});
        match &self.plan.source {
            DiskSource::Http => import("http"),
            DiskSource::Registry | DiskSource::ImageStream => import("registry"),
            DiskSource::Vddk => import("vddk"),
            DiskSource::Upload => json!({mark("storage.upload.target"): ""}),
            DiskSource::Forklift | DiskSource::CsiClone(_) => json!({}),
            DiskSource::HostClone(origin) | DiskSource::Snapshot(origin) => {
                json!({CLONE_REQUEST: self.read(target).map(|name| format!("{}/{name}", origin.namespace.name()))})
            }
        }
    }

    /// The group and kind of the object that asks a populator for the data, and how its name begins.
    fn populator(&self) -> (&'static str, &'static str, &'static str) {
        match &self.plan.source {
            DiskSource::Forklift => ("forklift.cdi.kubevirt.io", "OvirtVolumePopulator", "ovirt"),
            DiskSource::Upload => ("cdi.kubevirt.io", "VolumeUploadSource", "volume-upload-source"),
            source if source.origin().is_some() => ("cdi.kubevirt.io", "VolumeCloneSource", "volume-clone-source"),
            _ => ("cdi.kubevirt.io", "VolumeImportSource", "volume-import-source"),
        }
    }
}

pub(super) fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}
