//! What the engine keeps of a VM: its size as its owner asked for it, and its migrations.

use crate::ids::ObjectRef;
use crate::{Amount, Name, Resource, Uid, Usage};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Guest {
    pub cpu: Amount,
    pub memory: Amount,
    /// What KubeVirt adds to the launcher's memory, where known.
    pub overhead: Option<Amount>,
}

impl Guest {
    /// Grown to `other` where that is larger.
    pub fn at_least(self, other: Guest) -> Guest {
        Guest {
            cpu: self.cpu.max(other.cpu),
            memory: self.memory.max(other.memory),
            overhead: self.overhead.or(other.overhead),
        }
    }

    pub fn within(self, other: Guest) -> bool {
        self.cpu <= other.cpu && self.memory <= other.memory
    }

    /// A stand-in for a VMI that cannot be read: one that would fill the launcher.
    pub fn filling(launcher: &Usage) -> Guest {
        let cpu = Amount::units(launcher.get(&Resource::CPU).ceil().max(1));
        Guest { cpu, memory: launcher.get(&Resource::MEMORY), overhead: None }
    }
}

/// What a launcher is marked with at its release, so that its price outlasts its VMI and any restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub guest: Guest,
    /// It had a proof then, so if it has none now it has lost it.
    pub proven: bool,
}

/// The figures in a VMI's `status`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reported {
    pub cpu: Option<Amount>,
    pub memory: Option<Amount>,
    pub overhead: Option<Amount>,
}

/// What the engine keeps of a VirtualMachineInstance.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Vmi {
    /// The product of `spec.domain.cpu`, if it has any count.
    pub topology: Option<Amount>,
    pub guest_memory: Option<Amount>,
    /// `spec.domain.resources`, under quota names.
    pub resources: Usage,
    pub features: Features,
    pub status: Reported,
    pub node: Option<Name>,
    /// It is as it was created, so `status` may be its creator's invention. The engine keeps this from the
    /// first version that it saw, where it says that the VMI's whole life is known.
    pub as_created: bool,
    /// It carries, or has carried, the overhead annotation itself, and KubeVirt copies annotations to the launcher.
    pub sets_overhead_annotation: bool,
    /// The migration that its status says is under way.
    pub migration: Option<Uid>,
    /// The largest size that Tollgate has let it grow to.
    pub accepted: Option<Guest>,
    /// The room that a growth lacked when it was refused.
    pub deferred: Option<Usage>,
}

impl Vmi {
    pub(crate) fn first_of(&self, resources: [Resource; 2]) -> Option<Amount> {
        resources.iter().map(|resource| self.resources.get(resource)).find(|amount| !amount.is_zero())
    }

    /// The size in `spec`. `launcher` supplies the memory of a VMI that states none.
    pub fn wanted(&self, launcher: &Usage) -> Guest {
        let memory = self.guest_memory.or_else(|| self.first_of([Resource::MEMORY, Resource::MEMORY_LIMIT]));
        Guest {
            cpu: self.topology.or_else(|| self.first_of([Resource::CPU, Resource::CPU_LIMIT])).unwrap_or(Amount::ONE),
            memory: memory.unwrap_or_else(|| launcher.get(&Resource::MEMORY)),
            overhead: None,
        }
    }

    /// Whether it asks for the quality of service Guaranteed.
    pub fn is_guaranteed(&self) -> bool {
        let [cpu, cpu_limit, memory, memory_limit] =
            [Resource::CPU, Resource::CPU_LIMIT, Resource::MEMORY, Resource::MEMORY_LIMIT]
                .map(|it| self.resources.get(&it));
        // A memory limit with no request becomes the launcher's request too.
        !cpu.is_zero() && cpu == cpu_limit && !memory_limit.is_zero() && (memory.is_zero() || memory == memory_limit)
    }

    /// Whether its guest, or what it asks for the guest, is larger than `before` in CPU or memory.
    pub fn has_grown(&self, before: &Self) -> bool {
        let [now, was] = [self, before].map(|vmi| vmi.wanted(&Usage::default()));
        let stated = [Resource::CPU, Resource::MEMORY, Resource::CPU_LIMIT, Resource::MEMORY_LIMIT];
        !now.within(was) || stated.iter().any(|name| self.resources.get(name) > before.resources.get(name))
    }
}

/// The parts of a VMI's spec that cost memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Features {
    pub headless: bool,
    pub arm64: bool,
    /// Host devices, GPUs or SR-IOV.
    pub passthrough: bool,
    pub downward_metrics: bool,
    pub exec_probes: u8,
    pub encrypted_memory: bool,
    pub tpm: bool,
    pub dedicated_cpus: bool,
    /// The emulator has a dedicated CPU too.
    pub emulator_thread: bool,
    pub binding_plugins: BTreeSet<Name>,
}

/// The settings of the KubeVirt resource that bear on overhead.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KubeVirt {
    pub ratio: Option<Amount>,
    pub binding_memory: BTreeMap<Name, Amount>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Migration {
    pub namespace: Name,
    pub vmi_name: Name,
    pub ended: bool,
}

/// A VMI as an update would leave it, under its old version.
#[derive(Clone, Debug)]
pub struct Growth {
    pub id: ObjectRef,
    pub vmi: Vmi,
}
