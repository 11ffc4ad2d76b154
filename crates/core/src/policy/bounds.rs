//! Finds work that runs beside a quota on CPU or memory, and that no quota puts any bound on.

use crate::ids::ObjectRef;
use crate::limits::ledger::{Account, Charge};
use crate::limits::quota::Quota;
use crate::multimap::Multimap;
use crate::object::pod::Pod;
use crate::price::prices::Prices;
use crate::text::list_up_to;
use crate::{Name, Resource, Uid, Usage};
use std::collections::BTreeSet;

/// The most names that one message lists.
const MAX_NAMED: usize = 3;

/// A running pod or VM that no quota bounds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unbounded {
    pub namespace: Name,
    /// For a launcher, the name of its VM.
    pub name: Name,
    pub is_vm: bool,
    pub price: Usage,
}

impl Quota {
    /// Whether its author meant to bound what runs. A quota on storage alone makes no such claim.
    pub fn limits_compute(&self) -> bool {
        self.limits.iter().any(|limit| limit.resource.is_compute())
    }

    /// Whether more of the same would ever reach one of its limits. A number of pod objects is no bound on a VM.
    pub fn bounds(&self, charge: &Charge, is_vm: bool) -> bool {
        let takes = |resource: &Resource| resource.is_compute() && !charge.usage.get(resource).is_zero();
        self.applies_to(&charge.scopes)
            && self
                .limits
                .iter()
                .any(|limit| takes(&limit.resource) || (!is_vm && limit.resource == Resource::POD_COUNT))
    }
}

/// Names the work, and the lines that would bound it at what it uses now.
pub fn describe(work: &[Unbounded]) -> Option<String> {
    let sized = [Resource::VM_CPU, Resource::VM_MEMORY, Resource::CPU, Resource::MEMORY];
    let size = |one: &Unbounded| one.price.only(|resource| sized.contains(resource));
    let sort = |noun: &str, is_of_sort: &dyn Fn(&Unbounded) -> bool| {
        let work: Vec<_> = work.iter().filter(|one| is_of_sort(one)).collect();
        let mut names: Vec<_> = work.iter().map(|one| format!("{}/{}", one.namespace, one.name)).collect();
        names.sort();
        names.dedup();
        let mut total = work.iter().fold(Usage::default(), |total, one| total.plus(&size(one)));
        let mut otherwise = "";
        if total.is_empty() {
            total = work.iter().map(|one| (Resource::PODS, one.price.get(&Resource::PODS))).collect();
            otherwise = ", or set the annotation tollgate.dev/require: RequestsAndLimits";
        }
        let lines: Vec<_> = total.iter().map(|(name, amount)| format!("`{name}: \"{}\"`", name.show(amount))).collect();
        let (names, lines) = (list_up_to(MAX_NAMED, names, ", ").unwrap_or_default(), lines.join(" and "));
        (!work.is_empty()).then(|| {
            format!(
                "no quota bounds {noun} {names}; to hold it at today's size, add {lines} to the hard limits{otherwise}"
            )
        })
    };
    let sorts = [
        sort("the VM", &|one| one.is_vm),
        sort("the pod", &|one| !one.is_vm && !size(one).is_empty()),
        sort("the pod without requests", &|one| !one.is_vm && size(one).is_empty()),
    ];
    sorts.into_iter().flatten().reduce(|one, other| format!("{one}. {other}"))
}

/// A free pod, and a migration's target, take nothing that needs a bound.
fn escapes<'a>(mut quotas: impl Iterator<Item = &'a Quota> + Clone, charge: &Charge, pod: &Pod) -> bool {
    quotas.clone().any(Quota::limits_compute)
        && !quotas.any(|quota| quota.bounds(charge, pod.launcher().is_some()))
        && charge.usage.iter().any(|(resource, _)| resource.is_compute())
}

fn escaping<'a>(
    namespace: &str,
    quotas: impl Iterator<Item = &'a Quota> + Clone,
    prices: &Prices<'_>,
) -> BTreeSet<Uid> {
    let escapes =
        |(uid, charge): &(Uid, &Charge)| prices.pods.get(*uid).is_some_and(|pod| escapes(quotas.clone(), charge, pod));
    prices.context.limits.ledger().objects_in(namespace).filter(escapes).map(|(uid, _)| uid).collect()
}

/// The running pods that no quota of ours bounds, by namespace. Each method that changes it says whether it did.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bounds(Multimap<Name, Uid>);

impl Bounds {
    /// Notes what a pod pays, or with `None` that it has gone.
    pub fn note(&mut self, id: &ObjectRef, paid: Option<&Charge>, prices: &Prices<'_>) -> bool {
        let quotas = prices.context.limits.quotas_over(&id.namespace);
        let escapes = paid.zip(prices.pods.get(id.uid)).is_some_and(|(paid, pod)| escapes(quotas, paid, pod));
        self.0.set(id.namespace.clone(), id.uid, escapes)
    }

    /// Follows a change to the quotas over a namespace.
    pub fn review(&mut self, namespace: &Name, prices: &Prices<'_>) -> bool {
        let before: BTreeSet<Uid> = self.0.of(namespace).copied().collect();
        let after = escaping(namespace, prices.context.limits.quotas_over(namespace), prices);
        before
            .symmetric_difference(&after)
            .for_each(|uid| _ = self.0.set(namespace.clone(), *uid, after.contains(uid)));
        before != after
    }

    /// The work in a namespace that would have no bound if `quota` were as given, and nor has one from a native quota.
    pub fn unbounded(
        &self,
        namespace: &Name,
        quota: &Quota,
        natives: &[&Quota],
        prices: &Prices<'_>,
    ) -> Vec<Unbounded> {
        let limits = prices.context.limits;
        let uids = if !quota.limits_compute() {
            BTreeSet::new()
        } else if limits.quotas_over(namespace).any(|stored| stored == quota) {
            self.0.of(namespace).copied().collect()
        } else {
            escaping(
                namespace,
                limits.quotas_over(namespace).filter(|other| other.key != quota.key).chain([quota]),
                prices,
            )
        };
        let work = uids.into_iter().filter_map(|uid| {
            let pod = prices.pods.get(uid)?;
            let (natively, is_vm) =
                (Charge { scopes: pod.scopes.clone(), usage: pod.plain.clone() }, pod.launcher().is_some());
            let paid = limits.ledger().paid(namespace, &Account::Pod(pod.id.name.clone()), uid)?;
            (!natives.iter().any(|native| native.bounds(&natively, is_vm))).then(|| Unbounded {
                namespace: namespace.clone(),
                name: prices.vms.name_of(pod).unwrap_or(&pod.id.name).clone(),
                is_vm,
                price: paid.usage.clone(),
            })
        });
        work.collect()
    }
}
