//! A CPU or memory hotplug is paid for, or refused, when KubeVirt writes it to the VMI.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tollgate_testkit::{Identity, Kind, VmBuilder, eventually, refusal};

use super::Cluster;
use super::metered::{Metered, guest};
use super::modes::{Mode, equipped_vm};

const DEFERRED: &str = "tollgate.dev/deferred-growth";

pub async fn it_is_refused_until_there_is_room_and_paid_from_then_on(cluster: &Cluster, mode: Mode) -> Result<()> {
    let team = Metered::gated(&cluster.sandbox, "hotplug").await?;
    let stored = team.objects(Identity::Tenant, Kind::VM).apply("vm", equipped_vm().vm("Always")).await?;
    let vm = cluster.kubevirt.start(&team, equipped_vm()).await?;
    let before = mode.price(2, "4Gi", &vm.launcher().await?);
    team.limit_to(&before).await?;
    for outcome in [vm.hotplug_cpu(3).await, vm.hotplug_memory("6Gi").await] {
        let status = refusal(outcome)?;
        ensure!(status.code == 403 && status.message.contains("exceeded quota"), "{status:?}");
    }
    let event = team.wait_event("vm", "exceeded quota").await?;
    ensure!(json!(event.involved_object.uid) == stored["metadata"]["uid"], "it is not on the VM: {event:?}");
    vm.migrate().await.context("at its old size")?;

    // KubeVirt tries again when the VMI changes.
    let wait_noted = async |noted: bool| {
        eventually(&format!("the VMI's note to be there: {noted}"), || async {
            let annotations = vm.get().await?["metadata"]["annotations"].take();
            ensure!(annotations[DEFERRED].is_string() == noted, "{annotations}");
            Ok(())
        })
        .await
    };
    wait_noted(true).await?;
    team.limit_to(&before.iter().map(|(name, amount)| (name.clone(), amount * 2)).collect()).await?;
    wait_noted(false).await?;
    vm.hotplug_cpu(3).await?;
    vm.hotplug_memory("6Gi").await?;

    team.limit_to(&before).await?;
    let migration = vm.create_migration().await?;
    let after = mode.price(3, "6Gi", &migration.create_target().await?);
    team.expect(&after).await.context("once accepted")?;
    migration.run_target().await.context("in a quota that is overdrawn by now")?;
    migration.switch_node().await?;
    team.expect(&after).await.context("before the VMI reports its new size")?;
    migration.hand_over().await?;
    migration.finish_source().await?;
    team.expect(&after).await.context("with the source finished")
}

pub async fn it_cannot_follow_a_released_target(cluster: &Cluster) -> Result<()> {
    let team = Metered::gated(&cluster.sandbox, "late").await?;
    let vm = cluster.kubevirt.start(&team, VmBuilder::named("vm")).await?;
    team.limit_to(&guest("1", "1Gi")).await?;
    team.wait_released(&vm.create_migration().await?.create_target().await?).await?;
    refusal(vm.hotplug_cpu(16).await).map(drop)
}

/// Ends Tollgate.
pub async fn no_other_update_of_a_vmi_needs_tollgate(cluster: &Cluster) -> Result<()> {
    let team = Metered::gated(&cluster.sandbox, "outage").await?;
    let vm = cluster.kubevirt.start(&team, VmBuilder::named("vm").topology(2, 1, 1).memory("4Gi")).await?;
    cluster.tollgate.kill()?;
    vm.patch(json!({"status": {"conditions": [{"type": "AgentConnected", "status": "True"}]}})).await?;
    vm.patch(json!({"spec": {"domain": {"devices": {"disks": [{"name": "new"}]}}}})).await?;
    vm.hotplug_memory("4096Mi").await.context("the same size in other units")?;
    vm.hotplug_cpu(1).await?;
    refusal(vm.hotplug_cpu(2).await).map(drop)
}
