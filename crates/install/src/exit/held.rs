//! What Tollgate has derived from its users' quotas, and written in them.

use crate::suspend::quotas;
use crate::sweep::{Pass, describe, list, until_done};
use anyhow::Result;
use serde_json::Value;
use serde_json::json;
use tollgate_api::kind::Kind;
use tollgate_api::names::COUNTING_LABELS;
use tollgate_api::names::MANAGED_LABEL;
use tollgate_api::view::meta::{Head, Meta};
use tollgate_kube::Cluster;
use tollgate_kube::Patch;

/// The kinds of which the controller makes objects for a quota.
pub const DERIVED: [Kind; 3] = [Kind::NATIVE_QUOTA, Kind::OPENSHIFT_QUOTA, Kind::QUOTA_COPY];

const UNINSTALLED: &str = "Uninstalled";
const NOT_ENFORCED: &str =
    "Tollgate has been removed, so nothing counts or enforces this quota until it is installed again";

/// The managed quotas and the copies. They go by label and name, since a restore may have dropped their owners.
pub async fn derived(cluster: &Cluster) -> Result<Vec<(Kind, Meta)>> {
    let (mut all, labelled) = (Vec::new(), format!("labelSelector={MANAGED_LABEL}%3Dtrue"));
    for kind in DERIVED {
        let found = list::<Head>(cluster, kind, "", &labelled).await?.into_iter().map(|head| head.metadata);
        let is_ours =
            |meta: &Meta| kind == Kind::QUOTA_COPY || meta.name.contains("-non-schedulable-resources-managed-");
        all.extend(found.filter(|meta| is_ours(meta) && !meta.is_deleting()).map(|meta| (kind, meta)));
    }
    Ok(all)
}

/// A managed quota would go on enforcing limits that nothing keeps up to date.
pub async fn clear_derived(cluster: &Cluster) -> Result<usize> {
    let write =
        |(kind, meta): (Kind, Meta)| (describe(kind, &meta), async move { cluster.delete(kind, &meta.id()).await });
    until_done("delete", || async {
        let writes = derived(cluster).await?.into_iter().map(write).collect();
        Ok(Pass::of(writes).await)
    })
    .await
}

/// Leaves each quota no figures to go stale, and a condition that says why.
pub async fn mark_quotas(cluster: &Cluster) -> Result<usize> {
    until_done("write the status of", || async {
        let silent = quotas::all(cluster).await?.into_iter().filter(|quota| !quota.says(UNINSTALLED));
        let writes = silent.map(|quota| quota.write(cluster, Value::Null, (UNINSTALLED, NOT_ENFORCED))).collect();
        Ok(Pass::of(writes).await)
    })
    .await
}

/// Takes off the labels by which the webhooks select namespaces.
pub async fn unlabel_namespaces(cluster: &Cluster) -> Result<()> {
    for label in COUNTING_LABELS {
        let write = |Head { metadata }| {
            let (path, patch) =
                (Kind::NAMESPACE.path("", &metadata.name), json!({"metadata": {"labels": {label: null}}}));
            (describe(Kind::NAMESPACE, &metadata), async move { cluster.patch(&path, Patch::Merge, &patch).await })
        };
        until_done("unlabel", || async {
            let labelled = list(cluster, Kind::NAMESPACE, "", &format!("labelSelector={label}")).await?;
            Ok(Pass::of(labelled.into_iter().map(write).collect()).await)
        })
        .await?;
    }
    Ok(())
}
