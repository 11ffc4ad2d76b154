//! Why something waits or is refused, in types and in words.

use crate::limits::fit::Shortfall;
use crate::limits::quota::QuotaKey;
use crate::limits::require::Omission;
use crate::object::workload::{MAX_GROUP_SIZE, WorkloadName};
use crate::volumes::checks::Fault;
use crate::{Name, Usage};
use std::fmt;

/// The reason of the event that the members of a group disagree about its size. That holds no pod by itself.
pub const SIZES_DIFFER: &str = "GroupSizeMismatch";

/// The reason of the event on a pod that is evicted, and on its owner.
pub const RECLAIMED: &str = "Reclaimed";

/// Why a pod is still at the gate, or would have been kept out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Exceeded(Shortfall),
    /// It fits, but an earlier pod of this `Strict` quota does not.
    Behind(QuotaKey),
    /// Its group of this size has not started.
    Group {
        name: WorkloadName,
        size: u32,
        wait: GroupWait,
    },
    /// Reclaimable work is making way for it, as these words say.
    TakingBack(String),
    Volume(Fault),
    Devices(DeviceWait),
    /// Only an audit gives this: such a pod is refused.
    Unstated(Omission),
    VmiUnseen,
    VmiMalformed(String),
    Malformed(String),
    /// The write that removes the gate has failed, for this pod or for another in its namespace.
    UngateRefused(String),
    /// It brought our gate with it, and no quota has come yet.
    AwaitingQuota,
    Unpriced(Unpriced),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupWait {
    /// Only so many of its pods could go.
    Incomplete(u32),
    /// Its owner has no more than so many pods at once.
    TooFew(u32),
    /// Its owner makes no pod until the one before runs.
    OneByOne,
    InvalidSize(Name),
    /// For all of them together.
    Exceeded(Shortfall),
}

/// Why a pod's devices have no price yet.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DeviceWait {
    #[error("waiting until Tollgate has read the cluster's device classes and claims")]
    Unseen,
    #[error("its ResourceClaim {0:?} does not exist, so its devices have no price")]
    Claim(Name),
    #[error("its ResourceClaimTemplate {0:?} does not exist, so its devices have no price")]
    Template(Name),
}

/// What a pod still needs from the sidecar calculators.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unpriced {
    #[error("waiting for the sidecar calculators to price it")]
    Asking,
    #[error("cannot be priced for now: {0}")]
    Missing(String),
    #[error("cannot be priced: {0}")]
    Failed(String),
    /// Names that pod if it is in the same namespace.
    #[error(
        "waiting for the sidecar calculators to price {}, which runs under the same quota",
        .0.as_ref().map_or("a pod of another namespace".into(), |name| format!("pod {name}"))
    )]
    Running(Option<Name>),
}

impl Reason {
    /// The quota that it, or its group, does not fit.
    pub fn shortfall(&self) -> Option<&Shortfall> {
        match self {
            Self::Exceeded(short) | Self::Group { wait: GroupWait::Exceeded(short), .. } => Some(short),
            _ => None,
        }
    }

