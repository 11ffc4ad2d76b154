//! The kinds by which teams share a cluster.

use super::quota::{Amounts, Report};
use super::{Condition, ResourceList};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One node of a tree of quotas.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tollgate.dev",
    version = "v1alpha1",
    kind = "SharedQuota",
    doc = "A node in a tree of quotas. It may be guaranteed a share, and lends what it does not use.",
    shortname = "shq",
    shortname = "shqs",
    status = "SharedQuotaStatus",
    printcolumn = r#"{"name":"Parent","type":"string","jsonPath":".spec.parent"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Enforced","type":"string","jsonPath":".status.conditions[?(@.type==\"Enforced\")].status"}"#,
    printcolumn = r#"{"name":"Used/Limit","type":"string","jsonPath":".status.summary"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct SharedQuotaSpec {
    /// The SharedQuota above it. A root has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// Selects among the namespaces of the nearest ancestor that has a selector. With none, it has only its children's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// Never passed, by it and all below it together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hard: Option<ResourceList>,
    /// Always there for it. While it lies idle, reclaimable work of other nodes may use it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guaranteed: Option<ResourceList>,
    /// A limit for each of its namespaces alone, unless a quota in that namespace names the resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub each_namespace: Option<ResourceList>,
    /// Its part of the room that is guaranteed to nobody, beside its siblings. From 1 to 1000, and by default 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SharedQuotaStatus {
    #[serde(flatten)]
    pub amounts: Amounts,
    /// What it uses beyond its guarantee.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub borrowed: Option<ResourceList>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    #[serde(flatten)]
    pub report: Report,
}

/// The limits in force at one node.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Level {
    pub name: String,
    pub hard: ResourceList,
    pub guaranteed: ResourceList,
    pub each_namespace: ResourceList,
    /// It holds and refuses nothing.
    pub audit: bool,
}

/// What is added to which quota, and for how long.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tollgate.dev",
    version = "v1alpha1",
    kind = "Grant",
    doc = "Raises a quota's limits for a time, and leaves the quota itself as it is.",
    status = "GrantStatus",
    printcolumn = r#"{"name":"Namespace","type":"string","jsonPath":".spec.quota.namespace"}"#,
    printcolumn = r#"{"name":"Quota","type":"string","jsonPath":".spec.quota.name"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Until","type":"string","jsonPath":".spec.until"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".spec.reason"}"#
)]
pub struct GrantSpec {
    pub quota: QuotaReference,
    /// Added to the hard limits that the quota already has.
    pub extra: ResourceList,
    /// When it starts. By default, at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub from: Option<String>,
    /// When it ends. That lowers the limits, and stops nothing.
    #[schemars(extend("format" = "date-time"))]
    pub until: String,
    /// Why it was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// The quota that is raised.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QuotaReference {
    /// ApplicationAwareResourceQuota, ApplicationAwareClusterResourceQuota or SharedQuota.
    pub kind: String,
    /// Only for the first of those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GrantStatus {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready. Its reason is Active or Scheduled, or says why the grant has no effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Vec<Condition>>,
}
