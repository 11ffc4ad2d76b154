//! Gives each slot to one worker or helper claim, within the cap, and says why the others pay.

use super::{Action, Engine, Kind, Notice, Timer};
use crate::claim::{Claim, Key, Serves, Task, Worker};
use crate::disks::chain::{Earned, Slot, Unearned};
use crate::disks::{Fact, Groups, Reader};
use crate::ledger::{Account, Charge, Payer, PromiseId};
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
    /// For a worker of CDI's, the disk that it works for, or did when that could last be told.
    disk: Option<Key>,
    /// For a helper claim, what it last qualified for.
    earned: Option<Earned>,
    pub charged: Option<Unearned>,
}

#[derive(Debug, Default)]
pub(super) struct Waivers {
    seats: HashMap<Subject, Seat>,
    rivals: Groups<Slot, (Precedence, Subject)>,
    /// The workers that count against a cap, by the namespace and the name of their disk.
    counted: Groups<Name, (Name, Subject)>,
    free_helpers: Groups<Key, Subject>,
    /// Where each helper claim, or volume being rescued, has a disk charged that does not exist.
    advances: HashMap<Uid, (Name, Account)>,
}

impl Seat {
    /// Once let in free, a worker counts until it ends, or deleting VMs would make room for ever more.
    fn counts(&self) -> bool {
        self.disk.is_some()
            && matches!(
                (self.precedence, &self.charged),
                (Precedence::LetInFree(_), _) | (Precedence::Started(_) | Precedence::Promised, None)
            )
    }

    /// What it counts as under the cap. One that has lost its disk shares no place with a later disk of that name.
    fn place(&self) -> Option<Key> {
        let (namespace, name) = self.disk.clone().filter(|_| self.counts())?;
        Some((namespace, if self.slot.is_some() { name } else { format!("{}/{}", self.key.0, self.key.1).into() }))
    }

    /// It is free, or would be but for its rivals and the cap.
    pub fn qualifies(&self) -> bool {
        self.slot.is_some() || self.charged.is_none()
    }

    /// The disk that it is free for, or why it pays.
    pub fn waiver(self) -> Result<Key, Unearned> {
        let disk = self.earned.and_then(Earned::into_disk).or(self.disk).or(self.slot.map(|slot| slot.disk));
        self.charged.map_or(Ok(disk.unwrap_or(self.key)), Err)
    }

    fn is_free_helper(&self) -> bool {
        self.serves.is_some() && self.charged.is_none()
    }
}

impl Waivers {
    pub fn seat_of(&self, pod: Uid) -> Option<&Seat> {
        self.seats.get(&Subject::Pod(pod))
    }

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

    /// A clone takes two workers, and neither ends without the other. So the cap is on disks.
    fn is_over_cap(&self, (namespace, name): &Key, cap: usize) -> bool {
        let disks: BTreeSet<_> = self.counted.of(namespace).map(|(disk, _)| disk).collect();
        !disks.contains(name) && disks.len() >= cap
    }
}

impl Engine {
    /// Whether the mode lets this worker be free, and it was made by whom it should be.
    pub(super) fn may_waive(&self, worker: &Worker) -> bool {
        let (mode, recovers) = (self.settings.mode, matches!(worker.task, Task::Recover { .. }));
        worker.proven && if recovers { mode.prices_vms_whole() } else { mode.waives() }
    }

