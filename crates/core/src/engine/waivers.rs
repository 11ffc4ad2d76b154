//! Gives each slot to one worker or helper claim, within the cap, and says why the others pay.

use super::{Action, Engine, Kind, Notice, Timer};
use crate::claim::{Claim, Key, Serves};
use crate::disks::chain::{Slot, Unearned};
use crate::disks::{Fact, Groups, Reader};
use crate::ledger::PromiseId;
use crate::pod::{Gate, Pod};
use crate::{Name, Time, Uid};
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

/// A worker is often seen a moment before its claim. That is not worth an event.
const EXPLAIN_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Subject {
    Pod(Uid),
    Claim(Uid),
    Promise(PromiseId),
}

/// The order in which rivals get a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    LetInFree(Time),
    Started(Time),
    Promised,
    Waiting(Time),
}

/// Where a worker, a helper claim or the promise of one stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Seat {
    key: Key,
    /// `None` for a worker.
    serves: Option<Serves>,
    precedence: Precedence,
    /// The slot that it qualifies for, whether or not it has it.
    slot: Option<Slot>,
    pub charged: Option<Unearned>,
}

#[derive(Debug, Default)]
pub(super) struct Waivers {
    seats: HashMap<Subject, Seat>,
    rivals: Groups<Slot, (Precedence, Subject)>,
    /// The workers that count against each namespace's cap. Namesakes count once.
    counted: Groups<Name, (Name, Subject)>,
    free_helpers: Groups<Key, Subject>,
}

impl Seat {
    /// Once let in free, a worker counts until it ends, or deleting VMs would make room for ever more.
    fn counts(&self) -> bool {
        self.serves.is_none()
            && matches!(
                (self.precedence, &self.charged),
                (Precedence::LetInFree(_), _) | (Precedence::Started(_) | Precedence::Promised, None)
            )
    }

    fn is_free_helper(&self) -> bool {
        self.serves.is_some() && self.charged.is_none()
    }
}

impl Waivers {
    pub fn free_helper(&self, claim: &Key) -> Option<&Serves> {
        self.free_helpers.of(claim).find_map(|subject| self.seats.get(subject)?.serves.as_ref())
    }

    fn is_outranked(&self, subject: Option<Subject>, seat: &Seat, slot: &Slot) -> bool {
        let is_ahead = |(precedence, rival): &&(Precedence, Subject)| {
            (*precedence, Some(*rival)) < (seat.precedence, subject)
                || (subject.is_none() && *precedence == seat.precedence)
        };
        self.rivals
            .of(slot)
            .take_while(is_ahead)
            .any(|(_, rival)| self.seats.get(rival).is_some_and(|rival| rival.key != seat.key))
    }

    fn others_counted(&self, (namespace, name): &Key) -> usize {
        self.counted.of(namespace).map(|(other, _)| other).filter(|other| *other != name).collect::<BTreeSet<_>>().len()
    }
}

impl Engine {
    /// `subject` is `None` for something that does not exist yet.
    fn judge(
        &self,
        reader: &Reader<'_>,
        subject: Option<Subject>,
        mut seat: Seat,
        slot: Result<Slot, Unearned>,
    ) -> Seat {
        let namespace = &seat.key.0;
        let slot = if self.settings.mode.waives() { slot } else { Err(Unearned::Mode) };
        seat.charged = match &slot {
            Err(why) => Some(why.clone()),
            Ok(slot) => {
                reader.note(Fact::Slot(slot.clone()));
                let capped = seat.serves.is_none() && !matches!(seat.precedence, Precedence::LetInFree(_));
                let new = seat.precedence >= Precedence::Promised;
                if capped || new {
                    reader.note(Fact::Waivers(namespace.clone()));
                }
                let cap = self.disks.policy.max_workers;
                if self.waivers.is_outranked(subject, &seat, slot) {
                    Some(Unearned::Second)
                } else if capped && self.waivers.others_counted(&seat.key) >= cap {
                    Some(Unearned::Cap(cap))
                } else {
                    (new && self.term.promises.has_inherited_waiver(namespace)).then_some(Unearned::HeldBack)
                }
            }
        };
        Seat { slot: slot.ok(), ..seat }
    }

    pub(super) fn worker_seat(&self, reader: &Reader<'_>, pod: &Pod) -> Option<Seat> {
        let (worker, known) = (pod.worker()?, self.pods.contains_key(&pod.id.uid));
        let subject = known.then_some(Subject::Pod(pod.id.uid));
        let was_counted = subject
            .and_then(|subject| self.waivers.seats.get(&subject))
            .is_some_and(|seat| seat.counts() || seat.charged.is_none());
        // Its VM may have gone between the promise and its arrival.
        let was_promised =
            self.term.promises.for_object(pod.id.uid).any(|id| self.waivers.seats.contains_key(&Subject::Promise(id)));
        let precedence = match (known, self.is_admitted(pod)) {
            (false, _) => Precedence::Promised,
            (true, false) => Precedence::Waiting(pod.created),
            (true, true) if was_counted || was_promised || worker.waived => Precedence::LetInFree(pod.created),
            (true, true) => Precedence::Started(pod.created),
        };
        let seat = Seat {
            key: (pod.id.namespace.clone(), pod.id.name.clone()),
            serves: None,
            precedence,
            slot: None,
            charged: None,
        };
        Some(self.judge(reader, subject, seat, reader.worker_slot(pod, worker)))
    }

