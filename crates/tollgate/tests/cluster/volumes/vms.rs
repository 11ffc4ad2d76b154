//! A launcher is checked like any pod, unless it is a migration's target.

use anyhow::{Result, ensure};
use tollgate_testkit::VmBuilder;

use super::host_path::{host_path, set_policy};
use crate::fixtures::Cluster;
use crate::storage::{Tenant, user_of};

pub async fn a_launcher_waits_for_its_disk(cluster: &Cluster) -> Result<()> {
    let (sandbox, kubevirt) = (&cluster.sandbox, &cluster.kubevirt);
    let team = Tenant::new(sandbox, "launcher").await?;
    let launcher = kubevirt.create(&team, VmBuilder::named("vm").disk("root")).await?.launcher().await?;
    team.wait_told(&launcher, "ClaimMissing", "root").await?;
    ensure!(team.is_gated(&launcher).await?, "it was released with no disk");
    team.add_claim("root").await?;
    team.wait_released(&launcher).await.map(drop)
}

pub async fn a_migration_target_is_never_held(cluster: &Cluster) -> Result<()> {
    let (sandbox, kubevirt) = (&cluster.sandbox, &cluster.kubevirt);
    let team = Tenant::new(sandbox, "migration").await?;
    for name in ["root", "hotplugged"] {
        team.add_claim(name).await?;
        team.provision_from(name, host_path()).await?;
    }
    team.add_bound_claim("going").await?;
    let migrating = kubevirt.start(&team, VmBuilder::named("migrating").disk("root")).await?;
    team.wait_released(&migrating.hotplug_volume("hotplugged").await?).await?;
    let stuck = kubevirt.start(&team, VmBuilder::named("stuck").disk("going")).await?;

    set_policy(sandbox, "Hold").await?;
    team.claims().delete("going").await?;
    team.hold(user_of("on-host", "root"), "HostPathVolume", "root").await?;
    team.hold(user_of("too-late", "going"), "ClaimTerminating", "going").await?;
    migrating.migrate().await?;
    team.wait_released(&stuck.create_migration().await?.create_target().await?).await.map(drop)
}
