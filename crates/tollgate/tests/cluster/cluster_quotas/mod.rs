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

use anyhow::Result;
use tollgate_sandbox::{KubeVirt, Nodes};

use crate::support::{concurrently, enable_cluster_quotas, start};

#[tokio::test]
async fn namespaces_share_a_limit() -> Result<()> {
    let (sandbox, _tollgate) = start().await?;
    // The garbage collector has to know the quota kinds.
    sandbox.restart_controller_manager()?;
    let kubevirt = KubeVirt::install(&sandbox, &Nodes::register(&sandbox, 1).await?).await?;
    enable_cluster_quotas(&sandbox).await?;

    concurrently!(&sandbox =>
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
    )?;
    charging::every_vm_name_binds(&sandbox, &kubevirt).await
}

/// These change the whole cluster, so they run in turn.
#[tokio::test]
async fn follow_the_switch_and_the_apis_served() -> Result<()> {
    let (sandbox, _tollgate) = start().await?;
    switch::takes_effect_live(&sandbox).await?;
    object_counts::are_refused_off_openshift(&sandbox).await?;
    object_counts::go_to_a_managed_quota_on_openshift(&sandbox).await
}
