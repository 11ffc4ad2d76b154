//! Which amounts a pod must state. One that states no limit costs nothing under that limit, and may use the whole node.

use super::quota::{Limit, Quota, QuotaKey, Require};
use crate::Resource;
use crate::object::pod::Pod;
use std::fmt;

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
        (!limits.is_empty() && self.applies_to(&pod.scopes) && !pod.is_of_kubevirt_or_cdi())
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
