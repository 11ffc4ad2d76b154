//! Releases waiting pods: charge, write to the journal, lift, and stay charged until the outcome is known.

use super::pods::Refusal;
use super::{Action, Engine, Lift, LiftOutcome, Timer};
use crate::ids::ObjectRef;
use crate::pod::{Gate, Standing};
use crate::price::guest::Stamp;
use crate::promise::journal::Revision;
use crate::{Time, Uid};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// The most lifts between decision and answer.
const MAX_IN_FLIGHT: usize = 96;
/// The most that the journal lists, those being fenced included.
const MAX_UNSETTLED: usize = 192;

const MAX_FENCING_IN_NAMESPACE: usize = 24;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(16);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Progress {
    Decided,
    Drafted(Revision),
    Sent,
    /// Its outcome is unknown. Carries when to fence it next, and the pause after that.
    Fencing(Time, Duration),
}

#[derive(Debug, Default)]
pub(super) struct Lifts {
    unsettled: BTreeMap<Uid, (Lift, Progress)>,
    /// Answered, but not yet shown by the watch. A successor's own catching up covers these.
    settled: BTreeSet<Uid>,
    /// Charged while the sidecar calculators confirm their price. Nothing is written for these.
    confirming: BTreeSet<Uid>,
    /// Decided lifts in the order of the queue, which is the order to send them in.
    unsent: Vec<Uid>,
}

impl Lifts {
    pub fn contains(&self, uid: Uid) -> bool {
        self.unsettled.contains_key(&uid) || self.settled.contains(&uid) || self.is_confirming(uid)
    }

    pub fn is_confirming(&self, uid: Uid) -> bool {
        self.confirming.contains(&uid)
    }

    pub fn pods(&self) -> impl Iterator<Item = Uid> {
        self.unsettled.keys().chain(&self.settled).chain(&self.confirming).copied()
    }

    pub fn in_flight(&self) -> usize {
        self.unsettled.values().filter(|(_, progress)| !matches!(progress, Progress::Fencing(..))).count()
    }

    /// Whether writes there keep failing, as when another webhook is down. One namespace must not fill the journal.
    fn is_stuck(&self, namespace: &str) -> bool {
        let fencing = self.unsettled.values().filter(|(_, progress)| matches!(progress, Progress::Fencing(..)));
        fencing.filter(|(lift, _)| lift.pod.namespace == namespace).count() >= MAX_FENCING_IN_NAMESPACE
    }

    /// The pod has a new version or is gone, so its lift has landed or never will.
    pub fn forget(&mut self, uid: Uid) {
        self.unsettled.remove(&uid);
        self.settled.remove(&uid);
        self.confirming.remove(&uid);
    }

    /// Takes a lift back if it has not been sent. Says whether it did.
    pub fn recall(&mut self, uid: Uid) -> bool {
        let unsent = matches!(self.unsettled.get(&uid), Some((_, Progress::Decided | Progress::Drafted(_))));
        (unsent && self.unsettled.remove(&uid).is_some()) || self.confirming.remove(&uid)
    }

    pub fn draft(&mut self, revision: Revision) -> impl Iterator<Item = ObjectRef> {
        self.unsettled.values_mut().map(move |(lift, progress)| {
            if *progress == Progress::Decided {
                *progress = Progress::Drafted(revision);
            }
            lift.pod.clone()
        })
    }

    /// The lifts that `stored` has put on the Lease.
    pub fn send(&mut self, stored: Revision) -> Vec<Action> {
        let mut actions = Vec::new();
        self.unsent.retain(|uid| match self.unsettled.get_mut(uid) {
            Some((lift, progress)) if matches!(*progress, Progress::Drafted(revision) if revision <= stored) => {
                *progress = Progress::Sent;
                actions.push(Action::Lift(lift.clone()));
                false
            }
            other => matches!(other, Some((_, Progress::Decided | Progress::Drafted(_)))),
        });
        actions
    }
}

impl Engine {
    pub(super) fn release_what_fits(&mut self) {
        let lifts = &self.term.lifts;
        let places =
            MAX_IN_FLIGHT.saturating_sub(lifts.in_flight()).min(MAX_UNSETTLED.saturating_sub(lifts.unsettled.len()));
        for _ in 0..places {
            let Some(uid) = self.next_to_lift() else { break };
            if self.pod(uid).is_some_and(|pod| self.term.lifts.is_stuck(&pod.id.namespace)) {
                self.set_aside(uid, "earlier writes to pods in this namespace keep failing".into());
                continue;
            }
            self.begin_lift(uid, Progress::Decided);
            self.term.lifts.unsent.push(uid);
            self.term.journal_wanted = true;
        }
    }

