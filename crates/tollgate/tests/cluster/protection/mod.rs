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

use anyhow::{Context, Result};
use tollgate_sandbox::Nodes;

use self::claims::set_mode;
use self::deadlocks::Mode;
use crate::platform::Cluster;
use crate::support::{concurrently, on_the_heap, start};

#[tokio::test]
async fn holders_keep_claims_and_block_no_clean_up() -> Result<()> {
    let cluster = Cluster::start(Default::default(), 1).await?;
    cluster.sandbox.restart_controller_manager()?;
    on_the_heap(|| holders::each_holder_counts_in_each_mode(&cluster)).await?;
    set_mode(&cluster.sandbox, "Refuse").await?;
    deadlocks::refuse_leaves_no_other_way_to_delete(&cluster).await.context("other ways to delete")?;
    for mode in [Mode::Refuse, Mode::Postpone] {
        set_mode(&cluster.sandbox, &format!("{mode:?}")).await?;
        concurrently!((&cluster, mode) =>
            deadlocks::a_vm_takes_its_disks_along,
            deadlocks::a_clone_that_has_not_begun_does_not_hang_a_vms_delete,
            deadlocks::a_deleted_vm_holds_until_its_guest_stops,
            deadlocks::a_namespace_goes_with_all_that_is_held,
            deadlocks::a_clone_into_a_terminating_namespace_holds_nothing,
            deadlocks::cdi_and_kubevirt_delete_what_they_like,
            deadlocks::a_restore_replaces_a_claim_whose_delete_was_postponed,
            deadlocks::temporary_claims_are_never_held,
            deadlocks::an_import_can_be_cancelled,
            deadlocks::a_pod_takes_its_ephemeral_claim_along,
        )
        .with_context(|| format!("{mode:?}"))?;
    }
    deadlocks::without_its_crd_a_vm_holds_nothing(&cluster).await.context("without KubeVirt")
}

#[tokio::test]
async fn deletes_are_postponed_without_kubevirt_or_cdi() -> Result<()> {
    let (sandbox, tollgate) = start().await?;
    let nodes = Nodes::register(&sandbox, 1).await?;
    postponed::metrics_count_postponed_claims(&sandbox, &tollgate).await.context("metrics")?;
    concurrently!(&sandbox =>
        postponed::by_default_only_a_claim_that_needs_it_has_the_finalizer,
        postponed::ungating_removes_the_finalizer_from_claims_that_are_not_deleted,
        postponed::only_our_finalizer_is_removed,
        postponed::kubernetes_still_protects_claims_and_volumes,
        postponed::the_event_follows_the_holders,
        postponed::a_later_pod_waits_and_holds_nothing,
        postponed::a_pod_that_leaves_the_gate_lets_go,
    )?;
    concurrently!((&sandbox, &nodes) => stateful::a_running_replica, stateful::a_waiting_replica)?;
    set_mode(&sandbox, "Warn").await?;
    stateful::a_replica_that_loses_its_claim(&sandbox, &nodes).await.context("a lost claim")?;
    postponed::a_successor_derives_the_holders_anew(&sandbox, &tollgate).await.context("a restart")?;
    postponed::refusing_fails_open(&sandbox, &tollgate).await.context("an outage")
}

#[tokio::test]
async fn letting_go_is_checked_live_and_in_batches() -> Result<()> {
    let cluster = Cluster::start(Default::default(), 1).await?;
    scale::terminating_claims_cost_one_list_and_then_nothing(&cluster, 50).await.context("many claims")?;
    lag::a_holder_that_the_watch_has_not_shown_counts(&cluster).await.context("a lagging watch")?;
    lag::a_holder_replaced_by_its_namesake_counts(&cluster).await.context("a namesake")?;
    lag::a_delete_that_comes_first_gets_the_finalizer(&cluster).await.context("a delete that comes first")?;
    lag::a_failed_list_is_tried_again(&cluster).await.context("a failed list")?;
    lag::a_stale_write_undoes_nothing(&cluster).await.context("a stale write")?;
    lag::refuse_waits_for_the_watch(&cluster).await.context("a hasty delete")
}

#[tokio::test]
async fn a_deleted_disk_is_kept_and_can_be_rescued() -> Result<()> {
    let cluster = Cluster::start(Default::default(), 1).await?;
    cluster.sandbox.restart_controller_manager()?;
    concurrently!(&cluster =>
        rescue::of_a_deleted_claim,
        rescue::of_a_deleted_data_volume,
        rescue::of_a_kept_volume_whose_name_cdi_has_taken,
        rescue::is_refused_beside_a_blank_state_claim,
        rescue::is_refused_while_a_pod_uses_the_claim,
        rescue::goes_on_after_a_kill_at_any_write,
    )?;
    rescue::no_change_of_mode_or_gating_completes_a_delete(&cluster).await
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn a_thousand_terminating_claims() -> Result<()> {
    let cluster = Cluster::start(Default::default(), 1).await?;
    scale::terminating_claims_cost_one_list_and_then_nothing(&cluster, 1000).await
}
