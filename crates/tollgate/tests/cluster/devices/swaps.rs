//! A claim or a template that is replaced after its pod was let in.

use super::*;
use crate::fixtures::Cluster;
use tollgate_testkit::text;

/// A pod that is released, and that no node takes until one has this label.
async fn park(team: &Namespace, pod: PodBuilder) -> Result<()> {
    let pod = team.create(pod.spec(json!({"nodeSelector": {team.name(): "open"}}))).await?;
    team.wait_released(&pod).await.map(drop)
}

async fn unpark(sandbox: &Sandbox, team: &Namespace) -> Result<()> {
    sandbox.objects(Kind::NODE).patch("node-1", json!({"metadata": {"labels": {team.name(): "open"}}})).await.map(drop)
}

pub async fn a_larger_namesake_gets_no_devices_without_room(sandbox: &Sandbox) -> Result<()> {
    let (gpus, team, quota) = Gpus::limited(sandbox, "2").await?;
    let claims = team.objects(Identity::Tenant, CLAIM);
    gpus.claim(&team, "own", 1).await?;
    park(&team, by_claim("named", "own")).await?;
    park(&team, by_template("made", "one")).await?;
    eventually("the pod's claim to be made", || async {
        ensure!(team.pod("made").await?.status.and_then(|status| status.resource_claim_statuses).is_some());
        Ok(())
    })
    .await?;
    team.objects(Identity::Tenant, TEMPLATE).delete("one").await?;
    gpus.template(&team, "one", 4).await?;
    // The tenant makes both anew. The controller would too, but remembers a claim that it has made for up to an hour.
    for claim in claims.list().await? {
        let (name, owners) = (text(&claim["metadata"]["name"]), &claim["metadata"]["ownerReferences"]);
        claims.delete(name).await?;
        gpus.claim(&team, name, if name == "own" { 3 } else { 4 }).await?;
        claims.patch(name, json!({"metadata": {"ownerReferences": owners}})).await?;
    }
    unpark(sandbox, &team).await?;
    for pod in ["named", "made"] {
        team.wait_event(pod, "is forbidden: exceeded quota").await?;
    }
    wait_allocated(&team, 0).await?;
    quota.wait_used(&[(&gpus.limit, "2")]).await?;

    quota.set_hard(&[(&gpus.limit, "7")]).await?;
    wait_allocated(&team, 7).await?;
    quota.wait_used(&[(&gpus.limit, "7")]).await
}

pub async fn the_agreed_price_outlasts_a_restart(cluster: &Cluster) -> Result<()> {
    let (gpus, team, quota) = Gpus::limited(cluster, "2").await?;
    gpus.claim(&team, "own", 2).await?;
    park(&team, by_claim("parked", "own")).await?;
    let forged = json!({"metadata": {"annotations": {"tollgate.dev/devices": null}}});
    refused(team.objects(Identity::Tenant, Kind::POD).patch("parked", forged).await, "tollgate.dev/devices")?;
    team.objects(Identity::Tenant, CLAIM).delete("own").await?;
    cluster.tollgate.stop().await?;
    cluster.tollgate.restart().await?;
    let forged = json!({"gpu": {&gpus.limit: "0"}}).to_string();
    team.wait_held(&team.create(by_template("next", "one").annotation("tollgate.dev/devices", &forged)).await?).await?;
    quota.wait_used(&[(&gpus.limit, "2")]).await
}
