//! What AAQ has and Tollgate does not.

use super::aaq::{self, CLUSTER_BINDING, DEPLOYMENT, RBAC, SERVER, kind};
use anyhow::{Context, Result};
use futures::future::try_join_all;
use tollgate_api::view::meta::{Head, Meta};
use tollgate_service::cluster::{Cluster, Kind};

const ROLE: Kind = kind(RBAC, "Role", "roles");
const BINDING: Kind = kind(RBAC, "RoleBinding", "rolebindings");
const MONITORING: &str = "monitoring.coreos.com";

#[derive(Clone, Copy)]
pub(super) struct Leftover {
    pub kind: Kind,
    pub name: &'static str,
    pub namespaced: bool,
}

const fn inside(kind: Kind, name: &'static str) -> Leftover {
    Leftover { kind, name, namespaced: true }
}

const fn outside(kind: Kind, name: &'static str) -> Leftover {
    Leftover { kind, name, namespaced: false }
}

pub(super) const ALL: [Leftover; 14] = [
    inside(DEPLOYMENT, SERVER),
    inside(kind("", "ServiceAccount", "serviceaccounts"), SERVER),
    inside(ROLE, SERVER),
    inside(BINDING, SERVER),
    outside(Kind::CLUSTER_ROLE, SERVER),
    outside(CLUSTER_BINDING, SERVER),
    // Its objects, one for each namespace, go with it.
    outside(Kind::CRD, "aaqjobqueueconfigs.aaq.kubevirt.io"),
    inside(Kind::CONFIG_MAP, "aaq-config"),
    inside(Kind::LEASE, "aaq-operator-leader-election-helper"),
    inside(kind("", "Service", "services"), "aaq-prometheus-metrics"),
    inside(ROLE, "aaq-monitoring"),
    inside(BINDING, "aaq-monitoring"),
    inside(kind(MONITORING, "ServiceMonitor", "servicemonitors"), "service-monitor-aaq"),
    inside(kind(MONITORING, "PrometheusRule", "prometheusrules"), "prometheus-aaq-rules"),
];

/// Those that exist. A namesake that AAQ has not labelled is someone else's.
pub(super) async fn find(cluster: &Cluster, namespace: &str) -> Result<Vec<(Kind, Meta)>> {
    let found = try_join_all(ALL.map(|Leftover { kind, name, namespaced }| async move {
        let head: Option<Head> = aaq::read(cluster, kind, if namespaced { namespace } else { "" }, name).await?;
        let is_aaqs = |meta: &Meta| aaq::has_labelled(meta) || [Kind::LEASE, Kind::CRD].contains(&kind);
        let meta = head.map(|head| head.metadata).filter(|meta| is_aaqs(meta) && !meta.is_deleting());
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
