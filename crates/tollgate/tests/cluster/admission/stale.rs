//! Admission while a watch lags behind the cluster.

use anyhow::{Result, ensure};
use tollgate_testkit::{Fault, GATING_LABEL, Requests, eventually, is_gated};

use super::tenant::{CPU, Tenant, exceeded, placed, pod, retryable};
use crate::fixtures::Plain;

pub async fn room_is_reserved_until_the_watch_confirms_it(Plain { sandbox, proxy, .. }: &Plain) -> Result<()> {
    let team = Tenant::with_cpus(sandbox, "2").await?;
    let stall = proxy.inject(Requests::watches().of("pods"), Fault::Stall);
    team.admit(pod("unseen", "2")).await?;
    exceeded(team.create(placed("impatient", "1")).await)?;
    let rival = team.create(pod("rival", "1")).await?;
    stall.wait_hit().await?;
    stall.ungate();
    team.wait_held(&rival).await?;
    team.quota.wait_used(&[(CPU, "2")]).await
}

fn reads_of(namespace: &str) -> Requests {
    let path = format!("/api/v1/namespaces/{namespace}");
    Requests::matching(move |seen| seen.path == path && !seen.is_write())
}

pub async fn a_namespace_not_yet_seen_as_gated_takes_the_gate(Plain { sandbox, proxy, .. }: &Plain) -> Result<()> {
    let namespace = sandbox.namespace("late", &[]).await?;
    let quota = namespace.quota("compute", &[(CPU, "1")]).await?;
    quota.wait_condition("Enforced", "False").await?;
    let stall = proxy.inject(Requests::watches().of("namespaces"), Fault::Stall);
    namespace.set_label(GATING_LABEL, Some("true")).await?;
    namespace.wait_gating().await?;

    proxy.clear_log();
    retryable(namespace.create(placed("impatient", "2")).await)?;
    let large = namespace.create(pod("large", "2")).await?;
    let small = namespace.create(pod("small", "1")).await?;
    ensure!(is_gated(&large) && is_gated(&small), "a pod got no gate");
    eventually("a live read of the namespace", || async {
        ensure!(proxy.seen(reads_of(namespace.name())).iter().any(|read| read.status.is_some()), "there was none");
        Ok(())
    })
    .await?;
    stall.ungate();
    namespace.wait_released(&small).await?;
    namespace.wait_held(&large).await.map(drop)
}

pub async fn ungating_waits_for_a_live_read(Plain { sandbox, proxy, .. }: &Plain) -> Result<()> {
    let team = Tenant::with_cpus(sandbox, "1").await?;
    let waiting = team.hold(pod("waiting", "2")).await?;
    let read = proxy.inject(reads_of(team.name()), Fault::Hold);
    team.set_label(GATING_LABEL, None).await?;
    read.wait_hit().await?;
    team.quota.wait_condition("Enforced", "False").await?;
    ensure!(team.is_gated(&waiting).await?, "the gate was lifted on the watch's word");
    read.ungate();
    team.wait_released(&waiting).await.map(drop)
}
