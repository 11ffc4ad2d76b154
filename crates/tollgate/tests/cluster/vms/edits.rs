//! No edit lowers a running VM's charge.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;
use tollgate_api::names::annotation::{GUEST, PROOF};
use tollgate_testkit::{Identity, Kind, Named, Namespace, VmBuilder, Vmi, claim_of, refusal};

use super::Cluster;
use super::metered::{Metered, guest, plain, sum};

async fn running(cluster: &Cluster, prefix: &str) -> Result<(Metered, Vmi, Pod)> {
    let team = Metered::gated(&cluster.sandbox, prefix).await?;
    let vm = cluster.kubevirt.start(&team, VmBuilder::named("vm").cores(4).memory("4Gi")).await?;
    let launcher = vm.launcher().await?;
    Ok((team, vm, launcher))
}

/// Fails unless it was Tollgate that refused, and not the API server's own validation.
fn check_guarded<T>(outcome: Result<T>) -> Result<()> {
    let status = refusal(outcome)?;
    ensure!(status.message.contains("which only the controller that made it may change"), "{}", status.message);
    Ok(())
}

pub async fn check_cannot_grow(team: &Namespace, pod: &Pod) -> Result<()> {
    let container = &pod.spec.as_ref().context("no spec")?.containers[0].name;
    check_guarded(team.resize(pod, container, json!({"requests": {"cpu": "50m"}})).await).context("a resize")?;
    let debugger = json!({"spec": {"ephemeralContainers": [{"name": "debug", "image": "example.invalid/shell:1"}]}});
    let subresource = format!("{}/ephemeralcontainers", pod.object_name());
    check_guarded(team.objects(Identity::Tenant, Kind::POD).patch(&subresource, debugger).await)
        .context("an ephemeral container")
}

pub async fn a_tenant_cannot_edit_what_earns_the_price(cluster: &Cluster) -> Result<()> {
    let (team, _, launcher) = running(cluster, "edits").await?;
    let (pods, name) = (team.objects(Identity::Tenant, Kind::POD), launcher.object_name());
    let smaller = cluster.kubevirt.create_vmi(&team, VmBuilder::named("smaller")).await?.get().await?;
    let mut other_image = json!(launcher)["spec"]["containers"].take();
    other_image[0]["image"] = "example.invalid/miner:1".into();
    for patch in [
        json!({"metadata": {"annotations": {PROOF: null}}}),
        json!({"metadata": {"annotations": {PROOF: "none"}}}),
        json!({"metadata": {"annotations": {GUEST: r#"{"cpu":"1","memory":"1"}"#}}}),
        json!({"metadata": {"annotations": {"kubevirt.io/memory-overhead-bytes": "4000000000"}}}),
        json!({"metadata": {"labels": {"kubevirt.io": null}}}),
        json!({"metadata": {"ownerReferences": null}}),
        json!({"metadata": {"ownerReferences": [tollgate_testkit::controlled_by(&smaller)]}}),
        json!({"spec": {"containers": other_image}}),
    ] {
        check_guarded(pods.patch(name, patch.clone()).await).with_context(|| patch.to_string())?;
    }
    pods.patch(name, json!({"metadata": {"labels": {"app": "web"}, "annotations": {"note": "mine"}}})).await?;
    team.expect(&guest("4", "4Gi")).await
}

pub async fn a_discounted_pod_cannot_grow(cluster: &Cluster) -> Result<()> {
    let (team, vm, launcher) = running(cluster, "grow").await?;
    check_cannot_grow(&team, &launcher).await.context("the launcher")?;
    team.objects(Identity::Tenant, Kind::CLAIM).create(claim_of("disk", "1Gi", "")).await?;
    vm.hotplug_volume("disk").await?;
    let migration = vm.create_migration().await?;
    migration.create_target().await?;
    check_cannot_grow(&team, &migration.run_target().await?).await.context("the target")?;
    let attachment = migration.attachment().await?.context("no attachment pod")?;
    check_cannot_grow(&team, &attachment).await.context("the target's attachment pod")
}

pub async fn shrinking_the_vmi_lowers_nothing(cluster: &Cluster) -> Result<()> {
    let (team, _, _) = running(cluster, "shrunk").await?;
    let smaller = json!({
        "spec": VmBuilder::named("vm").vmi()["spec"],
        "status": {"currentCPUTopology": {"cores": 1}, "memory": {"guestRequested": "1Gi"}},
    });
    team.objects(Identity::Tenant, Kind::VMI).patch("vm", smaller).await?;
    // This VMI comes later on the same watch.
    cluster.kubevirt.start(&team, VmBuilder::named("later")).await?;
    team.expect(&sum([&guest("4", "4Gi"), &guest("1", "1Gi")])).await
}

pub async fn a_launcher_without_its_proof_pays_the_larger_price(cluster: &Cluster) -> Result<()> {
    let (team, _, launcher) = running(cluster, "unproven").await?;
    let stripped = json!({"metadata": {"annotations": {PROOF: null}}});
    team.objects(Identity::KubeVirt, Kind::POD).patch(launcher.object_name(), stripped).await?;
    // The two prices share no resource, so the larger of each is their sum.
    team.expect(&sum([&guest("4", "4Gi"), &plain(&launcher)])).await
}

pub async fn a_launcher_without_its_vmi_pays_the_larger_price(cluster: &Cluster) -> Result<()> {
    let (team, _, launcher) = running(cluster, "orphan").await?;
    team.objects(Identity::Tenant, Kind::VMI).delete("vm").await?;
    team.expect(&sum([&guest("4", "4Gi"), &plain(&launcher)])).await
}
