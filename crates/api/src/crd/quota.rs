//! AAQ's three kinds of quota.

use super::sharing::Level;
use super::{Condition, ResourceList};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Limits, and the objects that they apply to.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "aaq.kubevirt.io",
    version = "v1alpha1",
    kind = "ApplicationAwareResourceQuota",
    root = "NamespaceQuota",
    doc = "Limits what a namespace consumes. A pod that does not fit waits.",
    namespaced,
    shortname = "arq",
    shortname = "arqs",
    status = "QuotaStatus",
    printcolumn = r#"{"name":"Enforced","type":"string","jsonPath":".status.conditions[?(@.type==\"Enforced\")].status"}"#,
    printcolumn = r#"{"name":"Used/Limit","type":"string","jsonPath":".status.summary"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct QuotaSpec {
    /// The limit for each resource, named as in a ResourceQuota, or cpu/vmi, memory/vmi or instances/vmi.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hard: Option<ResourceList>,
    /// Scopes that an object must all match to be counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scopes: Option<Vec<String>>,
    /// Further scopes that an object must all match, with operators and values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope_selector: Option<ScopeSelector>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct ScopeSelector {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub match_expressions: Option<Vec<ScopeExpression>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScopeExpression {
    pub scope_name: String,
    /// In, NotIn, Exists or DoesNotExist.
    pub operator: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Amounts {
    /// The limits in force.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hard: Option<ResourceList>,
    /// What is in use under each limit. Waiting pods are not counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used: Option<ResourceList>,
}

impl Amounts {
    /// What is used under the limit of this name.
    pub fn used_of(&self, name: &str) -> Option<tollgate_core::Amount> {
        self.used.as_ref()?.get(name)?.text().parse().ok()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct KeptFor {
    pub namespace: String,
    /// Such as deployment/web.
    pub workload: String,
    pub amounts: ResourceList,
    /// When the last of it is freed, unless a pod takes it first.
    pub until: String,
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Granted {
    /// That of the Grant.
    pub name: String,
    pub extra: ResourceList,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    pub until: String,
}

/// What every kind of quota says about itself.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// Used and limit for each resource, on one line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// What CDI's workers and helper claims use besides, free of charge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waived: Option<ResourceList>,
    /// What is kept besides for writes that were let in and have not arrived. It is freed within 40 s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserved: Option<ResourceList>,
    /// What is kept besides for pods that replace others, and for groups that are being released.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept: Option<ResourceList>,
    /// The workloads that it is kept for, 50 at most.
    #[serde(skip_serializing_if = "Option::is_none", rename = "keptFor")]
    pub kept_for: Option<Vec<KeptFor>>,
    /// The grants that have not ended, 50 at most. The limits in force include those that have started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grants: Option<Vec<Granted>>,
    /// Enforced, Chargeable, Exclusive, Bounded, WithinLimits and Proven. One that is False says what defeats the quota.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Vec<Condition>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QuotaStatus {
    #[serde(flatten)]
    pub amounts: Amounts,
    #[serde(flatten)]
    pub report: Report,
}

/// Limits, and the namespaces that share them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "aaq.kubevirt.io",
    version = "v1alpha1",
    kind = "ApplicationAwareClusterResourceQuota",
    root = "ClusterQuota",
    doc = "Limits what several namespaces consume together.",
    shortname = "acrq",
    shortname = "acrqs",
    status = "ClusterQuotaStatus",
    printcolumn = r#"{"name":"Enforced","type":"string","jsonPath":".status.conditions[?(@.type==\"Enforced\")].status"}"#,
    printcolumn = r#"{"name":"Used/Limit","type":"string","jsonPath":".status.summary"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
pub struct ClusterQuotaSpec {
    pub quota: QuotaSpec,
    pub selector: NamespaceSelector,
}

/// A namespace must match both the labels and the annotations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NamespaceSelector {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<LabelSelector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotations: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct ClusterQuotaStatus {
    pub total: Amounts,
    /// Each selected namespace's part, unless `trimmed` says otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<Vec<NamespaceAmounts>>,
    /// What this status leaves out, if anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trimmed: Option<String>,
    /// Only in the copy of a SharedQuota: the nodes from the root of its tree down to itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub levels: Option<Vec<Level>>,
    #[serde(flatten)]
    pub report: Report,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct NamespaceAmounts {
    pub namespace: String,
    pub status: Amounts,
}

/// The spec of the cluster quota of the same name.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "aaq.kubevirt.io",
    version = "v1alpha1",
    kind = "ApplicationAwareAppliedClusterResourceQuota",
    root = "AppliedClusterQuota",
    doc = "A copy of a cluster quota or a SharedQuota in a namespace that it selects, for tenants to read.",
    namespaced,
    shortname = "aacrq",
    shortname = "aacrqs",
    status = "ClusterQuotaStatus",
    printcolumn = r#"{"name":"Used/Limit","type":"string","jsonPath":".status.summary"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
pub struct AppliedClusterQuotaSpec {
    #[serde(flatten)]
    pub spec: ClusterQuotaSpec,
}
