//! Namespace quotas and plain pods.

mod access;
mod conditions;
mod escapes;
mod events;
mod fractions;
mod gating;
mod managed;
mod native;
mod round_trip;
mod scopes;
mod status;

use tollgate_testkit::{own_cluster, tests};

use crate::Plans;

pub fn add(plans: &mut Plans) {
    plans.plain.alone(tests![fractions::every_kind_takes_them_however_it_is_written]);
    plans.plain.shared(tests![
        gating::a_pod_waits_until_it_fits,
        gating::a_pod_must_fit_every_quota,
        gating::a_free_pod_passes_an_overdrawn_quota,
        gating::only_tollgate_removes_its_gate,
        gating::other_gates_are_left_alone,
        gating::an_ungated_namespace_is_counted_but_not_held,
        gating::huge_amounts_do_not_overflow,
        scopes::a_full_quota_holds_only_pods_in_its_scope,
        events::an_event_is_renewed_only_when_the_reason_changes,
        status::status_has_the_keys_of_hard_and_no_others,
        status::an_overwritten_status_is_put_right,
        status::finished_pods_cost_nothing,
        status::writes_for_changing_usage_are_coalesced,
        status::kubectl_shows_used_and_limit,
        managed::counts_and_storage_go_to_a_native_quota,
        managed::the_native_quota_is_repaired,
        managed::a_change_of_scopes_leaves_no_gap,
        managed::count_pods_bounds_the_queue_and_moves_with_no_gap,
        access::viewers_read_quotas_and_tenants_cannot_edit_them,
        conditions::an_invalid_spec_is_refused_by_field,
        conditions::an_ungated_namespace_is_pointed_out,
        conditions::a_misspelt_name_gets_a_suggestion,
        conditions::an_overlapping_native_quota_is_pointed_out,
        escapes::a_pod_without_a_limit_is_refused_as_native_quota_would,
        escapes::a_blank_limit_is_an_error,
        escapes::a_mistyped_key_gets_a_warning,
        escapes::an_overdrawn_quota_says_so,
        escapes::an_audit_does_not_advise_removing_the_only_limits,
        escapes::a_count_of_no_served_kind_is_pointed_out,
    ]);
    plans.plain.alone(tests![
        gating::the_namespace_selector_changes_live,
        conditions::vm_names_are_pointed_out_under_another_mode,
        managed::limits_that_kubernetes_has_not_counted_are_pointed_out,
    ]);
    plans.vms.shared(tests![escapes::a_copied_native_quota_names_what_it_does_not_hold]);
    plans.short.push(own_cluster!(round_trip::every_field_of_aaq_round_trips));
    native::add(plans);
}
