//! Nothing that a tenant writes in a VM's template lowers its price or skips a check.

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::json;
use tollgate_testkit::{Amounts, VmBuilder, launcher_for};

use super::Cluster;
use super::metered::{Metered, guest};
use crate::support::limited;

pub async fn a_launcher_pays_for_what_it_reserves_beyond_its_guest(cluster: &Cluster) -> Result<()> {
    let vm = || VmBuilder::named("vm").topology(2, 1, 1).memory("4Gi");
    let dedicated = || vm().domain(json!({"cpu": {"dedicatedCpuPlacement": true}}));
    let cases = [
        (
            "requests",
            VmBuilder::named("vm").memory("256Mi").requests(&[("cpu", "24"), ("memory", "96Gi")]),
            guest("24", "96Gi"),
        ),
        ("dedicated", dedicated(), guest("2", "4Gi")),
        ("threads", dedicated().domain(json!({"ioThreads": {"supplementalPoolThreadCount": 4}})), guest("6", "4Gi")),
        (
            "overhead",
            vm().domain(json!({"memory": {"reservedOverhead": {"addedOverhead": "8Gi"}}})),
            guest("2", "12Gi"),
        ),
    ];
    let check = async |(name, vm, price): (&'static str, VmBuilder, Amounts)| {
        let team = Metered::gated(&cluster.sandbox, name).await?;
        cluster.kubevirt.create(&team, vm).await?;
        team.expect(&price).await.context(name)
    };
    try_join_all(cases.map(check)).await.map(drop)
}

pub async fn so_it_does_for_ephemeral_storage_and_injected_sidecars(cluster: &Cluster) -> Result<()> {
    let (team, _) = limited(&cluster.sandbox, "extras", &[("cpu/vmi", "4"), ("ephemeral-storage", "10Gi")]).await?;
    let scratchy =
        cluster.kubevirt.create(&team, VmBuilder::named("a").requests(&[("ephemeral-storage", "1Ti")])).await?;
    ensure!(team.wait_held(&scratchy.launcher().await?).await?.contains("ephemeral-storage"), "held for another limit");
    let meshed = cluster.kubevirt.create_vmi(&team, VmBuilder::named("b")).await?;
    let injected = launcher_for(&meshed.get().await?)?.container("proxy", json!({"requests": {"cpu": "16"}}));
    team.wait_held(&meshed.create_pod(injected).await?).await?;
    cluster.kubevirt.start(&team, VmBuilder::named("ordinary")).await.map(drop)
}

pub async fn a_migration_label_skips_no_check(cluster: &Cluster) -> Result<()> {
    let (team, made_up) = (cluster.sandbox.gated_namespace("label").await?, "6d6f7665-0000-4000-8000-000000000000");
    let vm =
        VmBuilder::named("vm").disk("absent").metadata(json!({"labels": {"kubevirt.io/migrationJobUID": made_up}}));
    let vm = cluster.kubevirt.create_vmi(&team, vm).await?;
    vm.patch(json!({"status": {"migrationState": {"migrationUid": made_up}}})).await?;
    let launcher = vm.create_launcher().await?;
    team.wait_event(&launcher, "absent").await?;
    ensure!(team.is_gated(&launcher).await?, "it was released with no disk");
    Ok(())
}

/// KubeVirt copies these from the template of a large VM, and the tenant has copied them from a small one's launcher.
pub async fn marks_that_are_copied_into_a_template_count_for_nothing(cluster: &Cluster) -> Result<()> {
    let team = Metered::gated(&cluster.sandbox, "marks").await?;
    let small = cluster.kubevirt.start(&team, VmBuilder::named("vm")).await?;
    small.hotplug_cpu(2).await?;
    let migration = small.create_migration().await?;
    let target = team.wait_released(&migration.create_target_with(|pod| pod.active_deadline(99)).await?).await?;
    let mut marks = json!({"labels": target.metadata.labels, "annotations": target.metadata.annotations});
    ensure!(marks["annotations"]["tollgate.dev/inherited"].is_string(), "{marks}");
    marks["labels"]["kubevirt.io"] = "hotplug-disk".into();
    for (key, value) in [
        ("tollgate.dev/waived", "true"),
        ("tollgate.dev/queued-at", "1"),
        ("kubevirt.io/memory-overhead-bytes", "64Gi"),
    ] {
        marks["annotations"][key] = value.into();
    }
    small.stop().await?;

    let large = cluster.kubevirt.start(&team, VmBuilder::named("vm").cores(8).memory("16Gi").metadata(marks)).await?;
    team.expect(&guest("8", "16Gi")).await?;
    let annotations = json!(large.launcher().await?.metadata.annotations);
    ensure!(
        annotations["tollgate.dev/inherited"].is_null() && annotations["tollgate.dev/queued-at"] != "1",
        "{annotations}"
    );
    Ok(())
}