    pub(super) fn helper_seat(&self, reader: &Reader<'_>, claim: &Claim) -> Option<Seat> {
        let (helper, known) = (claim.helper.as_ref()?, self.disks.claim(claim.id.uid).is_some());
        let precedence = if known { Precedence::Started(claim.created) } else { Precedence::Promised };
        let seat =
            Seat { key: claim.key(), serves: Some(helper.serves.clone()), precedence, slot: None, charged: None };
        let slot = reader.helper_slot(claim, &helper.serves, helper.proven);
        Some(self.judge(reader, known.then_some(Subject::Claim(claim.id.uid)), seat, slot))
    }

    /// Says whether a claim is free.
    pub(super) fn judge_claim(&mut self, uid: Uid) -> bool {
        let reader = self.reader();
        let seat = self.disks.claim(uid).and_then(|claim| self.helper_seat(&reader, claim));
        let facts = if seat.is_some() { reader.into_facts() } else { BTreeSet::new() };
        self.dependents.set(Subject::Claim(uid), facts);
        self.seat(Subject::Claim(uid), seat)
    }

    /// Records where a subject stands, and says whether it is free.
    pub(super) fn seat(&mut self, subject: Subject, new: Option<Seat>) -> bool {
        let free = new.as_ref().is_some_and(|seat| seat.charged.is_none());
        if new.as_ref().is_some_and(|seat| seat.charged.is_some()) && self.term.is_open() {
            self.timers.set(self.now.steady + EXPLAIN_AFTER, Timer::Unearned(subject));
        }
        if self.waivers.seats.get(&subject) == new.as_ref() {
            return free;
        }
        let old = self.waivers.seats.remove(&subject);
        let mut facts = Vec::new();
        let rivalry = |seat: &Option<Seat>| seat.as_ref().and_then(|seat| Some((seat.slot.clone()?, seat.precedence)));
        if rivalry(&old) != rivalry(&new) {
            for (rival, member) in [(rivalry(&old), false), (rivalry(&new), true)] {
                let Some((slot, precedence)) = rival else { continue };
                self.waivers.rivals.set(slot.clone(), (precedence, subject), member);
                facts.push(Fact::Slot(slot));
            }
        }
        if let Some((namespace, name)) = old.as_ref().or(new.as_ref()).map(|seat| seat.key.clone()) {
            if self.waivers.counted.set(
                namespace.clone(),
                (name.clone(), subject),
                new.as_ref().is_some_and(Seat::counts),
            ) {
                facts.push(Fact::Waivers(namespace.clone()));
            }
            if self.waivers.free_helpers.set(
                (namespace.clone(), name.clone()),
                subject,
                new.as_ref().is_some_and(Seat::is_free_helper),
            ) {
                facts.push(Fact::Claim((namespace, name)));
            }
        }
        self.waivers.seats.extend(new.map(|seat| (subject, seat)));
        facts.into_iter().for_each(|fact| self.touch(fact));
        free
    }

    pub(super) fn forget_subject(&mut self, subject: Subject) {
        self.dependents.set(subject, BTreeSet::new());
        self.seat(subject, None);
        self.term.review.unearned.remove(&subject);
        self.term.review.marked.remove(&subject);
    }

    /// The cap must survive a restart, so a worker that counts against it is marked.
    pub(super) fn mark_if_counted(&mut self, uid: Uid) {
        let subject = Subject::Pod(uid);
        let unmarked =
            self.pod(uid).filter(|pod| pod.gate == Gate::Open && pod.worker().is_some_and(|worker| !worker.waived));
        if let Some(id) = unmarked.map(|pod| pod.id.clone())
            && self.term.is_open()
            && self.waivers.seats.get(&subject).is_some_and(Seat::counts)
            && self.term.review.marked.insert(subject)
        {
            self.actions.push(Action::MarkWaived(id));
        }
    }

    pub(super) fn explain_charge(&mut self, subject: Subject) {
        let Some(Seat { charged: Some(why), serves, key, .. }) = self.waivers.seats.get(&subject) else { return };
        // A VM's only state claim is simply its own.
        let ordinary =
            matches!(serves, Some(Serves::State(_))) && matches!(why, Unearned::Missing(_) | Unearned::Unproven);
        if ordinary || *why == Unearned::Mode || !self.is_gated(&key.0) || !self.term.is_open() {
            return;
        }
        let notice = match subject {
            Subject::Pod(uid) => self.pod(uid).map(|pod| {
                Notice::once(
                    Kind::Pod,
                    pod.id.clone(),
                    "WorkerCharged",
                    format!("this CDI worker is charged as a plain pod: {why}"),
                )
            }),
            Subject::Claim(uid) => self.disks.claim(uid).map(|claim| {
                Notice::once(
                    Kind::Claim,
                    claim.id.clone(),
                    "HelperCharged",
                    format!("this helper claim is charged in full: {why}"),
                )
            }),
            Subject::Promise(_) => None,
        };
        let before = self.term.review.unearned.insert(subject, why.clone());
        if before.as_ref() != Some(why) {
            self.actions.extend(notice.map(|notice| Action::Notice(Notice { renewed: before.is_some(), ..notice })));
        }
    }
}
