//! What is kept on a volume whose claim was deleted while a VM needed it.

use super::claim::ClaimView;
use super::meta::Meta;
use crate::names::annotation;
use crate::proof::Keyring;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use serde::{Deserialize, Serialize};
use tollgate_core::object::claim::Claim;

/// A stored format: only add to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The claim as it was, without its status.
    pub claim: PersistentVolumeClaim,
    /// The volume's own, which is `Retain` meanwhile.
    pub reclaim_policy: String,
    /// A rescue has begun. Otherwise the volume was only kept when Tollgate was removed.
    pub under_way: bool,
}

impl Record {
    pub fn of(volume: &Meta) -> Option<Self> {
        serde_json::from_str(volume.annotation(annotation::RESCUE)?).ok()
    }

    /// The claim that a rescue keeps room for, under the volume's uid.
    pub(super) fn claim_to_come(volume: &Meta) -> Option<Claim> {
        let record = Self::of(volume).filter(|record| record.under_way)?;
        let mut claim = ClaimView::deserialize(serde_json::to_value(record.claim).ok()?).ok()?;
        claim.metadata.uid = volume.uid;
        Some(claim.facts(&Keyring::default()))
    }
}
