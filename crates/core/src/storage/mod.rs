//! The cluster's storage: what it offers (`catalog`, `nodes`), and what a claim should ask of it (`render`).

pub mod catalog;
pub mod nodes;
mod provisioners;
pub mod render;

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
