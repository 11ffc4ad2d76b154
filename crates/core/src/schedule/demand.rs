//! What the pricers ask of the scheduler, and what it tells them in return.

use crate::action::Action;
use crate::ids::{ObjectRef, ReservationId};
use crate::limits::ledger::{Account, Charge, Payer};
use crate::object::pod::Pod;
use crate::settings::Queueing;
use crate::{Name, Time, Uid, Usage};
use std::cmp::Reverse;
use std::collections::BTreeSet;

#[derive(Clone, Debug)]
pub enum Demand {
    /// Sets or clears what something that exists pays. It need not fit.
    Book { namespace: Name, account: Account, payer: Payer, charge: Option<Charge> },
    /// A workload is at the gate. This replaces what was last said of it.
    Wait(Workload),
    /// It has left the gate, or is gone.
    Leave(Uid),
    /// Its price is in doubt, so its release should be taken back if that has not been sent.
    Recall(Uid),
}

/// Something that has a gate of its own.
#[derive(Clone, Debug)]
pub struct Workload {
    /// The object whose gate is removed. A release is good for this version alone.
    pub id: ObjectRef,
    pub rank: Rank,
    pub want: Want,
    /// It stands in line only when it is lined up, with its group or alone.
    pub grouped: bool,
    /// Parts of the room that it wants, by name. Members of a group that name the same part need it once.
    pub shared: Vec<(Name, Usage)>,
}

#[derive(Clone, Debug)]
pub enum Want {
    Room(Charge),
    /// It may not start yet, for a reason that its pricer knows.
    Held,
    /// It has its room already, will never start, or waits for something that is not ours.
    Nothing,
}

/// A place in line: by priority, then age. It is read off the object, so it survives a restart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(Reverse<i32>, Time, i64, Uid);

impl Rank {
    pub fn of(pod: &Pod, queueing: &Queueing) -> Self {
        Self(Reverse(queueing.priority(pod)), pod.created, pod.arrival, pod.id.uid)
    }

    /// For two that go together: the lower priority, and the later arrival.
    pub(crate) fn together(self, other: Self) -> Self {
        let (created, arrival, uid) = (self.1, self.2, self.3).max((other.1, other.2, other.3));
        Self(self.0.max(other.0), created, arrival, uid)
    }

    /// The same without its priority.
    pub(crate) fn age(self) -> Self {
        Self(Reverse(0), self.1, self.2, self.3)
    }

    pub(crate) fn uid(self) -> Uid {
        self.3
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decided {
    /// It is being released, and must be charged as if it ran.
    Admitted(Uid),
    /// Its release has been dropped, so it is at the gate again.
    Returned(Uid),
    /// Its place in line may have changed, so its demand is needed again.
    Reconsider(Uid),
    Withdrawn(ReservationId),
}

/// What the parts of the scheduler have to say.
#[derive(Clone, Debug, Default)]
pub(crate) struct Decisions {
    pub decided: Vec<Decided>,
    pub actions: Vec<Action>,
    /// The namespaces in which a reservation has begun or ceased to linger.
    pub lingered: BTreeSet<Name>,
}
