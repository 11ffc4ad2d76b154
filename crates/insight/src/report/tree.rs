//! The trees of SharedQuotas: what each node is guaranteed, uses, has borrowed and has lent.

use super::{Figure, Source, Wait};
use crate::world::World;
use serde::Serialize;
use std::collections::HashMap;
use tollgate_core::limits::ledger::{QuotaId, Sum};
use tollgate_core::limits::quota::QuotaKey;
use tollgate_core::limits::stakes::Share;
use tollgate_core::{Amount, Name, Resource};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NodeReport {
    pub name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<Name>,
    /// Zero for a root.
    pub depth: usize,
    /// How many pods are at the gate in it and below it, of those that the caller can see.
    pub waiting: usize,
    /// One for each resource that it or an ancestor names.
    pub shares: Vec<ShareReport>,
}

/// A figure is left out where there is none, and `used` where the caller cannot see it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ShareReport {
    pub resource: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guaranteed: Option<Figure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hard: Option<Figure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used: Option<Figure>,
    /// That of `used`.
    pub source: Source,
    /// What it uses beyond its guarantee.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub borrowed: Option<Figure>,
    /// The part of its guarantee that others use. Always recomputed, and only in a view of all namespaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lent: Option<Figure>,
}

fn share(world: &World, (id, key): (QuotaId, &QuotaKey), share: &Share) -> ShareReport {
    let (stakes, sees_all, resource) = (world.engine().ledger.stakes(), world.part().is_none(), &share.resource);
    let listed = world.published().quota(key).and_then(|stored| stored.status.total.used.as_ref());
    let published = listed.into_iter().flatten().find(|(name, _)| Resource::named(name) == *resource);
    let published: Option<Amount> = published.and_then(|(_, used)| used.text().parse().ok());
    let used = published.or(sees_all.then_some(share.sum.used));
    let unless_zero = |amount: Amount| (!amount.is_zero()).then(|| Figure::of(resource, amount));
    let borrowed = |used| stakes.borrowed(id, &share.using(Sum { used, ..share.sum }));
    ShareReport {
        resource: resource.as_str().into(),
        guaranteed: unless_zero(share.guaranteed),
        hard: share.hard.map(|hard| Figure::of(resource, hard)),
        used: used.map(|used| Figure::of(resource, used)),
        source: if published.is_some() { Source::Published } else { Source::Recomputed },
        borrowed: used.map(borrowed).and_then(unless_zero),
        lent: unless_zero(stakes.lent(id, share)).filter(|_| sees_all),
    }
}

/// The nodes that are `wanted`, each before those below it.
pub(super) fn nodes(world: &World, waiting: &[Wait], is_wanted: impl Fn(QuotaId) -> bool) -> Vec<NodeReport> {
    let (ledger, forest) = (world.engine().ledger, world.engine().limits.forest());
    let mut waits: HashMap<QuotaId, usize> = HashMap::new();
    for node in waiting.iter().flat_map(|wait| ledger.nodes_of(&wait.pod.namespace)) {
        ledger.stakes().path(*node).for_each(|(id, _)| *waits.entry(id).or_default() += 1);
    }
    let report = |name: Name| {
        let (key, place) = (QuotaKey::node(&name), forest.place(&name)?);
        let id = ledger.id(&key).filter(|id| is_wanted(*id))?;
        let shares = ledger.stakes().get(id)?.shares.iter().map(|it| share(world, (id, &key), it)).collect();
        let waiting = waits.get(&id).copied().unwrap_or_default();
        Some(NodeReport { name, parent: place.parent.clone(), depth: place.depth, waiting, shares })
    };
    forest.roots().iter().flat_map(|root| forest.branch(root)).filter_map(report).collect()
}

/// These nodes with their ancestors, and with the children of each if `with_children`.
pub(super) fn around(world: &World, own: &[QuotaId], with_children: bool) -> Vec<NodeReport> {
    let (engine, stakes) = (world.engine(), world.engine().ledger.stakes());
    let path: Vec<_> = own.iter().flat_map(|node| stakes.path(*node)).map(|(id, _)| id).collect();
    let is_child = |id| with_children && stakes.get(id).and_then(|it| it.parent).is_some_and(|it| own.contains(&it));
    let waiting = (!path.is_empty()).then(|| super::wait::Waits::new(world).among(engine.all_pods()));
    nodes(world, &waiting.unwrap_or_default(), |id| path.contains(&id) || is_child(id))
}
