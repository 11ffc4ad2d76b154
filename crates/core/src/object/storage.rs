//! What a claim asks of its storage.

use crate::{Amount, Name};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum AccessMode {
    ReadWriteOnce,
    ReadOnlyMany,
    ReadWriteMany,
    ReadWriteOncePod,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum VolumeMode {
    Block,
    #[default]
    Filesystem,
}

/// Access modes that go with a volume mode.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Modes {
    pub access: Vec<AccessMode>,
    pub volume: VolumeMode,
}

/// A claim as it was submitted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Draft {
    pub class: Option<Name>,
    pub access: Vec<AccessMode>,
    /// `None` for `FromStorageProfile`.
    pub volume: Option<VolumeMode>,
    pub request: Option<Amount>,
    /// It will hold files, not a disk image.
    pub archive: bool,
    /// Its size is that of a snapshot or a clone's source, and takes no overhead.
    pub copied: bool,
}
