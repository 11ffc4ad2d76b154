//! The custom resources. Those in `aaq.kubevirt.io` keep every field that AAQ gave them.

pub mod aaq;
pub mod config;
pub mod quota;
pub mod sharing;
pub mod usage;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeMap;
use tollgate_core::limits::quota::Limit;

pub fn definitions() -> Vec<CustomResourceDefinition> {
    vec![
        aaq::Aaq::crd(),
        quota::NamespaceQuota::crd(),
        quota::ClusterQuota::crd(),
        without_status_subresource(quota::AppliedClusterQuota::crd()),
        config::TollgateConfig::crd(),
        sharing::SharedQuota::crd(),
        sharing::Grant::crd(),
        usage::UsageRecord::crd(),
    ]
}

/// A copy is written whole, status and all.
fn without_status_subresource(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    crd.spec.versions.iter_mut().for_each(|version| version.subresources = None);
    crd
}

/// A quantity as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum QuantityText {
    Text(String),
    Integer(i64),
    /// A key with nothing after it. The schema keeps it, so that it can be refused and is not dropped.
    Blank,
}

pub type ResourceList = BTreeMap<String, QuantityText>;

impl QuantityText {
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => text.into(),
            Self::Integer(number) => number.to_string().into(),
            Self::Blank => "".into(),
        }
    }
}

impl JsonSchema for QuantityText {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let number = r"(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))";
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "nullable": true,
            "pattern": format!("^{number}(([KMGTPE]i)|[numkMGTPE]|([eE]{number}))?$"),
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    /// True, False or Unknown.
    pub status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub last_heartbeat_time: Option<String>,
}

impl Condition {
    /// It keeps the time of the last transition from the conditions that were there `before`.
    pub fn following(
        before: &[Self],
        name: &str,
        holds: bool,
        reason: &str,
        message: Option<String>,
        generation: i64,
    ) -> Self {
        let status = if holds { "True" } else { "False" };
        let same = before.iter().find(|before| before.r#type == name && before.status == status);
        let since = same.and_then(|same| same.last_transition_time.clone());
        Self {
            r#type: name.into(),
            status: status.into(),
            reason: Some(reason.into()),
            message,
            observed_generation: Some(generation),
            last_transition_time: since.or_else(|| Some(format!("{:.0}", jiff::Timestamp::now()))),
            last_heartbeat_time: None,
        }
    }
}

/// Limits under their own names, as people expect to read them.
pub fn listed<'a>(limits: impl IntoIterator<Item = &'a Limit>) -> ResourceList {
    limits.into_iter().map(|it| (it.name.to_string(), QuantityText::Text(it.resource.show(it.hard)))).collect()
}
