//! Our webhook configurations, changed directly.

use crate::inventory::{Installed, webhook_configurations};
use crate::sweep::{Pass, until_done};
use anyhow::{Context, Result};
use serde::de::IgnoredAny;
use tollgate_api::kind::Kind;
use tollgate_api::names;
use tollgate_api::webhooks::configuration::Configuration;
use tollgate_core::settings::Suspension;
use tollgate_kube::Cluster;

async fn read(cluster: &Cluster, kind: Kind, name: &str) -> Result<Option<Configuration>> {
    cluster.get_opt(&kind.path("", name)).await.with_context(|| format!("cannot read {} {name}", kind.kind))
}

/// The configuration as `suspension` would have it, if that differs.
fn amended(live: Configuration, suspension: &Suspension) -> Option<Configuration> {
    let mut wanted = live.clone();
    wanted.open(suspension);
    (wanted != live).then_some(wanted)
}

/// Returns how many configurations were not open yet.
pub async fn open(cluster: &Cluster, suspension: &Suspension) -> Result<usize> {
    until_done("open", || async {
        let mut writes = Vec::new();
        for Installed { kind, name, .. } in webhook_configurations() {
            if let Some(wanted) = read(cluster, kind, name).await?.and_then(|live| amended(live, suspension)) {
                let write = async move { cluster.replace::<IgnoredAny>(&kind.path("", name), &wanted).await.map(drop) };
                writes.push((format!("{} {name}", kind.kind), write));
            }
        }
        Ok(Pass::of(writes).await)
    })
    .await
}

/// Whether the webhooks are registered, and open only where `suspension` says.
pub async fn are_as_for(cluster: &Cluster, suspension: &Suspension) -> Result<bool> {
    for Installed { kind, name, .. } in webhook_configurations() {
        // Rendering may be switched off.
        let live = read(cluster, kind, name).await?;
        if live.map_or(name != names::RENDER_WEBHOOKS, |live| amended(live, suspension).is_some()) {
            return Ok(false);
        }
    }
    Ok(true)
}
