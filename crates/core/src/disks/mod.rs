//! Claims and all that refers to them, indexed so that no question needs a scan.
//!
//! Three sets of rules read this index through a [`Reader`]: what is free (`chain`, `state`), whether a
//! pod's volumes can work (`checks`), and who holds a claim (`holders`). The reader notes each
//! fact that a rule looked at, so the rule is run again exactly when one of those changes.

pub mod chain;
pub mod checks;
pub mod holders;
mod state;

use crate::claim::{Claim, DataVolume, Key, Machine, Serves};
use crate::ledger::QuotaId;
use crate::pod::Pod;
use crate::quota::Quota;
use crate::storage::catalog::{Catalog, Override};
use crate::storage::nodes::Nodes;
use crate::{Name, Uid, Usage, Version};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;

/// What `TollgateConfig` says about claims and workers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    pub max_workers: usize,
    /// In place of what the CDIConfig gives workers.
    pub worker_bound: Option<Usage>,
    pub rendering: bool,
    pub overrides: BTreeMap<Name, Override>,
    pub protection: Protection,
    pub host_path: HostPath,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protection {
    Off,
    Warn,
    #[default]
    Postpone,
    Refuse,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HostPath {
    Allow,
    #[default]
    Warn,
    Hold,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            max_workers: 10,
            worker_bound: None,
            rendering: true,
            overrides: BTreeMap::new(),
            protection: Protection::default(),
            host_path: HostPath::default(),
        }
    }
}

/// Something that a rule may have looked at.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fact {
    /// The claim of this name, or its being free.
    Claim(Key),
    /// A claim, DataVolume or pod that was sought by uid.
    Object(Uid),
    DataVolume(Key),
    /// Which DataVolumes are being cloned.
    Clones,
    /// The VMs and pods that refer to the claim of this name.
    Users(Key),
    /// The state claims and migrations of the VM of this name.
    Vm(Key),
    Volume(Name),
    Slot(chain::Slot),
    /// Which of a namespace's disks have free workers.
    Waivers(Name),
    Quota(QuotaId),
    NativeQuotas(Name),
    /// Settings, classes and nodes.
    Rules,
}

/// Sets of values by key, with no empty set left behind.
#[derive(Debug)]
pub struct Groups<K, V>(HashMap<K, BTreeSet<V>>);

impl<K, V> Default for Groups<K, V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Hash + Eq, V: Ord> Groups<K, V> {
    pub fn of<'a>(&'a self, key: &K) -> impl Iterator<Item = &'a V> + use<'a, K, V> {
        self.0.get(key).into_iter().flatten()
    }

    /// Adds or removes a value, and says whether that was a change.
    pub fn set(&mut self, key: K, value: V, member: bool) -> bool {
        if member {
            return self.0.entry(key).or_default().insert(value);
        }
        let removed = self.0.get_mut(&key).is_some_and(|values| values.remove(&value));
        if removed && self.0.get(&key).is_some_and(BTreeSet::is_empty) {
            self.0.remove(&key);
        }
        removed
    }
}

/// A native ResourceQuota that limits claims, and what it says is used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NativeQuota {
    pub quota: Quota,
    pub used: Usage,
}

#[derive(Debug, Default)]
pub struct Disks {
    pub policy: Policy,
    pub catalog: Catalog,
    pub nodes: Nodes,
    pub(crate) native_quotas: HashMap<Name, BTreeMap<Name, NativeQuota>>,
    claims: HashMap<Uid, Box<Claim>>,
    /// In order, so that a namespace's claims stand together.
    claim_names: BTreeMap<Key, Uid>,
    /// The version at which each Terminating claim was first seen so.
    deleted_at: HashMap<Uid, Version>,
    data_volumes: HashMap<Uid, DataVolume>,
    data_volume_names: HashMap<Key, Uid>,
    machines: HashMap<Uid, Machine>,
    /// Each of these is by the claim that is referred to.
    machine_users: Groups<Key, Uid>,
    pub(crate) mounts: Groups<Key, Uid>,
    clones: Groups<Key, Uid>,
    /// These two are by the VM's name.
    machine_names: Groups<Key, Uid>,
    state_claims: Groups<Key, Uid>,
}

