//! Admission with no gate: what fits, what cannot wait, and who may reserve.

mod calls;
mod failures;
mod fitting;
pub mod forgery;
mod immediate;
mod mutation;
mod overload;
mod protobuf;
mod replicas;
mod stale;
mod tenant;

use std::ops::Deref;

use anyhow::Result;
use tollgate_testkit::harness::{Fixture, Plan};
use tollgate_testkit::{Checkpoint, tests};

use crate::Plans;
use crate::fixtures::{Options, Plain};
use crate::support::timing;

/// A write that Tollgate has let in is given up after this many seconds. No test keeps one back for as long.
const WRITE_SECONDS: u8 = 15;

pub struct Cluster {
    between_calls: Checkpoint,
    before_storage: Checkpoint,
    plain: Plain,
}

impl Cluster {
    pub async fn start() -> Result<Self> {
        let plain = Plain::start(Options {
            no_scheduler: true,
            args: timing(15, WRITE_SECONDS),
            binary: None,
            ..Options::default()
        })
        .await?;
        let (between_calls, before_storage) =
            tokio::try_join!(Checkpoint::between_calls(&plain), Checkpoint::before_storage(&plain))?;
        Ok(Self { between_calls, before_storage, plain })
    }
}

impl Deref for Cluster {
    type Target = Plain;

    fn deref(&self) -> &Plain {
        &self.plain
    }
}

impl Fixture for Cluster {
    async fn restore(&self) -> Result<()> {
        self.plain.restore().await
    }
}

pub fn add(plans: &mut Plans) {
    plans.admission.alone(tests![
        calls::only_what_can_cost_more_reaches_a_webhook,
        overload::a_flood_delays_no_answer_past_its_timeout_and_memory_stays_bounded,
        overload::idle_connections_shut_out_neither_the_api_server_nor_the_kubelet,
        overload::a_burst_of_ten_times_what_fits_starts_exactly_the_limit,
        stale::room_is_reserved_until_the_watch_confirms_it,
        stale::a_namespace_not_yet_seen_as_gated_takes_the_gate,
        stale::ungating_waits_for_a_live_read,
    ]);
    plans.admission.shared(tests![
        protobuf::a_view_reads_the_same_from_it_as_from_json,
        failures::a_failed_create_frees_its_room,
        failures::failing_creates_do_not_starve_a_waiting_pod,
        failures::failing_creates_that_cannot_wait_do_not_starve_it_either,
        fitting::a_pod_that_fits_is_written_once_and_unchanged,
        fitting::a_pod_that_would_jump_the_queue_takes_the_gate,
        fitting::room_is_kept_between_the_two_calls,
        fitting::room_is_kept_until_the_pod_is_stored,
        fitting::a_dry_run_gets_the_real_answer_and_reserves_nothing,
        failures::duplicates_share_the_largest_charge,
        failures::a_duplicate_does_not_slip_in_when_its_namesake_goes,
        mutation::a_sidecar_added_later_is_priced,
        mutation::a_gate_added_later_brings_ours,
        mutation::growth_after_reinvocation_is_retryable_and_counted,
        immediate::a_pod_with_a_node_may_use_the_last_of_a_quota,
        immediate::racing_pods_with_a_node_fill_the_quota_exactly,
        immediate::of_two_racing_resizes_one_wins,
        immediate::a_shrink_frees_room_once_it_has_taken_effect,
        immediate::an_update_into_a_scope_must_fit_it,
        forgery::a_forged_review_reserves_nothing,
        forgery::a_forged_review_gets_no_proof,
    ]);

    let mut pair = Plan::new(|| Box::pin(replicas::Pair::start()));
    pair.last(tests![
        replicas::a_follower_reserves_at_the_leader,
        replicas::questions_that_go_together_each_get_their_own_answer,
        replicas::a_follower_gates_while_the_leader_does_not_answer,
        replicas::open_reservations_outlive_the_leader,
        replicas::an_outage_gives_no_secret_away,
    ]);
    plans.short.push(pair.into());
}
