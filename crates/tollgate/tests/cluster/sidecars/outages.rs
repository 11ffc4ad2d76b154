//! Calculators that start late, die and come back, and replicas that do.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use tollgate_testkit::{Balancer, GATE, PodBuilder, Sandbox};

use super::example;
use super::rig::*;
use crate::support::{enable_cluster_quotas, limited, sandbox};

pub async fn no_pod_starts_at_a_guessed_price() -> Result<()> {
    let (sandbox, balancer) = (sandbox().await?, Balancer::start().await?);
    let first = Replica::spawn(&sandbox, Some(balancer.url()))?;
    balancer.set_endpoints([first.process.webhook_address()]);
    first.process.wait_ready().await?;
    enable_cluster_quotas(&sandbox).await?;

    one_that_is_not_named_is_found_and_awaited(&sandbox, &first).await.context("unnamed")?;
    named_ones_are_counted(&sandbox, &first).await.context("named")?;
    a_restart_spends_nothing_that_running_pods_may_hold(&sandbox, &first).await.context("restart")?;
    a_follower_prices_and_takes_over(&sandbox, &balancer, &first).await.context("follower")
}

async fn one_that_is_not_named_is_found_and_awaited(sandbox: &Sandbox, replica: &Replica) -> Result<()> {
    let (team, quota) = limited(sandbox, "unnamed", &[(SEATS, "3")]).await?;
    run(&team, licensed("early", "2")).await?;
    let sidecar = replica.example()?;
    quota.wait_used(&[(SEATS, "2")]).await?;

    drop(sidecar);
    team.create(licensed("late", "1")).await?;
    waits(&team, "late", "CalculatorUnavailable", "has stopped, and none has taken its place").await?;
    let _successor = replica.example()?;
    team.wait_released("late").await?;
    quota.wait_used(&[(SEATS, "3")]).await
}

async fn named_ones_are_counted(sandbox: &Sandbox, replica: &Replica) -> Result<()> {
    declare(sandbox, &["seats", "other"]).await?;
    let seats = replica.example()?;
    let ((team, quota), free) =
        tokio::try_join!(limited(sandbox, "named", &[(SEATS, "2")]), sandbox.gated_namespace("unlimited"))?;
    for (name, seats) in [("first", "2"), ("second", "1")] {
        team.create(licensed(name, seats)).await?;
    }
    // The two stale sockets do not count.
    waits(&team, "second", "CalculatorUnavailable", "1 of 2 sidecar calculators (seats, other) answer").await?;
    told_to_retry(team.create(PodBuilder::named("placed").node_name("elsewhere")).await)?;
    wait_passing(&free, licensed("free", "1"), true).await?;
    free.wait_released(&free.create_gated(licensed("gated", "1")).await?).await?;

    let other = Sidecar::start(replica.folder.path(), |_, _| Ok(None))?;
    team.wait_released("first").await?;
    team.wait_held("second").await?;

    // An outage frees nothing, and switching calculators off ends it.
    drop((other, seats));
    waits(&team, "second", "CalculatorUnavailable", "0 of 2").await?;
    quota.check_used(&[(SEATS, "2")]).await?;
    declare(sandbox, &[]).await?;
    team.wait_released("second").await?;
    quota.wait_used(&[(SEATS, "0")]).await
}

async fn a_restart_spends_nothing_that_running_pods_may_hold(sandbox: &Sandbox, replica: &Replica) -> Result<()> {
    declare(sandbox, &["seats"]).await?;
    let broken = Arc::new(AtomicBool::new(false));
    let is_broken = broken.clone();
    let _sidecar = Sidecar::start(replica.folder.path(), move |pod, others| {
        if is_broken.load(Ordering::Relaxed) && pod["metadata"]["name"] == "running" {
            return Err("the licence server is down".into());
        }
        example::price(pod, others)
    })?;
    let (team, (other, _)) = tokio::try_join!(sandbox.team("restart", 2), limited(sandbox, "other", &[(SEATS, "1")]))?;
    let quota = team.quota(&[(SEATS, "4")]).await?;
    // Through the gate, so that no cover of it outlives the restart.
    run(&team[0], licensed("running", "3").gate(GATE)).await?;
    team[1].wait_held(&team[1].create(licensed("large", "2")).await?).await?;

    broken.store(true, Ordering::Relaxed);
    replica.process.stop().await?;
    replica.process.restart().await?;
    team[0].wait_gating().await?;
    team[0].create(licensed("small", "1")).await?;
    waits(&team[0], "small", "WaitingForPrice", "to price pod running, which runs under the same quota").await?;
    waits(&team[1], "large", "WaitingForPrice", "to price a pod of another namespace").await?;
    told_to_retry(team[1].create(licensed("placed", "1").node_name("elsewhere")).await)?;
    run(&other, licensed("elsewhere", "1").gate(GATE)).await?;

    broken.store(false, Ordering::Relaxed);
    team.expect_released(&["running", "small"]).await?;
    quota.wait_used(&[(SEATS, "4")]).await
}

async fn a_follower_prices_and_takes_over(sandbox: &Sandbox, balancer: &Balancer, leader: &Replica) -> Result<()> {
    let follower = Replica::spawn(sandbox, Some(balancer.url()))?;
    let leaders = leader.example()?;
    follower.process.wait_ready().await?;
    balancer.set_endpoints([follower.process.webhook_address()]);
    balancer.drop_connections();
    let (team, quota) = limited(sandbox, "follower", &[(SEATS, "4")]).await?;

    // Without a calculator of its own, it leaves pods to the leader's.
    let pod = team.create(licensed("first", "1")).await?;
    ensure!(tollgate_testkit::is_gated(&pod), "it passed with no price");
    team.wait_released(&pod).await?;
    let _followers = follower.example()?;
    wait_passing(&team, licensed("fits", "3"), true).await?;
    over_quota(team.create(licensed("placed", "4").node_name("elsewhere")).await)?;
    run(&team, licensed("second", "2").gate(GATE)).await?;
    team.wait_held(&team.create(licensed("third", "2")).await?).await?;

    // The leader's calculator dies, and the follower's lives.
    drop(leaders);
    follower.process.wait_leader().await?;
    run(&team, licensed("last", "1")).await?;
    quota.wait_used(&[(SEATS, "4")]).await?;
    ensure!(team.is_gated("third").await?, "the successor overshot");
    team.delete_pod("second").await?;
    team.wait_released("third").await.map(drop)
}
