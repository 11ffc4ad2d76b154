//! What a disk is filled from, and how.

use serde_json::{Value, json};

use crate::{Namespace, claim_of};

pub(super) const URL: &str = "https://example.invalid/disk.img";
pub(super) const TENANT_IMAGE: &str = "example.invalid/tenant/disk:1";

/// The claim or snapshot that a clone is made from.
#[derive(Clone)]
pub struct Origin {
    pub namespace: Namespace,
    pub name: String,
}

#[derive(Clone)]
pub enum DiskSource {
    Http,
    /// Pulled by the node: the importer has a second container, from the tenant's image.
    Registry,
    /// As `Registry`, and the importer has no owner.
    ImageStream,
    /// The importer has an init container, from the tenant's image.
    Vddk,
    Upload,
    /// Needs a populator.
    Forklift,
    /// A source pod sends a claim to an upload server.
    HostClone(Origin),
    /// As `HostClone`, from a temporary claim restored from a snapshot.
    Snapshot(Origin),
    /// The driver makes the copy, and a prep pod has it bound. Needs a populator.
    CsiClone(Origin),
}

impl DiskSource {
    pub(super) fn origin(&self) -> Option<&Origin> {
        match self {
            Self::HostClone(origin) | Self::Snapshot(origin) | Self::CsiClone(origin) => Some(origin),
            _ => None,
        }
    }
}

/// An import of 1Gi over HTTP, straight into its claim, until told otherwise.
#[derive(Clone)]
#[must_use]
pub struct DiskBuilder {
    pub(super) name: String,
    pub(super) size: String,
    pub(super) source: DiskSource,
    pub(super) populator: bool,
    pub(super) scratch: bool,
    pub(super) node: Option<String>,
    pub(super) indirect: bool,
}

impl DiskBuilder {
    pub fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            size: "1Gi".into(),
            source: DiskSource::Http,
            populator: false,
            scratch: false,
            node: None,
            indirect: false,
        }
    }

    pub fn size(self, size: &str) -> Self {
        Self { size: size.into(), ..self }
    }

    pub fn source(self, source: DiskSource) -> Self {
        Self { scratch: self.scratch || matches!(source, DiskSource::Upload), source, ..self }
    }

    /// Fills a prime or tmp claim, whose volume then goes to the disk's claim.
    pub fn populator(self) -> Self {
        Self { populator: true, ..self }
    }

    /// The image needs converting, in a scratch claim.
    pub fn scratch(self) -> Self {
        Self { scratch: true, ..self }
    }

    /// The scheduler has chosen a node for the claim, so a populator creates its workers with `nodeName`.
    pub fn on_node(self, node: &str) -> Self {
        Self { node: Some(node.into()), ..self.populator() }
    }

    /// The DataVolume names a DataSource in its own namespace, which leads to the source.
    pub fn by_data_source(self) -> Self {
        Self { indirect: true, ..self }
    }

    pub(super) fn claim_spec(&self) -> Value {
        claim_of(&self.name, &self.size, "")["spec"].take()
    }

    pub(super) fn data_volume(&self) -> Value {
        let named = |origin: &Origin| json!({"namespace": origin.namespace.name(), "name": origin.name});
        let source = match &self.source {
            DiskSource::Http | DiskSource::Forklift => json!({"http": {"url": URL}}),
            DiskSource::Registry => {
                json!({"registry": {"url": format!("docker://{TENANT_IMAGE}"), "pullMethod": "node"}})
            }
            DiskSource::ImageStream => json!({"registry": {"imageStream": "disk:1", "pullMethod": "node"}}),
            DiskSource::Vddk => json!({"vddk": {"url": URL, "initImageURL": TENANT_IMAGE}}),
            DiskSource::Upload => json!({"upload": {}}),
            DiskSource::HostClone(origin) | DiskSource::CsiClone(origin) => json!({"pvc": named(origin)}),
            DiskSource::Snapshot(origin) => json!({"snapshot": named(origin)}),
        };
        let (field, source) = if self.indirect {
            ("sourceRef", json!({"kind": "DataSource", "name": "image"}))
        } else {
            ("source", source)
        };
        json!({"metadata": {"name": self.name}, "spec": {field: source, "pvc": self.claim_spec()}})
    }
}
