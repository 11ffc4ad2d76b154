//! Where Tollgate is installed, and whether it runs.

use anyhow::{Context, Result};
use k8s_openapi::api::coordination::v1::Lease;
use serde_json::Value;
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tollgate_api::kind::Kind;
use tollgate_api::names;
use tollgate_core::election::timing::RENEW_EVERY;
use tollgate_kube::Cluster;

const POLL: Duration = Duration::from_millis(200);

/// Tollgate's namespace, if anything tells. It is read from cluster-wide objects only, since a tenant could imitate any other.
pub async fn namespace(cluster: &Cluster) -> Result<Option<String>> {
    let clues = [
        (Kind::CLUSTER_ROLE_BINDING, names::OPERATOR, "/subjects/0/namespace"),
        (Kind::VALIDATING, names::VALIDATING_WEBHOOKS, "/webhooks/0/clientConfig/service/namespace"),
        (Kind::FLOW_SCHEMA, names::FLOW_SCHEMA, "/spec/rules/0/resourceRules/0/namespaces/0"),
    ];
    for (kind, name, field) in clues {
        let object = cluster.get_opt::<Value>(&kind.path("", name)).await;
        let object = object.with_context(|| format!("cannot read {} {name} at {}", kind.kind, cluster.url))?;
        if let Some(namespace) = object.as_ref().and_then(|object| object.pointer(field)?.as_str()) {
            return Ok(Some(namespace.into()));
        }
    }
    Ok(None)
}

/// The replica that holds the Lease, if it is seen to renew it. A dead one's name stays there, and clocks may differ.
pub async fn leader(cluster: &Cluster, namespace: &str) -> Result<Option<String>> {
    let (path, deadline) = (Kind::LEASE.path(namespace, names::LEASE), Instant::now() + RENEW_EVERY * 5 / 2);
    let mut first = None;
    loop {
        let lease: Lease = cluster.get_opt(&path).await.context("cannot read the Lease")?.unwrap_or_default();
        let holder = lease.spec.and_then(|spec| spec.holder_identity).filter(|holder| !holder.is_empty());
        let version = lease.metadata.resource_version;
        if holder.is_none() || *first.get_or_insert(version.clone()) != version {
            return Ok(holder);
        }
        if Instant::now() >= deadline {
            return Ok(None);
        }
        sleep(POLL).await;
    }
}
