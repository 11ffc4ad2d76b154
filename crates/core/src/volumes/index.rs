//! Claims and all that refers to them, indexed so that no question needs a scan.

use super::fact::Fact;
use super::settings::Policy;
use super::storage::catalog::{Catalog, CdiConfig, Class, Profile, Volume};
use super::storage::nodes::{Nodes, replace};
use crate::multimap::Multimap;
use crate::object::claim::{Claim, DataVolume, Key, Machine, Serves};
use crate::object::pod::Pod;
use crate::selector::Labels;
use crate::{Name, Uid, Version};
use std::collections::{BTreeMap, HashMap};

#[derive(Clone, Debug, Default)]
pub struct Volumes {
    pub policy: Policy,
    pub catalog: Catalog,
    pub nodes: Nodes,

    claims: HashMap<Uid, Box<Claim>>,
    /// In order, so that a namespace's claims stand together.
    claim_names: BTreeMap<Key, Uid>,
    /// The version at which each Terminating claim was first seen so.
    pub(super) deleted_at: HashMap<Uid, Version>,
    pub(super) data_volumes: HashMap<Uid, DataVolume>,
    pub(super) data_volume_names: HashMap<Key, Uid>,
    pub(super) machines: HashMap<Uid, Machine>,
    /// Each of these is by the claim that is referred to.
    pub(super) machine_users: Multimap<Key, Uid>,
    pub(super) mounts: Multimap<Key, Uid>,
    pub(super) clones: Multimap<Key, Uid>,
    /// These two are by the VM's name.
    pub(super) machine_names: Multimap<Key, Uid>,
    pub(super) state_claims: Multimap<Key, Uid>,
    /// The volumes whose claims `tollgate rescue` is making anew, by those claims' namespace.
    rescues: Multimap<Name, Uid>,
}

/// A change to something that bears on claims. `None` says that the object has gone.
#[derive(Clone, Debug)]
pub enum VolumesChange {
    Policy(Policy),
    DataVolume(Uid, Option<DataVolume>),
    Machine(Uid, Option<Machine>),
    Volume(Name, Option<Volume>),
    Class(Name, Option<Class>),
    Profile(Name, Option<Profile>),
    CdiConfig(Option<CdiConfig>),
    Node(Name, Option<Labels>),
    NodeLimits(Name, Option<BTreeMap<Name, usize>>),
}

/// What a change has touched.
#[derive(Debug, Default)]
pub(crate) struct VolumesEffects {
    pub facts: Vec<Fact>,
    /// Each claim whose rescue has ended or begun, with whether it is under way now.
    pub rescues: Vec<(Box<Claim>, bool)>,
    /// The mode of protection has changed.
    pub protection: bool,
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

    pub(super) fn cloning(&self) -> Option<Key> {
        self.clone_of.clone().filter(|_| !self.filled && self.deleting.is_none())
    }
}

impl DataVolume {
    pub(super) fn cloning(&self) -> Option<Key> {
        self.source.clone().filter(|_| !self.ended).and_then(|(namespace, name)| Some((namespace, name?)))
    }
}

impl Volumes {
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

    pub fn is_rescuing(&self, namespace: &str) -> bool {
        self.rescues.of(&namespace.into()).next().is_some()
    }

    pub(crate) fn apply(&mut self, change: VolumesChange) -> VolumesEffects {
        let mut effects = VolumesEffects::default();
        let rules = |changed: bool| Vec::from_iter(changed.then_some(Fact::Rules));
        effects.facts = match change {
            VolumesChange::Policy(policy) => {
                effects.protection = policy.protection != self.policy.protection;
                self.catalog.overrides.clone_from(&policy.overrides);
                rules(std::mem::replace(&mut self.policy, policy) != self.policy)
            }
            VolumesChange::DataVolume(uid, data_volume) => self.set_data_volume(uid, data_volume),
            VolumesChange::Machine(uid, machine) => self.set_machine(uid, machine),
            VolumesChange::Volume(name, volume) => self.set_volume(name, volume, &mut effects.rescues),
            VolumesChange::Class(name, class) => {
                let before = self.catalog.classes.remove(&name);
                let changed = before != class;
                self.catalog.classes.extend(class.map(|class| (name, class)));
                rules(changed)
            }
            VolumesChange::Profile(name, profile) => rules(replace(&mut self.catalog.profiles, &name, profile)),
            VolumesChange::CdiConfig(cdi) => rules(std::mem::replace(&mut self.catalog.cdi, cdi) != self.catalog.cdi),
            VolumesChange::Node(name, labels) => rules(self.nodes.set_node(&name, labels)),
            VolumesChange::NodeLimits(name, limits) => rules(self.nodes.set_limits(&name, limits)),
        };
        effects
    }

    fn set_volume(&mut self, name: Name, volume: Option<Volume>, rescues: &mut Vec<(Box<Claim>, bool)>) -> Vec<Fact> {
        for (volume, under_way) in [(self.catalog.volume(&name), false), (volume.as_ref(), true)] {
            let Some(claim) = volume.and_then(|volume| volume.rescue.clone()) else { continue };
            self.rescues.set(claim.id.namespace.clone(), claim.id.uid, under_way);
            rescues.push((claim, under_way));
        }
        let bound = volume.as_ref().and_then(|volume| volume.claim.clone()).map(Fact::Claim);
        self.catalog.set_volume(&name, volume);
        bound.into_iter().chain([Fact::Volume(name)]).collect()
    }

    /// Files a pod under the claims that it names, or takes it out.
    pub(crate) fn set_mounts(&mut self, pod: &Pod, member: bool) {
        for key in pod.claim_keys() {
            self.mounts.set(key, pod.id.uid, member);
        }
    }

    pub(crate) fn mounted_by(&self, claim: &Key) -> impl Iterator<Item = Uid> + use<'_> {
        self.mounts.of(claim).copied()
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

    fn set_data_volume(&mut self, uid: Uid, new: Option<DataVolume>) -> Vec<Fact> {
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

    fn set_machine(&mut self, uid: Uid, new: Option<Machine>) -> Vec<Fact> {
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
