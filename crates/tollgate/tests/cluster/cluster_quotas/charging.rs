//! What a pod or a VM is charged under cluster quotas.

use crate::fixtures::Cluster;
use anyhow::{Result, ensure};
use tollgate_testkit::{PodBuilder, Sandbox, VmBuilder};

pub async fn all_quotas_or_none(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.team("atomic", 2).await?;
    let shared = team.quota(&[("pods", "2")]).await?;
    let itself = [("kubernetes.io/metadata.name", team[0].name())];
    let narrow = sandbox.cluster_quota("atomic-narrow", &itself, &[("requests.cpu", "1")]).await?;
    let own = team[0].quota("own", &[("requests.memory", "0")]).await?;
    tokio::try_join!(narrow.wait_status(), own.wait_status())?;

    // While its own quota holds it, the pod keeps no room in the shared one.
    team[0].create(PodBuilder::named("held").cpu("1").memory("1Gi")).await?;
    team[0].wait_event("held", "exceeded quota: own,").await?;
    team[1].create(PodBuilder::named("one")).await?;
    team[1].create(PodBuilder::named("two")).await?;
    team.expect_released(&["one", "two"]).await?;

    // Nor the other way round.
    own.set_hard(&[("requests.memory", "1Gi")]).await?;
    team[0].wait_event("held", &format!("exceeded quota: {},", shared.name())).await?;
    own.wait_status().await?;
    own.check_used(&[("requests.memory", "0")]).await?;
    narrow.check_used(&[("requests.cpu", "0")]).await?;

    team[1].delete_pod("one").await?;
    team.expect_released(&["held", "two"]).await?;
    own.wait_used(&[("requests.memory", "1Gi")]).await?;
    narrow.wait_used(&[("requests.cpu", "1")]).await?;
    shared.wait_used(&[("pods", "2")]).await
}

pub async fn every_vm_name_binds(cluster: &Cluster) -> Result<()> {
    let (sandbox, kubevirt) = (&cluster.sandbox, &cluster.kubevirt);
    // Each name, with what one VM uses of it and what two do.
    let names = [
        ("cpu/vmi", "2", "4"),
        ("memory/vmi", "4Gi", "8Gi"),
        ("instances/vmi", "1", "2"),
        ("requests.cpu/vmi", "2", "4"),
        ("requests.memory/vmi", "4Gi", "8Gi"),
        ("requests.instances/vmi", "1", "2"),
    ];
    let (for_one, for_two) = (names.map(|(name, one, _)| (name, one)), names.map(|(name, _, two)| (name, two)));
    let team = sandbox.team("vms", 2).await?;
    let quota = team.quota(&for_one).await?;
    ensure!(quota.warnings.is_empty(), "warnings {:?}", quota.warnings);

    let vm = VmBuilder::named("vm").cores(2).memory("4Gi");
    kubevirt.start(&team[0], vm.clone()).await?;
    quota.wait_used(&for_one).await?;
    let launcher = kubevirt.create(&team[1], vm).await?.launcher().await?;
    let message = team[1].wait_held(&launcher).await?;
    for (name, amount) in for_one {
        let mut entries = message.split([' ', ',', ';']);
        ensure!(entries.any(|entry| entry == format!("{name}={amount}")), "{name} is not in {message:?}");
    }

    quota.set_hard(&for_two).await?;
    team[1].wait_released(&launcher).await?;
    quota.wait_used(&for_two).await
}
