//! The room that is kept for pods to come, and its place in the ledger.
//!
//! A pod that is admitted only borrows the room that was kept for it. If its release comes to nothing, the room is kept
//! again until the time that it had.

use crate::ids::KeepId;
use crate::limits::ledger::{Account, Charge, Ledger, Payer};
use crate::object::workload::{Seat, WorkloadKey, WorkloadName};
use crate::time::Timers;
use crate::{Name, Now, Time, Uid, Usage};
use std::collections::{BTreeMap, BTreeSet, HashMap};

#[derive(Clone, Debug)]
pub struct Keep {
    pub workload: WorkloadKey,
    pub seat: Seat,
    /// The pod that it comes from.
    pub of: Uid,
    /// Only what some quota limits.
    pub charge: Charge,
    /// `None` for a group whose release has met no obstacle yet.
    pub until: Option<Now>,
}

impl Keep {
    pub(super) fn pool(&self) -> Pool {
        (self.workload.clone(), self.seat)
    }
}

/// All that is kept for one seat of one workload. A pod may take parts of several keeps, as when a rollout changes its size.
pub(super) type Pool = (WorkloadKey, Seat);

/// The parts of keeps that one pod would take.
pub(super) type Parts = (Vec<KeepId>, Vec<Charge>);

#[derive(Clone, Debug, Default)]
pub(super) struct KeptRoom {
    keeps: BTreeMap<KeepId, Keep>,
    by_workload: BTreeMap<WorkloadKey, BTreeSet<(Seat, KeepId)>>,
    loans: HashMap<Uid, Vec<(KeepId, Keep)>>,
    deadlines: Timers<KeepId>,
    last_id: KeepId,
    /// The workloads whose keeps have changed.
    pub touched: BTreeSet<WorkloadKey>,
    /// The pools that have gained room.
    pub filled: BTreeSet<Pool>,
}

impl KeptRoom {
    pub fn is_empty(&self) -> bool {
        self.keeps.is_empty()
    }

