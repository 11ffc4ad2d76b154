//! Gives each slot to one worker or helper claim, within the cap, and says why the others pay.

use super::outbox::{Dependent, News, Outbox};
use super::pods::Pods;
use crate::ids::ReservationId;
use crate::limits::ledger::{Account, Charge, Payer};
use crate::multimap::Multimap;
use crate::object::claim::{Claim, Key, Serves, Task, Worker};
use crate::object::pod::Pod;
use crate::settings::Mode;
use crate::volumes::chain::{Earned, Unearned};
use crate::volumes::fact::{Fact, Slot};
use crate::volumes::index::Volumes;
use crate::volumes::reader::Reader;
use crate::{Name, Time, Uid};
use std::collections::{BTreeSet, HashMap};

/// The order in which rivals get a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    LetInFree(Time),
    Started(Time),
    Reserved,
    Waiting(Time),
}

/// Where a worker, a helper claim or the reservation of one stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Candidate {
    pub key: Key,
    /// `None` for a worker.
    pub serves: Option<Serves>,
    precedence: Precedence,
    /// The slot that it qualifies for, whether or not it has it.
    slot: Option<Slot>,
    /// For a worker of CDI's, the disk that it works for, or did when that could last be told.
    pub disk: Option<Key>,
    /// For a helper claim, what it last qualified for.
    earned: Option<Earned>,
    pub charged: Option<Unearned>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Waivers {
    candidates: HashMap<Dependent, Candidate>,
    rivals: Multimap<Slot, (Precedence, Dependent)>,
    /// The workers that count against a cap, by the namespace and the name of their disk.
    counted: Multimap<Name, (Name, Dependent)>,
    free_helpers: Multimap<Key, Dependent>,
    /// Where each helper claim, or volume being rescued, has a disk charged that does not exist.
    advances: HashMap<Uid, (Name, Account)>,
    /// The reservations that hold a slot, by their object and the other way round.
    reserved: Multimap<Uid, ReservationId>,
    reserved_objects: HashMap<ReservationId, Uid>,
    /// The reservations of former leaders that may be for something free.
    inherited: HashMap<ReservationId, Name>,
}

