//! A pod whose volumes cannot work waits at the gate.

mod claims;
mod classes;
mod host_path;
mod limits;
mod quota;
mod scheduler;
mod verdicts;
mod vms;

use anyhow::{Context, Result};
use tollgate_sandbox::{Cdi, FaultProxy, KubeVirt, Nodes, Sandbox, Tollgate, TollgateOptions};

use crate::support::{BINARY, concurrently, start};

async fn storage_quota(sandbox: &Sandbox) -> Result<()> {
    concurrently!(sandbox =>
        quota::the_volumes_count_together,
        quota::room_is_freed_by_another_claim,
        quota::a_claim_that_exists_is_not_counted_twice,
        quota::a_template_with_no_class_gets_the_default,
        quota::a_native_quota_counts_too,
    )
}

#[tokio::test]
async fn each_check_holds_until_its_cause_goes() -> Result<()> {
    let sandbox = crate::support::sandbox().await?;
    let nodes = Nodes::register(&sandbox, 2).await?;
    let proxy = FaultProxy::start(&sandbox).await?;
    let options = TollgateOptions { api_server_url: Some(proxy.url()), ..Default::default() };
    let _tollgate = Tollgate::start(&sandbox, BINARY, options).await?;
    concurrently!(&sandbox =>
        claims::sound_volumes_take_no_gate,
        claims::a_missing_claim,
        claims::a_claim_that_goes_while_the_pod_waits,
        claims::a_terminating_claim,
        claims::an_ephemeral_name_that_is_taken,
        claims::two_pods_whose_ephemeral_names_collide,
        claims::only_a_controller_owns_an_ephemeral_claim,
        claims::ungating_releases,
        host_path::a_later_binding_gets_an_event,
    )?;
    storage_quota(&sandbox).await.context("without CDI")?;
    claims::a_failed_lookup_is_no_pass(&sandbox, &proxy).await.context("a failed lookup")?;
    let (kubevirt, _cdi) = tokio::try_join!(KubeVirt::install(&sandbox, &nodes), Cdi::install(&sandbox, &nodes))?;
    host_path::each_policy_covers_both_kinds_of_volume(&sandbox).await.context("hostPath")?;
    vms::a_launcher_waits_for_its_disk(&sandbox, &kubevirt).await.context("a launcher")?;
    vms::a_migration_target_is_never_held(&sandbox, &kubevirt).await.context("a migration")?;
    concurrently!(&sandbox =>
        host_path::a_binding_at_the_gate_holds,
        host_path::an_absent_volume_holds_and_a_local_one_passes,
        host_path::other_faults_still_only_warn_a_pod_with_a_node,
    )?;
    // Tollgate now counts claims itself.
    storage_quota(&sandbox).await.context("with CDI")
}

#[tokio::test]
async fn node_limits_agree_with_the_scheduler() -> Result<()> {
    let (sandbox, _tollgate) = start().await?;
    limits::with_no_nodes_an_autoscaler_may_bring_any(&sandbox).await.context("no nodes")?;
    let nodes = Nodes::register(&sandbox, 3).await?;
    limits::the_largest_limit_decides(&sandbox).await.context("the largest limit")?;
    scheduler::nothing_that_it_would_place_is_held(&sandbox, &nodes).await
}
