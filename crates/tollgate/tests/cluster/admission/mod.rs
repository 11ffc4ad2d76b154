//! Admission with no gate: what fits, what cannot wait, and who may reserve.

mod calls;
mod failures;
mod fitting;
mod forgery;
mod immediate;
mod mutation;
mod overload;
mod replicas;
mod stale;
mod tenant;

use anyhow::Result;
use tollgate_sandbox::{Checkpoint, Nodes, Sandbox, SandboxOptions, Tollgate, TollgateOptions};

use crate::support::{BINARY, concurrently};

/// One Tollgate and a node, with no scheduler to touch the pods.
struct Cluster {
    tollgate: Tollgate,
    nodes: Nodes,
    between_calls: Checkpoint,
    before_storage: Checkpoint,
    sandbox: Sandbox,
}

async fn sandbox() -> Result<Sandbox> {
    crate::support::sandbox_with(SandboxOptions { no_scheduler: true, ..SandboxOptions::default() }).await
}

impl Cluster {
    async fn start() -> Result<Self> {
        let sandbox = sandbox().await?;
        Ok(Self {
            tollgate: Tollgate::start(&sandbox, BINARY, TollgateOptions::default()).await?,
            nodes: Nodes::register(&sandbox, 1).await?,
            between_calls: Checkpoint::between_calls(&sandbox).await?,
            before_storage: Checkpoint::before_storage(&sandbox).await?,
            sandbox,
        })
    }
}

#[tokio::test]
async fn what_fits_passes_and_the_rest_waits_or_is_refused() -> Result<()> {
    let cluster = Cluster::start().await?;
    // These mostly wait for a failed create's room, so the others take their turns meanwhile.
    let slow = async {
        concurrently!(&cluster =>
            failures::a_failed_create_frees_its_room,
            failures::failing_creates_do_not_starve_a_waiting_pod,
            failures::failing_creates_that_cannot_wait_do_not_starve_it_either,
        )
    };
    let quick = async {
        let patient = concurrently!(&cluster =>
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
        );
        let immediate = concurrently!(&cluster =>
            immediate::a_pod_with_a_node_may_use_the_last_of_a_quota,
            immediate::racing_pods_with_a_node_fill_the_quota_exactly,
            immediate::of_two_racing_resizes_one_wins,
            immediate::a_shrink_frees_room_once_it_has_taken_effect,
            immediate::an_update_into_a_scope_must_fit_it,
            forgery::a_forged_review_reserves_nothing,
            forgery::a_forged_review_gets_no_proof,
        );
        patient.and(immediate)
    };
    let (slow, quick) = tokio::join!(slow, quick);
    quick.and(slow)
}

/// In turn, since they read the whole process's counters and memory.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_webhooks_are_called_sparingly_and_bear_overload() -> Result<()> {
    let cluster = Cluster::start().await?;
    calls::only_what_can_cost_more_reaches_a_webhook(&cluster).await?;
    overload::a_burst_of_ten_times_what_fits_starts_exactly_the_limit(&cluster).await?;
    overload::a_flood_delays_no_answer_past_its_timeout_and_memory_stays_bounded(&cluster).await
}
