//! Running work keeps its room.

use super::*;
use crate::support::limited;
use futures::{StreamExt, TryStreamExt};
use kube::api::EvictParams;
use tollgate_testkit::{Named, PATIENCE, VmBuilder, wait_for};

/// Waits until this pod has been replaced by one that runs.
async fn replaced(team: &Namespace, app: &str, old: &Pod, (running, waiting): (usize, usize)) -> Result<Vec<Pod>> {
    eventually(&format!("{} to be replaced", old.object_name()), || async {
        let pods = expect(team, app, running, waiting).await?;
        ensure!(pods.iter().all(|pod| pod.metadata.uid != old.metadata.uid), "it still runs");
        Ok(pods)
    })
    .await
}

pub async fn a_vm_restarts_in_its_room_until_it_is_halted(cluster: &Cluster) -> Result<()> {
    let (team, quota) = limited(cluster, "restart", &[("requests.cpu/vmi", "8")]).await?;
    quota.patch(json!({"metadata": {"annotations": {"tollgate.dev/order": "Strict"}}})).await?;
    let vms = team.objects(Identity::Tenant, Kind::VM);
    let vm = |name, cores| VmBuilder::named(name).cores(cores).metadata(json!({"labels": {"app": name}})).vm("Always");
    vms.apply("prod", vm("prod", 8)).await?;
    let before = expect(&team, "prod", 1, 0).await?;
    vms.apply("dev", vm("dev", 4)).await?;
    expect(&team, "dev", 0, 1).await?;

    team.objects(Identity::Tenant, Kind::VMI).delete("prod").await?;
    replaced(&team, "prod", &before[0], (1, 0)).await?;
    expect(&team, "dev", 0, 1).await?;
    vms.patch("prod", json!({"spec": {"runStrategy": "Halted"}})).await?;
    expect(&team, "dev", 1, 0).await.map(drop)
}

async fn roll_out(team: &Namespace, replicas: usize) -> Result<()> {
    let deployments = team.objects(Identity::Tenant, Kind::DEPLOYMENT);
    let edit = json!({"spec": {"template": {"metadata": {"annotations": {"release": "2"}}}}});
    let generation = deployments.patch("web", edit).await?["metadata"]["generation"].take();
    wait_for("the rollout to end", 2 * PATIENCE, || async {
        let status = deployments.get("web").await?["status"].take();
        let is_done =
            ["replicas", "updatedReplicas", "availableReplicas"].iter().all(|field| status[field] == replicas);
        ensure!(status["observedGeneration"] == generation && is_done, "{status}");
        Ok(())
    })
    .await
}

pub async fn a_rollout_at_a_full_quota_ends_with_all_its_replicas(sandbox: &Sandbox) -> Result<()> {
    let (team, _) = limited(sandbox, "rollout", &[(CPU, "4")]).await?;
    deploy(&team, Kind::DEPLOYMENT, "web", one_cpu(), json!({"replicas": 4})).await?;
    expect(&team, "web", 4, 0).await?;
    deploy(&team, Kind::JOB, "batch", one_cpu(), json!({"parallelism": 4, "completions": 4})).await?;
    expect(&team, "batch", 0, 4).await?;
    roll_out(&team, 4).await?;
    expect(&team, "batch", 0, 4).await?;

    team.objects(Identity::Tenant, Kind::DEPLOYMENT).patch("web", json!({"spec": {"replicas": 3}})).await?;
    expect(&team, "batch", 1, 3).await?;
    team.objects(Identity::Tenant, Kind::DEPLOYMENT).delete("web").await?;
    expect(&team, "batch", 4, 0).await.map(drop)
}

pub async fn each_kind_of_owner_gets_its_evicted_pod_back(sandbox: &Sandbox) -> Result<()> {
    let check = async |kind: Kind, pod: PodBuilder, spec: Value, waiting: usize| {
        let (team, _) = limited(sandbox, "drain", &[(CPU, "1")]).await?;
        deploy(&team, kind, "app", pod, spec).await?;
        let [old] = &expect(&team, "app", 1, waiting).await?[..] else { unreachable!() };
        queue_up(&team).await?;
        team.pods(Identity::Admin).evict(old.object_name(), &EvictParams::default()).await?;
        let [new] = &replaced(&team, "app", old, (1, waiting)).await?[..] else { unreachable!() };
        // A sibling that was waiting has not taken its place.
        let seat = |pod: &Pod| (json!(pod.spec)["hostname"].take(), json!(pod.spec)["affinity"].take());
        ensure!(seat(new) == seat(old) && team.is_gated("backlog").await?, "{kind:?} has lost its room");
        Ok(())
    };
    let apps = |kind, plural| Kind::new("apps/v1", kind, plural);
    tokio::try_join!(
        check(Kind::DEPLOYMENT, one_cpu(), json!({}), 0),
        check(Kind::DEPLOYMENT, one_cpu().node_name("node-1"), json!({}), 0),
        check(apps("ReplicaSet", "replicasets"), one_cpu(), json!({}), 0),
        check(apps("DaemonSet", "daemonsets"), one_cpu(), json!({}), 1),
        check(STATEFUL_SET, one_cpu(), json!({"replicas": 2, "podManagementPolicy": "Parallel"}), 1),
    )
    .map(drop)
}

