//! Keeps each reservation charged until the watch confirms it, or it can no longer come true.

use super::allowances::Allowances;
use super::demand::{Decided, Decisions};
use super::journal::Allowance;
use crate::action::{Action, ActionKind, Awaited, CatchUp};
use crate::ids::Family;
use crate::ids::{ObjectRef, ReservationId};
use crate::limits::followed::Followed;
use crate::limits::ledger::{Account, Charge, Ledger, Payer};
use crate::multimap::Multimap;
use crate::time::Timers;
use crate::{Amount, Resource};
use crate::{Name, Now, Time, Uid, Usage, Version};
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

/// Up to this many overdue reservations are looked up by name. For more, the namespace is listed.
const MAX_NAMES: usize = 8;
/// For how long a failed write counts against its namespace.
const FAILURE_MEMORY: Duration = Duration::from_secs(60);
/// No journal of ours asks for longer. A damaged one must not hold room for ever.
pub(super) const LONGEST_ALLOWANCE: Duration = Duration::from_secs(120);
/// A write that succeeds shows much sooner than this, so a reservation of this age has probably failed.
const LINGERS_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Room kept between the two webhook calls. Nothing can come of it alone.
    Hold,
    /// An admitted write, which is decided once the object shows a version after this one.
    Write(ActionKind, Uid, Version),
    /// An allowance from a predecessor's journal.
    Inherited,
}

/// The launcher whose room a migration's target shares. The target's reservation is booked in that one's account for as long
/// as it exists. So it takes no room, and yet keeps the room should that launcher end first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Host {
    pub uid: Uid,
    pub account: Account,
}

/// Room to reserve. With no account, it gets one of its own.
pub(crate) struct Wanted {
    pub namespace: Name,
    pub account: Option<Account>,
    pub host: Option<Host>,
    pub family: Family,
    pub charge: Charge,
    pub purpose: Purpose,
}

#[derive(Clone, Debug)]
pub(crate) struct Reservation {
    pub namespace: Name,
    pub account: Account,
    pub host: Option<Host>,
    pub charge: Charge,
    pub family: Family,
    /// The part of the charge that the journal must allow for.
    limited: Charge,
    pub purpose: Purpose,
    pub until: Time,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Reservations {
    all: HashMap<ReservationId, Reservation>,
    by_object: HashMap<Uid, SmallVec<[ReservationId; 1]>>,
    by_host: Multimap<Uid, ReservationId>,
    inherited: BTreeSet<ReservationId>,
    /// This leader's own.
    by_namespace: Multimap<Name, ReservationId>,
    /// Each with the time from which it lingers, if it is still there then.
    young: VecDeque<(Time, ReservationId)>,
    lingering: Multimap<Name, ReservationId>,
    /// Past their deadline, but the watch may not have shown them yet.
    overdue: BTreeMap<(Name, ActionKind), Vec<ReservationId>>,
    verifying: BTreeSet<(Name, ActionKind)>,
    failures: HashMap<Name, Time>,
    deadlines: Timers<ReservationId>,
    pub(super) allowances: Allowances,
    last_id: u64,
}

impl Reservations {
    pub fn get(&self, id: ReservationId) -> Option<&Reservation> {
        self.all.get(&id)
    }

    fn for_object(&self, uid: Uid) -> impl Iterator<Item = ReservationId> {
        self.by_object.get(&uid).into_iter().flatten().copied()
    }

    pub fn has_any_for(&self, object: Uid) -> bool {
        self.by_object.contains_key(&object)
    }

