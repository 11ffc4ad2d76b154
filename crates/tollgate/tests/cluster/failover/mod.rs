//! Limits hold, and releases resume, when a replica or the way to the API server fails.

mod counts;
mod deposed;
pub mod fleet;
mod handover;
mod healing;
mod journal;
mod line;
mod namespace_deletion;
mod ungatings;

use tollgate_testkit::harness::Plan;
use tollgate_testkit::{own_cluster, tests};

use self::fleet::Fleet;
use crate::Plans;
use crate::support::timing;

pub fn add(plans: &mut Plans) {
    // A fault reaches everything that a replica does, so these all take turns.
    let mut one = Plan::new(|| Box::pin(Fleet::start(1, Vec::new())));
    one.alone(tests![
        ungatings::a_lost_reply_keeps_its_room,
        ungatings::a_dropped_ungating_is_sent_again,
        ungatings::a_slow_ungating_keeps_its_room_from_a_higher_priority,
        healing::a_slow_lease,
        healing::a_deleted_lease,
        healing::dropped_watches,
        healing::every_request_throttled,
        healing::every_write_throttled,
        healing::expired_versions,
        namespace_deletion::completes_and_leaves_no_retry_loop,
    ]);
    let mut two = Plan::new(|| Box::pin(Fleet::start(2, Vec::new())));
    two.alone(tests![
        handover::one_replica_leads_and_both_answer,
        handover::a_call_that_crosses_a_stopping_replicas_close_is_answered,
        handover::releases_resume_at_once,
        handover::a_successor_with_a_stale_view_spends_nothing,
        counts::a_follower_that_may_not_list_still_asks,
        healing::one_stalled_watch,
        healing::a_long_silence,
        healing::an_api_server_restart,
    ]);
    let mut hasty = Plan::new(|| Box::pin(Fleet::start(2, timing(8, 20))));
    hasty.alone(tests![
        deposed::a_frozen_leader_wakes,
        deposed::a_leader_is_cut_off_from_its_lease,
        journal::one_that_cannot_be_read_binds_the_next_leader_but_one,
    ]);
    plans.long.extend([one.into(), two.into(), hasty.into()]);
    plans.short.push(own_cluster!(counts::sixty_racing_creates_make_exactly_ten));
    plans.short.push(own_cluster!(handover::after_a_kill));
    plans.short.push(own_cluster!(handover::a_write_whose_calls_straddle_a_handover_goes_through));
}
