//! Plays the leader, to say which waiting pods would be released.

use super::World;
use tollgate_core::Version;
use tollgate_core::engine::Action;
use tollgate_core::ids::ObjectRef;
use tollgate_core::pod::Gate;
use tollgate_core::promise::journal::Journal;

impl World {
    /// Releases each waiting pod that a leader would release, and returns them in order.
    pub fn release(&mut self) -> Vec<ObjectRef> {
        self.lead();
        let mut released = Vec::new();
        loop {
            let actions = self.engine.step();
            if self.engine.journal_wanted() {
                self.store_journal();
            } else if actions.is_empty() {
                return released;
            }
            for action in actions {
                match action {
                    Action::Lift(lift) => {
                        let Some(mut pod) = self.engine.pod(lift.pod.uid).cloned() else { continue };
                        (pod.gate, pod.id.version) = (Gate::Open, Version(pod.id.version.0.saturating_add(1)));
                        self.engine.apply_pod(pod);
                        released.push(lift.pod);
                    }
                    Action::ReadNamespace(name) => {
                        let namespace = self.engine.namespace(&name).cloned();
                        self.engine.namespace_read(&name, namespace.as_ref());
                    }
                    Action::CatchUp(catch_up) => self.engine.caught_up(catch_up.id),
                    _ => {}
                }
            }
        }
    }

    /// Takes the Lease, as far as the engine can tell, and stores its journal.
    pub fn lead(&mut self) {
        if !self.engine.is_open() {
            self.engine.lead(Some(Journal::default()), self.engine.now().steady);
            self.engine.open();
        }
        if !self.engine.is_leading() {
            self.store_journal();
        }
    }

    fn store_journal(&mut self) {
        let (revision, _) = self.engine.draft_journal();
        self.engine.journal_stored(revision);
    }
}
