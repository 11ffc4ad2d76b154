//! Ordinary pods: no gate for one that fits, and a wait for one that does not.

use anyhow::{Result, ensure};
use kube::ResourceExt;
use tollgate_testkit::{Checkpoint, PodBuilder, is_gated};

use super::Cluster;
use super::tenant::{CPU, Tenant, exceeded, placed, pod};

pub async fn a_pod_that_fits_is_written_once_and_unchanged(cluster: &Cluster) -> Result<()> {
    let team = Tenant::with_cpus(&cluster.sandbox, "2").await?;
    let pods = [team.admit(pod("named", "1")).await?, team.admit(PodBuilder::generated("last-").cpu("1")).await?];
    team.quota.wait_used(&[(CPU, "2")]).await?;
    for created in pods {
        ensure!(created.annotations().is_empty() && created.labels().is_empty(), "patched: {:?}", created.metadata);
        ensure!(team.pod(&created).await?.resource_version() == created.resource_version(), "written again");
    }
    team.hold(pod("extra", "1m")).await.map(drop)
}

pub async fn a_pod_that_would_jump_the_queue_takes_the_gate(cluster: &Cluster) -> Result<()> {
    let team = Tenant::with_cpus(&cluster.sandbox, "4").await?;
    team.admit(pod("running", "2")).await?;
    let large = team.hold(pod("large", "3")).await?;
    let small = team.create(pod("small", "1")).await?;
    ensure!(is_gated(&small), "it passed the queue without joining it");
    team.wait_released(&small).await?;

    team.delete_pod(&large).await?;
    team.wait_room("1").await?;
    team.admit(pod("alone", "1")).await.map(drop)
}

pub async fn room_is_kept_between_the_two_calls(cluster: &Cluster) -> Result<()> {
    room_is_kept_at(cluster, &cluster.between_calls).await
}

pub async fn room_is_kept_until_the_pod_is_stored(cluster: &Cluster) -> Result<()> {
    room_is_kept_at(cluster, &cluster.before_storage).await
}

async fn room_is_kept_at(cluster: &Cluster, checkpoint: &Checkpoint) -> Result<()> {
    let team = Tenant::with_cpus(&cluster.sandbox, "2").await?;
    let stop = checkpoint.stop();
    let rivals = async {
        exceeded(team.create(placed("impatient", "1")).await)?;
        team.hold(pod("rival", "1")).await.map(drop)
    };
    let first = stop.during(team.admit(stop.mark(PodBuilder::generated("first-").cpu("2"))), rivals).await??;
    team.quota.wait_used(&[(CPU, "2")]).await?;
    team.check_still_waiting(&team.pod("rival").await?).await?;
    // Had the reservation outlived its confirmation, this would take 35 s.
    team.delete_pod(&first).await?;
    team.wait_released("rival").await.map(drop)
}

pub async fn a_dry_run_gets_the_real_answer_and_reserves_nothing(cluster: &Cluster) -> Result<()> {
    let team = Tenant::with_cpus(&cluster.sandbox, "2").await?;
    for index in 0..3 {
        ensure!(!is_gated(&team.dry_run(pod(&format!("dry-{index}"), "2")).await?), "one that fits was gated");
        team.dry_run(placed(&format!("placed-{index}"), "2")).await?;
    }
    ensure!(is_gated(&team.dry_run(pod("large", "3")).await?), "one that does not fit got no gate");
    exceeded(team.dry_run(placed("large", "3")).await)?;

    team.admit(pod("real", "2")).await?;
    ensure!(is_gated(&team.dry_run(pod("late", "1")).await?), "one got no gate in a full quota");
    exceeded(team.dry_run(placed("late", "1")).await).map(drop)
}
