//! Whether only reclaimable pods are evicted, and only while other work waits for their room.

use super::allowance::Allowance;
use super::event::{Change, Event};
use super::workload::{ORDINARY_CPU, State};
use super::world::World;
use tokio::time::Instant;

/// That of the namespaces under the run's tree.
pub const TREE_PREFIX: &str = "tree";

#[derive(Debug, Default)]
pub struct Evictions {
    pub count: usize,
    pub wrong: Vec<String>,
}

pub fn evictions(events: &[Event], allowance: &Allowance) -> Evictions {
    let (mut world, mut found, mut last_wait) = (World::default(), Evictions::default(), None::<Instant>);
    for event @ Event { revision, at, key, change } in events {
        let mut under_tree = world.workloads.values().filter(|it| it.namespace.starts_with(TREE_PREFIX));
        if under_tree.any(|it| it.state == State::Waiting) {
            last_wait = Some(*at);
        }
        let was_evicted = world.workloads.get(key).is_some_and(|it| it.is_evicted);
        world.apply(event);
        let Change::Workload(pod) = change else { continue };
        if !pod.is_evicted || was_evicted {
            continue;
        }
        found.count += 1;
        if pod.cost.contains_key(ORDINARY_CPU) {
            found.wrong.push(format!("at revision {revision}, {key} was evicted, and is not reclaimable"));
        } else if last_wait.is_none_or(|last| *at - last > allowance.at(*at)) {
            found.wrong.push(format!("at revision {revision}, {key} was evicted while nothing waited"));
        }
    }
    found
}
