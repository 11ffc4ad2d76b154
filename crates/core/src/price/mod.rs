//! What things cost.

pub mod calculated;
pub mod guest;
pub mod overhead;
pub mod plain;
pub mod size;
pub mod vm;

use crate::Usage;
use crate::reason::Reason;

/// How VMs are priced: the `AAQ` resource's `configName`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    DedicatedVirtualResources,
    VirtualResources,
    VmiPodUsage,
    GuestEffectiveResources,
    IgnoreVmiCalculator,
}

impl Mode {
    /// Whether CDI's workers and helper claims are free.
    pub fn waives(self) -> bool {
        matches!(self, Self::DedicatedVirtualResources | Self::VirtualResources)
    }

    /// Whether a VM pays once, whatever pods and claims KubeVirt makes to move it or to reach its disks.
    pub fn prices_vms_whole(self) -> bool {
        self != Self::IgnoreVmiCalculator
    }
}

/// All that the ledger learns of how a pod was priced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Priced(Usage),
    /// It may not start yet. Only a pod that is still at the gate gets this.
    Held(Reason),
}
