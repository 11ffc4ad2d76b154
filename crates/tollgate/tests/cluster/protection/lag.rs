//! A claim is let go only on the word of the API server.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tollgate_testkit::{Fault, Kind, Requests, VmBuilder, holds_for, refusal};

use super::Cluster;
use super::claims::{OURS, set_mode, wait_refused};
use super::table::clone;
use crate::storage::{Tenant, user_of};

/// Many times what it takes to let go of a claim that nothing holds.
const WHILE: Duration = Duration::from_secs(2);

/// Deletes a claim whose holder came while the watch of `resource` was stalled.
async fn unseen<T>(
    cluster: &Cluster,
    team: &Tenant,
    (claim, resource, holder): (&str, &str, &str),
    add_holder: impl Future<Output = Result<T>>,
) -> Result<()> {
    // The first holder is of a kind whose watch goes on.
    let first = if resource == "pods" { Kind::VM } else { Kind::POD };
    if resource == "pods" {
        tokio::try_join!(team.add_claim(claim), team.add_vm(claim, claim))?;
        team.wait_protected(claim).await?;
    } else {
        team.add_protected_claim(claim).await?;
    }
    let stall = cluster.proxy.inject(Requests::watches().of(resource), Fault::Stall);
    add_holder.await?;
    stall.wait_hit().await?;
    team.claims().delete(claim).await?;
    team.own(first).delete(claim).await?;
    holds_for("the claim is kept", WHILE, || team.check_protected(claim)).await.context(holder.to_owned())?;
    stall.ungate();
    team.wait_told(claim, "ClaimInUse", holder).await?;
    team.check_protected(claim).await
}

pub async fn a_holder_that_the_watch_has_not_shown_counts(cluster: &Cluster) -> Result<()> {
    let (team, other) = tokio::try_join!(Tenant::new(&cluster.sandbox, "lag"), Tenant::new(&cluster.sandbox, "far"))?;
    unseen(cluster, &team, ("b", "pods", "pod waiting"), team.create(user_of("waiting", "b").cpu("2"))).await?;
    unseen(cluster, &team, ("c", "virtualmachines", "VirtualMachine vm"), team.add_vm("vm", "c")).await?;
    let vmi = cluster.kubevirt.create_vmi(&team, VmBuilder::named("vmi").disk("d"));
    unseen(cluster, &team, ("d", "virtualmachineinstances", "VirtualMachineInstance vmi"), vmi).await?;
    unseen(cluster, &team, ("e", "datavolumes", "another namespace"), clone(&team, "e", &other)).await
}

pub async fn a_holder_replaced_by_its_namesake_counts(cluster: &Cluster) -> Result<()> {
    let team = Tenant::new(&cluster.sandbox, "namesake").await?;
    tokio::try_join!(team.add_claim("old"), team.add_claim("both"))?;
    team.own(Kind::VM).apply("vm", VmBuilder::named("vm").disk("old").disk("both").vm("Halted")).await?;
    tokio::try_join!(team.postpone("old", "VirtualMachine vm"), team.postpone("both", "VirtualMachine vm"))?;

    // A relist shows only the new VM, under the old name.
    let vms = || Requests::watches().of("virtualmachines");
    let stall = cluster.proxy.inject(vms(), Fault::Stall);
    team.own(Kind::VM).delete("vm").await?;
    team.add_vm("vm", "both").await?;
    cluster.proxy.expire_watches(vms());
    stall.ungate();
    team.claims().wait_gone("old").await?;
    team.check_protected("both").await
}

pub async fn a_delete_that_comes_first_gets_the_finalizer(cluster: &Cluster) -> Result<()> {
    let (team, proxy) = (Tenant::new(&cluster.sandbox, "first").await?, &cluster.proxy);
    tokio::try_join!(team.add_claim("disk"), team.add_claim("unused"))?;
    let stall = proxy.inject(Requests::watches().of("virtualmachines"), Fault::Stall);
    team.add_vm("vm", "disk").await?;

    let failing = proxy.inject(Requests::writes().of("persistentvolumeclaims"), Fault::Drop);
    let status = refusal(team.claims().delete("disk").await)?;
    ensure!(status.message.contains("cannot be postponed"), "{status:?}");
    failing.ungate();
    let claims = team.claims();
    tokio::try_join!(claims.delete("disk"), claims.delete("unused"))?;
    stall.ungate();
    team.wait_told("disk", "ClaimInUse", "VirtualMachine vm").await?;
    claims.wait_gone("unused").await?;
    team.check_protected("disk").await
}

pub async fn a_failed_list_is_tried_again(cluster: &Cluster) -> Result<()> {
    let team = Tenant::new(&cluster.sandbox, "unlisted").await?;
    team.add_claim("disk").await?;
    team.add_vm("vm", "disk").await?;
    team.postpone("disk", "VirtualMachine vm").await?;
    let failing = cluster.proxy.inject(Requests::reads().of("pods"), Fault::Drop);
    team.own(Kind::VM).delete("vm").await?;
    failing.wait_hit().await?;
    holds_for("the claim is kept", WHILE, || team.check_protected("disk")).await?;
    failing.ungate();
    team.claims().wait_gone("disk").await
}

pub async fn a_stale_write_undoes_nothing(cluster: &Cluster) -> Result<()> {
    let team = Tenant::new(&cluster.sandbox, "stale").await?;
    team.add_protected_claim("disk").await?;
    let all = [OURS, "example.com/first", "example.com/second"];
    let set =
        async |finalizers: &[&str]| team.claims().patch("disk", json!({"metadata": {"finalizers": finalizers}})).await;
    set(&all).await?;
    team.claims().delete("disk").await?;
    let late = cluster.proxy.inject(Requests::writes().of("persistentvolumeclaims"), Fault::Hold);
    team.delete_pod("disk").await?;
    late.wait_hit().await?;
    set(&[all[2], all[0]]).await?;
    late.ungate();
    team.wait_finalizers("disk", &[all[2]]).await
}

pub async fn refuse_waits_for_the_watch(cluster: &Cluster) -> Result<()> {
    let (team, proxy) = (Tenant::new(&cluster.sandbox, "hasty").await?, &cluster.proxy);
    set_mode(&cluster.sandbox, "Refuse").await?;
    tokio::try_join!(team.add_claim("known"), team.add_claim("disk"), team.add_vm("old", "known"))?;
    wait_refused(&team.claims(), "known", "VirtualMachine old").await?;

    let stall = proxy.inject(Requests::watches().of("virtualmachines"), Fault::Stall);
    team.add_vm("new", "disk").await?;
    let list = proxy.inject(Requests::reads().of("virtualmachines"), Fault::DelayReply(Duration::ZERO));
    let catch_up = async { list.wait_hit().await.map(|()| stall.ungate()) };
    let claims = team.claims();
    let (deleted, listed) = tokio::join!(claims.delete("disk"), catch_up);
    let status = refusal(deleted)?;
    ensure!(status.message.contains("VirtualMachine new"), "{status:?}");
    listed
}