    /// The `reason` of its event.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Exceeded(_) => "QuotaExceeded",
            Self::Behind(_) => "QueuedInOrder",
            Self::TakingBack(_) => "TakingRoomBack",
            Self::Group { wait, .. } => match wait {
                GroupWait::Incomplete(_) => "GroupIncomplete",
                GroupWait::TooFew(_) | GroupWait::OneByOne => "GroupNeverComplete",
                GroupWait::InvalidSize(_) => "InvalidGroupSize",
                GroupWait::Exceeded(short) if short.is_hopeless() => "GroupNeverFits",
                GroupWait::Exceeded(_) => "QuotaExceeded",
            },
            Self::Volume(fault) => fault.code(),
            Self::Devices(DeviceWait::Unseen) => "WaitingForPrice",
            Self::Devices(_) => "ResourceClaimMissing",
            Self::Unstated(_) => "MustSpecify",
            Self::VmiUnseen => "WaitingForVMI",
            Self::VmiMalformed(_) => "MalformedVMI",
            Self::Malformed(_) => "MalformedPod",
            Self::UngateRefused(_) => "ReleaseRefused",
            Self::AwaitingQuota => "WaitingForQuota",
            Self::Unpriced(Unpriced::Asking | Unpriced::Running(_)) => "WaitingForPrice",
            Self::Unpriced(Unpriced::Missing(_)) => "CalculatorUnavailable",
            Self::Unpriced(Unpriced::Failed(_)) => "CalculatorFailed",
        }
    }

    /// Equal for two reasons that differ only in how much others use, which is no news.
    pub fn gist(&self) -> String {
        match self {
            Self::Group { name, size, wait: GroupWait::Incomplete(_) } => format!("{name} {size}"),
            Self::Exceeded(short)
            | Self::Group { wait: GroupWait::Exceeded(short), .. }
            | Self::Volume(Fault::OverQuota(short)) => {
                format!("{} {} {}", short.quota, short.list(|lack| lack.requested), short.list(|lack| lack.hard))
            }
            // A calculator's or a webhook's words may hold a time or a counter.
            Self::Unpriced(Unpriced::Failed(why)) | Self::UngateRefused(why) => {
                why.replace(|c: char| c.is_ascii_digit(), "")
            }
            Self::Unpriced(Unpriced::Running(_)) => "running".into(),
            other => other.to_string(),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exceeded(short) if short.is_hopeless() => {
                write!(f, "{short}; it asks for more than the whole limit, so it waits until that is raised")
            }
            Self::Exceeded(short) => {
                let lacking = short.list(|lack| lack.used + lack.requested - lack.hard);
                write!(f, "{short}{}; short by {lacking}", short.note())
            }
            Self::Behind(quota) => {
                write!(f, "waiting behind an earlier pod: quota {} releases pods in strict order", quota.name)
            }
            Self::Group { name, size, wait } => {
                let whole = format!("the {size} pods of {name} start together");
                match wait {
                    GroupWait::Incomplete(count) => write!(f, "{whole}, and only {count} could start so far"),
                    GroupWait::TooFew(most) => {
                        write!(f, "{whole}, but it never has more than {most}; lower the size, or name a wider group")
                    }
                    GroupWait::OneByOne => write!(
                        f,
                        "{whole}, but its StatefulSet makes each only once the last is ready; set podManagementPolicy: Parallel"
                    ),
                    GroupWait::InvalidSize(written) => {
                        write!(f, "its group's size is {written:?}, and must be a number from 1 to {MAX_GROUP_SIZE}")
                    }
                    GroupWait::Exceeded(short) => write!(f, "{whole}: {}", Self::Exceeded(short.clone())),
                }
            }
            Self::TakingBack(words) => f.write_str(words),
            Self::Volume(fault) => fault.fmt(f),
            Self::Devices(wait) => wait.fmt(f),
            Self::Unstated(omission) => omission.fmt(f),
            Self::VmiUnseen => f.write_str("waiting to see the VirtualMachineInstance that sets its price"),
            Self::VmiMalformed(why) => {
                write!(f, "cannot be priced, since its VirtualMachineInstance is malformed: {why}")
            }
            Self::Malformed(why) => write!(f, "cannot be priced, since it is malformed: {why}"),
            Self::UngateRefused(why) => write!(f, "it fits, but its gate cannot be removed for now: {why}"),
            Self::AwaitingQuota => f.write_str(
                "it was created with the gate already on, as in a restore, and no quota applies; it waits a minute for one",
            ),
            Self::Unpriced(why) => why.fmt(f),
        }
    }
}

/// What a pricer says of a pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Priced(Usage),
    /// It may not start yet. Only a pod that is still at the gate gets this.
    Held(Reason),
}
