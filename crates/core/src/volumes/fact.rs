//! The facts that a rule about claims can rest on.

use crate::limits::ledger::QuotaId;
use crate::object::claim::Key;
use crate::{Name, Uid};

/// Something that a rule may have looked at.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fact {
    /// The claim of this name, or its being free.
    Claim(Key),
    /// A claim, DataVolume or pod that was sought by uid.
    Object(Uid),
    DataVolume(Key),
    /// Which DataVolumes are being cloned.
    Clones,
    /// The VMs and pods that refer to the claim of this name.
    Users(Key),
    /// The state claims and migrations of the VM of this name.
    Vm(Key),
    Volume(Name),
    Slot(Slot),
    /// Which of a namespace's disks have free workers.
    Waivers(Name),
    Quota(QuotaId),
    NativeQuotas(Name),
    /// Settings, classes and nodes.
    Rules,
}

/// The one job of its kind that is free for one disk.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot {
    /// By name, since a clone is measured before its claim exists. For state, the VM.
    pub disk: Key,
    pub job: Job,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Job {
    Writer,
    Reader,
    Prime,
    Tmp,
    Source,
    Scratch,
    State,
    Recovery,
    /// A helper claim that has done its job, and has no rival. The slot's key is its own.
    Leftover,
}
