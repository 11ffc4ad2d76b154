//! Reads the index for a rule, and notes each fact that the rule looked at. The rule is then run again exactly when one
//! of those facts changes.

use super::fact::Fact;
use super::index::Volumes;
use crate::limits::Limits;
use crate::object::claim::{Claim, DataVolume, Key, Machine, Serves};
use crate::object::pod::Pod;
use crate::{Uid, Version};
use std::cell::RefCell;
use std::collections::BTreeSet;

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

    fn is_migrating(&self, vm: &Key) -> bool;
    /// What the claim of this name does for free, if it exists or has been reserved on those terms.
    fn free_helper(&self, claim: &Key) -> Option<&Serves>;
    fn limits(&self) -> &Limits;
}

/// Looks things up, and notes what it looked up.
pub struct Reader<'a> {
    pub(crate) volumes: &'a Volumes,
    pub(super) around: &'a dyn Surroundings,
    read: RefCell<BTreeSet<Fact>>,
}

impl<'a> Reader<'a> {
    pub fn new(volumes: &'a Volumes, around: &'a dyn Surroundings) -> Self {
        Self { volumes, around, read: RefCell::new([Fact::Rules].into()) }
    }

    pub fn into_facts(self) -> BTreeSet<Fact> {
        self.read.into_inner()
    }

    pub fn note(&self, fact: Fact) {
        self.read.borrow_mut().insert(fact);
    }

    pub(super) fn claim_named(&self, key: &Key) -> Option<&'a Claim> {
        self.note(Fact::Claim(key.clone()));
        self.volumes.claim_named(key)
    }

    pub(super) fn claim(&self, uid: Uid) -> Option<&'a Claim> {
        self.note(Fact::Object(uid));
        self.volumes.claim(uid)
    }

    pub(super) fn data_volume_named(&self, key: &Key) -> Option<&'a DataVolume> {
        self.note(Fact::DataVolume(key.clone()));
        self.volumes.data_volumes.get(self.volumes.data_volume_names.get(key)?)
    }

    pub(super) fn machines_using(&self, claim: &Key) -> impl Iterator<Item = &'a Machine> + use<'a> {
        self.note(Fact::Users(claim.clone()));
        let volumes = self.volumes;
        volumes.machine_users.of(claim).filter_map(|uid| volumes.machines.get(uid))
    }

    pub(super) fn pods_using(&self, claim: &Key) -> impl Iterator<Item = PodState<'a>> + use<'a> {
        self.note(Fact::Users(claim.clone()));
        let around = self.around;
        self.volumes.mounts.of(claim).filter_map(move |uid| around.pod_state(*uid))
    }
}
