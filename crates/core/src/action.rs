//! What the engine asks its caller to do, and what the caller reports back.

use crate::ids::{ObjectRef, ReservationId, Revision, TicketKey};
use crate::limits::followed::Followed;
use crate::limits::quota::QuotaKey;
use crate::object::claim::Key;
use crate::object::pod::{Calculation, Inherited};
use crate::object::vm::Stamp;
use crate::object::workload::WorkloadKind;
use crate::{Name, Uid, Usage};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Remove our gate if the pod still has this version, and report [`Outcome::Ungated`].
    Ungate(Ungating),
    /// Send that as a dry run, and report [`Outcome::Rehearsed`].
    Rehearse(ObjectRef),
    /// Change the pod's version if it still has this one, so that an ungating on its way can no longer
    /// land. It is asked for again until the watch shows a change.
    Fence(ObjectRef),
    /// Report [`Outcome::CaughtUp`] once the watch has shown all that the cluster now holds.
    CatchUp(CatchUp),
    /// Read the namespace live, and report [`Outcome::NamespaceRead`].
    ReadNamespace(Name),
    /// Annotate this worker as having been let in free.
    MarkWaived(ObjectRef),
    /// Note on this VMI the room that its growth lacks, or with `None` remove that note. Either write makes KubeVirt
    /// try the growth again.
    DeferGrowth(ObjectRef, Option<Usage>),
    /// End a reclaimable pod, if it still is one. It is asked for again until the watch shows the pod leaving in time.
    Evict(Eviction),
    /// Take the note off this pod that its eviction has begun. Nobody needs its room any longer.
    Spare(ObjectRef),
    /// Record a Warning event.
    Notice(Notice),
    /// This quota's usage or conditions may have changed.
    UpdateStatus(QuotaKey),
    /// This claim may need its finalizer added or removed, or its holders named.
    ReviewClaim(Key),
    /// There is more to do, which can wait for other work but not for a timer.
    StepAgain,
}

/// What came of something that the engine asked for.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// After [`UngateOutcome::Unknown`], the real outcome may still be reported.
    Ungated(ObjectRef, UngateOutcome),
    /// With why it failed, if it did.
    Rehearsed(ObjectRef, Option<String>),
    CaughtUp(CatchUp),
    /// With `None` if the read failed.
    NamespaceRead(Name, Option<crate::selector::Namespace>),
    /// What the sidecar calculators said of a pod, at the version that they were asked about.
    Calculated(ObjectRef, Calculation),
    /// This draft is on the Lease, so what it lists may go ahead.
    JournalStored(Revision),
    /// The journal that an answer waited for was not stored, so that answer was never given.
    Unanswered(Pending),
}

/// An answer that may be given only once a journal is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pending {
    pub revision: Revision,
    pub(crate) ticket: TicketKey,
    pub(crate) reservation: ReservationId,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Eviction {
    pub pod: ObjectRef,
    pub means: Means,
    /// The longest grace period that it gets.
    pub grace: std::time::Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Means {
    /// The Eviction API, which honours disruption budgets.
    Evict,
    /// Have KubeVirt stop the launcher's VMI. Evicting a launcher would migrate the VM, and free nothing.
    ShutDown,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ungating {
    pub pod: ObjectRef,
    /// For a launcher, what to record on it in the same write.
    pub stamp: Option<Stamp>,
    pub inherited: Option<Box<Inherited>>,
    /// The price of each of its requests for devices.
    pub devices: std::collections::BTreeMap<Name, Usage>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UngateOutcome {
    Landed,
    /// The API server said that the pod has changed or gone, which the watch should soon show too.
    Outdated(String),
    /// It failed before anything was stored, so it never will land.
    Refused(String),
    /// The API server has given up on it, in these words. It may have landed, and may until a write's time is over.
    Failed(String),
    /// It may have landed, and may still.
    Unknown,
}

/// The kind of object that an action is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ActionKind {
    Pod,
    Claim,
    Vmi,
    Vm,
    /// The owner of a pod.
    Workload(WorkloadKind),
    /// One of the kinds that are watched only while a quota needs them.
    Followed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CatchUp {
    pub(crate) awaited: Awaited,
    pub kind: ActionKind,
    /// The further kinds that may show it.
    pub followed: Vec<Followed>,
    pub namespace: Name,
    /// The only objects that matter, or none if all of the namespace's do.
    pub names: Vec<Name>,
}

/// What a [`CatchUp`] decides.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Awaited {
    /// These have failed if the watch has not shown their objects by then.
    Reservations(Vec<ReservationId>),
    /// This VMI does not exist if the watch has not shown it by then.
    Vmi(Uid),
    /// The ungating of this pod has failed, in these words, if the watch has shown no change by then.
    Ungating(ObjectRef, String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub kind: ActionKind,
    pub object: ObjectRef,
    pub code: &'static str,
    pub message: String,
    /// The same for notices that say the same.
    pub gist: String,
    /// It replaces another notice from this leader.
    pub renewed: bool,
    /// It says why the pod waits, and is no news once the pod has been released.
    pub while_waiting: bool,
}

impl Notice {
    /// A notice that is news whenever its message is.
    pub fn once(kind: ActionKind, object: ObjectRef, code: &'static str, message: String) -> Self {
        Self { kind, object, code, gist: message.clone(), message, renewed: false, while_waiting: false }
    }
}
