//! The queue is fair, and says what is going on.

use super::*;
use crate::support::limited;
use tollgate_testkit::{Named, VmBuilder};

pub async fn the_systems_priorities_count_only_if_listed(cluster: &Cluster) -> Result<()> {
    let (team, quota) = limited(cluster, "classes", &[("pods", "0")]).await?;
    for name in ["first", "second"] {
        team.create(PodBuilder::named(name)).await?;
    }
    team.wait_held(&team.create(PodBuilder::named("critical").priority_class("system-node-critical")).await?).await?;
    quota.set_hard(&[("pods", "1")]).await?;
    team.wait_released("first").await?;

    let listed = json!({"spec": {"queue": {"priorityClasses": ["system-node-critical"]}}});
    cluster.objects(Kind::TOLLGATE_CONFIG).apply("tollgate", listed).await?;
    cluster.wait_settings().await?;
    quota.set_hard(&[("pods", "2")]).await?;
    team.wait_released("critical").await.map(drop)
}

pub async fn owners_are_told_once(sandbox: &Sandbox) -> Result<()> {
    let (team, _) = limited(sandbox, "owners", &[(CPU, "0"), ("requests.cpu/vmi", "0")]).await?;
    let tenants = |kind| team.objects(Identity::Tenant, kind);
    let owners = [
        deploy(&team, Kind::DEPLOYMENT, "web", one_cpu(), json!({"replicas": 3})).await?,
        deploy(&team, STATEFUL_SET, "db", one_cpu(), json!({"replicas": 3, "podManagementPolicy": "Parallel"})).await?,
        deploy(&team, Kind::JOB, "batch", one_cpu(), json!({"parallelism": 3})).await?,
        tenants(Kind::VM).apply("desktop", VmBuilder::named("desktop").vm("Always")).await?,
        tenants(Kind::VMI).apply("bare", VmBuilder::named("bare").vmi()).await?,
    ];
    for owner in &owners {
        team.wait_event(owner, " waits: exceeded quota: quota").await?;
    }
    for owner in &owners {
        let mut events = team.events(owner).await?;
        events.retain(|event| event.reason.as_deref() == Some("QuotaExceeded"));
        let [event] = &events[..] else { anyhow::bail!("{} has {events:?}", owner.object_name()) };
        let about = json!(event.involved_object);
        ensure!(about["uid"] == owner["metadata"]["uid"] && about["kind"] == owner["kind"], "{event:?}");
        ensure!(event.type_.as_deref() == Some("Warning"), "{event:?}");
    }
    Ok(())
}

pub async fn a_holder_that_fits_no_node_is_named(cluster: &Cluster) -> Result<()> {
    let (team, _) = limited(cluster, "unfit", &[(CPU, "1")]).await?;
    team.create(PodBuilder::named("picky").cpu("1").spec(json!({"nodeSelector": {"zone": "nowhere"}}))).await?;
    queue_up(&team).await?;
    team.wait_event("backlog", "pod picky holds room and has been unschedulable for").await?;
    let (status, explained) = (ask(cluster, &team, "status").await?, ask(cluster, &team, "explain pod/backlog").await?);
    ensure!(status.contains("fit no node POD QUOTA UNSCHEDULABLE HOLDS picky arq/quota"), "{status}");
    ensure!(
        explained.contains("kubectl delete pod/picky") && explained.contains("has been unschedulable for"),
        "{explained}"
    );
    let labels = [("namespace", team.name()), ("resourcequota", "quota")];
    ensure!(cluster.tollgate.metrics().await?.get("tollgate_quota_unschedulable_seconds", &labels).is_some());
    Ok(())
}

pub async fn another_controllers_gate_is_named(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.namespace("gates", &[]).await?;
    team.create(PodBuilder::named("before").gate("example.com/approval")).await?;
    team.set_label(tollgate_testkit::GATING_LABEL, Some("true")).await?;
    team.wait_gating().await?;
    team.create(PodBuilder::named("after").gate("example.com/approval")).await?;
    for pod in ["before", "after"] {
        let explained = ask(sandbox, &team, &format!("explain pod/{pod}")).await?;
        ensure!(explained.contains("scheduling gate") && explained.contains(": example.com/approval"), "{explained}");
    }
    Ok(())
}

pub async fn a_pod_on_a_lost_node_holds_room_for_one_grace_period(sandbox: &Sandbox) -> Result<()> {
    let (team, _) = limited(sandbox, "lost", &[(CPU, "1")]).await?;
    // No actor looks after a pod on this node.
    let lost = PodBuilder::named("lost").cpu("1").node_name(tollgate_testkit::RealNode::NAME);
    team.create(lost.spec(json!({"terminationGracePeriodSeconds": 20}))).await?;
    queue_up(&team).await?;
    team.objects(Identity::Tenant, Kind::POD).delete("lost").await?;
    // Its patience is for one grace period, and not for two.
    let released = json!(team.wait_released("backlog").await?.metadata);
    let deadline = json!(team.pod("lost").await?.metadata)["deletionTimestamp"].take();
    ensure!(
        released["annotations"]["tollgate.dev/released-at"].as_str() >= deadline.as_str(),
        "{released} is before {deadline}"
    );
    Ok(())
}
