//! Whether room that is promised stays free: a replica's for its successor, and a group's for the members still to start.
//!
//! Each of those pods costs one CPU, and they are all in one namespace.

use super::event::{Change, Event};
use super::workload::{State, Tie, Workload};
use super::world::World;
use std::collections::BTreeMap;
use std::time::Duration;
use tokio::time::Instant;
use tollgate_testkit::UNIT;

/// Longer than a group of the run lasts.
pub const KEEP_ROOM_FOR: Duration = Duration::from_secs(25);
/// Tollgate counts from a deleted pod's timestamp, which is rounded down to the second.
const SURELY_KEPT: Duration = KEEP_ROOM_FOR.saturating_sub(Duration::from_secs(2));
const AFTER_A_RESTORE: Duration = Duration::from_secs(60);
pub const NAMESPACE_PREFIX: &str = "crews";
/// How many pods the replicated workload wants.
pub const REPLICAS: usize = 2;

#[derive(Debug, Default)]
pub struct Promises {
    /// Replicas that started while room was promised to them.
    pub replacements: usize,
    pub groups_started: usize,
    pub broken: Vec<String>,
}

fn runs(workload: &Workload) -> bool {
    workload.state == State::Admitted
}

/// For each group of which no member has ended or gone, its size and how many members run.
fn groups(world: &World) -> impl Iterator<Item = (usize, usize)> {
    let mut groups: BTreeMap<&str, (usize, usize, usize)> = BTreeMap::new();
    for workload in world.workloads.values().filter(|workload| workload.state != State::Ended) {
        if let Tie::Group(name, size) = &workload.tie {
            let (_, there, running) = groups.entry(name).or_insert((*size, 0, 0));
            (*there, *running) = (*there + 1, *running + usize::from(runs(workload)));
        }
    }
    groups.into_values().filter(|(size, there, _)| size == there).map(|(size, _, running)| (size, running))
}

pub fn promises(events: &[Event]) -> Promises {
    let (mut world, mut found, mut vacated, mut restored) = (World::default(), Promises::default(), Vec::new(), None);
    for event in events {
        let before = world.workloads.get(&event.key).filter(|workload| runs(workload)).cloned();
        world.apply(event);
        let after = world.workloads.get(&event.key).filter(|workload| runs(workload));
        if matches!(event.change, Change::Restored(_)) {
            restored = Some(event.at);
        }
        vacated.retain(|at: &Instant| event.at - *at < SURELY_KEPT);
        let pod = match (before, after) {
            (Some(Workload { tie: Tie::Replica, .. }), None) => {
                vacated.push(event.at);
                None
            }
            (None, started) => started,
            _ => None,
        };
        found.replacements += usize::from(pod.is_some_and(|pod| pod.tie == Tie::Replica) && vacated.pop().is_some());
        let replicas = || world.workloads.values().filter(|it| it.tie == Tie::Replica && runs(it)).count();
        // A restore brings back pods and a journal that no leader has decided on.
        let is_excused = restored.is_some_and(|at| event.at - at < AFTER_A_RESTORE);
        vacated.truncate(if is_excused || vacated.is_empty() { 0 } else { REPLICAS.saturating_sub(replicas()) });

        let Some(pod) = pod.filter(|pod| pod.namespace.starts_with(NAMESPACE_PREFIX) && !is_excused) else { continue };
        let behind: usize = groups(&world).map(|(size, running)| (size - running) % size).sum();
        if let Tie::Group(_, size) = pod.tie {
            found.groups_started +=
                usize::from(world.workloads.values().filter(|it| it.tie == pod.tie && runs(it)).count() == size);
        }
        let promised = (vacated.len() + behind) as i128;
        let with_those =
            Workload { account: String::new(), cost: [("requests.cpu".into(), promised * UNIT)].into(), ..pod.clone() };
        if !world.fits(&with_those, &world.holdings()) {
            let Event { revision, key, .. } = event;
            found.broken.push(format!(
                "at revision {revision}, {key} left no room for {} replicas and {behind} members",
                vacated.len()
            ));
        }
    }
    found
}
