//! The kinds that an API server serves, from its aggregated discovery documents.

use super::decode;
use serde::Deserialize;
use tollgate_core::Name;
use tollgate_core::error::FieldError;
use tollgate_core::policy::counts::{Discovery, ServedKind};

/// What to ask `/api` and `/apis` for.
pub const MEDIA_TYPE: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

#[derive(Deserialize)]
struct Groups {
    items: Vec<Group>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    metadata: super::pod::Named,
    versions: Vec<GroupVersion>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GroupVersion {
    freshness: Name,
    resources: Vec<Resource>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    resource: Name,
    singular_resource: Name,
    short_names: Vec<Name>,
    scope: Name,
}

/// Adds what one document lists.
pub fn read(json: &str, into: &mut Discovery) -> Result<(), FieldError> {
    for Group { metadata, versions } in decode::<Groups>(json)?.items {
        for GroupVersion { freshness, resources } in versions {
            into.silent.extend((freshness == "Stale").then(|| metadata.name.clone()));
            into.kinds.extend(resources.into_iter().map(|kind| ServedKind {
                group: metadata.name.clone(),
                plural: kind.resource,
                aliases: kind.short_names.into_iter().chain([kind.singular_resource]).collect(),
                namespaced: kind.scope == "Namespaced",
            }));
        }
    }
    Ok(())
}
