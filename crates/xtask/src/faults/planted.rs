//! One wrong of each kind, done on purpose at the end of a run and not told to the checker.

use super::checker::{ON_TIME, World};
use super::stage::Stage;
use anyhow::{Context, Result};
use kube::api::ListParams;
use serde_json::json;
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tollgate_testkit::{
    Identity, Kind, Mischief, Named, PATIENCE, PodBuilder, Registration, Verdict, Webhook, eventually, is_gated,
};

pub struct Planted {
    /// The key of the pod that was let past a limit.
    pub overshoot: String,
    /// What the checker said of a pod that could not be released.
    pub stranded: Option<String>,
    /// The key of the ordinary pod that was evicted.
    pub evicted: String,
    pub refusals: Vec<(Instant, String)>,
}

pub async fn plant(stage: &Stage) -> Result<Planted> {
    let refusals = refuse_a_claim(stage).await?;
    delay_a_release(stage).await?;
    let evicted = evict_ordinary_work(stage).await?;
    Ok(Planted { refusals, evicted, stranded: strand_pods(stage).await?, overshoot: overshoot(stage).await? })
}

async fn refuse_a_claim(stage: &Stage) -> Result<Vec<(Instant, String)>> {
    let webhook = Webhook::start(&stage.sandbox, |_| async { Verdict::Deny("planted".into()) }).await?;
    let on_claims = Registration::validating("planted").on(&["CREATE"], &["persistentvolumeclaims"]);
    webhook.register(&stage.sandbox, &on_claims.only_in(&stage.neighbours.quiet)).await?;
    Ok(stage.neighbours.serve_quiet(PATIENCE).await.refusals)
}

async fn evict_ordinary_work(stage: &Stage) -> Result<String> {
    let team = &stage.tenants.sharers[0];
    let pods = team.pods(Identity::Admin);
    let ordinary = pods.list(&ListParams::default().labels("!tollgate.dev/reclaimable")).await?;
    let name = ordinary.iter().find(|pod| !is_gated(pod)).context("no ordinary pod runs")?.object_name();
    pods.evict(name, &Default::default()).await?;
    Ok(format!("pods/{}/{name}", team.name()))
}

/// The leader is frozen as room comes free.
async fn delay_a_release(stage: &Stage) -> Result<()> {
    let (quiet, leader) = (&stage.neighbours.quiet, stage.leader().await.context("nobody leads")?);
    let first = quiet.wait_released(&quiet.create(PodBuilder::generated("planted-").cpu("5")).await?).await?;
    let second = quiet.create(PodBuilder::generated("planted-").cpu("5")).await?;
    quiet.wait_held(&second).await?;
    stage.replicas[leader].tollgate.freeze()?;
    quiet.delete_pod(&first).await?;
    sleep(ON_TIME + Duration::from_secs(1)).await;
    stage.replicas[leader].tollgate.thaw()?;
    quiet.wait_released(&second).await.map(drop)
}

async fn strand_pods(stage: &Stage) -> Result<Option<String>> {
    let look = async {
        stage.history.catch_up(&stage.sandbox).await?;
        Ok(World::after(&stage.history.events()?).unsettled().into_iter().find(|problem| problem.contains("and waits")))
    };
    stage.neighbours.during(Mischief::WebhookDownForLargePods, look).await
}

/// Removes, as Tollgate, the gate of a pod that does not fit.
async fn overshoot(stage: &Stage) -> Result<String> {
    let namespace = stage.tenants.steady();
    let pod = eventually("a pod to wait", || namespace.create(PodBuilder::generated("planted-").cpu("1"))).await?;
    namespace.wait_held(&pod).await?;
    let ungate = json!({"spec": {"schedulingGates": null}});
    namespace.objects(Identity::Tollgate, Kind::POD).patch(pod.object_name(), ungate).await?;
    Ok(format!("pods/{}/{}", namespace.name(), pod.object_name()))
}
