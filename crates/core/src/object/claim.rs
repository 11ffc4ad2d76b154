//! What the engine keeps of volume claims, and of the objects that use them.

use super::scopes::Scopes;
use super::storage::Draft;
use crate::ids::ObjectRef;
use crate::selector::Selector;
use crate::{Amount, Name, Resource, Time, Uid, Usage};
use std::collections::BTreeSet;

/// A namespace, and a name in it.
pub type Key = (Name, Name);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claim {
    pub id: ObjectRef,
    pub created: Time,
    pub scopes: Scopes,
    pub class: Option<Name>,
    /// What native quota would charge in bytes.
    pub size: Amount,
    /// The size of its volume, which a driver may have rounded up.
    pub capacity: Amount,
    pub phase: Phase,
    pub volume: Option<Name>,
    pub controller: Option<Controller>,
    pub helper: Option<Helper>,
    /// CDI says that it has been written in full.
    pub filled: bool,
    /// The claim that it is a clone of.
    pub clone_of: Option<Key>,
    /// Where its populator finds its source, if in another namespace.
    pub source_namespace: Option<Name>,
    /// The VM whose TPM and EFI state it holds.
    pub state_for: Option<Name>,
    /// The VM that KubeVirt made its DataVolume for. A restore from a backup copies this.
    pub made_for: Option<Uid>,
    /// When its deletion began.
    pub deleting: Option<Time>,
    /// It has our finalizer.
    pub protected: bool,
    /// When CDI or KubeVirt last asked to delete it.
    pub dismissed: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Pending,
    Bound,
    /// Its volume has gone to another claim.
    Lost,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Controller {
    Pod(Uid),
    Claim(Uid),
    DataVolume(Name, Uid),
    Vm(Uid),
}

/// A claim whose name or owner says that it only serves another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Helper {
    pub serves: Serves,
    pub proven: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Serves {
    /// Is filled in place of the claim with this uid.
    Prime(Uid),
    /// The same for a clone, in the source's namespace.
    Tmp(Uid),
    /// A snapshot restored for cloning into the claim with this uid.
    TmpSource(Uid),
    /// The same, for the DataVolume with this uid.
    SnapshotSource(Uid),
    /// Working space for the pod with this uid.
    Scratch(Uid),
    /// State for a migration target of the VM with this name.
    State(Name),
}

impl Claim {
    pub fn key(&self) -> Key {
        (self.id.namespace.clone(), self.id.name.clone())
    }

    pub fn price(&self) -> Usage {
        price(self.class.as_deref(), self.size)
    }
}

/// What native quota charges for a claim.
pub fn price(class: Option<&str>, size: Amount) -> Usage {
    let overall = [(Resource::CLAIMS, Amount::ONE), (Resource::STORAGE, size.whole().bounded())];
    let by_class = class
        .filter(|class| !class.is_empty())
        .map(|class| overall.clone().map(|(resource, amount)| (resource.of_class(class), amount)));
    overall.into_iter().chain(by_class.into_iter().flatten()).collect()
}

/// A pod that looks like one of CDI's, or like the one with which KubeVirt recovers from a broken migration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Worker {
    pub task: Task,
    pub proven: bool,
    /// It is marked as having been let in free.
    pub waived: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Task {
    /// Writes or prepares the claim that it mounts, which may also own it.
    Write { claim: Name, owner: Option<Uid> },
    /// Reads `source` for a clone into `into`, after whose uid it is named.
    Send { source: Name, into: Key, uid: Uid },
    /// Measures `source` for a DataVolume.
    Measure { source: Name, data_volume: Key, uid: Uid },
    /// Reads a VM's state claim, to learn which side of a broken migration holds the state.
    Recover { state: Name },
}

/// A pod's claims. Pods that have none have none of this either.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodVolumes {
    pub claims: Vec<Name>,
    pub ephemeral: Vec<Ephemeral>,
    pub scheduled: bool,
    /// Deleted with no grace left, so the node has let go of its volumes.
    pub shut_down: bool,
    /// The nodes that it may run on: those that match any of these. Empty if that cannot be told.
    pub placement: Vec<Selector>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ephemeral {
    pub name: Name,
    pub template: Draft,
    pub scopes: Scopes,
    pub volume: Option<Name>,
    /// The template asks to be rendered.
    pub rendered: bool,
}

/// A VM or VMI, as a user of claims.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Machine {
    pub key: Key,
    pub uid: Uid,
    pub created: Time,
    /// A VMI that has not finished, not a VM.
    pub running: bool,
    pub deleting: bool,
    pub claims: BTreeSet<Name>,
    /// Those of its claims that KubeVirt makes for it.
    pub templates: BTreeSet<Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DataVolume {
    pub key: Key,
    pub uid: Uid,
    /// The VM that owns it.
    pub vm: Option<Uid>,
    /// Why it could not be read.
    pub malformed: Option<String>,
    /// The namespace that it clones from, with the claim's name if it gives one.
    pub source: Option<(Name, Option<Name>)>,
    /// It names a DataSource, which may lead to any namespace.
    pub indirect: bool,
    /// The storage class that it asks for.
    pub class: Option<Name>,
    /// It has succeeded or failed, or is being deleted.
    pub ended: bool,
}

impl PodVolumes {
    /// The name of each claim that the pod would use, with the volume if it is an ephemeral one.
    pub fn names<'a>(&'a self, pod: &'a str) -> impl Iterator<Item = (Name, Option<&'a Ephemeral>)> {
        let ephemeral =
            self.ephemeral.iter().map(move |volume| (smol_str::format_smolstr!("{pod}-{}", volume.name), Some(volume)));
        self.claims.iter().map(|name| (name.clone(), None)).chain(ephemeral)
    }
}
