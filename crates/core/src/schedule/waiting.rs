//! The workloads at the gate, and which of them stand in line.

use super::demand::{Decided, Decisions, Rank, Want, Workload};
use super::queue::Queue;
use crate::action::Action;
use crate::ids::ObjectRef;
use crate::limits::Limits;
use crate::limits::ledger::Charge;
use crate::multimap::Multimap;
use crate::selector::Namespace;
use crate::time::Timers;
use crate::{Name, Time, Uid, Usage};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

/// How soon to read a namespace again when the watch and a live read disagreed about it.
const READ_AGAIN: Duration = Duration::from_millis(500);
pub(super) const FIRST_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Place {
    /// It is not considered.
    #[default]
    Aside,
    /// Its pricer holds it.
    Held,
    /// It is parked, since gates cannot be removed here, for this reason.
    Refused(String),
    InLine(Charge),
}

#[derive(Clone, Debug, Default)]
struct Entry {
    id: ObjectRef,
    place: Place,
    rank: Rank,
    grouped: bool,
    shared: Box<[(Name, Usage)]>,
    /// A live read found its namespace ungated.
    ungated: bool,
    /// How many of its ungatings have had an unknown outcome.
    unanswered: u8,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Waiting {
    entries: HashMap<Uid, Entry>,
    by_namespace: Multimap<Name, Uid>,
    pub queue: Queue,
    read_again: Timers<Name>,
    /// Namespaces that look ungated and have workloads at the gate. The watch may only be behind, so they are read live.
    to_read: BTreeSet<Name>,
    /// For each that is being read, the workloads that were there before the read began.
    reading: BTreeMap<Name, Vec<Uid>>,
}

impl Waiting {
    pub fn id(&self, uid: Uid) -> Option<&ObjectRef> {
        self.entries.get(&uid).map(|entry| &entry.id)
    }

    pub fn place(&self, uid: Uid) -> Option<&Place> {
        self.entries.get(&uid).map(|entry| &entry.place)
    }

    /// `None` unless it wants room, and may have it.
    pub fn wish(&self, uid: Uid) -> Option<(Rank, &Charge)> {
        let Entry { place: Place::InLine(charge), rank, .. } = self.entries.get(&uid)? else { return None };
        Some((*rank, charge))
    }

    /// What these want together.
    pub fn joint_wish(&self, members: &[Uid]) -> Vec<Charge> {
        let (mut named, mut charges) = (BTreeSet::new(), Vec::new());
        for entry in members.iter().filter_map(|uid| self.entries.get(uid)) {
            let Place::InLine(Charge { scopes, usage }) = &entry.place else { continue };
            let repeated = entry.shared.iter().filter(|(name, _)| !named.insert((name, scopes)));
            let usage = repeated.fold(usage.clone(), |rest, (_, part)| rest.excess_over(part));
            charges.push(Charge { scopes: scopes.clone(), usage });
        }
        Charge::merged(&charges)
    }

    pub fn is_grouped(&self, uid: Uid) -> bool {
        self.entries.get(&uid).is_some_and(|entry| entry.grouped && matches!(entry.place, Place::InLine(_)))
    }

    pub fn all(&self) -> impl Iterator<Item = (Uid, &Place)> {
        self.entries.iter().map(|(uid, entry)| (*uid, &entry.place))
    }

    pub fn within(&self, namespace: &Name) -> Vec<Uid> {
        self.by_namespace.of(namespace).copied().collect()
    }

    /// Says whether the workload has only now come to stand in line.
    pub fn enter(
        &mut self,
        Workload { id, rank, want, grouped, shared }: Workload,
        parked: Option<&str>,
        limits: &Limits,
    ) -> bool {
        let (entry, gated) = (self.entries.entry(id.uid).or_default(), limits.is_gated(&id.namespace));
        entry.ungated &= !gated;
        let place = match (want, parked) {
            (Want::Nothing, _) => Place::Aside,
            _ if !gated && !entry.ungated => {
                self.to_read.insert(id.namespace.clone());
                Place::Aside
            }
            (_, Some(why)) => Place::Refused(why.into()),
            // In an ungated namespace it asks the quotas for nothing, and is charged once released.
            _ if !gated => Place::InLine(Charge::default()),
            (Want::Held, _) => Place::Held,
            (Want::Room(charge), _) => Place::InLine(charge),
        };
        match &place {
            Place::InLine(charge) if !grouped => {
                self.queue.insert(rank, &id.namespace, std::slice::from_ref(charge), limits.ledger())
            }
            _ => self.queue.remove(id.uid),
        }
        self.by_namespace.set(id.namespace.clone(), id.uid, true);
        let is_new = matches!(place, Place::InLine(_)) && !matches!(entry.place, Place::InLine(_));
        (entry.id, entry.place, entry.rank, entry.grouped) = (id, place, rank, grouped);
        entry.shared = shared.into();
        is_new
    }

    pub fn leave(&mut self, uid: Uid) {
        self.queue.remove(uid);
        if let Some(entry) = self.entries.remove(&uid) {
            self.by_namespace.set(entry.id.namespace, uid, false);
        }
    }

    /// Counts an ungating whose outcome is unknown, and returns how long to wait before it is fenced.
    pub fn note_unanswered(&mut self, uid: Uid) -> Duration {
        let Some(entry) = self.entries.get_mut(&uid) else { return Duration::ZERO };
        let pause = FIRST_PAUSE * ((1 << entry.unanswered.min(4)) / 2);
        entry.unanswered = entry.unanswered.saturating_add(1);
        pause
    }

    pub fn run_timers(&mut self, now: Time) {
        self.to_read.extend(std::iter::from_fn(|| self.read_again.pop_due(now)));
    }

    pub fn start_reads(&mut self, limits: &Limits, out: &mut Decisions) {
        for name in std::mem::take(&mut self.to_read).into_iter().filter(|name| !limits.is_gated(name)) {
            if self.reading.contains_key(&name) {
                self.to_read.insert(name);
                continue;
            }
            let mut unconfirmed = self.within(&name);
            unconfirmed.retain(|uid| self.entries.get(uid).is_some_and(|entry| !entry.ungated));
            if !unconfirmed.is_empty() {
                self.reading.insert(name.clone(), unconfirmed);
                out.actions.push(Action::ReadNamespace(name));
            }
        }
    }

    pub fn namespace_read(
        &mut self,
        name: Name,
        live: Option<&Namespace>,
        limits: &Limits,
        now: Time,
        out: &mut Decisions,
    ) {
        let Some(workloads) = self.reading.remove(&name) else { return };
        if live.is_none_or(|live| limits.settings().gates(live)) {
            return self.read_again.set(now + READ_AGAIN, name);
        }
        for uid in workloads {
            if let Some(entry) = self.entries.get_mut(&uid) {
                entry.ungated = true;
                out.decided.push(Decided::Reconsider(uid));
            }
        }
    }

    /// Only a leader reads namespaces, and it reconsiders every workload when it opens.
    pub fn forget_reads(&mut self) {
        self.to_read.clear();
        self.reading.clear();
    }
}
