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
use tollgate_testkit::{Nodes, own_cluster, tests};

use self::quota as quota_with_cdi;
use crate::Plans;
use crate::fixtures::Cluster;
use crate::support::start;

async fn holding_host_paths(cluster: &Cluster) -> Result<()> {
    host_path::set_policy(cluster, "Hold").await?;
    cluster.wait_settings().await
}

/// In this order, since the first needs a cluster with no nodes.
async fn node_limits_agree_with_the_scheduler() -> Result<()> {
    let (sandbox, _tollgate) = start().await?;
    limits::with_no_nodes_an_autoscaler_may_bring_any(&sandbox).await.context("no nodes")?;
    let nodes = Nodes::register(&sandbox, 3).await?;
    limits::the_largest_limit_decides(&sandbox).await.context("the largest limit")?;
    scheduler::nothing_that_it_would_place_is_held(&sandbox, &nodes).await
}

pub fn add(plans: &mut Plans) {
    plans.plain.shared(tests![
        claims::sound_volumes_take_no_gate,
        claims::a_missing_claim,
        claims::a_claim_that_goes_while_the_pod_waits,
        claims::a_terminating_claim,
        claims::an_ephemeral_name_that_is_taken,
        claims::two_pods_whose_ephemeral_names_collide,
        claims::only_a_controller_owns_an_ephemeral_claim,
        claims::ungating_releases,
        host_path::a_later_binding_gets_an_event,
    ]);
    plans.plain.alone(tests![claims::a_failed_lookup_is_no_pass]);
    // One of these makes a class the default.
    plans.plain.last(tests![
        quota::the_volumes_count_together,
        quota::room_is_freed_by_another_claim,
        quota::a_claim_that_exists_is_not_counted_twice,
        quota::a_template_with_no_class_gets_the_default,
        quota::a_native_quota_counts_too,
    ]);
    // With CDI, Tollgate counts claims itself.
    plans.vms.last(tests![
        quota_with_cdi::the_volumes_count_together,
        quota_with_cdi::room_is_freed_by_another_claim,
        quota_with_cdi::a_claim_that_exists_is_not_counted_twice,
        quota_with_cdi::a_template_with_no_class_gets_the_default,
        quota_with_cdi::a_native_quota_counts_too,
    ]);
    plans.vms.alone(tests![host_path::each_policy_covers_both_kinds_of_volume, vms::a_migration_target_is_never_held]);
    let held = tests![
        vms::a_launcher_waits_for_its_disk,
        host_path::a_binding_at_the_gate_holds,
        host_path::an_absent_volume_holds_and_a_local_one_passes,
        host_path::other_faults_still_only_warn_a_pod_with_a_node,
    ];
    plans.vms.given(|cluster| Box::pin(holding_host_paths(cluster)), held);
    plans.short.push(own_cluster!(node_limits_agree_with_the_scheduler));
}
