//! Usage and waiting pods follow labels and edits.

use anyhow::Result;
use serde_json::json;
use tollgate_testkit::{PodBuilder, Quota, Sandbox, TEAM_LABEL, Team};

use super::reading::wait_pods;

/// Two namespaces under a limit of one pod: `running` is in the first, and `waiting` in the second.
async fn full(sandbox: &Sandbox, prefix: &str) -> Result<(Team, Quota)> {
    let team = sandbox.team(prefix, 2).await?;
    let quota = team.quota(&[("pods", "1")]).await?;
    team[0].create(PodBuilder::named("running")).await?;
    team[1].create(PodBuilder::named("waiting")).await?;
    team[1].wait_held("waiting").await?;
    Ok((team, quota))
}

pub async fn a_namespace_that_leaves_takes_its_usage(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = full(sandbox, "leaves").await?;
    team[0].set_label(TEAM_LABEL, None).await?;
    team.expect_released(&["running", "waiting"]).await?;
    wait_pods(&quota, &[(&team[1], 1)]).await
}

pub async fn a_namespace_that_joins_brings_its_usage(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = full(sandbox, "joins").await?;
    let joiner = sandbox.gated_namespace("joiner").await?;
    joiner.create(PodBuilder::named("brought")).await?;
    joiner.set_label(TEAM_LABEL, Some(team.name())).await?;
    wait_pods(&quota, &[(&team[0], 1), (&team[1], 0), (&joiner, 1)]).await?;

    team[0].delete_pod("running").await?;
    team.expect_released(&[]).await?;
    joiner.delete_pod("brought").await?;
    team.expect_released(&["waiting"]).await
}

pub async fn a_waiting_pod_leaves_with_its_namespace(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = full(sandbox, "transfer").await?;
    let other = sandbox.cluster_quota("transfer-to", &[(TEAM_LABEL, "transfer-to")], &[("pods", "0")]).await?;
    other.wait_status().await?;

    // There is no moment between the two quotas in which the pod is under neither.
    team[1].set_label(TEAM_LABEL, Some("transfer-to")).await?;
    team[1].wait_event("waiting", "exceeded quota: transfer-to,").await?;
    team.expect_released(&["running"]).await?;

    other.set_hard(&[("pods", "1")]).await?;
    team.expect_released(&["running", "waiting"]).await?;
    wait_pods(&quota, &[(&team[0], 1)]).await?;
    wait_pods(&other, &[(&team[1], 1)]).await
}

pub async fn editing_or_deleting_the_quota_wakes_pods(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = full(sandbox, "edits").await?;
    for name in ["x", "y"] {
        team[1].create(PodBuilder::named(name)).await?;
    }
    team[1].create(PodBuilder::named("z").active_deadline(600)).await?;
    team[1].create(PodBuilder::named("last")).await?;

    quota.set_hard(&[("pods", "2")]).await?;
    team.expect_released(&["running", "waiting"]).await?;

    let second_only = json!({"matchLabels": {"kubernetes.io/metadata.name": team[1].name()}});
    quota.patch(json!({"spec": {"selector": {"labels": second_only}}})).await?;
    team.expect_released(&["running", "waiting", "x"]).await?;
    wait_pods(&quota, &[(&team[1], 2)]).await?;

    quota.patch(json!({"spec": {"quota": {"scopes": ["NotTerminating"]}}})).await?;
    team.expect_released(&["running", "waiting", "x", "z"]).await?;

    quota.delete().await?;
    team.expect_released(&["running", "waiting", "x", "y", "z", "last"]).await
}
