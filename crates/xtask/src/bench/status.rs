//! The time that `tollgate status -A` takes, from the start of the process to its end.
//!
//! Each namespace has a quota and two pods, and in every tenth the second pod waits.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::process::Command;
use tollgate_testkit::{GATING_LABEL, Identity, Kind, Objects, PodBuilder, eventually, wait_for};

use super::Options;
use super::figures::{Figure, Figures};
use super::load::CLIENTS;
use super::rig::Rig;

const FULL_EVERY: usize = 10;
/// For the leader to write every status and event, and the controller manager every service account.
const CATCH_UP: Duration = Duration::from_secs(600);
const SETTLE: Duration = Duration::from_secs(15);

pub async fn run(rig: &Rig, options: &Options, figures: &mut Figures) -> Result<()> {
    let quotas = options.pods.div_ceil(2);
    let waiting = quotas.div_ceil(FULL_EVERY);
    // Once this is in force, so are the webhooks.
    let (_, probe) = rig.namespace(&[], &[("pods", "1")]).await?;
    probe.context("no quota was made")?.delete().await?;
    for step in [Step::Quota, Step::Pods] {
        let each = stream::iter(0..quotas).map(|number| step.take(rig, number));
        each.buffer_unordered(CLIENTS).try_collect::<()>().await?;
    }

    wait_for("the leader to publish it all", CATCH_UP, || async {
        tokio::time::sleep(Duration::from_millis(500)).await;
        let report: Value = serde_json::from_str(&status(rig, options, "json").await?)?;
        let count = |list: &str, is_published: fn(&Value) -> bool| {
            report[list].as_array().into_iter().flatten().filter(|entry| is_published(entry)).count()
        };
        let found = (
            count("quotas", |quota| quota["enforced"] == true),
            count("waiting", |wait| wait["reason"]["source"] == "Published"),
        );
        ensure!(found == (quotas, waiting) && report["notes"] == json!([]), "{found:?} quotas and waits are");
        Ok(())
    })
    .await?;
    rig.settle(SETTLE).await?;
    for _ in 0..options.rounds {
        let start = Instant::now();
        let text = status(rig, options, "table").await?;
        figures.record(Figure::Status, rig.setup, start.elapsed().as_secs_f64() * 1000.0);
        ensure!(text.matches("requests.memory").count() == quotas, "some quota is missing from the report");
    }
    Ok(())
}

/// All quotas come before any pod, so that none passes before its quota is in force.
#[derive(Clone, Copy)]
enum Step {
    Quota,
    Pods,
}

impl Step {
    async fn take(self, rig: &Rig, number: usize) -> Result<()> {
        let name = format!("tenant-{number}");
        let objects = |kind| Objects::namespaced(&rig.sandbox.admin(), kind, &name);
        if let Self::Quota = self {
            let namespace = json!({"metadata": {"labels": {GATING_LABEL: "true"}}});
            rig.sandbox.objects(Kind::NAMESPACE).apply(&name, namespace).await?;
            let cpu = if number.is_multiple_of(FULL_EVERY) { "1" } else { "8" };
            let hard = json!({"pods": "10", "requests.cpu": cpu, "requests.memory": "16Gi"});
            return objects(Kind::ARQ).apply("compute", json!({"spec": {"hard": hard}})).await.map(drop);
        }
        let (quotas, pods) = (objects(Kind::ARQ), objects(Kind::POD));
        wait_for("a quota to be in force", CATCH_UP, || async {
            ensure!(quotas.get("compute").await?["status"].is_object(), "it has no status");
            Ok(())
        })
        .await?;
        for pod in ["first", "second"] {
            // The namespace's service account may not be there yet.
            eventually("a pod to be accepted", || {
                pods.create(PodBuilder::named(pod).cpu("1").memory("1Gi").padded().json())
            })
            .await?;
        }
        Ok(())
    }
}

async fn status(rig: &Rig, options: &Options, output: &str) -> Result<String> {
    let mut command = Command::new(options.binary.as_ref().context("no Tollgate binary")?);
    command.args(["status", "-A", "-o", output, "--kubeconfig"]).arg(rig.sandbox.kubeconfig(Identity::Admin));
    let ran = command.output().await?;
    ensure!(ran.status.success(), "status failed: {}", String::from_utf8_lossy(&ran.stderr));
    Ok(String::from_utf8(ran.stdout)?)
}
