//! The leader stops or dies, and another replica carries on.

use std::time::Duration;
use tollgate_testkit::{Checkpoint, Stop};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;
use tollgate_testkit::{
    Fault, PodBuilder, Registration, Requests, Sandbox, Verdict, Webhook, eventually, holds_for, is_gated, refusal,
};

use super::fleet::{Fleet, pod_watches, pod_writes};
use super::line::Line;
use crate::support::timing;

// These tell one mechanism from the next. The benchmark measures how long each really takes.
/// Before the Lease could have run out.
const AFTER_A_STOP: Duration = Duration::from_secs(12);
/// Before reserved room is freed.
const AFTER_A_KILL: Duration = Duration::from_secs(27);
const FOR_RESERVED_ROOM: Duration = Duration::from_secs(75);

pub async fn one_replica_leads_and_both_answer(fleet: &Fleet) -> Result<()> {
    let (leader, follower) = fleet.roles().await?;
    let lease = Api::<Lease>::namespaced(fleet.sandbox.admin(), "aaq").get("aaq-controller").await?;
    ensure!(lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds) == Some(15), "{lease:?}");
    ensure!(leader.is_leading().await? && !follower.is_leading().await?, "the metrics disagree with the Lease");

    fleet.route_to(follower).await?;
    follower.proxy.clear_log();
    let line = Line::full(&fleet.sandbox, "follower").await?;
    line.quota.wait_used(&[("pods", "1")]).await?;
    let writes = follower.proxy.seen(Requests::writes());
    ensure!(writes.is_empty(), "the follower wrote {writes:?}");
    eventually("the follower to keep the queue too", || async {
        let length = follower.process.metrics().await?.get("tollgate_queue_length", &[]);
        ensure!(length == Some(2.0), "it has {length:?} in line");
        Ok(())
    })
    .await
}

pub async fn a_call_that_crosses_a_stopping_replicas_close_is_answered(fleet: &Fleet) -> Result<()> {
    let (leader, follower) = fleet.roles().await?;
    fleet.route_to(follower).await?;
    let team = fleet.sandbox.gated_namespace("crossing").await?;
    team.create(PodBuilder::named("before")).await?;

    fleet.balancer.set_endpoints([leader.process.webhook_address()]);
    fleet.balancer.cross_next_messages();
    ensure!(follower.process.stop().await?.success(), "it did not stop cleanly");
    team.create(PodBuilder::named("after")).await.context("over a connection that the replica has closed")?;
    follower.process.restart().await
}

pub async fn a_write_whose_calls_straddle_a_handover_goes_through() -> Result<()> {
    let fleet = Fleet::start(3, vec!["--drain=60".into()]).await?;
    let [leader, successor, laggard] = [0, 1, 2].map(|index| &fleet.replicas[index]);
    let (team, checkpoint) =
        tokio::try_join!(fleet.sandbox.gated_namespace("slow"), Checkpoint::between_calls(&fleet.sandbox))?;
    let bound = |stop: &Stop| team.create(stop.mark(PodBuilder::generated("bound-").node_name("elsewhere")));
    fleet.route_to(successor).await?;
    let blind = laggard.proxy.inject(Requests::reads().of("leases"), Fault::Hold);
    blind.wait_hit().await?;

    // The leader that has its ticket is told to stop.
    let stop = checkpoint.stop();
    let hand_over = async {
        let _ = tokio::time::timeout(Duration::from_millis(1500), leader.process.stop()).await;
        Ok(())
    };
    stop.during(bound(&stop), hand_over).await??;
    successor.wait_leading().await?;

    // The successor has its ticket, and its second call goes to a replica that asks the former leader.
    let stop = checkpoint.stop();
    let misroute = async {
        fleet.route_to(laggard).await?;
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_secs(1)).await;
            blind.ungate();
        });
        Ok(())
    };
    stop.during(bound(&stop), misroute).await?.map(drop)
}

pub async fn releases_resume_at_once(fleet: &Fleet) -> Result<()> {
    let (leader, follower) = fleet.roles().await?;
    fleet.route_to(follower).await?;
    // A pod that took no gate leaves spare room on the Lease, which a clean stop must hand back.
    let line = Line::closed(&fleet.sandbox, "stop", &[]).await?;
    line.set_limit(4).await?;
    line.quota.wait_status().await?;
    ensure!(!is_gated(&line.namespace().create(PodBuilder::named("a")).await?), "a pod that fits took the gate");
    let backlog = Line::full(&fleet.sandbox, "stop").await?;

    ensure!(leader.process.stop().await?.success(), "the leader did not exit cleanly");
    let stopped = Instant::now();
    backlog.namespace().delete_pod("running").await?;
    backlog.expect_within("next", stopped, AFTER_A_STOP).await?;
    backlog.team.expect_released(&["next"]).await?;

    for pod in ["b", "c", "d", "e"] {
        line.namespace().create(PodBuilder::named(pod)).await?;
    }
    // Room that was held back would come much later.
    line.expect_within("d", stopped, FOR_RESERVED_ROOM / 3).await?;
    line.team.expect_released(&["a", "b", "c", "d"]).await?;

    leader.process.restart().await?;
    ensure!(follower.process.is_leader().await?, "the Lease went back to the restarted replica");
    Ok(())
}

