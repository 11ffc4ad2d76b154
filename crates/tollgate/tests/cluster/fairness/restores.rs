//! A backup or etcd itself is restored, and the Lease is slow.

use crate::fixtures::Plain;
use crate::support::limited;
use anyhow::{Result, ensure};
use std::time::Duration;
use tollgate_testkit::{
    Fault, GATE, Identity, Kind, PATIENCE, PodBuilder, Requests, Revisions, claim_of, eventually, items, text, wait_for,
};

pub async fn waiting_pods_that_come_before_their_quota_wait_for_it(plain: &Plain) -> Result<()> {
    let team = plain.gated_namespace("restored").await?;
    for name in ["first", "second"] {
        team.create(PodBuilder::named(name).gate(GATE)).await?;
        ensure!(team.wait_event(name, "no quota applies").await?.reason.as_deref() == Some("WaitingForQuota"));
    }
    // One that Tollgate has gated itself does not wait.
    team.wait_released(&team.create_gated(PodBuilder::named("new")).await?).await?;
    team.quota("quota", &[("pods", "2")]).await?.wait_used(&[("pods", "2")]).await?;
    ensure!(team.released().await?.len() == 2, "both were released");
    Ok(())
}

/// The snapshot has `old` running in one namespace, and `early` waiting in another. Neither is so when it is restored.
pub async fn etcd_is_restored(plain: &Plain) -> Result<()> {
    for revisions in [Revisions::Reused, Revisions::Bumped] {
        let ((full, quota), (other, _)) =
            tokio::try_join!(limited(plain, "full", &[("pods", "1")]), limited(plain, "other", &[("pods", "1")]))?;
        full.wait_released(&full.create_gated(PodBuilder::named("old")).await?).await?;
        other.wait_released(&other.create_gated(PodBuilder::named("ahead")).await?).await?;
        other.wait_held(&other.create(PodBuilder::named("early")).await?).await?;
        let snapshot = plain.snapshot_etcd().await?;
        full.delete_pod("old").await?;
        other.delete_pod("ahead").await?;
        other.wait_released("early").await?;
        quota.wait_used(&[("pods", "0")]).await?;
        // So that the store takes a while to come back to the version that the watches have.
        for count in 0..100 {
            other.set_annotation("count", Some(&count.to_string())).await?;
        }

        plain.restore_etcd(snapshot, revisions, &[]).await?;
        plain.restart_control_plane(&[]).await?;
        let new = eventually("a pod to be accepted", || full.create(PodBuilder::generated("new-"))).await?;
        full.wait_held(&new).await?;
        other.delete_pod("ahead").await?;
        other.wait_released("early").await?;
        ensure!(full.released().await? == ["old"], "two pods run under a limit of one, with revisions {revisions:?}");
    }
    Ok(())
}

fn lease_writes() -> Requests {
    Requests::writes().of("leases")
}

pub async fn work_goes_on_while_the_lease_is_slow(plain: &Plain) -> Result<()> {
    let team = plain.team("slow", 1).await?;
    team.quota(&[("pods", "1"), ("requests.storage", "1Gi")]).await?;
    let slow = plain.proxy.inject(lease_writes(), Fault::DelayRequest(Duration::from_millis(4500)));
    eventually("the journal on the Lease to be old", || async {
        ensure!(slow.hits() > 2, "too few writes have been slow");
        Ok(())
    })
    .await?;
    let pod = team[0].create(PodBuilder::named("pod")).await?;
    // It may take two writes, which is nearly all of a webhook's time. A client then tries again.
    let claims = team[0].objects(Identity::Tenant, Kind::CLAIM);
    tokio::try_join!(team[0].wait_released(&pod), eventually("a claim", || claims.create(claim_of("disk", "1Gi", ""))))
        .map(drop)
}

pub async fn a_lease_that_is_too_slow_is_reported(plain: &Plain) -> Result<()> {
    let says = async |wanted: bool| {
        let status = plain.objects(Kind::AAQ).get("aaq").await?["status"].take();
        let condition = items(&status["conditions"]).iter().find(|condition| condition["type"] == "Leaderless");
        ensure!(condition.is_some_and(|it| text(&it["message"]).contains("slow webhook")) == wanted, "{status}");
        Ok(())
    };
    let slow = plain.proxy.inject(lease_writes(), Fault::DelayReply(Duration::from_secs(8)));
    wait_for("the condition", 2 * PATIENCE, || says(true)).await?;
    slow.ungate();
    wait_for("the condition to go", 2 * PATIENCE, || says(false)).await
}
