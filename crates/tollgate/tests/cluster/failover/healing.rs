//! Trouble between Tollgate and the API server passes by itself.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use tokio::time::Instant;
use tollgate_testkit::{
    Fault, FaultProxy, Identity, Kind, PATIENCE, PodBuilder, Requests, TEAM_LABEL, eventually, holds_for, is_gated,
};

use super::fleet::{Fleet, pod_watches};
use super::line::Line;

use crate::support::limited;

/// Long enough to tell backing off from spinning, and too short to lose the Lease.
const OUTAGE: Duration = Duration::from_secs(4);
const MOST_ATTEMPTS: usize = 12;

/// A pod that cannot wait at the gate waits for the write that records it.
pub async fn a_slow_lease(fleet: &Fleet) -> Result<()> {
    let (namespace, _) = limited(&fleet.sandbox, "slow-lease", &[("pods", "1")]).await?;
    let delay = Fault::DelayRequest(Duration::from_secs(3));
    let rule = fleet.replicas[0].proxy.inject(Requests::writes().of("leases"), delay);
    namespace.create(PodBuilder::named("bound").node_name("node-1")).await?;
    ensure!(rule.hits() > 0, "the pod was let in without a write of the Lease");
    rule.ungate();
    Ok(())
}

pub async fn a_deleted_lease(fleet: &Fleet) -> Result<()> {
    let line = Line::full(&fleet.sandbox, "no-lease").await?;
    Api::<Lease>::namespaced(fleet.sandbox.admin(), "aaq").delete("aaq-controller", &Default::default()).await?;
    line.namespace().delete_pod("running").await?;
    line.team.expect_released(&["next"]).await?;
    fleet.replicas[0].process.wait_leader().await
}

pub async fn dropped_watches(fleet: &Fleet) -> Result<()> {
    outage(fleet, Requests::watches(), Fault::Drop).await
}

pub async fn every_request_throttled(fleet: &Fleet) -> Result<()> {
    outage(fleet, Requests::all(), Fault::Throttle).await
}

pub async fn every_write_throttled(fleet: &Fleet) -> Result<()> {
    outage(fleet, Requests::writes().except("leases").except("usagerecords"), Fault::Throttle).await
}

/// Room opens while these requests fail.
async fn outage(fleet: &Fleet, requests: Requests, fault: Fault) -> Result<()> {
    let proxy = &fleet.replicas[0].proxy;
    let line = Line::full(&fleet.sandbox, "outage").await?;
    proxy.clear_log();
    let rule = proxy.inject(requests.clone(), fault);
    proxy.cut_watches(requests);
    line.namespace().delete_pod("running").await?;
    line.set_limit(2).await?;
    rule.wait_hit().await?;
    holds_for("Tollgate backs off", OUTAGE, || async { check_backing_off(proxy) }).await?;

    rule.ungate();
    line.team.expect_released(&["next", "last"]).await?;
    line.quota.wait_used(&[("pods", "2")]).await
}

fn check_backing_off(proxy: &FaultProxy) -> Result<()> {
    let mut attempts = HashMap::<_, usize>::new();
    for seen in proxy.seen(Requests::all()) {
        *attempts.entry((seen.method, seen.path)).or_default() += 1;
    }
    attempts.retain(|_, count| *count > MOST_ATTEMPTS);
    ensure!(attempts.is_empty(), "{attempts:?}");
    Ok(())
}

/// Only a new list can tell of what went in the gap, since no event will.
pub async fn expired_versions(fleet: &Fleet) -> Result<()> {
    let (sandbox, proxy) = (&fleet.sandbox, &fleet.replicas[0].proxy);
    let (pod_gone, quota_gone, relabelled) = tokio::try_join!(
        Line::full(sandbox, "pod-gone"),
        Line::full(sandbox, "quota-gone"),
        Line::full(sandbox, "relabelled")
    )?;
    let stall = proxy.inject(Requests::watches(), Fault::Stall);
    pod_gone.namespace().delete_pod("running").await?;
    quota_gone.quota.delete().await?;
    relabelled.namespace().set_label(TEAM_LABEL, None).await?;
    ensure!(proxy.expire_watches(Requests::watches()) > 0, "no watch was open");
    stall.ungate();

    pod_gone.team.expect_released(&["next"]).await?;
    quota_gone.team.expect_released(&["running", "next", "last"]).await?;
    relabelled.team.expect_released(&["running", "next", "last"]).await?;

    // Nor does a server that keeps saying so bring on a storm of lists.
    proxy.clear_log();
    let expiring = proxy.inject(pod_watches(), Fault::Expire);
    proxy.expire_watches(pod_watches());
    holds_for("Tollgate backs off", OUTAGE, || async { check_backing_off(proxy) }).await?;
    expiring.ungate();
    pod_gone.namespace().delete_pod("next").await?;
    pod_gone.team.expect_released(&["last"]).await
}

/// The connection stays open and never says anything again.
pub async fn one_stalled_watch(fleet: &Fleet) -> Result<()> {
    let (leader, _) = fleet.roles().await?;
    let line = Line::full(&fleet.sandbox, "stalled").await?;
    let stall = leader.proxy.inject_times(pod_watches(), Fault::Stall, 1);
    line.namespace().delete_pod("running").await?;
    stall.wait_hit().await?;
    line.team.expect_released(&["next"]).await
}

/// A leader that cannot see its quotas change stops giving their room away.
pub async fn a_long_silence(fleet: &Fleet) -> Result<()> {
    let (leader, _) = fleet.roles().await?;
    let line = Line::full(&fleet.sandbox, "silence").await?;
    let free = fleet.sandbox.gated_namespace("free").await?;
    let stall = leader.proxy.inject(Requests::watches().of(Kind::ACRQ.plural), Fault::Stall);
    line.set_limit(0).await?;
    eventually("the leader to stop admitting", || async {
        let pod = free.objects(Identity::Admin, Kind::POD).dry_run(PodBuilder::named("probe").json()).await?;
        ensure!(is_gated(&serde_json::from_value(pod)?), "it lets a pod in");
        Ok(())
    })
    .await?;
    line.namespace().delete_pod("running").await?;
    holds_for("nothing is released", Duration::from_secs(1), || async {
        ensure!(line.team.released().await?.is_empty(), "a pod was, under the old limit");
        Ok(())
    })
    .await?;

    stall.ungate();
    line.team.expect_released(&[]).await?;
    line.set_limit(1).await?;
    line.team.expect_released(&["next"]).await
}

pub async fn an_api_server_restart(fleet: &Fleet) -> Result<()> {
    let line = Line::full(&fleet.sandbox, "restart").await?;
    fleet.sandbox.kill_api_server()?;
    for replica in &fleet.replicas {
        replica.proxy.clear_log();
    }
    holds_for("every replica backs off", OUTAGE, || async {
        fleet.replicas.iter().try_for_each(|replica| check_backing_off(&replica.proxy))
    })
    .await?;
    fleet.sandbox.restart_api_server().await?;

    eventually("the pod to be deleted", || line.namespace().delete_pod("running")).await?;
    line.expect_within("next", Instant::now(), 2 * PATIENCE).await?;
    line.team.expect_released(&["next"]).await?;
    line.set_limit(3).await?;
    line.quota.wait_used(&[("pods", "2")]).await?;
    for replica in &fleet.replicas {
        replica.process.wait_ready().await?;
    }
    Ok(())
}
