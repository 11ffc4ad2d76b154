//! The API server's store: versions, conditional writes and the log that watches replay.

use crate::support::{GATED, cluster_quota, quota};
use std::collections::BTreeMap;
use tollgate_core::ids::ObjectRef;
use tollgate_core::pod::{Gate, Pod};
use tollgate_core::promise::journal::Journal;
use tollgate_core::quota::Quota;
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
}

pub struct Cluster {
    pub quotas: Vec<Quota>,
    pub pods: BTreeMap<(Name, Name), Pod>,
    pub log: Vec<Change>,
    pub lease: Lease,
}

fn key(id: &ObjectRef) -> (Name, Name) {
    (id.namespace.clone(), id.name.clone())
}

fn cpu(pod: &Pod) -> Amount {
    pod.plain.get(&Resource::CPU)
}

fn is_under(quota: &Quota, pod: &Pod) -> bool {
    quota.key.namespace.as_ref().is_none_or(|own| *own == pod.id.namespace)
}

impl Cluster {
    /// Both namespaces share `cpus`, and one has a smaller quota of its own.
    pub fn new(cpus: i64) -> Self {
        let quotas = vec![cluster_quota("all", GATED, &[("cpu", cpus)]), quota("a", "own", &[("cpu", cpus * 3 / 4)])];
        Self { quotas, pods: BTreeMap::new(), log: Vec::new(), lease: Lease::default() }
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

    /// Replaces the Lease if it still has the version that `lease` was made from.
    pub fn swap_lease(&mut self, lease: Lease) -> Option<Version> {
        (lease.version == self.lease.version).then(|| {
            self.lease = Lease { version: Version(lease.version.0 + 1), ..lease };
            self.lease.version
        })
    }

    pub fn used(&self, quota: &Quota) -> Amount {
        self.pods.values().filter(|pod| pod.gate == Gate::Open && is_under(quota, pod)).map(cpu).sum()
    }

    /// Negative after an overshoot.
    pub fn room(&self, quota: &Quota) -> Amount {
        quota.limits[0].hard - self.used(quota)
    }

    pub fn stranded(&self) -> Option<&Pod> {
        let fits = |pod: &Pod| self.quotas.iter().all(|quota| !is_under(quota, pod) || cpu(pod) <= self.room(quota));
        self.pods.values().find(|pod| pod.gate == Gate::Ours && fits(pod))
    }
}
