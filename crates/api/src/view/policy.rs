//! What `TollgateConfig` says about workers and claims, checked and with defaults filled in.

use super::modes::{access_mode, volume_mode};
use crate::crd::config::{ProfileOverride, PropertySet, Rendering, TollgateConfigSpec, WorkerResources};
use crate::crd::{QuantityText, config};
use tollgate_core::error::FieldError;
use tollgate_core::object::storage::Modes;
use tollgate_core::volumes::settings::{HostPath, Policy, Protection};
use tollgate_core::volumes::storage::catalog::{Overhead, Override, Profile};
use tollgate_core::{Amount, Quantity, Resource, Usage};

pub fn read(spec: &TollgateConfigSpec) -> Result<Policy, FieldError> {
    let (workers, claims) = (spec.workers.clone().unwrap_or_default(), spec.claims.clone().unwrap_or_default());
    let mut policy = Policy {
        worker_bound: workers.resources.as_ref().map(bound).transpose()?,
        rendering: claims.rendering != Some(Rendering::Disabled),
        protection: match claims.protection {
            Some(config::Protection::Warn) => Protection::Warn,
            Some(config::Protection::Off) => Protection::Off,
            None | Some(config::Protection::Postpone) => Protection::Postpone,
            Some(config::Protection::Refuse) => Protection::Refuse,
        },
        host_path: match claims.host_path {
            None | Some(config::HostPath::Warn) => HostPath::Warn,
            Some(config::HostPath::Allow) => HostPath::Allow,
            Some(config::HostPath::Hold) => HostPath::Hold,
        },
        ..Policy::default()
    };
    if let Some(most) = workers.max_per_namespace {
        policy.max_workers =
            most.try_into().map_err(|_| FieldError::new("spec.workers.maxPerNamespace", "must not be negative"))?;
    }
    for (index, written) in claims.profiles.iter().flatten().enumerate() {
        let path = format!("spec.claims.profiles[{index}]");
        if policy.overrides.insert(written.storage_class.as_str().into(), read_override(written, &path)?).is_some() {
            return Err(FieldError::new(format!("{path}.storageClass"), "is listed twice"));
        }
    }
    Ok(policy)
}

fn quantity(written: &QuantityText, field: String) -> Result<Quantity, FieldError> {
    let quantity = written.text().parse().ok().filter(|quantity: &Quantity| quantity.amount >= Amount::ZERO);
    quantity.ok_or_else(|| FieldError::new(field, "must be a quantity that is not negative"))
}

fn bound(written: &WorkerResources) -> Result<Usage, FieldError> {
    let requests =
        written.requests.iter().flatten().map(|(name, most)| ("requests", name, Resource::requested(name), most));
    let limits = written.limits.iter().flatten().map(|(name, most)| ("limits", name, Resource::limited(name), most));
    let entry = |(part, name, resource, most): (&str, &String, Option<Resource>, _)| {
        let field = format!("spec.workers.resources.{part}[{}]", name.escape_debug());
        Ok((resource.ok_or_else(|| FieldError::new(&field, "is not charged to pods"))?, quantity(most, field)?.amount))
    };
    requests.chain(limits).map(entry).collect()
}

fn read_override(written: &ProfileOverride, path: &str) -> Result<Override, FieldError> {
    let modes = |(index, set): (usize, &PropertySet)| {
        let wrong = |field, problem| FieldError::new(format!("{path}.claimPropertySets[{index}].{field}"), problem);
        let access = set
            .access_modes
            .iter()
            .map(|mode| access_mode(mode))
            .collect::<Option<Vec<_>>>()
            .filter(|modes| !modes.is_empty());
        Ok(Modes {
            access: access.ok_or_else(|| {
                wrong("accessModes", "must list ReadWriteOnce, ReadOnlyMany, ReadWriteMany or ReadWriteOncePod")
            })?,
            volume: volume_mode(&set.volume_mode).ok_or_else(|| wrong("volumeMode", "must be Block or Filesystem"))?,
        })
    };
    let overhead = |text: &String| {
        Overhead::parse(text).ok_or_else(|| {
            FieldError::new(format!("{path}.filesystemOverhead"), "must be from 0 to 1, with at most three decimals")
        })
    };
    let profile = Profile {
        modes: written
            .claim_property_sets
            .iter()
            .flatten()
            .enumerate()
            .map(modes)
            .collect::<Result<_, FieldError>>()?,
        minimum: written.minimum_size.as_ref().map(|size| quantity(size, format!("{path}.minimumSize"))).transpose()?,
    };
    Ok(Override { profile, overhead: written.filesystem_overhead.as_ref().map(overhead).transpose()? })
}
