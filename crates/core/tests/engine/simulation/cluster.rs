//! The API server's store: versions, conditional writes and the log that watches replay.

use super::vms::Vm;
use crate::support::{GATED, cluster_quota, quota};
use std::collections::{BTreeMap, BTreeSet};
use tollgate_core::engine::Engine;
use tollgate_core::event::Event;
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::quota::Quota;
use tollgate_core::object::claim::Claim;
use tollgate_core::object::pod::{Gate, Life, Pod};
use tollgate_core::object::vm::Migration;
use tollgate_core::price::vm::index::VmsChange;
use tollgate_core::schedule::journal::Journal;
use tollgate_core::{Amount, Name, Resource, Uid, Version};

pub const NAMESPACES: [&str; 2] = ["a", "b"];

/// Tells one run of a replica from every other.
pub type Identity = u64;

#[derive(Clone, Debug, Default)]
pub struct Lease {
    pub version: Version,
    pub holder: Option<Identity>,
    pub journal: Journal,
}

pub enum Change {
    Applied(Pod),
    Removed(Uid),
    Vm(Vm),
    Claim(Claim),
    Migration(Uid, Migration),
}

impl Change {
    pub fn show_to(&self, engine: &mut Engine) {
        match self {
            Self::Applied(pod) => engine.apply(pod.clone()),
            Self::Removed(uid) => engine.apply(Event::PodDeleted(*uid)),
            Self::Vm(vm) => engine.apply(VmsChange::Vmi(vm.id.clone(), Ok(vm.vmi.clone()))),
            Self::Claim(claim) => engine.apply(claim.clone()),
            Self::Migration(uid, migration) => engine.apply(VmsChange::Migration(*uid, migration.clone())),
        }
    }
}

#[derive(Default)]
pub struct Cluster {
    pub quotas: Vec<Quota>,
    pub pods: BTreeMap<(Name, Name), Pod>,
    pub vms: BTreeMap<Uid, Vm>,
    pub claims: BTreeMap<Uid, Claim>,
    pub migrations: BTreeMap<Uid, Migration>,
    pub log: Vec<Change>,
    pub lease: Lease,
}

fn key(id: &ObjectRef) -> (Name, Name) {
    (id.namespace.clone(), id.name.clone())
}

fn cpu(pod: &Pod) -> Amount {
    pod.plain.get(&Resource::CPU)
}

fn is_under(quota: &Quota, id: &ObjectRef) -> bool {
    quota.key.namespace.as_ref().is_none_or(|own| *own == id.namespace)
}

impl Cluster {
    /// Both namespaces share `cpus`, and one has a smaller quota of its own.
    pub fn new(cpus: i64) -> Self {
        let hard = |cpus| [("cpu", cpus), ("persistentvolumeclaims", cpus / 2)];
        Self {
            quotas: vec![cluster_quota("all", GATED, &hard(cpus)), quota("a", "own", &hard(cpus * 3 / 4))],
            ..Self::default()
        }
    }

    pub fn is_taken(&self, id: &ObjectRef) -> bool {
        self.pods.contains_key(&key(id))
    }

    /// Stores a new pod if its name is free.
    pub fn create(&mut self, pod: Pod) -> bool {
        let is_free = !self.is_taken(&pod.id);
        if is_free {
            self.store(pod);
        }
        is_free
    }

    /// Changes a pod if it still has this uid and version.
    pub fn update(&mut self, id: &ObjectRef, change: impl FnOnce(&mut Pod)) -> bool {
        let Some(mut pod) = self.pods.get(&key(id)).filter(|pod| pod.id == *id).cloned() else { return false };
        change(&mut pod);
        self.store(pod);
        true
    }

    pub fn delete(&mut self, id: &ObjectRef) {
        self.pods.remove(&key(id));
        self.log.push(Change::Removed(id.uid));
    }

    fn store(&mut self, mut pod: Pod) {
        pod.id.version = Version(self.log.len() as u64 + 1);
        self.log.push(Change::Applied(pod.clone()));
        self.pods.insert(key(&pod.id), pod);
    }

