//! `suspend` and `resume`, and the runbook.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use std::time::Duration;
use tollgate_api::names::annotation::PROOF;
use tollgate_testkit::{GATING_LABEL, PATIENCE, Registration, Verdict, Webhook};
use tollgate_testkit::{Identity, Kind, PodBuilder, VmBuilder, claim_of, eventually, holds_for, launcher_for, refusal};

use super::site::Site;
use super::tenant::{Tenant, check_reason};

const THEN: &str = "Lift the gates and mark the quotas";

async fn check_enforcing(tenant: &Tenant) -> Result<()> {
    tenant.wait_enforced().await?;
    tenant.wait_gating().await?;
    tenant.wait_held(&tenant.create(PodBuilder::generated("later-").cpu("2")).await?).await?;
    eventually("storage to be limited", || async {
        let refused = refusal(tenant.all(Kind::CLAIM).dry_run(claim_of("large", "9Gi", "")).await)?;
        ensure!(refused.message.contains("exceeded quota: quota,"), "{refused:?}");
        Ok(())
    })
    .await
}

pub async fn one_namespace_while_tollgate_runs(site: &Site) -> Result<()> {
    let (team, other) = tokio::try_join!(Tenant::new(site, "paused"), Tenant::new(site, "other"))?;
    let vms = team.quota("vms", &[("cpu/vmi", "9")]).await?;
    let vm = site.kubevirt.start(&team, VmBuilder::named("vm").cores(2)).await?;
    let scope = ["-n", team.name()];
    site.run(&["suspend", "-n", "nowhere"]).await?.fails_with("there is no namespace nowhere")?;
    site.run_as(Identity::Viewer, &["suspend"]).await?.fails_with("forbidden")?;

    site.run(&[&["suspend"], &scope[..]].concat()).await?.says(&["Suspended in paused-", "3 quotas"])?;
    team.check_open().await?;
    team.check_reason("Suspended").await?;
    ensure!(other.is_gated("waiting").await? && other.is_gating().await?, "another namespace was opened");
    other.check_reason("AsExpected").await?;
    let applied = team.quota("new", &[("pods", "99")]).await?;
    ensure!(matches!(&applied.warnings[..], [only] if only.contains("suspended")), "{:?}", applied.warnings);
    check_reason(
        &json!({"status": {"conditions": [applied.wait_condition("Enforced", "False").await?]}}),
        "Suspended",
    )?;

    // With the guard open, a tenant's pod can carry a real launcher's marks.
    let genuine = vm.launcher().await?;
    let marks = json!({"metadata": {"annotations": genuine.metadata.annotations}});
    let forged = team.create(launcher_for(&vm.get().await?)?.merge(marks).cpu("64")).await?;
    ensure!(json!(forged)["metadata"]["annotations"][PROOF].as_str().is_some_and(|proof| proof.starts_with("v1.")));
    holds_for("no claim is let go, and no limit moves to native quota", Duration::from_secs(1), || async {
        team.check_finalizers("postponed", 1).await?;
        team.check_finalizers("disk", 1).await?;
        team.check_managed().await
    })
    .await?;
    team.all(Kind::VM).delete("stopped").await?;
    team.all(Kind::CLAIM).wait_gone("postponed").await?;
    // As for a restore from a snapshot.
    team.objects(Identity::KubeVirt, Kind::CLAIM).delete("disk").await?;
    team.all(Kind::CLAIM).wait_gone("disk").await?;

    let before = team.released().await?;
    let said = site.run(&[&["resume"], &scope[..]].concat()).await?.says(&["Resumed in paused-", "exceeded"])?;
    team.check_reason("AsExpected").await?;
    let used = team.quota.used().await?["cpu"];
    ensure!(used >= 69 * tollgate_testkit::UNIT, "the forged launcher does not pay: {said}");
    vms.check_used(&[("cpu/vmi", "64")]).await?;
    check_enforcing(&team).await?;
    ensure!(team.released().await? == before, "a pod was stopped");
    Ok(())
}

