//! Keeps each promise charged until the watch confirms it, or it can no longer come true.

use super::term::Awaited;
use super::waivers::Subject;
use super::{Action, CatchUp, Engine, Kind, Timer};
use crate::disks::Fact;
use crate::ledger::{Account, Charge, Payer, PromiseId};

use crate::promise::cover::size_of;
use crate::promise::journal::{Cover, Revision};
use crate::{Name, Resource, Time, Uid, Usage, Version};
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

/// Up to this many overdue promises are looked up by name. For more, the namespace is listed.
const MAX_NAMES: usize = 8;
/// For how long a failed write counts against its namespace.
const FAILURE_MEMORY: Duration = Duration::from_secs(60);
/// No journal of ours asks for longer. A damaged one must not hold room for ever.
const LONGEST_COVER: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Room kept between the two webhook calls. Nothing can come of it alone.
    Hold,
    /// An admitted write, which is decided once the object shows a version after this one.
    Write(Kind, Uid, Version),
    /// A predecessor's cover.
    Inherited,
}

#[derive(Debug)]
pub(super) struct Promise {
    pub namespace: Name,
    pub account: Account,
    pub charge: Charge,
    /// The part of the charge that the journal must cover.
    pub limited: Usage,
    pub purpose: Purpose,
    pub until: Time,
}

#[derive(Debug, Default)]
pub(super) struct Promises {
    all: HashMap<PromiseId, Promise>,
    by_object: HashMap<Uid, SmallVec<[PromiseId; 1]>>,
    inherited: BTreeSet<PromiseId>,
    inherited_size: usize,
    /// Past their deadline, but the watch may not have shown them yet.
    overdue: BTreeMap<(Name, Kind), Vec<PromiseId>>,
    verifying: BTreeSet<(Name, Kind)>,
    failures: HashMap<Name, Time>,
}

impl Promises {
    pub fn get(&self, id: PromiseId) -> Option<&Promise> {
        self.all.get(&id)
    }

    pub fn for_object(&self, uid: Uid) -> impl Iterator<Item = PromiseId> {
        self.by_object.get(&uid).into_iter().flatten().copied()
    }

    /// A promise, and the one that the same decision made right after it, if any.
    pub fn made_with(&self, id: PromiseId) -> Vec<PromiseId> {
        let (own, next) = (self.get(id), PromiseId(id.0 + 1));
        let is_twin = |twin: &Promise| {
            own.is_some_and(|own| {
                own.purpose == twin.purpose && own.purpose != Purpose::Hold && own.account != twin.account
            })
        };
        [id].into_iter().chain(self.get(next).is_some_and(is_twin).then_some(next)).collect()
    }

    pub fn own(&self) -> usize {
        self.all.len() - self.inherited.len()
    }

    pub fn has_inherited_in(&self, namespaces: impl Fn(&str) -> bool) -> bool {
        self.inherited.iter().filter_map(|id| self.all.get(id)).any(|promise| namespaces(&promise.namespace))
    }

    pub fn has_inherited_waiver(&self, namespace: &Name) -> bool {
        let mut inherited = self.inherited.iter().filter_map(|id| self.all.get(id));
        inherited.any(|promise| promise.namespace == *namespace && promise.is_waiver())
    }

    pub fn inherited_size(&self) -> usize {
        self.inherited_size
    }

    /// Inherited covers bind every later leader too, since takeovers can follow each other closely.
    pub fn inherited(&self, now: Time) -> impl Iterator<Item = Cover> {
        self.inherited.iter().filter_map(|id| self.all.get(id)).map(move |promise| Cover {
            namespace: promise.namespace.clone(),
            traits: promise.charge.traits.clone(),
            usage: promise.charge.usage.clone(),
            lasts_ms: promise.until.since(now).as_millis() as u64,
        })
    }

    pub fn has_failed_lately(&self, namespace: &Name, now: Time) -> bool {
        self.failures.get(namespace).is_some_and(|at| now.since(*at) < FAILURE_MEMORY)
    }
}

impl Promise {
    fn is_waiver(&self) -> bool {
        !self.charge.usage.get(&Resource::WAIVER).is_zero()
    }

    fn covered(&self) -> Charge {
        Charge { traits: self.charge.traits.clone(), usage: self.limited.clone() }
    }
}

impl Engine {
    /// Charges a new promise. Also returns the journal that must be stored before anyone is told of it, if any.
    pub(super) fn promise(
        &mut self,
        namespace: &Name,
        account: Option<Account>,
        charge: Charge,
        purpose: Purpose,
    ) -> (PromiseId, Option<Revision>) {
        let id = PromiseId(self.fresh_id());
        let promise = Promise {
            namespace: namespace.clone(),
            account: account.unwrap_or(Account::Unnamed(id)),
            limited: self.ledger.limited_part(namespace, &charge),
            charge,
            purpose,
            until: self.now.steady + self.timing.write(),
        };
        let covered = self.term.covers.open(namespace, &promise.covered(), self.now, promise.until);
        self.term.journal_wanted |= !covered;
        self.enter(id, promise);
        (id, (!covered).then(|| self.term.covers.next_revision()))
    }

