//! The scheduler fits demands into the limits. It sees only charges and ranks, and no rule about pods, VMs or disks.
//!
//! It gives room away in two ways: it releases a workload that waits at the gate, or it reserves room for a write that a
//! webhook lets in. Neither takes effect until the [`journal`] on the Lease accounts for it. A successor gets that journal
//! in the same write that makes it leader, and charges all of it. That is why a change of leader passes no limit.

pub(crate) mod allowances;
pub mod demand;
pub mod journal;
mod queue;
mod releases;
pub(crate) mod reservations;
mod troubles;
mod ungatings;
pub mod waiting;

use self::journal::{Allowance, MAX_SIZE};
use self::reservations::LONGEST_ALLOWANCE;
use self::troubles::Troubles;
use crate::action::ActionKind;
use crate::election::timing::SPARE_LIFETIME;
use crate::election::timing::Timing;
use crate::ids::Family;
use crate::ids::{ObjectRef, ReservationId, Revision};
use crate::limits::Limits;
use crate::limits::ledger::{Charge, Ledger, QuotaId};
use crate::selector::Namespace;
use crate::time::Timers;
use crate::{Name, Now, Time, Uid, Version};
use demand::{Decided, Decisions, Demand, Rank};
use journal::{Journal, Kept};
use reservations::{Reservations, Wanted};
use std::time::Duration;
use ungatings::Ungatings;
use waiting::{Place, Waiting};

/// How long a hold outlives a call that may, but need not, have replaced it.
const SUPERSEDED_HOLD: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Following,
    /// It holds the Lease, but its view may be older than the takeover.
    CatchingUp,
    Open,
    /// It is about to stop, so it finishes what it began and begins nothing.
    Closing,
}

/// What only a leader knows, apart from its reservations. It is dropped whole when the term ends.
#[derive(Clone, Debug, Default)]
struct Term {
    phase: Phase,
    /// Some watch has been silent for so long that the limits may have changed unseen.
    stale: bool,
    inherited_ungatings: Vec<ObjectRef>,
    /// Until then, anything may still land: the journal says so, or cannot be read.
    unknown_until: Time,
    ungatings: Ungatings,
    troubles: Troubles,
    /// When each ungating that the API server has given up on can no longer land.
    failed: Timers<(ObjectRef, String)>,
    journal_wanted: bool,
}

impl Term {
    /// The workload has a new version, or is gone.
    fn forget(&mut self, uid: Uid) {
        self.ungatings.forget(uid);
        self.troubles.forget(uid);
    }
}

#[derive(Clone, Debug, Default)]
pub struct Scheduler {
    timing: Timing,
    waiting: Waiting,
    reservations: Reservations,
    term: Term,
    pub(crate) out: Decisions,
}

/// Questions.
impl Scheduler {
    /// Whether this replica leads and has caught up.
    pub fn is_open(&self) -> bool {
        self.term.phase == Phase::Open
    }

    /// Whether it is open, and a recent write has shown that the Lease is still its own.
    pub fn is_leading(&self, now: Now) -> bool {
        self.is_open() && self.reservations.allowances.is_stored_within(self.timing.renew_within(), now)
    }

    /// Whether journals are being stored promptly. Otherwise a pod is better off at the gate than waiting for one.
    pub(crate) fn is_prompt(&self, now: Now) -> bool {
        self.reservations.allowances.is_stored_within(SPARE_LIFETIME, now)
    }

    pub(crate) fn is_spending(&self) -> bool {
        self.is_open() && !self.term.stale
    }

    /// When to start catching up. What an unreadable journal allowed has landed by then, or never will.
    pub fn catch_up_from(&self) -> Time {
        self.term.unknown_until
    }

    /// Nothing of this leader's own is on its way, so a successor would have nothing new to hold back.
    pub fn is_drained(&self) -> bool {
        !self.term.ungatings.any_in_flight() && self.reservations.own() == 0
    }

    /// Something is waiting for the next journal.
    pub fn journal_wanted(&self) -> bool {
        self.term.journal_wanted
    }

    /// Each entry that is in line for room, in no order.
    pub(crate) fn in_line(&self) -> impl Iterator<Item = Uid> {
        self.waiting.queue.all()
    }

    /// Those of them that are under a tree.
    pub(crate) fn in_trees(&self) -> impl Iterator<Item = Rank> {
        self.waiting.queue.in_trees()
    }

    /// Whether an entry is in line, and behind no other in a `Strict` quota.
    pub(crate) fn may_go(&self, uid: Uid) -> bool {
        self.waiting.queue.has(uid) && self.blocked_in(uid).is_none()
    }

    /// The workloads in a quota's line, in order. One that could never fit is in no line.
    pub(crate) fn line(&self, quota: QuotaId) -> impl Iterator<Item = Rank> {
        self.waiting.queue.waiting_on(quota)
    }

