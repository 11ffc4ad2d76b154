//! Which amounts a pod must state. One that states no limit costs nothing under that limit, and may use the whole node.

use super::{Limit, Quota, QuotaKey};
use crate::Resource;
use crate::pod::Pod;
use std::fmt;

/// The quota's annotation `tollgate.dev/require`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Require {
    #[default]
    Limits,
    /// Native quota's rule.
    RequestsAndLimits,
    /// AAQ's rule.
    Nothing,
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

/// What a quota requires and a pod does not state. Prints as native quota's refusal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Omission {
    pub quota: QuotaKey,
    pub limits: Vec<Limit>,
}

impl Quota {
    pub fn omission(&self, pod: &Pod) -> Option<Omission> {
        let required = |limit: &&Limit| match self.require {
            Require::Limits => limit.resource.is_limit(),
            Require::RequestsAndLimits => true,
            Require::Nothing => false,
        };
        let omitted = self.limits.iter().filter(required).filter(|limit| pod.unstated.contains(&limit.resource));
        let limits: Vec<Limit> = omitted.cloned().collect();
        (!limits.is_empty() && self.applies_to(&pod.traits) && !pod.is_of_kubevirt_or_cdi())
            .then(|| Omission { quota: self.key.clone(), limits })
    }
}

impl Omission {
    /// The refusal in full, given the names of the containers that leave a resource out.
    pub fn naming(&self, containers: impl Fn(&Resource) -> String) -> String {
        let parts = self.limits.iter().map(|limit| format!("{} for: {}", limit.name, containers(&limit.resource)));
        format!("failed quota: {}: must specify {}", self.quota.name, parts.collect::<Vec<_>>().join("; "))
    }
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<&str> = self.limits.iter().map(|limit| limit.name.as_str()).collect();
        write!(f, "failed quota: {}: must specify {}", self.quota.name, names.join(","))
    }
}
