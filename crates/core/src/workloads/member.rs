//! What the pricers tell of each pod that has an owner or a group.

use crate::limits::ledger::Charge;
use crate::object::pod::{Gate, Life, Pod};
use crate::object::workload::{Membership, Ownership, Seat, WorkloadKey};
use crate::{Name, Time, Uid};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stage {
    /// It is unknown or gone, or will never start.
    #[default]
    Absent,
    Waiting,
    /// It is charged, and still has the gate.
    Admitted,
    Running,
    /// It is being deleted, and is still charged.
    Leaving,
    Ended,
}

impl Stage {
    pub fn of(pod: &Pod, charged: bool) -> Self {
        match (pod.gate == Gate::Open, charged, pod.life == Life::Active) {
            (true, true, true) => Self::Running,
            (true, true, false) => Self::Leaving,
            (true, false, _) => Self::Ended,
            (false, true, true) => Self::Admitted,
            (false, false, true) => Self::Waiting,
            (false, _, false) => Self::Absent,
        }
    }

    /// Whether it counts as one of the pods that its owner has.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Admitted | Self::Running)
    }
}

/// Orders pods by when they came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Age(Time, i64, pub Uid);

impl Age {
    pub const OLDEST: Self = Self(Time(i64::MIN), i64::MIN, Uid::from_bits(0));
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    pub namespace: Name,
    pub age: Age,
    pub ownership: Option<Ownership>,
    pub membership: Option<Box<Membership>>,
}

impl Member {
    pub fn of(pod: &Pod) -> Option<Self> {
        (pod.ownership.is_some() || pod.membership.is_some()).then(|| Self {
            namespace: pod.id.namespace.clone(),
            age: Age(pod.created, pod.arrival, pod.id.uid),
            ownership: pod.ownership.clone(),
            membership: pod.membership.clone(),
        })
    }

    pub fn uid(&self) -> Uid {
        self.age.2
    }

    pub fn owner(&self) -> Option<(WorkloadKey, Seat)> {
        self.ownership.as_ref().map(|it| ((self.namespace.clone(), it.owner.clone()), it.seat))
    }

    pub fn group(&self) -> Option<WorkloadKey> {
        self.membership.as_ref().map(|it| (self.namespace.clone(), it.group.clone()))
    }

    /// Where there may be room for it, in the order to take it in.
    pub fn pools(&self) -> impl Iterator<Item = (WorkloadKey, Seat)> + use<> {
        let any = self.owner().filter(|(_, seat)| *seat != Seat::Any).map(|(key, _)| (key, Seat::Any));
        let counts = self.membership.as_ref().is_some_and(|membership| membership.size.valid().is_some());
        self.group().filter(|_| counts).map(|key| (key, Seat::Start)).into_iter().chain(self.owner()).chain(any)
    }
}

/// A pod has come to another stage, or has been priced anew at the gate.
#[derive(Clone, Debug)]
pub(crate) struct Move {
    pub member: Member,
    pub from: Stage,
    pub to: Stage,
    /// What it pays, or last paid.
    pub charge: Charge,
    /// It ran until this wall time, and its charge has ended now.
    pub vacated: Option<Time>,
    pub succeeded: bool,
    /// Its room goes to another workload.
    pub reclaimed: bool,
}

impl Move {
    /// `to` is `None` for a pod that has gone.
    pub fn of(pod: &Pod, from: Stage, to: Option<Stage>, charge: impl FnOnce() -> Charge, wall: Time) -> Option<Self> {
        if to == Some(from) && from != Stage::Waiting {
            return None;
        }
        let ran = pod.gate == Gate::Open && matches!(from, Stage::Admitted | Stage::Running | Stage::Leaving);
        let until = if let Life::Leaving(deadline) = pod.life { deadline.min(wall) } else { wall };
        let vacated = (ran && matches!(to, None | Some(Stage::Ended))).then_some(until);
        let (member, to) = (Member::of(pod)?, to.unwrap_or_default());
        Some(Self {
            member,
            from,
            to,
            charge: charge(),
            vacated,
            succeeded: pod.succeeded,
            reclaimed: pod.reclaimed().is_some(),
        })
    }

    /// For a pod that now has another owner or group. It leaves no room behind.
    pub fn away(member: Member, from: Stage) -> Self {
        Self {
            member,
            from,
            to: Stage::Absent,
            charge: Charge::default(),
            vacated: None,
            succeeded: false,
            reclaimed: false,
        }
    }
}
