//! What the engine asks its caller to do.

use crate::ids::ObjectRef;
use crate::pod::Inherited;
use crate::price::guest::Stamp;
use crate::{Name, Usage};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Remove our gate if the pod still has this version, and tell [`super::Engine::lifted`].
    Lift(Lift),
    /// Change the pod's version if it still has this one, so that a lift on its way can no longer
    /// land. Asked again until the watch shows a change.
    Fence(ObjectRef),
    /// Tell [`super::Engine::caught_up`] once the watch has shown all that the cluster now holds.
    CatchUp(CatchUp),
    /// Read the namespace live, and tell [`super::Engine::namespace_read`].
    ReadNamespace(Name),
    /// Annotate this worker as having been let in free.
    MarkWaived(ObjectRef),
    /// Note on this VMI the room that its growth lacks, or with `None` remove that note. Either write makes KubeVirt
    /// try the growth again.
    DeferGrowth(ObjectRef, Option<Usage>),
    /// Record a Warning event.
    Notice(Notice),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lift {
    pub pod: ObjectRef,
    /// For a launcher, what to record on it in the same write.
    pub stamp: Option<Stamp>,
    pub inherited: Option<Box<Inherited>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LiftOutcome {
    /// It landed, or the pod had changed or gone. The watch will tell which.
    Settled,
    /// The API server said no, so it never will land.
    Refused(String),
    /// It may have landed, and may still.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Pod,
    Claim,
    Vmi,
    Vm,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CatchUp {
    pub id: u64,
    pub kind: Kind,
    pub namespace: Name,
    /// The only objects that matter, or none if all of the namespace's do.
    pub names: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub kind: Kind,
    pub object: ObjectRef,
    pub code: &'static str,
    pub message: String,
    /// The same for notices that say the same.
    pub gist: String,
    /// It replaces another notice from this leader.
    pub renewed: bool,
    /// It says why a pod waits, and is no news once the pod has been released.
    pub while_waiting: bool,
}

impl Notice {
    /// A notice that is news whenever its message is.
    pub(super) fn once(kind: Kind, object: ObjectRef, code: &'static str, message: String) -> Self {
        Self { kind, object, code, gist: message.clone(), message, renewed: false, while_waiting: false }
    }
}
