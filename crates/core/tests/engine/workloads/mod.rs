//! Kept room and groups, in a namespace whose quota limits CPUs.

mod groups;
mod kept;
mod notices;

use crate::support::{GATED, actions, at, id, leader, namespace, quota, settings, store_journal, ungatings, usage};
use std::collections::BTreeMap;
use tollgate_core::action::{Action, Notice, Outcome, UngateOutcome};
use tollgate_core::engine::Engine;
use tollgate_core::event::Event;
use tollgate_core::limits::quota::{Order, Quota};
use tollgate_core::object::pod::{Gate, Life, Pod};
use tollgate_core::object::workload::{GroupSize, Membership, Owner, Ownership, Seat, WorkloadKind, WorkloadName};
use tollgate_core::schedule::journal::Journal;
use tollgate_core::workloads::WorkloadsChange;
use tollgate_core::{Amount, Version};

const NONE: [&str; 0] = [];

/// A leader, and the API server as far as it goes.
struct Shop {
    engine: Engine,
    quota: Quota,
    pods: BTreeMap<String, Pod>,
    owners: BTreeMap<String, Owner>,
    /// Every event so far, for a follower.
    log: Vec<Event>,
    notices: Vec<Notice>,
    /// The pod whose gate a webhook lets nobody remove.
    refused: Option<&'static str>,
}

fn plain(cpus: i64) -> Pod {
    Pod { plain: usage(&[("cpu", cpus)]), gate: Gate::Ours, ..Pod::default() }
}

/// `owner` is written as `deployment/web`.
fn owned(owner: &str, cpus: i64) -> Pod {
    seated(owner, Seat::Any, cpus)
}

fn seated(owner: &str, seat: Seat, cpus: i64) -> Pod {
    Pod { ownership: Some(Ownership { owner: WorkloadName::parse(owner), uid: None, seat }), ..plain(cpus) }
}

/// A member of its owner's group, or else of one with a name.
fn of_size(size: &str, pod: Pod) -> Pod {
    let group = pod.ownership.as_ref().map_or(WorkloadName::new(WorkloadKind::Group, "crew"), |it| it.owner.clone());
    Pod { membership: Some(Box::new(Membership { group, size: GroupSize::parse(size) })), ..pod }
}

impl Shop {
    fn new(cpus: i64) -> Self {
        let (pods, owners, log, notices) = Default::default();
        let mut shop =
            Self { engine: leader(), quota: quota("a", "quota", &[]), pods, owners, log, notices, refused: None };
        shop.apply(namespace("a", &[GATED]));
        shop.limit(&[("cpu", cpus)]);
        shop
    }

    fn strict(cpus: i64) -> Self {
        let mut shop = Self::new(cpus);
        shop.quota.order = Order::Strict;
        shop.limit(&[("cpu", cpus)]);
        shop
    }

    fn apply(&mut self, event: impl Into<Event>) {
        let event = event.into();
        self.log.push(event.clone());
        self.engine.apply(event);
    }

    fn limit(&mut self, hard: &[(&str, i64)]) {
        self.quota.limits = quota("a", "quota", hard).limits;
        self.apply(self.quota.clone());
    }

    fn wants(&mut self, name: &str, pods: u32) {
        self.set_owner(name, Owner { pods, ..Owner::default() });
    }

    fn set_owner(&mut self, name: &str, owner: Owner) {
        self.owners.insert(name.into(), owner);
        self.apply(WorkloadsChange::Owner(("a".into(), WorkloadName::parse(name)), owner));
    }

    fn create(&mut self, name: &str, mut pod: Pod) {
        let (serial, namespace) =
            (self.log.len() as u64, if pod.id.namespace.is_empty() { "a" } else { &pod.id.namespace });
        (pod.id, pod.arrival) = (id(namespace, name, serial), serial as i64);
        self.pods.insert(name.into(), pod);
        self.change(name, |_| ());
    }

    fn create_all<const N: usize>(&mut self, names: [&str; N], pod: Pod) {
        names.into_iter().for_each(|name| self.create(name, pod.clone()));
    }

