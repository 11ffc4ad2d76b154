//! The time from a delete to the next release, behind a short backlog and a long one.
//!
//! Filling the long one takes a minute or more, so all rounds share one sandbox.

use std::slice;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures::TryStreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use tollgate_testkit::{Identity, Namespace, PATIENCE, PodBuilder, eventually, is_gated};

use super::Options;
use super::figures::{Figure, Figures, median};
use super::load::Load;
use super::rig::Rig;

const DELETES_PER_ROUND: usize = 20;
/// Time for the events about the new pods to be written.
const SETTLE: Duration = Duration::from_secs(15);

pub async fn run(rig: &Rig, options: &Options, figures: &mut Figures) -> Result<()> {
    let (namespace, _) = rig.namespace(&[], &[("requests.cpu", "1")]).await?;
    // The head of the line is created one by one, so that its order is known.
    let head = 2 * options.rounds * DELETES_PER_ROUND;
    for place in 0..=head {
        namespace.create_as(Identity::Admin, PodBuilder::named(&name(place)).cpu("1")).await?;
    }
    namespace.wait_released(name(0).as_str()).await?;

    let load = Load::new(rig.sandbox.admin(), PodBuilder::generated("waiting-").cpu("1"));
    let (mut running, mut tail) = (0, 0);
    for (figure, length) in [(Figure::ShortBacklog, options.pods), (Figure::LongBacklog, 10 * options.pods)] {
        load.fill(slice::from_ref(&namespace), length - tail).await?;
        tail = length;
        eventually("the backlog to be in line", || async {
            let waiting = rig.replicas[0].metrics().await?.sum("tollgate_queue_length", &[]);
            ensure!(waiting == (tail + head - running) as f64, "{waiting} pods are");
            Ok(())
        })
        .await?;
        rig.settle(SETTLE).await?;
        for _ in 0..options.rounds {
            let mut samples = Vec::new();
            for _ in 0..DELETES_PER_ROUND {
                let timed = tokio::time::timeout(PATIENCE, hand_over(&namespace, running)).await;
                samples.push(timed.with_context(|| format!("{} was not released", name(running + 1)))??);
                running += 1;
            }
            figures.record(figure, rig.setup, median(&samples));
        }
    }
    Ok(())
}

fn name(place: usize) -> String {
    format!("head-{place}")
}

/// Milliseconds from sending the delete of one pod until a watch shows the next without its gate.
async fn hand_over(namespace: &Namespace, running: usize) -> Result<f64> {
    let (pods, next) = (namespace.pods(Identity::Admin), format!("metadata.name={}", name(running + 1)));
    let before = pods.list(&ListParams::default().fields(&next)).await?;
    ensure!(before.iter().any(is_gated), "{} was released out of turn", name(running + 1));
    let version = before.metadata.resource_version.unwrap_or_default();
    let mut watch = Box::pin(pods.watch(&WatchParams::default().fields(&next), &version).await?);
    let mut is_waiting = async || match watch.try_next().await? {
        Some(WatchEvent::Modified(pod)) => Ok(is_gated(&pod)),
        Some(WatchEvent::Bookmark(_)) => Ok(true),
        other => bail!("the watch gave {other:?}"),
    };
    // Lets the last release's own work end.
    tokio::time::sleep(Duration::from_millis(20)).await;

    let start = Instant::now();
    namespace.delete_pod(name(running).as_str()).await?;
    while is_waiting().await? {}
    Ok(start.elapsed().as_secs_f64() * 1000.0)
}
