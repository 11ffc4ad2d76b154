//! Real containers: the tenants', and our own as the node sees them.

use std::net::SocketAddr;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tollgate_testkit::{ANY_POD, GATING_LABEL, Identity, Named, PodBuilder, UNIT, nanos, text};

use super::site::{CONTROLLER, OPERATOR, Site, wait_phase};

/// A replica's memory is measured with this many pods, and its limit must do for Kubernetes' most.
const PODS: u32 = 10_000;
const MOST_PODS: f64 = 150_000.0;

pub async fn room_comes_back_when_pods_succeed_fail_or_shrink(site: &Site) -> Result<String> {
    for (signal, end) in [("SIGUSR1", "Succeeded"), ("SIGUSR2", "Failed")] {
        let team = site.full_team().await?;
        site.node.signal(&wait_phase(&team, "running", "Running").await?, signal).await?;
        wait_phase(&team, "running", end).await?;
        wait_phase(&team, "waiting", "Running").await?;
    }
    let team = site.full_team().await?;
    team.resize("running", "main", json!({"requests": {"cpu": "10m"}})).await?;
    wait_phase(&team, "waiting", "Running").await?;
    let shrunk = wait_phase(&team, "running", "Running").await?;
    ensure!(shrunk["status"]["containerStatuses"][0]["resources"]["requests"]["cpu"] == "10m", "{}", shrunk["status"]);
    Ok(String::new())
}

async fn forwarded(site: &Site, pod: &Value, path: &str) -> Result<String> {
    let mut kubectl = site.command(&site.binaries().kubectl, Identity::Admin);
    let mut kubectl =
        kubectl.args(["-n", "aaq", "port-forward", pod.object_name(), ":8080"]).stdout(Stdio::piped()).spawn()?;
    let mut said = BufReader::new(kubectl.stdout.take().context("it has no output")?).lines();
    let line = said.next_line().await?.unwrap_or_default();
    let (status, body) =
        site.node.get(line.split(' ').nth(2).context("kubectl forwards nothing")?.parse()?, path).await?;
    ensure!(status.is_success(), "{path} answered {status}");
    Ok(body)
}

pub async fn port_forward_reaches_health_and_all_metrics(site: &Site) -> Result<String> {
    let ((team, _), leader) = (site.team("1").await?, site.leader().await?);
    forwarded(site, &site.pods(OPERATOR).await?[0], "/readyz").await?;
    forwarded(site, &leader, "/healthz").await?;
    ensure!(forwarded(site, &leader, "/metrics").await?.contains(team.name()), "the quotas are missing");
    let (_, open) = site.node.get(SocketAddr::new(text(&leader["status"]["podIP"]).parse()?, 8080), "/metrics").await?;
    ensure!(open.contains("tollgate_leader") && !open.contains(team.name()), "any pod can read:\n{open}");
    Ok(String::new())
}

/// The most MiB that a replica has had, as its cgroup counts, or its process if that is more. The cgroup leaves out the
/// pages of the program's file that another container read first.
fn peak(site: &Site, pod: &Value) -> Result<f64> {
    let group = site.node.memory_cgroup(pod)?;
    let read = |file| std::fs::read_to_string(group.join(file));
    let status = std::fs::read_to_string(format!("/proc/{}/status", read("cgroup.procs")?.trim()))?;
    let resident = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no peak is reported")?;
    let resident = resident.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0;
    Ok(resident.max(read("memory.max_usage_in_bytes")?.trim().parse::<f64>()? / 1024.0 / 1024.0))
}

pub async fn a_replicas_memory_fits_its_request_and_limit(site: &Site) -> Result<String> {
    let crowd = site.namespace("crowd", &[(GATING_LABEL, "true"), ANY_POD]).await?;
    crowd.wait_gating().await?;
    let (quota, replicas) = (crowd.quota("quota", &[("pods", "1M")]).await?, site.pods(CONTROLLER).await?);
    let largest = || replicas.iter().try_fold(0.0, |most, pod| anyhow::Ok(peak(site, pod)?.max(most)));
    let idle = largest()?;
    let create = async |_| {
        crowd
            .create(PodBuilder::generated("pod-").cpu("1m").spec(json!({"schedulerName": "nobody"})).padded())
            .await
            .map(drop)
    };
    stream::iter(0..PODS).map(create).buffer_unordered(16).try_collect::<()>().await?;
    quota.wait_used(&[("pods", &PODS.to_string())]).await?;

    let loaded = largest()?;
    let at_most = idle + (loaded - idle) * MOST_PODS / f64::from(PODS);
    let stated = |part: &str| {
        let amount = nanos(text(&replicas[0]["spec"]["containers"][0]["resources"][part]["memory"]));
        anyhow::Ok(((amount.with_context(|| format!("its {part} have no memory"))? / UNIT) >> 20) as f64)
    };
    let (request, limit) = (stated("requests")?, stated("limits")?);
    let figures = format!(
        "{idle:.0} MiB idle, {loaded:.0} with {PODS} pods (request {request}), so {at_most:.0} with {MOST_PODS} (limit {limit})"
    );
    ensure!(loaded <= request && request <= 2.0 * loaded && 2.0 * at_most <= limit, "{figures}");
    Ok(figures)
}
