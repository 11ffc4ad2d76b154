//! Names in the `AAQ`'s status who is trusted. The operator writes the rest of that status.

use crate::cluster::{Kind, Patch};
use crate::state::State;
use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;
use tollgate_api::crd::aaq::{AaqStatus, TrustedUsers};
use tollgate_api::view::meta::Meta;

#[derive(Clone, Deserialize)]
pub struct AaqReport {
    metadata: Meta,
    status: Option<AaqStatus>,
}

pub(super) async fn publish(state: &State) -> Result<()> {
    let config = state.config.read().clone();
    let trusted = TrustedUsers { kubevirt: config.trusted_kubevirt.users(), cdi: config.trusted_cdi.users() };
    let is_stale = |aaq: &AaqReport| aaq.status.as_ref().and_then(|status| status.trusted.as_ref()) != Some(&trusted);
    let Some(aaq) = state.registration.aaq().filter(is_stale) else { return Ok(()) };
    let (path, patch) = (Kind::AAQ.path("", &aaq.metadata.name), json!({"status": {"trusted": trusted}}));
    match state.cluster.patch(&format!("{path}/status"), Patch::Merge, &patch).await {
        Err(error) if error.is_outdated() => Ok(()),
        outcome => outcome.context("cannot write the AAQ's status"),
    }
}
