//! Sets each quota's two usages side by side, and splits the difference by cause.

use super::causes::{Cause, Surcharge};
use crate::world::{Reference, World};
use serde::Serialize;
use std::collections::BTreeMap;
use tollgate_core::amount::resource::Meter;
use tollgate_core::limits::quota::QuotaKind;
use tollgate_core::limits::quota::{Limit, QuotaKey};
use tollgate_core::{Amount, Name};

#[derive(Debug, Serialize)]
pub struct QuotaComparison {
    #[serde(flatten)]
    pub quota: Reference,
    pub limits: Vec<LimitComparison>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LimitComparison {
    pub resource: Name,
    pub hard: String,
    pub aaq: Option<String>,
    pub tollgate: String,
    /// They add up to Tollgate's usage less AAQ's.
    pub differences: Vec<Difference>,
    /// The difference uses up the limit, so new pods that ask for it would wait. Nothing that runs is stopped.
    pub newly_full: bool,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    pub cause: Cause,
    pub meaning: &'static str,
    /// With its sign.
    pub amount: String,
    pub pods: Vec<Reference>,
}

pub(super) fn compare(world: &World, surcharges: &[Surcharge]) -> Vec<QuotaComparison> {
    let mut by_quota = BTreeMap::<&QuotaKey, Vec<&Surcharge>>::new();
    for surcharge in surcharges {
        for (_, usage) in world.engine().ledger.quotas_for(&surcharge.pod.namespace, &surcharge.charge) {
            by_quota.entry(&usage.quota.key).or_default().push(surcharge);
        }
    }
    let rest = if world.calculators().is_empty() { Cause::Unexplained } else { Cause::Sidecars };
    let enforced = |key: &QuotaKey| key.kind != QuotaKind::Cluster || world.engine().limits.settings().cluster_quotas;
    let quotas = world.published().quotas.iter().filter(|(key, _)| enforced(key)).filter_map(|(key, stored)| {
        let usage = world.engine().usage(key)?;
        let surcharges = by_quota.get(key).map_or(&[][..], Vec::as_slice);
        let limits = usage.quota.limits.iter().zip(&usage.total).map(|(limit, sum)| {
            let aaq = stored.used(&limit.name);
            // Both leave object counts to the same managed quota, and `count/pods` can only fall.
            let ours = if limit.resource.meter() == Meter::Object { aaq.unwrap_or_default() } else { sum.used };
            compare_limit(limit, aaq, ours, surcharges, rest)
        });
        Some(QuotaComparison { quota: key.into(), limits: limits.collect() })
    });
    quotas.collect()
}

fn was_native(limit: &Limit) -> bool {
    (limit.resource.is_vm() || limit.resource.is_hugepages()) && limit.name != limit.resource.as_str()
}

/// What no surcharge accounts for is put down to `rest`.
fn compare_limit(
    limit: &Limit,
    aaq: Option<Amount>,
    ours: Amount,
    surcharges: &[&Surcharge],
    rest: Cause,
) -> LimitComparison {
    let show = |amount| limit.resource.show(amount);
    let signed = |amount| {
        if amount < Amount::ZERO { format!("-{}", show(Amount::ZERO - amount)) } else { format!("+{}", show(amount)) }
    };
    let theirs = aaq.unwrap_or_default();
    let mut parts = BTreeMap::<Cause, (Amount, Vec<Reference>)>::new();
    let whole =
        if aaq.is_none() { Some(Cause::NoStatus) } else { was_native(limit).then_some(Cause::CountedAsPodResource) };
    // Releases of AAQ differ, so where the two figures agree no cause is assumed.
    for surcharge in surcharges.iter().filter(|_| whole.is_none() && ours != theirs) {
        let amount = surcharge.charge.usage.get(&limit.resource);
        if !amount.is_zero() {
            let (sum, pods) = parts.entry(surcharge.cause).or_default();
            *sum = if surcharge.cause == Cause::FreeAttachment { *sum - amount } else { *sum + amount };
            pods.push(surcharge.pod.clone());
        }
    }
    let expected = theirs + parts.values().map(|(amount, _)| *amount).sum();
    let difference = |cause: Cause, amount, mut pods: Vec<_>| {
        pods.sort();
        Difference { cause, meaning: cause.meaning(), amount, pods }
    };
    let mut differences: Vec<_> =
        parts.into_iter().map(|(cause, (amount, pods))| difference(cause, signed(amount), pods)).collect();
    if ours != expected {
        differences.push(difference(whole.unwrap_or(rest), signed(ours - expected), Vec::new()));
    }
    LimitComparison {
        resource: limit.name.clone(),
        hard: show(limit.hard),
        aaq: aaq.map(show),
        tollgate: show(ours),
        differences,
        newly_full: ours > theirs && ours >= limit.hard && (theirs < limit.hard || theirs.is_zero()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::world::ObjectKind;
    use tollgate_core::Usage;
    use tollgate_core::limits::ledger::Charge;

    fn split(name: &str, aaq: Option<&str>, ours: &str) -> Vec<(Cause, String)> {
        let amount = |text: &str| text.parse::<Amount>().unwrap();
        let limit = Limit::new(name, amount("10"));
        let charge = Charge { usage: Usage::from([(limit.resource.clone(), amount("2"))]), ..Charge::default() };
        let surcharge = Surcharge { pod: Reference::new(ObjectKind::Pod, "a", "b"), cause: Cause::OtherGates, charge };
        let compared = compare_limit(&limit, aaq.map(amount), amount(ours), &[&surcharge], Cause::Unexplained);
        compared.differences.into_iter().map(|difference| (difference.cause, difference.amount)).collect()
    }

    #[test]
    fn the_causes_add_up_to_the_difference() {
        let gates = (Cause::OtherGates, "+2".to_owned());
        assert_eq!(split("cpu", Some("3"), "3"), []);
        assert_eq!(split("cpu", Some("3"), "5"), std::slice::from_ref(&gates));
        assert_eq!(split("cpu", Some("3"), "4500m"), [gates, (Cause::Unexplained, "-500m".into())]);
        assert_eq!(split("cpu", None, "5"), [(Cause::NoStatus, "+5".into())]);
        assert_eq!(split("cpu/vmi", Some("0"), "5"), [(Cause::CountedAsPodResource, "+5".into())]);
    }
}
