//! Replays the cluster's history, and judges every write that makes an account hold more.
//!
//! Such a write must leave each quota of its namespace within the limit in force at that revision. The one excuse
//! is that something changed within the [`Allowance`], too late for Tollgate to have known:
//!
//! - The limit is the highest of that time. A quota that was absent for some of it has none.
//! - Only the namespaces that were selected and gated for all of that time count.
//! - In a quota that was overdrawn, an account may take back what it held, up to the quota's peak of that time.
//!
//! So a quota whose limits and namespaces never change has no allowance at all.

mod allowance;
mod claims;
mod event;
mod evictions;
mod fairness;
mod pods;
mod promises;
#[cfg(test)]
mod tests;
mod workload;
mod world;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use tokio::time::Instant;

pub use self::allowance::{ALLOWANCE, Allowance};
pub use self::event::{Change, Event};
pub use self::evictions::{TREE_PREFIX, evictions};
pub use self::fairness::{Excuses, ON_TIME, quiet_waits};
pub use self::promises::{KEEP_ROOM_FOR, NAMESPACE_PREFIX, REPLICAS, promises};
use self::workload::{State, Workload};
pub use self::world::World;
use self::world::{Holdings, Rules, in_units};

#[derive(Debug)]
pub struct Overshoot {
    pub revision: u64,
    pub workload: String,
    quota: String,
    resource: String,
    used: i128,
    hard: i128,
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub events: usize,
    /// By kind of workload and way in.
    pub admissions: BTreeMap<String, usize>,
    /// Admissions that took a quota exactly to a limit.
    pub filled_a_quota: usize,
    /// Admissions past the limit in force that the allowance excuses.
    pub allowed_for: usize,
    /// The oldest change that one of those needed.
    pub longest_allowance: Duration,
    pub overshoots: Vec<Overshoot>,
}

/// The cluster as it was until some write.
struct Past {
    until: Instant,
    rules: Rules,
    holdings: Holdings,
}

/// No run of faults is this long. Forgetting can only make the checker stricter.
const MEMORY: Duration = Duration::from_secs(180);

pub fn replay(events: &[Event], allowance: &Allowance) -> Verdict {
    let mut verdict = Verdict { events: events.len(), ..Verdict::default() };
    let mut world = World::default();
    let mut past: Vec<Past> = Vec::new();
    for event in events {
        past.drain(..past.partition_point(|past| event.at - past.until > MEMORY));
        past.push(Past { until: event.at, rules: world.rules.clone(), holdings: world.holdings() });
        let earlier = world.workloads.get(&event.key).cloned();
        world.apply(event);

        let Change::Workload(workload) = &event.change else { continue };
        let Some(way_in) = way_in(earlier.as_ref(), workload) else { continue };
        if world.rules.is_gated(&workload.namespace) {
            *verdict.admissions.entry(format!("{}, {way_in}", workload.kind)).or_default() += 1;
        }
        let allowance = allowance.at(event.at);
        let recent = &past[past.partition_point(|past| event.at - past.until > allowance)..];
        verdict.judge(&Admission { event, workload, holdings: world.holdings(), recent }, &world.rules);
    }
    verdict
}

fn way_in(earlier: Option<&Workload>, workload: &Workload) -> Option<&'static str> {
    match earlier {
        Some(earlier) if workload.state == State::Raising => (workload.cost != earlier.cost).then_some("grown"),
        _ if workload.state != State::Admitted => None,
        None => Some("at creation"),
        Some(earlier) if earlier.state != State::Admitted => Some("from the gate"),
        Some(earlier) => {
            let grew = workload.cost.iter().any(|(resource, amount)| Some(amount) > earlier.cost.get(resource));
            grew.then_some("resized")
        }
    }
}

struct Admission<'a> {
    event: &'a Event,
    workload: &'a Workload,
    /// Just after it.
    holdings: Holdings,
    /// What lies within the allowance, oldest first. The last is the moment before it.
    recent: &'a [Past],
}

impl Admission<'_> {
    fn adds(&self, resource: &str) -> bool {
        let before = self.recent.last().map_or(0, |past| past.holdings.of(self.workload, resource));
        self.holdings.of(self.workload, resource) > before
    }

    /// The shortest look back that excuses it, if any does.
    fn excuse(&self, rules: &Rules, key: &str, resource: &str) -> Option<Duration> {
        let quota = &rules.quotas[key];
        let (mut hard, mut namespaces) = (quota.hard[resource], rules.selected(quota));
        let (mut held, mut peak) = (0, 0);
        for past in self.recent.iter().rev() {
            let age = Some(self.event.at - past.until);
            let Some(then) = past.rules.quotas.get(key).filter(|then| then.hard.contains_key(resource)) else {
                return age;
            };
            let selected = past.rules.selected(then);
            namespaces.retain(|namespace| selected.contains(namespace) && past.rules.is_gated(namespace));
            hard = hard.max(then.hard[resource]);
            held = held.max(past.holdings.of(self.workload, resource));
            peak = peak.max(past.holdings.total(&namespaces, resource));

            let used = self.holdings.total(&namespaces, resource);
            let takes_back = self.holdings.of(self.workload, resource) <= held && used <= peak;
            if !namespaces.contains(self.workload.namespace.as_str()) || used <= hard || takes_back {
                return age;
            }
        }
        None
    }
}

impl Verdict {
    fn judge(&mut self, admission: &Admission<'_>, rules: &Rules) {
        let (mut filled, mut excused) = (false, None);
        for (key, quota) in rules.enforced_in(&admission.workload.namespace) {
            for (resource, &hard) in quota.hard.iter().filter(|(resource, _)| admission.adds(resource)) {
                let used = admission.holdings.total(&rules.selected(quota), resource);
                filled |= used == hard;
                if used <= hard {
                    continue;
                }
                match admission.excuse(rules, key, resource) {
                    Some(age) => excused = excused.max(Some(age)),
                    None => self.overshoots.push(Overshoot {
                        revision: admission.event.revision,
                        workload: admission.event.key.clone(),
                        quota: key.clone(),
                        resource: resource.clone(),
                        used,
                        hard,
                    }),
                }
            }
        }
        self.filled_a_quota += usize::from(filled);
        self.allowed_for += usize::from(excused.is_some());
        self.longest_allowance = self.longest_allowance.max(excused.unwrap_or_default());
    }
}

impl fmt::Display for Overshoot {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { revision, workload, quota, resource, used, hard } = self;
        let (used, hard) = (in_units(*used), in_units(*hard));
        write!(out, "at revision {revision}, {workload} took {resource} to {used} of {hard} in {quota}")
    }
}
