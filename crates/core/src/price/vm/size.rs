//! The size of a launcher: what it reserves beyond its guest, how it grows with that guest, and what it may inherit.

use super::bound::{all_memory, slack};
use super::overhead::by_size;
use crate::object::pod::{Launcher, Pod, Size, Standing};
use crate::object::vm::{Guest, KubeVirt, Vmi};
use crate::{Amount, Resource, Usage};

/// The ephemeral storage that KubeVirt adds to the `compute` container.
const OWN_EPHEMERAL: Amount = Amount::units(50_000_000);

/// What `amount` gains when the figure that it follows goes from one value to the other.
fn in_proportion(amount: Amount, from: Amount, to: Amount) -> Amount {
    let millis = |amount: Amount| amount.times(1000).bounded().ceil();
    amount.times(millis(to.excess_over(from))).part(usize::try_from(millis(from)).unwrap_or(1).max(1)).bounded()
}

impl Size {
    /// The size that a launcher is priced at.
    pub fn of(pod: &Pod, launcher: &Launcher) -> Self {
        match launcher.inherited.as_ref().filter(|_| launcher.standing == Standing::Proven) {
            Some(inherited) => inherited.size.clone(),
            None => Self::real(pod, launcher),
        }
    }

    pub fn real(pod: &Pod, launcher: &Launcher) -> Self {
        Self { whole: pod.plain.clone(), compute: launcher.compute.clone().unwrap_or_else(|| pod.plain.clone()) }
    }

    /// For each resource in which it passes the bound for `guest`: all that it reserves, less KubeVirt's own overhead.
    pub(super) fn reserved(&self, support: &Usage, vmi: &Vmi, guest: Guest, kubevirt: Option<&KubeVirt>) -> Usage {
        let own = Usage::from([
            (Resource::CPU, Amount::units(vmi.features.emulator_thread.into())),
            (Resource::MEMORY, vmi.overhead(kubevirt)),
            (Resource::EPHEMERAL, OWN_EPHEMERAL),
            (Resource::EPHEMERAL_LIMIT, OWN_EPHEMERAL),
        ]);
        // Whoever injects a container can give it one of KubeVirt's names.
        let (own, bound) = (own.plus(&support.smaller(&slack())), vmi.bound(guest, kubevirt));
        let asked = [Resource::CPU, Resource::EPHEMERAL, Resource::EPHEMERAL_LIMIT]
            .map(|name| (self.whole.get(&name), name))
            .into_iter()
            .chain([(all_memory(&self.whole), Resource::MEMORY)]);
        let beyond = asked.filter(|(amount, name)| *amount > bound.get(name));
        beyond.map(|(amount, name)| (name.clone(), amount.excess_over(own.get(&name)))).collect()
    }

    /// A forecast of the launcher that KubeVirt will make once the guest has grown, and of its added overhead.
    pub(super) fn grown(&self, vmi: &Vmi, from: Guest, to: Guest) -> (Self, Amount) {
        let (memory, requested) = (to.memory.excess_over(from.memory), vmi.resources.get(&Resource::MEMORY));
        let overhead =
            by_size(to.cpu.ceil(), requested).excess_over(by_size(from.cpu.ceil(), requested.excess_over(memory)));
        let in_hugepages = self.compute.iter().any(|(name, _)| name.is_hugepages());
        let added = self.compute.map(|name, amount| {
            let stated = vmi.resources.get(name);
            match name {
                _ if name.is_hugepages() => memory,
                // The emulator's and the I/O threads' own CPUs stay as they are.
                cpu if [Resource::CPU, Resource::CPU_LIMIT].contains(cpu) && vmi.features.dedicated_cpus => {
                    to.cpu.excess_over(from.cpu)
                }
                cpu if [Resource::CPU, Resource::CPU_LIMIT].contains(cpu) && stated.is_zero() => {
                    in_proportion(amount, from.cpu, to.cpu)
                }
                cpu if [Resource::CPU, Resource::CPU_LIMIT].contains(cpu) => stated.excess_over(amount),
                other if ![Resource::MEMORY, Resource::MEMORY_LIMIT].contains(other) => Amount::ZERO,
                _ if in_hugepages => overhead,
                _ => memory.max(stated.excess_over(amount)) + overhead,
            }
        });
        (Self { whole: self.whole.plus(&added), compute: self.compute.plus(&added) }, overhead)
    }

    /// Whether it covers what the VMI requests.
    pub(super) fn holds(&self, vmi: &Vmi) -> bool {
        let asked = |name| vmi.resources.get(&name);
        asked(Resource::CPU) <= self.compute.get(&Resource::CPU)
            && asked(Resource::MEMORY) <= all_memory(&self.compute)
            && asked(Resource::EPHEMERAL) <= self.compute.get(&Resource::EPHEMERAL)
    }

    /// Whether it was made for the guest that `target` is for. A launcher that was waiting when its VM grew is marked
    /// with the new size, and only its requests tell.
    pub(super) fn is_for_same_guest(&self, target: &Self, vmi: &Vmi) -> bool {
        let cpu = |size: &Self| size.compute.get(&Resource::CPU);
        let has_memory =
            !vmi.resources.get(&Resource::MEMORY).is_zero() || vmi.guest_memory <= Some(all_memory(&self.compute));
        let has_cpus = cpu(target) <= cpu(self) + slack().get(&Resource::CPU);
        self.holds(vmi) && (vmi.accepted.is_none() || (has_memory && has_cpus))
    }

    /// A target's size, without the rises over `paid` that the VM's owner did not ask for.
    ///
    /// For the same guest, only KubeVirt's settings make `compute` larger, if `paid` is a real launcher's size. The
    /// owner can have sidecars injected, so other containers may rise by the slack alone, in all migrations together.
    pub(super) fn capped_at(&self, paid: &Self, paid_is_real: bool) -> Self {
        let cap = |real: &Usage, paid: &Usage, any_rise: bool| {
            let slack = slack();
            real.map(|name, amount| {
                let is_kubevirts = !name.is_device() || name.as_str().starts_with("requests.devices.kubevirt.io/");
                let forgiven = is_kubevirts && (any_rise || amount <= paid.get(name) + slack.get(name));
                if forgiven { amount.min(paid.get(name)) } else { amount }
            })
        };
        let others = |size: &Self| size.whole.excess_over(&size.compute);
        let compute = cap(&self.compute, &paid.compute, paid_is_real);
        Self { whole: compute.plus(&cap(&others(self), &others(paid), false)), compute }
    }
}