pub async fn during_an_outage(site: &Site) -> Result<()> {
    let tenant = |prefix| Tenant::new(site, prefix);
    let (first, second, rest) = tokio::try_join!(tenant("first"), tenant("second"), tenant("rest"))?;
    site.go_down().await?;
    ensure!(first.is_gating().await.is_err(), "the webhooks do not fail closed");

    site.run(&["suspend", "-n", first.name()]).await?.says(&["Lifted 2 gates and marked 2 quotas"])?;
    site.follow_manual(&["Open one namespace", THEN], second.name()).await?;
    for team in [&first, &second] {
        team.check_open().await?;
        team.check_reason("Suspended").await?;
    }
    check_reason(&first.all(Kind::AACRQ).get(first.name()).await?, "Suspended")?;
    ensure!(rest.is_gated("waiting").await? && rest.is_gating().await.is_err(), "another namespace was opened");
    rest.check_reason("AsExpected").await?;
    let still = format!("Still suspended in {}.", first.name());
    site.run(&["resume", "-n", second.name()]).await?.says(&[&still, "no Tollgate replica is leading"])?;

    rest.all(Kind::VM).delete("stopped").await?;
    site.run(&["suspend"]).await?.says(&["Suspended everywhere", "Let go of 1 claim"])?;
    rest.all(Kind::CLAIM).wait_gone("postponed").await?;
    first.check_finalizers("postponed", 1).await?;
    rest.check_open().await?;
    rest.check_reason("Suspended").await?;
    rest.quota.set_hard(&[("cpu", "2")]).await?;
    site.run(&["resume", "-n", rest.name()]).await?.fails_with("suspended everywhere")?;

    site.come_up().await?;
    rest.quota.wait_used(&[("cpu", "5")]).await?;
    holds_for("a Tollgate that comes back stays suspended", Duration::from_secs(1), || async {
        rest.check_open().await?;
        rest.check_reason("Suspended").await
    })
    .await?;
    let said = site.run(&["resume"]).await?.says(&["Resumed everywhere"])?;
    let row = [rest.name(), "quota", "cpu", "5", "2"];
    ensure!(said.lines().any(|line| line.split_whitespace().eq(row)), "{said}");
    tokio::try_join!(check_enforcing(&first), check_enforcing(&second), check_enforcing(&rest)).map(drop)
}

/// An operator runs meanwhile, and must not close the webhooks again.
pub async fn everywhere_by_the_runbook(site: &Site) -> Result<()> {
    let team = Tenant::new(site, "runbook").await?;
    site.lose_replicas().await?;
    site.follow_manual(&["Open everywhere", THEN], "").await?;
    team.check_open().await?;
    team.check_reason("Suspended").await?;
    site.come_up().await?;
    team.quota.wait_used(&[("cpu", "5")]).await?;
    team.check_open().await?;
    site.follow_manual(&["Enforce again"], "").await?;
    check_enforcing(&team).await
}

/// With the webhooks open nothing checks the settings, and a replica that starts then has never seen valid ones.
pub async fn with_invalid_settings(site: &Site) -> Result<()> {
    let team = Tenant::new(site, "invalid").await?;
    let (aaqs, configs) = (site.objects(Kind::AAQ), site.objects(Kind::TOLLGATE_CONFIG));
    site.go_down().await?;
    site.run(&["suspend"]).await?.says(&["Suspended everywhere"])?;
    configs.patch("tollgate", json!({"spec": {"trusted": {"cdi": [""]}}})).await?;
    site.come_up().await?;
    site.run(&["resume"]).await?.says(&["Resumed everywhere"])?;
    check_enforcing(&team).await?;
    holds_for("no claim is let go", Duration::from_secs(1), || team.check_finalizers("postponed", 1)).await?;
    configs.patch("tollgate", json!({"spec": {"trusted": null}})).await?;

    let unchecked = json!({"webhooks": [{"name": "settings.tollgate.dev", "$patch": "delete"}]}).to_string();
    // The replica puts its webhook back, so it is stopped meanwhile.
    site.freeze(true)?;
    site.kubectl(Identity::Admin, &["patch", "validatingwebhookconfiguration", "aaq-validator", "-p", &unchecked])
        .await?;
    let wrong = json!({"spec": {"priorityClass": "Not A Name"}});
    eventually("an invalid AAQ to get in", || aaqs.patch("aaq", wrong.clone())).await?;
    site.freeze(false)?;
    site.follow_manual(&["Open everywhere"], "").await?;
    team.wait_released(&team.create(PodBuilder::named("meanwhile").cpu("9")).await?).await?;
    eventually("the replica to say that it is suspended", || team.check_reason("Suspended")).await?;
    aaqs.patch("aaq", json!({"spec": {"priorityClass": null}})).await?;
    site.follow_manual(&["Enforce again"], "").await?;
    check_enforcing(&team).await
}

