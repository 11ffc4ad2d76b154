//! More requests than there is room, or time, for.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use tokio::net::TcpStream;
use tollgate_testkit::{Identity, PodBuilder, Tollgate, eventually, holds_for};

use super::Cluster;
use super::forgery::{PUBLIC, review};
use super::tenant::{Tenant, pod};

const MIB: usize = 1 << 20;
/// Together they have 400 MiB under way, several times what Tollgate may hold.
const HEAVY_CALLERS: usize = 100;
const HEAVY_BODY: usize = 4 * MIB;
const LIGHT_CALLERS: usize = 50;
const IDLE_CONNECTIONS: usize = 200;
const GROWTH_ALLOWED: usize = 150 * MIB;

pub async fn a_burst_of_ten_times_what_fits_starts_exactly_the_limit(cluster: &Cluster) -> Result<()> {
    Tenant::with_cpus(&cluster.sandbox, "20").await?.check_burst(20).await
}

/// The API server reports a webhook that has timed out, so every create that succeeds was answered in time.
pub async fn a_flood_delays_no_answer_past_its_timeout_and_memory_stays_bounded(cluster: &Cluster) -> Result<()> {
    let team = Tenant::with_cpus(&cluster.sandbox, "1000").await?;
    let before = peak_memory(&cluster.tollgate)?;
    let address = cluster.tollgate.webhook_address();
    let _idle = try_join_all((0..IDLE_CONNECTIONS).map(|_| TcpStream::connect(address))).await?;

    let light = review(team.name(), Identity::Tenant, pod("flood", "1").padded(), None);
    let mut heavy = light.clone();
    heavy.resize(HEAVY_BODY, b' ');
    let caller = cluster.sandbox.caller(PUBLIC[1]).await?;
    let flood = [(HEAVY_CALLERS, heavy), (LIGHT_CALLERS, light)].map(|(callers, body)| caller.flood(callers, body));

    holds_for("real pods are answered", Duration::from_secs(10), || async {
        try_join_all((0..4).map(|_| team.create(PodBuilder::generated("real-").cpu("1m").padded()))).await.map(drop)
    })
    .await?;
    ensure!(flood.iter().all(|flood| flood.answered() > 0), "the flood never got through");
    drop(flood);

    let grown = peak_memory(&cluster.tollgate)? - before;
    ensure!(grown <= GROWTH_ALLOWED, "its peak memory grew by {} MiB", grown / MIB);
    eventually("a pod to pass with no gate again", || team.admit(PodBuilder::generated("after-"))).await.map(drop)
}

/// Zero where there is no `/proc`.
fn peak_memory(tollgate: &Tollgate) -> Result<usize> {
    if !cfg!(target_os = "linux") {
        return Ok(0);
    }
    let status = std::fs::read_to_string(format!("/proc/{}/status", tollgate.pid()))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no peak is reported")?;
    Ok(peak.trim_end_matches("kB").trim().parse::<usize>()? << 10)
}

/// More than a replica keeps open.
const HOARD: usize = 2300;

pub async fn idle_connections_shut_out_neither_the_api_server_nor_the_kubelet(cluster: &Cluster) -> Result<()> {
    let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    rustix::process::setrlimit(
        rustix::process::Resource::Nofile,
        rustix::process::Rlimit { current: descriptors.maximum, ..descriptors },
    )?;
    let team = Tenant::with_cpus(&cluster.sandbox, "1000").await?;
    let (mut callers, mut probes) = (Vec::new(), Vec::new());
    let caller = cluster.sandbox.caller(PUBLIC[1]).await?;
    for _ in 0..HOARD {
        callers.push(caller.connect_and_idle().await?);
    }
    for _ in 0..HOARD / 8 {
        probes.push(TcpStream::connect(cluster.tollgate.http_address()).await?);
    }
    // More at once than the API server has connections for.
    try_join_all((0..40).map(|_| team.create(PodBuilder::generated("real-").cpu("1m")))).await?;
    ensure!(cluster.tollgate.get("/healthz").await?.0.is_success());
    Ok(())
}
