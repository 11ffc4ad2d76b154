//! What a leader leaves on the Lease for its successor.

use crate::ids::ObjectRef;
use crate::quota::scope::Traits;
use crate::{Name, Usage};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Journal {
    /// Pods whose gate may yet be lifted, for as long as they keep this version.
    pub lifts: Vec<ObjectRef>,
    pub covers: Vec<Cover>,
}

/// At least as much as may still arrive in a namespace without passing a gate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cover {
    pub namespace: Name,
    pub traits: Traits,
    pub usage: Usage,
    /// Counted from when the journal was written, so that no two clocks have to agree.
    pub lasts_ms: u64,
}

/// Numbers one leader's drafts of the journal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision(pub u64);
