//! Other webhooks that change a pod after Tollgate has seen it.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{GATE, Registration, Verdict, Webhook, gates};

use super::Cluster;
use super::tenant::{CPU, Tenant, pod, retryable};

const THEIR_GATE: &str = "example.com/theirs";

/// Patches the team's pods that have the label `when`. Webhooks run in the order of their `name`, all after ours.
async fn mutate(cluster: &Cluster, team: &Tenant, name: &str, when: &'static str, operation: Value) -> Result<Webhook> {
    let patch = move |_| std::future::ready(Verdict::Patch(json!([operation])));
    let webhook = Webhook::start(&cluster.sandbox, patch).await?;
    let labelled = json!({"objectSelector": {"matchExpressions": [{"key": when, "operator": "Exists"}]}});
    let registration = Registration::mutating(&format!("{}-{name}", team.name())).only_in(team).merge(labelled);
    webhook.register(&cluster.sandbox, &registration).await?;
    Ok(webhook)
}

fn add_sidecar() -> Value {
    let sidecar = json!({"name": "mesh", "image": "example.invalid/mesh", "resources": {"requests": {"cpu": "1"}}});
    json!({"op": "add", "path": "/spec/containers/-", "value": sidecar})
}

pub async fn a_sidecar_added_later_is_priced(cluster: &Cluster) -> Result<()> {
    let team = Tenant::with_cpus(&cluster.sandbox, "5").await?;
    let _injector = mutate(cluster, &team, "sidecar", "mesh", add_sidecar()).await?;
    team.admit(pod("fits", "2").label("mesh", "")).await?;
    team.quota.wait_used(&[(CPU, "3")]).await?;
    let outgrown = team.hold(pod("fits-without-it", "2").label("mesh", "")).await?;

    // Neither pod's first, smaller size may still hold room.
    team.delete_pod(&outgrown).await?;
    team.wait_room("2").await?;
    team.admit(pod("fits-exactly", "1").label("mesh", "")).await.map(drop)
}

pub async fn a_gate_added_later_brings_ours(cluster: &Cluster) -> Result<()> {
    let team = Tenant::with_cpus(&cluster.sandbox, "2").await?;
    let add_gate = json!({"op": "add", "path": "/spec/schedulingGates", "value": [{"name": THEIR_GATE}]});
    let _gater = mutate(cluster, &team, "gate", "batch", add_gate).await?;
    let gated = team.create(pod("gated", "2").label("batch", "")).await?;
    ensure!(gates(&gated) == [THEIR_GATE, GATE], "gates {:?}", gates(&gated));
    team.wait_room("2").await
}

/// The one case in which a pod that could wait is turned away: it grows after Tollgate's last chance to gate it.
pub async fn growth_after_reinvocation_is_retryable_and_counted(cluster: &Cluster) -> Result<()> {
    let team = Tenant::with_cpus(&cluster.sandbox, "2").await?;
    let injector = Webhook::start(&cluster.sandbox, |request| async move {
        match request["object"]["metadata"]["labels"]["mesh"].is_null() {
            true => Verdict::Allow,
            false => Verdict::Patch(json!([add_sidecar()])),
        }
    })
    .await?;
    let again = Registration::mutating(&format!("{}-first", team.name())).only_in(&team);
    injector.register(&cluster.sandbox, &again.merge(json!({"reinvocationPolicy": "IfNeeded"}))).await?;
    let add_label = json!({"op": "add", "path": "/metadata/labels/mesh", "value": ""});
    let _labeller = mutate(cluster, &team, "second", "late", add_label).await?;

    let retries = async || anyhow::Ok(cluster.tollgate.metrics().await?.sum("tollgate_retries_total", &[]));
    let before = retries().await?;
    retryable(team.create(pod("outgrown", "2").label("late", "")).await)?;
    ensure!(retries().await? > before, "it was not counted");

    team.wait_room("2").await?;
    team.admit(pod("still-fits", "1").label("late", "")).await?;
    team.quota.wait_used(&[(CPU, "2")]).await
}