    /// `subject` is `None` for something that does not exist yet.
    fn judge(
        &self,
        reader: &Reader<'_>,
        subject: Option<Subject>,
        mut seat: Seat,
        slot: Result<Slot, Unearned>,
    ) -> Seat {
        // A worker cannot be stopped, so to charge it later would take its quota past the limit. The cap bounds these.
        let stays_free = matches!(seat.precedence, Precedence::LetInFree(_));
        seat.charged = match &slot {
            Err(why @ (Unearned::Mode | Unearned::Unproven | Unearned::Oversized(_))) => Some(why.clone()),
            _ if stays_free => None,
            Err(why) => Some(why.clone()),
            Ok(slot) => {
                reader.note(Fact::Slot(slot.clone()));
                let (namespace, new) = (&seat.key.0, seat.precedence >= Precedence::Promised);
                let watched = seat.disk.iter().map(|disk| &disk.0).chain(new.then_some(namespace));
                watched.for_each(|namespace| reader.note(Fact::Waivers(namespace.clone())));
                let cap = self.disks.policy.max_workers;
                if self.waivers.is_outranked(subject, &seat, slot) {
                    Some(Unearned::Second)
                } else if seat.disk.as_ref().is_some_and(|disk| self.waivers.is_over_cap(disk, cap)) {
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
        let before = subject.and_then(|subject| self.waivers.seats.get(&subject));
        // Its VM may have gone between the promise and its arrival.
        let promised =
            self.term.promises.for_object(pod.id.uid).find_map(|id| self.waivers.seats.get(&Subject::Promise(id)));
        let was_free = before.is_some_and(|seat| seat.counts() || seat.charged.is_none()) || promised.is_some();
        let precedence = match (known, self.is_admitted(pod)) {
            (false, _) => Precedence::Promised,
            (true, false) => Precedence::Waiting(pod.created),
            (true, true) if was_free || worker.waived => Precedence::LetInFree(pod.created),
            (true, true) => Precedence::Started(pod.created),
        };
        let key = (pod.id.namespace.clone(), pod.id.name.clone());
        let slot = if worker.proven && !self.may_waive(worker) {
            Err(Unearned::Mode)
        } else {
            reader.worker_slot(pod, worker)
        };
        let slot = slot.map_err(|why| if worker.proven || self.settings.mode.waives() { why } else { Unearned::Mode });
        let earlier = || promised.or(before).and_then(|seat| seat.disk.clone()).unwrap_or_else(|| key.clone());
        let disk = (!matches!(worker.task, Task::Recover { .. }))
            .then(|| slot.as_ref().map_or_else(|_| earlier(), |slot| slot.disk.clone()));
        let seat = Seat { key, serves: None, precedence, slot: None, disk, earned: None, charged: None };
        Some(self.judge(reader, subject, seat, slot))
    }

    pub(super) fn helper_seat(&self, reader: &Reader<'_>, claim: &Claim) -> Option<Seat> {
        let (helper, uid, mode) = (claim.helper.as_ref()?, claim.id.uid, self.settings.mode);
        let known = self.disks.claim(uid).map(|_| Subject::Claim(uid));
        let precedence = if known.is_some() { Precedence::Started(claim.created) } else { Precedence::Promised };
        let subjects = known.into_iter().chain(self.term.promises.for_object(uid).map(Subject::Promise));
        let before =
            subjects.filter_map(|subject| self.waivers.seats.get(&subject)).find_map(|seat| seat.earned.as_ref());
        let waives = if matches!(helper.serves, Serves::State(_)) { mode.prices_vms_whole() } else { mode.waives() };
        let earned = if waives { reader.helper_slot(claim, before) } else { Err(Unearned::Mode) };
        let slot = earned.clone().map(|earned| earned.slot);
        let (serves, earned) = (Some(helper.serves.clone()), earned.ok());
        let seat = Seat { key: claim.key(), serves, precedence, slot: None, disk: None, earned, charged: None };
        let mut seat = self.judge(reader, known, seat, slot);
        // One that has lost to a rival has nothing to outlive.
        seat.earned.take_if(|_| seat.charged.is_some());
        Some(seat)
    }

    /// What a free helper claim makes its disk's namespace pay, while that disk does not exist.
    pub(super) fn advance(&self, helper: Uid, seat: &Seat) -> Option<(Name, Account, Charge)> {
        seat.earned.as_ref()?.advance(helper, |disk| self.disks.claim(disk).is_some())
    }

    /// Says whether a claim is free.
    pub(super) fn judge_claim(&mut self, uid: Uid) -> bool {
        let reader = self.reader();
        let seat = self.disks.claim(uid).and_then(|claim| self.helper_seat(&reader, claim));
        let facts = if seat.is_some() { reader.into_facts() } else { BTreeSet::new() };
        self.dependents.set(Subject::Claim(uid), facts);
        self.book_advance(uid, seat.as_ref().and_then(|seat| self.advance(uid, seat)));
        self.seat(Subject::Claim(uid), seat)
    }

    pub(super) fn book_advance(&mut self, helper: Uid, advance: Option<(Name, Account, Charge)>) {
        if let Some((namespace, account)) = self.waivers.advances.remove(&helper) {
            let moves = advance.as_ref().is_none_or(|(to, into, _)| (to, into) != (&namespace, &account));
            if moves {
                self.book(&namespace, &account, Payer::Object(helper), None);
            }
        }
        if let Some((namespace, account, charge)) = advance {
            self.book(&namespace, &account, Payer::Object(helper), Some(charge));
            self.waivers.advances.insert(helper, (namespace, account));
        }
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
        let counted = |seat: &Option<Seat>| seat.as_ref().and_then(Seat::place);
        if counted(&old) != counted(&new) {
            for (disk, member) in [(counted(&old), false), (counted(&new), true)] {
                let Some((namespace, name)) = disk else { continue };
                self.waivers.counted.set(namespace.clone(), (name, subject), member);
                facts.push(Fact::Waivers(namespace));
            }
        }
        if let Some((namespace, name)) = old.as_ref().or(new.as_ref()).map(|seat| seat.key.clone()) {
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

    /// A worker's being free, and the cap, must survive a restart, so one that was let in free is marked.
    pub(super) fn mark_if_counted(&mut self, uid: Uid) {
        let subject = Subject::Pod(uid);
        let unmarked =
            self.pod(uid).filter(|pod| pod.gate == Gate::Open && pod.worker().is_some_and(|worker| !worker.waived));
        if let Some(id) = unmarked.map(|pod| pod.id.clone())
            && self.term.is_open()
            && self.waivers.seats.get(&subject).is_some_and(|seat| seat.counts() || seat.charged.is_none())
            && self.term.review.marked.insert(subject)
        {
            self.actions.push(Action::MarkWaived(id));
        }
    }

    pub(super) fn explain_charge(&mut self, subject: Subject) {
        let Some(Seat { charged: Some(why), serves, key, .. }) = self.waivers.seats.get(&subject) else { return };
        // A VM's only state claim is simply its own.
        let recovers =
            matches!(subject, Subject::Pod(uid) if self.waivers.seat_of(uid).is_some_and(|seat| seat.disk.is_none()));
        let noun = if recovers { "recovery pod" } else { "CDI worker" };
        let ordinary =
            matches!(serves, Some(Serves::State(_))) && matches!(why, Unearned::PaysForState | Unearned::Unproven);
        if ordinary || *why == Unearned::Mode || !self.is_gated(&key.0) || !self.term.is_open() {
            return;
        }
        let notice = match subject {
            Subject::Pod(uid) => self.pod(uid).map(|pod| {
                Notice::once(
                    Kind::Pod,
                    pod.id.clone(),
                    "WorkerCharged",
                    format!("this {noun} is charged as a plain pod: {why}"),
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
