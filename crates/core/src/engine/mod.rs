//! The one engine behind every decision.
//!
//! Its caller sets the time, reports what the watches show, asks [`Engine::admit`] about
//! requests, and carries out what [`Engine::step`] returns. Every replica runs one. Only between
//! [`Engine::lead`] and [`Engine::follow`] does it give anything away.

mod action;
mod admit;
mod audit;
mod bounds;
mod calculators;
mod claims;
mod counts;
mod dependents;
mod growth;
pub mod inspect;
mod lifts;
mod namespaces;
mod notices;
mod offers;
mod pods;
mod promises;
mod protection;
mod term;
mod vms;
mod waivers;

pub use action::{Action, CatchUp, Kind, Lift, LiftOutcome, Notice};
pub use admit::{Answer, Call, Decision, Object, Request, RetryCause};
pub use audit::{Excess, WOULD_EXCEED};
pub use calculators::Calculators;
pub use growth::Growth;
pub use protection::Care;
pub use vms::Migration;

use crate::ledger::{Ledger, PromiseId, Tally};
use crate::price::Mode;
use crate::queue::Queue;
use crate::quota::QuotaKey;
use crate::selector::Selector;
use crate::time::Timers;
use crate::timing::Timing;
use crate::{Name, Now, Uid};
use std::collections::{BTreeSet, HashMap};

/// What the `AAQ` resource says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub mode: Mode,
    /// The namespaces to gate. `None` gates none.
    pub gating: Option<Selector>,
    /// Namespaces that are never gated.
    pub exempt: Vec<Name>,
    pub cluster_quotas: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Reprice(Uid),
    MigrationOver(Uid),
    VmiOverdue(Name, Uid),
    Probe(Name),
    Promise(PromiseId),
    Fence(Uid),
    Unearned(waivers::Subject),
    Appraise(Uid),
}

#[derive(Debug, Default)]
pub struct Engine {
    now: Now,
    timing: Timing,
    settings: Settings,
    ledger: Ledger,
    queue: Queue,
    spaces: HashMap<Name, namespaces::Space>,
    /// Boxed, so that the table's spare slots stay small.
    pods: HashMap<Uid, Box<pods::Record>>,
    vms: vms::Index,
    disks: crate::disks::Disks,
    waivers: waivers::Waivers,
    /// The volumes whose claims are being made anew, by those claims' namespace.
    rescues: crate::disks::Groups<Name, Uid>,
    appraisals: calculators::Appraisals,
    dependents: dependents::Dependents,
    review_all_claims: bool,
    term: term::Term,
    timers: Timers<Timer>,
    /// Quotas whose status may be out of date.
    changed: BTreeSet<QuotaKey>,
    actions: Vec<Action>,
    next_id: u64,
}

impl Engine {
    pub fn new(timing: Timing) -> Self {
        Self { timing, ..Self::default() }
    }

    pub fn set_time(&mut self, now: Now) {
        self.now = now;
    }

    pub fn now(&self) -> Now {
        self.now
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn tally(&self, key: &QuotaKey) -> Option<&Tally> {
        self.ledger.tally(self.ledger.id(key)?)
    }

    /// How many pods are in line for room.
    pub fn queue_length(&self) -> usize {
        self.queue.len()
    }

    /// The quotas whose usage, namespaces or gating may have changed since the last call.
    pub fn take_changed_quotas(&mut self) -> BTreeSet<QuotaKey> {
        self.collect_changes();
        std::mem::take(&mut self.changed)
    }

    /// Acts on all that has happened since the last step. Call it after every change, and a few times a second.
    pub fn step(&mut self) -> Vec<Action> {
        while let Some(timer) = self.timers.pop_due(self.now.steady) {
            match timer {
                Timer::Reprice(uid) => self.reprice(uid),
                Timer::MigrationOver(uid) => self.forget_migration(uid),
                Timer::VmiOverdue(namespace, vmi) => self.look_for_vmi(namespace, vmi),
                Timer::Probe(namespace) => self.want_probe(namespace),
                Timer::Promise(id) => self.promise_due(id),
                Timer::Fence(uid) => self.fence(uid),
                Timer::Unearned(subject) => self.explain_charge(subject),
                Timer::Appraise(uid) => self.appraise_again(uid),
            }
        }
        self.unpark_now_and_then();
        self.settle_dependents();
        if self.term.is_spending() {
            self.start_probes();
            self.verify_overdue();
            self.release_what_fits();
            self.resume_growths();
            self.collect_changes();
            self.explain_waits();
            self.audit();
        }
        self.age_prices();
        std::mem::take(&mut self.actions)
    }

    fn collect_changes(&mut self) {
        for id in self.ledger.take_changed() {
            self.changed.extend(self.ledger.tally(id).map(|tally| tally.quota.key.clone()));
            self.want_audit(id);
            if self.term.is_open() && self.queue.has_line(id) {
                self.term.review.quotas.insert(id);
            }
        }
    }

    fn fresh_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id
    }
}
