//! What the leader writes down besides statuses, as others read it back.

use super::meta::Meta;
use super::{WithSpec, decode};
use serde::Deserialize;
use tollgate_core::Name;
use tollgate_core::error::FieldError;

/// One of Tollgate's events.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct EventView {
    pub metadata: Meta,
    pub involved_object: Meta,
    pub reason: Name,
    pub message: String,
}

/// When a Lease was last renewed.
pub fn renewed(json: &str) -> Result<Option<jiff::Timestamp>, FieldError> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        renew_time: Option<jiff::Timestamp>,
    }
    Ok(decode::<WithSpec<Spec>>(json)?.spec.renew_time)
}
