//! How large a VMI's launcher can be if KubeVirt made it.

use crate::object::vm::{Guest, KubeVirt, Vmi};
use crate::{Amount, Resource, Usage};

impl Vmi {
    /// The memory that a launcher holds beyond what this VMI requests. No true overhead is larger.
    pub(super) fn headroom(&self, launcher: &Usage) -> Amount {
        all_memory(launcher).excess_over(self.resources.get(&Resource::MEMORY))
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
        Usage::from([(Resource::CPU, guest.cpu + emulator), (Resource::MEMORY, memory)]).plus(&slack())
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

/// What the containers beside `compute` ask for at most in an ordinary launcher.
pub(super) fn slack() -> Usage {
    let (cpu, memory, ephemeral) = (Amount::millis(250), Amount::mebibytes(512), Amount::mebibytes(1024));
    Usage::from([
        (Resource::CPU, cpu),
        (Resource::CPU_LIMIT, cpu),
        (Resource::MEMORY, memory),
        (Resource::MEMORY_LIMIT, memory),
        (Resource::EPHEMERAL, ephemeral),
        (Resource::EPHEMERAL_LIMIT, ephemeral),
    ])
}

/// Requested memory, in pages of any size.
pub(super) fn all_memory(usage: &Usage) -> Amount {
    usage.iter().filter(|(name, _)| **name == Resource::MEMORY || name.is_hugepages()).map(|(_, amount)| amount).sum()
}
