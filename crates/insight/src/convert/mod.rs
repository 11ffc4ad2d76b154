//! Makes quotas of ours from native ones, and native ones from ours. It only works out what to apply.

mod adopt;
mod leave;
mod usage;

pub use adopt::adopt;
pub use leave::leave;

use crate::world::World;
use serde::Serialize;
use std::collections::BTreeMap;
use tollgate_api::crd::quota::{ClusterQuotaSpec, NamespaceSelector, QuotaSpec};
use tollgate_api::kind::Kind;
use tollgate_api::view::meta::Meta;
use tollgate_core::limits::quota::QuotaKey;
use tollgate_core::{Amount, Name, Resource};

/// Labels by which another program knows its own objects. On a copy, they would have it pruned or taken over.
const OWNERS_LABELS: [&str; 10] = [
    "argoproj.io",
    "app.kubernetes.io/instance",
    "applyset.kubernetes.io",
    "hnc.x-k8s.io",
    "cattle.io",
    "capsule.clastix.io",
    "projectcapsule.dev",
    "toolkit.fluxcd.io",
    "helm.sh",
    "app.kubernetes.io/managed-by",
];

/// What is converted.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    /// It has the quotas and the settings.
    pub declared: &'a World,
    /// It has the pods and claims.
    pub running: &'a World,
    /// Whether ClusterResourceQuotas are served. `None` for files.
    pub is_openshift: Option<bool>,
    /// Any namespace could get a VM.
    pub has_kubevirt: bool,
}

#[derive(Debug, Default)]
pub struct Conversion {
    pub manifests: Vec<Manifest>,
    pub warnings: Vec<String>,
    /// What would differ, a sentence each.
    pub differences: Vec<String>,
    pub usage: Vec<Comparison>,
    /// In order, each with its commands.
    pub steps: Vec<(String, Vec<String>)>,
}

/// Today's usage under one limit.
#[derive(Debug)]
pub struct Comparison {
    pub quota: QuotaKey,
    pub resource: Resource,
    /// `None` where native quota has no such resource.
    pub native: Option<Amount>,
    pub ours: Option<Amount>,
    pub hard: Amount,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    api_version: String,
    kind: &'static str,
    metadata: Metadata,
    spec: Spec,
}

#[derive(Debug, Serialize)]
struct Metadata {
    name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<Name>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<Name, Name>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    annotations: BTreeMap<&'static str, &'static str>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
enum Spec {
    Namespaced(QuotaSpec),
    Cluster(ClusterQuotaSpec),
}

impl Manifest {
    fn new(key: &QuotaKey, from: &Meta, quota: QuotaSpec, selector: Option<NamespaceSelector>) -> Self {
        let (kind, mut labels) = (Kind::from(key.kind), from.labels.clone());
        labels.retain(|key, _| !OWNERS_LABELS.iter().any(|owner| key.contains(owner)));
        Self {
            api_version: kind.api_version(),
            kind: kind.kind,
            metadata: Metadata {
                name: key.name.clone(),
                namespace: key.namespace.clone(),
                labels,
                annotations: BTreeMap::new(),
            },
            spec: match selector.filter(|_| key.namespace.is_none()) {
                Some(selector) => Spec::Cluster(ClusterQuotaSpec { selector, quota }),
                None => Spec::Namespaced(quota),
            },
        }
    }
}

impl Conversion {
    fn differs(&mut self, sentence: &str) {
        if !self.differences.iter().any(|known| known == sentence) {
            self.differences.push(sentence.into());
        }
    }

    fn step(&mut self, words: &str, commands: impl IntoIterator<Item = String>) {
        self.steps.push((words.into(), commands.into_iter().collect()));
    }
}
