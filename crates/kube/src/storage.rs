//! Reads the cluster's storage directly: before a refusal, and for `tollgate profiles`.

use crate::{ApiError, Cluster};
use http::StatusCode;
use tollgate_api::kind::Kind;
use tollgate_api::view::meta::{Head, Meta};
use tollgate_api::view::{decode, storage};
use tollgate_core::Name;
use tollgate_core::error::FieldError;
use tollgate_core::volumes::storage::catalog::{Catalog, Origin};

pub async fn read_all<T>(
    cluster: &Cluster,
    kind: Kind,
    read: impl Fn(&Meta, &str) -> Result<T, FieldError>,
) -> Result<Vec<(Name, T)>, ApiError> {
    let mut found = Vec::new();
    let take = |json: &str| {
        let meta = decode::<Head>(json).ok().map(|head| head.metadata);
        found.extend(meta.and_then(|meta| Some((meta.name.clone(), read(&meta, json).ok()?))));
    };
    match cluster.for_each(kind, take).await {
        Err(error) if !error.is(StatusCode::NOT_FOUND) => Err(error),
        _ => Ok(found),
    }
}

pub async fn read_volumes(cluster: &Cluster, catalog: &mut Catalog) -> Result<(), ApiError> {
    read_all(cluster, Kind::VOLUME, storage::volume)
        .await?
        .into_iter()
        .for_each(|(name, volume)| catalog.set_volume(&name, Some(volume)));
    Ok(())
}

/// Fills in classes and their profiles.
pub async fn read_classes(cluster: &Cluster, catalog: &mut Catalog) -> Result<(), ApiError> {
    let (classes, profiles) = tokio::try_join!(
        read_all(cluster, Kind::CLASS, storage::class),
        read_all(cluster, Kind::PROFILE, storage::profile)
    )?;
    (catalog.classes, catalog.profiles) = (classes.into_iter().collect(), profiles.into_iter().collect());
    Ok(())
}

/// Fills in volumes if they bear on a claim of `class`.
pub async fn read_volumes_for(cluster: &Cluster, catalog: &mut Catalog, class: Option<&Name>) -> Result<(), ApiError> {
    let by_volumes = |name: &Name| {
        !catalog.classes.contains_key(name)
            || catalog.profile(name).is_some_and(|(_, origin)| origin == Origin::Volumes)
    };
    if class.or(catalog.default_class_for_vms()).is_some_and(by_volumes) {
        read_volumes(cluster, catalog).await
    } else {
        Ok(())
    }
}
