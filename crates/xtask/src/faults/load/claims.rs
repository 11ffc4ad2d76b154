//! The life of a claim.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{Actor, insist};
use crate::faults::plan::seconds;
use crate::faults::tenants::CLASS;
use tollgate_testkit::volume_name;
use tollgate_testkit::{Identity, Kind, claim_of};

const PATIENCE: Duration = Duration::from_secs(10);

pub(super) async fn live(mut actor: Actor) {
    let stage = actor.stage.clone();
    let namespace = stage.tenants.any(&mut actor.rng);
    let claims = namespace.objects(Identity::Tenant, Kind::CLAIM);
    // Some share a name, so that creates fail after admission, or race the deletion of their namesake.
    let name = if actor.rng.u32(..8) == 0 { "namesake".into() } else { format!("claim-{}", actor.serial) };
    let mut size = actor.rng.u32(1..3);
    let created = actor.note("create a claim", claims.create(claim_of(&name, &format!("{size}Gi"), CLASS)).await);

    if created.is_some() && matches!(timeout(PATIENCE, namespace.provision(&name)).await, Ok(Ok(()))) {
        for _ in 0..2 {
            sleep(seconds(&mut actor.rng, 1..8)).await;
            if actor.rng.bool() {
                size += 1;
                actor.note("expand a claim", namespace.expand(&name, &format!("{size}Gi")).await);
            }
        }
        sleep(seconds(&mut actor.rng, 0..5)).await;
    }
    // Even a create that reported an error may have been stored.
    insist(|| claims.delete(&name)).await;
    if let Some(claim) = created {
        let (volumes, volume) = (stage.sandbox.objects(Kind::VOLUME), volume_name(&claim));
        insist(|| volumes.delete(&volume)).await;
    }
}
