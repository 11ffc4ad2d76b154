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
    version: Name,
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
    verbs: Vec<Name>,
    response_kind: Option<ResponseKind>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseKind {
    kind: Name,
}

/// Adds what one document lists.
pub fn read(json: &str, into: &mut Discovery) -> Result<(), FieldError> {
    for Group { metadata, versions } in decode::<Groups>(json)?.items {
        // The preferred version comes first.
        for GroupVersion { version, freshness, resources } in versions {
            into.silent.extend((freshness == "Stale").then(|| metadata.name.clone()));
            for kind in resources {
                if into.kind(&kind.resource, &metadata.name).is_some_and(|known| known.watchable.is_some()) {
                    continue;
                }
                let is_watchable = ["list", "watch"].iter().all(|verb| kind.verbs.iter().any(|it| it == verb));
                into.kinds.insert(ServedKind {
                    group: metadata.name.clone(),
                    plural: kind.resource,
                    aliases: kind.short_names.into_iter().chain([kind.singular_resource]).collect(),
                    namespaced: kind.scope == "Namespaced",
                    watchable: is_watchable.then(|| (version.clone(), kind.response_kind.unwrap_or_default().kind)),
                });
            }
        }
    }
    Ok(())
}
