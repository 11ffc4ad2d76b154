//! AAQ makes the `AAQ` the owner of the quota CRDs, so that deleting it deletes every quota.

use super::aaq;
use crate::objects;
use anyhow::{Context, Result};
use kube::core::PartialObjectMeta;
use tollgate_api::kind::Kind;
use tollgate_kube::Cluster;

/// AAQ's operator may still be writing the same CRDs.
const ATTEMPTS: usize = 5;

pub(super) fn names() -> [String; 3] {
    [Kind::QUOTA, Kind::CLUSTER_QUOTA, Kind::QUOTA_COPY].map(|kind| kind.definition())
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
    while let Some(definition) = aaq::read::<PartialObjectMeta>(cluster, Kind::CRD, "", name).await? {
        match objects::disown(cluster, Kind::CRD, &definition.metadata).await {
            Err(error) if error.is_outdated() && attempts.next().is_some() => {}
            outcome => return Ok(outcome.map(drop)?),
        }
    }
    Ok(())
}