    pub fn store_vm(&mut self, mut vm: Vm) {
        vm.id.version = Version(self.log.len() as u64 + 1);
        self.log.push(Change::Vm(vm.clone()));
        self.vms.insert(vm.id.uid, vm);
    }

    pub fn store_claim(&mut self, mut claim: Claim) {
        claim.id.version = Version(self.log.len() as u64 + 1);
        self.log.push(Change::Claim(claim.clone()));
        self.claims.insert(claim.id.uid, claim);
    }

    /// What a list of each kind gives.
    pub fn listed(&self) -> impl Iterator<Item = Change> {
        (self.pods.values().cloned().map(Change::Applied))
            .chain(self.claims.values().cloned().map(Change::Claim))
            .chain(self.vms.values().cloned().map(Change::Vm))
            .chain(self.migrations.iter().map(|(uid, migration)| Change::Migration(*uid, migration.clone())))
    }

    /// Replaces the Lease if it still has the version that `lease` was made from.
    pub fn swap_lease(&mut self, lease: Lease) -> Option<Version> {
        (lease.version == self.lease.version).then(|| {
            self.lease = Lease { version: Version(lease.version.0 + 1), ..lease };
            self.lease.version
        })
    }

    /// The launchers of a VM that have started and not finished.
    pub fn running(&self, vmi: Uid) -> impl Iterator<Item = &Pod> {
        let runs = |pod: &&Pod| pod.gate == Gate::Open && pod.life == Life::Active;
        self.pods.values().filter(runs).filter(move |pod| pod.launcher().is_some_and(|launcher| launcher.vmi == vmi))
    }

    /// The CPUs and the claims. A VM counts once, and so does its state.
    pub fn used(&self, quota: &Quota) -> [Amount; 2] {
        let pods =
            self.pods.values().filter(|pod| pod.gate == Gate::Open && pod.role.is_none() && is_under(quota, &pod.id));
        let vms = self.vms.values().filter(|vm| is_under(quota, &vm.id) && self.running(vm.id.uid).next().is_some());
        let states: BTreeSet<_> =
            self.claims.values().filter(|claim| is_under(quota, &claim.id)).map(Claim::state_vm).collect();
        [pods.map(cpu).chain(vms.map(Vm::cpu)).sum(), Amount::units(states.len() as i64)]
    }

    /// Negative after an overshoot.
    pub fn least_room(&self) -> Amount {
        let rooms = self.quotas.iter().flat_map(|quota| quota.limits.iter().zip(self.used(quota)));
        rooms.map(|(limit, used)| limit.hard - used).min().unwrap()
    }

    /// In the namespace that is under both quotas.
    pub fn least_cpus(&self) -> Amount {
        self.quotas.iter().map(|quota| quota.limits[0].hard - self.used(quota)[0]).min().unwrap()
    }

    /// What a member of a group needs: its own room once another runs, and else that of all, if all are there.
    fn need_of_member(&self, pod: &Pod) -> Amount {
        let members = || self.pods.values().filter(|other| other.membership == pod.membership);
        let is_complete = self.complete_groups().any(|all| all.contains(&pod));
        match members().any(|member| member.gate == Gate::Open) {
            true => cpu(pod),
            false if is_complete => members().map(cpu).sum(),
            false => Amount::MAX,
        }
    }

    pub fn stranded(&self) -> Option<&Pod> {
        let need = |pod: &Pod| match pod.launcher() {
            None if pod.membership.is_some() => self.need_of_member(pod),
            Some(launcher) if self.running(launcher.vmi).next().is_some() => Amount::ZERO,
            Some(launcher) => self.vms[&launcher.vmi].cpu(),
            None => cpu(pod),
        };
        let has_room = |quota: &Quota, pod: &Pod| {
            !is_under(quota, &pod.id) || self.used(quota)[0] + need(pod) <= quota.limits[0].hard
        };
        self.pods.values().find(|pod| pod.gate == Gate::Ours && self.quotas.iter().all(|quota| has_room(quota, pod)))
    }
}
