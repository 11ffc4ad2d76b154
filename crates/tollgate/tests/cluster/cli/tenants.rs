//! What can be told with few rights, and what is said about the rest.

use super::Rig;
use super::program::Cli;
use crate::common::program::complaint;
use crate::support::limited;
use anyhow::{Result, ensure};
use insta::assert_snapshot;
use serde_json::{Value, json};
use tollgate_testkit::{GATING_LABEL, Identity, Kind, Namespace, Objects, PodBuilder, VmBuilder, eventually};

const ROLE: Kind = Kind::new("rbac.authorization.k8s.io/v1", "Role", "roles");
const BINDING: Kind = Kind::new("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings");

async fn gated(rig: &Rig, name: &str, team: &str) -> Result<Namespace> {
    let namespace = rig.sandbox.namespace_named(name, &[(GATING_LABEL, "true"), ("team", team)]).await?;
    namespace.wait_gating().await.map(|()| namespace)
}

fn listed(report: &Value, list: &str, field: &str) -> Vec<String> {
    let entries = report[list].as_array().into_iter().flatten();
    entries.filter_map(|entry| entry[field].as_str().map(String::from)).collect()
}

pub async fn a_cluster_quota_is_seen_through_its_copy(rig: &Rig) -> Result<()> {
    let (admin, tenant) = (Cli(&rig.sandbox, Identity::Admin), Cli(&rig.sandbox, Identity::Tenant));
    let (east, west) = (gated(rig, "east", "coast").await?, gated(rig, "west", "coast").await?);
    // With a scope, which what the other namespace uses must be counted under too.
    let limits = json!({"hard": {"requests.cpu": "4"}, "scopes": ["Terminating"]});
    let spec = json!({"quota": limits, "selector": {"labels": {"matchLabels": {"team": "coast"}}}});
    rig.sandbox.cluster_quota_with("coast", spec).await?.wait_status().await?;
    let pod = |name: &str, cpu: &str| PodBuilder::named(name).cpu(cpu).active_deadline(3600);
    west.wait_released(&west.create(pod("neighbour", "2500m")).await?).await?;
    east.wait_released(&east.create(pod("small", "1")).await?).await?;
    west.wait_held(&west.create(pod("earlier", "2")).await?).await?;
    east.wait_held(&east.create(pod("late", "1")).await?).await?;
    eventually("the copy to show both pods", || async {
        let used = tenant.settled("east", 1).await?["quotas"][0]["limits"][0]["used"].take();
        ensure!(used["exact"] == "3500m", "{used}");
        Ok(())
    })
    .await?;

    let own = [tenant.steady("explain pod/late -n east").await?, tenant.steady("explain aacrq/coast -n east").await?];
    assert_snapshot!("cluster-quota-as-tenant", own.join("\n"));
    let whole = [admin.steady("explain pod/late -n east").await?, admin.steady("explain acrq/coast").await?];
    assert_snapshot!("cluster-quota", whole.join("\n"));
    Ok(())
}

pub async fn a_strict_line_and_an_audit_are_told(rig: &Rig) -> Result<()> {
    let (batch, tenant) = (gated(rig, "batch", "none").await?, Cli(&rig.sandbox, Identity::Tenant));
    let quotas = batch.objects(Identity::Admin, Kind::ARQ);
    let quota = |key: &str, value: &str, cpu: &str| json!({"metadata": {"annotations": {key: value}}, "spec": {"hard": {"cpu": cpu}}});
    quotas.apply("ordered", quota("tollgate.dev/order", "Strict", "4")).await?;
    quotas.apply("planned", quota("tollgate.dev/mode", "Audit", "2")).await?;
    tenant.settled("batch", 0).await?;
    batch.wait_released(&batch.create(PodBuilder::named("running").cpu("3")).await?).await?;
    for (name, cpu) in [("large", "2"), ("small", "1")] {
        batch.wait_event(&batch.create(PodBuilder::named(name).cpu(cpu)).await?, "ordered").await?;
    }
    eventually("the audit to be published", || async {
        let problems = tenant.settled("batch", 2).await?["quotas"][1]["problems"].to_string();
        ensure!(problems.contains("held 1 pod"), "{problems}");
        Ok(())
    })
    .await?;
    let admin = Cli(&rig.sandbox, Identity::Admin);
    let both = [admin.steady("status -n batch").await?, admin.steady("explain pod/small -n batch").await?];
    assert_snapshot!("strict-and-audit", both.join("\n"));
    Ok(())
}

