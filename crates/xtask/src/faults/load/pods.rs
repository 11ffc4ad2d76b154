//! The life of a plain pod.

use serde_json::json;
use tokio::time::sleep;

use super::{Actor, insist};
use crate::faults::plan::seconds;
use tollgate_testkit::{Identity, Kind, Namespace, PodBuilder};

pub(super) async fn live(mut actor: Actor) {
    let stage = actor.stage.clone();
    let namespace = stage.tenants.any(&mut actor.rng);
    // Some share a name, so that creates fail after admission, or race the deletion of their namesake.
    let name = if actor.rng.u32(..8) == 0 { "namesake".into() } else { format!("pod-{}", actor.serial) };
    let pod = PodBuilder::named(&name).cpu(&actor.rng.u32(1..3).to_string());
    // A pod stops counting when its grace is over, which the checker, knowing no wall clock, could not tell.
    let pod = pod.spec(json!({"terminationGracePeriodSeconds": 3600}));
    let created = if actor.rng.u32(..4) == 0 {
        actor.note("create a pod with nodeName", namespace.create(pod.node_name(&stage.nodes.names()[0])).await)
    } else {
        actor.note_patient("create a pod", namespace.create(pod).await)
    };

    if let Some(pod) = created {
        for _ in 0..2 {
            sleep(seconds(&mut actor.rng, 1..12)).await;
            // A pod that still waits is resized too, which must not slip past its ungating.
            if actor.rng.u32(..3) == 0 {
                let size = json!({"requests": {"cpu": actor.rng.u32(1..4).to_string()}});
                actor.note("resize a pod", namespace.resize(&pod, "main", size).await);
            }
        }
        if actor.rng.u32(..5) == 0 && namespace.is_gated(&pod).await.is_ok_and(|gated| !gated) {
            let _ = stage.nodes.finish(&pod).await;
            sleep(seconds(&mut actor.rng, 0..5)).await;
        }
    }
    // Even a create that reported an error may have been stored.
    remove(namespace, &name).await;
}

/// Two of three are reclaimable, so that the tree is mostly full of loans when an owner comes.
pub(super) async fn live_under_tree(mut actor: Actor) {
    let (stage, name) = (actor.stage.clone(), format!("sharer-{}", actor.serial));
    let team = &stage.tenants.sharers[actor.rng.usize(..stage.tenants.sharers.len())];
    let pod = PodBuilder::named(&name).cpu(&actor.rng.u32(1..3).to_string());
    let pod = pod.spec(json!({"terminationGracePeriodSeconds": 3600}));
    let pod = if actor.rng.u32(..3) > 0 { pod.reclaimable() } else { pod };
    actor.note_patient("create a pod under the tree", team.create(pod).await);
    sleep(seconds(&mut actor.rng, 6..20)).await;
    remove(team, &name).await;
}

pub async fn remove(namespace: &Namespace, name: &str) {
    let pods = namespace.objects(Identity::Tenant, Kind::POD);
    insist(|| pods.delete(name)).await;
}
