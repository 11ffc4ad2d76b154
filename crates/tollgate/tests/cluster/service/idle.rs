//! An idle Tollgate writes nothing but its lease, once it has recorded the last change of usage.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{Identity, Kind, PodBuilder, Requests, VmBuilder, holds_for};

use crate::fixtures::Cluster;
use crate::support::limited;

/// Longer than a watch stays open.
const PERIOD: Duration = Duration::from_secs(12);

pub async fn an_idle_tollgate_writes_only_its_lease(cluster: &Cluster) -> Result<()> {
    let (sandbox, kubevirt, proxy) = (&cluster.sandbox, &cluster.kubevirt, &cluster.proxy);
    // The API server respells these amounts in the managed quota, which must not look like an edit.
    let hard = [
        ("cpu", "1.0"),
        ("cpu/vmi", "2"),
        ("cpu/vm", "1"),
        ("requests.storage", "1.1Gi"),
        ("services", "0.9999"),
        ("configmaps", "1000"),
    ];
    let (team, quota) = limited(sandbox, "team", &hard).await?;
    kubevirt.start(&team, VmBuilder::named("vm")).await?;
    team.wait_released(&team.create(PodBuilder::named("running").cpu("1")).await?).await?;
    team.wait_held(&team.create(PodBuilder::named("waiting").cpu("1")).await?).await?;
    team.objects(Identity::Tenant, Kind::CONFIG_MAP).apply("counted", json!({})).await?;
    quota.wait_used(&[("cpu", "1"), ("cpu/vmi", "1"), ("configmaps", "1")]).await?;

    crate::usage::wait_recorded(sandbox).await?;
    proxy.clear_log();
    // Listing everything again changes nothing either.
    assert!(proxy.expire_watches(Requests::watches()) > 0);
    holds_for("only the lease is written", PERIOD, || async {
        let writes = proxy.seen(Requests::writes().except("leases").except("usagerecords"));
        ensure!(writes.is_empty(), "{writes:?}");
        Ok(())
    })
    .await?;
    assert!(!proxy.seen(Requests::writes().of("leases")).is_empty());
    Ok(())
}
