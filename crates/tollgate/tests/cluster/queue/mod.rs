//! The order in which waiting pods start.

mod order;
mod strict;

use tollgate_testkit::tests;

use crate::Plans;
use crate::fixtures::{HIGH, LOW};

pub fn add(plans: &mut Plans) {
    plans.plain.shared(tests![
        order::by_priority_then_age_across_namespaces,
        order::room_for_two_goes_to_the_first_two_of_14,
        order::a_small_pod_passes_by_default,
        strict::a_large_pod_does_not_starve,
        strict::a_higher_priority_goes_first,
        strict::the_order_changes_live,
        strict::a_pod_that_could_never_fit_blocks_nobody,
        strict::a_pod_at_another_gate_blocks_nobody,
        strict::a_deleted_head_unblocks_the_rest,
    ]);
    plans.plain.alone(tests![order::survives_a_restart]);
    plans.vms.shared(tests![strict::a_migration_passes]);
}
