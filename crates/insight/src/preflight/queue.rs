//! What would become of the pods that wait at AAQ's gate.

use crate::world::{ObjectKind, Reference, World};
use serde::Serialize;
use std::collections::HashSet;
use tollgate_core::Uid;
use tollgate_core::limits::fit::Shortfall;
use tollgate_core::reason::Reason;
use tollgate_core::view::Position;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Queue {
    /// In the order of their release.
    pub released: Vec<Reference>,
    /// Pods that would wait for something that AAQ does not see.
    pub newly_held: Vec<Held>,
    /// How many others would go on waiting.
    pub still_waiting: usize,
}

#[derive(Debug, Serialize)]
pub struct Held {
    #[serde(flatten)]
    pub pod: Reference,
    pub reason: &'static str,
    pub message: String,
}

/// Whether only Tollgate's figures keep this pod out.
fn fits_only_under_aaq(world: &World, pod: Uid) -> bool {
    let Some(bill) = world.engine().pod_bill(pod).filter(|bill| bill.position == Position::Waiting) else {
        return false;
    };
    let fits = |short: &Shortfall| {
        let used = |name| world.published().quota(&short.quota)?.used(name);
        short.lacks.iter().all(|lack| used(&lack.name).is_some_and(|used| lack.fits_beside(used)))
    };
    let shortfalls = world.engine().ledger.shortfalls(&bill.pod.id.namespace, &bill.charge);
    !shortfalls.is_empty() && shortfalls.iter().all(fits)
}

impl Queue {
    pub(super) fn rehearse(world: &mut World) -> Self {
        let pods = world.engine().all_pods().map(|pod| pod.id.uid);
        let squeezed: HashSet<Uid> = pods.filter(|pod| fits_only_under_aaq(world, *pod)).collect();
        let released = world.release().iter().map(|pod| Reference::of(ObjectKind::Pod, pod)).collect();

        let engine = world.engine();
        let mut queue = Self { released, newly_held: Vec::new(), still_waiting: 0 };
        for pod in engine.all_pods().filter(|pod| engine.is_waiting(pod.id.uid)) {
            let is_new = |reason: &Reason| !matches!(reason, Reason::Exceeded(_)) || squeezed.contains(&pod.id.uid);
            match engine.reason(pod.id.uid).filter(is_new) {
                Some(reason) => queue.newly_held.push(Held {
                    pod: Reference::of(ObjectKind::Pod, &pod.id),
                    reason: reason.code(),
                    message: reason.to_string(),
                }),
                None => queue.still_waiting += 1,
            }
        }
        queue.newly_held.sort_by(|one, other| one.pod.cmp(&other.pod));
        queue
    }
}
