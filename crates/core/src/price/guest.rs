//! A VM's size, as its owner asked for it.

use super::overhead::{Features, KubeVirt};
use crate::{Amount, Name, Resource, Usage};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guest {
    pub cpu: Amount,
    pub memory: Amount,
    /// What KubeVirt adds to the launcher's memory, where known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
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

    /// A stand-in for a VMI that cannot be read: one that would fill the launcher.
    pub fn filling(launcher: &Usage) -> Guest {
        let cpu = Amount::units(launcher.get(&Resource::CPU).ceil().max(1));
        Guest { cpu, memory: launcher.get(&Resource::MEMORY), overhead: None }
    }
}

/// What a launcher is marked with at its release, so that its price outlasts its VMI and any restart.
/// A stored format: only add to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    #[serde(flatten)]
    pub guest: Guest,
    /// It had a proof then, so if it has none now it has lost it.
    #[serde(default)]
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

    /// The memory that a launcher holds beyond what this VMI requests. No true overhead is larger.
    pub(super) fn headroom(&self, launcher: &Usage) -> Amount {
        let memory = launcher.iter().filter(|(resource, _)| **resource == Resource::MEMORY || resource.is_hugepages());
        memory.map(|(_, amount)| amount).sum::<Amount>().excess_over(self.resources.get(&Resource::MEMORY))
    }

    /// The vCPUs that KubeVirt allows overhead for. Unlike the guest size, this prefers the limit.
    pub(super) fn threads(&self) -> i64 {
        self.topology.or_else(|| self.first_of([Resource::CPU_LIMIT, Resource::CPU])).map_or(1, Amount::ceil).max(1)
    }

    /// Whether a pod that asks for `plain` is no larger than a real launcher of `guest` would be.
    pub fn could_launch(&self, guest: Guest, plain: &Usage, kubevirt: Option<&KubeVirt>) -> bool {
        let asked = |resource| self.resources.get(&resource);
        // KubeVirt's helper containers, and up to two cores for an isolated emulator thread.
        let spare_cpu = Amount::millis(if self.features.dedicated_cpus { 2250 } else { 250 });
        let spare_memory = kubevirt.unwrap_or(&KubeVirt::default()).overhead(self) + Amount::mebibytes(512);
        plain.get(&Resource::CPU) <= guest.cpu.max(asked(Resource::CPU)) + spare_cpu
            && plain.get(&Resource::MEMORY) <= guest.memory.max(asked(Resource::MEMORY)) + spare_memory
            && plain.get(&Resource::EPHEMERAL) <= asked(Resource::EPHEMERAL) + Amount::mebibytes(1024)
    }
}
