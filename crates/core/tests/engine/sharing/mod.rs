//! Trees of SharedQuotas. Each node that selects anything has one namespace, of its own name.

mod devices;
mod grants;
mod model;
mod reclaim;
mod trees;

use crate::support::{GATED, actions, at, cluster_quota, id, leader, namespace, settings, store_journal, usage};
use std::collections::BTreeMap;
use std::time::Duration;
use tollgate_core::action::{Action, Eviction, Means, Notice, Outcome, UngateOutcome};
use tollgate_core::engine::Engine;
use tollgate_core::event::Event;
use tollgate_core::limits::LimitsChange;
use tollgate_core::limits::quota::{Limit, Quota, QuotaKey};
use tollgate_core::limits::tree::Node;
use tollgate_core::object::pod::{Gate, Life, Pod};
use tollgate_core::settings::Queueing;
use tollgate_core::{Amount, Time, Version};

const NONE: [&str; 0] = [];

fn limits(amounts: &[(&str, i64)]) -> Vec<Limit> {
    amounts.iter().map(|(name, units)| Limit::new(name, Amount::units(*units))).collect()
}

fn node(name: &str, parent: &str, guaranteed: i64) -> Node {
    Node {
        quota: Quota { key: QuotaKey::node(name), ..cluster_quota(name, name, &[]) },
        parent: Some(parent.into()),
        ancestors: Vec::new(),
        created: Time(0),
        guaranteed: limits(&[("cpu", guaranteed)]),
        each_namespace: Vec::new(),
        weight: 1,
    }
}

/// A node that has only its children's namespaces.
fn inner(name: &str, parent: &str, guaranteed: i64) -> Node {
    let mut node = node(name, parent, guaranteed);
    node.quota.selector = None;
    node
}

fn capped(cpus: i64, mut node: Node) -> Node {
    node.quota.limits = limits(&[("cpu", cpus)]);
    node
}

fn audited(mut node: Node) -> Node {
    node.quota.audit = true;
    node
}

fn root(cpus: i64) -> Node {
    Node { parent: None, ..capped(cpus, inner("root", "", 0)) }
}

fn ordinary(cpus: i64) -> Pod {
    Pod { plain: usage(&[("cpu", cpus)]), gate: Gate::Ours, ..Pod::default() }
}

fn reclaimable(cpus: i64) -> Pod {
    let mut pod = Pod { tenure: Some(Box::default()), ..ordinary(cpus) };
    pod.scopes.reclaimable = true;
    pod
}

/// A leader, and the API server as far as it goes. A pod named `a-1` is in namespace `a`.
struct Campus {
    engine: Engine,
    now: i64,
    serial: u64,
    /// Every event but those of pods.
    facts: Vec<Event>,
    pods: BTreeMap<String, Pod>,
    evictions: Vec<Eviction>,
    notices: Vec<Notice>,
    /// A disruption budget allows no eviction.
    is_budget_spent: bool,
}

impl Campus {
    /// With no minimum run.
    fn new(nodes: impl IntoIterator<Item = Node>) -> Self {
        let (now, serial, facts, pods, evictions, notices, is_budget_spent) = Default::default();
        let mut campus = Self { engine: leader(), now, serial, facts, pods, evictions, notices, is_budget_spent };
        campus.apply(Queueing { minimum_run: Duration::ZERO, ..Queueing::default() });
        for node in nodes {
            let name = &node.quota.key.name;
            campus.apply(namespace(name, &[GATED, name]));
            campus.set(node);
        }
        campus
    }

    /// Teams `a` and `b`, each with half.
    fn of_two(cpus: i64) -> Self {
        Self::new([root(cpus), node("a", "root", cpus / 2), node("b", "root", cpus / 2)])
    }

    fn apply(&mut self, event: impl Into<Event>) {
        let event = event.into();
        self.facts.push(event.clone());
        self.engine.apply(event);
    }

    fn set(&mut self, node: Node) {
        self.apply(LimitsChange::Node(Box::new(node)));
    }

