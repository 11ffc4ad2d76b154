//! Storage classes, volumes, profiles and nodes' volume limits.

use super::meta::Meta;
use super::{Numbers, WithSpec, decode, nullable};
use crate::names::cdi;
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::collections::BTreeMap;
use tollgate_core::Name;
use tollgate_core::error::FieldError;
use tollgate_core::object::storage::{AccessMode, Modes, VolumeMode};
use tollgate_core::selector::Labels;
use tollgate_core::volumes::storage::catalog::{Class, Profile, Volume};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenModes {
    #[serde(deserialize_with = "nullable")]
    access_modes: Vec<AccessMode>,
    volume_mode: VolumeMode,
}

impl From<WrittenModes> for Modes {
    fn from(written: WrittenModes) -> Self {
        Self { access: written.access_modes, volume: written.volume_mode }
    }
}

pub fn class(meta: &Meta, json: &str) -> Result<Class, FieldError> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct View {
        provisioner: Name,
        parameters: Labels,
    }
    let View { provisioner, parameters } = decode(json)?;
    let marked = |key| meta.annotation(key) == Some("true");
    Ok(Class {
        created: meta.created(),
        provisioner,
        parameters,
        default: marked("storageclass.kubernetes.io/is-default-class"),
        default_for_vms: marked("storageclass.kubevirt.io/is-default-virt-class"),
    })
}

pub fn volume(meta: &Meta, json: &str) -> Result<Volume, FieldError> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct View {
        spec: Spec,
        status: Status,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        storage_class_name: Name,
        access_modes: Vec<AccessMode>,
        volume_mode: VolumeMode,
        capacity: Numbers,
        host_path: Option<IgnoredAny>,
        csi: Option<Csi>,
        claim_ref: Option<Meta>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Csi {
        driver: Name,
        volume_handle: Name,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Status {
        phase: Name,
    }
    let View { spec, status } = decode(json)?;
    Ok(Volume {
        class: spec.storage_class_name,
        modes: Modes { access: spec.access_modes, volume: spec.volume_mode },
        capacity: spec.capacity.get("storage").map(|number| number.0).unwrap_or_default(),
        available: status.phase == "Available" && !meta.is_deleting(),
        host_path: spec.host_path.is_some(),
        csi: spec.csi.map(|csi| (csi.driver, csi.volume_handle)),
        claim: spec.claim_ref.map(|claim| (claim.namespace, claim.name)),
        rescue: super::rescue::Record::claim_to_come(meta).map(Box::new),
    })
}

/// Only its status counts, which CDI derives from the spec.
pub fn profile(meta: &Meta, json: &str) -> Result<Profile, FieldError> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct View {
        status: Status,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Status {
        #[serde(deserialize_with = "nullable")]
        claim_property_sets: Vec<WrittenModes>,
    }
    let modes = decode::<View>(json)?.status.claim_property_sets.into_iter().map(Modes::from).collect();
    Ok(Profile { modes, minimum: meta.annotation(cdi::MINIMUM_SIZE).and_then(|size| size.parse().ok()) })
}

/// The drivers of a CSINode that state how many volumes they can attach.
pub fn node_limits(_: &Meta, json: &str) -> Result<BTreeMap<Name, usize>, FieldError> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Spec {
        #[serde(deserialize_with = "nullable")]
        drivers: Vec<Driver>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Driver {
        name: Name,
        allocatable: Allocatable,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Allocatable {
        count: Option<usize>,
    }
    let drivers = decode::<WithSpec<Spec>>(json)?.spec.drivers;
    Ok(drivers.into_iter().filter_map(|driver| Some((driver.name, driver.allocatable.count?))).collect())
}
