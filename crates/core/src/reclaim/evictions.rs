//! Sees each eviction through: first politely, and once patience has run out by deleting the pod.

use super::Scene;
use crate::action::{Action, Eviction, Means};
use crate::object::pod::{Life, Standing};
use crate::time::Timers;
use crate::{Name, Time, Uid};
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

const AGAIN_AFTER: Duration = Duration::from_secs(1);
/// A deadline is rounded to seconds, and comes from another machine's clock.
const LEEWAY: Duration = Duration::from_secs(2);

/// Once patience has run out, a delete has this long to show.
const FAILED_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default)]
pub(super) struct Evictions {
    /// When each began, by the wall clock.
    begun: HashMap<Uid, Time>,
    attempts: Timers<Uid>,
    /// Those that not even a delete has ended, each with its namespace.
    pub failing: BTreeMap<Uid, Name>,
}

impl Evictions {
    /// Says whether this is news, to this leader and to any before it.
    pub fn begin(&mut self, uid: Uid, scene: &Scene<'_>) -> bool {
        if self.begun.contains_key(&uid) {
            return false;
        }
        let marked = scene.pods.get(uid).and_then(|pod| pod.reclaimed());
        self.begun.insert(uid, marked.map_or(scene.now.wall, |marked| marked.min(scene.now.wall)));
        self.attempts.set(scene.now.steady, uid);
        marked.is_none()
    }

    pub fn run(&mut self, is_evicted: impl Fn(Uid) -> bool, scene: &Scene<'_>, actions: &mut Vec<Action>) {
        let (now, grace) = (scene.now, scene.limits.queueing().patience);
        let report = |namespace: &Name| {
            let nodes = scene.limits.quotas_over(namespace).filter(|quota| quota.key.is_node());
            nodes.map(|quota| Action::UpdateStatus(quota.key.clone()))
        };
        while let Some(uid) = self.attempts.pop_due(now.steady) {
            let Some((pod, begun)) = scene.pods.get(uid).zip(self.begun.get(&uid)).filter(|_| is_evicted(uid)) else {
                self.begun.remove(&uid);
                actions.extend(self.failing.remove(&uid).iter().flat_map(report));
                continue;
            };
            self.attempts.set(now.steady + AGAIN_AFTER, uid);
            if pod.life == Life::Active
                && now.wall.since(*begun) >= grace + FAILED_AFTER
                && self.failing.insert(uid, pod.id.namespace.clone()).is_none()
            {
                actions.extend(report(&pod.id.namespace));
            }
            let means = match (pod.life, pod.launcher()) {
                (Life::Leaving(deadline), _) if deadline > now.wall + grace + LEEWAY => Means::Delete,
                (Life::Leaving(_) | Life::Finished, _) => continue,
                _ if now.wall.since(*begun) >= grace => Means::Delete,
                (_, Some(launcher)) if launcher.standing >= Standing::Resized => Means::ShutDown,
                // Nothing shows that the VMI which it names is its own.
                (_, Some(_)) => Means::Delete,
                (_, None) => Means::Evict,
            };
            actions.push(Action::Evict(Eviction { pod: pod.id.clone(), means, grace }));
        }
    }
}
