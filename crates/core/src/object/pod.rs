//! What the engine keeps of a pod.

use super::claim::{Key, PodVolumes, Worker};
use super::device::PodDevices;
use super::scopes::Scopes;
use super::vm::Guest;
use super::workload::{Membership, Ownership};
use crate::ids::{Family, ObjectRef};
use crate::{Name, Resource, Time, Uid, Usage};

/// The name of our scheduling gate.
pub const GATE: &str = "ApplicationAwareQuotaGate";
/// With the value `true`, the label of work that may borrow, and be evicted.
pub const RECLAIMABLE: &str = "tollgate.dev/reclaimable";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pod {
    pub id: ObjectRef,
    pub family: Family,
    pub created: Time,
    /// When it was gated, in microseconds. Orders pods within the second that `created` gives.
    pub arrival: i64,
    pub priority: i32,
    pub scopes: Scopes,
    /// What native quota would charge.
    pub plain: Usage,
    pub unstated: Unstated,
    pub gate: Gate,
    /// It was created with our gate already on, as when a backup is restored.
    pub brought_gate: bool,
    /// The names of its other scheduling gates.
    pub other_gates: Box<[Name]>,
    pub life: Life,
    /// It has done its work, and was not being deleted.
    pub succeeded: bool,
    /// Since when no node has fitted it.
    pub unschedulable: Option<Time>,
    /// Only for a pod that is reclaimable.
    pub tenure: Option<Box<Tenure>>,
    pub ownership: Option<Ownership>,
    pub membership: Option<Box<Membership>>,
    pub role: Option<Box<Role>>,
    pub volumes: Option<Box<PodVolumes>>,
    pub devices: Option<Box<PodDevices>>,
    /// In a webhook's request, what the sidecar calculators said of it.
    pub calculation: Option<Box<Calculation>>,
}

/// The wall times that are noted on a reclaimable pod.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tenure {
    pub released: Option<Time>,
    /// When its eviction began.
    pub reclaimed: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Gate {
    /// It lacks our gate, so nothing could stop it, whatever other gates it has.
    #[default]
    Open,
    Ours,
    OursAndOthers,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Life {
    #[default]
    Active,
    /// Being deleted. Its grace ends at this wall time, and it then stops counting even if it is still there.
    Leaving(Time),
    Finished,
}

/// What a pod claims to be, beyond a plain pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Launcher(Launcher),
    /// Mounts hotplugged disks for a launcher.
    Attachment {
        launcher: Uid,
        proven: bool,
    },
    Worker(Worker),
    /// It could not be read, for this reason.
    Malformed(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launcher {
    /// The owning VMI. A launcher that lost its owner has its own uid here, which names no VMI.
    pub vmi: Uid,
    pub standing: Standing,
    pub node: Option<Name>,
    /// The migration that its label says it is the target of. A VM's template can set that label too.
    pub migration: Option<Uid>,
    /// The `compute` container alone as a plain pod.
    pub compute: Option<Usage>,
    /// The guest size that it was released at.
    pub admitted: Option<Guest>,
    /// The memory overhead that its annotation reports.
    pub reported_overhead: Option<crate::Amount>,
    /// What the containers that KubeVirt runs beside `compute` ask for.
    pub support: Usage,
    /// The service account that created it, if that is neither trusted nor a tenant's.
    pub stranger: Option<Name>,
    pub inherited: Option<Box<Inherited>>,
}

/// What a migration's target takes over from its source, where the two differ in what the VM's owner did not grow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inherited {
    /// The scopes that the VM was admitted with.
    pub scopes: Scopes,
    /// The size that the target is priced at.
    pub size: Size,
}

/// How far a launcher's origin is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// It had a proof that is now missing or wrong, or a stranger created it.
    #[default]
    Lost,
    /// Tollgate did not see it created.
    Unproven,
    /// It is proven, but for another size.
    Resized,
    /// A trusted KubeVirt identity created it.
    Proven,
}

impl Pod {
    pub fn launcher(&self) -> Option<&Launcher> {
        match self.role.as_deref() {
            Some(Role::Launcher(launcher)) => Some(launcher),
            _ => None,
        }
    }

    pub fn worker(&self) -> Option<&Worker> {
        match self.role.as_deref() {
            Some(Role::Worker(worker)) => Some(worker),
            _ => None,
        }
    }

