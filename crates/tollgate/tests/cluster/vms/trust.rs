//! Only a launcher that KubeVirt created earns the VM price.

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_api::names::annotation::PROOF;
use tollgate_testkit::{Identity, Kind, Named, Objects, PodBuilder, VmBuilder, eventually, launcher_for, refusal};

use super::Cluster;
use super::metered::{Metered, guest, plain, sum};
use crate::support::limited;

pub async fn a_tenants_launcher_is_a_plain_pod(cluster: &Cluster) -> Result<()> {
    let team = Metered::gated(&cluster.sandbox, "forged").await?;
    team.quota.set_hard(&[("cpu", "4")]).await?;
    team.quota.wait_status().await?;
    let vmi = cluster.kubevirt.create_vmi(&team, VmBuilder::named("vm")).await?.get().await?;
    team.wait_held(&team.create(launcher_for(&vmi)?.cpu("64")).await?).await?;

    let lookalike = team.wait_released(&team.create(launcher_for(&vmi)?).await?).await?;
    team.expect(&plain(&lookalike)).await?;
    // Without this mark it would pass for a launcher from before Tollgate.
    let unmark = json!({"metadata": {"annotations": {PROOF: null}}});
    refusal(team.objects(Identity::Tenant, Kind::POD).patch(lookalike.object_name(), unmark).await).map(drop)
}

pub async fn a_proof_cannot_be_copied(cluster: &Cluster) -> Result<()> {
    let team = Metered::gated(&cluster.sandbox, "copied").await?;
    let vm = cluster.kubevirt.start(&team, VmBuilder::named("vm")).await?;
    let (genuine, manifest) = (vm.launcher().await?, launcher_for(&vm.get().await?)?);
    assert!(json!(genuine)["metadata"]["annotations"][PROOF].is_string(), "{genuine:?}");
    let copy = |name: &str| {
        manifest.clone().merge(json!({"metadata": {"name": name, "annotations": genuine.metadata.annotations}}))
    };

    team.wait_released(&team.create(copy("twin")).await?).await?;
    team.expect(&sum([&guest("1", "1Gi"), &plain(&genuine)])).await?;

    team.delete_pod("twin").await?;
    team.delete_pod(&genuine).await?;
    team.wait_released(&team.create(copy(genuine.object_name())).await?).await?;
    team.expect(&plain(&genuine)).await
}

pub async fn a_tenants_migration_target_is_not_free(cluster: &Cluster) -> Result<()> {
    let team = Metered::gated(&cluster.sandbox, "target").await?;
    let vm = cluster.kubevirt.start(&team, VmBuilder::named("vm")).await?;
    let target = vm.create_migration().await?.create_target().await?;
    let marks = json!({"labels": target.metadata.labels, "annotations": target.metadata.annotations});
    let forged = team.create(launcher_for(&vm.get().await?)?.merge(json!({"metadata": marks}))).await?;
    let attachment = PodBuilder::generated("hp-volume-").label("kubevirt.io", "hotplug-disk").owner(&json!(target));
    let attachment = team.create(attachment.cpu("2")).await?;
    team.expect(&sum([&guest("1", "1Gi"), &plain(&forged), &plain(&attachment)])).await
}

/// Changes the whole cluster, so it runs alone.
pub async fn the_trusted_identities_change_live(cluster: &Cluster) -> Result<()> {
    let team = Metered::gated(&cluster.sandbox, "trusted").await?;
    let vmi = cluster.kubevirt.create_vmi(&team, VmBuilder::named("vm")).await?.get().await?;
    let config = json!({"spec": {"trusted": {"kubevirt": [Identity::Cdi.user()]}}});
    cluster.sandbox.objects(Kind::TOLLGATE_CONFIG).apply("tollgate", config).await?;
    let proven = eventually("the newly trusted user to earn a proof", || async {
        let pod = team.create_as(Identity::Cdi, launcher_for(&vmi)?).await?;
        if json!(pod)["metadata"]["annotations"][PROOF].as_str().is_some_and(|proof| proof.starts_with("v1.")) {
            return Ok(pod);
        }
        team.delete_pod(&pod).await?;
        anyhow::bail!("it has none")
    })
    .await?;
    team.wait_released(&proven).await?;
    let distrusted = team.create_as(Identity::KubeVirt, launcher_for(&vmi)?).await?;
    team.expect(&sum([&guest("1", "1Gi"), &plain(&distrusted)])).await?;
    let named = &cluster.sandbox.objects(Kind::AAQ).get("aaq").await?["status"]["trusted"]["kubevirt"];
    ensure!(*named == json!([Identity::Cdi.user()]), "{named}");
    Ok(())
}

pub async fn kubevirt_in_another_namespace_pays_both_prices_until_it_is_bound(cluster: &Cluster) -> Result<()> {
    const USER: &str = "system:serviceaccount:harvester-system:kubevirt-controller";
    let (sandbox, kind) =
        (&cluster.sandbox, Kind::new("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings"));
    let (team, quota) = limited(sandbox, "harvester", &[("cpu/vmi", "2"), ("pods", "9")]).await?;
    let account = json!({"kind": "ServiceAccount", "namespace": "harvester-system", "name": "kubevirt-controller"});
    let binding = json!({"roleRef": {"kind": "ClusterRole", "name": "sandbox:controller"}, "subjects": [account]});
    sandbox.objects(kind).apply("under-another-name", binding.clone()).await?;
    let pods = Objects::namespaced(&sandbox.impersonate(USER)?, Kind::POD, team.name());
    let launch = async |vm: VmBuilder| {
        let launcher = launcher_for(&cluster.kubevirt.create_vmi(&team, vm).await?.get().await?)?.json();
        eventually("its rights to take effect", || pods.create(launcher.clone())).await
    };

    team.wait_held(&launch(VmBuilder::named("large").cores(16)).await?).await?;
    team.wait_released(&launch(VmBuilder::named("small")).await?).await?;
    quota.wait_used(&[("cpu/vmi", "1"), ("pods", "1")]).await?;
    let said = quota.wait_condition("Proven", "False").await?["message"].to_string();
    ensure!(said.contains(USER) && said.contains("spec.trusted.kubevirt"), "{said}");

    sandbox.objects(kind).apply("kubevirt-controller", binding).await?;
    eventually("the AAQ to name the account", || async {
        let trusted = sandbox.objects(Kind::AAQ).get("aaq").await?["status"]["trusted"]["kubevirt"].to_string();
        ensure!(trusted.contains(USER) && trusted.contains(Identity::KubeVirt.user()), "{trusted}");
        Ok(())
    })
    .await?;
    launch(VmBuilder::named("later")).await?;
    quota.wait_used(&[("cpu/vmi", "2"), ("pods", "1")]).await
}
