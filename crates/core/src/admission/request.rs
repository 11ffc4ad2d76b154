//! One webhook call, and the answer to it.

use crate::action::{ActionKind, Pending};
use crate::ids::Family;
use crate::ids::{ObjectRef, TicketKey};
use crate::object::claim::Claim;
use crate::object::counted::Counted;
use crate::object::device::DeviceClaim;
use crate::object::pod::Pod;
use crate::object::vm::Growth;
use crate::schedule::reservations::Purpose;

/// One webhook call. Followers send these to the leader.
#[derive(Clone, Debug)]
pub struct Request {
    pub ticket: TicketKey,
    pub call: Call,
    pub dry_run: bool,
    /// For an update, the new state under the old version.
    pub object: Object,
}

#[derive(Clone, Debug)]
pub enum Object {
    Pod(Pod),
    Claim(Box<Claim>),
    /// A pod that is created with our gate, where pods are counted.
    Waiting(Pod),
    Vmi(Box<Growth>),
    Counted(Box<Counted>),
    /// A ResourceClaim that is about to get its devices.
    Allocation(Box<DeviceClaim>),
}

impl Object {
    pub(super) fn id(&self) -> &ObjectRef {
        match self {
            Self::Pod(pod) | Self::Waiting(pod) => &pod.id,
            Self::Claim(claim) => &claim.id,
            Self::Vmi(growth) => &growth.id,
            Self::Counted(object) => &object.id,
            Self::Allocation(claim) => &claim.id,
        }
    }

    pub(super) fn family(&self) -> Family {
        if let Self::Pod(pod) = self { pod.family } else { Family::default() }
    }

    pub(super) fn purpose(&self) -> Purpose {
        let kind = match self {
            Self::Pod(_) | Self::Waiting(_) => ActionKind::Pod,
            Self::Claim(_) => ActionKind::Claim,
            Self::Vmi(_) => ActionKind::Vmi,
            Self::Counted(_) | Self::Allocation(_) => ActionKind::Followed,
        };
        Purpose::Write(kind, self.id().uid, self.id().version)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Call {
    /// The first call for a pod that could take the gate.
    Screen {
        /// A digest of the pod, which tells a reinvocation from a twin.
        content: u64,
        /// No other request has this ticket key.
        unique: bool,
    },
    /// The first call for a write that cannot wait.
    Announce,
    /// The same, after waiting in vain for the objects that would make it free.
    Insist,
    /// The second call for a create that has no gate of ours.
    Create { can_wait: bool, generated_name: bool },
    /// The second call for an update that may cost more.
    Update,
    /// A follower heard too late that a pod had passed its first call, and has gated it.
    Abandon { content: u64 },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Admit,
    Gate,
    /// In native quota's words.
    Exceeded(String),
    Forbidden(String),
    Retry(RetryCause),
}

/// Why a request that may well fit cannot be let in just now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum RetryCause {
    #[error("no Tollgate replica is leading and up to date")]
    NoLeader,
    #[error("Tollgate did not see the start of this request")]
    NoTicket,
    #[error("Tollgate has not yet seen an object that this request depends on")]
    Unseen,
    #[error("too many requests are under way in this namespace")]
    Busy,
    #[error("room that a former leader may have reserved is held back for a few more seconds")]
    HeldBack,
    /// It often passes within a moment, so the leader asks itself again before it gives this answer.
    #[error("room is still reserved for earlier writes in this namespace, and others need their share")]
    Yielding,
    #[error("the pod grew after room had been kept for it, and no longer fits without waiting")]
    Outgrown,
    #[error("the sidecar calculators have not priced this pod, or one that runs under the same quota")]
    Unpriced,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub answer: Answer,
    /// The answer may be given only once this journal is stored. If that fails, report it as unanswered.
    pub after: Option<Pending>,
}

impl RetryCause {
    /// Its name in metrics.
    pub fn label(self) -> &'static str {
        match self {
            Self::NoLeader => "no_leader",
            Self::NoTicket => "no_ticket",
            Self::Unseen => "unseen",
            Self::Busy => "busy",
            Self::HeldBack => "held_back",
            Self::Yielding => "yielding",
            Self::Outgrown => "outgrown",
            Self::Unpriced => "unpriced",
        }
    }
}

impl From<Answer> for Decision {
    fn from(answer: Answer) -> Self {
        Self { answer, after: None }
    }
}

impl Call {
    /// What to answer when the leader cannot decide.
    pub fn fallback(self, cause: RetryCause) -> Answer {
        if matches!(self, Self::Screen { .. }) { Answer::Gate } else { Answer::Retry(cause) }
    }
}
