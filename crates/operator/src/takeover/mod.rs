//! Adopts what an AAQ installation leaves.

use anyhow::Result;
use tollgate_service::cluster::Cluster;

/// Comes first in every pass of the operator, even one that finds the `AAQ` being deleted.
pub async fn disown_definitions(_cluster: &Cluster) -> Result<()> {
    Ok(())
}

/// Comes before the controller's Deployment is written. `false` means not yet: ask again shortly.
pub async fn make_way(_cluster: &Cluster, _namespace: &str) -> Result<bool> {
    Ok(true)
}

/// Comes once our webhooks are registered. It writes nothing when nothing is left.
pub async fn remove_leftovers(_cluster: &Cluster, _namespace: &str) -> Result<()> {
    Ok(())
}

/// The RBAC rules that the above need: across the cluster, and in Tollgate's namespace.
pub fn rules() -> (Vec<serde_json::Value>, Vec<serde_json::Value>) {
    Default::default()
}
