//! A StatefulSet's replica can still be given a fresh claim.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{Kind, Nodes, PodBuilder, Sandbox, eventually, phase};

use crate::fixtures::Plain;
use crate::storage::{Tenant, claim};

const STATEFUL_SET: Kind = Kind::new("apps/v1", "StatefulSet", "statefulsets");
const POD: &str = "db-0";
const CLAIM: &str = "data-db-0";

/// Returns with the uid of its one claim, which is bound.
async fn stateful_set(sandbox: &Sandbox, cpu: &str) -> Result<(Tenant, Value)> {
    let team = Tenant::new(sandbox, "stateful").await?;
    let labels = json!({"app": "db"});
    let spec = json!({
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": PodBuilder::named("").cpu(cpu).json()["spec"]},
        "volumeClaimTemplates": [claim("data")],
    });
    team.own(STATEFUL_SET).apply("db", json!({"spec": spec})).await?;
    let uid = team.wait_claim(CLAIM).await?["metadata"]["uid"].take();
    team.provision(CLAIM).await?;
    Ok((team, uid))
}

async fn run(team: &Tenant, nodes: &Nodes) -> Result<()> {
    let pod = nodes.run(&eventually("the replica's pod", || team.pod(POD)).await?).await?;
    ensure!(phase(&pod) == "Running", "the pod is {}", phase(&pod));
    Ok(())
}

async fn run_on_a_fresh_claim(team: &Tenant, nodes: &Nodes, old: &Value) -> Result<()> {
    eventually("a fresh claim", || async {
        let metadata = team.claims().get(CLAIM).await?["metadata"].take();
        ensure!(metadata["uid"] != *old, "the old one has finalizers {}", metadata["finalizers"]);
        Ok(())
    })
    .await?;
    team.provision(CLAIM).await?;
    team.quota.set_hard(&[("cpu", "2")]).await?;
    run(team, nodes).await
}

pub async fn a_running_replica(Plain { sandbox, nodes, .. }: &Plain) -> Result<()> {
    let (team, old) = stateful_set(sandbox, "1").await?;
    run(&team, nodes).await?;
    team.postpone(CLAIM, POD).await?;
    team.delete_pod(POD).await?;
    run_on_a_fresh_claim(&team, nodes, &old).await
}

pub async fn a_waiting_replica(Plain { sandbox, nodes, .. }: &Plain) -> Result<()> {
    let (team, old) = stateful_set(sandbox, "2").await?;
    team.wait_told(POD, "QuotaExceeded", "cpu").await?;
    team.postpone(CLAIM, POD).await?;
    team.delete_pod(POD).await?;
    run_on_a_fresh_claim(&team, nodes, &old).await
}

/// Under `Warn`, the claim goes from under a pod at the gate.
pub async fn a_replica_that_loses_its_claim(Plain { sandbox, nodes, .. }: &Plain) -> Result<()> {
    let (team, old) = stateful_set(sandbox, "2").await?;
    team.wait_told(POD, "QuotaExceeded", "cpu").await?;
    team.wait_finalizers(CLAIM, &[super::claims::NATIVE]).await?;
    let warnings = team.claims().delete_with(CLAIM, Value::Null).await?;
    ensure!(warnings.concat().contains(POD), "{warnings:?}");
    run_on_a_fresh_claim(&team, nodes, &old).await
}