    /// A reservation, and the one that the same decision made right after it, if any.
    pub fn made_with(&self, id: ReservationId) -> Vec<ReservationId> {
        let (own, next) = (self.get(id), ReservationId(id.0 + 1));
        let is_twin = |twin: &Reservation| {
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
        self.of_predecessors().any(|(_, reservation)| namespaces(&reservation.namespace))
    }

    pub fn of_predecessors(&self) -> impl Iterator<Item = (ReservationId, &Reservation)> {
        self.inherited.iter().filter_map(|id| Some((*id, self.all.get(id)?)))
    }

    pub fn count_in(&self, namespace: &Name) -> usize {
        self.by_namespace.count(namespace)
    }

    pub fn open_in(&self, namespace: &Name, resource: &Resource) -> Amount {
        self.allowances.open_in(namespace, resource)
    }

    pub fn has_any_of(&self, namespace: &Name, family: Family) -> bool {
        self.by_namespace.of(namespace).filter_map(|id| self.get(*id)).any(|it| it.family.includes(family))
    }

    /// Whether a pod may have been let in here that the watch has not shown.
    pub fn awaits_pod_in(&self, namespace: &Name) -> bool {
        let own = self.by_namespace.of(namespace).filter_map(|id| self.get(*id));
        own.chain(self.lingering_in(namespace)).any(|it| match it.purpose {
            Purpose::Write(kind, ..) => kind == ActionKind::Pod,
            Purpose::Hold | Purpose::Inherited => true,
        })
    }

    /// Those that have probably failed, or are a former leader's.
    pub fn lingering_in(&self, namespace: &Name) -> impl Iterator<Item = &Reservation> {
        self.lingering.of(namespace).filter_map(|id| self.get(*id))
    }

    pub fn namespaces_lingering(&self) -> impl Iterator<Item = &Name> {
        self.lingering.keys()
    }

    /// The most that was reserved for the write that made this version of an object.
    pub fn reserved_for(&self, id: &ObjectRef) -> Option<Usage> {
        let landed =
            self.for_object(id.uid).filter_map(|id| self.get(id)).filter(|it| it.is_decided_at(Some(id.version)));
        landed.map(|reservation| reservation.charge.usage.clone()).reduce(|one, other| one.larger(&other))
    }

    /// Inherited allowances bind every later leader too, since takeovers can follow each other closely.
    pub fn inherited(&self, now: Time) -> impl Iterator<Item = Allowance> {
        self.of_predecessors().map(move |(_, reservation)| Allowance {
            namespaces: vec![reservation.namespace.clone()],
            scopes: reservation.charge.scopes.clone(),
            usage: reservation.charge.usage.clone(),
            lasts_ms: reservation.until.since(now).as_millis() as u64,
        })
    }

    /// Whether writes have failed in this namespace lately, while others are still open there.
    pub fn keep_failing_in(&self, namespace: &Name, now: Time) -> bool {
        self.failures.get(namespace).is_some_and(|at| now.since(*at) < FAILURE_MEMORY)
            && self.allowances.has_open(namespace)
    }

    fn next_id(&mut self) -> ReservationId {
        self.last_id += 1;
        ReservationId(self.last_id)
    }

    /// Charges a new reservation, and says whether the journal on the Lease allows for it already.
    pub(super) fn make(&mut self, wanted: Wanted, ledger: &mut Ledger, now: Now, until: Time) -> (ReservationId, bool) {
        let (Wanted { namespace, account, host, family, charge, purpose }, id) = (wanted, self.next_id());
        let (account, limited) = (account.unwrap_or(Account::Unnamed(id)), ledger.limited_part(&namespace, &charge));
        let reservation = Reservation { namespace, account, host, family, charge, limited, purpose, until };
        self.by_namespace.set(reservation.namespace.clone(), id, true);
        self.young.push_back((now.steady + LINGERS_AFTER, id));
        let is_allowed = self.allowances.open(&reservation.namespace, &reservation.limited, now, until);
        self.enter(id, reservation, ledger);
        (id, is_allowed)
    }

    pub(super) fn inherit(&mut self, allowance: Allowance, written: Time, ledger: &mut Ledger) {
        let Allowance { namespaces, scopes, usage, lasts_ms } = allowance;
        for namespace in namespaces {
            let id = self.next_id();
            self.inherited.insert(id);
            self.lingering.set(namespace.clone(), id, true);
            let reservation = Reservation {
                namespace,
                account: Account::Unnamed(id),
                host: None,
                family: Family::default(),
                charge: Charge { scopes: scopes.clone(), usage: usage.clone() },
                limited: Charge::default(),
                purpose: Purpose::Inherited,
                until: written + Duration::from_millis(lasts_ms).min(LONGEST_ALLOWANCE),
            };
            self.enter(id, reservation, ledger);
        }
    }

    fn enter(&mut self, id: ReservationId, reservation: Reservation, ledger: &mut Ledger) {
        let Reservation { namespace, host, charge, purpose, until, .. } = &reservation;
        host.iter().for_each(|host| _ = self.by_host.set(host.uid, id, true));
        ledger.book(namespace, reservation.booked_in(), Payer::Reservation(id), Some(charge.clone()));
        self.deadlines.set(*until, id);
        if let Purpose::Write(_, uid, _) = purpose {
            self.by_object.entry(*uid).or_default().push(id);
        }
        self.all.insert(id, reservation);
    }

    /// Frees a reservation that nobody was told of, or that has been settled.
    pub(super) fn withdraw(&mut self, id: ReservationId, ledger: &mut Ledger, out: &mut Decisions) {
        let Some(reservation) = self.all.remove(&id) else { return };
        let Reservation { namespace, host, limited, purpose, until, .. } = &reservation;
        host.iter().for_each(|host| _ = self.by_host.set(host.uid, id, false));
        self.inherited.remove(&id);
        self.by_namespace.set(namespace.clone(), id, false);
        out.lingered.extend(self.lingering.set(namespace.clone(), id, false).then(|| namespace.clone()));
        if let Purpose::Write(_, uid, _) = purpose
            && let Some(ids) = self.by_object.get_mut(uid)
        {
            ids.retain(|other| *other != id);
            if ids.is_empty() {
                self.by_object.remove(uid);
            }
        }
        self.deadlines.cancel(*until, id);
        ledger.book(namespace, reservation.booked_in(), Payer::Reservation(id), None);
        self.allowances.close(namespace, limited);
        out.decided.push(Decided::Withdrawn(id));
    }

    /// Ends a term. The ids go on, so that a late answer never names a reservation of the next.
    pub(super) fn withdraw_all(&mut self, ledger: &mut Ledger, out: &mut Decisions) {
        Vec::from_iter(self.all.keys().copied()).into_iter().for_each(|id| self.withdraw(id, ledger, out));
        *self = Self { last_id: self.last_id, ..Self::default() };
    }

    /// The watch shows an object at this version, or gone.
    pub(super) fn confirm(&mut self, uid: Uid, version: Option<Version>, ledger: &mut Ledger, out: &mut Decisions) {
        // Any pod can have its name now.
        for id in Vec::from_iter(self.by_host.of(&uid).copied().filter(|_| version.is_none())) {
            self.by_host.set(uid, id, false);
            if let Some(Reservation { namespace, account, host, charge, .. }) = self.all.get_mut(&id)
                && let Some(host) = host.take()
            {
                ledger.book(namespace, account, Payer::Reservation(id), Some(charge.clone()));
                ledger.book(namespace, &host.account, Payer::Reservation(id), None);
            }
        }
        for id in self.by_object.get(&uid).cloned().unwrap_or_default() {
            if self.get(id).is_some_and(|reservation| reservation.is_decided_at(version)) {
                self.withdraw(id, ledger, out);
            }
        }
    }

    pub(super) fn shorten_hold(&mut self, id: ReservationId, until: Time) {
        self.deadlines.set(until, id);
    }

    /// Shortens the holds that a pod of the same family has overtaken. With no hold of its own, it is later than all.
    pub(super) fn overtake(&mut self, namespace: &Name, family: Family, own: Option<ReservationId>, until: Time) {
        for id in self.by_namespace.of(namespace).take_while(|id| own.is_none_or(|own| **id < own)) {
            if self.all.get(id).is_some_and(|it| it.purpose == Purpose::Hold && it.family.includes(family)) {
                self.deadlines.set(until, *id);
            }
        }
    }

    pub(super) fn run_timers(&mut self, now: Time, ledger: &mut Ledger, out: &mut Decisions) {
        while let Some((_, id)) = self.young.pop_front_if(|(from, _)| *from <= now) {
            if let Some(Reservation { namespace, .. }) = self.all.get(&id) {
                self.lingering.set(namespace.clone(), id, true);
                out.lingered.insert(namespace.clone());
            }
        }
        while let Some(id) = self.deadlines.pop_due(now) {
            let Some(reservation) = self.get(id) else { continue };
            let kind = match reservation.purpose {
                Purpose::Hold => {
                    self.withdraw(id, ledger, out);
                    continue;
                }
                Purpose::Write(kind, ..) => kind,
                Purpose::Inherited if reservation.charge.scopes.claim => ActionKind::Claim,
                Purpose::Inherited if reservation.charge.scopes.object => ActionKind::Followed,
                Purpose::Inherited => ActionKind::Pod,
            };
            self.overdue.entry((reservation.namespace.clone(), kind)).or_default().push(id);
        }
    }

    /// Asks for the watches to catch up, since only then is an overdue write known to have failed.
    pub(super) fn verify_overdue(&mut self, out: &mut Decisions) {
        for (place, ids) in std::mem::take(&mut self.overdue) {
            if !self.verifying.insert(place.clone()) {
                self.overdue.insert(place, ids);
                continue;
            }
            let (namespace, kind) = place;
            let name = |reservation: &Reservation| match &reservation.account {
                // A growth is reserved in the account of the VM's launcher.
                Account::Pod(name) | Account::Claim(name) => (kind != ActionKind::Vmi).then(|| name.clone()),
                _ => None,
            };
            let names: Option<BTreeSet<Name>> = ids.iter().filter_map(|id| self.get(*id)).map(name).collect();
            let names = names.filter(|names| names.len() <= MAX_NAMES).into_iter().flatten().collect();
            let resources = ids.iter().filter_map(|id| self.get(*id)).flat_map(|it| it.charge.usage.iter());
            let followed: BTreeSet<_> = resources.filter_map(|(it, _)| Followed::for_resource(it)).collect();
            let (awaited, followed) = (Awaited::Reservations(ids), followed.into_iter().collect());
            out.actions.push(Action::CatchUp(CatchUp { awaited, kind, followed, namespace, names }));
        }
    }

    pub(super) fn expire(
        &mut self,
        place: (Name, ActionKind),
        ids: &[ReservationId],
        now: Time,
        ledger: &mut Ledger,
        out: &mut Decisions,
    ) {
        if ids.iter().filter_map(|id| self.get(*id)).any(|reservation| reservation.purpose != Purpose::Inherited) {
            self.failures.retain(|_, at| now.since(*at) < FAILURE_MEMORY);
            self.failures.insert(place.0.clone(), now);
        }
        self.verifying.remove(&place);
        ids.iter().for_each(|id| self.withdraw(*id, ledger, out));
    }
}

impl Reservation {
    fn booked_in(&self) -> &Account {
        self.host.as_ref().map_or(&self.account, |host| &host.account)
    }

    /// Whether its write has landed or never will, once the object shows this version or is gone.
    fn is_decided_at(&self, version: Option<Version>) -> bool {
        matches!(self.purpose, Purpose::Write(_, _, before) if version.is_none_or(|version| version > before))
    }
}