pub async fn a_successor_with_a_stale_view_spends_nothing(fleet: &Fleet) -> Result<()> {
    let (leader, follower) = fleet.roles().await?;
    fleet.route_to(follower).await?;
    let line = Line::closed(&fleet.sandbox, "stale", &["waiting"]).await?;
    // The room goes to a pod that the follower never sees, so to it `waiting` seems to fit.
    let stall = follower.proxy.inject(pod_watches(), Fault::Stall);
    line.add_urgent().await?;
    line.set_limit(1).await?;
    line.namespace().wait_released("urgent").await?;
    stall.wait_hit().await?;
    // Nor may the Lease still tell of that pod.
    line.team.settle().await?;

    follower.proxy.clear_log();
    leader.process.stop().await?;
    follower.process.wait_leader().await?;
    holds_for("the successor lifts nothing", Duration::from_secs(3), || async {
        ensure!(line.namespace().is_gated("waiting").await?, "it released the waiting pod");
        Ok(())
    })
    .await?;
    ensure!(is_gated(&line.namespace().create(PodBuilder::named("new")).await?), "it let a new pod in");

    stall.ungate();
    line.team.expect_released(&["urgent"]).await?;
    line.namespace().delete_pod("urgent").await?;
    line.team.expect_released(&["waiting"]).await?;
    ensure!(!follower.proxy.seen(pod_writes()).is_empty(), "the lift was not the successor's");
    leader.process.restart().await
}

pub async fn after_a_kill() -> Result<()> {
    let fleet = Fleet::start(3, timing(8, 25)).await?;
    let sandbox = &fleet.sandbox;
    let (leader, follower) = fleet.roles().await?;
    fleet.route_to(follower).await?;
    let (backlog, kept, broken) = tokio::try_join!(
        Line::full(sandbox, "kill"),
        Reservation::prepare(sandbox, "kept"),
        Reservation::prepare(sandbox, "broken"),
    )?;

    let kill_and_take_over = async {
        tokio::try_join!(kept.wait_given(), broken.wait_given())?;
        leader.process.kill()?;
        let killed = Instant::now();
        backlog.namespace().delete_pod("running").await?;
        for line in [&kept.line, &broken.line] {
            let pod = line.namespace().create(PodBuilder::named("waiting")).await?;
            ensure!(is_gated(&pod), "a follower let a pod in with no leader");
        }
        backlog.expect_within("next", killed, AFTER_A_KILL).await?;
        backlog.team.expect_released(&["next"]).await?;

        // The reservations bind the next leader but one, too.
        let (second, _) = fleet.roles().await?;
        let third = fleet.replicas[1..].iter().find(|replica| replica.process.pid() != second.process.pid());
        fleet.route_to(third.context("no third replica")?).await?;
        second.process.stop().await?;
        tokio::try_join!(kept.line.team.expect_released(&[]), broken.line.team.expect_released(&[]))?;
        kept.verdict.send_replace(Some(Verdict::Allow));
        broken.verdict.send_replace(Some(Verdict::Deny("not today".into())));
        Ok(killed)
    };
    let refused = async { refusal(broken.create().await) };
    let (killed, (), refused) = tokio::try_join!(kill_and_take_over, kept.create(), refused)?;
    ensure!(refused.message.contains("not today"), "{refused:?}");

    broken.line.expect_within("waiting", killed, FOR_RESERVED_ROOM).await?;
    kept.line.team.expect_released(&["late"]).await?;
    kept.line.namespace().delete_pod("late").await?;
    kept.line.team.expect_released(&["waiting"]).await
}

/// Room for one pod, which goes to a create that somebody else's webhook keeps from finishing.
struct Reservation {
    line: Line,
    webhook: Webhook,
    verdict: watch::Sender<Option<Verdict>>,
}

impl Reservation {
    async fn prepare(sandbox: &Sandbox, prefix: &str) -> Result<Self> {
        let line = Line::closed(sandbox, prefix, &[]).await?;
        line.set_limit(1).await?;
        line.quota.wait_status().await?;
        let (verdict, decided) = watch::channel(None);
        let webhook = Webhook::start(sandbox, move |_| {
            let mut decided = decided.clone();
            async move {
                let verdict = decided.wait_for(Option::is_some).await;
                verdict.ok().and_then(|verdict| verdict.clone()).unwrap_or(Verdict::Allow)
            }
        })
        .await?;
        let slow_pods = json!({"objectSelector": {"matchLabels": {"slow": line.team.name()}}});
        webhook.register(sandbox, &Registration::validating(prefix).merge(slow_pods)).await?;
        Ok(Self { line, webhook, verdict })
    }

    async fn create(&self) -> Result<()> {
        let pod = self.line.namespace().create(PodBuilder::named("late").label("slow", self.line.team.name())).await?;
        ensure!(!is_gated(&pod), "the pod took the gate, so nothing was reserved");
        Ok(())
    }

    async fn wait_given(&self) -> Result<()> {
        eventually("the create to reach the slow webhook", || async {
            ensure!(self.webhook.calls() > 0, "it has not");
            Ok(())
        })
        .await?;
        // Tollgate's own validating webhook is called at the same time, and has to have answered.
        self.line.team.settle().await
    }
}
