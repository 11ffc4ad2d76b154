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

use tollgate_testkit::{own_cluster, tests};

use crate::Plans;
use crate::fixtures::{CLASS, Cluster};

pub fn add(plans: &mut Plans) {
    plans.claims.shared(tests![
        kinds::every_real_worker_starts_and_its_copy_waits,
        kinds::size_detection_is_free_before_there_is_a_claim,
        helpers::a_disk_imports_within_its_own_size,
        helpers::a_clone_takes_no_room_in_the_sources_namespace,
        state::the_second_state_claim_is_free_for_a_migration,
        facts::every_kind_of_reference_is_enough,
        facts::a_worker_outlasts_its_vm_without_overdrawing_the_quota,
        facts::other_pods_of_cdis_pay,
        lifetimes::a_helper_that_lingers_keeps_out_no_other_claim,
        lifetimes::a_scratch_claim_for_a_worker_that_has_just_gone_is_free,
        lifetimes::a_clone_of_a_rounded_volume_fits_its_own_size,
        lifetimes::a_snapshot_is_restored_before_its_disk_exists,
        lifetimes::size_detection_serves_any_clone_that_waits_for_it,
        lifetimes::a_default_that_the_administrator_imposes_costs_a_worker_nothing,
        lifetimes::ten_clones_at_once_all_get_their_senders,
        state::it_migrates_again_and_recovers_while_old_claims_linger,
    ]);
    plans.claims.alone(tests![
        facts::a_worker_seen_early_is_free_once_the_rest_is_seen,
        state::an_outage_stops_no_handover_and_no_claim_where_nothing_is_enforced,
    ]);
    plans.unscheduled.shared(tests![
        bounds::a_free_worker_takes_no_gate_and_comes_with_its_mark,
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
        shared::a_clone_across_namespaces_is_charged_once,
    ]);
    plans.unscheduled.alone(tests![
        bounds::resources_follow_cdis_config_and_ours,
        bounds::a_pull_by_the_node_needs_a_larger_bound,
        bounds::the_cap_stops_a_pile_of_workers,
        bounds::a_burst_stays_within_the_cap,
        bounds::only_the_trusted_identity_earns_it,
        bounds::only_two_modes_waive_anything,
    ]);
    // One by one, since one worker in the controller manager binds all their claims.
    plans.unscheduled.last(tests![
        native::random_requests_get_native_quotas_answers,
        races::claims_and_expansions_never_overshoot,
        shared::namespaces_share_claim_limits,
        native::random_claims_cost_what_native_quota_charges,
    ]);
    plans.plain.shared(tests![shared::namespaces_share_claim_limits_without_cdi]);
    plans.short.push(own_cluster!(handover::no_move_lets_a_claim_past));
}
