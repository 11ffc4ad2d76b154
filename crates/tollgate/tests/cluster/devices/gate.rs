//! A pod waits for devices as it does for CPU.

use super::*;
use crate::fixtures::Cluster;
use tollgate_testkit::{GATING_LABEL, VmBuilder};

pub async fn a_waiting_pod_holds_no_device(sandbox: &Sandbox) -> Result<()> {
    let (gpus, team, quota) = Gpus::limited(sandbox, "2").await?;
    for (name, cpus) in [("big-1", "3"), ("big-2", "3"), ("small", "1"), ("second", "0"), ("third", "0")] {
        team.create(by_template(name, "one").cpu(cpus)).await?;
    }
    expect(&team, "small", 1, 0).await?;
    expect(&team, "second", 1, 0).await?;
    ensure!(team.wait_held("third").await?.contains(&gpus.limit));
    wait_allocated(&team, 2).await?;
    quota.wait_used(&[(&gpus.limit, "2")]).await?;
    let said = ask(sandbox, &team, "explain pod/third").await?;
    ensure!(said.contains(&format!("{} to 3", gpus.limit)), "{said}");

    team.delete_pod("small").await?;
    expect(&team, "third", 1, 0).await?;
    wait_allocated(&team, 2).await
}

pub async fn a_shared_claim_is_paid_once_and_for_as_long_as_it_is_allocated(sandbox: &Sandbox) -> Result<()> {
    let (gpus, team, quota) = Gpus::limited(sandbox, "2").await?;
    gpus.claim(&team, "shared", 2).await?;
    for name in ["first", "second"] {
        team.create(by_claim(name, "shared")).await?;
        expect(&team, name, 1, 0).await?;
    }
    team.wait_held(&team.create(by_template("other", "one")).await?).await?;
    team.delete_pod("first").await?;

    // Another kind of consumer keeps it allocated.
    let claims = team.objects(Identity::Admin, CLAIM);
    let keeper = json!({"apiGroup": "example.com", "resource": "keepers", "name": "keeper", "uid": "1"});
    let second = json!({"resource": "pods", "name": "second", "uid": team.pod("second").await?.metadata.uid});
    claims.patch_status("shared", json!({"reservedFor": [keeper, second]})).await?;
    team.delete_pod("second").await?;
    team.wait_released(&team.create_gated(PodBuilder::named("later")).await?).await?;
    ensure!(team.is_gated("other").await?);
    quota.wait_used(&[(&gpus.limit, "2")]).await?;

    claims.patch_status("shared", json!({"reservedFor": null, "allocation": null})).await?;
    expect(&team, "other", 1, 0).await?;
    quota.wait_used(&[(&gpus.limit, "1")]).await
}

