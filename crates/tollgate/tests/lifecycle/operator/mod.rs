//! The operator, installed from the shipped manifests and run as its Deployment says.

mod drift;
mod fixture;
mod install;
#[path = "../../cluster/service/load.rs"]
mod load;
mod rights;
mod rotation;
mod settings;
mod upgrade;

pub use fixture::*;

use crate::support::concurrently;
use anyhow::Result;

#[tokio::test]
async fn one_apply_installs_it_and_the_operator_keeps_it_so() -> Result<()> {
    let installed = install::webhooks_wait_for_a_replica().await?;
    install::replicas_are_spread_and_budgeted(&installed).await?;
    concurrently!(&installed =>
        rights::the_controller_cannot_install,
        rights::claims_may_be_patched_only_while_protection_needs_it,
        settings::invalid_ones_are_refused_by_field,
        install::monitoring_follows_its_api,
    )?;
    settings::the_tls_profile_applies_with_no_restart(&installed).await?;
    rights::claim_limits_reach_ungated_namespaces_through_the_operator(&installed).await?;
    drift::edits_and_deletes_are_undone(&installed).await?;
    settings::pods_follow_the_spec(&installed).await?;
    drift::nothing_is_written_without_drift(&installed).await?;
    settings::an_invalid_aaq_that_got_in_changes_nothing(&installed).await?;
    install::pods_that_are_refused_degrade_it_and_the_old_ones_stay(&installed).await?;
    install::webhooks_stay_shut_while_replicas_are_down(&installed).await?;
    install::a_deleted_aaq_takes_all_with_it_and_stays_deleted(&installed).await?;
    install::no_aaq_is_created_beside_a_hyperconverged(&installed).await
}

#[tokio::test]
async fn upgrades_and_rotation_fail_no_request() -> Result<()> {
    let installed = Installed::start().await?;
    upgrade::up_and_back_under_load(&installed).await?;
    rotation::under_load(&installed).await?;
    rotation::after_a_downtime_longer_than_the_certificates_live(&installed).await
}
