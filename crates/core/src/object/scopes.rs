//! What a quota's scopes can tell about a pod or a claim.

use crate::Name;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scopes {
    /// A volume claim, not a pod.
    pub claim: bool,
    /// Neither a pod nor a volume claim, so no scope matches it.
    pub object: bool,
    /// Has `activeDeadlineSeconds`.
    pub terminating: bool,
    pub best_effort: bool,
    pub cross_namespace_affinity: bool,
    /// A pod's priority class, or a claim's volume attributes class.
    pub class: Option<Name>,
    /// The attributes classes that a claim is moving from or to.
    pub other_classes: Box<[Name]>,
    /// A pod that was created as one that may be evicted. Only such may borrow an idle guarantee.
    pub reclaimable: bool,
}

impl Scopes {
    pub fn of_object() -> Self {
        Self { object: true, ..Self::default() }
    }
}
