//! A migration is free.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tollgate_testkit::{Amounts, Identity, Kind, PodBuilder, VmBuilder, Vmi, claim_of};

use super::Cluster;
use super::metered::{Metered, plain, sum};
use super::modes::{Mode, equipped_vm};

/// A running VM with a hotplugged disk, and its price.
async fn running(cluster: &Cluster, mode: Mode, prefix: &str) -> Result<(Metered, Vmi, Amounts)> {
    let team = Metered::gated(&cluster.sandbox, prefix).await?;
    let vm = cluster.kubevirt.start(&team, equipped_vm()).await?;
    team.objects(Identity::Tenant, Kind::CLAIM).create(claim_of("disk", "1Gi", "")).await?;
    let attachment = team.wait_released(&vm.hotplug_volume("disk").await?).await?;
    let mut price = mode.price(2, "4Gi", &vm.launcher().await?);
    if mode == Mode::IgnoreVmiCalculator {
        price = sum([&price, &plain(&attachment)]);
    }
    Ok((team, vm, price))
}

pub async fn the_total_stands_still_on_a_full_quota(cluster: &Cluster, mode: Mode) -> Result<()> {
    let (team, vm, price) = running(cluster, mode, "full").await?;
    team.limit_to(&price).await?;
    // A dip too brief to reach the status would still let this one in.
    let waiting = cluster.kubevirt.create(&team, VmBuilder::named("waiting")).await?.launcher().await?;
    team.wait_held(&waiting).await?;

    let migration = vm.create_migration().await?;
    migration.create_target().await?;
    migration.run_target().await?;
    team.expect(&price).await.context("with both launchers running")?;
    migration.hand_over().await?;
    team.expect(&price).await.context("after the handover")?;
    migration.remove_source().await?;
    team.expect(&price).await.context("with the source gone")?;
    ensure!(team.is_gated(&waiting).await?, "the total dipped");

    vm.stop().await?;
    team.wait_released(&waiting).await.map(drop)
}

pub async fn failed_and_repeated_migrations_pass_an_overdrawn_quota(cluster: &Cluster, mode: Mode) -> Result<()> {
    let (team, vm, price) = running(cluster, mode, "overdrawn").await?;
    team.limit_to(&Amounts::new()).await?;
    let failed = vm.create_migration().await?;
    failed.create_target().await?;
    failed.run_target().await?;
    failed.fail().await?;

    let retry = vm.create_migration().await?;
    team.wait_released(&retry.create_target().await?).await?;
    team.expect(&price).await.context("while the failed target lingers")?;
    failed.remove_target().await?;
    retry.run_target().await?;
    retry.hand_over().await?;
    retry.finish_source().await?;
    vm.migrate().await?;
    team.expect(&price).await.context("after two more migrations")
}

pub async fn a_target_in_other_scopes_or_with_more_overhead_is_free(cluster: &Cluster, mode: Mode) -> Result<()> {
    let (team, vm, price) = running(cluster, mode, "differs").await?;
    team.limit_to(&price).await?;
    let class = cluster.sandbox.unique("new-default");
    cluster.sandbox.objects(Kind::PRIORITY_CLASS).apply(&class, json!({"value": 0})).await?;
    let of_the_class =
        json!({"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": [class]}]});
    let hard = json!({"pods": "0", "cpu": "0", "cpu/vmi": "0"});
    team.quota_with("class", json!({"hard": hard, "scopeSelector": of_the_class})).await?.wait_status().await?;

    for change in
        [&|pod: PodBuilder| pod.priority_class(&class), &|pod: PodBuilder| pod.memory("5600Mi")] as [&dyn Fn(_) -> _; 2]
    {
        let migration = vm.create_migration().await?;
        migration.create_target_with(change).await?;
        migration.run_target().await?;
        migration.hand_over().await?;
        migration.finish_source().await?;
        team.expect(&price).await?;
    }
    Ok(())
}

pub async fn a_target_pays_in_full(cluster: &Cluster) -> Result<()> {
    let (team, vm, price) = running(cluster, Mode::IgnoreVmiCalculator, "ignored").await?;
    team.limit_to(&price).await?;
    let migration = vm.create_migration().await?;
    team.wait_held(&migration.create_target().await?).await?;
    let doubled = sum([&price, &price]);
    team.limit_to(&doubled).await?;
    migration.run_target().await?;
    team.expect(&doubled).await
}
