//! The core's engine, behind the one lock that all decisions are made under.

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use std::time::Duration;
use tokio::sync::{Notify, watch};
use tollgate_core::Time;
use tollgate_core::action::Outcome;
use tollgate_core::admission::request::{Decision, Request};
use tollgate_core::election::timing::Timing;
use tollgate_core::engine::Engine;
use tollgate_core::event::Event;
use tollgate_core::ids::Revision;
use tollgate_core::schedule::journal::Journal;
use tollgate_kube::clock;

/// The last journal of one term that is on the Lease.
pub type StoredRevision = watch::Receiver<Revision>;

pub struct SharedEngine {
    locked: Mutex<Locked>,
    changed: Notify,
}

struct Locked {
    engine: Engine,
    /// There is one while this replica holds the Lease.
    term: Option<StoredRevision>,
}

impl SharedEngine {
    pub fn new(timing: Timing) -> Self {
        Self { locked: Mutex::new(Locked { engine: Engine::new(timing), term: None }), changed: Notify::new() }
    }

    fn now(&self) -> MutexGuard<'_, Locked> {
        let mut locked = self.locked.lock();
        locked.engine.set_time(clock::now());
        locked
    }

    /// The engine, set to the present. Never hold it across an await, nor take another lock meanwhile.
    pub fn lock(&self) -> MappedMutexGuard<'_, Engine> {
        MutexGuard::map(self.now(), |locked| &mut locked.engine)
    }

    /// Changes the engine, and has the leader act on that.
    pub fn change<T>(&self, change: impl FnOnce(&mut Engine) -> T) -> T {
        let result = change(&mut self.lock());
        self.wake();
        result
    }

    pub fn apply(&self, event: impl Into<Event>) {
        self.change(|engine| engine.apply(event));
    }

    pub fn report(&self, outcome: Outcome) {
        self.change(|engine| engine.report(outcome));
    }

    /// Both come from under one lock, so that a revision is compared within the term that gave it.
    pub fn admit(&self, request: &Request) -> (Decision, Option<StoredRevision>) {
        let mut locked = self.now();
        let decision = locked.engine.admit(request);
        let stored = decision.after.and_then(|_| locked.term.clone());
        drop(locked);
        self.wake();
        (decision, stored)
    }

    pub fn wake(&self) {
        self.changed.notify_one();
    }

    /// For the one task that steps the engine.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Starts a term. Returns how long the watches must wait before they catch up.
    pub fn lead(&self, journal: Option<Journal>, written: Time, stored: StoredRevision) -> Duration {
        let mut locked = self.now();
        locked.engine.lead(journal, written);
        locked.term = Some(stored);
        let view = locked.engine.view();
        view.scheduler.catch_up_from().since(view.now.steady)
    }

    pub fn follow(&self) {
        let mut locked = self.now();
        locked.engine.follow();
        locked.term = None;
    }

    pub fn holds_lease(&self) -> bool {
        self.locked.lock().term.is_some()
    }
}
