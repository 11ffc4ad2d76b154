//! Plays the leader, to say which waiting pods would be released.

use super::World;
use std::time::Duration;
use tollgate_core::Now;
use tollgate_core::Version;
use tollgate_core::action::Action;
use tollgate_core::action::Outcome;
use tollgate_core::event::Event;
use tollgate_core::ids::ObjectRef;
use tollgate_core::object::pod::Gate;
use tollgate_core::schedule::journal::Journal;
use tollgate_core::settings::Queueing;
use tollgate_core::view::View;

impl World {
    /// Releases each waiting pod that a leader would release, and returns them in order. Victims go at once.
    pub fn release(&mut self) -> Vec<ObjectRef> {
        let View { now, limits, ledger, .. } = self.engine.view();
        if !ledger.stakes().is_empty() {
            let queueing = Queueing { minimum_run: Duration::ZERO, ..limits.queueing().clone() };
            // A leader pauses between its searches for victims.
            self.engine.set_time(Now { steady: now.steady + Duration::from_secs(1), ..now });
            self.engine.apply(queueing);
        }
        self.lead();
        let mut released = Vec::new();
        loop {
            let actions = self.engine.step();
            if self.engine.view().scheduler.journal_wanted() {
                self.store_journal();
            } else if actions.is_empty() {
                let view = self.engine.view();
                released.sort_by_cached_key(|id: &ObjectRef| view.pod(id.uid).map(|pod| view.rank(pod)));
                return released;
            }
            for action in actions {
                match action {
                    Action::Ungate(ungate) => {
                        let Some(mut pod) = self.engine.view().pod(ungate.pod.uid).cloned() else { continue };
                        (pod.gate, pod.id.version) = (Gate::Open, Version(pod.id.version.0.saturating_add(1)));
                        self.engine.apply(pod);
                        released.push(ungate.pod);
                    }
                    Action::ReadNamespace(name) => {
                        let namespace = self.engine.view().limits.namespace(&name).cloned();
                        self.engine.report(Outcome::NamespaceRead(name.clone(), namespace));
                    }
                    Action::Evict(eviction) => {
                        self.engine.apply(Event::PodDeleted(eviction.pod.uid));
                        self.evicted.push(eviction.pod);
                    }
                    Action::CatchUp(catch_up) => self.engine.report(Outcome::CaughtUp(catch_up)),
                    _ => {}
                }
            }
        }
    }

    /// A copy to try changes on. It has the engine alone, queue and all.
    pub fn fork(&self) -> Self {
        Self {
            engine: self.engine.clone(),
            ..Self::new(self.proofs.clone(), &self.own_namespace, jiff::Timestamp::UNIX_EPOCH)
        }
    }

    pub fn evicted(&self) -> &[ObjectRef] {
        &self.evicted
    }

    /// Takes the Lease, as far as the engine can tell, and stores its journal.
    pub fn lead(&mut self) {
        if !self.engine.view().scheduler.is_open() {
            self.engine.lead(Some(Journal::default()), self.engine.view().now.steady);
            self.engine.open();
        }
        if !self.engine.view().scheduler.is_leading(self.engine.view().now) {
            self.store_journal();
        }
    }

    fn store_journal(&mut self) {
        let (revision, _) = self.engine.draft_journal();
        self.engine.report(Outcome::JournalStored(revision));
    }
}
