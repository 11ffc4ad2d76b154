//! Settings that AAQ does not have. They live apart because the HyperConverged operator overwrites the `AAQ`.

use super::{QuantityText, ResourceList};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Tollgate's own settings.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tollgate.dev",
    version = "v1alpha1",
    kind = "TollgateConfig",
    doc = "Optional settings for Tollgate. It must be named tollgate."
)]
pub struct TollgateConfigSpec {
    /// The users whose objects earn a discount.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trusted: Option<Trusted>,
    /// Bounds on the CDI workers that are free.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workers: Option<Workers>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claims: Option<Claims>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<Queue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reclaim: Option<Reclaim>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<UsageRecords>,
}

/// The records that `tollgate usage` reports from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UsageRecords {
    /// How long they are kept, up to 120. By default 13. With 0 none are written, and none are deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_months: Option<i64>,
}

/// How borrowed room is taken back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reclaim {
    /// Work that is younger than this is not evicted yet. Up to 24h, and by default 1m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minimum_run: Option<String>,
    /// The longest that a disruption budget or a grace period can delay an eviction. From 1s to 24h, and by default 2m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patience: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Queue {
    /// The longest that a pod's room is kept for its replacement, up to 24h. By default 2m, and 0s keeps none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_room_for: Option<String>,
    /// The priority classes that count in the queue. By default those with a value under 1000000000.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_classes: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trusted {
    /// By default the service account kubevirt-controller in namespace kubevirt and in Tollgate's own, and the accounts in the ClusterRoleBinding kubevirt-controller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubevirt: Option<Vec<String>>,
    /// By default the service account cdi-sa in namespace cdi and in Tollgate's own, and the accounts in the ClusterRoleBinding cdi-sa.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cdi: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Workers {
    /// The most disks of one namespace whose unfinished workers are free. By default 10.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_per_namespace: Option<i32>,
    /// The most that a free worker may ask for, as a whole pod. By default what the CDIConfig gives workers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<WorkerResources>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WorkerResources {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests: Option<ResourceList>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<ResourceList>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Claims {
    /// Whether labelled claims get their class, modes and size filled in. By default Enabled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rendering: Option<Rendering>,
    /// What happens to the delete of a claim that is in use. By default Postpone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protection: Option<Protection>,
    /// What happens to a pod that reaches a hostPath volume through a claim. By default Warn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_path: Option<HostPath>,
    /// Overrides for storage classes that have no StorageProfile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profiles: Option<Vec<ProfileOverride>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Rendering {
    Enabled,
    Disabled,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Protection {
    Warn,
    Off,
    Postpone,
    Refuse,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum HostPath {
    Warn,
    Allow,
    Hold,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProfileOverride {
    pub storage_class: String,
    /// What the class supports, best first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim_property_sets: Option<Vec<PropertySet>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minimum_size: Option<QuantityText>,
    /// A fraction such as "0.06", for where no CDIConfig gives one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filesystem_overhead: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PropertySet {
    pub access_modes: Vec<String>,
    /// Block or Filesystem.
    pub volume_mode: String,
}
