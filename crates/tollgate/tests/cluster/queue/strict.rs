//! `tollgate.dev/order: Strict`.

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{GATE, Identity, Kind, Named, PodBuilder, Quota, Sandbox, Team, VmBuilder};

use super::HIGH;
use crate::fixtures::Cluster;

const CPU: &str = "requests.cpu";

async fn set_order(quota: &Quota, order: &str) -> Result<()> {
    quota.patch(json!({"metadata": {"annotations": {"tollgate.dev/order": order}}})).await.map(drop)
}

/// Two namespaces under a strict limit of 4.
async fn strict(sandbox: &Sandbox, prefix: &str, resource: &str) -> Result<(Team, Quota)> {
    let team = sandbox.team(prefix, 2).await?;
    let quota = team.quota(&[(resource, "0")]).await?;
    set_order(&quota, "Strict").await?;
    // The status shows when the limit is in force, and so the order too.
    quota.set_hard(&[(resource, "4")]).await?;
    quota.wait_status().await?;
    Ok((team, quota))
}

/// `running` has 2 CPUs of 4. `large` waits for 3, and `small`, which would fit, waits behind it.
async fn blocked(sandbox: &Sandbox, prefix: &str) -> Result<(Team, Quota)> {
    let (team, quota) = strict(sandbox, prefix, CPU).await?;
    team[0].create(PodBuilder::named("running").cpu("2")).await?;
    team[0].create(PodBuilder::named("large").cpu("3")).await?;
    team[0].wait_held("large").await?;
    team[1].create(PodBuilder::named("small").cpu("2")).await?;
    let event = team[1].wait_event("small", quota.name()).await?;
    ensure!(event.reason.as_deref() == Some("QueuedInOrder"), "{event:?}");
    team.expect_released(&["running"]).await?;
    Ok((team, quota))
}

pub async fn a_large_pod_does_not_starve(sandbox: &Sandbox) -> Result<()> {
    let (team, _) = blocked(sandbox, "starve").await?;
    team[0].delete_pod("running").await?;
    team.expect_released(&["large"]).await?;
    team[0].delete_pod("large").await?;
    team.expect_released(&["small"]).await
}

pub async fn a_higher_priority_goes_first(sandbox: &Sandbox) -> Result<()> {
    let (team, _) = blocked(sandbox, "priority").await?;
    team[1].create(PodBuilder::named("urgent").cpu("1").priority_class(HIGH)).await?;
    team[1].create(PodBuilder::named("free")).await?;
    team.expect_released(&["running", "urgent", "free"]).await
}

pub async fn the_order_changes_live(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = blocked(sandbox, "live").await?;
    set_order(&quota, "BestEffort").await?;
    team.expect_released(&["running", "small"]).await
}

pub async fn a_deleted_head_unblocks_the_rest(sandbox: &Sandbox) -> Result<()> {
    let (team, _) = blocked(sandbox, "deleted").await?;
    team[0].delete_pod("large").await?;
    team.expect_released(&["running", "small"]).await
}

pub async fn a_pod_that_could_never_fit_blocks_nobody(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = strict(sandbox, "hopeless", CPU).await?;
    team[0].create(PodBuilder::named("huge").cpu("5")).await?;
    team[0].wait_held("huge").await?;
    team[1].create(PodBuilder::named("first").cpu("1")).await?;
    team.expect_released(&["first"]).await?;

    // Once it could fit, it has its old place.
    quota.set_hard(&[(CPU, "5")]).await?;
    quota.wait_status().await?;
    team[1].create(PodBuilder::named("second").cpu("1")).await?;
    team.expect_released(&["first"]).await?;

    quota.set_hard(&[(CPU, "4")]).await?;
    team.expect_released(&["first", "second"]).await
}

pub async fn a_pod_at_another_gate_blocks_nobody(sandbox: &Sandbox) -> Result<()> {
    let (team, _) = strict(sandbox, "other-gate", CPU).await?;
    team[0].create(PodBuilder::named("running").cpu("2")).await?;
    team[0].create(PodBuilder::named("large").cpu("3").gate("example.com/approval")).await?;
    team[1].create(PodBuilder::named("first").cpu("1")).await?;
    team.expect_released(&["running", "first"]).await?;

    let ours_alone = json!({"spec": {"schedulingGates": [{"name": GATE}]}});
    team[0].objects(Identity::Tenant, Kind::POD).patch("large", ours_alone).await?;
    team[0].wait_held("large").await?;
    team[1].create(PodBuilder::named("second").cpu("1")).await?;
    team.expect_released(&["running", "first"]).await
}

pub async fn a_migration_passes(cluster: &Cluster) -> Result<()> {
    let (sandbox, kubevirt) = (&cluster.sandbox, &cluster.kubevirt);
    let (team, _) = strict(sandbox, "migration", "cpu/vmi").await?;
    let running = kubevirt.start(&team[0], VmBuilder::named("running").cores(2)).await?;
    let large = kubevirt.create(&team[1], VmBuilder::named("large").cores(4)).await?.launcher().await?;
    team[1].wait_held(&large).await?;
    kubevirt.create(&team[0], VmBuilder::named("small").cores(1)).await?;

    let source = running.launcher().await?;
    let target = running.migrate().await?;
    team[0].delete_pod(&source).await?;
    team.expect_released(&[target.object_name()]).await?;

    running.stop().await?;
    team.expect_released(&[large.object_name()]).await
}
