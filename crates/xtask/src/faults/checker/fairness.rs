//! Whether the quiet tenant's pods start on time, whatever the others do.

use super::event::Event;
use super::workload::State;
use super::world::World;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;
use tokio::time::Instant;
use tollgate_testkit::QUIET_LABEL;

/// The run shares its cores with three API servers. The benchmark measures how long a release really takes.
pub const ON_TIME: Duration = Duration::from_secs(3);

/// The times in which Tollgate itself or the control plane was struck, or was getting over that. No tenant is an excuse.
pub struct Excuses(pub Vec<Range<Instant>>);

impl Excuses {
    pub fn cover(&self, time: &Range<Instant>) -> bool {
        self.0.iter().any(|excuse| excuse.start <= time.end && time.start <= excuse.end)
    }
}

/// Each time for which a pod of the quiet tenant stood at the gate though it fitted, with that pod's key.
pub fn quiet_waits(events: &[Event]) -> Vec<(String, Range<Instant>)> {
    let (mut world, mut fitting, mut waits) = (World::default(), BTreeMap::new(), Vec::new());
    for event in events {
        world.apply(event);
        let waiting = world.workloads.iter().filter(|(_, it)| it.state == State::Waiting && it.kind == "pod");
        let quiet = waiting.filter(|(_, pod)| world.rules.has_label(&pod.namespace, QUIET_LABEL));
        let now: BTreeMap<_, _> = quiet
            .filter(|(_, pod)| world.fits(pod, &world.holdings()))
            .map(|(key, _)| (key.clone(), fitting.remove(key).unwrap_or(event.at)))
            .collect();
        waits.extend(std::mem::replace(&mut fitting, now).into_iter().map(|(key, since)| (key, since..event.at)));
    }
    waits.extend(
        fitting.into_iter().zip(events.last().into_iter().cycle()).map(|((key, since), last)| (key, since..last.at)),
    );
    waits
}