    fn create(&mut self, name: &str, mut pod: Pod) {
        self.serial += 1;
        pod.id = id(name.split('-').next().unwrap(), name, self.serial);
        (pod.created, pod.arrival) = (Time(self.now), self.serial as i64);
        self.pods.insert(name.into(), pod);
        self.change(name, |_| ());
    }

    /// Creates them one after another, and has each released.
    fn start<const N: usize>(&mut self, names: [&str; N], pod: Pod) {
        for name in names {
            self.create(name, pod.clone());
            assert_eq!(self.releases(), [name]);
        }
    }

    fn change(&mut self, name: &str, change: impl FnOnce(&mut Pod)) {
        self.serial += 1;
        let pod = self.pods.get_mut(name).unwrap();
        change(pod);
        pod.id.version = Version(self.serial);
        self.engine.apply(pod.clone());
    }

    fn delete(&mut self, name: &str) {
        self.engine.apply(Event::PodDeleted(self.pods.remove(name).unwrap().id.uid));
    }

    /// Carries an action out. Returns the pod that it has released.
    fn carry_out(&mut self, action: Action) -> Option<String> {
        let now = Time(self.now);
        match action {
            Action::Ungate(ungating) => {
                let name = ungating.pod.name.to_string();
                self.engine.report(Outcome::Ungated(ungating.pod, UngateOutcome::Landed));
                self.change(&name, |pod| {
                    pod.gate = Gate::Open;
                    let requests = pod.devices.iter_mut().flat_map(|devices| &mut devices.requests);
                    requests.for_each(|request| request.agreed = ungating.devices.get(&request.name).cloned());
                    pod.tenure.iter_mut().for_each(|tenure| tenure.released = Some(now));
                });
                return Some(name);
            }
            Action::Evict(eviction) => {
                let leaves = eviction.means == Means::Delete || !self.is_budget_spent;
                self.change(&eviction.pod.name, |pod| {
                    pod.tenure.as_mut().expect("it is ordinary").reclaimed.get_or_insert(now);
                    pod.life = if leaves { Life::Leaving(now + Duration::from_secs(30)) } else { pod.life };
                });
                self.evictions.push(eviction);
            }
            Action::Spare(pod) => self.change(&pod.name, |pod| pod.tenure.as_mut().unwrap().reclaimed = None),
            Action::Fence(pod) => self.change(&pod.name, |_| ()),
            Action::Notice(notice) => self.notices.push(notice),
            _ => {}
        }
        None
    }

    /// Lets time pass until nothing more happens, and returns the pods that were released, in order.
    fn releases(&mut self) -> Vec<String> {
        let mut released = Vec::new();
        loop {
            self.now += 100;
            self.engine.set_time(at(self.now));
            let (all, before) = (actions(&mut self.engine), released.len());
            let has_more = all.iter().any(|action| matches!(action, Action::StepAgain | Action::Fence(_)));
            released.extend(all.into_iter().filter_map(|action| self.carry_out(action)));
            if released.len() == before && !has_more {
                return released;
            }
        }
    }

    fn releases_after(&mut self, seconds: i64) -> Vec<String> {
        self.now += seconds * 1000;
        self.releases()
    }

    fn leaving(&self) -> Vec<String> {
        self.pods.iter().filter(|(_, pod)| pod.life != Life::Active).map(|(name, _)| name.clone()).collect()
    }

    /// The next leader has only just started.
    fn fail_over(&mut self) {
        let journal = self.engine.draft_journal().1;
        self.engine = Engine::default();
        self.engine.set_time(at(self.now));
        self.engine.apply(settings());
        self.facts.iter().for_each(|event| self.engine.apply(event.clone()));
        self.pods.values().for_each(|pod| self.engine.apply(pod.clone()));
        self.engine.lead(Some(journal.unwrap_or_default()), Time(self.now));
        self.engine.open();
        store_journal(&mut self.engine);
    }

    /// Why a pod waits, with who has borrowed its room.
    fn why(&self, name: &str) -> String {
        let (view, pod) = (self.engine.view(), &self.pods[name]);
        let reason = view.reason(pod.id.uid).unwrap();
        format!("{reason}{}", view.loans(pod, &reason).unwrap_or_default())
    }
}
