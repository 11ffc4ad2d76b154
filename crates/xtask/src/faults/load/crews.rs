//! Groups and the pods of a replicated workload, beside a backlog that would take any room that they lose.

use super::Actor;
use super::pods::remove;
use crate::faults::plan::seconds;
use serde_json::json;
use std::ops::Range;
use tokio::time::sleep;
use tollgate_testkit::PodBuilder;

pub(super) async fn live_in_backlog(actor: Actor) {
    live(actor, "backlog", 1, 4..10, |pod| pod).await;
}

pub(super) async fn live_as_group(mut actor: Actor) {
    let (name, size) = (format!("crew-{}", actor.serial), actor.rng.u32(2..=4));
    let member = |pod: PodBuilder| {
        pod.annotation("tollgate.dev/group", &name).annotation("tollgate.dev/group-size", &size.to_string())
    };
    live(actor, "crew", size, 6..16, member).await;
}

/// No controller runs for its owner. So its successor comes before it goes, or after, or never.
pub(super) async fn live_as_replica(actor: Actor) {
    let owner = actor.stage.tenants.replicated.clone();
    live(actor, "replica", 1, 6..16, |pod| pod.owner(&owner)).await;
}

async fn live(mut actor: Actor, prefix: &str, count: u32, lasts: Range<u64>, shape: impl Fn(PodBuilder) -> PodBuilder) {
    let (stage, names) =
        (actor.stage.clone(), Vec::from_iter((0..count).map(|at| format!("{prefix}-{}-{at}", actor.serial))));
    for name in &names {
        let pod = shape(PodBuilder::named(name).cpu("1").spec(json!({"terminationGracePeriodSeconds": 3600})));
        actor.note_patient(&format!("create a {prefix} pod"), stage.tenants.crews.create(pod).await);
    }
    sleep(seconds(&mut actor.rng, lasts)).await;
    for name in &names {
        remove(&stage.tenants.crews, name).await;
    }
}
