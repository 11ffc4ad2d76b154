//! AAQ makes the `AAQ` the owner of the quota CRDs, so that deleting it deletes every quota.

use super::aaq;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use tollgate_service::cluster::{Cluster, Kind, Patch};

/// AAQ's operator may still be writing the same CRDs.
const ATTEMPTS: usize = 5;

pub(super) fn names() -> [String; 3] {
    [Kind::QUOTA, Kind::CLUSTER_QUOTA, Kind::QUOTA_COPY].map(|kind| format!("{}.{}", kind.plural, kind.group))
}

/// Comes first in every pass of the operator, even one that finds the `AAQ` being deleted.
pub async fn disown_definitions(cluster: &Cluster) -> Result<()> {
    for name in names() {
        disown(cluster, &name).await.with_context(|| format!("cannot take the AAQ off the owners of CRD {name}"))?;
    }
    Ok(())
}

async fn disown(cluster: &Cluster, name: &str) -> Result<()> {
    let mut attempts = 1..ATTEMPTS;
    while let Some(definition) = aaq::read::<Value>(cluster, Kind::CRD, "", name).await? {
        let meta = &definition["metadata"];
        let owners = meta["ownerReferences"].as_array().into_iter().flatten();
        let (dropped, kept): (Vec<_>, Vec<_>) = owners.partition(|owner| owner["kind"] == Kind::AAQ.kind);
        if dropped.is_empty() {
            break;
        }
        tracing::info!(name, "taking the AAQ off the owners of a CRD");
        let patch = json!({"metadata": {"resourceVersion": meta["resourceVersion"], "ownerReferences": kept}});
        match cluster.patch(&Kind::CRD.path("", name), Patch::Merge, &patch).await {
            Err(error) if error.is_outdated() && attempts.next().is_some() => {}
            outcome => return Ok(outcome?),
        }
    }
    Ok(())
}
