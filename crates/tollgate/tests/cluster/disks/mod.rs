//! A disk is charged once: CDI's workers, helper claims, and claims in the ledger.

mod bad_input;
mod bounds;
mod facts;
mod forgeries;
mod handover;
mod helpers;
mod kinds;
mod lifetimes;
mod native;
mod races;
mod shared;
mod state;
mod tenant;

use anyhow::{Context, Result};
use tollgate_sandbox::SandboxOptions;

use crate::platform::Cluster;
use crate::support::{concurrently, enable_cluster_quotas, start};

/// Its claims can be expanded.
const CLASS: &str = "elastic";

async fn cluster(no_scheduler: bool) -> Result<Cluster> {
    let cluster = Cluster::start(SandboxOptions { no_scheduler, ..Default::default() }, 2).await?;
    cluster.sandbox.expandable_class(CLASS).await?;
    Ok(cluster)
}

async fn with_scheduler() -> Result<Cluster> {
    cluster(false).await
}

async fn without_scheduler() -> Result<Cluster> {
    cluster(true).await
}

#[tokio::test]
async fn workers_and_helper_claims_are_free() -> Result<()> {
    let cluster = with_scheduler().await?;
    concurrently!(&cluster =>
        kinds::every_real_worker_starts_and_its_copy_waits,
        kinds::size_detection_is_free_before_there_is_a_claim,
        helpers::a_disk_imports_within_its_own_size,
        helpers::a_clone_takes_no_room_in_the_sources_namespace,
        state::the_second_state_claim_is_free_for_a_migration,
        facts::every_kind_of_reference_is_enough,
        facts::a_worker_outlasts_its_vm_without_overdrawing_the_quota,
        facts::other_pods_of_cdis_pay,
    )?;
    facts::a_worker_seen_early_is_free_once_the_rest_is_seen(&cluster).await
}

#[tokio::test]
async fn what_serves_a_disk_never_waits() -> Result<()> {
    let cluster = with_scheduler().await?;
    concurrently!(&cluster =>
        lifetimes::a_helper_that_lingers_keeps_out_no_other_claim,
        lifetimes::a_scratch_claim_for_a_worker_that_has_just_gone_is_free,
        lifetimes::a_clone_of_a_rounded_volume_fits_its_own_size,
        lifetimes::a_snapshot_is_restored_before_its_disk_exists,
        lifetimes::size_detection_serves_any_clone_that_waits_for_it,
        lifetimes::a_default_that_the_administrator_imposes_costs_a_worker_nothing,
        lifetimes::ten_clones_at_once_all_get_their_senders,
        state::it_migrates_again_and_recovers_while_old_claims_linger,
    )?;
    state::an_outage_stops_no_handover_and_no_claim_where_nothing_is_enforced(&cluster).await
}

#[tokio::test]
async fn forgeries_and_bad_input_pay() -> Result<()> {
    let cluster = without_scheduler().await?;
    concurrently!(&cluster =>
        forgeries::copied_marks_earn_nothing,
        forgeries::a_second_pod_waits_for_the_first,
        forgeries::a_free_worker_cannot_be_turned_to_other_work,
        forgeries::a_pod_made_while_ungated_pays,
        forgeries::another_tenants_disk_earns_nothing,
        forgeries::a_helper_claim_is_no_storage,
        forgeries::a_helper_claim_that_a_pod_lay_in_wait_for_pays,
        helpers::imitations_and_extras_pay,
        bad_input::a_broken_link_from_a_pod,
        bad_input::a_broken_link_from_a_claim,
        bad_input::an_owner_cycle,
        bad_input::a_name_reused_by_a_new_claim,
        bad_input::the_longest_names,
        bad_input::malformed_data_volumes_and_vms,
    )?;
    anyhow::ensure!(cluster.tollgate.exit_status().is_none(), "Tollgate has ended");
    Ok(())
}

/// These change the whole cluster, so they run in turn.
#[tokio::test]
async fn free_workers_are_bounded() -> Result<()> {
    let cluster = without_scheduler().await?;
    bounds::resources_follow_cdis_config_and_ours(&cluster).await.context("resources")?;
    bounds::a_pull_by_the_node_needs_a_larger_bound(&cluster).await.context("a pull by the node")?;
    bounds::the_cap_stops_a_pile_of_workers(&cluster).await.context("the cap")?;
    bounds::a_burst_stays_within_the_cap(&cluster).await.context("a burst")?;
    bounds::only_the_trusted_identity_earns_it(&cluster).await.context("trust")?;
    bounds::only_two_modes_waive_anything(&cluster).await.context("modes")
}

#[tokio::test]
async fn the_ledger_counts_claims() -> Result<()> {
    let cluster = without_scheduler().await?;
    enable_cluster_quotas(&cluster.sandbox).await?;
    // In turn, since one worker in the controller manager binds all their claims.
    let sandbox = &cluster.sandbox;
    native::random_requests_get_native_quotas_answers(sandbox).await.context("answers")?;
    races::claims_and_expansions_never_overshoot(sandbox).await.context("races")?;
    shared::namespaces_share_claim_limits(sandbox).await.context("a cluster quota")?;
    native::random_claims_cost_what_native_quota_charges(sandbox).await.context("usage")?;
    shared::a_clone_across_namespaces_is_charged_once(&cluster).await
}

#[tokio::test]
async fn claim_limits_hold_as_cdi_modes_and_gating_change() -> Result<()> {
    let (sandbox, _tollgate) = start().await?;
    sandbox.expandable_class(CLASS).await?;
    enable_cluster_quotas(&sandbox).await?;
    shared::namespaces_share_claim_limits(&sandbox).await.context("without CDI")?;
    handover::no_move_lets_a_claim_past(&sandbox).await
}
