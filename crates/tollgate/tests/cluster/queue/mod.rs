//! The order in which waiting pods start.

mod order;
mod strict;

use anyhow::Result;
use serde_json::json;
use tollgate_sandbox::{Kind, KubeVirt, Nodes};

use crate::support::{concurrently, enable_cluster_quotas, start};

const HIGH: &str = "high";
const LOW: &str = "low";

#[tokio::test]
async fn pods_start_in_order() -> Result<()> {
    let (sandbox, tollgate) = start().await?;
    let kubevirt = KubeVirt::install(&sandbox, &Nodes::register(&sandbox, 2).await?).await?;
    for (class, value) in [(HIGH, 1000), (LOW, -1000)] {
        sandbox.objects(Kind::PRIORITY_CLASS).apply(class, json!({"value": value})).await?;
    }
    enable_cluster_quotas(&sandbox).await?;

    concurrently!(&sandbox =>
        order::by_priority_then_age_across_namespaces,
        order::room_for_two_goes_to_the_first_two_of_14,
        order::a_small_pod_passes_by_default,
        strict::a_large_pod_does_not_starve,
        strict::a_higher_priority_goes_first,
        strict::the_order_changes_live,
        strict::a_pod_that_could_never_fit_blocks_nobody,
        strict::a_pod_at_another_gate_blocks_nobody,
        strict::a_deleted_head_unblocks_the_rest,
    )?;
    strict::a_migration_passes(&sandbox, &kubevirt).await?;
    order::survives_a_restart(&sandbox, &tollgate).await
}
