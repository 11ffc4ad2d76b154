//! The records that usage is reported from.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One part of one day's usage.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tollgate.dev",
    version = "v1alpha1",
    kind = "UsageRecord",
    doc = "A part of one day's usage. Only Tollgate writes it, and `tollgate usage` reads it.",
    printcolumn = r#"{"name":"Day","type":"string","jsonPath":".spec.day"}"#,
    printcolumn = r#"{"name":"Of","type":"string","jsonPath":".spec.of"}"#,
    printcolumn = r#"{"name":"Version","type":"integer","jsonPath":".spec.version"}"#
)]
pub struct UsageRecordSpec {
    /// The version of the format of data.
    pub version: i64,
    /// The day in UTC, such as 2027-01-31.
    pub day: String,
    /// Whose usage it holds: namespaces, quotas or labels. Or gaps, for the times that nobody observed.
    pub of: String,
    /// Which of that day's records of its sort it is, from 0.
    pub part: i64,
    /// JSON, compressed with zlib and written in base64.
    pub data: String,
}