    fn next_to_lift(&mut self) -> Option<Uid> {
        loop {
            self.settle_dependents();
            self.ledger.take_freed().into_iter().for_each(|quota| self.queue.wake(quota));
            let uid = self.queue.next(&self.ledger)?;
            if !self.detain(uid) {
                return Some(uid);
            }
        }
    }

    /// Charges a waiting pod as if it ran.
    fn begin_lift(&mut self, uid: Uid, progress: Progress) {
        if let Some(lift) = self.leave_line(uid) {
            self.term.lifts.unsettled.insert(uid, (lift, progress));
            self.reprice(uid);
        }
    }

    /// The same, only to keep its room until it is recalled.
    pub(super) fn begin_confirming(&mut self, uid: Uid) {
        if self.leave_line(uid).is_some() {
            self.term.lifts.confirming.insert(uid);
            self.reprice(uid);
        }
    }

    fn leave_line(&mut self, uid: Uid) -> Option<Lift> {
        self.queue.remove(uid);
        let record = self.pods.get_mut(&uid)?;
        let guest = record.guest.as_deref().copied();
        let stamp = record.pod.launcher_mut().and_then(|launcher| {
            launcher.admitted = guest;
            Some(Stamp { guest: guest?, proven: launcher.standing != Standing::Unproven })
        });
        let inherited = record.pod.launcher().and_then(|launcher| launcher.inherited.clone());
        Some(Lift { pod: record.pod.id.clone(), stamp, inherited })
    }

    /// Puts a pod whose lift has been dropped back at the gate.
    pub(super) fn unlift(&mut self, uid: Uid) {
        if let Some(launcher) = self.pods.get_mut(&uid).and_then(|record| record.pod.launcher_mut()) {
            launcher.admitted = None;
        }
        self.reprice(uid);
    }

    /// A predecessor may be frozen with this lift in hand, and can wake at any time.
    pub(super) fn inherit_lift(&mut self, pod: &ObjectRef) {
        if self.pod(pod.uid).is_some_and(|seen| seen.id.version == pod.version && seen.gate != Gate::Open) {
            self.begin_lift(pod.uid, Progress::Fencing(self.now.steady, FIRST_PAUSE));
            self.fence(pod.uid);
        }
    }

    /// Answers an [`Action::Lift`].
    pub fn lifted(&mut self, pod: &ObjectRef, outcome: LiftOutcome) {
        let lifts = &mut self.term.lifts;
        let sent = |(lift, progress): &&mut (Lift, Progress)| lift.pod == *pod && *progress == Progress::Sent;
        let Some((_, progress)) = lifts.unsettled.get_mut(&pod.uid).filter(sent) else { return };
        match outcome {
            LiftOutcome::Settled => {
                lifts.unsettled.remove(&pod.uid);
                lifts.settled.insert(pod.uid);
            }
            LiftOutcome::Unknown => {
                // The fence puts the pod back in line, so delaying it paces the next attempt, and keeps its room.
                let Some(record) = self.pods.get_mut(&pod.uid) else { return };
                let due = self.now.steady + FIRST_PAUSE * ((1 << record.unanswered.min(4)) / 2);
                record.unanswered = record.unanswered.saturating_add(1);
                *progress = Progress::Fencing(due, FIRST_PAUSE);
                self.timers.set(due, Timer::Fence(pod.uid));
            }
            LiftOutcome::Refused(why) => {
                lifts.unsettled.remove(&pod.uid);
                self.set_aside(pod.uid, why);
            }
        }
    }

    /// Takes a pod out of line for a pause that grows each time.
    fn set_aside(&mut self, uid: Uid, why: String) {
        if let Some(record) = self.pods.get_mut(&uid) {
            let pause = record.refusal.as_ref().map_or(FIRST_PAUSE, |last| (last.pause * 2).min(LONGEST_PAUSE));
            let until = self.now.steady + pause;
            record.refusal = Some(Box::new(Refusal { why, pause, until }));
            self.timers.set(until, Timer::Reprice(uid));
        }
        self.unlift(uid);
    }

    pub(super) fn fence(&mut self, uid: Uid) {
        if let Some((lift, Progress::Fencing(due, pause))) = self.term.lifts.unsettled.get_mut(&uid)
            && *due <= self.now.steady
        {
            self.actions.push(Action::Fence(lift.pod.clone()));
            *due = self.now.steady + *pause;
            self.timers.set(*due, Timer::Fence(uid));
            *pause = (*pause * 2).min(LONGEST_PAUSE / 4);
        }
    }
}
