//! What the engine is told about the cluster. Each part defines the changes that it takes.

use crate::Uid;
use crate::limits::LimitsChange;
use crate::limits::quota::Quota;
use crate::object::claim::Claim;
use crate::object::counted::Counted;
use crate::object::pod::Pod;
use crate::price::calculators::Calculators;
use crate::price::devices::DevicesChange;
use crate::price::vm::index::VmsChange;
use crate::settings::{Queueing, Settings};
use crate::volumes::index::VolumesChange;
use crate::volumes::settings::Policy;
use crate::workloads::WorkloadsChange;

#[derive(Clone, Debug)]
pub enum Event {
    Pod(Pod),
    PodDeleted(Uid),
    Claim(Claim),
    ClaimDeleted(Uid),
    Counted(Counted),
    CountedDeleted(Counted),
    Limits(LimitsChange),
    Devices(DevicesChange),
    Vms(VmsChange),
    Volumes(VolumesChange),
    Workloads(WorkloadsChange),
    /// A sidecar calculator has come or gone. Every price is then unknown until it has been asked for again.
    Calculators(Calculators),
    /// Whether every watch has been heard from lately. While one has not, no room is given away.
    WatchesCurrent(bool),
}

macro_rules! events_from {
    ($($type:ty => $make:expr,)*) => {$(
        impl From<$type> for Event {
            fn from(value: $type) -> Self {
                $make(value)
            }
        }
    )*};
}

events_from! {
    Pod => Self::Pod,
    Claim => Self::Claim,
    LimitsChange => Self::Limits,
    DevicesChange => Self::Devices,
    VmsChange => Self::Vms,
    VolumesChange => Self::Volumes,
    WorkloadsChange => Self::Workloads,
    Calculators => Self::Calculators,
    Queueing => |queueing| Self::Limits(LimitsChange::Queueing(queueing)),
    Settings => |settings| Self::Limits(LimitsChange::Settings(settings)),
    crate::selector::Namespace => |namespace| Self::Limits(LimitsChange::Namespace(namespace)),
    Quota => |quota| Self::Limits(LimitsChange::Quota(quota)),
    Policy => |policy| Self::Volumes(VolumesChange::Policy(policy)),
}
