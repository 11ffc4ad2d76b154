//! Settings that AAQ does not have. They live apart because the HyperConverged operator overwrites the `AAQ`.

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
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trusted {
    /// By default the service account kubevirt-controller, in namespace kubevirt and in Tollgate's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubevirt: Option<Vec<String>>,
    /// By default the service account cdi-sa, in namespace cdi and in Tollgate's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cdi: Option<Vec<String>>,
}
