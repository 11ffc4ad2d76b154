//! How a VM's size is read, in the default mode.

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{Identity, Kind, VmBuilder, launcher_for};

use super::Cluster;
use super::metered::{Metered, guest, sum, usage};

pub async fn a_vm_waits_until_its_guest_fits(cluster: &Cluster) -> Result<()> {
    let team = Metered::gated(&cluster.sandbox, "fits").await?;
    team.limit_to(&guest("2", "4Gi")).await?;
    let first = cluster.kubevirt.start(&team, VmBuilder::named("first").cores(2).memory("4Gi")).await?;
    let second = cluster.kubevirt.create(&team, VmBuilder::named("second")).await?.launcher().await?;
    let message = team.wait_held(&second).await?;
    assert!(message.contains("memory/vmi=1Gi"), "{message}");
    team.expect(&guest("2", "4Gi")).await?;

    first.stop().await?;
    team.wait_released(&second).await?;
    team.expect(&guest("1", "1Gi")).await
}

pub async fn the_guest_size_is_the_first_that_is_set(cluster: &Cluster) -> Result<()> {
    let team = Metered::gated(&cluster.sandbox, "sizes").await?;
    let bare = |name| VmBuilder::named(name).domain(json!({"cpu": null, "memory": null, "resources": null}));
    let limits = [("cpu", "3"), ("memory", "5Gi")];
    let mut total = usage(&[]);
    for (vm, price) in [
        (
            VmBuilder::named("topology").topology(2, 3, 2).requests(&[("cpu", "1"), ("memory", "512Mi")]),
            guest("12", "1Gi"),
        ),
        (bare("requests").requests(&[("cpu", "1500m"), ("memory", "2G")]).limits(&limits), guest("1500m", "2G")),
        (bare("limits").limits(&limits), guest("3", "5Gi")),
    ] {
        team.wait_released(&cluster.kubevirt.create(&team, vm).await?.launcher().await?).await?;
        total = sum([&total, &price]);
        team.expect(&total).await?;
    }
    Ok(())
}

pub async fn a_vm_waits_for_its_gpu(cluster: &Cluster) -> Result<()> {
    let team = Metered::gated(&cluster.sandbox, "gpu").await?;
    team.limit_to(&guest("1", "1Gi")).await?;
    let launcher = cluster.kubevirt.create(&team, VmBuilder::named("vm").gpus(1)).await?.launcher().await?;
    let message = team.wait_held(&launcher).await?;
    assert!(message.contains("requests.nvidia.com/gpu=1"), "{message}");
    team.quota.set_hard(&[("requests.nvidia.com/gpu", "1")]).await?;
    team.wait_released(&launcher).await.map(drop)
}

pub async fn a_status_that_the_vmi_was_created_with_is_ignored(cluster: &Cluster) -> Result<()> {
    let team = Metered::gated(&cluster.sandbox, "status").await?;
    let mut manifest = VmBuilder::named("vm").cores(8).memory("16Gi").vmi();
    manifest["status"] = json!({"currentCPUTopology": {"cores": 1}, "memory": {"guestRequested": "1Mi"}});
    let stored = team.objects(Identity::Tenant, Kind::VMI).apply("vm", manifest).await?;
    team.wait_released(&team.create_as(Identity::KubeVirt, launcher_for(&stored)?).await?).await?;
    team.expect(&guest("8", "16Gi")).await
}

pub async fn a_malformed_vmi_affects_itself_alone(cluster: &Cluster) -> Result<()> {
    let team = Metered::gated(&cluster.sandbox, "malformed").await?;
    let wrong_type = json!({"cpu": {"cores": "two"}});
    let odd = cluster.kubevirt.create(&team, VmBuilder::named("odd").domain(wrong_type)).await?;
    let launcher = odd.launcher().await?;
    team.wait_event(&odd, "spec.domain.cpu.cores").await?;
    team.wait_event(&launcher, "spec.domain.cpu.cores").await?;

    cluster.kubevirt.start(&team, VmBuilder::named("sound").cores(3)).await?;
    team.expect(&guest("3", "1Gi")).await?;
    ensure!(team.is_gated(&launcher).await?, "a VM that cannot be priced was released");

    odd.patch(json!({"spec": {"domain": {"cpu": {"cores": 2}}}})).await?;
    team.wait_released(&launcher).await?;
    team.expect(&sum([&guest("3", "1Gi"), &guest("2", "1Gi")])).await
}
