//! Quotas that Kubernetes or OpenShift enforces.

use super::fit::Shortfall;
use super::ledger::Charge;
use super::quota::Quota;
use crate::{Amount, Name};
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NativeQuota {
    pub quota: Quota,
    /// The name of the quota of ours that it was made for.
    pub manager: Option<Name>,
    /// From its status, by the name of the limit. Native quota enforces these, and not its spec.
    pub in_force: BTreeMap<Name, Amount>,
    pub used: BTreeMap<Name, Amount>,
    /// Tollgate has written or deleted it since, and the watch has yet to show that.
    pub is_changing: bool,
}

impl NativeQuota {
    /// What a claim would lack here. The ledger answers for the managed quotas.
    pub fn shortfall(&self, charge: &Charge) -> Option<Shortfall> {
        let used = self.quota.limits.iter().map(|limit| self.used.get(&limit.name).copied().unwrap_or_default());
        let applies = self.manager.is_none() && self.quota.applies_to(&charge.scopes);
        self.quota.shortfall(&charge.usage, used).filter(|_| applies)
    }
}
