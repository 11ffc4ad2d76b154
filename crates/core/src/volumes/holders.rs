//! Who holds a claim. Always derived from the objects, never stored.

use super::checks::Resolved;
use super::reader::{PodState, Reader};
use crate::object::claim::{Claim, Controller, DataVolume, Machine, Task};
use crate::object::pod::Gate;
use crate::{Name, Time, Uid};
use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

/// A delete by CDI or KubeVirt is noted just before it happens. An older note is from one that failed.
const DISMISSAL_VALID: Duration = Duration::from_secs(60);

/// How long the garbage collector may take to delete the disks of a VM that has been made anew.
const COLLECTED_WITHIN: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    Vm(Name),
    Vmi(Name),
    Pod(Name),
    WaitingPod(Name),
    /// The claim or DataVolume being filled from it, unnamed if that is in another namespace.
    Clone(Option<Name>),
    /// A pod that goes when the claim does, or the other way round. To wait for it would be to wait for ever.
    OwnPod(Name),
}

impl Holder {
    /// Whether a delete is postponed or refused for its sake.
    pub fn binds(&self) -> bool {
        !matches!(self, Self::OwnPod(_))
    }

    /// Whether only our finalizer keeps the claim for it. Kubernetes' own does that for a pod with a node.
    pub fn needs_finalizer(&self) -> bool {
        !matches!(self, Self::Pod(_) | Self::OwnPod(_))
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Vm(name) => write!(f, "VirtualMachine {name}"),
            Self::Vmi(name) => write!(f, "VirtualMachineInstance {name}"),
            Self::Pod(name) | Self::OwnPod(name) => write!(f, "pod {name}"),
            Self::WaitingPod(name) => write!(f, "pod {name} (waiting at the quota gate)"),
            Self::Clone(Some(name)) => write!(f, "the clone into {name}"),
            Self::Clone(None) => f.write_str("a clone into another namespace"),
        }
    }
}

impl Claim {
    /// CDI's temporary claims are never held.
    pub fn can_be_held(&self) -> bool {
        self.state_for.is_some() || self.helper.is_none()
    }

    /// Whether CDI or KubeVirt began its deletion, or has asked for it since.
    pub fn is_dismissed(&self) -> bool {
        self.deleting.zip(self.dismissed).is_some_and(|(deleting, noted)| deleting.since(noted) <= DISMISSAL_VALID)
    }

    /// Whether a delete at this time is taken for CDI's or KubeVirt's.
    pub fn is_dismissed_at(&self, time: Time) -> bool {
        self.dismissed.is_some_and(|noted| time.since(noted).max(noted.since(time)) <= DISMISSAL_VALID)
    }
}

