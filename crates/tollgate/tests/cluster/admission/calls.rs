//! Which requests reach a webhook.

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{Identity, Kind};

use super::Cluster;
use super::tenant::{CPU, Tenant, placed, pod};

pub async fn only_what_can_cost_more_reaches_a_webhook(cluster: &Cluster) -> Result<()> {
    let calls = async || {
        let metrics = cluster.tollgate.metrics().await?;
        anyhow::Ok(metrics.sum("tollgate_webhook_duration_seconds_count", &[]))
    };
    let team = Tenant::with_cpus(&cluster.sandbox, "3").await?;
    let outside = cluster.sandbox.namespace("outside", &[]).await?;
    let start = calls().await?;
    let running = team.admit(placed("running", "2")).await?;
    team.admit(pod("resized", "1")).await?;
    let created = calls().await? - start;
    ensure!(created == 4.0, "two pods that fit took {created} calls");
    let waiting = team.hold(pod("waiting", "1")).await?;

    let start = calls().await?;
    let check = async |what: &str| {
        let made = calls().await? - start;
        ensure!(made == 0.0, "{what} made {made} calls");
        Ok(())
    };
    let pods = team.objects(Identity::Tenant, Kind::POD);
    for name in ["running", "waiting"] {
        pods.patch(name, json!({"metadata": {"labels": {"tier": "web"}, "annotations": {"note": "x"}}})).await?;
    }
    check("changing labels and annotations").await?;
    cluster.nodes.run(&running).await?;
    check("a status update").await?;
    outside.create(pod("ungated", "1")).await?;
    outside.resize("ungated", "main", json!({"requests": {"cpu": "2"}})).await?;
    check("a pod in a namespace that is not gated").await?;
    team.delete_pod(&running).await?;
    team.wait_released(&waiting).await?;
    team.quota.wait_used(&[(CPU, "2")]).await?;
    check("a deletion, and Tollgate's own lift and status").await?;

    team.resize("resized", "main", json!({"requests": {"cpu": "2"}})).await?;
    ensure!(calls().await? > start, "a resize made no call");
    Ok(())
}
