//! Work that would pass a limit is refused, or a condition names it.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tollgate_testkit::{Identity, Kind, PodBuilder, Sandbox, VmBuilder, eventually, refusal};

use super::conditions::{assert_warned, wait_defeated};
use crate::support::limited;

pub async fn a_pod_without_a_limit_is_refused_as_native_quota_would(sandbox: &Sandbox) -> Result<()> {
    let hard = [("limits.cpu", "2"), ("limits.memory", "2Gi"), ("requests.cpu", "2")];
    let ((team, quota), twin) = tokio::try_join!(limited(sandbox, "ours", &hard), sandbox.namespace("native", &[]))?;
    twin.native_quota("quota", json!({"hard": tollgate_testkit::map(&hard)})).await?;
    let unlimited = PodBuilder::named("app").cpu("1").init_container("setup", json!({"limits": {"cpu": "1"}}));
    let native = eventually("native quota to refuse", || async {
        refusal(twin.objects(Identity::Tenant, Kind::POD).dry_run(unlimited.clone().json()).await)
    });
    let (native, ours) = (native.await?, refusal(team.create(unlimited.clone()).await)?);
    ensure!(ours.code == 403 && ours.message.ends_with(&native.message), "{ours:?} is not {native:?}");
    refusal(team.create(unlimited.clone().node_name("node-1")).await).context("with a node")?;
    refusal(team.create(unlimited.clone().gate("example.com/other")).await).context("with another gate")?;

    let require = async |what| quota.patch(json!({"metadata": {"annotations": {"tollgate.dev/require": what}}})).await;
    refusal(require("limits").await)?;
    require("Nothing").await?;
    eventually("the pod to be let in", || team.create(unlimited.clone())).await?;

    let (team, quota) = limited(sandbox, "requests", &[("requests.cpu", "2")]).await?;
    team.wait_released(&team.create(PodBuilder::named("silent")).await?).await?;
    quota.patch(json!({"metadata": {"annotations": {"tollgate.dev/require": "RequestsAndLimits"}}})).await?;
    eventually("a pod with no request to be refused", || async {
        refusal(team.objects(Identity::Tenant, Kind::POD).dry_run(PodBuilder::named("later").json()).await)
    })
    .await
    .map(drop)
}

pub async fn a_copied_native_quota_names_what_it_does_not_hold(cluster: &crate::fixtures::Cluster) -> Result<()> {
    let (sandbox, kubevirt) = (&cluster.sandbox, &cluster.kubevirt);
    let hard = [("cpu", "8"), ("memory", "16Gi")];
    let (team, quota) = limited(sandbox, "copied", &hard).await?;
    team.create(PodBuilder::named("sized").cpu("1")).await?;
    quota.wait_condition("Bounded", "True").await?;
    team.create(PodBuilder::named("silent")).await?;
    team.wait_released(&kubevirt.create(&team, VmBuilder::named("huge").cores(200)).await?.launcher().await?).await?;
    let message = eventually("both to be named", || async {
        let message = wait_defeated(&quota, "Bounded", "UnboundedWork").await?;
        ensure!(message.contains("/huge") && message.contains("/silent") && !message.contains("/sized"), message);
        Ok(message)
    })
    .await?;
    assert_warned(&team.quota("quota", &[("cpu", "9"), hard[1]]).await?, &message, "`requests.cpu/vmi: \"200\"`");
    team.quota("another", &[("requests.cpu/vmi", "200"), ("pods", "2")]).await?;
    quota.wait_condition("Bounded", "True").await.map(drop)
}

pub async fn a_blank_limit_is_an_error(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "blank", &[("pods", "1"), ("requests.cpu", "1")]).await?;
    let file = sandbox.folder().join("blank.yaml");
    for (name, command) in
        [("new", &["create"][..]), ("new", &["apply"]), ("quota", &["apply"]), ("quota", &["apply", "--server-side"])]
    {
        let head = "apiVersion: aaq.kubevirt.io/v1alpha1\nkind: ApplicationAwareResourceQuota";
        std::fs::write(
            &file,
            format!("{head}\nmetadata:\n  name: {name}\nspec:\n  hard:\n    pods: 1\n    requests.cpu:\n"),
        )?;
        let flags = ["-n", team.name(), "-f", file.to_str().context("not UTF-8")?];
        let said = sandbox.kubectl(Identity::Admin, &[command, &flags].concat()).await?;
        let stored = quota.get().await?["spec"].take();
        ensure!(
            !said.status.success() && said.stderr.contains("requests.cpu"),
            "{command:?} {name}: {} {stored}",
            said.stderr
        );
    }
    Ok(())
}

pub async fn a_mistyped_key_gets_a_warning(sandbox: &Sandbox) -> Result<()> {
    let (team, _) = limited(sandbox, "mistyped", &[("pods", "1")]).await?;
    for metadata in
        [json!({"annotations": {"tollgate.dev/mod": "Audit"}}), json!({"labels": {"tollgate.dev/mode": "Audit"}})]
    {
        let warnings =
            team.quota_from("quota", json!({"metadata": metadata, "spec": {"hard": {"pods": "1"}}})).await?.warnings;
        ensure!(warnings.concat().contains("did you mean the annotation tollgate.dev/mode?"), "{warnings:?}");
    }
    Ok(())
}

pub async fn an_overdrawn_quota_says_so(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "overdrawn", &[("cpu", "10")]).await?;
    team.wait_released(&team.create(PodBuilder::named("app").cpu("10")).await?).await?;
    quota.wait_condition("WithinLimits", "True").await?;
    quota.set_hard(&[("cpu", "8")]).await?;
    ensure!(wait_defeated(&quota, "WithinLimits", "Overdrawn").await?.contains("cpu (10 of 8)"));
    team.delete_pod("app").await?;
    quota.wait_condition("WithinLimits", "True").await.map(drop)
}

pub async fn an_audit_does_not_advise_removing_the_only_limits(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.gated_namespace("audited").await?;
    team.native_quota("legacy", json!({"hard": {"cpu": "1"}})).await?;
    let spec = json!({"hard": {"cpu": "1", "cpu/vmi": "1"}});
    let quota = team
        .quota_from("quota", json!({"metadata": {"annotations": {"tollgate.dev/mode": "Audit"}}, "spec": spec}))
        .await?;
    let message = wait_defeated(&quota, "Exclusive", "NativeQuotaOverlap").await?;
    ensure!(message.contains("keep them until this quota is enforced") && !message.contains("remove"), message);
    Ok(())
}

pub async fn a_count_of_no_served_kind_is_pointed_out(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.gated_namespace("counts").await?;
    let quota = team.quota("quota", &[("count/deployments", "1")]).await?;
    assert_warned(
        &quota,
        &wait_defeated(&quota, "Chargeable", "UnchargeableResource").await?,
        "count/deployments.apps",
    );

    let quota = team.quota("later", &[("count/volumesnapshots.snapshot.storage.k8s.io", "1")]).await?;
    wait_defeated(&quota, "Chargeable", "UnchargeableResource").await?;
    sandbox.install_profile_crds().await?;
    quota.wait_condition("Chargeable", "True").await.map(drop)
}