impl Claim {
    /// The VM that it holds state for, or is about to.
    pub fn state_vm(&self) -> Option<Key> {
        let as_helper = self.helper.as_ref().and_then(|helper| match &helper.serves {
            Serves::State(vm) if helper.proven => Some(vm),
            _ => None,
        });
        Some((self.id.namespace.clone(), self.state_for.as_ref().or(as_helper)?.clone()))
    }

    fn cloning(&self) -> Option<Key> {
        self.clone_of.clone().filter(|_| !self.filled && self.deleting.is_none())
    }
}

impl DataVolume {
    fn cloning(&self) -> Option<Key> {
        self.source.clone().filter(|_| !self.ended).and_then(|(namespace, name)| Some((namespace, name?)))
    }
}

impl Disks {
    pub fn claim(&self, uid: Uid) -> Option<&Claim> {
        self.claims.get(&uid).map(Box::as_ref)
    }

    pub fn claim_named(&self, key: &Key) -> Option<&Claim> {
        self.claim(*self.claim_names.get(key)?)
    }

    pub fn claims_in<'a>(&'a self, namespace: &'a Name) -> impl Iterator<Item = &'a Claim> {
        let names = self.claim_names.range((namespace.clone(), Name::default())..);
        names.take_while(move |((held, _), _)| held == namespace).filter_map(|(_, uid)| self.claim(*uid))
    }

    pub fn terminating(&self) -> impl Iterator<Item = &Claim> {
        self.deleted_at.keys().filter_map(|uid| self.claim(*uid))
    }

    /// Sets or removes a claim. Like the next two, it returns the facts that have changed.
    pub(crate) fn set_claim(&mut self, uid: Uid, claim: Option<Claim>) -> Vec<Fact> {
        let mut facts = vec![Fact::Object(uid)];
        let old = self.claims.remove(&uid);
        for (claim, member) in
            old.as_deref().map(|old| (old, false)).into_iter().chain(claim.as_ref().map(|new| (new, true)))
        {
            facts.push(Fact::Claim(claim.key()));
            // A relist reports a claim's namesake before it reports the old one gone.
            if member {
                self.claim_names.insert(claim.key(), uid);
            } else if self.claim_names.get(&claim.key()) == Some(&uid) {
                self.claim_names.remove(&claim.key());
            }
            if let Some(vm) = claim.state_vm() {
                self.state_claims.set(vm.clone(), uid, member);
                // Whether the VM holds its other state claims depends on this one.
                let others = self.state_claims.of(&vm).filter_map(|uid| self.claims.get(uid));
                facts.extend(others.map(|other| Fact::Users(other.key())).chain([Fact::Vm(vm.clone())]));
            }
        }
        self.set_clone(uid, old.and_then(|old| old.cloning()), claim.as_ref().and_then(Claim::cloning), &mut facts);
        match &claim {
            Some(claim) if claim.deleting.is_some() => drop(self.deleted_at.entry(uid).or_insert(claim.id.version)),
            _ => drop(self.deleted_at.remove(&uid)),
        }
        self.claims.extend(claim.map(|claim| (uid, Box::new(claim))));
        facts
    }

    pub(crate) fn set_data_volume(&mut self, uid: Uid, new: Option<DataVolume>) -> Vec<Fact> {
        if self.data_volumes.get(&uid) == new.as_ref() {
            return Vec::new();
        }
        let old = self.data_volumes.remove(&uid);
        let keys = old.iter().chain(&new).map(|data_volume| Fact::DataVolume(data_volume.key.clone()));
        let mut facts: Vec<Fact> = keys.chain([Fact::Object(uid), Fact::Clones]).collect();
        // Whether its claim holds a source in another namespace, or is held itself, depends on it.
        let claims = old.iter().chain(&new).filter_map(|data_volume| self.claim_named(&data_volume.key));
        facts.extend(claims.flat_map(|claim| claim.cloning().into_iter().chain([claim.key()])).map(Fact::Users));
        self.set_clone(
            uid,
            old.as_ref().and_then(DataVolume::cloning),
            new.as_ref().and_then(DataVolume::cloning),
            &mut facts,
        );
        if let Some(old) = old.filter(|old| self.data_volume_names.get(&old.key) == Some(&uid)) {
            self.data_volume_names.remove(&old.key);
        }
        if let Some(new) = new {
            self.data_volume_names.insert(new.key.clone(), uid);
            self.data_volumes.insert(uid, new);
        }
        facts
    }

