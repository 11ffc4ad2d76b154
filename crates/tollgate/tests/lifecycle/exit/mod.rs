//! Suspending, restoring and uninstalling. Each scenario changes the whole cluster, so they run in turn.

mod restore;
mod site;
mod suspend;
mod tenant;
mod uninstall;

use anyhow::{Context, Result};

use self::site::Site;
use crate::support::on_the_heap;

#[tokio::test]
async fn an_installation_is_suspended_and_restored() -> Result<()> {
    let site = Site::operated().await?;
    on_the_heap(|| suspend::one_namespace_while_tollgate_runs(&site)).await.context("one namespace")?;
    on_the_heap(|| suspend::during_an_outage(&site)).await.context("an outage")?;
    on_the_heap(|| suspend::everywhere_by_the_runbook(&site)).await.context("the runbook")?;
    on_the_heap(|| suspend::resumed_while_the_operator_is_down(&site)).await.context("no operator")?;
    on_the_heap(|| suspend::a_namespace_beyond_the_last_place_keeps_its_limits_native(&site))
        .await
        .context("no place")?;
    on_the_heap(|| restore::in_any_order(&site)).await.context("a restore")?;
    on_the_heap(|| restore::a_lost_key_raises_a_condition_and_lowers_nothing(&site)).await.context("a lost key")?;
    on_the_heap(|| restore::from_nothing_by_the_manual(&site)).await.context("from nothing")
}

#[tokio::test]
async fn removing_an_installation_leaves_nothing_stuck() -> Result<()> {
    let site = Site::operated().await?;
    on_the_heap(|| uninstall::deleting_the_aaq(&site)).await.context("deleting the AAQ")?;
    on_the_heap(|| uninstall::in_full_swing(&site)).await.context("in full swing")?;
    on_the_heap(|| uninstall::with_nothing_running(&site)).await.context("with nothing running")
}

#[tokio::test]
async fn a_stand_alone_run_is_suspended_and_removed() -> Result<()> {
    let site = Site::standing_alone().await?;
    on_the_heap(|| suspend::everywhere_by_the_runbook(&site)).await.context("the runbook")?;
    on_the_heap(|| suspend::with_invalid_settings(&site)).await.context("invalid settings")?;
    on_the_heap(|| uninstall::in_full_swing(&site)).await.context("in full swing")
}
