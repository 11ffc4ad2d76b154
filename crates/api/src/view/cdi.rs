//! CDI's DataVolumes and configuration, and the claims that VMs and VMIs refer to.

use super::meta::Meta;
use super::pod::Named;
use super::volumes::ClaimName;
use super::{Requirements, decode, nullable};
use serde::Deserialize;
use std::collections::BTreeMap;
use tollgate_core::Name;
use tollgate_core::error::FieldError;
use tollgate_core::object::claim::{DataVolume, Machine};
use tollgate_core::volumes::storage::catalog::{CdiConfig, Overhead};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Phase {
    phase: Name,
}

pub fn data_volume(meta: &Meta, json: &str) -> DataVolume {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct View {
        spec: Spec,
        status: Option<Phase>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        source: Option<Source>,
        source_ref: Option<Place>,
        pvc: Option<Storage>,
        storage: Option<Storage>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Storage {
        storage_class_name: Option<Name>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Source {
        pvc: Option<Place>,
        snapshot: Option<Place>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Place {
        namespace: Name,
        name: Name,
    }

    let (view, malformed) = decode::<View>(json).map_or_else(|why| (View::default(), Some(why)), |view| (view, None));
    let (source, phase) = (view.spec.source.unwrap_or_default(), view.status.unwrap_or_default().phase);
    let indirect = view.spec.source_ref.is_some();
    let claim = source.pvc.map(|place| (place.namespace, Some(place.name)));
    let source = claim.or(source.snapshot.or(view.spec.source_ref).map(|place| (place.namespace, None)));
    DataVolume {
        key: (meta.namespace.clone(), meta.name.clone()),
        uid: meta.uid,
        vm: meta.owner("kubevirt.io", "VirtualMachine").map(|owner| owner.uid),
        malformed: malformed.map(|why| why.to_string()),
        source: source
            .map(|(namespace, name)| (if namespace.is_empty() { meta.namespace.clone() } else { namespace }, name)),
        indirect,
        class: view.spec.storage.or(view.spec.pvc).and_then(|storage| storage.storage_class_name),
        ended: phase == "Succeeded" || phase == "Failed" || meta.is_deleting(),
    }
}

pub fn config(json: &str) -> Result<CdiConfig, FieldError> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct View {
        spec: Settings,
        status: Settings,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Settings {
        #[serde(alias = "defaultPodResourceRequirements")]
        pod_resource_requirements: Option<Requirements>,
        filesystem_overhead: Option<Overheads>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Overheads {
        global: String,
        #[serde(deserialize_with = "nullable")]
        storage_class: BTreeMap<Name, String>,
    }

    let View { spec, status } = decode(json)?;
    let overheads = status.filesystem_overhead.unwrap_or_default();
    Ok(CdiConfig {
        worker: status.pod_resource_requirements.or(spec.pod_resource_requirements).map(|given| given.usage()),
        overhead: Overhead::parse(&overheads.global),
        class_overhead: overheads
            .storage_class
            .into_iter()
            .filter_map(|(class, text)| Some((class, Overhead::parse(&text)?)))
            .collect(),
    })
}

/// Every way in which a VM or VMI names a claim. The two kinds use different parts.
#[derive(Default, Deserialize)]
#[serde(default)]
struct MachineView {
    #[serde(deserialize_with = "nullable")]
    spec: MachineSpec,
    #[serde(deserialize_with = "nullable")]
    status: MachineStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MachineSpec {
    #[serde(deserialize_with = "nullable")]
    volumes: Vec<Disk>,
    utility_volumes: Vec<ClaimName>,
    template: Option<Box<MachineView>>,
    data_volume_templates: Vec<Template>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    metadata: Named,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MachineStatus {
    phase: Name,
    /// A hotplugged disk stays here until the guest has let go of it.
    volume_status: Vec<Disk>,
    volume_requests: Vec<VolumeRequest>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeRequest {
    add_volume_options: Option<AddVolume>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AddVolume {
    volume_source: Disk,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Disk {
    data_volume: Option<Named>,
    #[serde(alias = "persistentVolumeClaimInfo")]
    persistent_volume_claim: Option<ClaimName>,
    memory_dump: Option<ClaimName>,
    ephemeral: Option<Box<Disk>>,
}

impl Disk {
    fn claim(self) -> Option<Name> {
        let named = self.persistent_volume_claim.or(self.memory_dump).map(|source| source.claim_name);
        self.data_volume.map(|source| source.name).or(named).or_else(|| self.ephemeral?.claim())
    }
}

impl MachineView {
    fn claims(self) -> Vec<Name> {
        let Self { spec, status } = self;
        let requested = status
            .volume_requests
            .into_iter()
            .filter_map(|request| request.add_volume_options)
            .map(|add| add.volume_source);
        (spec.volumes.into_iter().chain(status.volume_status).chain(requested).filter_map(Disk::claim))
            .chain(spec.utility_volumes.into_iter().map(|source| source.claim_name))
            .chain(spec.data_volume_templates.into_iter().map(|template| template.metadata.name))
            .chain(spec.template.into_iter().flat_map(|template| template.claims()))
            .filter(|name| !name.is_empty())
            .collect()
    }
}

/// `None` for a VMI that has finished, and so uses nothing.
pub fn machine(meta: &Meta, json: &str, is_vmi: bool) -> Result<Option<Machine>, FieldError> {
    let view: MachineView = decode(json)?;
    let finished = is_vmi && matches!(view.status.phase.as_str(), "Succeeded" | "Failed");
    Ok((!finished).then(|| Machine {
        key: (meta.namespace.clone(), meta.name.clone()),
        uid: meta.uid,
        created: meta.created(),
        templates: view.spec.data_volume_templates.iter().map(|template| template.metadata.name.clone()).collect(),
        running: is_vmi,
        deleting: meta.is_deleting(),
        claims: view.claims().into_iter().collect(),
    }))
}