    fn set_clone(&mut self, uid: Uid, old: Option<Key>, new: Option<Key>, facts: &mut Vec<Fact>) {
        if old != new {
            for (source, member) in old.map(|old| (old, false)).into_iter().chain(new.map(|new| (new, true))) {
                self.clones.set(source.clone(), uid, member);
                facts.push(Fact::Users(source));
            }
        }
    }

    pub(crate) fn set_machine(&mut self, uid: Uid, new: Option<Machine>) -> Vec<Fact> {
        if self.machines.get(&uid) == new.as_ref() {
            return Vec::new();
        }
        let (old, mut facts) = (self.machines.remove(&uid), Vec::new());
        for (machine, member) in old.iter().map(|old| (old, false)).chain(new.iter().map(|new| (new, true))) {
            self.machine_names.set(machine.key.clone(), uid, member);
            let state =
                self.state_claims.of(&machine.key).filter_map(|uid| self.claims.get(uid)).map(|claim| claim.key());
            facts.extend(state.map(Fact::Users));
            for name in &machine.claims {
                let key = (machine.key.0.clone(), name.clone());
                self.machine_users.set(key.clone(), uid, member);
                facts.push(Fact::Users(key));
            }
        }
        self.machines.extend(new.map(|new| (uid, new)));
        facts
    }

    /// The VM of this name, not its VMI.
    pub(crate) fn vm_named(&self, key: &Key) -> Option<&Machine> {
        self.machine_names.of(key).filter_map(|uid| self.machines.get(uid)).find(|machine| !machine.running)
    }

    /// The sources of the clones that a namespace has under way.
    pub(crate) fn cloned_from(&self, namespace: &Name) -> impl Iterator<Item = Key> {
        self.data_volumes
            .values()
            .filter(move |data_volume| data_volume.key.0 == *namespace)
            .filter_map(DataVolume::cloning)
    }
}

/// A pod as the engine has it.
#[derive(Clone, Copy)]
pub struct PodState<'a> {
    pub pod: &'a Pod,
    pub admitted: bool,
    pub over: bool,
    /// The version at which it was first seen.
    pub first_seen: Version,
}

/// What the rules need to know beyond the index.
pub trait Surroundings {
    fn pod_state(&self, uid: Uid) -> Option<PodState<'_>>;
    fn wall(&self) -> crate::Time;
    fn is_terminating(&self, namespace: &str) -> bool;
    fn is_migrating(&self, vm: &Key) -> bool;
    /// What the claim of this name does for free, if it exists or has been promised on those terms.
    fn free_helper(&self, claim: &Key) -> Option<&Serves>;
    fn ledger(&self) -> &crate::ledger::Ledger;
}

/// Looks things up, and notes what it looked up.
pub struct Reader<'a> {
    disks: &'a Disks,
    around: &'a dyn Surroundings,
    read: RefCell<BTreeSet<Fact>>,
}

impl<'a> Reader<'a> {
    pub fn new(disks: &'a Disks, around: &'a dyn Surroundings) -> Self {
        Self { disks, around, read: RefCell::new([Fact::Rules].into()) }
    }

    pub fn into_facts(self) -> BTreeSet<Fact> {
        self.read.into_inner()
    }

    pub fn note(&self, fact: Fact) {
        self.read.borrow_mut().insert(fact);
    }

    fn claim_named(&self, key: &Key) -> Option<&'a Claim> {
        self.note(Fact::Claim(key.clone()));
        self.disks.claim_named(key)
    }

    fn claim(&self, uid: Uid) -> Option<&'a Claim> {
        self.note(Fact::Object(uid));
        self.disks.claim(uid)
    }

    fn data_volume_named(&self, key: &Key) -> Option<&'a DataVolume> {
        self.note(Fact::DataVolume(key.clone()));
        self.disks.data_volumes.get(self.disks.data_volume_names.get(key)?)
    }

    fn machines_using(&self, claim: &Key) -> impl Iterator<Item = &'a Machine> + use<'a> {
        self.note(Fact::Users(claim.clone()));
        let disks = self.disks;
        disks.machine_users.of(claim).filter_map(|uid| disks.machines.get(uid))
    }

    fn pods_using(&self, claim: &Key) -> impl Iterator<Item = PodState<'a>> + use<'a> {
        self.note(Fact::Users(claim.clone()));
        let around = self.around;
        self.disks.mounts.of(claim).filter_map(move |uid| around.pod_state(*uid))
    }
}
