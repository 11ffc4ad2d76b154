//! Admission while a watch lags behind the cluster.

use anyhow::{Result, ensure};
use tollgate_sandbox::{
    Fault, FaultProxy, GATING_LABEL, Requests, Sandbox, Tollgate, TollgateOptions, eventually, is_gated,
};

use super::tenant::{CPU, Tenant, exceeded, placed, pod, retryable};
use crate::support::BINARY;

#[tokio::test]
async fn a_lagging_watch_lets_nothing_through() -> Result<()> {
    let sandbox = super::sandbox().await?;
    let proxy = FaultProxy::start(&sandbox).await?;
    let options = TollgateOptions { api_server_url: Some(proxy.url()), ..TollgateOptions::default() };
    let _tollgate = Tollgate::start(&sandbox, BINARY, options).await?;
    room_is_reserved_until_the_watch_confirms_it(&sandbox, &proxy).await?;
    a_namespace_not_yet_seen_as_gated_takes_the_gate(&sandbox, &proxy).await?;
    ungating_waits_for_a_live_read(&sandbox, &proxy).await
}

async fn room_is_reserved_until_the_watch_confirms_it(sandbox: &Sandbox, proxy: &FaultProxy) -> Result<()> {
    let team = Tenant::with_cpus(sandbox, "2").await?;
    let stall = proxy.inject(Requests::watches().of("pods"), Fault::Stall);
    team.admit(pod("unseen", "2")).await?;
    exceeded(team.create(placed("impatient", "1")).await)?;
    let rival = team.create(pod("rival", "1")).await?;
    stall.wait_hit().await?;
    stall.lift();
    team.wait_held(&rival).await?;
    team.quota.wait_used(&[(CPU, "2")]).await
}

fn reads_of(namespace: &str) -> Requests {
    let path = format!("/api/v1/namespaces/{namespace}");
    Requests::matching(move |seen| seen.path == path && !seen.is_write())
}

async fn a_namespace_not_yet_seen_as_gated_takes_the_gate(sandbox: &Sandbox, proxy: &FaultProxy) -> Result<()> {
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
    stall.lift();
    namespace.wait_released(&small).await?;
    namespace.wait_held(&large).await.map(drop)
}

async fn ungating_waits_for_a_live_read(sandbox: &Sandbox, proxy: &FaultProxy) -> Result<()> {
    let team = Tenant::with_cpus(sandbox, "1").await?;
    let waiting = team.hold(pod("waiting", "2")).await?;
    let read = proxy.inject(reads_of(team.name()), Fault::Hold);
    team.set_label(GATING_LABEL, None).await?;
    read.wait_hit().await?;
    team.quota.wait_condition("Enforced", "False").await?;
    ensure!(team.is_gated(&waiting).await?, "the gate was lifted on the watch's word");
    read.lift();
    team.wait_released(&waiting).await.map(drop)
}
