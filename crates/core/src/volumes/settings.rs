//! What the `TollgateConfig` says about claims and workers.

use super::storage::catalog::Override;
use crate::{Name, Usage};
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    pub max_workers: usize,
    /// In place of what the CDIConfig gives workers.
    pub worker_bound: Option<Usage>,
    pub rendering: bool,
    pub overrides: BTreeMap<Name, Override>,
    pub protection: Protection,
    pub host_path: HostPath,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protection {
    Off,
    Warn,
    #[default]
    Postpone,
    Refuse,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HostPath {
    Allow,
    #[default]
    Warn,
    Hold,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            max_workers: 10,
            worker_bound: None,
            rendering: true,
            overrides: BTreeMap::new(),
            protection: Protection::default(),
            host_path: HostPath::default(),
        }
    }
}
