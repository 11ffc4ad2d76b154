//! The pods that only serve a running VM take no room, and never wait.

use anyhow::{Context, Result, ensure};
use tollgate_testkit::{Identity, Kind, PATIENCE, PodBuilder, VmBuilder, claim_of, is_gated, refusal, wait_for};

use super::Cluster;
use crate::support::limited;

pub async fn disks_are_plugged_and_unplugged_at_a_full_quota(cluster: &Cluster) -> Result<()> {
    let (team, quota) = limited(&cluster.sandbox, "unplug", &[("cpu/vmi", "1"), ("pods", "0"), ("cpu", "0")]).await?;
    for name in ["one", "two", "unbound"] {
        team.objects(Identity::Tenant, Kind::CLAIM).create(claim_of(name, "1Gi", "")).await?;
    }
    tokio::try_join!(team.provision("one"), team.provision("two"))?;
    let vm = cluster.kubevirt.start(&team, VmBuilder::named("vm")).await?;
    ensure!(!is_gated(&vm.create_trigger("unbound").await?), "KubeVirt would replace this pod in a loop");
    ensure!(!is_gated(&vm.hotplug_volume("one").await?), "it would block an evacuation");
    vm.hotplug_volume("two").await?;
    vm.unplug_volume("one").await?;
    vm.migrate().await?;
    quota.wait_used(&[("cpu/vmi", "1"), ("pods", "0"), ("cpu", "0")]).await
}

pub async fn a_backlog_under_count_pods_stops_no_migration(cluster: &Cluster) -> Result<()> {
    let (team, quota) = limited(&cluster.sandbox, "backlog", &[("count/pods", "3"), ("pods", "0")]).await?;
    let vm = cluster.kubevirt.start(&team, VmBuilder::named("vm")).await?;
    // Validation refuses these before Tollgate's second call, and native quota refuses the last one after it.
    for _ in 0..3 {
        refusal(team.create(PodBuilder::generated("invalid-").active_deadline(0)).await)?;
    }
    team.native_quota("other", serde_json::json!({"hard": {"pods": "0"}, "scopes": ["Terminating"]})).await?;
    refusal(team.create(PodBuilder::named("refused").active_deadline(9)).await)?;
    team.create(PodBuilder::named("first")).await?;
    wait_for("the refused create's share to come back", 3 * PATIENCE, || team.create(PodBuilder::named("second")))
        .await?;
    let status = refusal(team.create(PodBuilder::named("third")).await)?;
    ensure!(status.code == 403 && status.message.contains("exceeded quota"), "{status:?}");
    vm.migrate().await?;
    vm.migrate().await.context("with a finished launcher left over")?;
    quota.wait_used(&[("count/pods", "3")]).await
}
