//! What the pricers ask of the scheduler, and what it tells them in return.

use crate::action::Action;
use crate::ids::{ObjectRef, ReservationId};
use crate::limits::ledger::{Account, Charge, Payer};
use crate::{Name, Time, Uid};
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

/// Something that waits as a whole.
#[derive(Clone, Debug)]
pub struct Workload {
    /// The object whose gate is removed. A release is good for this version alone.
    pub id: ObjectRef,
    pub rank: Rank,
    pub want: Want,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(Reverse<i32>, Time, i64, Uid);

impl Rank {
    /// `arrival` orders workloads within the second that `created` gives.
    pub fn new(priority: i32, created: Time, arrival: i64, uid: Uid) -> Self {
        Self(Reverse(priority), created, arrival, uid)
    }

    pub(super) fn uid(self) -> Uid {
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
#[derive(Debug, Default)]
pub(crate) struct Decisions {
    pub decided: Vec<Decided>,
    pub actions: Vec<Action>,
    /// The namespaces in which a reservation has begun or ceased to linger.
    pub lingered: BTreeSet<Name>,
}