    pub(super) fn inherit(&mut self, cover: Cover, written: Time) {
        let id = PromiseId(self.fresh_id());
        self.term.promises.inherited.insert(id);
        self.term.promises.inherited_size += size_of(&cover.namespace, &cover.traits, &cover.usage);
        let promise = Promise {
            namespace: cover.namespace,
            account: Account::Unnamed(id),
            charge: Charge { traits: cover.traits, usage: cover.usage },
            limited: Usage::default(),
            purpose: Purpose::Inherited,
            until: written + Duration::from_millis(cover.lasts_ms).min(LONGEST_COVER),
        };
        self.enter(id, promise);
    }

    fn enter(&mut self, id: PromiseId, promise: Promise) {
        self.book(&promise.namespace, &promise.account, Payer::Promise(id), Some(promise.charge.clone()));
        self.timers.set(promise.until, Timer::Promise(id));
        if let Purpose::Write(_, uid, _) = promise.purpose {
            self.term.promises.by_object.entry(uid).or_default().push(id);
        }
        self.term.promises.all.insert(id, promise);
    }

    /// Frees a promise that nobody was told of, or that has been settled.
    pub fn withdraw(&mut self, id: PromiseId) {
        let promises = &mut self.term.promises;
        let Some(promise) = promises.all.remove(&id) else { return };
        if promises.inherited.remove(&id) {
            promises.inherited_size -= size_of(&promise.namespace, &promise.charge.traits, &promise.charge.usage);
        }
        if let Purpose::Write(_, uid, _) = promise.purpose
            && let Some(ids) = promises.by_object.get_mut(&uid)
        {
            ids.retain(|other| *other != id);
            if ids.is_empty() {
                promises.by_object.remove(&uid);
            }
        }
        self.timers.cancel(promise.until, Timer::Promise(id));
        self.book(&promise.namespace, &promise.account, Payer::Promise(id), None);
        if promise.is_waiver() {
            self.seat(Subject::Promise(id), None);
            self.touch(Fact::Waivers(promise.namespace.clone()));
        }
        self.term.covers.close(&promise.namespace, &promise.covered());
    }

    pub(super) fn drop_promises(&mut self) {
        self.term.promises.all.keys().copied().collect::<Vec<_>>().into_iter().for_each(|id| self.withdraw(id));
    }

    /// The watch shows an object at this version, or gone.
    pub(super) fn confirm_promises(&mut self, uid: Uid, version: Option<Version>) {
        for id in self.term.promises.by_object.get(&uid).cloned().unwrap_or_default() {
            if let Some(Promise { purpose: Purpose::Write(_, _, before), .. }) = self.term.promises.get(id)
                && version.is_none_or(|version| version > *before)
            {
                self.withdraw(id);
            }
        }
    }

    pub(super) fn promise_due(&mut self, id: PromiseId) {
        let Some(promise) = self.term.promises.get(id) else { return };
        if promise.purpose == Purpose::Hold {
            self.withdraw(id);
        } else if promise.until <= self.now.steady {
            let kind = match promise.purpose {
                Purpose::Write(kind, ..) => kind,
                _ if promise.charge.traits.claim => Kind::Claim,
                _ => Kind::Pod,
            };
            self.term.promises.overdue.entry((promise.namespace.clone(), kind)).or_default().push(id);
        }
    }

    pub(super) fn verify_overdue(&mut self) {
        for (place, ids) in std::mem::take(&mut self.term.promises.overdue) {
            let promises = &mut self.term.promises;
            if !promises.verifying.insert(place.clone()) {
                promises.overdue.insert(place, ids);
                continue;
            }
            let name = |promise: &Promise| match &promise.account {
                // A growth is promised to the account of the VM's launcher.
                Account::Pod(name) | Account::Claim(name) => (place.1 != Kind::Vmi).then(|| name.clone()),
                Account::Vm(_) | Account::Deleted(_) | Account::Unnamed(_) => None,
            };
            let names: Option<BTreeSet<Name>> = ids.iter().filter_map(|id| promises.get(*id)).map(name).collect();
            let names = names.filter(|names| names.len() <= MAX_NAMES).into_iter().flatten().collect();
            let (id, (namespace, kind)) = (self.fresh_id(), place);
            self.term.awaited.insert(id, Awaited::Promises(namespace.clone(), kind, ids));
            self.actions.push(Action::CatchUp(CatchUp { id, kind, namespace, names }));
        }
    }

    pub(super) fn expire_promises(&mut self, namespace: Name, kind: Kind, ids: &[PromiseId]) {
        let (promises, now) = (&mut self.term.promises, self.now.steady);
        if ids.iter().filter_map(|id| promises.get(*id)).any(|promise| promise.purpose != Purpose::Inherited) {
            promises.failures.retain(|_, at| now.since(*at) < FAILURE_MEMORY);
            promises.failures.insert(namespace.clone(), now);
        }
        promises.verifying.remove(&(namespace, kind));
        ids.iter().for_each(|id| self.withdraw(*id));
    }
}
