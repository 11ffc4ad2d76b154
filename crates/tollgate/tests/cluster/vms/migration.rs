//! A migration is free, and a hotplug pays the increase.

use anyhow::{Context, Result, ensure};
use tollgate_sandbox::{Amounts, Identity, Kind, VmBuilder, Vmi, claim_of};

use super::Cluster;
use super::metered::{Metered, plain, sum};
use super::modes::{Mode, equipped_vm};

/// A running VM with a hotplugged disk, and the price of both.
async fn running(cluster: &Cluster<'_>, mode: Mode, prefix: &str) -> Result<(Metered, Vmi, Amounts)> {
    let team = Metered::gated(cluster.sandbox, prefix).await?;
    let vm = cluster.kubevirt.start(&team, equipped_vm()).await?;
    team.objects(Identity::Tenant, Kind::CLAIM).create(claim_of("disk", "1Gi", "")).await?;
    let attachment = team.wait_released(&vm.hotplug_volume("disk").await?).await?;
    let price = sum([&mode.price(2, "4Gi", &vm.launcher().await?), &plain(&attachment)]);
    Ok((team, vm, price))
}

pub async fn the_total_stands_still_on_a_full_quota((cluster, mode): (&Cluster<'_>, Mode)) -> Result<()> {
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

pub async fn failed_and_repeated_migrations_pass_an_overdrawn_quota(
    (cluster, mode): (&Cluster<'_>, Mode),
) -> Result<()> {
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

pub async fn a_hotplug_pays_the_increase((cluster, mode): (&Cluster<'_>, Mode)) -> Result<()> {
    let team = Metered::gated(cluster.sandbox, "hotplug").await?;
    let vm = cluster.kubevirt.start(&team, equipped_vm()).await?;
    let before = mode.price(2, "4Gi", &vm.launcher().await?);
    team.limit_to(&before).await?;
    vm.hotplug_cpu(3).await?;
    vm.hotplug_memory("6Gi").await?;
    let migration = vm.create_migration().await?;
    let target = migration.create_target().await?;
    team.wait_held(&target).await?;
    team.expect(&before).await.context("while the target waits")?;

    let after = mode.price(3, "6Gi", &target);
    team.limit_to(&after).await?;
    migration.run_target().await?;
    migration.switch_node().await?;
    team.expect(&after).await.context("before the VMI reports its new size")?;
    migration.hand_over().await?;
    migration.remove_source().await?;
    team.expect(&after).await.context("with the source gone")
}

pub async fn a_target_pays_in_full(cluster: &Cluster<'_>) -> Result<()> {
    let (team, vm, price) = running(cluster, Mode::IgnoreVmiCalculator, "ignored").await?;
    team.limit_to(&price).await?;
    let migration = vm.create_migration().await?;
    team.wait_held(&migration.create_target().await?).await?;
    let doubled = sum([&price, &price]);
    team.limit_to(&doubled).await?;
    migration.run_target().await?;
    team.expect(&doubled).await
}