    /// Oldest first.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = (KeepId, &Keep)> {
        self.keeps.iter().map(|(id, keep)| (*id, keep))
    }

    pub fn has_any(&self, key: &WorkloadKey) -> bool {
        self.by_workload.contains_key(key)
    }

    pub fn has_lent_to(&self, pod: Uid) -> bool {
        self.loans.contains_key(&pod)
    }

    pub fn deadline(&self, id: KeepId) -> Option<Time> {
        Some(self.keeps.get(&id)?.until?.steady)
    }

    pub fn of(&self, key: &WorkloadKey) -> impl Iterator<Item = (Seat, KeepId)> + use<'_> {
        self.by_workload.get(key).into_iter().flatten().copied()
    }

    pub fn in_pool<'a>(&'a self, (key, seat): &Pool) -> impl Iterator<Item = (KeepId, &'a Keep)> + use<'a> {
        let ids = self.by_workload.get(key).map(|all| all.range((*seat, KeepId(0))..=(*seat, KeepId(u64::MAX))));
        ids.into_iter().flatten().filter_map(|(_, id)| Some((*id, self.keeps.get(id)?)))
    }

    pub fn workloads_in(&self, namespace: &Name) -> impl Iterator<Item = &WorkloadKey> {
        let from = self.by_workload.range((namespace.clone(), WorkloadName::FIRST)..).map(|(key, _)| key);
        from.take_while(move |key| key.0 == *namespace)
    }

    /// The one place that changes a keep.
    fn set(&mut self, id: KeepId, keep: Option<Keep>, ledger: &mut Ledger) {
        let before = self.keeps.remove(&id);
        before.iter().filter_map(|keep| keep.until).for_each(|until| self.deadlines.cancel(until.steady, id));
        let Some(Keep { workload, seat, .. }) = keep.as_ref().or(before.as_ref()) else { return };
        ledger.book(&workload.0, &Account::Kept(id), Payer::Heir, keep.as_ref().map(|keep| keep.charge.clone()));
        self.touched.insert(workload.clone());
        let ids = self.by_workload.entry(workload.clone()).or_default();
        if keep.is_some() {
            ids.insert((*seat, id));
        } else if ids.remove(&(*seat, id)) && ids.is_empty() {
            self.by_workload.remove(workload);
        }
        keep.iter().filter_map(|keep| keep.until).for_each(|until| self.deadlines.set(until.steady, id));
        self.keeps.extend(keep.map(|keep| (id, keep)));
    }

    pub fn add(&mut self, keep: Keep, ledger: &mut Ledger) {
        self.last_id.0 += 1;
        self.filled.insert(keep.pool());
        self.set(self.last_id, Some(keep), ledger);
    }

    pub fn free(&mut self, ids: impl IntoIterator<Item = KeepId>, ledger: &mut Ledger) {
        ids.into_iter().for_each(|id| self.set(id, None, ledger));
    }

    pub fn free_where(&mut self, test: impl Fn(&Keep) -> bool, ledger: &mut Ledger) {
        self.free(Vec::from_iter(self.all().filter(|(_, keep)| test(keep)).map(|(id, _)| id)), ledger);
    }

    pub fn change(&mut self, id: KeepId, change: impl FnOnce(&mut Keep), ledger: &mut Ledger) {
        let mut keep = self.keeps.get(&id).cloned();
        keep.as_mut().map(change);
        self.set(id, keep, ledger);
    }

    fn reduce(&mut self, id: KeepId, by: &Usage, ledger: &mut Ledger) {
        let mut rest = self.keeps.get(&id).cloned();
        rest.iter_mut().for_each(|keep| keep.charge.usage = keep.charge.usage.excess_over(by));
        self.set(id, rest.filter(|keep| !keep.charge.usage.is_empty()), ledger);
    }

    /// What a pod would take from its pools. Room in its own scopes comes first, since it counts in the same quotas.
    pub fn parts(&self, pools: impl Iterator<Item = Pool>, charge: &Charge, ledger: &Ledger) -> Parts {
        let pools: Vec<Pool> = pools.filter(|(key, _)| self.has_any(key)).collect();
        let (Some(((namespace, _), _)), mut parts) = (pools.first(), Parts::default()) else { return Parts::default() };
        let Charge { scopes, usage: mut lacking } = ledger.limited_part(namespace, charge);
        let keeps = |alike: bool| {
            let scopes = &scopes;
            pools
                .iter()
                .flat_map(|pool| self.in_pool(pool))
                .filter(move |(_, keep)| (keep.charge.scopes == *scopes) == alike)
        };
        for (id, keep) in keeps(true).chain(keeps(false)) {
            let usage = keep.charge.usage.smaller(&lacking);
            if !usage.is_empty() {
                lacking = lacking.excess_over(&usage);
                parts.0.push(id);
                parts.1.push(Charge { scopes: keep.charge.scopes.clone(), usage });
            }
            if lacking.is_empty() {
                break;
            }
        }
        parts
    }

    pub fn lend(&mut self, pod: Uid, (ids, parts): Parts, ledger: &mut Ledger) {
        for (id, charge) in ids.into_iter().zip(parts) {
            let Some(keep) = self.keeps.get(&id).cloned() else { continue };
            self.reduce(id, &charge.usage, ledger);
            self.loans.entry(pod).or_default().push((id, Keep { charge, ..keep }));
        }
    }

    /// Ends a pod's loan, if it has one. Unless the pod has `used` the room, that is kept again.
    pub fn end_loan(&mut self, pod: Uid, used: bool, ledger: &mut Ledger) {
        for (id, mut part) in self.loans.remove(&pod).filter(|_| !used).unwrap_or_default() {
            if let Some(rest) = self.keeps.get(&id) {
                (part.charge.usage, part.until) =
                    (part.charge.usage.plus(&rest.charge.usage), rest.until.or(part.until));
            }
            self.filled.insert(part.pool());
            self.set(id, Some(part), ledger);
        }
    }

    /// Each keep as it would be if no release that is under way landed.
    pub fn with_loans(&self) -> impl Iterator<Item = Keep> + use<> {
        let mut all = self.keeps.clone();
        for (id, part) in self.loans.values().flatten() {
            let add = |keep: &mut Keep| keep.charge.usage = keep.charge.usage.plus(&part.charge.usage);
            all.entry(*id).and_modify(add).or_insert_with(|| part.clone());
        }
        all.into_values()
    }

    pub fn run_timers(&mut self, now: Time, ledger: &mut Ledger) {
        while let Some(id) = self.deadlines.pop_due(now) {
            self.set(id, None, ledger);
        }
    }

    /// Cuts the newest keeps until what runs and what is kept are within every limit together. A group's go last.
    pub fn cut_to_limits(&mut self, ledger: &mut Ledger) {
        while let Some((usage, excess)) = (!self.is_empty()).then(|| ledger.overkept()).flatten() {
            let adds_to_it = |keep: &Keep| {
                usage.namespaces.contains_key(&keep.workload.0)
                    && usage.quota.applies_to(&keep.charge.scopes)
                    && !keep.charge.usage.smaller(&excess).is_empty()
            };
            let newest =
                |start| self.all().rev().find(|(_, keep)| (keep.seat == Seat::Start) == start && adds_to_it(keep));
            let Some((id, _)) = newest(false).or_else(|| newest(true)) else { return };
            self.reduce(id, &excess, ledger);
        }
    }
}
