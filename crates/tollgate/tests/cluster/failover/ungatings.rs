//! A lift whose outcome the leader does not learn.

use anyhow::{Context, Result, ensure};
use tollgate_testkit::{Fault, eventually};

use super::fleet::{Fleet, pod_watches, pod_writes};
use super::line::Line;

pub async fn a_lost_reply_keeps_its_room(fleet: &Fleet) -> Result<()> {
    let proxy = &fleet.replicas[0].proxy;
    let line = Line::closed(&fleet.sandbox, "lost-reply", &["first", "second"]).await?;
    // Nor does the watch tell what became of it.
    let stall = proxy.inject(pod_watches(), Fault::Stall);
    proxy.clear_log();
    proxy.inject_times(pod_writes(), Fault::LoseReply, 1);
    line.set_limit(1).await?;
    line.namespace().wait_released("first").await?;

    eventually("Tollgate to act on the failure", || async {
        proxy.seen(pod_writes()).get(1).and_then(|write| write.status).context("it has sent nothing more")
    })
    .await?;
    ensure!(line.namespace().is_gated("second").await?, "the room was given away twice");
    stall.ungate();
    line.team.expect_released(&["first"]).await?;
    line.quota.wait_used(&[("pods", "1")]).await
}

pub async fn a_dropped_ungating_is_sent_again(fleet: &Fleet) -> Result<()> {
    let line = Line::closed(&fleet.sandbox, "dropped", &["first", "second"]).await?;
    let dropped = fleet.replicas[0].proxy.inject_times(pod_writes(), Fault::Drop, 3);
    line.set_limit(1).await?;
    line.namespace().wait_released("first").await?;
    ensure!(dropped.hits() == 3, "only {} writes were dropped", dropped.hits());
    line.team.expect_released(&["first"]).await
}

pub async fn a_slow_ungating_keeps_its_room_from_a_higher_priority(fleet: &Fleet) -> Result<()> {
    let line = Line::closed(&fleet.sandbox, "slow", &["first"]).await?;
    let held = fleet.replicas[0].proxy.inject_times(pod_writes(), Fault::Hold, 1);
    line.set_limit(1).await?;
    held.wait_hit().await?;
    line.add_urgent().await?;
    line.namespace().wait_held("urgent").await?;

    held.ungate();
    line.team.expect_released(&["first"]).await
}
