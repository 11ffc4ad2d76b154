//! `tollgate profiles`: what a claim of each storage class would get, and where that comes from.

use anyhow::{Context, Result};
use http::StatusCode;
use serde::Serialize;
use tollgate_api::kind::Kind;
use tollgate_api::names;
use tollgate_api::view::{WithSpec, cdi, decode, policy, storage};
use tollgate_core::Name;
use tollgate_core::object::storage::{AccessMode, VolumeMode};
use tollgate_core::volumes::storage::catalog::{Catalog, Origin};
use tollgate_kube::storage::{read_all, read_volumes};
use tollgate_kube::{Access, ApiError, Cluster};

/// What a claim of one class gets when it leaves everything to the profile.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClassProfile {
    pub storage_class: Name,
    pub provisioner: Name,
    /// A claim that names no class gets this one.
    pub default: bool,
    pub access_modes: Vec<AccessMode>,
    pub volume_mode: Option<VolumeMode>,
    pub filesystem_overhead: f64,
    pub minimum_size: Option<String>,
    pub source: String,
}

#[derive(Debug, Serialize)]
pub struct Profiles {
    pub profiles: Vec<ClassProfile>,
    /// The kinds that the caller may not list, and which could change the answer.
    pub unreadable: Vec<&'static str>,
}

/// Works the profiles out with the caller's own credentials.
pub async fn profiles(access: &Access) -> Result<Profiles> {
    let cluster = &Cluster::connect(access).await?;
    let classes = read_all(cluster, Kind::CLASS, storage::class).await;
    let mut catalog = Catalog::default();
    catalog.classes =
        classes.with_context(|| format!("cannot list storage classes at {}", cluster.url))?.into_iter().collect();

    let mut unreadable = Vec::new();
    let mut tolerate = |kind: Kind, read: Result<(), ApiError>| match read {
        Err(error) if error.is(StatusCode::FORBIDDEN) => {
            unreadable.push(kind.plural);
            Ok(())
        }
        other => other.with_context(|| format!("cannot list {}", kind.plural)),
    };
    let named = |wanted: &'static str| move |(name, _): &(Name, _)| name == wanted;
    let read = read_all(cluster, Kind::PROFILE, storage::profile).await;
    tolerate(Kind::PROFILE, read.map(|profiles| catalog.profiles = profiles.into_iter().collect()))?;
    let read = read_all(cluster, Kind::CDI_CONFIG, |_, json| cdi::config(json)).await;
    tolerate(
        Kind::CDI_CONFIG,
        read.map(|all| catalog.cdi = all.into_iter().find(named(names::cdi::CONFIG)).map(|(_, config)| config)),
    )?;
    let read = read_all(cluster, Kind::CONFIG, |_, json| policy::read(&decode::<WithSpec<_>>(json)?.spec)).await;
    tolerate(
        Kind::CONFIG,
        read.map(|all| {
            catalog.overrides.extend(
                all.into_iter().filter(|(name, _)| name == names::CONFIG).flat_map(|(_, policy)| policy.overrides),
            )
        }),
    )?;
    if catalog.classes.keys().any(|name| catalog.profile(name).is_some_and(|(_, origin)| origin == Origin::Volumes)) {
        tolerate(Kind::VOLUME, read_volumes(cluster, &mut catalog).await)?;
    }
    Ok(Profiles { profiles: catalog.classes.keys().map(|name| describe(&catalog, name)).collect(), unreadable })
}

fn describe(catalog: &Catalog, name: &Name) -> ClassProfile {
    let (profile, origin) = catalog.profile(name).unzip();
    let profile = profile.unwrap_or_default();
    ClassProfile {
        storage_class: name.clone(),
        provisioner: catalog.classes.get(name).map(|class| class.provisioner.clone()).unwrap_or_default(),
        // Kubernetes writes its own default into a claim before any webhook sees it.
        default: catalog.default_class().or(catalog.default_class_for_vms()) == Some(name),
        access_modes: profile.modes.first().map(|modes| modes.access.clone()).unwrap_or_default(),
        volume_mode: profile.modes.first().map(|modes| modes.volume),
        filesystem_overhead: catalog.overhead(Some(name)).as_f64(),
        minimum_size: profile.minimum.map(|size| size.to_string()),
        source: match origin {
            Some(Origin::Cdi) => "StorageProfile".into(),
            Some(Origin::Override) => "TollgateConfig".into(),
            Some(Origin::Table(key)) => format!("built-in table ({key})"),
            Some(Origin::Volumes) => "the class's PersistentVolumes".into(),
            Some(Origin::Unknown) => "none: unknown provisioner".into(),
            None => "none: CDI has no StorageProfile for it".into(),
        },
    }
}