    /// Creates them, and has them released.
    fn start<const N: usize>(&mut self, names: [&str; N], pod: Pod) {
        self.create_all(names, pod);
        assert_eq!(self.releases(), names);
    }

    fn change(&mut self, name: &str, change: impl FnOnce(&mut Pod)) {
        let pod = self.pods.get_mut(name).unwrap();
        change(pod);
        pod.id.version = Version(self.log.len() as u64 + 1);
        let pod = pod.clone();
        self.apply(pod);
    }

    fn end(&mut self, name: &str, succeeded: bool) {
        self.change(name, |pod| (pod.life, pod.succeeded) = (Life::Finished, succeeded));
    }

    fn delete(&mut self, name: &str) {
        let pod = self.pods.remove(name).unwrap();
        self.apply(Event::PodDeleted(pod.id.uid));
    }

    /// Carries out one round of writes, and returns the pods that those have released. `None` if there were none.
    fn write(&mut self) -> Option<Vec<String>> {
        let (all, mut released) = (actions(&mut self.engine), Vec::new());
        let is_busy = all
            .iter()
            .any(|it| matches!(it, Action::Ungate(_) | Action::Rehearse(_) | Action::Fence(_) | Action::StepAgain));
        let failure = |name: &str| (Some(name) == self.refused).then(|| "a webhook says no".to_owned());
        let outcomes: Vec<_> = ungatings(&all).into_iter().map(|it| (failure(&it.pod.name), it.pod)).collect();
        for action in all {
            match action {
                Action::Notice(notice) => self.notices.push(notice),
                Action::Fence(pod) => self.change(&pod.name, |_| ()),
                Action::Rehearse(pod) => {
                    let failure = (Some(pod.name.as_str()) == self.refused).then(|| "a webhook says no".into());
                    self.engine.report(Outcome::Rehearsed(pod, failure));
                }
                _ => {}
            }
        }
        for (failure, pod) in outcomes {
            self.engine.report(Outcome::Ungated(
                pod.clone(),
                failure.clone().map_or(UngateOutcome::Landed, UngateOutcome::Refused),
            ));
            if failure.is_none() {
                self.change(&pod.name, |pod| pod.gate = Gate::Open);
                released.push(pod.name.into());
            }
        }
        is_busy.then_some(released)
    }

    /// The pods that are released from now until nothing more happens, in order.
    fn releases(&mut self) -> Vec<String> {
        std::iter::from_fn(|| self.write()).flatten().collect()
    }

    fn releases_at(&mut self, seconds: i64) -> Vec<String> {
        self.engine.set_time(at(seconds * 1000));
        self.releases()
    }

    /// The CPUs that are kept.
    fn kept(&self) -> Amount {
        self.engine.view().usage(&self.quota.key).unwrap().total[0].kept
    }

    fn code(&self, name: &str) -> Option<&'static str> {
        self.engine.view().reason(self.pods[name].id.uid).map(|reason| reason.code())
    }

    fn take_over(&mut self, events: Vec<Event>, journal: Journal) {
        let now = self.engine.view().now;
        self.engine = Engine::default();
        self.engine.set_time(now);
        [settings().into()].into_iter().chain(events).for_each(|event| self.engine.apply(event));
        self.engine.lead(Some(journal), now.steady);
        self.engine.open();
        store_journal(&mut self.engine);
    }

    /// The next leader has only just started, and sees what exists.
    fn restart(&mut self, journal: Journal) {
        let owner = |(name, owner): (&String, &Owner)| {
            WorkloadsChange::Owner(("a".into(), WorkloadName::parse(name)), *owner).into()
        };
        let objects = self.pods.values().cloned().map(Event::from).chain(self.owners.iter().map(owner));
        self.take_over(objects.chain([namespace("a", &[GATED]).into(), self.quota.clone().into()]).collect(), journal);
    }

    fn journal(&mut self) -> Journal {
        store_journal(&mut self.engine).unwrap()
    }
}
