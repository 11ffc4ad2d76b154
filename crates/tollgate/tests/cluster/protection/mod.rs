//! Claims that are in use are not lost to a delete.

pub mod claims;
mod deadlocks;
mod holders;
mod lag;
mod postponed;
mod rescue;
mod scale;
mod stateful;
mod table;

use anyhow::Result;
use tollgate_testkit::harness::Plan;
use tollgate_testkit::tests;

use self::deadlocks::Mode;
use crate::Plans;
use crate::fixtures::{Cluster, Options, Plain};

async fn in_mode(cluster: &Plain, mode: &str) -> Result<()> {
    claims::set_mode(cluster, mode).await?;
    cluster.wait_settings().await
}

pub fn add(plans: &mut Plans) {
    plans.claims.alone(tests![
        scale::terminating_claims_cost_one_list_and_then_nothing(50),
        holders::each_holder_counts_in_each_mode,
        lag::a_holder_that_the_watch_has_not_shown_counts,
        lag::a_holder_replaced_by_its_namesake_counts,
        lag::a_delete_that_comes_first_gets_the_finalizer,
        lag::a_failed_list_is_tried_again,
        lag::a_stale_write_undoes_nothing,
        lag::refuse_waits_for_the_watch,
        rescue::no_change_of_mode_or_gating_completes_a_delete,
    ]);
    let refusing = tests![
        deadlocks::refuse_leaves_no_other_way_to_delete,
        deadlocks::a_vm_takes_its_disks_along(Mode::Refuse),
        deadlocks::a_clone_that_has_not_begun_does_not_hang_a_vms_delete(Mode::Refuse),
        deadlocks::a_deleted_vm_holds_until_its_guest_stops(Mode::Refuse),
        deadlocks::a_namespace_goes_with_all_that_is_held(Mode::Refuse),
        deadlocks::a_clone_into_a_terminating_namespace_holds_nothing(Mode::Refuse),
        deadlocks::cdi_and_kubevirt_delete_what_they_like(Mode::Refuse),
        deadlocks::a_restore_replaces_a_claim_whose_delete_was_postponed(Mode::Refuse),
        deadlocks::temporary_claims_are_never_held(Mode::Refuse),
        deadlocks::an_import_can_be_cancelled(Mode::Refuse),
        deadlocks::a_pod_takes_its_ephemeral_claim_along(Mode::Refuse),
    ];
    plans.claims.given(|cluster| Box::pin(in_mode(cluster, "Refuse")), refusing);
    plans.claims.shared(tests![
        deadlocks::a_vm_takes_its_disks_along(Mode::Postpone),
        deadlocks::a_clone_that_has_not_begun_does_not_hang_a_vms_delete(Mode::Postpone),
        deadlocks::a_deleted_vm_holds_until_its_guest_stops(Mode::Postpone),
        deadlocks::a_namespace_goes_with_all_that_is_held(Mode::Postpone),
        deadlocks::a_clone_into_a_terminating_namespace_holds_nothing(Mode::Postpone),
        deadlocks::cdi_and_kubevirt_delete_what_they_like(Mode::Postpone),
        deadlocks::a_restore_replaces_a_claim_whose_delete_was_postponed(Mode::Postpone),
        deadlocks::temporary_claims_are_never_held(Mode::Postpone),
        deadlocks::an_import_can_be_cancelled(Mode::Postpone),
        deadlocks::a_pod_takes_its_ephemeral_claim_along(Mode::Postpone),
        rescue::of_a_deleted_claim,
        rescue::of_a_deleted_data_volume,
        rescue::of_a_kept_volume_whose_name_cdi_has_taken,
        rescue::is_refused_beside_a_blank_state_claim,
        rescue::is_refused_while_a_pod_uses_the_claim,
        rescue::goes_on_after_a_kill_at_any_write,
    ]);
    plans.claims.last(tests![deadlocks::without_its_crd_a_vm_holds_nothing]);

    plans.plain.alone(tests![
        postponed::metrics_count_postponed_claims,
        postponed::a_successor_derives_the_holders_anew,
        postponed::refusing_fails_open,
    ]);
    plans.plain.given(|cluster| Box::pin(in_mode(cluster, "Warn")), tests![stateful::a_replica_that_loses_its_claim]);
    plans.plain.shared(tests![
        postponed::by_default_only_a_claim_that_needs_it_has_the_finalizer,
        postponed::ungating_removes_the_finalizer_from_claims_that_are_not_deleted,
        postponed::only_our_finalizer_is_removed,
        postponed::kubernetes_still_protects_claims_and_volumes,
        postponed::the_event_follows_the_holders,
        postponed::a_later_pod_waits_and_holds_nothing,
        postponed::a_pod_that_leaves_the_gate_lets_go,
        stateful::a_running_replica,
        stateful::a_waiting_replica,
    ]);

    let mut large = Plan::new(|| Box::pin(Cluster::start(Options::default())));
    large.alone(tests![scale::terminating_claims_cost_one_list_and_then_nothing(1000)]);
    plans.short.push(tollgate_testkit::harness::Suite::from(large).ignored());
}
