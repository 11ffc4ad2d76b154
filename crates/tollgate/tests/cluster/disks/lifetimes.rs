//! CDI's helpers, from before their disk exists until after it is bound.

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::json;
use tollgate_testkit::{DiskBuilder, DiskSource, Identity, Kind, Origin, PodBuilder, claim_of, eventually};

use super::Cluster;
use super::tenant::{CLAIMS, CPU, STORAGE, Tenant, create_claim, exceeded};

/// A bound claim of this size, on a volume of that capacity.
async fn golden(team: &Tenant, size: &str, capacity: &str) -> Result<Origin> {
    create_claim(team, Identity::Tenant, claim_of("golden", size, "")).await?;
    team.provision_with("golden", json!({"capacity": {"storage": capacity}})).await?;
    Ok(Origin { namespace: (**team).clone(), name: "golden".into() })
}

pub async fn a_helper_that_lingers_keeps_out_no_other_claim(cluster: &Cluster) -> Result<()> {
    let team = Tenant::with(&cluster.sandbox, &[(CPU, "0"), (STORAGE, "2Gi"), (CLAIMS, "2")]).await?;
    let disk = team.vm_disk(cluster, DiskBuilder::named("disk").populator().scratch()).await?;
    disk.create_worker().await?;
    disk.fill().await?;
    create_claim(&team, Identity::Tenant, claim_of("next", "1Gi", "")).await?;
    team.quota.wait_used(&[(STORAGE, "2Gi"), (CLAIMS, "2")]).await
}

pub async fn a_scratch_claim_for_a_worker_that_has_just_gone_is_free(cluster: &Cluster) -> Result<()> {
    let team = Tenant::one_disk(cluster, "1Gi").await?;
    let disk = team.vm_disk(cluster, DiskBuilder::named("disk").populator().scratch()).await?;
    let worker = disk.workers().await?[0].create().await?;
    // It comes before its scratch claim, and that is no fault.
    team.wait_released(&worker).await?;
    let events = team.events(&worker).await?;
    ensure!(events.iter().all(|event| event.reason.as_deref() != Some("ClaimMissing")), "{events:?}");
    team.delete_pod(&worker).await?;
    team.wait_waived(&[(STORAGE, "1Gi"), (CLAIMS, "1")]).await?;
    create_claim(&team, Identity::Cdi, disk.scratch(&disk.written().await?, &worker)?).await.map(drop)
}

pub async fn a_clone_of_a_rounded_volume_fits_its_own_size(cluster: &Cluster) -> Result<()> {
    let team = Tenant::with(&cluster.sandbox, &[(CPU, "0"), (STORAGE, "10Gi"), (CLAIMS, "2")]).await?;
    let source = DiskSource::CsiClone(golden(&team, "5Gi", "8Gi").await?);
    let disk = team.vm_disk(cluster, DiskBuilder::named("disk").size("5Gi").source(source).populator()).await?;
    disk.create_worker().await?;
    team.wait_waived(&[(CPU, "100m"), (STORAGE, "8Gi"), (CLAIMS, "1")]).await?;
    disk.complete().await
}

pub async fn a_snapshot_is_restored_before_its_disk_exists(cluster: &Cluster) -> Result<()> {
    let team = Tenant::one_disk(cluster, "1Gi").await?;
    let source = DiskSource::Snapshot(Origin { namespace: (*team).clone(), name: "snapshot".into() });
    let disk = team.vm_disk(cluster, DiskBuilder::named("disk").source(source)).await?;
    exceeded(create_claim(&team, Identity::Tenant, claim_of("more", "1", "")).await)?;
    disk.create_worker().await?;
    disk.complete().await
}

pub async fn size_detection_serves_any_clone_that_waits_for_it(cluster: &Cluster) -> Result<()> {
    let (team, images) = tokio::try_join!(Tenant::full(cluster), Tenant::full(cluster))?;
    let source = DiskSource::HostClone(golden(&images, "1Gi", "1Gi").await?);
    let plan = |name| DiskBuilder::named(name).source(source.clone());

    let indirect = cluster.cdi.for_vm(&team, "indirect", plan("indirect").by_data_source()).await?;
    let detector = indirect.size_detector().await?.create().await?;
    images.wait_released(&detector).await.context("through a DataSource")?;
    images.delete_pod(&detector).await?;

    let first = cluster.cdi.for_vm(&team, "first", plan("first")).await?;
    cluster.cdi.for_vm(&team, "second", plan("second")).await?;
    for name in ["indirect", "first"] {
        team.delete_vm(name).await?;
        team.objects(Identity::KubeVirt, Kind::DATA_VOLUME).delete(name).await?;
    }
    // This shows that those have been seen to go.
    team.start_worker(&team.vm_disk(cluster, DiskBuilder::named("witness")).await?).await?;
    images
        .wait_released(&first.size_detector().await?.create().await?)
        .await
        .context("with the first clone gone")
        .map(drop)
}

pub async fn a_default_that_the_administrator_imposes_costs_a_worker_nothing(cluster: &Cluster) -> Result<()> {
    let team = Tenant::full(cluster).await?;
    let rule = json!({"type": "Container", "default": {"ephemeral-storage": "2Gi"}});
    team.objects(Identity::Admin, Kind::LIMIT_RANGE).apply("defaults", json!({"spec": {"limits": [rule]}})).await?;
    eventually("the default to be applied", || async {
        let pod = team.objects(Identity::Tenant, Kind::POD).dry_run(PodBuilder::named("probe").json()).await?;
        ensure!(pod["spec"].to_string().contains("ephemeral-storage"), "{pod}");
        Ok(())
    })
    .await?;
    team.start_worker(&team.vm_disk(cluster, DiskBuilder::named("disk")).await?).await.map(drop)
}

pub async fn ten_clones_at_once_all_get_their_senders(cluster: &Cluster) -> Result<()> {
    let team = Tenant::full(cluster).await?;
    let source = DiskSource::HostClone(golden(&team, "1Gi", "1Gi").await?);
    let plan = |index| DiskBuilder::named(&format!("disk-{index}")).source(source.clone()).populator();
    let disks = try_join_all((0..10).map(|index| team.vm_disk(cluster, plan(index)))).await?;
    try_join_all(disks.iter().map(|disk| team.start_worker(disk))).await?;
    for disk in &disks {
        team.wait_released(&disk.workers().await?[1].create().await?).await?;
    }
    team.quota.wait_used(&[("pods", "0")]).await
}
