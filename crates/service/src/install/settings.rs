//! The webhook for `AAQ` and `TollgateConfig`.

use crate::cluster::{ApiError, Kind};
use crate::http::review::{Allowed, Denied, Operation, Reply, Request};
use crate::state::State;
use serde::Deserialize;
use tollgate_api::names;
use tollgate_api::view::meta::Head;
use tollgate_api::view::quota::unknown_keys;
use tollgate_api::view::settings::{Config, Installation};
use tollgate_api::view::suspension::UNINSTALLING;
use tollgate_api::view::{WithSpec, decode};
use tollgate_core::Name;
use tollgate_core::engine::RetryCause;

/// The names of the `AAQ` resources, read live.
pub async fn existing(state: &State) -> Result<Vec<Name>, ApiError> {
    #[derive(Deserialize)]
    struct List {
        items: Vec<Head>,
    }
    let list: List = state.cluster.get(&Kind::AAQ.path("", "")).await?;
    Ok(list.items.into_iter().map(|head| head.metadata.name).collect())
}

pub async fn review(state: &State, request: &Request<'_>) -> Reply {
    let (json, namespace) = (request.object(), &state.options.namespace);
    let meta = decode::<Head>(json).map_err(Denied::Invalid)?.metadata;
    let name = meta.name.clone();
    let invalid = |error: tollgate_core::quota::validate::FieldError| Denied::Invalid(error.to_string());
    if request.resource.resource == Kind::CONFIG.plural {
        if name != names::CONFIG {
            return Err(Denied::Invalid(format!("metadata.name: must be {}", names::CONFIG)));
        }
        Config::read(&decode::<WithSpec<_>>(json).map_err(Denied::Invalid)?.spec, namespace).map_err(invalid)?;
        return Ok(Allowed::default());
    }
    if request.operation == Operation::Create {
        let existing = existing(state).await.map_err(|_| Denied::Retry(RetryCause::Unseen))?;
        if let Some(other) = existing.iter().find(|other| **other != name) {
            return Err(Denied::Forbidden(format!(
                "only one AAQ may exist, and {other:?} already does; edit that one"
            )));
        }
    }
    let spec: tollgate_api::crd::aaq::AaqSpec = decode::<WithSpec<_>>(json).map_err(Denied::Invalid)?.spec;
    Installation::read(&spec, namespace).map_err(invalid)?;
    let mut allowed = Allowed::default();
    allowed.warnings = unknown_keys(&meta, &[names::annotation::SUSPENDED, UNINSTALLING]);
    Ok(allowed)
}