/// Only the operator closes the webhooks, so until it is back the quotas are not enforced, and must say so.
pub async fn resumed_while_the_operator_is_down(site: &Site) -> Result<()> {
    let (team, other) = tokio::try_join!(Tenant::new(site, "reopened"), Tenant::new(site, "shut"))?;
    site.run_operator(false).await?;
    site.run(&["suspend", "-n", team.name()]).await?.says(&["Suspended in"])?;
    site.follow_manual(&["Enforce again"], "").await?;
    eventually("the quotas to say that the webhooks are open", || team.check_reason("WebhooksOpen")).await?;
    other.check_reason("AsExpected").await?;
    site.run_operator(true).await?;
    check_enforcing(&team).await
}

/// With the operator down, the test can fill the list of namespaces that the webhooks select by name.
pub async fn a_namespace_beyond_the_last_place_is_labelled(site: &Site) -> Result<()> {
    Tenant::new(site, "listed").await?;
    site.run_operator(false).await?;
    let names: Vec<String> = (0..200).map(|number| format!("absent-{number}")).collect();
    let configurations = site.objects(Kind::VALIDATING_WEBHOOKS);
    let mut webhooks = configurations.get("aaq-validator").await?["webhooks"].take();
    let named =
        webhooks.as_array_mut().into_iter().flatten().find(|hook| hook["name"] == "named-claim-reserve.tollgate.dev");
    named.context("no namespace is named")?["namespaceSelector"]["matchExpressions"][0]["values"] = json!(names);
    configurations.patch("aaq-validator", json!({"webhooks": webhooks})).await?;

    let version = async || anyhow::Ok(configurations.get("aaq-validator").await?["metadata"]["resourceVersion"].take());
    let (before, team) = (version().await?, site.gated_namespace("beyond").await?);
    // An administrator's policy may forbid the label.
    let policy = Webhook::start(site, |_| async { Verdict::Deny("no labels".into()) }).await?;
    let on_labels = Registration::validating("no-labels").on(&["UPDATE"], &["namespaces"]).only_in(&team);
    policy.register(site, &on_labels).await?;
    let quota = team.quota("quota", &[("requests.storage", "1Gi")]).await?;
    ensure!(quota.wait_condition("Exclusive", "False").await?["reason"] == "TooManyNamespaces");
    policy.unregister(site, &on_labels).await?;

    let check = async |is_labelled: bool| {
        let labels = site.objects(Kind::NAMESPACE).get(team.name()).await?["metadata"]["labels"].take();
        let natives = team.objects(Identity::Admin, Kind::RESOURCE_QUOTA).list().await?;
        ensure!(
            labels["tollgate.dev/counts-claims"].is_string() == is_labelled && natives.is_empty() == is_labelled,
            "{labels}"
        );
        Ok(())
    };
    eventually("Tollgate to take the limit over", || check(true)).await?;
    quota.wait_condition("Exclusive", "True").await?;
    team.set_label(GATING_LABEL, None).await?;
    let claims = team.objects(Identity::Tenant, Kind::CLAIM);
    let always_refused = holds_for("a claim is refused", PATIENCE, || async {
        refusal(claims.dry_run(claim_of("large", "9Gi", "")).await).map(drop)
    });
    tokio::select! {
        lapse = always_refused => lapse.and(check(false).await)?,
        handed_back = eventually("the label to go", || check(false)) => handed_back?,
    }
    ensure!(version().await? == before, "the configuration was written");
    site.run_operator(true).await
}