impl Candidate {
    /// Once let in free, a worker counts until it ends, or deleting VMs would make room for ever more.
    pub fn counts(&self) -> bool {
        self.disk.is_some()
            && matches!(
                (self.precedence, &self.charged),
                (Precedence::LetInFree(_), _) | (Precedence::Started(_) | Precedence::Reserved, None)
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

    pub fn is_free(&self) -> bool {
        self.charged.is_none()
    }

    /// What a free helper claim makes its disk's namespace pay, while that disk does not exist.
    pub fn advance(&self, helper: Uid, volumes: &Volumes) -> Option<(Name, Account, Charge)> {
        self.earned.as_ref()?.advance(helper, |disk| volumes.claim(disk).is_some())
    }

    fn is_free_helper(&self) -> bool {
        self.serves.is_some() && self.charged.is_none()
    }
}

impl Waivers {
    pub fn get(&self, dependent: Dependent) -> Option<&Candidate> {
        self.candidates.get(&dependent)
    }

    pub fn free_helper(&self, claim: &Key) -> Option<&Serves> {
        self.free_helpers.of(claim).find_map(|dependent| self.candidates.get(dependent)?.serves.as_ref())
    }

    fn is_outranked(&self, dependent: Option<Dependent>, candidate: &Candidate, slot: &Slot) -> bool {
        let is_ahead = |(precedence, rival): &&(Precedence, Dependent)| {
            (*precedence, Some(*rival)) < (candidate.precedence, dependent)
                || (dependent.is_none() && *precedence == candidate.precedence)
        };
        self.rivals
            .of(slot)
            .take_while(is_ahead)
            .any(|(_, rival)| self.candidates.get(rival).is_some_and(|rival| rival.key != candidate.key))
    }

    /// A clone takes two workers, and neither ends without the other. So the cap is on disks.
    fn is_over_cap(&self, (namespace, name): &Key, cap: usize) -> bool {
        let volumes: BTreeSet<_> = self.counted.of(namespace).map(|(disk, _)| disk).collect();
        !volumes.contains(name) && volumes.len() >= cap
    }

    /// `dependent` is `None` for something that does not exist yet.
    fn judge(
        &self,
        reader: &Reader<'_>,
        dependent: Option<Dependent>,
        mut candidate: Candidate,
        slot: Result<Slot, Unearned>,
    ) -> Candidate {
        // A worker cannot be stopped, so to charge it later would take its quota past the limit. The cap bounds these.
        let stays_free = matches!(candidate.precedence, Precedence::LetInFree(_));
        candidate.charged = match &slot {
            Err(why @ (Unearned::Mode | Unearned::Unproven | Unearned::Oversized(_))) => Some(why.clone()),
            _ if stays_free => None,
            Err(why) => Some(why.clone()),
            Ok(slot) => {
                reader.note(Fact::Slot(slot.clone()));
                let (namespace, new) = (&candidate.key.0, candidate.precedence >= Precedence::Reserved);
                let watched = candidate.disk.iter().map(|disk| &disk.0).chain(new.then_some(namespace));
                watched.for_each(|namespace| reader.note(Fact::Waivers(namespace.clone())));
                let cap = reader.volumes.policy.max_workers;
                if self.is_outranked(dependent, &candidate, slot) {
                    Some(Unearned::Second)
                } else if candidate.disk.as_ref().is_some_and(|disk| self.is_over_cap(disk, cap)) {
                    Some(Unearned::Cap(cap))
                } else {
                    (new && self.inherited.values().any(|held| held == namespace)).then_some(Unearned::HeldBack)
                }
            }
        };
        Candidate { slot: slot.ok(), ..candidate }
    }

    pub fn for_worker(&self, reader: &Reader<'_>, pods: &Pods, mode: Mode, pod: &Pod) -> Option<Candidate> {
        let (worker, known) = (pod.worker()?, pods.get(pod.id.uid).is_some());
        let dependent = known.then_some(Dependent::Pod(pod.id.uid));
        let before = dependent.and_then(|dependent| self.candidates.get(&dependent));
        // Its VM may have gone between the reservation and its arrival.
        let reserved =
            self.reserved.of(&pod.id.uid).copied().find_map(|id| self.candidates.get(&Dependent::Reservation(id)));
        let was_free =
            before.is_some_and(|candidate| candidate.counts() || candidate.charged.is_none()) || reserved.is_some();
        let precedence = match (known, pods.is_admitted(pod)) {
            (false, _) => Precedence::Reserved,
            (true, false) => Precedence::Waiting(pod.created),
            (true, true) if was_free || worker.waived => Precedence::LetInFree(pod.created),
            (true, true) => Precedence::Started(pod.created),
        };
        let key = (pod.id.namespace.clone(), pod.id.name.clone());
        let slot = if worker.proven && !may_waive(mode, worker) {
            Err(Unearned::Mode)
        } else {
            reader.worker_slot(pod, worker)
        };
        let slot = slot.map_err(|why| if worker.proven || mode.waives() { why } else { Unearned::Mode });
        let earlier =
            || reserved.or(before).and_then(|candidate| candidate.disk.clone()).unwrap_or_else(|| key.clone());
        let disk = (!matches!(worker.task, Task::Recover { .. }))
            .then(|| slot.as_ref().map_or_else(|_| earlier(), |slot| slot.disk.clone()));
        let candidate = Candidate { key, serves: None, precedence, slot: None, disk, earned: None, charged: None };
        Some(self.judge(reader, dependent, candidate, slot))
    }

    pub fn for_helper(&self, reader: &Reader<'_>, mode: Mode, claim: &Claim) -> Option<Candidate> {
        let (helper, uid) = (claim.helper.as_ref()?, claim.id.uid);
        let known = reader.volumes.claim(uid).map(|_| Dependent::Claim(uid));
        let precedence = if known.is_some() { Precedence::Started(claim.created) } else { Precedence::Reserved };
        let dependents = known.into_iter().chain(self.reserved.of(&uid).copied().map(Dependent::Reservation));
        let before = dependents
            .filter_map(|dependent| self.candidates.get(&dependent))
            .find_map(|candidate| candidate.earned.as_ref());
        let waives = if matches!(helper.serves, Serves::State(_)) { mode.prices_vms_whole() } else { mode.waives() };
        let earned = if waives { reader.helper_slot(claim, before) } else { Err(Unearned::Mode) };
        let slot = earned.clone().map(|earned| earned.slot);
        let (serves, earned) = (Some(helper.serves.clone()), earned.ok());
        let candidate =
            Candidate { key: claim.key(), serves, precedence, slot: None, disk: None, earned, charged: None };
        let mut candidate = self.judge(reader, known, candidate, slot);
        // One that has lost to a rival has nothing to outlive.
        candidate.earned.take_if(|_| candidate.charged.is_some());
        Some(candidate)
    }

    pub fn book_advance(&mut self, helper: Uid, advance: Option<(Name, Account, Charge)>, out: &mut Outbox) {
        if let Some((namespace, account)) = self.advances.remove(&helper)
            && advance.as_ref().is_none_or(|(to, into, _)| (to, into) != (&namespace, &account))
        {
            out.book(&namespace, account, Payer::Object(helper), None);
        }
        if let Some((namespace, account, charge)) = advance {
            out.book(&namespace, account.clone(), Payer::Object(helper), Some(charge));
            self.advances.insert(helper, (namespace, account));
        }
    }

    /// Gives a free object's slot to its reservation, or a rival could get the same slot before it arrives.
    pub fn reserve(&mut self, id: ReservationId, object: Uid, candidate: Candidate, out: &mut Outbox) {
        self.reserved.set(object, id, true);
        self.reserved_objects.insert(id, object);
        self.set(Dependent::Reservation(id), Some(candidate), out);
    }

    /// A former leader may have let something in free here.
    pub fn inherit(&mut self, id: ReservationId, namespace: Name) {
        self.inherited.insert(id, namespace);
    }

    pub fn withdraw(&mut self, id: ReservationId, out: &mut Outbox) {
        if let Some(object) = self.reserved_objects.remove(&id) {
            self.reserved.set(object, id, false);
            self.set(Dependent::Reservation(id), None, out);
        }
        self.inherited.remove(&id).into_iter().for_each(|namespace| out.touch(Fact::Waivers(namespace)));
    }

    /// Records where something stands, and says whether it is free.
    pub fn set(&mut self, dependent: Dependent, new: Option<Candidate>, out: &mut Outbox) -> bool {
        let (free, old) = (new.as_ref().is_some_and(Candidate::is_free), self.candidates.get(&dependent));
        out.news.extend((old.is_some() || new.is_some()).then_some(News::Judged(dependent)));
        if old == new.as_ref() {
            return free;
        }
        let old = self.candidates.remove(&dependent);
        let mut facts = Vec::new();
        let rivalry = |candidate: &Option<Candidate>| {
            candidate.as_ref().and_then(|candidate| Some((candidate.slot.clone()?, candidate.precedence)))
        };
        if rivalry(&old) != rivalry(&new) {
            for (rival, member) in [(rivalry(&old), false), (rivalry(&new), true)] {
                let Some((slot, precedence)) = rival else { continue };
                self.rivals.set(slot.clone(), (precedence, dependent), member);
                facts.push(Fact::Slot(slot));
            }
        }
        let counted = |candidate: &Option<Candidate>| candidate.as_ref().and_then(Candidate::place);
        if counted(&old) != counted(&new) {
            for (disk, member) in [(counted(&old), false), (counted(&new), true)] {
                let Some((namespace, name)) = disk else { continue };
                self.counted.set(namespace.clone(), (name, dependent), member);
                facts.push(Fact::Waivers(namespace));
            }
        }
        if let Some(key) = old.as_ref().or(new.as_ref()).map(|candidate| candidate.key.clone())
            && self.free_helpers.set(key.clone(), dependent, new.as_ref().is_some_and(Candidate::is_free_helper))
        {
            facts.push(Fact::Claim(key));
        }
        self.candidates.extend(new.map(|candidate| (dependent, candidate)));
        facts.into_iter().for_each(|fact| out.touch(fact));
        free
    }
}

/// Whether the mode lets this worker be free, and it was made by whom it should be.
pub(super) fn may_waive(mode: Mode, worker: &Worker) -> bool {
    worker.proven && if matches!(worker.task, Task::Recover { .. }) { mode.prices_vms_whole() } else { mode.waives() }
}
