//! Two teams with half of a quota each, whose pods are made by Kubernetes' own controllers. All rounds share one sandbox.

use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{ListParams, WatchEvent, WatchParams};
use serde_json::json;
use tokio::time::{sleep, timeout};
use tollgate_testkit::{GATING_LABEL, Identity, Kind, Named, Namespace, PATIENCE, PodBuilder, eventually, is_gated};

use super::Options;
use super::figures::{Figure, Figures};
use super::rig::Rig;

const CPU: &str = "requests.cpu";
/// Each pod of a team asks for one.
const CPUS: usize = 20;
const TURN: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(100);

pub async fn run(rig: &Rig, options: &Options, figures: &mut Figures) -> Result<()> {
    let (sandbox, half) = (&rig.sandbox, (CPUS / 2).to_string());
    // A minimum run would hide a loop of evictions, and would be all that the first delay measures.
    let config = json!({"spec": {"reclaim": {"minimumRun": "0s"}}});
    sandbox.objects(Kind::TOLLGATE_CONFIG).apply("tollgate", config).await?;
    sandbox.shared_quota("both", json!({"hard": {CPU: CPUS}})).await?;
    let (mut fixed, mut shared) = (Vec::new(), Vec::new());
    for name in ["day", "night"] {
        fixed.push(rig.namespace(&[], &[(CPU, &half)]).await?.0);
        shared.push(sandbox.namespace("bench", &[(GATING_LABEL, "true"), ("shift", name)]).await?);
        let selector = json!({"matchLabels": {"shift": name}});
        let spec = json!({"parent": "both", "namespaceSelector": selector, "guaranteed": {CPU: half}});
        sandbox.shared_quota(name, spec).await?.wait_condition("Enforced", "True").await?;
    }
    let evictions = async || anyhow::Ok(rig.replicas[0].metrics().await?.sum("tollgate_evictions_total", &[]));
    for _ in 0..options.rounds {
        let mut record = |figure, value| figures.record(figure, rig.setup, value);
        record(Figure::InUseWhenFixed, take_turns(&fixed).await?);
        record(Figure::InUseWhenShared, take_turns(&shared).await?);

        let [owner, borrower] = [&shared[0], &shared[1]];
        wait_running(&shared, [0, CPUS]).await?;
        let (until_eviction, until_return) = take_back(rig, owner, borrower).await?;
        record(Figure::UntilEviction, until_eviction);
        record(Figure::UntilReturn, until_return);
        owner.delete_pod("owner").await?;

        scale(owner, CPUS).await?;
        wait_running(&shared, [CPUS / 2; 2]).await?;
        let (before, start) = (evictions().await?, Instant::now());
        while start.elapsed() < TURN {
            for team in &shared {
                team.delete_pod(team.released().await?.first().context("nothing runs")?).await?;
            }
            sleep(5 * PAUSE).await;
        }
        record(Figure::SteadyEvictions, evictions().await? - before);
    }
    Ok(())
}

async fn scale(team: &Namespace, replicas: usize) -> Result<()> {
    let pod = PodBuilder::generated("").cpu("1").label("app", "batch").reclaimable().json();
    let template = json!({"metadata": {"labels": pod["metadata"]["labels"]}, "spec": pod["spec"]});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": "batch"}}, "template": template});
    team.objects(Identity::Tenant, Kind::DEPLOYMENT).apply("batch", json!({"spec": spec})).await.map(drop)
}

async fn running(teams: &[Namespace]) -> Result<Vec<usize>> {
    Ok(try_join_all(teams.iter().map(Namespace::released)).await?.iter().map(Vec::len).collect())
}

async fn wait_running(teams: &[Namespace], wanted: [usize; 2]) -> Result<()> {
    eventually(&format!("{wanted:?} pods to run"), || async {
        let running = running(teams).await?;
        ensure!(running == wanted, "{running:?} do");
        Ok(())
    })
    .await
}

/// Each in turn wants the whole quota, while the other wants nothing. Returns the mean percentage in use, changes included.
async fn take_turns(teams: &[Namespace]) -> Result<f64> {
    let mut samples = Vec::new();
    for busy in 0..teams.len() {
        try_join_all(teams.iter().enumerate().map(|(at, team)| scale(team, CPUS * usize::from(at == busy)))).await?;
        let start = Instant::now();
        while start.elapsed() < TURN {
            samples.push(running(teams).await?.into_iter().sum::<usize>());
            sleep(PAUSE).await;
        }
    }
    Ok(100.0 * samples.iter().sum::<usize>() as f64 / (CPUS * samples.len()) as f64)
}

/// Milliseconds from sending the create until a watch shows a victim deleted, and from the last of those until the release.
async fn take_back(rig: &Rig, owner: &Namespace, borrower: &Namespace) -> Result<(f64, f64)> {
    let (pods, borrowers) = (Api::<Pod>::all(rig.sandbox.admin()), borrower.released().await?);
    let version = pods.list_metadata(&ListParams::default().limit(1)).await?.metadata.resource_version;
    let mut watch = pin!(pods.watch(&WatchParams::default(), &version.unwrap_or_default()).await?);
    let (start, mut ends) = (Instant::now(), Vec::new());
    owner.create(PodBuilder::named("owner").cpu(&(CPUS / 2).to_string())).await?;
    loop {
        match timeout(PATIENCE, watch.try_next()).await.context("the owner has not started")?? {
            Some(WatchEvent::Deleted(pod)) if borrowers.iter().any(|name| name == pod.object_name()) => {
                ends.push(start.elapsed());
            }
            Some(WatchEvent::Modified(pod)) if pod.object_name() == "owner" && !is_gated(&pod) => break,
            event => drop(event.context("the watch has ended")?),
        }
    }
    let (released, (first, last)) = (start.elapsed(), ends.first().zip(ends.last()).context("nothing was evicted")?);
    Ok((first.as_secs_f64() * 1e3, (released - *last).as_secs_f64() * 1e3))
}
