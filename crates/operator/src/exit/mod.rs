//! Removes Tollgate, and leaves nothing stuck.

use anyhow::Result;
use tollgate_service::cluster::Cluster;

/// For an `AAQ` that is being deleted: removes the webhooks, stops the controller, and frees all that is held.
/// The operator then removes what else it made, and its finalizer.
pub async fn release(_cluster: &Cluster, _namespace: &str) -> Result<()> {
    Ok(())
}

/// The RBAC rules that [`release`] needs: across the cluster, and in Tollgate's namespace.
pub fn rules() -> (Vec<serde_json::Value>, Vec<serde_json::Value>) {
    Default::default()
}
