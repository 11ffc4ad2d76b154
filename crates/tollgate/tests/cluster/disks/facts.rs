//! A worker is free for as long as a VM needs its disk.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tollgate_sandbox::{DiskBuilder, Fault, Identity, Requests, VmBuilder, phase, poller};

use super::Cluster;
use super::tenant::{CPU, Tenant, each};

pub async fn every_kind_of_reference_is_enough(cluster: &Cluster) -> Result<()> {
    let team = Tenant::full(cluster).await?;
    let volumes = [
        ("a", json!({"dataVolume": {"name": "a"}})),
        ("b", json!({"persistentVolumeClaim": {"claimName": "b"}})),
        ("c", json!({"memoryDump": {"claimName": "c"}})),
        ("d", json!({"ephemeral": {"persistentVolumeClaim": {"claimName": "d"}}})),
    ];
    each(volumes.map(|(name, volume)| (name, (name, volume))), async |(name, volume)| {
        team.create_vm(VmBuilder::named(name).spec(json!({"volumes": [volume]}))).await?;
        let disk = cluster.cdi.standalone(&team, DiskBuilder::named(name)).await?;
        team.wait_released(&disk.start().await?[0]).await.map(drop)
    })
    .await?;

    let vmi = cluster.kubevirt.create_vmi(&team, VmBuilder::named("vmi").disk("bare")).await?;
    let worker = cluster.cdi.bare(&team, DiskBuilder::named("bare").populator()).start().await?.remove(0);
    team.wait_released(&worker).await.context("a VMI, and a claim with no DataVolume")?;
    vmi.patch(json!({"status": {"phase": "Failed"}})).await?;
    team.quota.wait_used(&[("pods", "1")]).await.context("once the VMI has ended")
}

pub async fn the_price_follows_the_vm(cluster: &Cluster) -> Result<()> {
    let team = Tenant::full(cluster).await?;
    let golden = cluster.cdi.import(&team, "disk", "1Gi").await?;
    team.check_charged(&golden.importer, "no VM or VMI").await?;

    let vm = VmBuilder::named("vm").disk("disk");
    team.create_vm(vm.clone()).await?;
    team.provision("disk").await?;
    cluster.nodes.run(&golden.importer).await?;
    team.wait_waived(&[("pods", "1"), (CPU, "100m")]).await?;

    team.delete_vm("vm").await?;
    team.quota.wait_used(&[("pods", "1"), (CPU, "100m")]).await?;
    team.wait_waived(&[]).await?;
    let worker = team.pod(&golden.importer).await?;
    ensure!(phase(&worker) == "Running" && worker.metadata.deletion_timestamp.is_none(), "the worker was stopped");

    team.create_vm(vm).await?;
    team.quota.wait_used(&[("pods", "0"), (CPU, "0")]).await
}

pub async fn other_pods_of_cdis_pay(cluster: &Cluster) -> Result<()> {
    let team = Tenant::full(cluster).await?;
    let poller = team.create_as(Identity::Cdi, poller("nightly")).await?;
    let golden = cluster.cdi.import(&team, "golden", "1Gi").await?;
    team.wait_held(&poller).await?;
    team.wait_held(&golden.importer).await?;

    team.set_hard(&[("pods", "2"), (CPU, "200m")]).await?;
    team.quota.wait_used(&[("pods", "2"), (CPU, "200m")]).await?;
    golden.complete().await
}

/// Delays a watch for the whole cluster, so it runs alone.
pub async fn a_worker_seen_early_is_free_once_the_rest_is_seen(cluster: &Cluster) -> Result<()> {
    let team = Tenant::full(cluster).await?;
    for late in ["virtualmachines", "persistentvolumeclaims"] {
        let stall = cluster.proxy.inject(Requests::watches().of(late), Fault::Stall);
        let worker = team.listed_disk(cluster, late).await?.create_workers().await?.remove(0);
        team.wait_judged(&worker).await.with_context(|| format!("while {late} are late"))?;
        stall.lift();
        team.wait_released(&worker).await.with_context(|| format!("once {late} are seen"))?;
    }
    team.wait_waived(&[("pods", "2"), (CPU, "200m")]).await
}
