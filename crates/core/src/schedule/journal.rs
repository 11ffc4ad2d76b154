//! What a leader leaves on the Lease for its successor.

use crate::ids::ObjectRef;
use crate::object::scopes::Scopes;
use crate::{Name, Usage};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Journal {
    /// Pods whose gate may yet be removed, for as long as they keep this version.
    pub ungatings: Vec<ObjectRef>,
    pub allowances: Vec<Allowance>,
}

/// At least as much as may still arrive in a namespace without passing a gate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allowance {
    pub namespace: Name,
    pub scopes: Scopes,
    pub usage: Usage,
    /// Counted from when the journal was written, so that no two clocks have to agree.
    pub lasts_ms: u64,
}
