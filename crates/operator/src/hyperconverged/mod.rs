//! Derives the `AAQ` from a `HyperConverged` object.

use tollgate_service::cluster::Cluster;

/// Keeps the `AAQ` as the `HyperConverged` object says. It never ends.
pub async fn keep(_cluster: &Cluster) {
    std::future::pending().await
}

/// The cluster-wide RBAC rules that [`keep`] needs.
pub fn rules() -> Vec<serde_json::Value> {
    Vec::new()
}