pub async fn rights_that_are_lacking_are_named(rig: &Rig) -> Result<()> {
    let nobody = Cli(&rig.sandbox, Identity::Nobody);
    let said = complaint(&mut Cli(&rig.sandbox, Identity::Tenant).command("status -A")).await?;
    assert_eq!(said, "error: you may list neither pods nor quotas in all namespaces; name one with -n");
    let said = complaint(&mut nobody.command("explain vm/web -n shop")).await?;
    ensure!(said.starts_with("error: cannot read vm/web:") && said.contains("forbidden"), "{said}");

    let (team, _) = limited(&rig.sandbox, "narrow", &[("cpu", "1")]).await?;
    team.wait_held(&team.create(PodBuilder::named("large").cpu("2")).await?).await?;
    let own = |kind| -> Objects { team.objects(Identity::Admin, kind) };
    let (subject, role) =
        (json!({"kind": "User", "name": Identity::Nobody.user()}), json!({"kind": "Role", "name": "few"}));
    own(BINDING).apply("few", json!({"subjects": [subject], "roleRef": role})).await?;
    for (resources, expected) in [
        (&[Kind::ARQ.plural][..], "Not seen: you may not list pods, so what waits"),
        (&[Kind::ARQ.plural, "pods"], "(asks for more than the whole limit)*\n"),
    ] {
        own(ROLE)
            .apply("few", json!({"rules": [{"apiGroups": ["*"], "resources": resources, "verbs": ["list"]}]}))
            .await?;
        eventually(expected, || async {
            let text = nobody.text(&format!("status -n {}", team.name())).await?;
            let honest = text.contains("you may not list events") && !text.contains("Nothing is waiting");
            ensure!(text.contains(expected) && text.contains("arq/quota") && honest, "{text}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}

/// The tenant's view believes the proof and comes to another figure, which it must not pass off as the leader's.
pub async fn only_the_keys_tell_a_forged_proof(rig: &Rig) -> Result<()> {
    let team = rig.sandbox.namespace("forger", &[]).await?;
    let quota = team.quota("quota", &[("requests.memory", "8Gi")]).await?;
    let vmi = rig.kubevirt.create(&team, VmBuilder::named("vm").memory("1Gi")).await?;
    let (pods, name) =
        (team.objects(Identity::Tenant, Kind::POD), vmi.launcher().await?.metadata.name.unwrap_or_default());
    pods.patch(&name, json!({"metadata": {"annotations": {"tollgate.dev/proof": "v1.0.0.forged"}}})).await?;
    eventually("the launcher to pay as a plain pod", || async {
        ensure!(
            quota.status().await?["used"]["requests.memory"].as_str().is_some_and(|used| used != "0"),
            "it does not"
        );
        Ok(())
    })
    .await?;

    let line = format!("explain vmi/vm -n {}", team.name());
    let checked = Cli(&rig.sandbox, Identity::Admin).json(&line).await?;
    assert!(checked["pricing"].to_string().contains("missing or wrong") && checked["notes"] == json!([]), "{checked}");
    let believed = Cli(&rig.sandbox, Identity::Admin)
        .json(&format!("status -n {} --tollgate-namespace default", team.name()))
        .await?;
    assert_eq!(listed(&believed, "notes", "code"), ["FiguresDiffer"]);
    assert_eq!(listed(&believed, "unseen", "resource"), ["secrets"]);
    let limit = &believed["quotas"][0]["limits"][0];
    assert_eq!(
        (&limit["used"], &limit["recomputed"]["exact"]),
        (&checked["quotas"][0]["limits"][0]["used"], &json!("0"))
    );
    Ok(())
}

pub async fn the_mode_is_inferred(rig: &Rig) -> Result<()> {
    let tenant = Cli(&rig.sandbox, Identity::Tenant);
    rig.sandbox.set_vm_mode("VirtualResources").await?;
    let (team, quota) = limited(&rig.sandbox, "virtual", &[("requests.memory", "3Gi")]).await?;
    rig.kubevirt.create(&team, VmBuilder::named("first").memory("2Gi")).await?;
    quota.wait_used(&[("requests.memory", "2Gi")]).await?;
    rig.kubevirt.create(&team, VmBuilder::named("second").memory("2Gi")).await?;

    let report = tenant.settled(team.name(), 1).await?;
    assert_eq!(report["vmPricing"], json!({"mode": "VirtualResources", "source": "Recomputed"}));
    assert_eq!(report["waiting"][0]["shortfall"][0]["shortBy"]["exact"], "1Gi");
    Ok(())
}

pub async fn what_changes_every_figure_is_noted(rig: &Rig) -> Result<()> {
    let calculators = json!([{"name": "licences", "image": "example.invalid/licences"}]);
    let patch = json!({
        "metadata": {"annotations": {"tollgate.dev/suspended": "batch"}},
        "spec": {"configuration": {"sidecarEvaluators": calculators}},
    });
    rig.sandbox.objects(Kind::AAQ).patch("aaq", patch).await?;
    let admin = Cli(&rig.sandbox, Identity::Admin);
    let text = admin.text("status -n batch").await?;
    assert!(text.contains("Warning: enforcement is suspended in batch"), "{text}");
    assert!(text.contains("Warning: calculators (licences) may change prices"), "{text}");
    assert!(!admin.text("status -n east").await?.contains("suspended"));
    Ok(())
}
