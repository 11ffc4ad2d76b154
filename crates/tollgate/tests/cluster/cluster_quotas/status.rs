//! A cluster quota's status, and its applied copies.

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{Identity, Kind, PodBuilder, Sandbox, TEAM_LABEL, amounts, map, refusal};

use super::reading::{wait_copies, wait_pods};

pub async fn has_the_total_and_each_part(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.team("parts", 3).await?;
    let hard = [("pods", "5"), ("requests.cpu", "2"), ("requests.memory", "1Gi")];
    let quota = team.quota(&hard).await?;
    team[0].create(PodBuilder::named("a").cpu("500m")).await?;
    team[0].create(PodBuilder::named("b").cpu("250m")).await?;
    team[1].create(PodBuilder::named("c").cpu("1")).await?;
    team[1].create(PodBuilder::named("waiting").cpu("1")).await?;
    team[1].wait_held("waiting").await?;

    wait_pods(&quota, &[(&team[0], 2), (&team[1], 1), (&team[2], 0)]).await?;
    quota.check_used(&[("requests.cpu", "1750m"), ("requests.memory", "0")]).await?;
    let object = quota.get().await?;
    for (namespace, pods, cpu) in [(&team[0], "2", "750m"), (&team[1], "1", "1"), (&team[2], "0", "0")] {
        let mut entries = object["status"]["namespaces"].as_array().into_iter().flatten();
        let part = entries.find(|entry| entry["namespace"] == namespace.name()).cloned().unwrap_or_default();
        let used = map(&[("pods", pods), ("requests.cpu", cpu), ("requests.memory", "0")]);
        ensure!(amounts(&part["status"]["used"])? == amounts(&used)?, "{part}");
        ensure!(amounts(&part["status"]["hard"])? == amounts(&map(&hard))?, "{part}");
    }
    wait_copies(sandbox, &quota, &[team[0].name(), team[1].name(), team[2].name()]).await
}

pub async fn is_put_right(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.team("overwritten", 1).await?;
    let quota = team.quota(&[("pods", "5")]).await?;
    team[0].create(PodBuilder::named("pod")).await?;
    wait_pods(&quota, &[(&team[0], 1)]).await?;

    for wrong in [json!({"total": {"used": {"pods": "4"}}}), json!({"namespaces": []})] {
        sandbox.objects(Kind::ACRQ).patch_status(quota.name(), wrong).await?;
        wait_pods(&quota, &[(&team[0], 1)]).await?;
    }
    Ok(())
}

pub async fn copies_are_marked_and_closed_to_tenants(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.team("readers", 1).await?;
    let quota = team.quota(&[("pods", "5")]).await?;
    wait_copies(sandbox, &quota, &[team[0].name()]).await?;

    let copy = team[0].objects(Identity::Admin, Kind::AACRQ).get(quota.name()).await?;
    let (metadata, original) = (&copy["metadata"], quota.get().await?);
    ensure!(metadata["labels"]["aaq.kubevirt.io"] == "true", "{metadata}");
    let owner = &metadata["ownerReferences"][0];
    ensure!(owner["uid"] == original["metadata"]["uid"] && owner["kind"] == Kind::ACRQ.kind, "{metadata}");

    let raise = json!({"spec": {"quota": {"hard": {"pods": "50"}}}});
    let status = refusal(team[0].objects(Identity::Tenant, Kind::AACRQ).patch(quota.name(), raise).await)?;
    ensure!(status.code == 403, "{status:?}");
    Ok(())
}

pub async fn copies_are_put_right(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.team("repairs", 1).await?;
    let quota = team.quota(&[("pods", "5")]).await?;
    let (copies, here) = (team[0].objects(Identity::Admin, Kind::AACRQ), [team[0].name()]);
    wait_copies(sandbox, &quota, &here).await?;

    for edit in [
        json!({"spec": {"quota": {"hard": {"pods": "50", "cpu": "1"}}}}),
        json!({"status": {"total": {"used": {"pods": "3"}}}}),
    ] {
        let edited = copies.patch(quota.name(), edit.clone()).await?;
        let original = quota.get().await?;
        ensure!(
            edited["spec"] != original["spec"] || edited["status"] != original["status"],
            "{edit} was ignored, as if there were a status subresource"
        );
        wait_copies(sandbox, &quota, &here).await?;
    }
    copies.delete(quota.name()).await?;
    wait_copies(sandbox, &quota, &here).await
}

pub async fn copies_follow_the_selection(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.team("copies", 2).await?;
    let quota = team.quota(&[("pods", "5")]).await?;
    wait_copies(sandbox, &quota, &[team[0].name(), team[1].name()]).await?;

    team[0].set_label(TEAM_LABEL, None).await?;
    let newcomer = sandbox.namespace("newcomer", &[(TEAM_LABEL, team.name())]).await?;
    quota.set_hard(&[("pods", "6")]).await?;
    wait_copies(sandbox, &quota, &[team[1].name(), newcomer.name()]).await?;

    quota.delete().await?;
    for namespace in [&team[1], &newcomer] {
        namespace.objects(Identity::Admin, Kind::AACRQ).wait_gone(quota.name()).await?;
    }
    Ok(())
}
