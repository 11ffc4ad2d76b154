//! The scheduler's part in a release: from a workload's turn to the outcome of its write.

use super::Scheduler;
use super::demand::Decided;
use crate::action::{Action, UngateOutcome};
use crate::action::{ActionKind, Awaited, CatchUp};
use crate::ids::{ObjectRef, Revision};
use crate::limits::ledger::Ledger;
use crate::{Name, Time, Uid};

const STUCK: &str =
    "a write to another pod in this namespace has had no answer yet; look for a slow webhook that selects it";

impl Scheduler {
    pub(crate) fn release(&mut self, uid: Uid) {
        let Some(id) = self.waiting.id(uid).cloned() else { return };
        if self.term.troubles.park_if_suspect(&id.namespace, uid) {
            self.waiting.queue.remove(uid);
            return self.out.decided.push(Decided::Returned(uid));
        }
        self.term.ungatings.begin(id);
        self.admit(uid);
    }

    /// Charges a workload as if it were released, until its pricer recalls it.
    pub(crate) fn keep_room(&mut self, uid: Uid) {
        self.waiting.id(uid).into_iter().for_each(|id| self.term.ungatings.keep(id.clone()));
        self.admit(uid);
    }

    pub(super) fn admit(&mut self, uid: Uid) {
        self.waiting.queue.remove(uid);
        self.out.decided.push(Decided::Admitted(uid));
    }

    /// Asks for the writes that the releases of this step need.
    pub(crate) fn end_step(&mut self, now: Time) {
        if self.is_spending() {
            let (term, waiting) = (&mut self.term, &self.waiting);
            term.journal_wanted |= term.ungatings.want_journal(now);
            let rehearsed = term.troubles.start_rehearsals(now, |namespace| !term.ungatings.is_jammed(namespace));
            self.out
                .actions
                .extend(rehearsed.into_iter().filter_map(|uid| waiting.id(uid).cloned()).map(Action::Rehearse));
        }
    }

    pub(super) fn run_release_timers(&mut self, now: Time) {
        while let Some((id, why)) = self.term.failed.pop_due(now) {
            if self.term.ungatings.awaits_outcome(&id) {
                let (namespace, names, kind) = (id.namespace.clone(), vec![id.name.clone()], ActionKind::Pod);
                self.out.actions.push(Action::CatchUp(CatchUp {
                    followed: Vec::new(),
                    awaited: Awaited::Ungating(id, why),
                    kind,
                    namespace,
                    names,
                }));
            }
        }
        for (id, why) in self.term.ungatings.run_timers(now, &mut self.out) {
            self.refuse(&id, why, now);
        }
    }

    /// Returns the workloads whose gates may now be removed, in order.
    pub(crate) fn journal_stored(&mut self, revision: Revision, ledger: &Ledger, now: Time) -> Vec<ObjectRef> {
        self.reservations.allowances.stored(revision);
        let (sent, stuck) = self.term.ungatings.send(revision, now);
        for namespace in stuck {
            // Where the room is of use to nobody else, a slow write is no fault. But until one has landed, each further
            // write may hang with its room, which a neighbour who comes later could not get back.
            let (mut quotas, may_hang) = (ledger.quotas_in(&namespace), !self.term.ungatings.has_landed_in(&namespace));
            let is_wanted =
                quotas.any(|(id, usage)| usage.namespaces.len() > 1 && (may_hang || self.waiting.queue.has_line(id)));
            if is_wanted || self.term.ungatings.is_jammed(&namespace) {
                self.suspect(&namespace, STUCK.into(), now);
            }
        }
        sent
    }

    pub(crate) fn ungated(&mut self, id: ObjectRef, outcome: UngateOutcome, now: Time) {
        let is_awaited = self.term.ungatings.awaits_outcome(&id);
        match outcome {
            UngateOutcome::Landed => {
                self.term.troubles.clear(&id.namespace, false, &mut self.out);
                self.term.ungatings.landed(id, now);
            }
            UngateOutcome::Refused(why) if is_awaited => self.refuse(&id, why, now),
            // A webhook that puts the gate back may change the pod too, and the watch can show that first.
            UngateOutcome::Refused(why) => self.suspect(&id.namespace, why, now),
            _ if !is_awaited => {}
            UngateOutcome::Outdated(why) => self.term.ungatings.outdated(id, why, now),
            UngateOutcome::Failed(why) => {
                // Whatever has failed this write may fail its fence too.
                self.term.failed.set(now + self.timing.write(), (id.clone(), why.clone()));
                self.suspect(&id.namespace, why, now);
                self.ungated(id, UngateOutcome::Unknown, now);
            }
            UngateOutcome::Unknown => {
                // The fence puts the workload back in line, so delaying it paces the next attempt, and keeps its room.
                let due = now + self.waiting.note_unanswered(id.uid);
                self.term.ungatings.fence_at(id, due);
            }
        }
    }

    pub(crate) fn rehearsed(&mut self, id: &ObjectRef, failure: Option<String>, now: Time) {
        self.term.troubles.rehearsed(&id.namespace, id.uid, failure, now, &mut self.out);
    }

    fn refuse(&mut self, id: &ObjectRef, why: String, now: Time) {
        self.term.ungatings.forget(id.uid);
        self.term.troubles.park_refused(&id.namespace, id.uid, why.clone(), now);
        self.out.decided.push(Decided::Returned(id.uid));
        self.suspect(&id.namespace, why, now);
    }

    /// Frees the room of the workloads that wait behind a write which is getting nowhere.
    fn suspect(&mut self, namespace: &Name, why: String, now: Time) {
        self.term.troubles.suspect(namespace, why, now);
        self.out.decided.extend(self.term.ungatings.recall_lane(Some(namespace)).into_iter().map(Decided::Returned));
    }
}
