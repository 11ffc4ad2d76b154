//! The releases that are under way. Each is charged, written to the journal and sent, and stays charged until its outcome
//! is known.

use super::demand::Decisions;
use super::waiting::{FIRST_PAUSE, LONGEST_PAUSE};
use crate::action::Action;
use crate::ids::{ObjectRef, Revision};
use crate::time::Timers;
use crate::{Time, Uid};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// The most ungatings between decision and answer.
const MAX_IN_FLIGHT: usize = 96;
/// The most that the journal lists, those being fenced included.
const MAX_UNSETTLED: usize = 192;
const MAX_FENCING_IN_NAMESPACE: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Progress {
    Decided,
    Drafted(Revision),
    Sent,
    /// Its outcome is unknown. Carries when to fence it next, and the pause after that.
    Fencing(Time, Duration),
}

#[derive(Debug, Default)]
pub(super) struct Ungatings {
    unsettled: BTreeMap<Uid, (ObjectRef, Progress)>,
    /// Answered, but not yet shown by the watch. A successor learns of these when it catches up.
    settled: BTreeSet<Uid>,
    /// Charged only to keep their room until they are recalled. Nothing is written for these.
    kept: BTreeSet<Uid>,
    /// In the order of the queue, which is the order to send them in.
    unsent: Vec<Uid>,
    fences: Timers<Uid>,
}

impl Ungatings {
    pub fn all(&self) -> impl Iterator<Item = Uid> {
        self.unsettled.keys().chain(&self.settled).chain(&self.kept).copied()
    }

    pub fn in_flight(&self) -> usize {
        self.unsettled.values().filter(|(_, progress)| !matches!(progress, Progress::Fencing(..))).count()
    }

    /// How many more may begin.
    pub fn places(&self) -> usize {
        MAX_IN_FLIGHT.saturating_sub(self.in_flight()).min(MAX_UNSETTLED.saturating_sub(self.unsettled.len()))
    }

    /// Whether writes there keep failing, as when another webhook is down. One namespace must not fill the journal.
    pub fn is_stuck(&self, namespace: &str) -> bool {
        let fencing = self.unsettled.values().filter(|(_, progress)| matches!(progress, Progress::Fencing(..)));
        fencing.filter(|(id, _)| id.namespace == namespace).count() >= MAX_FENCING_IN_NAMESPACE
    }

    pub fn begin(&mut self, id: ObjectRef) {
        self.unsent.push(id.uid);
        self.unsettled.insert(id.uid, (id, Progress::Decided));
    }

    pub fn keep(&mut self, uid: Uid) {
        self.kept.insert(uid);
    }

    /// Takes on an ungating that may have landed, and may still.
    pub fn fence_at(&mut self, id: ObjectRef, due: Time) {
        self.fences.set(due, id.uid);
        self.unsettled.insert(id.uid, (id, Progress::Fencing(due, FIRST_PAUSE)));
    }

    /// The object has a new version or is gone, so its ungating has landed or never will.
    pub fn forget(&mut self, uid: Uid) {
        self.unsettled.remove(&uid);
        self.settled.remove(&uid);
        self.kept.remove(&uid);
    }

    /// Takes an ungating back if it has not been sent. Says whether it did.
    pub fn recall(&mut self, uid: Uid) -> bool {
        let unsent = matches!(self.unsettled.get(&uid), Some((_, Progress::Decided | Progress::Drafted(_))));
        (unsent && self.unsettled.remove(&uid).is_some()) || self.kept.remove(&uid)
    }

    pub fn is_sent(&self, id: &ObjectRef) -> bool {
        self.unsettled.get(&id.uid).is_some_and(|(sent, progress)| sent == id && *progress == Progress::Sent)
    }

    pub fn settle(&mut self, uid: Uid) {
        self.unsettled.remove(&uid);
        self.settled.insert(uid);
    }

    pub fn draft(&mut self, revision: Revision) -> impl Iterator<Item = ObjectRef> {
        self.unsettled.values_mut().map(move |(id, progress)| {
            if *progress == Progress::Decided {
                *progress = Progress::Drafted(revision);
            }
            id.clone()
        })
    }

    /// Those that `stored` has put on the Lease.
    pub fn send(&mut self, stored: Revision) -> Vec<ObjectRef> {
        let mut sent = Vec::new();
        self.unsent.retain(|uid| match self.unsettled.get_mut(uid) {
            Some((id, progress)) if matches!(*progress, Progress::Drafted(revision) if revision <= stored) => {
                *progress = Progress::Sent;
                sent.push(id.clone());
                false
            }
            other => matches!(other, Some((_, Progress::Decided | Progress::Drafted(_)))),
        });
        sent
    }

    pub fn run_timers(&mut self, now: Time, out: &mut Decisions) {
        while let Some(uid) = self.fences.pop_due(now) {
            if let Some((id, Progress::Fencing(due, pause))) = self.unsettled.get_mut(&uid)
                && *due <= now
            {
                out.actions.push(Action::Fence(id.clone()));
                (*due, *pause) = (now + *pause, (*pause * 2).min(LONGEST_PAUSE / 4));
                self.fences.set(*due, uid);
            }
        }
    }
}
