//! Quotas that several namespaces share.

mod charging;
mod moves;
mod object_counts;
mod race;
mod reading;
mod selection;
mod status;
mod switch;
mod wide;

use tollgate_testkit::{own_cluster, tests};

use crate::Plans;

pub fn add(plans: &mut Plans) {
    plans.vms.shared(tests![
        selection::by_labels_and_annotations,
        selection::by_scope,
        selection::an_ungated_namespace_is_named_and_holds_nothing,
        status::has_the_total_and_each_part,
        status::is_put_right,
        status::copies_are_marked_and_closed_to_tenants,
        status::copies_are_put_right,
        status::copies_follow_the_selection,
        charging::all_quotas_or_none,
        moves::a_namespace_that_leaves_takes_its_usage,
        moves::a_namespace_that_joins_brings_its_usage,
        moves::a_waiting_pod_leaves_with_its_namespace,
        moves::editing_or_deleting_the_quota_wakes_pods,
        charging::every_vm_name_binds,
    ]);
    plans.plain.alone(tests![switch::takes_effect_live]);
    plans.plain.last(tests![object_counts::go_to_a_managed_quota_on_openshift]);
    plans.admission.last(tests![race::exactly_the_limit_starts_in_every_round]);
    plans.long.push(own_cluster!(wide::is_whole_up_to_100_namespaces_and_trimmed_at_120));
    plans.short.push(own_cluster!(wide::spans_1000_namespaces).ignored());
}
