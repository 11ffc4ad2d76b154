//! A launcher that fits takes no gate.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;
use tollgate_testkit::{
    Checkpoint, Identity, Kind, Named, PodBuilder, VmBuilder, Vmi, eventually, is_gated, launcher_for, refusal,
};

use super::Cluster;
use super::metered::{Metered, guest};

/// A VMI of 2 CPUs and 4Gi that Tollgate has seen, with the launcher that it is to get.
async fn seen(cluster: &Cluster, team: &Metered, name: &str) -> Result<(Vmi, PodBuilder)> {
    let vmi = cluster.kubevirt.create_vmi(team, VmBuilder::named(name).topology(2, 1, 1).memory("4Gi")).await?;
    let launcher = launcher_for(&vmi.get().await?)?;
    eventually("its launcher to pass", || async {
        let pod: Pod = serde_json::from_value(
            team.objects(Identity::KubeVirt, Kind::POD).dry_run(launcher.clone().json()).await?,
        )?;
        ensure!(!is_gated(&pod), "it would be gated");
        Ok(())
    })
    .await?;
    Ok((vmi, launcher))
}

pub async fn it_is_written_once_and_keeps_the_size_that_it_came_with(cluster: &Cluster) -> Result<()> {
    let team = Metered::gated(&cluster.sandbox, "passage").await?;
    team.limit_to(&guest("2", "4Gi")).await?;
    let (vmi, launcher) = seen(cluster, &team, "vm").await?;
    let created = vmi.create_pod(launcher).await?;
    ensure!(!is_gated(&created), "it was gated");
    team.expect(&guest("2", "4Gi")).await?;

    vmi.patch(json!({"spec": {"domain": {"cpu": {"sockets": 1}}}})).await?;
    let second = cluster.kubevirt.create(&team, VmBuilder::named("second").cores(1).memory("1Mi")).await?;
    let message = team.wait_held(&second.launcher().await?).await?;
    ensure!(message.contains("used: ") && message.matches("cpu/vmi=2").count() == 2, "{message}");
    let stored = team.pod(created.object_name()).await?;
    ensure!(stored.metadata.annotations == created.metadata.annotations, "it was written again");
    Ok(())
}

pub async fn on_its_way_it_has_its_room_and_its_vm_cannot_grow(cluster: &Cluster) -> Result<()> {
    let (team, checkpoint) =
        (Metered::gated(&cluster.sandbox, "slow").await?, Checkpoint::before_storage(&cluster.sandbox).await?);
    team.limit_to(&guest("2", "4Gi")).await?;
    let ((first, slow), (second, rival)) =
        (seen(cluster, &team, "first").await?, seen(cluster, &team, "second").await?);
    let (stop, pods) = (checkpoint.stop(), team.objects(Identity::KubeVirt, Kind::POD));
    let meanwhile = async {
        eventually("the room to be reserved", || async {
            ensure!(is_gated(&serde_json::from_value(pods.dry_run(rival.clone().json()).await?)?));
            Ok(())
        })
        .await?;
        ensure!(is_gated(&second.create_pod(rival.clone()).await?), "both were let in");
        let status = refusal(first.hotplug_cpu(4).await)?;
        ensure!(status.code == 503, "{status:?}");
        Ok(())
    };
    ensure!(!is_gated(&stop.during(first.create_pod(stop.mark(slow)), meanwhile).await??), "it was gated");
    team.expect(&guest("2", "4Gi")).await
}

pub async fn a_dry_run_is_refused_where_it_would_be_one_pod_too_many(cluster: &Cluster) -> Result<()> {
    let team = Metered::gated(&cluster.sandbox, "counted").await?;
    let (_, launcher) = seen(cluster, &team, "vm").await?;
    team.quota("count", &[("count/pods", "0")]).await?.wait_condition("Enforced", "True").await?;
    eventually("the dry run to be refused by Tollgate's own count", || async {
        let status = refusal(team.objects(Identity::KubeVirt, Kind::POD).dry_run(launcher.clone().json()).await)?;
        ensure!(status.code == 403 && status.message.contains("exceeded quota: count,"), "{status:?}");
        Ok(())
    })
    .await
}

pub async fn a_migrations_target_passes_the_line_and_keeps_its_room_if_the_source_ends_first(
    cluster: &Cluster,
) -> Result<()> {
    let (team, checkpoint) =
        (Metered::gated(&cluster.sandbox, "target").await?, Checkpoint::before_storage(&cluster.sandbox).await?);
    let vm = cluster.kubevirt.start(&team, VmBuilder::named("vm").topology(2, 1, 1).memory("4Gi")).await?;
    team.limit_to(&guest("2", "4Gi")).await?;
    let waiting = cluster.kubevirt.create(&team, VmBuilder::named("waiting")).await?.launcher().await?;
    team.wait_held(&waiting).await?;

    let (source, migration, stop) = (vm.launcher().await?, vm.create_migration().await?, checkpoint.stop());
    let meanwhile = async {
        team.delete_pod(&source).await?;
        team.expect(&Default::default()).await?;
        ensure!(team.is_gated(&waiting).await?, "the VM's room was given away");
        Ok(())
    };
    let target = stop.during(migration.create_target_with(|target| stop.mark(target)), meanwhile).await??;
    ensure!(!is_gated(&target), "it was gated");
    team.expect(&guest("2", "4Gi")).await?;
    ensure!(team.is_gated(&waiting).await?, "the total dipped");
    Ok(())
}
