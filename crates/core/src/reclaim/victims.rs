//! The reclaimable work that holds room, and the choice of the fewest that make enough.

use super::Scene;
use super::rights::{Right, Shift};
use crate::ids::KeepId;
use crate::limits::ledger::{Account, Charge, Ledger, QuotaId};
use crate::object::pod::Life;
use crate::object::workload::WorkloadName;
use crate::price::pods::Record;
use crate::{Amount, Name, Resource, Time, Uid};
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::HashMap;

/// What it costs to take some work's room, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Loss {
    /// It is being evicted or deleted already, or is only kept room.
    Nothing,
    Work,
    /// It has not had its minimum run, so the claim must wait for that.
    YoungWork,
}

/// What goes whole: a pod, a VM, a group, the pods that share devices, or a piece of kept room.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub namespace: Name,
    pub pods: SmallVec<[Uid; 1]>,
    pub keep: Option<KeepId>,
    pub charges: SmallVec<[Charge; 1]>,
    pub loss: Loss,
    /// The wall time at which it has had its minimum run.
    pub ripe: Time,
    priority: i32,
    is_taken: bool,
}

/// What a workload lacks under one limit.
#[derive(Clone, Debug)]
pub(super) struct Deficit {
    pub quota: QuotaId,
    pub resource: Resource,
    pub amount: Amount,
    /// Some node under that limit is guaranteed the resource.
    pub is_promised: bool,
}

impl Candidate {
    fn frees(&self, deficit: &Deficit, ledger: &Ledger) -> Amount {
        let usage = ledger.usage(deficit.quota).filter(|usage| usage.namespaces.contains_key(&self.namespace));
        let counted = self.charges.iter().filter(|it| usage.is_some_and(|usage| usage.quota.applies_to(&it.scopes)));
        counted.filter(|it| !it.is_ordinary_in(&deficit.resource)).map(|it| it.usage.get(&deficit.resource)).sum()
    }

    fn shift(&self, sign: i64, shift: &mut Shift, ledger: &Ledger) {
        self.charges.iter().for_each(|charge| shift.add(&self.namespace, charge, sign, ledger));
    }
}

pub(super) struct Candidates {
    /// In the order to take them in: by loss, then lowest priority, then newest. Of the young ones, the oldest first.
    all: Vec<Candidate>,
    /// How many times one has been looked at.
    pub visits: usize,
}

#[derive(PartialEq, Eq, Hash)]
enum Together<'a> {
    Group(&'a Name, &'a WorkloadName),
    Vm(Uid),
    Devices(&'a Name, &'a Name),
}

/// For each of these pods, the place of the first that it is tied to, directly or through others.
fn firsts(records: &[(&Record, Time)], scene: &Scene<'_>) -> Vec<usize> {
    let (mut firsts, mut places) = (Vec::from_iter(0..records.len()), HashMap::new());
    let first = |firsts: &[usize], at: usize| {
        std::iter::successors(Some(at), |at| firsts.get(*at).copied().filter(|next| next != at)).last().unwrap_or(at)
    };
    for (at, (Record { pod, vm, .. }, _)) in records.iter().enumerate() {
        let group = pod.membership.as_ref().map(|it| Together::Group(&pod.id.namespace, &it.group));
        let devices = scene.devices.accounts_of(pod.id.uid).map(|it| Together::Devices(&pod.id.namespace, it));
        for tie in group.into_iter().chain(vm.map(Together::Vm)).chain(devices) {
            let [own, other] = [at, *places.entry(tie).or_insert(at)].map(|at| first(&firsts, at));
            firsts.get_mut(own.max(other)).into_iter().for_each(|later| *later = own.min(other));
        }
    }
    (0..records.len()).map(|at| first(&firsts, at)).collect()
}