    pub(crate) fn has_line(&self, quota: QuotaId) -> bool {
        self.waiting.queue.has_line(quota)
    }

    /// `None` unless it wants room, and may have it.
    pub(crate) fn wish(&self, uid: Uid) -> Option<(Rank, &Charge)> {
        self.waiting.wish(uid)
    }

    pub(crate) fn joint_wish(&self, members: &[Uid]) -> Vec<Charge> {
        self.waiting.joint_wish(members)
    }

    /// Whether it has a wish, and is to be lined up by its group.
    pub(crate) fn is_grouped(&self, uid: Uid) -> bool {
        self.waiting.is_grouped(uid)
    }

    /// A `Strict` quota in which another workload is ahead of this one.
    pub(crate) fn blocked_in(&self, uid: Uid) -> Option<QuotaId> {
        self.waiting.queue.blocked_in(uid)
    }

    /// `None` unless it is at the gate.
    pub(crate) fn place(&self, uid: Uid) -> Option<&Place> {
        self.waiting.place(uid)
    }

    pub(crate) fn at_gate(&self) -> impl Iterator<Item = (Uid, &Place)> {
        self.waiting.all()
    }

    pub(crate) fn reservations(&self) -> &Reservations {
        &self.reservations
    }

    pub(crate) fn timing(&self) -> Timing {
        self.timing
    }
}

/// Workloads at the gate.
impl Scheduler {
    pub(crate) fn new(timing: Timing) -> Self {
        Self { timing, ..Self::default() }
    }

    pub(crate) fn meet(&mut self, demand: Demand, limits: &mut Limits) {
        match demand {
            Demand::Book { namespace, account, payer, charge } => {
                limits.ledger_mut().book(&namespace, &account, payer, charge);
            }
            Demand::Wait(workload) => {
                if self.waiting.id(workload.id.uid) != Some(&workload.id) {
                    self.term.forget(workload.id.uid);
                }
                // A successor would hold back the spare room on the Lease, which this workload may soon need.
                let has_spare = self.reservations.allowances.has_spare(&workload.id.namespace);
                let parked = self.term.troubles.why_parked(workload.id.uid);
                self.term.journal_wanted |= self.waiting.enter(workload, parked, limits) && has_spare;
            }
            Demand::Leave(uid) => {
                self.term.forget(uid);
                self.waiting.leave(uid);
            }
            Demand::Recall(uid) => {
                self.out.decided.extend(self.term.ungatings.recall(uid).then_some(Decided::Returned(uid)))
            }
        }
    }

    /// Lines up one entry for some of a group, under the member whose rank this is.
    pub(crate) fn line_up(&mut self, rank: Rank, namespace: &Name, charges: &[Charge], ledger: &Ledger) {
        self.waiting.queue.insert(rank, namespace, charges, ledger);
    }

    /// Undoes that.
    pub(crate) fn stand_aside(&mut self, member: Uid) {
        if self.is_grouped(member) {
            self.waiting.queue.remove(member);
        }
    }

    /// Lines a namespace's workloads up anew, and takes back the releases that have not been sent.
    pub(crate) fn requeue(&mut self, namespace: &Name) {
        for uid in self.waiting.within(namespace) {
            self.waiting.queue.remove(uid);
            let recalled = self.term.ungatings.recall(uid);
            self.out.decided.push(if recalled { Decided::Returned(uid) } else { Decided::Reconsider(uid) });
        }
    }

    pub(crate) fn run_timers(&mut self, limits: &mut Limits, now: Time) {
        self.waiting.run_timers(now);
        self.run_release_timers(now);
        self.reservations.run_timers(now, limits.ledger_mut(), &mut self.out);
        self.wake(limits);
        if self.is_spending() {
            self.waiting.start_reads(limits, &mut self.out);
            self.reservations.verify_overdue(&mut self.out);
        } else if !self.is_open() {
            self.waiting.forget_reads();
        }
    }

    fn wake(&mut self, limits: &mut Limits) {
        limits.ledger_mut().take_freed().into_iter().for_each(|quota| self.waiting.queue.wake(quota));
    }

    /// The earliest workload that fits. It stays in line until it is released or its demand changes.
    pub(crate) fn next(&mut self, limits: &mut Limits) -> Option<Rank> {
        self.wake(limits);
        self.waiting.queue.next(limits.ledger())
    }

    pub(crate) fn namespace_read(&mut self, name: Name, live: Option<&Namespace>, limits: &Limits, now: Time) {
        self.waiting.namespace_read(name, live, limits, now, &mut self.out);
    }
}

/// Reservations.
impl Scheduler {
    /// Also returns the journal that must be stored before anyone is told of the reservation, if any.
    pub(crate) fn reserve(
        &mut self,
        wanted: Wanted,
        limits: &mut Limits,
        now: Now,
    ) -> (ReservationId, Option<Revision>) {
        let (id, is_allowed) =
            self.reservations.make(wanted, limits.ledger_mut(), now, now.steady + self.timing.write());
        self.term.journal_wanted |= !is_allowed;
        (id, (!is_allowed).then(|| self.reservations.allowances.next_revision()))
    }

