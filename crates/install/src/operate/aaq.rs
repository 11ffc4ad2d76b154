//! An `AAQ` as the operator reads it. Its spec and status may be malformed, and it must be reported on all the same.

use serde::Deserialize;
use serde_json::Value;
use tollgate_api::crd::aaq::AaqStatus;
use tollgate_api::view::meta::Meta;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StoredAaq {
    pub metadata: Meta,
    pub spec: Value,
    status: Value,
}

impl StoredAaq {
    pub fn status(&self) -> AaqStatus {
        AaqStatus::deserialize(&self.status).unwrap_or_default()
    }
}
