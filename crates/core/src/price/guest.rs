//! A VM's size, as its owner asked for it.

use super::overhead::{Features, KubeVirt};
use crate::{Amount, Name, Resource, Uid, Usage};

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
    fn first_of(&self, resources: [Resource; 2]) -> Option<Amount> {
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

    /// Whether its guest, or what it asks for the guest, is larger than `before` in CPU or memory.
    pub fn has_grown(&self, before: &Self) -> bool {
        let [now, was] = [self, before].map(|vmi| vmi.wanted(&Usage::default()));
        let stated = [Resource::CPU, Resource::MEMORY, Resource::CPU_LIMIT, Resource::MEMORY_LIMIT];
        !now.within(was) || stated.iter().any(|name| self.resources.get(name) > before.resources.get(name))
    }

    /// The memory that a launcher holds beyond what this VMI requests. No true overhead is larger.
    pub(super) fn headroom(&self, launcher: &Usage) -> Amount {
        super::size::all_memory(launcher).excess_over(self.resources.get(&Resource::MEMORY))
    }

    /// The vCPUs that KubeVirt allows overhead for. Unlike the guest size, this prefers the limit.
    pub(super) fn threads(&self) -> i64 {
        self.topology.or_else(|| self.first_of([Resource::CPU_LIMIT, Resource::CPU])).map_or(1, Amount::ceil).max(1)
    }

    /// What a real launcher of `guest` asks for at most.
    pub(super) fn bound(&self, guest: Guest, kubevirt: Option<&KubeVirt>) -> Usage {
        // Up to two cores for an isolated emulator thread.
        let emulator = Amount::units(if self.features.dedicated_cpus { 2 } else { 0 });
        let memory = guest.memory + self.overhead(kubevirt);
        Usage::from([(Resource::CPU, guest.cpu + emulator), (Resource::MEMORY, memory)]).plus(&super::size::slack())
    }

    /// By KubeVirt's formula. The figure that a launcher reports includes what the VM's owner added.
    pub(super) fn overhead(&self, kubevirt: Option<&KubeVirt>) -> Amount {
        kubevirt.unwrap_or(&KubeVirt::default()).overhead(self)
    }

    /// Whether a pod that asks for `plain` is no larger than this VMI's launcher would be at the size `guest`.
    pub fn could_launch(&self, guest: Guest, plain: &Usage, kubevirt: Option<&KubeVirt>) -> bool {
        let asked = |resource| self.resources.get(&resource);
        let guest =
            guest.at_least(Guest { cpu: asked(Resource::CPU), memory: asked(Resource::MEMORY), overhead: None });
        let bound = self.bound(guest, kubevirt).plus(&self.resources.only(|name| *name == Resource::EPHEMERAL));
        [Resource::CPU, Resource::MEMORY, Resource::EPHEMERAL].iter().all(|name| plain.get(name) <= bound.get(name))
    }
}
