//! The annotation on the `AAQ` that says where enforcement is suspended.

use crate::sweep::list;
use anyhow::{Context, Result};
use http::StatusCode;
use serde_json::json;
use tollgate_api::kind::Kind;
use tollgate_api::names::annotation::SUSPENDED;
use tollgate_api::view::meta::{Head, Meta};
use tollgate_core::settings::Suspension;
use tollgate_kube::{Cluster, Patch};

const ATTEMPTS: usize = 10;

/// Every `AAQ`. The oldest, which is the one that Tollgate obeys, comes first.
pub async fn installations(cluster: &Cluster) -> Result<Vec<Meta>> {
    let mut all: Vec<Meta> =
        list::<Head>(cluster, Kind::AAQ, "", "").await?.into_iter().map(|aaq| aaq.metadata).collect();
    all.sort_by_key(|aaq| (aaq.created(), aaq.name.clone()));
    Ok(all)
}

/// Returns the suspension before and after, or `None` if there is no `AAQ`.
/// The write is conditional, so two administrators do not undo each other.
pub async fn change(
    cluster: &Cluster,
    change: impl Fn(&Suspension) -> Result<Suspension>,
) -> Result<Option<(Suspension, Suspension)>> {
    let mut attempt = 0;
    loop {
        let Some(aaq) = installations(cluster).await?.into_iter().next() else { return Ok(None) };
        let before = Suspension::read(aaq.annotation(SUSPENDED));
        let after = change(&before)?;
        if after == before {
            return Ok(Some((before, after)));
        }
        let metadata = json!({"resourceVersion": aaq.resource_version, "annotations": {SUSPENDED: after.written()}});
        match cluster.patch(&Kind::AAQ.path("", &aaq.name), Patch::Merge, &json!({"metadata": metadata})).await {
            Err(error) if error.is(StatusCode::CONFLICT) && attempt < ATTEMPTS => attempt += 1,
            written => return written.map(|()| Some((before, after))).context("cannot annotate the AAQ resource"),
        }
    }
}
