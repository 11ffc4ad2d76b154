//! One term as leader: taking over, keeping the journal, and handing back.

use super::{Engine, lifts, notices, promises};
use crate::ids::ObjectRef;
use crate::promise::cover::Covers;
use crate::promise::journal::{Journal, Revision};
use crate::promise::ticket::Tickets;
use crate::{Name, Time, Uid};
use std::collections::{BTreeMap, BTreeSet, HashMap};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Following,
    /// Holds the Lease, but its view may be older than the takeover.
    CatchingUp,
    Open,
    /// About to stop: finishes what it began, and begins nothing.
    Closing,
}

/// What a [`super::CatchUp`] was asked for.
#[derive(Debug)]
pub(super) enum Awaited {
    Promises(Name, super::Kind, Vec<crate::ledger::PromiseId>),
    Vmi(Name, Uid),
}

/// All that only a leader knows. It is dropped whole when the term ends.
#[derive(Debug, Default)]
pub(super) struct Term {
    phase: Phase,
    /// Some watch has been silent for so long that the limits may have changed unseen.
    blind: bool,
    inherited_lifts: Vec<ObjectRef>,
    /// Until then, something that an unreadable journal allowed may still land.
    unknown_until: Option<Time>,
    pub lifts: lifts::Lifts,
    pub promises: promises::Promises,
    pub covers: Covers,
    pub tickets: Tickets,
    pub journal_wanted: bool,
    pub awaited: HashMap<u64, Awaited>,
    /// Ungated namespaces with pods at the gate, and for those being read, the pods that were there before.
    pub to_probe: BTreeSet<Name>,
    pub probing: BTreeMap<Name, Vec<Uid>>,
    pub review: notices::Review,
    /// When to look again for refused growths that have come to fit.
    pub next_resumption: Time,
}

impl Term {
    pub fn is_open(&self) -> bool {
        self.phase == Phase::Open
    }

    pub fn is_spending(&self) -> bool {
        self.is_open() && !self.blind
    }
}

impl Engine {
    /// Starts a term with the journal that was on the Lease, whose writer wrote it no later than `written`.
    /// `None` stands for one that cannot be read.
    pub fn lead(&mut self, journal: Option<Journal>, written: Time) {
        self.follow();
        let unknown_until = journal.is_none().then(|| written + self.timing.journal());
        let Journal { lifts, covers } = journal.unwrap_or_default();
        self.term = Term { phase: Phase::CatchingUp, inherited_lifts: lifts, unknown_until, ..Term::default() };
        covers.into_iter().for_each(|cover| self.inherit(cover, written));
    }

    /// When to start catching up. What an unreadable journal allowed has landed by then, or never will.
    pub fn catch_up_from(&self) -> Time {
        self.term.unknown_until.unwrap_or_default()
    }

    /// Every watch has shown all that the cluster held at [`Engine::catch_up_from`], so spending may begin.
    pub fn open(&mut self) {
        if self.term.phase != Phase::CatchingUp || self.now.steady < self.catch_up_from() {
            return;
        }
        self.term.phase = Phase::Open;
        std::mem::take(&mut self.term.inherited_lifts).iter().for_each(|pod| self.inherit_lift(pod));
        let at_gate: BTreeSet<Uid> = self.spaces.values().flat_map(|space| &space.at_gate).copied().collect();
        at_gate.into_iter().for_each(|uid| self.reprice(uid));
        self.report_malformed();
        self.review_all_claims = true;
        self.facts_changed([crate::disks::Fact::Rules]);
    }

    /// Says whether every watch has been heard from lately. While one has not, nothing is spent.
    pub fn set_sighted(&mut self, sighted: bool) {
        self.term.blind = !sighted;
    }

    /// Stops giving room away, ahead of a clean stop.
    pub fn close(&mut self) {
        if self.term.phase == Phase::Open {
            self.term.phase = Phase::Closing;
        }
    }

    /// Nothing of this leader's own is on its way, so a successor would have nothing new to hold back.
    pub fn is_drained(&self) -> bool {
        self.term.lifts.in_flight() == 0 && self.term.promises.own() == 0
    }

    /// Ends the term, if there is one.
    pub fn follow(&mut self) {
        self.drop_promises();
        let ended = std::mem::take(&mut self.term);
        self.actions.clear();
        ended.lifts.pods().for_each(|uid| self.unlift(uid));
    }

    /// Whether this replica leads and has caught up.
    pub fn is_open(&self) -> bool {
        self.term.is_open()
    }

    /// Whether it is open, and a recent write has shown that the Lease is still its own.
    pub fn is_leading(&self) -> bool {
        self.term.is_open() && self.term.covers.is_current(self.now)
    }

    /// Something is waiting for the next journal.
    pub fn journal_wanted(&self) -> bool {
        self.term.journal_wanted
    }

    /// The journal to write next. Write one at a time, each conditional on the Lease's version.
    ///
    /// `None` leaves an unreadable one in place until it has run out, so that a successor of any release is as cautious.
    pub fn draft_journal(&mut self) -> (Revision, Option<Journal>) {
        let is_known = self.now.steady >= self.catch_up_from();
        let term = &mut self.term;
        term.journal_wanted = false;
        term.tickets.expire(self.now.steady);
        let (revision, mut covers) =
            term.covers.draft(&self.ledger, &self.queue, self.now, self.timing, !term.is_open());
        covers.extend(term.promises.inherited(self.now.steady));
        let lifts = term.inherited_lifts.iter().cloned().chain(term.lifts.draft(revision)).collect();
        (revision, is_known.then_some(Journal { lifts, covers }))
    }

    /// That draft is on the Lease, so what it lists may go ahead.
    pub fn journal_stored(&mut self, revision: Revision) {
        self.term.covers.stored(revision);
        self.actions.extend(self.term.lifts.send(revision));
    }

    /// Answers a [`super::CatchUp`].
    pub fn caught_up(&mut self, id: u64) {
        match self.term.awaited.remove(&id) {
            Some(Awaited::Promises(namespace, kind, promises)) => self.expire_promises(namespace, kind, &promises),
            Some(Awaited::Vmi(namespace, vmi)) => self.give_up_on_vmi(namespace, vmi),
            None => {}
        }
    }
}