    /// Whether KubeVirt made it to mount a running VM's hotplugged disks.
    pub fn is_attachment(&self) -> bool {
        matches!(self.role.as_deref(), Some(Role::Attachment { proven: true, .. }))
    }

    /// Whether its containers are not for a tenant to write. An account that applies a tenant's manifests is a stranger too.
    pub fn is_of_kubevirt_or_cdi(&self) -> bool {
        let may_be_kubevirts =
            |launcher: &Launcher| launcher.stranger.as_ref().is_none_or(|user| user.ends_with(":kubevirt-controller"));
        self.launcher().is_some_and(may_be_kubevirts)
            || self.is_attachment()
            || self.worker().is_some_and(|worker| worker.proven)
    }

    /// The claims that it names, ephemeral ones included.
    pub fn claim_keys(&self) -> impl Iterator<Item = Key> {
        let names = self.volumes.iter().flat_map(|volumes| volumes.names(&self.id.name));
        names.map(|(name, _)| (self.id.namespace.clone(), name))
    }

    pub(crate) fn launcher_mut(&mut self) -> Option<&mut Launcher> {
        match self.role.as_deref_mut() {
            Some(Role::Launcher(launcher)) => Some(launcher),
            _ => None,
        }
    }

    /// Makes a launcher pass for what it has inherited.
    pub fn inherit(&mut self, inherited: Option<Inherited>) {
        if let Some(inherited) = &inherited {
            self.scopes = inherited.scopes.clone();
        }
        self.launcher_mut()
            .into_iter()
            .zip([inherited])
            .for_each(|(own, inherited)| own.inherited = inherited.map(Box::new));
    }

    /// When its eviction began.
    pub fn reclaimed(&self) -> Option<Time> {
        self.tenure.as_ref()?.reclaimed
    }

    pub fn is_over(&self, wall: Time) -> bool {
        match self.life {
            Life::Active => false,
            Life::Leaving(deadline) => wall > deadline,
            Life::Finished => true,
        }
    }

    /// Carries over what an edit of `before` must not erase: no edit lowers a running pod's price.
    pub(crate) fn remember(&mut self, before: &Pod) {
        if let Some(Role::Malformed(_)) = self.role.as_deref() {
            self.plain = self.plain.larger(&before.plain);
            self.scopes = before.scopes.clone();
            self.volumes.clone_from(&before.volumes);
            self.devices.clone_from(&before.devices);
        }
        let Some(was) = before.launcher() else { return };
        let was = &Launcher { admitted: was.admitted.filter(|_| self.gate == Gate::Open), ..was.clone() };
        match self.role.as_deref_mut() {
            Some(Role::Launcher(now)) if now.vmi == was.vmi => {
                if now.standing == Standing::Unproven && was.standing != Standing::Unproven {
                    now.standing = Standing::Lost;
                }
                if let Some(admitted) = was.admitted {
                    now.admitted = Some(now.admitted.map_or(admitted, |now| admitted.at_least(now)));
                }
            }
            _ => self.role = Some(Box::new(Role::Launcher(Launcher { standing: Standing::Lost, ..was.clone() }))),
        }
    }
}

/// The amounts that can be required.
pub const REQUIRABLE: [Resource; 4] = [Resource::CPU, Resource::MEMORY, Resource::CPU_LIMIT, Resource::MEMORY_LIMIT];

/// Those of [`REQUIRABLE`] that some container of a pod leaves out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unstated(pub [bool; 4]);

impl Unstated {
    pub fn of(is_unstated: impl Fn(&Resource) -> bool) -> Self {
        Self(REQUIRABLE.each_ref().map(is_unstated))
    }

    pub fn contains(self, resource: &Resource) -> bool {
        REQUIRABLE.iter().zip(self.0).any(|(requirable, unstated)| unstated && requirable == resource)
    }
}

/// The size of a launcher and of its `compute` container, each as a plain pod's price.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub whole: Usage,
    pub compute: Usage,
}

/// The calculators' joint answer about one pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Calculation {
    /// The pod is of no concern to any of them.
    Unmatched,
    Matched(Usage),
    /// One of them gave no usable answer, so the pod's price is unknown.
    Failed(String),
}

impl Calculation {
    /// Adds another calculator's answer.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Failed(why), _) | (_, Self::Failed(why)) => Self::Failed(why),
            (Self::Matched(one), Self::Matched(other)) => Self::Matched(one.plus(&other)),
            (Self::Unmatched, answer) | (answer, Self::Unmatched) => answer,
        }
    }
}
