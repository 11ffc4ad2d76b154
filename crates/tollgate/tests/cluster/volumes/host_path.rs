//! Claims that lead to a directory of the node.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{Kind, PodBuilder, Sandbox, eventually, refusal};

use crate::storage::{NODE, Tenant, claim, configure, user_of};

const REASON: &str = "HostPathVolume";

pub async fn set_policy(sandbox: &Sandbox, policy: &str) -> Result<()> {
    configure(sandbox, json!({"hostPath": policy})).await
}

/// No kubelet runs, so nothing ever mounts it.
pub fn host_path() -> Value {
    json!({"hostPath": {"path": "/srv/data"}})
}

/// A claim that asks for the volume of this name.
fn claim_for(name: &str, volume: &str) -> Value {
    let mut claim = claim(name);
    claim["spec"]["volumeName"] = volume.into();
    claim
}

/// A volume named after the namespace, and kept for one of its claims.
async fn add_volume(sandbox: &Sandbox, team: &Tenant, reserved_for: &str, mut spec: Value) -> Result<()> {
    spec["capacity"] = json!({"storage": "1Gi"});
    spec["accessModes"] = json!(["ReadWriteOnce"]);
    spec["claimRef"] = json!({"namespace": team.name(), "name": reserved_for});
    sandbox.objects(Kind::VOLUME).apply(team.name(), json!({"spec": spec})).await.map(drop)
}

/// A pod that reaches a hostPath volume through the claim `app-data`.
async fn reaching_the_host(sandbox: &Sandbox, ephemeral: bool) -> Result<(Tenant, PodBuilder)> {
    let team = Tenant::new(sandbox, "host").await?;
    add_volume(sandbox, &team, "app-data", host_path()).await?;
    let claim = claim_for("app-data", team.name());
    if ephemeral {
        return Ok((team, PodBuilder::named("app").ephemeral("data", &claim)));
    }
    team.claims().create(claim).await?;
    Ok((team, user_of("app", "app-data")))
}

pub async fn each_policy_covers_both_kinds_of_volume(sandbox: &Sandbox) -> Result<()> {
    let cases = [reaching_the_host(sandbox, false).await?, reaching_the_host(sandbox, true).await?];
    for (team, pod) in &cases {
        team.wait_warned(pod.clone(), "hostPath").await?;
        team.wait_warned(pod.clone().node_name(NODE), "hostPath").await?;
    }
    for (team, pod) in &cases {
        set_policy(sandbox, "Hold").await?;
        let placed = pod.clone().node_name(NODE).json();
        eventually("a pod with a node to be refused", || async {
            let status = refusal(team.own(Kind::POD).dry_run(placed.clone()).await)?;
            ensure!(status.code == 403 && status.message.contains("hostPath"), "{status:?}");
            Ok(())
        })
        .await?;
        refusal(team.own(Kind::POD).create(placed).await)?;
        team.check_waits(pod.clone(), (REASON, "\"app-data\""), set_policy(sandbox, "Allow")).await?;
    }
    let (team, pod) = &cases[0];
    team.pass(pod.clone().node_name(NODE)).await.map(drop)
}

pub async fn a_later_binding_gets_an_event(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "late").await?;
    team.add_claim("disk").await?;
    team.pass(user_of("ordinary", "disk")).await?;
    team.pass(PodBuilder::named("ephemeral").ephemeral("data", &claim(""))).await?;
    for (pod, claim) in [("ordinary", "disk"), ("ephemeral", "ephemeral-data")] {
        team.wait_claim(claim).await?;
        team.provision_from(claim, host_path()).await?;
        team.wait_told(claim, REASON, "hostPath").await?;
        team.wait_told(pod, REASON, claim).await?;
    }
    Ok(())
}

pub async fn a_binding_at_the_gate_holds(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "bound").await?;
    let pod = team.queue(PodBuilder::named("app").ephemeral("data", &claim(""))).await?;
    team.wait_claim("app-data").await?;
    team.provision_from("app-data", host_path()).await?;
    team.wait_told(&pod, REASON, "app-data").await?;
    // The new claim has no volume.
    team.claims().delete("app-data").await?;
    team.quota.set_hard(&[("cpu", "2")]).await?;
    team.wait_released(&pod).await.map(drop)
}

pub async fn an_absent_volume_holds_and_a_local_one_passes(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "local").await?;
    team.claims().create(claim_for("disk", team.name())).await?;
    let pod = team.hold(user_of("app", "disk"), "ClaimMissing", "cannot be checked").await?;
    let on_node = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE]});
    let affinity = json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}});
    add_volume(sandbox, &team, "disk", json!({"local": {"path": "/srv/data"}, "nodeAffinity": affinity})).await?;
    team.wait_released(&pod).await.map(drop)
}

pub async fn other_faults_still_only_warn_a_pod_with_a_node(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "placed").await?;
    let pod = user_of("app", "missing").node_name(NODE);
    team.wait_warned(pod.clone(), "does not exist").await?;
    team.create(pod).await.map(drop)
}