impl Reader<'_> {
    pub fn holders(&self, claim: &Claim) -> BTreeSet<Holder> {
        if self.around.limits().is_terminating(&claim.id.namespace) || !claim.can_be_held() {
            return BTreeSet::new();
        }
        let (volumes, key) = (self.volumes, claim.key());
        let pods = self.pods_using(&key).filter_map(|user| self.pod_as_holder(user, claim));

        let vm = claim.state_for.as_ref().filter(|_| !self.is_superseded(claim)).map(|vm| (key.0.clone(), vm.clone()));
        let keeping_state =
            vm.iter().flat_map(|vm| volumes.machine_names.of(vm)).filter_map(|uid| volumes.machines.get(uid));
        // A VM that is being deleted may be waiting for its disks to go. Its VMI holds them until it stops.
        let as_holder = |machine: &Machine| match (machine.running, machine.deleting) {
            (true, _) => Some(Holder::Vmi(machine.key.1.clone())),
            (false, false) if self.is_left_by_namesake(claim, machine) => None,
            (false, false) => Some(Holder::Vm(machine.key.1.clone())),
            (false, true) => None,
        };
        let machines = self.machines_using(&key).chain(keeping_state).filter_map(as_holder);

        let targets = volumes.clones.of(&key).filter_map(|uid| {
            let as_claim = || volumes.claim(*uid).filter(|target| self.may_clone(target, &key.0)).map(Claim::key);
            volumes.data_volumes.get(uid).map(|found| found.key.clone()).or_else(as_claim)
        });
        let clones = targets.filter(|target| {
            *target != key && !self.around.limits().is_terminating(&target.0) && !self.goes_with_its_vm(claim)
        });
        pods.chain(machines)
            .chain(clones.map(|(namespace, name)| Holder::Clone((namespace == key.0).then_some(name))))
            .collect()
    }

    fn data_volume_of(&self, claim: &Claim) -> Option<&DataVolume> {
        let Some(Controller::DataVolume(_, uid)) = &claim.controller else { return None };
        self.volumes.data_volumes.get(uid)
    }

    /// A clone cannot begin from a Terminating claim, so to keep such a disk for one would hang the VM's delete.
    /// Kubernetes keeps the source of a clone that has begun.
    fn goes_with_its_vm(&self, claim: &Claim) -> bool {
        let of_a_data_volume = claim.made_for.filter(|_| matches!(claim.controller, Some(Controller::DataVolume(..))));
        let vm = self.data_volume_of(claim).map_or(of_a_data_volume, |data_volume| data_volume.vm);
        vm.is_some_and(|vm| self.volumes.machines.get(&vm).is_none_or(|vm| vm.deleting))
    }

    /// Anyone can name any claim as a source. Across namespaces only a DataVolume is believed, which CDI has authorised.
    fn may_clone(&self, target: &Claim, from: &Name) -> bool {
        let names_it =
            |owner: &DataVolume| !owner.ended && owner.source.as_ref().is_some_and(|(namespace, _)| namespace == from);
        target.id.namespace == *from || self.data_volume_of(target).is_some_and(names_it)
    }

    /// A VM that has been made anew needs the old one's disks to go, since its own must take their names.
    fn is_left_by_namesake(&self, claim: &Claim, vm: &Machine) -> bool {
        let is_anothers = |owner: Uid| owner != vm.uid;
        match (&claim.controller, self.data_volume_of(claim)) {
            (Some(Controller::Vm(owner)), _) => claim.state_for.as_ref() == Some(&vm.key.1) && is_anothers(*owner),
            _ if !vm.templates.contains(&claim.id.name) => false,
            (_, Some(data_volume)) => data_volume.vm.is_some_and(is_anothers),
            // A restored or adopted disk is older than its VM too, and may be deleted by mistake at any later time.
            (Some(Controller::DataVolume(..)), None) => {
                let deleted = claim.deleting.unwrap_or_else(|| self.around.wall());
                claim.made_for.is_some_and(is_anothers)
                    && claim.created < vm.created
                    && deleted <= vm.created + COLLECTED_WITHIN
            }
            _ => false,
        }
    }

    fn pod_as_holder(&self, user: PodState<'_>, claim: &Claim) -> Option<Holder> {
        let (pod, volumes) = (user.pod, user.pod.volumes.as_ref()?);
        let (name, named) = (pod.id.name.clone(), volumes.claims.contains(&claim.id.name));
        let its_own = claim.controller == Some(Controller::Pod(pod.id.uid));
        let resolves = || {
            self.resolve(pod)
                .iter()
                .any(|(_, resolved)| matches!(resolved, Resolved::Claim(found) if found.id.uid == claim.id.uid))
        };
        if !named && (volumes.shut_down || !resolves()) {
            return None;
        }
        let fills_it = pod.worker().is_some_and(
            |worker| matches!(&worker.task, Task::Write { claim: written, .. } if *written == claim.id.name),
        );
        let waiting = pod.gate != Gate::Open && !user.over && self.predates_deletion(pod, claim);
        match (volumes.scheduled, waiting) {
            (false, false) => None,
            _ if its_own || fills_it => Some(Holder::OwnPod(name)),
            (true, _) => Some(Holder::Pod(name)),
            (false, true) => Some(Holder::WaitingPod(name)),
        }
    }
}
