//! Who uses a quota.

use super::{Cost, Figure, ObjectKind, Reference, Source};
use crate::world::World;
use serde::Serialize;
use std::collections::BTreeMap;
use tollgate_core::limits::quota::{Limit, Quota, QuotaKey};
use tollgate_core::view::Position;
use tollgate_core::{Name, Resource, Usage};

/// A VM with all of its pods, another pod, or a claim. Always recomputed.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Consumer {
    #[serde(flatten)]
    pub object: Reference,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<Reference>,
    /// Under the names of the quota's limits.
    pub uses: Vec<Cost>,
    /// What it would use besides, were it not free.
    pub waived: Vec<Cost>,
    /// The largest part of any limit that it takes, where 1 is all.
    pub share: f64,
}

pub(super) fn is_limited(world: &World, namespace: &str, resource: &Resource) -> bool {
    let mut limits = world.engine().ledger.quotas_in(namespace).flat_map(|(_, usage)| &usage.quota.limits);
    limits.any(|limit| limit.resource == *resource)
}

/// What is worth telling of a price on one line.
pub(super) fn notable(world: &World, namespace: &str, usage: &Usage) -> Usage {
    usage.only(|resource| !resource.is_kubevirts_own() || is_limited(world, namespace, resource))
}

/// A usage under the names of a quota's limits.
pub(super) fn under(quota: &Quota, usage: &Usage) -> Vec<Cost> {
    let cost = |limit: &Limit| {
        let amount = Some(usage.get(&limit.resource)).filter(|amount| !amount.is_zero())?;
        let amount = Figure::of(&limit.resource, amount);
        Some(Cost { resource: limit.name.clone(), amount, source: Source::Recomputed })
    };
    quota.limits.iter().filter_map(cost).collect()
}

/// What each pod and claim of a namespace pays and is spared, with its workload.
fn bills(world: &World, quota: &Quota, namespace: &Name) -> Vec<(Reference, Option<Reference>, Usage, Usage)> {
    let engine = world.engine();
    let pods = world.objects_in(namespace, ObjectKind::Pod).filter_map(|(pod, uid)| {
        let bill = engine.pod_bill(uid).filter(|bill| quota.applies_to(&bill.charge.scopes))?;
        let waived = if matches!(bill.waiver, Some(Ok(_))) { bill.pod.plain.clone() } else { Usage::default() };
        let (object, workload) = match world.workload(uid) {
            Some(vm) if bill.vmi.is_some() => (vm, None),
            workload => (pod.clone(), workload),
        };
        (bill.position == Position::Charged).then_some((object, workload, bill.charge.usage, waived))
    });
    let claims = world.objects_in(namespace, ObjectKind::Claim).filter_map(|(claim, uid)| {
        let bill = engine.claim_bill(uid).filter(|bill| quota.applies_to(&bill.charge.scopes))?;
        let waived = bill.claim.price().excess_over(&bill.charge.usage);
        Some((claim.clone(), world.workload(uid), bill.charge.usage, waived))
    });
    pods.chain(claims).collect()
}

/// All that the caller can see of what a quota counts, largest first. `None` if there is no such quota.
pub fn breakdown(world: &World, key: &QuotaKey) -> Option<Vec<Consumer>> {
    let usage = world.engine().usage(key)?;
    let quota = &usage.quota;
    let mut sums: BTreeMap<Reference, (Option<Reference>, Usage, Usage)> = BTreeMap::new();
    for (object, workload, uses, waived) in usage.namespaces.keys().flat_map(|name| bills(world, quota, name)) {
        let sum = sums.entry(object).or_default();
        *sum = (workload, sum.1.plus(&uses), sum.2.plus(&waived));
    }
    let consumer = |(object, (workload, uses, waived)): (Reference, (_, Usage, Usage))| {
        let part = |limit: &Limit| uses.get(&limit.resource).nanos() as f64 / limit.hard.nanos().max(1) as f64;
        let share = quota.limits.iter().map(part).fold(0.0, f64::max);
        Consumer { object, workload, uses: under(quota, &uses), waived: under(quota, &waived), share }
    };
    let mut all: Vec<_> =
        sums.into_iter().map(consumer).filter(|found| !found.uses.is_empty() || !found.waived.is_empty()).collect();
    all.sort_by(|a, b| b.share.total_cmp(&a.share));
    Some(all)
}

/// A quota's consumers, by how much they hold of what is lacking.
pub(super) fn largest(world: &World, quota: &QuotaKey, lacks: &[super::Lack]) -> Vec<Consumer> {
    let mut all = breakdown(world, quota).unwrap_or_default();
    let share = |consumer: &Consumer| {
        let used = |lack: &super::Lack| {
            consumer.uses.iter().find(|cost| cost.resource == lack.resource).map_or(0.0, |it| it.amount.value)
        };
        lacks.iter().map(|lack| used(lack) / lack.hard.value.max(1e-9)).fold(0.0, f64::max)
    };
    all.retain(|consumer| if lacks.is_empty() { consumer.share > 0.0 } else { share(consumer) > 0.0 });
    all.sort_by(|a, b| share(b).total_cmp(&share(a)));
    all
}
