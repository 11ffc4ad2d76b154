//! Finds work that runs beside a quota on CPU or memory, and that no quota puts any bound on.

use super::Quota;
use crate::ledger::Charge;
use crate::{Name, Resource, Usage};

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
        self.applies_to(&charge.traits)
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
        let more = names.len().checked_sub(MAX_NAMED).filter(|more| *more > 0);
        let more = more.map(|more| format!(" and {more} more")).unwrap_or_default();
        names.truncate(MAX_NAMED);
        let mut total = work.iter().fold(Usage::default(), |total, one| total.plus(&size(one)));
        let mut otherwise = "";
        if total.is_empty() {
            total = work.iter().map(|one| (Resource::PODS, one.price.get(&Resource::PODS))).collect();
            otherwise = ", or set the annotation tollgate.dev/require: RequestsAndLimits";
        }
        let lines: Vec<_> = total.iter().map(|(name, amount)| format!("`{name}: \"{}\"`", name.show(amount))).collect();
        let (names, lines) = (names.join(", "), lines.join(" and "));
        (!work.is_empty()).then(|| {
            format!("no quota bounds {noun} {names}{more}; to hold it at today's size, add {lines} to the hard limits{otherwise}")
        })
    };
    let sorts = [
        sort("the VM", &|one| one.is_vm),
        sort("the pod", &|one| !one.is_vm && !size(one).is_empty()),
        sort("the pod without requests", &|one| !one.is_vm && size(one).is_empty()),
    ];
    sorts.into_iter().flatten().reduce(|one, other| format!("{one}. {other}"))
}
