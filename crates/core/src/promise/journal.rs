//! What a leader leaves on the Lease for its successor. A stored format: only add to it.

use crate::ids::ObjectRef;
use crate::quota::scope::Traits;
use crate::{Name, Usage};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Journal {
    /// Pods whose gate may yet be lifted, for as long as they keep this version.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lifts: Vec<ObjectRef>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub covers: Vec<Cover>,
}

/// At least as much as may still arrive in a namespace without passing a gate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cover {
    pub namespace: Name,
    #[serde(default)]
    pub traits: Traits,
    pub usage: Usage,
    /// Counted from when the journal was written, so that no two clocks have to agree.
    pub lasts_ms: u64,
}

/// Numbers one leader's drafts of the journal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision(pub u64);