impl Candidates {
    /// Where enforcement is off nothing is evicted, since its replacement would start at once.
    pub fn find(scene: &Scene<'_>, is_victim: impl Fn(Uid) -> bool) -> Self {
        let (limits, ledger, queueing) = (&*scene.limits, scene.limits.ledger(), scene.limits.queueing());
        let is_lent = |namespace: &str| !ledger.nodes_of(namespace).is_empty() && limits.is_gated(namespace);
        let (mut all, mut places) = (Vec::<Candidate>::new(), HashMap::new());
        let running = scene.pods.started.iter().filter(|(uid, _)| !is_victim(**uid));
        let running = running.filter_map(|(uid, started)| Some((scene.pods.record(*uid)?, *started)));
        let records = Vec::from_iter(running.filter(|(it, _)| it.charged && is_lent(&it.pod.id.namespace)));
        for ((Record { pod, .. }, started), first) in records.iter().zip(firsts(&records, scene)) {
            let (uid, ripe) = (&pod.id.uid, *started + queueing.minimum_run);
            let at = *places.entry(first).or_insert(all.len());
            if at == all.len() {
                let (namespace, (pods, keep, charges, is_taken)) = (pod.id.namespace.clone(), Default::default());
                all.push(Candidate {
                    namespace,
                    pods,
                    keep,
                    charges,
                    loss: Loss::Nothing,
                    ripe,
                    priority: i32::MIN,
                    is_taken,
                });
            }
            let Some(whole) = all.get_mut(at) else { continue };
            whole.pods.push(*uid);
            whole.charges.extend(ledger.paid(&pod.id.namespace, &Account::Pod(pod.id.name.clone()), *uid).cloned());
            (whole.ripe, whole.priority) = (whole.ripe.min(ripe), whole.priority.max(queueing.priority(pod)));
            if pod.life == Life::Active {
                whole.loss = Loss::Work;
            }
        }
        for whole in &mut all {
            whole.charges.extend(scene.devices.freed_by(&whole.namespace, &whole.pods, ledger));
        }
        for whole in all.iter_mut().filter(|whole| whole.loss == Loss::Work) {
            if whole.pods.iter().any(|pod| scene.pods.marked.contains(pod)) {
                whole.loss = Loss::Nothing;
            } else if whole.ripe > scene.now.wall {
                whole.loss = Loss::YoungWork;
            }
        }
        let keeps = scene.workloads.reclaimable_keeps().filter(|(_, keep)| is_lent(&keep.workload.0));
        all.extend(keeps.map(|(id, keep)| Candidate {
            namespace: keep.workload.0.clone(),
            pods: SmallVec::new(),
            keep: Some(id),
            charges: [keep.charge.clone()].into(),
            loss: Loss::Nothing,
            ripe: scene.now.wall,
            priority: i32::MIN,
            is_taken: false,
        }));
        all.sort_by_key(|it| (it.loss, (it.loss == Loss::YoungWork).then_some(it.ripe), it.priority, Reverse(it.ripe)));
        Self { visits: all.len(), all }
    }

    /// Takes victims that make good every deficit, of which none could be spared, and enters them in `shift`.
    /// Takes none unless there are enough.
    pub fn take(
        &mut self,
        deficits: &[Deficit],
        rights: &[Right],
        ledger: &Ledger,
        shift: &mut Shift,
    ) -> Option<Vec<&Candidate>> {
        let mut lacking: Vec<Amount> = deficits.iter().map(|deficit| deficit.amount).collect();
        let is_met = |lacking: &[Amount]| lacking.iter().all(|amount| *amount <= Amount::ZERO);
        let own_first = rights.iter().any(|right| !right.is_modest);
        let mut chosen = Vec::new();
        let sweeps = [Loss::Nothing, Loss::Work, Loss::YoungWork].map(|loss| [(loss, own_first), (loss, !own_first)]);
        for (loss, of_own_node) in sweeps.into_iter().flatten() {
            if of_own_node && rights.iter().all(|right| right.own_node().is_none()) {
                continue;
            }
            let first = self.all.partition_point(|it| it.loss < loss);
            let alike = self.all.iter().enumerate().skip(first).take_while(|(_, it)| it.loss == loss);
            for (at, candidate) in alike.filter(|(_, it)| !it.is_taken) {
                if is_met(&lacking) {
                    break;
                }
                self.visits += 1;
                let nodes = ledger.nodes_of(&candidate.namespace);
                let is_own = rights.iter().filter_map(Right::own_node).any(|own| nodes.contains(&own));
                let has_borrowed = |right: &Right, resource: &Resource| {
                    candidate.charges.iter().any(|charge| !charge.usage.get(resource).is_zero())
                        && nodes.iter().any(|node| right.reaches(*node, resource, ledger.stakes(), shift))
                };
                // A borrower makes way whatever else it fills. Its replacement is beyond its guarantee, so no loop begins.
                let entitles = |right: &Right, deficit: &Deficit| match deficit.is_promised {
                    true => right.is_under(deficit.quota) && has_borrowed(right, &deficit.resource),
                    false => right.guaranteed().any(|resource| has_borrowed(right, resource)),
                };
                let may_go_for = |deficit| is_own || rights.iter().any(|right| entitles(right, deficit));
                let mut open = deficits.iter().zip(&lacking).filter(|(_, amount)| **amount > Amount::ZERO);
                if is_own == of_own_node && open.any(|(it, _)| may_go_for(it) && !candidate.frees(it, ledger).is_zero())
                {
                    lacking.iter_mut().zip(deficits).for_each(|(amount, it)| *amount -= candidate.frees(it, ledger));
                    candidate.shift(-1, shift, ledger);
                    chosen.push(at);
                }
            }
        }
        let (suffice, mut needed) = (is_met(&lacking), Vec::new());
        for at in chosen.into_iter().rev() {
            let Some(candidate) = self.all.get_mut(at) else { continue };
            let without: Vec<_> =
                lacking.iter().zip(deficits).map(|(amount, it)| *amount + candidate.frees(it, ledger)).collect();
            if suffice && !is_met(&without) {
                candidate.is_taken = true;
                needed.push(at);
            } else {
                candidate.shift(1, shift, ledger);
                lacking = without;
            }
        }
        suffice.then(|| needed.into_iter().rev().filter_map(|at| self.all.get(at)).collect())
    }
}
