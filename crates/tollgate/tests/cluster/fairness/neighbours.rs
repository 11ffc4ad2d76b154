//! A quiet tenant beside a noisy one, under one cluster quota.

use crate::fixtures::Plain;
use anyhow::{Result, ensure};
use std::time::Duration;
use tollgate_testkit::{Identity, Kind, Mischief, Neighbours, PodBuilder};

/// Before a webhook that hangs has timed out, or a reservation has. The benchmark measures how long it really takes.
const UNDISTURBED: Duration = Duration::from_secs(7);

pub async fn check_served(neighbours: &Neighbours) -> Result<()> {
    let service = neighbours.serve_quiet(UNDISTURBED).await;
    ensure!(
        service.refusals.is_empty() && service.start.max(service.event).max(service.release) < UNDISTURBED,
        "{service:?}"
    );
    Ok(())
}

async fn check_beside(plain: &Plain, mischief: Mischief, size: usize) -> Result<()> {
    let neighbours = Neighbours::settle(plain, 8, &[mischief], size).await?;
    neighbours.during(mischief, check_served(&neighbours)).await?;
    neighbours.tidy(mischief).await
}

pub async fn long_names_slow_nobody_else(plain: &Plain) -> Result<()> {
    check_beside(plain, Mischief::LongNames, 75).await
}

pub async fn nor_does_a_webhook_that_is_down_or_hangs(plain: &Plain) -> Result<()> {
    tokio::try_join!(check_beside(plain, Mischief::WebhookDown, 20), check_beside(plain, Mischief::WebhookHangs, 15))
        .map(drop)
}

pub async fn a_quiet_tenants_event_passes_a_backlog(plain: &Plain) -> Result<()> {
    let neighbours = Neighbours::settle(plain, 8, &[Mischief::EventStorm], 35).await?;
    let told = async {
        neighbours.quiet.wait_held(&neighbours.quiet.create(PodBuilder::named("large").cpu("6")).await?).await?;
        neighbours
            .noisy(Mischief::EventStorm)?
            .objects(Identity::Admin, Kind::new("v1", "Event", "events"))
            .list()
            .await
    };
    let written = neighbours.during(Mischief::EventStorm, told).await?.len();
    ensure!((100..350).contains(&written), "{written} of the noisy tenant's 350 events came first");
    neighbours.tidy(Mischief::EventStorm).await
}