pub async fn a_jobs_retry_has_its_room_and_a_success_frees_it(cluster: &Cluster) -> Result<()> {
    let (team, quota) = limited(cluster, "retry", &[(CPU, "1")]).await?;
    deploy(&team, Kind::JOB, "job", one_cpu(), json!({"completions": 2})).await?;
    let first = expect(&team, "job", 1, 0).await?;
    queue_up(&team).await?;
    cluster.nodes.fail(&first[0]).await?;
    wait_kept(&quota, Some("1")).await?;
    cluster.nodes.finish(&expect(&team, "job", 1, 0).await?[0]).await?;
    team.wait_released("backlog").await.map(drop)
}

/// A pod of 2 CPUs fills the quota, `backlog` waits, and the pod goes. Returns its owner.
async fn vacate(team: &Namespace) -> Result<Value> {
    let owner = deploy(team, UNATTENDED, "app", one_cpu(), json!({})).await?;
    team.wait_released(&team.create_gated(PodBuilder::named("old").cpu("2").owner(&owner)).await?).await?;
    queue_up(team).await?;
    team.delete_pod("old").await.map(|()| owner)
}

pub async fn it_shows_and_neither_a_forgery_nor_a_lowered_limit_gets_it(cluster: &Cluster) -> Result<()> {
    let team = cluster.team("shows", 2).await?;
    let quota = team.quota(&[(CPU, "2")]).await?;
    let owner = vacate(&team[0]).await?;
    let kept = wait_kept(&quota, Some("2")).await?["keptFor"][0].take();
    ensure!(kept["workload"] == "replicationcontroller/app" && kept["namespace"] == team[0].name(), "{kept}");
    let until = kept["until"].as_str().unwrap_or_default();
    eventually("the commands and the metrics to show it", || async {
        let (status, explained) =
            (ask(cluster, &team[0], "status").await?, ask(cluster, &team[0], "explain pod/backlog").await?);
        ensure!(status.contains("0 + 2 kept") && status.contains(until), "{status}");
        ensure!(explained.contains(&format!("is kept for replicationcontroller/app until {until}")), "{explained}");
        let neighbours = ask(cluster, &team[1], "status -o json").await?;
        ensure!(neighbours.contains("kept") && !neighbours.contains("replicationcontroller/app"), "{neighbours}");
        let labels = [("resourcequota", team.name()), ("resource", CPU), ("unit", "core")];
        ensure!(cluster.tollgate.metrics().await?.get("tollgate_quota_kept", &labels) == Some(2.0), "no metric");
        Ok(())
    })
    .await?;

    // The namesake keeps the garbage collector from removing the forgery.
    let namesake = deploy(&team[1], UNATTENDED, "app", one_cpu(), json!({})).await?;
    team[1].wait_held(&team[1].create(PodBuilder::named("forged").cpu("2").owner(&namesake)).await?).await?;
    quota.set_hard(&[(CPU, "1")]).await?;
    wait_kept(&quota, Some("1")).await?;
    team[0].create(PodBuilder::named("new").cpu("2").owner(&owner)).await?;
    team.expect_released(&[]).await
}

pub async fn it_outlasts_a_restart_but_not_its_time(cluster: &Cluster) -> Result<()> {
    let (team, quota) = limited(cluster, "outlasts", &[(CPU, "2")]).await?;
    let owner = vacate(&team).await?;
    wait_kept(&quota, Some("2")).await?;
    cluster.tollgate.stop().await?;
    cluster.tollgate.restart().await?;
    team.wait_gating().await?;
    team.wait_released(&team.create(PodBuilder::named("new").cpu("2").owner(&owner)).await?).await?;
    ensure!(team.is_gated("backlog").await?, "the backlog has got the room");

    let configs = cluster.objects(Kind::TOLLGATE_CONFIG);
    let keep_for =
        async |time: &str| configs.apply("tollgate", json!({"spec": {"queue": {"keepRoomFor": time}}})).await;
    ensure!(keep_for("soon").await.is_err_and(|error| format!("{error:#}").contains("spec.queue.keepRoomFor")));
    team.delete_pod("new").await?;
    wait_kept(&quota, Some("2")).await?;
    keep_for("1s").await?;
    team.wait_released("backlog").await?;
    wait_kept(&quota, None).await.map(drop)
}

pub async fn a_backlog_of_1000_gets_nothing_from_100_restarts_and_a_rollout(sandbox: &Sandbox) -> Result<()> {
    let (team, _) = limited(sandbox, "large", &[(CPU, "10")]).await?;
    deploy(&team, Kind::DEPLOYMENT, "web", one_cpu(), json!({"replicas": 10})).await?;
    let mut running = expect(&team, "web", 10, 0).await?;
    let creates = futures::stream::iter(0..1000)
        .map(|_| team.create(PodBuilder::generated("batch-").cpu("1").label("app", "batch")));
    creates.buffer_unordered(8).try_collect::<Vec<_>>().await?;
    for restart in 0..100 {
        let old = &running[restart % 10];
        team.objects(Identity::Tenant, Kind::POD).delete(old.object_name()).await?;
        running = replaced(&team, "web", old, (10, 0)).await?;
    }
    roll_out(&team, 10).await?;
    expect(&team, "batch", 0, 1000).await.map(drop)
}
