//! What a leader leaves on the Lease for its successor.

use crate::ids::ObjectRef;
use crate::object::scopes::Scopes;
use crate::object::workload::{Seat, WorkloadName};
use crate::{Name, Uid, Usage};
use std::collections::BTreeMap;

/// Estimated bytes of allowances. Annotations may total 256 KiB, and ungatings need up to half of that.
pub(super) const MAX_SIZE: usize = 96 << 10;
/// Kept room has this much for itself, and as much again of what allowances leave.
const KEPT_SIZE: usize = 24 << 10;
/// These take their bytes from kept room's.
const MAX_CLAIMANTS: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Journal {
    /// Pods whose gate may yet be removed, for as long as they keep this version.
    pub ungatings: Vec<ObjectRef>,
    pub allowances: Vec<Allowance>,
    /// The most important first. No limit rests on these, so the last are left out if there are too many.
    pub kept: Vec<Kept>,
    /// The waiting pods that room is being taken back for. They go first, so that it is not taken twice.
    pub claimants: Vec<Uid>,
}

/// Room that is kept for a pod to come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kept {
    pub namespace: Name,
    pub workload: WorkloadName,
    pub seat: Seat,
    /// The pod that it comes from.
    pub of: Uid,
    pub scopes: Scopes,
    pub usage: Usage,
    /// `None` for a group whose release has met no obstacle yet.
    pub lasts_ms: Option<u64>,
}

/// At least as much as may still arrive in each of some namespaces without passing a gate.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Allowance {
    /// With none, any amount may arrive in any namespace.
    pub namespaces: Vec<Name>,
    pub scopes: Scopes,
    pub usage: Usage,
    /// Counted from when the journal was written, so that no two clocks have to agree.
    pub lasts_ms: u64,
}

/// An upper estimate of the bytes that one allowance takes.
pub(super) fn size_of(namespaces: &[Name], scopes: &Scopes, usage: &Usage) -> usize {
    let names = namespaces.iter().chain(&scopes.class).chain(&scopes.other_classes).map(|name| name.len() + 3);
    160 + names.chain(usage.iter().map(|(resource, _)| resource.as_str().len() + 48)).sum::<usize>()
}

fn size_of_all(allowances: &[Allowance]) -> usize {
    allowances.iter().map(|it| size_of(&it.namespaces, &it.scopes, &it.usage)).sum()
}

impl Journal {
    /// Makes the allowances coarser until they take no more than `size`. Each step allows for all that the last did.
    pub fn fitted(mut self, size: usize) -> Self {
        if size_of_all(&self.allowances) > size {
            let anything = || {
                let lasts_ms = self.allowances.iter().map(|allowance| allowance.lasts_ms).max().unwrap_or_default();
                vec![Allowance { lasts_ms, ..Allowance::default() }]
            };
            let mut coarser = [1, 4, 16, u32::MAX].into_iter().map(|doublings| pooled(&self.allowances, doublings));
            self.allowances = coarser.find(|pools| size_of_all(pools) <= size).unwrap_or_else(anything);
        }
        let mut left = KEPT_SIZE + size.saturating_sub(size_of_all(&self.allowances)).min(KEPT_SIZE);
        self.claimants.truncate(MAX_CLAIMANTS);
        left -= self.claimants.len() * 40;
        self.kept.retain(|it| {
            // A group's name may be any text, and JSON writes some bytes as six.
            let name =
                it.workload.name.bytes().map(|byte| if byte.is_ascii_alphanumeric() || byte == b'-' { 1 } else { 6 });
            let needed = name.sum::<usize>() + size_of(std::slice::from_ref(&it.namespace), &it.scopes, &it.usage) + 60;
            left.checked_sub(needed).inspect(|rest| left = *rest).is_some()
        });
        self
    }
}

/// Allowances whose amounts are within so many doublings of each other become one, of the largest amounts.
fn pooled(allowances: &[Allowance], doublings: u32) -> Vec<Allowance> {
    let mut pools: BTreeMap<_, Allowance> = BTreeMap::new();
    for Allowance { namespaces, scopes, usage, lasts_ms } in allowances {
        let sizes: Vec<_> =
            usage.iter().map(|(resource, amount)| (resource, amount.nanos().ilog2() / doublings)).collect();
        let pool = pools.entry((scopes, sizes)).or_default();
        pool.namespaces.extend_from_slice(namespaces);
        (pool.scopes, pool.usage, pool.lasts_ms) =
            (scopes.clone(), pool.usage.larger(usage), pool.lasts_ms.max(*lasts_ms));
    }
    pools.into_values().collect()
}
