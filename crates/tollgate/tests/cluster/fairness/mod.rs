//! One tenant's trouble stays its own, and rare events pass.

mod neighbours;
mod releases;
mod reserved;
mod restores;

use crate::Plans;
use crate::fixtures::{Options, Plain};
use tollgate_testkit::harness::Plan;
use tollgate_testkit::tests;

pub fn add(plans: &mut Plans) {
    let mut own = Plan::new(|| Box::pin(Plain::start(Options { no_scheduler: true, ..Options::default() })));
    own.shared(tests![
        releases::a_webhook_that_is_down_holds_no_room_and_is_named,
        releases::a_release_that_a_webhook_undoes_or_calls_outdated_is_tried_again,
        reserved::retries_of_a_refused_pod_reserve_room_once_and_that_shows,
        reserved::a_pod_whose_token_is_removed_does_not_wait_behind_itself,
        restores::waiting_pods_that_come_before_their_quota_wait_for_it,
    ]);
    own.alone(tests![
        neighbours::long_names_slow_nobody_else,
        neighbours::nor_does_a_webhook_that_is_down_or_hangs,
        neighbours::a_quiet_tenants_event_passes_a_backlog,
        restores::work_goes_on_while_the_lease_is_slow,
    ]);
    own.last(tests![restores::etcd_is_restored, restores::a_lease_that_is_too_slow_is_reported]);
    plans.long.push(own.into());
}
