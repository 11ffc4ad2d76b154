//! Creates that fail after Tollgate has let them in.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use tokio::time::sleep;
use tollgate_testkit::{Namespace, PodBuilder, Registration, Verdict, Webhook, is_gated, refusal, wait_for};

use super::Cluster;
use super::tenant::{CPU, Tenant, placed, pod};

/// The time that a create has, and time to spare.
const SOON_AFTER: Duration = Duration::from_secs(super::WRITE_SECONDS as u64 + 25);
const DOOMED: &str = "doomed";

pub async fn duplicates_share_the_largest_charge(cluster: &Cluster) -> Result<()> {
    let team = Tenant::with_cpus(&cluster.sandbox, "6").await?;
    team.admit(pod("original", "2")).await?;
    for cpu in ["2", "1", "2", "4", "3", "2"] {
        let status = refusal(team.create(pod("original", cpu)).await)?;
        ensure!(status.code == 409, "{status:?}");
    }
    ensure!(is_gated(&team.dry_run(pod("other", "3")).await?), "the largest duplicate holds no room");
    team.admit(pod("other", "2")).await.map(drop)
}

pub async fn a_duplicate_does_not_slip_in_when_its_namesake_goes(cluster: &Cluster) -> Result<()> {
    let team = Tenant::with_cpus(&cluster.sandbox, "2").await?;
    team.admit(pod("name", "2")).await?;
    team.quota.wait_used(&[(CPU, "2")]).await?;
    let stop = cluster.before_storage.stop();
    let replace = async {
        let rival = team.hold(pod("rival", "2")).await?;
        team.delete_pod("name").await?;
        team.check_still_waiting(&rival).await
    };
    stop.during(team.admit(stop.mark(pod("name", "2"))), replace).await??;
    team.check_still_waiting(&team.pod("rival").await?).await
}

pub async fn a_failed_create_frees_its_room(cluster: &Cluster) -> Result<()> {
    let team = Tenant::with_cpus(&cluster.sandbox, "2").await?;
    let _denier = deny_doomed_pods(cluster, &team).await?;
    refusal(team.create(pod("failed", "2").label(DOOMED, "")).await)?;
    let waiting = team.hold(pod("waiting", "2")).await?;
    wait_long_for_release(&team, &waiting).await
}

pub async fn failing_creates_do_not_starve_a_waiting_pod(cluster: &Cluster) -> Result<()> {
    outlasts_a_stream_of(cluster, pod).await
}

pub async fn failing_creates_that_cannot_wait_do_not_starve_it_either(cluster: &Cluster) -> Result<()> {
    outlasts_a_stream_of(cluster, placed).await
}

/// The failures are small and spread out, so their room comes free in pieces that the next ones could take.
async fn outlasts_a_stream_of(cluster: &Cluster, build: fn(&str, &str) -> PodBuilder) -> Result<()> {
    let team = Tenant::with_cpus(&cluster.sandbox, "3").await?;
    let _denier = deny_doomed_pods(cluster, &team).await?;
    let fail = async || {
        refusal(team.create(build(&cluster.sandbox.unique("failing"), "1").label(DOOMED, "")).await)?;
        sleep(Duration::from_secs(1)).await;
        anyhow::Ok(())
    };
    for _ in 0..3 {
        fail().await?;
    }
    let waiting = team.hold(pod("waiting", "3")).await?;
    tokio::select! {
        released = wait_long_for_release(&team, &waiting) => released,
        error = async { loop { fail().await?; } } => error,
    }
}

async fn deny_doomed_pods(cluster: &Cluster, team: &Namespace) -> Result<Webhook> {
    let denier = Webhook::start(&cluster.sandbox, |request| async move {
        match request["object"]["metadata"]["labels"][DOOMED].is_null() {
            true => Verdict::Allow,
            false => Verdict::Deny("this pod is doomed".into()),
        }
    })
    .await?;
    denier.register(&cluster.sandbox, &Registration::validating(team.name()).only_in(team)).await?;
    Ok(denier)
}

async fn wait_long_for_release(team: &Tenant, pod: &Pod) -> Result<()> {
    wait_for("the failed creates' room", SOON_AFTER, || async {
        ensure!(!team.is_gated(pod).await?, "the pod still waits");
        Ok(())
    })
    .await
}
