//! The objects that make up an installation.

use crate::inventory;
use crate::inventory::Installed;
use crate::monitoring;
use crate::sweep::{Pass, list, until_done};
use anyhow::{Context, Result};
use std::fmt;
use tollgate_api::kind::Kind;
use tollgate_api::names;
use tollgate_api::names::MANAGED_LABEL;
use tollgate_api::view::meta::{Head, Meta};
use tollgate_kube::Cluster;

/// One object, which may or may not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl Part {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }

    pub(super) fn path(&self) -> String {
        self.kind.path(&self.namespace, &self.name)
    }

    pub(super) async fn read(&self, cluster: &Cluster) -> Result<Option<Meta>> {
        let head = cluster.get_opt::<Head>(&self.path()).await.with_context(|| format!("cannot read {self}"))?;
        Ok(head.map(|head| head.metadata))
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{separator}{}", self.kind.kind, self.namespace, self.name)
    }
}

fn within(namespace: &str, all: impl IntoIterator<Item = Installed>) -> Vec<Part> {
    all.into_iter().map(|one| Part::new(one.kind, if one.namespaced { namespace } else { "" }, one.name)).collect()
}

pub fn configurations() -> Vec<Part> {
    within("", inventory::webhook_configurations())
}

/// All but the webhook configurations, the `AAQ`, the key and the CRDs.
pub async fn machinery(cluster: &Cluster, namespace: &str) -> Result<Vec<Part>> {
    let mut parts = within(namespace, [inventory::applied(), inventory::operated(), inventory::kept()].concat());
    parts.retain(|part| part.name != names::KEYS_SECRET);
    // These are wherever Prometheus is. A namesake with the label is taken for ours.
    let ours = format!("fieldSelector=metadata.name%3Dtollgate&labelSelector={MANAGED_LABEL}%3Dtrue");
    for kind in [monitoring::SERVICE_MONITOR, monitoring::PROMETHEUS_RULE] {
        let found = list::<Head>(cluster, kind, "", &ours).await?;
        parts.extend(found.iter().map(|head| Part::new(kind, &head.metadata.namespace, &head.metadata.name)));
    }
    Ok(parts)
}

/// The CRDs, with which the users' quotas and settings go.
pub fn definitions() -> Vec<Part> {
    let names = tollgate_api::crd::definitions().into_iter().filter_map(|crd| crd.metadata.name);
    names.map(|name| Part::new(Kind::CRD, "", &name)).collect()
}

/// Those that exist.
pub async fn present(cluster: &Cluster, parts: &[Part]) -> Result<Vec<(Part, Meta)>> {
    let reads: Vec<_> = parts.iter().map(|part| part.read(cluster)).collect();
    let found = futures::future::try_join_all(reads).await?;
    Ok(parts.iter().cloned().zip(found).filter_map(|(part, meta)| Some((part, meta?))).collect())
}

/// Returns how many were there to delete.
pub async fn delete(cluster: &Cluster, parts: &[Part]) -> Result<usize> {
    let write =
        |(part, meta): (Part, Meta)| (part.to_string(), async move { cluster.delete(part.kind, &meta.id()).await });
    until_done("delete", || async {
        let mut live = present(cluster, parts).await?;
        live.retain(|(_, meta)| !meta.is_deleting());
        let writes = live.into_iter().map(write).collect();
        Ok(Pass::of(writes).await)
    })
    .await
}
