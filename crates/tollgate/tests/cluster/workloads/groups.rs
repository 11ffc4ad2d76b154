//! Groups start whole.

use super::*;
use crate::fixtures::HIGH;
use crate::support::limited;
use tollgate_testkit::{Fault, Named, Registration, Requests, Verdict, VmBuilder, Webhook};

const GROUP: &str = "tollgate.dev/group";

fn member(name: &str, size: &str) -> PodBuilder {
    PodBuilder::named(name).cpu("1").label("app", "crew").annotation(GROUP, "crew").annotation(SIZE, size)
}

pub async fn of_two_jobs_one_starts_whole_and_its_last_pods_go_singly(cluster: &Cluster) -> Result<()> {
    let (team, quota) = limited(cluster, "jobs", &[(CPU, "6")]).await?;
    let job = |name| {
        deploy(&team, Kind::JOB, name, one_cpu().annotation(SIZE, "4"), json!({"parallelism": 4, "completions": 6}))
    };
    tokio::try_join!(job("a"), job("b"))?;
    quota.wait_used(&[(CPU, "4")]).await?;
    let (first, second) = if team.released().await?[0].starts_with("a-") { ("a", "b") } else { ("b", "a") };
    let running = expect(&team, first, 4, 0).await?;
    expect(&team, second, 0, 4).await?;
    team.wait_event(second, &format!("the 4 pods of job/{second} start together: exceeded quota")).await?;
    let explained = ask(cluster, &team, &format!("explain job/{second}")).await?;
    ensure!(explained.contains("start together: arq/quota is short by 2 of requests.cpu"), "{explained}");

    for pod in &running {
        cluster.nodes.finish(pod).await?;
    }
    expect(&team, second, 4, 0).await?;
    expect(&team, first, 2, 0).await.map(drop)
}

pub async fn vms_and_kueues_groups_start_whole(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "mixed", &[("requests.cpu/vmi", "3"), (CPU, "2")]).await?;
    let metadata = json!({"labels": {"app": "pair"}, "annotations": {GROUP: "pair", SIZE: "2"}});
    for name in ["left", "right"] {
        let vm = VmBuilder::named(name).cores(2).metadata(metadata.clone()).vm("Always");
        team.objects(Identity::Tenant, Kind::VM).apply(name, vm).await?;
    }
    team.wait_event("left", "the 2 pods of group/pair start together: exceeded quota").await?;
    expect(&team, "pair", 0, 2).await?;
    quota.set_hard(&[("requests.cpu/vmi", "4"), (CPU, "2")]).await?;
    expect(&team, "pair", 2, 0).await?;

    let kueues = |name| {
        let pod = PodBuilder::named(name).cpu("1").label("app", "kueue").label("kueue.x-k8s.io/pod-group-name", "k");
        team.create(pod.annotation("kueue.x-k8s.io/pod-group-total-count", "2"))
    };
    team.wait_event(&kueues("one").await?, "only 1 could start so far").await?;
    kueues("two").await?;
    expect(&team, "kueue", 2, 0).await.map(drop)
}

pub async fn what_is_wrong_gets_an_event(sandbox: &Sandbox) -> Result<()> {
    let (team, _) = limited(sandbox, "wrong", &[(CPU, "2")]).await?;
    deploy(&team, STATEFUL_SET, "db", one_cpu().annotation(SIZE, "2"), json!({"replicas": 2})).await?;
    deploy(&team, Kind::JOB, "large", one_cpu().annotation(SIZE, "3"), json!({"parallelism": 3})).await?;
    for (name, size) in [("two", "2"), ("three", "3"), ("typo", "<b>4")] {
        team.create(member(name, size)).await?;
    }
    for (object, text, reason) in [
        ("db-0", "podManagementPolicy: Parallel", "GroupNeverComplete"),
        ("db", "podManagementPolicy: Parallel", "GroupNeverComplete"),
        ("large", "more than the whole limit", "GroupNeverFits"),
        ("three", "sizes from 2 to 3", "GroupSizeMismatch"),
        ("typo", r#""<b>4", and must be a number from 1 to 10000"#, "InvalidGroupSize"),
    ] {
        let event = team.wait_event(object, text).await?;
        ensure!(event.reason.as_deref() == Some(reason), "{event:?}");
    }
    ensure!(team.released().await?.is_empty(), "a member was released");
    expect(&team, "crew", 0, 3).await.map(drop)
}

pub async fn a_refused_member_keeps_its_room(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "refused", &[(CPU, "3")]).await?;
    let verdict = |request: Value| if request["name"] == "b" { Verdict::Deny("not b".into()) } else { Verdict::Allow };
    let webhook = Webhook::start(sandbox, move |request| std::future::ready(verdict(request))).await?;
    let registration = Registration::validating(team.name()).on(&["UPDATE"], &["pods"]).only_in(&team);
    webhook.register(sandbox, &registration).await?;
    for name in ["a", "b", "c"] {
        team.create(member(name, "3")).await?;
    }
    expect(&team, "crew", 2, 1).await?;
    team.wait_event("b", "not b; its room is kept").await?;
    wait_kept(&quota, Some("1")).await?;
    queue_up(&team).await?;
    webhook.unregister(sandbox, &registration).await?;
    expect(&team, "crew", 3, 0).await?;
    ensure!(team.is_gated("backlog").await?, "the backlog has got the room");
    Ok(())
}

pub async fn a_release_that_is_cut_off_is_finished(cluster: &Cluster) -> Result<()> {
    let (team, quota) = limited(cluster, "halfway", &[(CPU, "0")]).await?;
    for serial in 0..8 {
        team.create(member(&format!("member-{serial}"), "8")).await?;
    }
    // The first write lands, and all later ones are lost.
    let later = Requests::matching(|seen| seen.is_write() && !format!("{seen:?}").contains("member-0")).of("pods");
    let held = cluster.proxy.inject(later, Fault::Drop);
    quota.set_hard(&[(CPU, "8")]).await?;
    held.wait_hit().await?;
    let urgent = team.create(PodBuilder::named("urgent").cpu("1").priority_class(HIGH)).await?;
    cluster.tollgate.kill()?;
    cluster.tollgate.wait_exit().await?;
    cluster.proxy.heal();
    expect(&team, "crew", 1, 7).await?;

    cluster.tollgate.restart().await?;
    expect(&team, "crew", 8, 0).await?;
    ensure!(team.is_gated(urgent.object_name()).await?, "another pod has got the group's room");
    Ok(())
}
