//! `allowApplicationAwareClusterResourceQuota`.

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{PodBuilder, Quota};

use super::reading::{wait_copies, wait_pods};
use crate::fixtures::Plain;

const SETTING: &str = "allowApplicationAwareClusterResourceQuota";

pub async fn takes_effect_live(cluster: &Plain) -> Result<()> {
    let sandbox = &cluster.sandbox;
    // The default.
    sandbox.patch_aaq(json!({"configuration": {SETTING: null}})).await?;
    cluster.wait_settings().await?;
    let team = sandbox.team("switch", 2).await?;
    let quota = team.quota(&[("pods", "1")]).await?;
    ensure!(quota.warnings.iter().any(|warning| warning.contains(SETTING)), "warnings {:?}", quota.warnings);
    wait_disabled(&quota).await?;
    team[0].create(PodBuilder::named("one")).await?;
    team[1].create(PodBuilder::named("two")).await?;
    team.expect_released(&["one", "two"]).await?;

    sandbox.allow_cluster_quotas(true).await?;
    quota.wait_condition("Enforced", "True").await?;
    wait_pods(&quota, &[(&team[0], 1), (&team[1], 1)]).await?;
    wait_copies(sandbox, &quota, &[team[0].name(), team[1].name()]).await?;
    team[0].create(PodBuilder::named("three")).await?;
    team[0].wait_held("three").await?;

    sandbox.allow_cluster_quotas(false).await?;
    team.expect_released(&["one", "two", "three"]).await?;
    wait_disabled(&quota).await?;
    // A copy would tell tenants of a limit that is not in force.
    wait_copies(sandbox, &quota, &[] as &[&str]).await?;

    sandbox.allow_cluster_quotas(true).await?;
    wait_pods(&quota, &[(&team[0], 2), (&team[1], 1)]).await
}

async fn wait_disabled(quota: &Quota) -> Result<()> {
    let condition = quota.wait_condition("Enforced", "False").await?;
    let names_the_setting = condition["message"].as_str().is_some_and(|message| message.contains(SETTING));
    ensure!(condition["reason"] == "ClusterQuotasDisabled" && names_the_setting, "{condition}");
    Ok(())
}
