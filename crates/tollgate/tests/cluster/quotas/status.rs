//! `status.hard` and `status.used`.

use crate::support::limited;
use anyhow::{Context, Result};
use futures::TryStreamExt;
use kube::Api;
use kube::api::{WatchEvent, WatchParams};
use serde_json::json;
use std::pin::pin;
use tollgate_api::crd::quota::NamespaceQuota;
use tollgate_testkit::{Identity, Kind, PodBuilder, Sandbox};

pub async fn status_has_the_keys_of_hard_and_no_others(sandbox: &Sandbox) -> Result<()> {
    let hard = [("cpu", "1.5"), ("requests.memory", "2048Mi"), ("cpu/vmi", "4"), ("hugepages-2Mi", "1Gi")];
    let (team, quota) = limited(sandbox, "status", &hard).await?;
    team.create(PodBuilder::named("pod").cpu("0.25").memory("1.5Gi").limits(&[("cpu", "1")])).await?;
    quota.wait_used(&[("cpu", "250m")]).await?;
    let used = json!({"cpu": "250m", "requests.memory": "1536Mi", "cpu/vmi": "0", "hugepages-2Mi": "0"});
    assert_eq!(quota.status().await?["used"], used);

    quota.patch(json!({"spec": {"hard": {"cpu": null, "limits.cpu": 3}}})).await?;
    quota.wait_status().await?;
    quota.check_used(&[("limits.cpu", "1")]).await
}

pub async fn an_overwritten_status_is_put_right(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "overwritten", &[("pods", "1")]).await?;
    team.create(PodBuilder::named("first")).await?;
    quota.wait_used(&[("pods", "1")]).await?;
    let wrong = json!({"hard": {"pods": "9"}, "used": {"pods": "0", "cpu": "7"}, "conditions": null});
    team.objects(Identity::Admin, Kind::ARQ).patch_status(quota.name(), wrong).await?;
    team.wait_held(&team.create(PodBuilder::named("second")).await?).await?;
    quota.wait_status().await?;
    quota.wait_condition("Enforced", "True").await?;
    quota.check_used(&[("pods", "1")]).await
}

pub async fn finished_pods_cost_nothing(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "finished", &[("pods", "3")]).await?;
    let pods = team.objects(Identity::Admin, Kind::POD);
    for name in ["succeeded", "failed"] {
        team.wait_released(&team.create(PodBuilder::named(name)).await?).await?;
    }
    // No kubelet confirms this one's deletion, so only the clock ends its charge.
    team.create(PodBuilder::named("stuck").node_name("lost").spec(json!({"terminationGracePeriodSeconds": 2}))).await?;
    quota.wait_used(&[("pods", "3")]).await?;

    pods.patch_status("succeeded", json!({"phase": "Succeeded"})).await?;
    pods.patch_status("failed", json!({"phase": "Failed"})).await?;
    pods.delete("stuck").await?;
    quota.wait_used(&[("pods", "0")]).await?;
    assert_eq!(pods.list().await?.len(), 3);
    Ok(())
}

pub async fn writes_for_changing_usage_are_coalesced(sandbox: &Sandbox) -> Result<()> {
    const PODS: usize = 60;
    let (team, quota) = limited(sandbox, "coalesced", &[("pods", "1000")]).await?;
    let before = quota.get().await?;
    let version = before["metadata"]["resourceVersion"].as_str().context("no version")?;
    let quotas: Api<NamespaceQuota> = team.api(Identity::Admin);
    let mut changes = pin!(quotas.watch(&WatchParams::default().timeout(120), version).await?);
    futures::future::try_join_all((0..PODS).map(|_| team.create(PodBuilder::generated("pod-")))).await?;
    let mut writes = 0;
    loop {
        let WatchEvent::Modified(quota) = changes.try_next().await?.context("the watch ended")? else { continue };
        writes += 1;
        if json!(quota)["status"]["used"]["pods"] == json!(PODS.to_string()) {
            assert!(writes <= PODS / 2, "{writes} status writes for {PODS} pods");
            return Ok(());
        }
    }
}

pub async fn kubectl_shows_used_and_limit(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "columns", &[("cpu", "4"), ("memory", "8Gi")]).await?;
    team.create(PodBuilder::named("pod").cpu("500m").memory("1Gi")).await?;
    quota.wait_used(&[("cpu", "500m")]).await?;
    let table = sandbox.kubectl(Identity::Admin, &["-n", team.name(), "get", "arq"]).await?;
    for expected in ["USED/LIMIT", "True", "500m/4", "1Gi/8Gi"] {
        assert!(table.stdout.contains(expected), "{expected} is not in {table:?}");
    }
    Ok(())
}
