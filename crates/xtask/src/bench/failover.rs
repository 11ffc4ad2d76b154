//! How long releases pause when the leader stops or is killed.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tollgate_testkit::{Identity, Namespace, PodBuilder, Tollgate, eventually, is_gated, wait_for};

use super::Options;
use super::figures::{Figure, Figures};
use super::rig::Rig;

const GIVE_UP_AFTER: Duration = Duration::from_secs(90);

pub async fn run(rig: &Rig, options: &Options, figures: &mut Figures) -> Result<()> {
    for _ in 0..options.rounds {
        let (full, leader) = (full(rig).await?, leader(rig).await?);
        let start = Instant::now();
        leader.stop().await?;
        full.delete_pod("running").await?;
        figures.record(Figure::AfterStop, rig.setup, seconds_until_released(&full, start).await?);
        leader.restart().await?;
    }
    for _ in 0..options.rounds {
        let (full, leader) = (full(rig).await?, leader(rig).await?);
        // A pod that takes no gate leaves spare room on the Lease, which the next one needs.
        let (reserved, _) = rig.namespace(&[], &[("requests.cpu", "10")]).await?;
        create(&reserved, "running", "1", false).await?;
        let start = Instant::now();
        leader.kill()?;
        full.delete_pod("running").await?;
        create(&reserved, "waiting", "9", true).await?;
        figures.record(Figure::AfterKill, rig.setup, seconds_until_released(&full, start).await?);
        figures.record(Figure::ForReservedRoom, rig.setup, seconds_until_released(&reserved, start).await?);
        leader.restart().await?;
    }
    Ok(())
}

async fn create(namespace: &Namespace, name: &str, cpu: &str, gated: bool) -> Result<()> {
    let pod = eventually("a create to be accepted", || {
        namespace.create_as(Identity::Admin, PodBuilder::named(name).cpu(cpu))
    });
    ensure!(is_gated(&pod.await?) == gated, "{name} should {}have taken the gate", if gated { "" } else { "not " });
    Ok(())
}

/// A namespace in which one pod runs and one waits.
async fn full(rig: &Rig) -> Result<Namespace> {
    let (namespace, _) = rig.namespace(&[], &[("requests.cpu", "1")]).await?;
    create(&namespace, "running", "1", false).await?;
    create(&namespace, "waiting", "1", true).await?;
    namespace.wait_held("waiting").await?;
    Ok(namespace)
}

async fn leader(rig: &Rig) -> Result<&Tollgate> {
    let mut leader = None;
    for replica in &rig.replicas {
        leader = leader.or(replica.is_leader().await?.then_some(replica));
    }
    leader.context("no replica leads")
}

async fn seconds_until_released(namespace: &Namespace, start: Instant) -> Result<f64> {
    wait_for("releases to resume", GIVE_UP_AFTER, || async {
        ensure!(!namespace.is_gated("waiting").await?, "the pod still waits");
        Ok(start.elapsed().as_secs_f64())
    })
    .await
}
