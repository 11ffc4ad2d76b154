//! The `AAQ` resource, which describes the installation.

use super::Condition;
use k8s_openapi::api::core::v1::{Affinity, Container, Toleration};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

/// How Tollgate is installed, and how it prices VMs.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "aaq.kubevirt.io",
    version = "v1alpha1",
    kind = "AAQ",
    root = "Aaq",
    plural = "aaqs",
    doc = "The installation of Tollgate. A cluster has one.",
    shortname = "aaq",
    shortname = "aaqs",
    status = "AaqStatus",
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct AaqSpec {
    /// The namespaces to gate. Unset: those with the label application-aware-quota/enable-gating. Empty: all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub configuration: Option<Configuration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert_config: Option<CertConfig>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_pull_policy: Option<PullPolicy>,
    /// Where Tollgate's own pods run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub infra: Option<Placement>,
    /// Kept for compatibility. It places nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<Placement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_class: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls_security_profile: Option<TlsProfile>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Configuration {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vmi_calculator_configuration: Option<VmiCalculator>,
    /// Whether cluster quotas are enforced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_application_aware_cluster_resource_quota: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = RecursiveTransform(allow_nameless_references))]
    pub sidecar_evaluators: Option<Vec<Container>>,
}

/// k8s-openapi requires the name in these references, which Kubernetes and AAQ default to empty.
fn allow_nameless_references(schema: &mut Schema) {
    for reference in ["configMapKeyRef", "secretKeyRef", "configMapRef", "secretRef"] {
        if let Some(Value::Array(required)) = schema.pointer_mut(&format!("/properties/{reference}/required")) {
            required.retain(|field| field != "name");
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VmiCalculator {
    /// What a VM costs.
    #[serde(default)]
    pub config_name: ConfigName,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ConfigName {
    VmiPodUsage,
    VirtualResources,
    #[default]
    DedicatedVirtualResources,
    IgnoreVmiCalculator,
    GuestEffectiveResources,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CertConfig {
    /// By default 48h, renewed 24h before the end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<CertLife>,
    /// By default 24h, renewed 12h before the end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<CertLife>,
}

/// Durations such as 24h or 1h30m.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CertLife {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renew_before: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum PullPolicy {
    Always,
    IfNotPresent,
    Never,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Affinity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tolerations: Option<Vec<Toleration>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TlsProfile {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<TlsProfileType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<NoSettings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub intermediate: Option<NoSettings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub modern: Option<NoSettings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub custom: Option<CustomTls>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum TlsProfileType {
    Old,
    Intermediate,
    Modern,
    Custom,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NoSettings {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CustomTls {
    pub ciphers: Vec<String>,
    #[serde(rename = "minTLSVersion")]
    pub min_tls_version: TlsVersion,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum TlsVersion {
    VersionTLS10,
    VersionTLS11,
    VersionTLS12,
    VersionTLS13,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AaqStatus {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Vec<Condition>>,
    /// The users whose pods and claims earn a discount.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trusted: Option<TrustedUsers>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TrustedUsers {
    #[serde(default)]
    pub kubevirt: Vec<String>,
    #[serde(default)]
    pub cdi: Vec<String>,
}
