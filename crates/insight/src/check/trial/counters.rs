//! What the API server counts and refuses by itself: native quotas, and the object counts of ours.

use crate::check::present::Existing;
use crate::check::report::Warning;
use crate::world::{ObjectKind, World};
use std::collections::HashMap;
use tollgate_api::kind::Kind;
use tollgate_api::view::counted;
use tollgate_core::amount::resource::Meter;
use tollgate_core::limits::fit::Shortfall;
use tollgate_core::limits::quota::{Limit, Quota};
use tollgate_core::object::pod::Pod;
use tollgate_core::object::scopes::Scopes;
use tollgate_core::view::View;
use tollgate_core::{Amount, Name, Resource, Usage};

pub struct Counter {
    pub quota: Quota,
    pub native: bool,
    /// In the order of its limits.
    pub used: Vec<Amount>,
}

/// Something to be counted. Only pods and claims have scopes, and can be in a scope.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub namespace: &'a Name,
    pub scopes: Option<&'a Scopes>,
    pub usage: &'a Usage,
}

#[derive(Default)]
pub struct Counters {
    pub all: Vec<Counter>,
    by_namespace: HashMap<Name, Vec<usize>>,
}

fn all_pods() -> Resource {
    Resource::named("count/pods")
}

/// What native quota charges a pod from its creation, at the gate or not.
pub fn native_price(pod: &Pod) -> Usage {
    pod.plain.plus(&[(all_pods(), Amount::ONE)].into())
}

/// What native quota charges for the ResourceClaims that are made from a pod's templates.
pub fn claims_made_for(engine: View<'_>, pod: &Pod) -> Usage {
    let (prices, count) = (engine.device_prices(pod), counted::least(&Kind::DEVICE_CLAIM.resource()));
    let made = pod.devices.iter().flat_map(|devices| &devices.requests).filter(|request| request.template.is_some());
    made.filter_map(|request| prices.get(&request.name))
        .fold(Usage::default(), |sum, price| sum.plus(price).plus(&count))
}

/// Whether a cluster's usage of this is known only from a quota's status.
fn is_published_only(resource: &Resource) -> bool {
    (resource.meter() == Meter::Object && *resource != all_pods()) || resource.is_of_device_class()
}

impl Counter {
    fn counts(&self, item: Item<'_>) -> bool {
        item.scopes.map_or(self.quota.scopes.is_empty(), |scopes| self.quota.applies_to(scopes))
    }

    fn shortfall(&self, item: Item<'_>) -> Option<Shortfall> {
        self.quota.shortfall(item.usage, self.used.iter().copied())
    }
}

impl Counters {
    /// Starts from the pods and claims that the world holds, and from what a cluster has published of other kinds.
    pub fn new(world: &World, existing: Option<&Existing>, warnings: &mut Vec<Warning>) -> Self {
        let (engine, mut counters) = (world.engine(), Self::default());
        for usage in engine.ledger.keys().filter_map(|key| engine.usage(key)) {
            let counts = usage.quota.limits.iter().filter(|limit| limit.resource.meter() == Meter::Object);
            let limits: Vec<Limit> = counts.cloned().collect();
            if !limits.is_empty() {
                counters.add(Quota { limits, ..usage.quota.clone() }, false, usage.namespaces.keys());
            }
        }
        for stored in world.published().natives.values().filter(|stored| stored.manager().is_none()) {
            let quota = Quota { audit: false, ..stored.view.quota.clone() };
            let selected = stored.view.quota.selector.iter().flat_map(|selector| {
                engine
                    .limits
                    .namespaces()
                    .filter(|namespace| selector.matches(namespace))
                    .map(|namespace| &namespace.name)
            });
            counters.add(quota, true, stored.view.quota.key.namespace.iter().chain(selected));
        }
        if let Some(existing) = existing {
            counters.take_stock(world, existing, warnings);
        }
        counters
    }

    fn add<'a>(&mut self, quota: Quota, native: bool, namespaces: impl Iterator<Item = &'a Name>) {
        namespaces.for_each(|name| self.by_namespace.entry(name.clone()).or_default().push(self.all.len()));
        self.all.push(Counter { used: vec![Amount::ZERO; quota.limits.len()], quota, native });
    }

    fn take_stock(&mut self, world: &World, existing: &Existing, warnings: &mut Vec<Warning>) {
        let engine = world.engine();
        for pod in engine.all_pods().filter(|pod| !world.is_stand_in(&pod.id.namespace)) {
            let usage =
                if pod.is_over(engine.now.wall) { [(all_pods(), Amount::ONE)].into() } else { native_price(pod) };
            self.charge(Item { namespace: &pod.id.namespace, scopes: Some(&pod.scopes), usage: &usage });
        }
        let claims = world.objects().filter(|(found, _)| found.kind == ObjectKind::Claim);
        for claim in claims.filter_map(|(_, uid)| engine.volumes.claim(uid)) {
            self.charge(Item { namespace: &claim.id.namespace, scopes: Some(&claim.scopes), usage: &claim.price() });
        }
        for Counter { quota, used, .. } in &mut self.all {
            for (Limit { name, resource, .. }, used) in quota.limits.iter().zip(used) {
                match existing.counts.get(&(quota.key.clone(), resource.clone())) {
                    _ if !is_published_only(resource) => {}
                    Some(count) => *used = *count,
                    None => warnings.push(Warning::general(format!(
                        "quota {} does not count {name} yet, so those that the cluster has are left out",
                        quota.key
                    ))),
                }
            }
        }
    }

    pub fn over(&self, namespace: &str) -> impl Iterator<Item = &Counter> + use<'_> {
        self.by_namespace.get(namespace).into_iter().flatten().filter_map(|index| self.all.get(*index))
    }

    /// Whether any counter would be charged for it.
    pub fn count(&self, item: Item<'_>) -> bool {
        let mut limits = self.over(item.namespace).filter(|it| it.counts(item)).flat_map(|it| &it.quota.limits);
        limits.any(|limit| !item.usage.get(&limit.resource).is_zero())
    }

    /// The first that it does not fit, of the quotas that are enforced or of those that audit.
    pub fn shortfall(&self, item: Item<'_>, audit: bool) -> Option<Shortfall> {
        let mut counters = self.over(item.namespace).filter(|it| it.quota.audit == audit && it.counts(item));
        counters.find_map(|counter| counter.shortfall(item))
    }

    /// Native quota refuses a pod that leaves out a figure that it limits.
    pub fn omission(&self, item: Item<'_>, unstated: &[Resource]) -> Option<String> {
        self.over(item.namespace).filter(|it| it.native && it.counts(item)).find_map(|Counter { quota, .. }| {
            let limits = quota.limits.iter().filter(|limit| unstated.contains(&limit.resource));
            let names: Vec<&str> = limits.map(|limit| limit.name.as_str()).collect();
            (!names.is_empty()).then(|| format!("failed quota: {}: must specify {}", quota.key.name, names.join(",")))
        })
    }

    pub fn charge(&mut self, item: Item<'_>) {
        self.book(item, |used, amount| used + amount);
    }

    pub fn refund(&mut self, item: Item<'_>) {
        self.book(item, Amount::excess_over);
    }

    fn book(&mut self, item: Item<'_>, change: fn(Amount, Amount) -> Amount) {
        for index in self.by_namespace.get(item.namespace).into_iter().flatten() {
            if let Some(counter) = self.all.get_mut(*index).filter(|counter| counter.counts(item)) {
                let limits = counter.quota.limits.iter().zip(&mut counter.used);
                limits.for_each(|(limit, used)| *used = change(*used, item.usage.get(&limit.resource)));
            }
        }
    }
}
