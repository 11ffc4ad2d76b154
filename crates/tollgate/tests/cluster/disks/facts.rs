//! A worker is free if a VM needs its disk.

use anyhow::{Context, Result};
use serde_json::json;
use tollgate_testkit::{DiskBuilder, Fault, Identity, Requests, VmBuilder, poller};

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
        team.wait_released(&disk.start().await?).await.map(drop)
    })
    .await?;

    cluster.kubevirt.create_vmi(&team, VmBuilder::named("vmi").disk("bare")).await?;
    let worker = cluster.cdi.bare(&team, DiskBuilder::named("bare").populator()).start().await?;
    team.wait_released(&worker).await.context("a VMI, and a claim with no DataVolume")?;
    let ended = cluster.kubevirt.create_vmi(&team, VmBuilder::named("ended").disk("late")).await?;
    ended.patch(json!({"status": {"phase": "Failed"}})).await?;
    let worker = cluster.cdi.bare(&team, DiskBuilder::named("late")).start().await?;
    team.check_charged(&worker, "no VM or VMI").await.context("once the VMI has ended")
}

pub async fn a_worker_outlasts_its_vm_without_overdrawing_the_quota(cluster: &Cluster) -> Result<()> {
    let team = Tenant::full(cluster).await?;
    let golden = cluster.cdi.import(&team, "disk", "1Gi").await?;
    team.check_charged(&golden.importer, "no VM or VMI").await?;

    team.create_vm(VmBuilder::named("vm").disk("disk")).await?;
    team.provision("disk").await?;
    cluster.nodes.run(&golden.importer).await?;
    team.wait_waived(&[("pods", "1"), (CPU, "100m")]).await?;

    team.delete_vm("vm").await?;
    // This is judged after the VM has been seen to go.
    let sender = cluster.cdi.import(&team, "later", "1Gi").await?;
    team.check_charged(&sender.importer, "no VM or VMI").await?;
    team.quota.wait_used(&[("pods", "0"), (CPU, "0"), ("persistentvolumeclaims", "2")]).await?;
    team.wait_waived(&[("pods", "1"), (CPU, "100m")]).await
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
        let worker = team.listed_disk(cluster, late).await?.create_worker().await?;
        team.wait_judged(&worker).await.with_context(|| format!("while {late} are late"))?;
        stall.ungate();
        team.wait_released(&worker).await.with_context(|| format!("once {late} are seen"))?;
    }
    team.wait_waived(&[("pods", "2"), (CPU, "200m")]).await
}
