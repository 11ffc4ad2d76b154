//! What cannot wait at a gate, and so is admitted or refused at once.

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;
use tollgate_testkit::{Identity, Kind, Namespace};

use super::Cluster;
use super::tenant::{CPU, Tenant, exceeded, placed, pod};

async fn resize(team: &Namespace, pod: &str, cpu: &str) -> Result<Pod> {
    team.resize(pod, "main", json!({"requests": {"cpu": cpu}})).await
}

/// How many were admitted. The others must have been refused for lack of room.
fn winners(outcomes: Vec<Result<Pod>>) -> Result<usize> {
    let (won, lost): (Vec<_>, Vec<_>) = outcomes.into_iter().partition(Result::is_ok);
    lost.into_iter().try_for_each(|outcome| exceeded(outcome).map(drop))?;
    Ok(won.len())
}

pub async fn a_pod_with_a_node_may_use_the_last_of_a_quota(cluster: &Cluster) -> Result<()> {
    let team = Tenant::with_cpus(&cluster.sandbox, "2").await?;
    team.admit(placed("first", "1500m")).await?;
    let ours = exceeded(team.create(placed("large", "1")).await)?;

    let oracle = cluster.sandbox.namespace("native", &[]).await?;
    let native = oracle.native_quota("compute", json!({"hard": {CPU: "2"}})).await?;
    oracle.create(placed("first", "1500m")).await?;
    native.wait_used(&[(CPU, "1500m")]).await?;
    let theirs = exceeded(oracle.create(placed("large", "1")).await)?;
    let wording = &theirs[theirs.find("exceeded quota:").context("no wording")?..];
    ensure!(ours.ends_with(wording), "{ours:?} does not end as {theirs:?}");

    team.hold(pod("waiting", "1")).await?;
    team.admit(placed("last", "500m")).await?;
    team.quota.wait_used(&[(CPU, "2")]).await
}

pub async fn racing_pods_with_a_node_fill_the_quota_exactly(cluster: &Cluster) -> Result<()> {
    let team = Tenant::with_cpus(&cluster.sandbox, "3").await?;
    let won = winners(join_all((0..12).map(|index| team.admit(placed(&format!("racer-{index}"), "1")))).await)?;
    ensure!(won == 3, "{won} pods were admitted");
    Ok(())
}

pub async fn of_two_racing_resizes_one_wins(cluster: &Cluster) -> Result<()> {
    let team = Tenant::with_cpus(&cluster.sandbox, "2").await?;
    for name in ["left", "right"] {
        cluster.nodes.run(&team.admit(placed(name, "1")).await?).await?;
    }
    let mut sizes = [1, 1];
    for limit in 3..8 {
        team.quota.set_hard(&[(CPU, &limit.to_string())]).await?;
        team.wait_room("1").await?;
        let [left, right] = sizes.map(|size| (size + 1).to_string());
        let (left, right) = tokio::join!(resize(&team, "left", &left), resize(&team, "right", &right));
        sizes[usize::from(right.is_ok())] += 1;
        let won = winners(vec![left, right])?;
        ensure!(won == 1, "{won} resizes were admitted with room for one");
    }
    team.quota.wait_used(&[(CPU, "7")]).await
}

pub async fn a_shrink_frees_room_once_it_has_taken_effect(cluster: &Cluster) -> Result<()> {
    let team = Tenant::with_cpus(&cluster.sandbox, "3").await?;
    let running = cluster.nodes.run(&team.admit(placed("running", "3")).await?).await?;
    let waiting = team.hold(pod("waiting", "2")).await?;
    resize(&team, "running", "1").await?;
    team.check_still_waiting(&waiting).await?;
    exceeded(team.create(placed("impatient", "1")).await)?;

    cluster.nodes.apply_resize(&running).await?;
    team.wait_released(&waiting).await?;
    exceeded(resize(&team, "running", "2").await).map(drop)
}

pub async fn an_update_into_a_scope_must_fit_it(cluster: &Cluster) -> Result<()> {
    let team = Tenant::with_cpus(&cluster.sandbox, "2").await?;
    let scoped = team.quota_with("terminating", json!({"hard": {CPU: "1"}, "scopes": ["Terminating"]})).await?;
    scoped.wait_status().await?;
    let pods = team.objects(Identity::Tenant, Kind::POD);
    let set_deadline = |name| pods.patch(name, json!({"spec": {"activeDeadlineSeconds": 3600}}));
    team.admit(pod("first", "1")).await?;
    team.admit(pod("second", "1")).await?;

    // The quota that has no scope is full, but the pod costs no more there.
    set_deadline("first").await?;
    let message = exceeded(set_deadline("second").await)?;
    ensure!(message.contains("exceeded quota: terminating,"), "{message}");
    scoped.wait_used(&[(CPU, "1")]).await
}
