//! The cluster at one revision. Usage is counted afresh whenever it is asked for: slow, and plainly right.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::event::{Change, Event, Labels, Quota};
use super::workload::{ORDINARY_CPU, State, Workload};
use tollgate_testkit::{Amounts, GATING_LABEL, UNIT};

/// What administrators set.
#[derive(Clone, Default)]
pub struct Rules {
    /// Names and labels, by key.
    namespaces: Arc<BTreeMap<String, (String, Labels)>>,
    pub quotas: Arc<BTreeMap<String, Quota>>,
}

/// What each account holds, by namespace and account.
#[derive(Clone, Default)]
pub struct Holdings(BTreeMap<(String, String), Amounts>);

#[derive(Default)]
pub struct World {
    pub rules: Rules,
    pub workloads: BTreeMap<String, Workload>,
}

impl Rules {
    pub fn selected(&self, quota: &Quota) -> BTreeSet<&str> {
        let matches = |labels: &Labels| quota.selector.iter().all(|(key, value)| labels.get(key) == Some(value));
        self.namespaces.values().filter(|(_, labels)| matches(labels)).map(|(name, _)| name.as_str()).collect()
    }

    pub fn has_label(&self, namespace: &str, label: &str) -> bool {
        self.namespaces.get(&format!("namespaces/{namespace}")).is_some_and(|(_, labels)| labels.contains_key(label))
    }

    pub fn is_gated(&self, namespace: &str) -> bool {
        self.has_label(namespace, GATING_LABEL)
    }

    /// The quotas that limit what may start in a namespace.
    pub fn enforced_in(&self, namespace: &str) -> impl Iterator<Item = (&String, &Quota)> {
        self.quotas
            .iter()
            .filter(move |(_, quota)| self.is_gated(namespace) && self.selected(quota).contains(namespace))
    }
}

impl Holdings {
    pub fn of(&self, workload: &Workload, resource: &str) -> i128 {
        let held = self.0.get(&(workload.namespace.clone(), workload.account.clone()));
        held.and_then(|held| held.get(resource)).copied().unwrap_or(0)
    }

    pub fn total(&self, namespaces: &BTreeSet<&str>, resource: &str) -> i128 {
        let within = self.0.iter().filter(|((namespace, _), _)| namespaces.contains(namespace.as_str()));
        within.filter_map(|(_, held)| held.get(resource)).sum()
    }

    fn totals(&self, namespaces: &BTreeSet<&str>, quota: &Quota) -> Amounts {
        let published = quota.hard.keys().filter(|resource| *resource != ORDINARY_CPU);
        published.map(|resource| (resource.clone(), self.total(namespaces, resource))).collect()
    }
}

impl World {
    pub fn after(events: &[Event]) -> Self {
        let mut world = Self::default();
        events.iter().for_each(|event| world.apply(event));
        world
    }

    pub fn apply(&mut self, event: &Event) {
        let key = event.key.clone();
        match event.change.clone() {
            Change::Namespace { name, labels } => {
                drop(Arc::make_mut(&mut self.rules.namespaces).insert(key, (name, labels)))
            }
            Change::Quota(quota) => drop(Arc::make_mut(&mut self.rules.quotas).insert(key, quota)),
            Change::Workload(workload) => drop(self.workloads.insert(key, workload)),
            Change::Deleted if self.workloads.remove(&key).is_some() => {}
            Change::Deleted => {
                Arc::make_mut(&mut self.rules.namespaces).remove(&key);
                Arc::make_mut(&mut self.rules.quotas).remove(&key);
            }
            Change::Restored(all) => *self = Self::after(&all),
        }
    }

    pub fn holdings(&self) -> Holdings {
        let mut holdings = Holdings::default();
        let all = |state| self.workloads.values().filter(move |workload| workload.state == state);
        for workload in all(State::Admitted).chain(all(State::Raising)) {
            let account = (workload.namespace.clone(), workload.account.clone());
            if workload.state == State::Raising && !holdings.0.contains_key(&account) {
                continue;
            }
            let held = holdings.0.entry(account).or_default();
            for (resource, amount) in &workload.cost {
                let held = held.entry(resource.clone()).or_default();
                *held = (*held).max(*amount);
            }
        }
        holdings
    }

    /// What must not stay so once faults and tenants have stopped.
    pub fn unsettled(&self) -> Vec<String> {
        let holdings = self.holdings();
        let mut problems = Vec::new();
        for (key, workload) in &self.workloads {
            if workload.state == State::Waiting && self.fits(workload, &holdings) {
                problems.push(format!("{key} fits, and waits"));
            }
        }
        for (key, quota) in self.rules.quotas.iter() {
            let selected = self.rules.selected(quota);
            let counted = holdings.totals(&selected, quota);
            if quota.used != counted {
                problems.push(format!("{key} reports {}, and holds {}", show(&quota.used), show(&counted)));
            }
            let each = selected.iter().map(|name| (name.to_string(), holdings.totals(&[*name].into(), quota)));
            if let Some(reported) = quota.used_by.as_ref().filter(|reported| **reported != each.collect()) {
                problems.push(format!("{key} is wrong about its namespaces: {reported:?}"));
            }
        }
        problems
    }

    pub fn fits(&self, workload: &Workload, holdings: &Holdings) -> bool {
        let quotas = || self.rules.enforced_in(&workload.namespace).map(|(_, quota)| quota);
        // Nothing but its guarantee keeps such work out, since whatever else is in its way can be evicted.
        let may_evict =
            workload.cost.contains_key(ORDINARY_CPU) && quotas().any(|quota| quota.hard.contains_key(ORDINARY_CPU));
        quotas().all(|quota| {
            quota.hard.iter().filter(|(resource, _)| !may_evict || *resource == ORDINARY_CPU).all(|(resource, hard)| {
                let more = workload.cost.get(resource).unwrap_or(&0) - holdings.of(workload, resource);
                more <= 0 || holdings.total(&self.rules.selected(quota), resource) + more <= *hard
            })
        })
    }
}

pub fn in_units(amount: i128) -> f64 {
    amount as f64 / UNIT as f64
}

fn show(amounts: &Amounts) -> String {
    amounts.iter().map(|(resource, amount)| format!("{resource}={}", in_units(*amount))).collect::<Vec<_>>().join(",")
}