pub async fn a_pod_waits_for_its_claim_and_its_template(sandbox: &Sandbox) -> Result<()> {
    let (gpus, team, _) = Gpus::limited(sandbox, "2").await?;
    team.wait_event(&team.create(by_claim("a", "late")).await?, r#"ResourceClaim "late" does not exist"#).await?;
    team.wait_event(&team.create(by_template("b", "later")).await?, r#"Template "later" does not exist"#).await?;
    let said = ask(sandbox, &team, "explain pod/a").await?;
    ensure!(said.contains("Create ResourceClaim late"), "{said}");
    gpus.claim(&team, "late", 1).await?;
    expect(&team, "a", 1, 0).await?;
    gpus.template(&team, "later", 2).await?;
    team.wait_held("b").await.map(drop)
}

pub async fn the_limit_moves_between_the_managed_quota_and_the_gate(sandbox: &Sandbox) -> Result<()> {
    let (gpus, team) = (Gpus::publish(sandbox).await?, sandbox.namespace("moving", &[]).await?);
    let quota = team.quota("quota", &[(&gpus.limit, "1")]).await?;
    let (claims, large) =
        (team.objects(Identity::Tenant, CLAIM), json!({"metadata": {"name": "large"}, "spec": gpus.asking(2)}));
    let is_refused = || async { refused(claims.dry_run(large.clone()).await, "exceeded quota") };
    eventually("native quota to hold the limit", is_refused).await?;

    // As soon as native quota lets the claim in, the gate must hold its pod.
    team.create(by_claim("early", "large")).await?;
    team.set_label(GATING_LABEL, Some("true")).await?;
    eventually("native quota to give the limit up", || claims.create(large.clone())).await?;
    team.wait_held(&team.create(by_claim("late", "large")).await?).await?;
    team.wait_event("early", "exceeded quota").await?;
    wait_allocated(&team, 0).await?;

    team.delete_pods().await?;
    claims.delete("large").await?;
    team.set_label(GATING_LABEL, None).await?;
    eventually("native quota to hold the limit again", is_refused).await?;
    quota.delete().await
}

pub async fn a_vm_pays_once_in_every_mode(cluster: &Cluster) -> Result<()> {
    let gpus = Gpus::publish(cluster).await?;
    let (team, quota) = limited(cluster, "passthrough", &[(&gpus.limit, "1")]).await?;
    gpus.template(&team, "one", 1).await?;
    let vm = |name: &str| {
        let devices = json!({"gpus": [{"name": "gpu", "claimName": "gpu", "requestName": "gpu"}]});
        let claims = json!([{"name": "gpu", "resourceClaimTemplateName": "one"}]);
        let vm = VmBuilder::named(name).domain(json!({"devices": devices})).spec(json!({"resourceClaims": claims}));
        vm.metadata(json!({"labels": {"app": name}}))
    };
    let modes = [
        "VmiPodUsage",
        "VirtualResources",
        "GuestEffectiveResources",
        "IgnoreVmiCalculator",
        "DedicatedVirtualResources",
    ];
    let vmis = team.objects(Identity::Tenant, Kind::VMI);
    vmis.create(vm("vm-0").vmi()).await?;
    for (index, mode) in modes.into_iter().enumerate() {
        let [running, next] = [index, index + 1].map(|index| format!("vm-{index}"));
        expect(&team, &running, 1, 0).await?;
        cluster.set_vm_mode(mode).await?;
        cluster.wait_settings().await?;
        vmis.create(vm(&next).vmi()).await?;
        expect(&team, &next, 0, 1).await?;
        team.wait_held(&cluster.kubevirt.vmi(team.name(), &next).launchers().await?[0]).await?;
        quota.wait_used(&[(&gpus.limit, "1")]).await?;
        vmis.delete(&running).await?;
    }
    Ok(())
}

pub async fn nothing_is_watched_or_asked_unless_a_quota_names_it(cluster: &Cluster) -> Result<()> {
    // The scheduler and the controller manager watch these too.
    let further = async || {
        let metrics = cluster.metrics().await?;
        let watches =
            ["resourceclaims", "resourceclaimtemplates", "deviceclasses", "services", "cronjobs"].map(|resource| {
                metrics.sum("apiserver_longrunning_requests", &[("resource", resource), ("verb", "WATCH")])
            });
        let webhooks = cluster.objects(Kind::VALIDATING_WEBHOOKS).get("aaq-validator").await?["webhooks"].to_string();
        anyhow::Ok((watches, webhooks.contains("object-reserve")))
    };
    let wait_for = async |wanted| {
        eventually(&format!("the watches and the webhook to be {wanted:?}"), || async {
            let now = further().await?;
            ensure!(now == wanted, "{now:?}");
            Ok(())
        })
        .await
    };
    cluster.tollgate.stop().await?;
    let (team, gpus) = (cluster.namespace("idle", &[(GATING_LABEL, "true")]).await?, Gpus::publish(cluster).await?);
    // Those of the controller manager's start have settled once it has counted.
    team.native_quota("counted", json!({"hard": {"count/cronjobs.batch": 1, "services": 1}})).await?;
    let (without, _) = further().await?;
    cluster.tollgate.restart().await?;
    let quota = team.quota("quota", &[(CPU, "1"), ("services", "1")]).await?;
    quota.wait_condition("Enforced", "True").await?;
    wait_for((without, false)).await?;

    quota.set_hard(&[(&gpus.limit, "1")]).await?;
    let [claims, templates, classes, services, cron_jobs] = without;
    wait_for(([claims + 1.0, templates + 1.0, classes + 1.0, services, cron_jobs], true)).await?;
    quota.delete().await?;
    wait_for((without, false)).await
}