    pub(crate) fn withdraw(&mut self, id: ReservationId, limits: &mut Limits) {
        self.reservations.withdraw(id, limits.ledger_mut(), &mut self.out);
    }

    pub(crate) fn shorten_hold(&mut self, id: ReservationId, now: Time) {
        self.reservations.shorten_hold(id, now + SUPERSEDED_HOLD);
    }

    /// A pod has come further than its family's earlier holds, so those were most likely its own, or have failed.
    pub(crate) fn overtake(&mut self, pod: (&Name, Family), own: Option<ReservationId>, now: Time) {
        self.reservations.overtake(pod.0, pod.1, own, now + SUPERSEDED_HOLD);
    }

    /// The watch shows an object at this version, or gone.
    pub(crate) fn confirm(&mut self, uid: Uid, version: Option<Version>, limits: &mut Limits) {
        self.reservations.confirm(uid, version, limits.ledger_mut(), &mut self.out);
    }

    pub(crate) fn expire(&mut self, place: (Name, ActionKind), ids: &[ReservationId], limits: &mut Limits, now: Time) {
        self.reservations.expire(place, ids, now, limits.ledger_mut(), &mut self.out);
    }
}

/// The term as leader.
impl Scheduler {
    /// `None` stands for a journal that cannot be read.
    pub(crate) fn lead(&mut self, journal: Option<Journal>, written: Time, limits: &mut Limits) {
        let anything = Allowance { lasts_ms: self.timing.journal().as_millis() as u64, ..Allowance::default() };
        let Journal { ungatings, allowances, .. } =
            journal.unwrap_or(Journal { allowances: vec![anything], ..Journal::default() });
        let unbounded = allowances.iter().filter(|allowance| allowance.namespaces.is_empty());
        let ends = unbounded.map(|it| written + Duration::from_millis(it.lasts_ms).min(LONGEST_ALLOWANCE));
        let unknown_until = ends.max().unwrap_or_default();
        self.term = Term { phase: Phase::CatchingUp, inherited_ungatings: ungatings, unknown_until, ..Term::default() };
        for allowance in allowances {
            self.reservations.inherit(allowance, written, limits.ledger_mut());
        }
    }

    /// Says whether it did open.
    pub(crate) fn open(&mut self, now: Time) -> bool {
        if self.term.phase != Phase::CatchingUp || now < self.term.unknown_until {
            return false;
        }
        self.term.phase = Phase::Open;
        // A predecessor may be frozen with one of these in hand, and can wake at any time.
        for id in std::mem::take(&mut self.term.inherited_ungatings) {
            if self.waiting.id(id.uid).is_some_and(|seen| seen.version == id.version) {
                self.admit(id.uid);
                self.term.ungatings.fence_at(id, now);
            }
        }
        self.out.decided.extend(self.waiting.all().map(|(uid, _)| Decided::Reconsider(uid)));
        true
    }

    pub(crate) fn want_journal(&mut self) {
        self.term.journal_wanted |= self.is_open();
    }

    pub(crate) fn set_watches_current(&mut self, current: bool) {
        self.term.stale = !current;
    }

    pub(crate) fn close(&mut self) {
        if self.is_open() {
            self.term.phase = Phase::Closing;
            self.out.decided.extend(self.term.ungatings.recall_lane(None).into_iter().map(Decided::Returned));
        }
    }

    pub(crate) fn follow(&mut self, limits: &mut Limits) {
        self.reservations.withdraw_all(limits.ledger_mut(), &mut self.out);
        self.waiting.forget_reads();
        self.out.actions.clear();
        let Term { ungatings, troubles, .. } = std::mem::take(&mut self.term);
        self.out.decided.extend(ungatings.all().chain(troubles.into_parked()).map(Decided::Returned));
    }

    pub(crate) fn draft_journal(
        &mut self,
        kept: Vec<Kept>,
        claimants: Vec<Uid>,
        limits: &Limits,
        now: Now,
    ) -> (Revision, Option<Journal>) {
        let (closing, none_new, term) = (!self.is_open(), !self.is_spending(), &mut self.term);
        term.journal_wanted = false;
        let (revision, mut allowances) =
            self.reservations.allowances.draft(limits.ledger(), &self.waiting.queue, now, self.timing, closing);
        allowances.extend(self.reservations.inherited(now.steady));
        let ungatings = term
            .inherited_ungatings
            .iter()
            .cloned()
            .chain(term.ungatings.draft(revision, now.steady, none_new))
            .collect();
        (
            revision,
            (now.steady >= term.unknown_until)
                .then(|| Journal { ungatings, allowances, kept, claimants }.fitted(MAX_SIZE)),
        )
    }
}
