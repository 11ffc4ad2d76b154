//! Every pod, with what the pricers last concluded of it.

use crate::action::Ungating;
use crate::ids::ObjectRef;
use crate::multimap::Multimap;
use crate::object::pod::{Gate, Pod, Standing};
use crate::object::vm::{Guest, Stamp};
use crate::reason::Reason;
use crate::workloads::member::Stage;
use crate::{Name, Time, Uid, Usage, Version};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Release {
    #[default]
    NotBegun,
    /// Its room is kept while the calculators confirm its price.
    Confirming,
    /// The scheduler has admitted it, and the watch has not shown its gate removed yet.
    UnderWay,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    pub pod: Pod,
    pub first_seen: Version,
    pub release: Release,
    /// It is admitted, and not over.
    pub charged: bool,
    /// As its workload was last told.
    pub stage: Stage,
    /// Why its pricer holds it at the gate.
    pub held: Option<Box<Reason>>,
    /// The VMI of the VM that it is priced with.
    pub vm: Option<Uid>,
    /// For a waiting launcher, the size that it was last priced at.
    pub guest: Option<Box<Guest>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Pods {
    /// Boxed, so that the table's spare slots stay small.
    records: HashMap<Uid, Box<Record>>,
    /// Those that fit no node, by namespace.
    pub unschedulable: Multimap<Name, Uid>,
    /// The reclaimable ones that are past the gate, each with the wall time at which it started.
    pub started: BTreeMap<Uid, Time>,
    /// Those of them that say their eviction has begun.
    pub marked: BTreeSet<Uid>,
    prices: RecentPrices,
}

/// Lets pods of one size share the memory for their price, without keeping any price for long.
#[derive(Clone, Debug, Default)]
struct RecentPrices(HashSet<Usage>);

impl RecentPrices {
    const MOST: usize = 1024;

    fn shared(&mut self, price: Usage) -> Usage {
        if let Some(known) = self.0.get(&price) {
            return known.clone();
        }
        if self.0.len() >= Self::MOST {
            self.0.clear();
        }
        self.0.insert(price.clone());
        price
    }
}

impl Pods {
    pub fn record(&self, uid: Uid) -> Option<&Record> {
        self.records.get(&uid).map(Box::as_ref)
    }

    pub(super) fn record_mut(&mut self, uid: Uid) -> Option<&mut Record> {
        self.records.get_mut(&uid).map(Box::as_mut)
    }

    pub fn get(&self, uid: Uid) -> Option<&Pod> {
        self.record(uid).map(|record| &record.pod)
    }

    pub fn all(&self) -> impl ExactSizeIterator<Item = &Pod> {
        self.records.values().map(|record| &record.pod)
    }

    /// Whether it is past the gate, or on its way.
    pub fn is_admitted(&self, pod: &Pod) -> bool {
        pod.gate == Gate::Open || self.record(pod.id.uid).is_some_and(|record| record.release != Release::NotBegun)
    }

    pub fn is_waiting(&self, uid: Uid) -> bool {
        self.get(uid).is_some_and(|pod| !self.is_admitted(pod))
    }

    /// Returns the state that it replaces, or `None` if this one is no news.
    pub(super) fn set(&mut self, mut pod: Pod, wall: Time) -> Option<Pod> {
        let version = pod.id.version;
        let record = self
            .records
            .entry(pod.id.uid)
            .or_insert_with(|| Box::new(Record { first_seen: version, ..Record::default() }));
        if version == record.pod.id.version && record.release != Release::NotBegun {
            return None;
        }
        pod.remember(&record.pod);
        if pod.unschedulable != record.pod.unschedulable {
            self.unschedulable.set(pod.id.namespace.clone(), pod.id.uid, pod.unschedulable.is_some());
        }
        if pod.scopes.reclaimable && pod.gate == Gate::Open {
            // A tenant can write the time of its release, so that counts only when it is first seen.
            let released = pod.tenure.as_ref().and_then(|tenure| tenure.released).unwrap_or(pod.created);
            let started = if record.pod.gate == Gate::Open { released.min(wall) } else { wall };
            self.started.entry(pod.id.uid).or_insert(started);
        } else if record.pod.scopes.reclaimable {
            self.started.remove(&pod.id.uid);
        }
        _ = if pod.reclaimed().is_some() { self.marked.insert(pod.id.uid) } else { self.marked.remove(&pod.id.uid) };
        pod.plain = self.prices.shared(pod.plain);
        record.release = Release::NotBegun;
        Some(std::mem::replace(&mut record.pod, pod))
    }

    pub(super) fn remove(&mut self, uid: Uid) -> Option<Box<Record>> {
        let record = self.records.remove(&uid)?;
        self.unschedulable.set(record.pod.id.namespace.clone(), uid, false);
        self.started.remove(&uid);
        self.marked.remove(&uid);
        Some(record)
    }

    /// A launcher is admitted at the size that it was last priced at.
    pub(super) fn set_release(&mut self, uid: Uid, release: Release) {
        let Some(record) = self.record_mut(uid).filter(|record| record.pod.gate != Gate::Open) else { return };
        let was_waiting = std::mem::replace(&mut record.release, release) == Release::NotBegun;
        let guest = record.guest.as_deref().copied();
        if let Some(launcher) = record.pod.launcher_mut().filter(|_| was_waiting || release == Release::NotBegun) {
            launcher.admitted = guest.filter(|_| release != Release::NotBegun);
        }
    }

    /// The write that releases a pod, with what is to be recorded on a launcher.
    pub(super) fn ungating(&self, pod: ObjectRef) -> Ungating {
        let launcher = self.get(pod.uid).and_then(Pod::launcher);
        let stamp =
            launcher.and_then(|it| Some(Stamp { guest: it.admitted?, proven: it.standing != Standing::Unproven }));
        let inherited = launcher.and_then(|launcher| launcher.inherited.clone());
        Ungating { pod, stamp, inherited, devices: BTreeMap::new() }
    }
}
