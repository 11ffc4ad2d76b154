//! What many Terminating claims cost.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;
use serde_json::json;
use tollgate_testkit::{Identity, Kind, PATIENCE, Requests, VmBuilder, holds_for, usage, wait_for};

use super::Cluster;
use super::claims::{NATIVE, OURS, has};
use crate::storage::{NODE, Tenant, user_of};

/// Longer than a watch stays open.
const IDLE: Duration = Duration::from_secs(12);

async fn for_each<T>(names: &[String], action: impl AsyncFn(&str) -> Result<T>) -> Result<()> {
    stream::iter(names).map(|name| action(name)).buffer_unordered(8).try_for_each(|_| async { Ok(()) }).await
}

pub async fn terminating_claims_cost_one_list_and_then_nothing(cluster: &Cluster, count: usize) -> Result<()> {
    let (team, proxy) = (Tenant::new(&cluster.sandbox, "many").await?, &cluster.proxy);
    let patience = PATIENCE + Duration::from_millis(200) * u32::try_from(count)?;
    let names: Vec<_> = (0..count).map(|index| format!("disk-{index}")).collect();
    for_each(&names, async |name| team.add_claim(name).await).await?;
    let vm = names.iter().fold(VmBuilder::named("vm"), |vm, name| vm.disk(name));
    team.own(Kind::VM).apply("vm", vm.vm("Halted")).await?;
    team.add_claim("mounted").await?;
    team.create(user_of("app", "mounted").node_name(NODE)).await?;
    team.postpone("mounted", "pod app").await?;
    for_each(&names, async |name| team.wait_protected(name).await).await?;
    team.postpone(&names[0], "VirtualMachine vm").await?;

    let lists_of_pods = || proxy.seen(Requests::reads().of("pods")).len();
    proxy.clear_log();
    for_each(&names, async |name| team.claims().delete(name).await).await?;
    wait_for("each claim to be explained, and to wait for us alone", patience, || async {
        let events =
            team.api::<Event>(Identity::Admin).list(&ListParams::default().fields("reason=ClaimInUse")).await?;
        let told: HashSet<_> = events.iter().map(|event| &event.involved_object.name).collect();
        ensure!(told.len() == count + 1, "{} have an event", told.len());
        let claims = team.claims().list().await?;
        let waiting = claims.iter().filter(|claim| has(claim, OURS) && !has(claim, NATIVE)).count();
        ensure!(waiting == count, "{waiting} do");
        Ok(())
    })
    .await?;
    ensure!(lists_of_pods() == 0, "claims known to be in use cost {} lists", lists_of_pods());

    stays_idle(cluster, &team).await?;

    proxy.clear_log();
    team.own(Kind::VM).delete("vm").await?;
    wait_for("the claims to go", patience, || async {
        let left = team.claims().list().await?.len() - 1;
        ensure!(left == 0, "{left} are left");
        Ok(())
    })
    .await?;
    let writes = proxy.seen(Requests::writes().of("persistentvolumeclaims")).len();
    ensure!((lists_of_pods(), writes) == (1, count), "{} lists of pods and {writes} writes", lists_of_pods());
    Ok(())
}

async fn stays_idle(cluster: &Cluster, team: &Tenant) -> Result<()> {
    let (proxy, tollgate) = (&cluster.proxy, &cluster.tollgate);
    proxy.clear_log();
    let before = usage::cpu_millis(tollgate.pid());
    // None of these changes a holder.
    let note = json!({"metadata": {"annotations": {"note": "edited"}}});
    for (kind, name) in [(Kind::VM, "vm"), (Kind::POD, "app"), (Kind::CLAIM, "disk-0")] {
        team.own(kind).patch(name, note.clone()).await?;
    }
    cluster.nodes.run(&team.pod("app").await?).await?;
    holds_for("nothing is written or listed", IDLE, || async {
        let mut work = proxy.seen(Requests::writes().except("leases").except("usagerecords"));
        work.extend(proxy.seen(Requests::reads().of("pods")));
        ensure!(work.is_empty(), "{work:?}");
        Ok(())
    })
    .await?;
    if let Some((before, after)) = before.zip(usage::cpu_millis(tollgate.pid())) {
        ensure!(after - before < IDLE.as_secs_f64() * 50.0, "it used {} ms of CPU", after - before);
    }
    Ok(())
}
