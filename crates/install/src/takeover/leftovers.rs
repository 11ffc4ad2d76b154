//! What AAQ has and Tollgate does not.

use super::aaq;
use super::aaq::SERVER;
use crate::inventory::Installed;
use crate::monitoring::{PROMETHEUS_RULE, SERVICE_MONITOR};
use anyhow::{Context, Result};
use futures::future::try_join_all;
use tollgate_api::kind::Kind;
use tollgate_api::view::meta::{Head, Meta};
use tollgate_kube::Cluster;

const fn inside(kind: Kind, name: &'static str) -> Installed {
    Installed { kind, name, namespaced: true }
}

const fn outside(kind: Kind, name: &'static str) -> Installed {
    Installed { kind, name, namespaced: false }
}

/// The server comes last, so that its going shows that the takeover is over.
pub(super) const ALL: [Installed; 14] = [
    // Its objects, one for each namespace, go with it.
    outside(Kind::CRD, "aaqjobqueueconfigs.aaq.kubevirt.io"),
    // It lets the controller's account, which is now ours, run privileged pods.
    outside(Kind::SECURITY_CONSTRAINTS, "application-aware-quota"),
    inside(Kind::CONFIG_MAP, "aaq-config"),
    inside(Kind::SERVICE, "aaq-prometheus-metrics"),
    inside(Kind::ROLE, "aaq-monitoring"),
    inside(Kind::ROLE_BINDING, "aaq-monitoring"),
    inside(SERVICE_MONITOR, "service-monitor-aaq"),
    inside(PROMETHEUS_RULE, "prometheus-aaq-rules"),
    inside(Kind::ROLE, SERVER),
    inside(Kind::ROLE_BINDING, SERVER),
    outside(Kind::CLUSTER_ROLE, SERVER),
    outside(Kind::CLUSTER_ROLE_BINDING, SERVER),
    inside(Kind::SERVICE_ACCOUNT, SERVER),
    inside(Kind::DEPLOYMENT, SERVER),
];

/// Those that exist. A namesake that AAQ has not labelled is someone else's.
pub(super) async fn find(cluster: &Cluster, namespace: &str) -> Result<Vec<(Kind, Meta)>> {
    let found = try_join_all(ALL.map(|Installed { kind, name, namespaced }| async move {
        let head: Option<Head> = aaq::read(cluster, kind, if namespaced { namespace } else { "" }, name).await?;
        let meta = head.map(|head| head.metadata).filter(|meta| aaq::has_labelled(meta) && !meta.is_deleting());
        anyhow::Ok(meta.map(|meta| (kind, meta)))
    }));
    Ok(found.await?.into_iter().flatten().collect())
}

/// Comes once our webhooks are registered. It writes nothing when nothing is left.
pub async fn remove_leftovers(cluster: &Cluster, namespace: &str) -> Result<()> {
    for (kind, meta) in find(cluster, namespace).await? {
        tracing::info!(kind = kind.kind, name = %meta.name, "removing what AAQ left");
        let deleted = cluster.delete(kind, &meta.id()).await;
        deleted.with_context(|| format!("cannot delete AAQ's {} {}", kind.kind, meta.name))?;
    }
    Ok(())
}
