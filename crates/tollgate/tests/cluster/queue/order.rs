//! Priority, then age.

use anyhow::{Result, ensure};
use tollgate_testkit::{Namespace, PodBuilder, Quota, Sandbox, Team, is_gated};

use super::{HIGH, LOW};
use crate::fixtures::Plain;

/// Pods as they arrive. They come within a second or so, which `creationTimestamp` cannot tell apart, and
/// neither their names nor their namespaces are in order.
const ARRIVALS: [(&str, usize, Option<&str>); 8] = [
    ("m", 1, Some(LOW)),
    ("x", 2, None),
    ("c", 0, None),
    ("t", 1, Some(HIGH)),
    ("k", 2, None),
    ("b", 0, Some(HIGH)),
    ("a", 2, Some(LOW)),
    ("f", 1, None),
];
const DUE: [&str; 8] = ["t", "b", "x", "c", "k", "f", "m", "a"];

async fn line_up(sandbox: &Sandbox, prefix: &str) -> Result<(Team, Quota)> {
    let team = sandbox.team(prefix, 3).await?;
    let quota = team.quota(&[("pods", "0")]).await?;
    for (name, namespace, class) in ARRIVALS {
        team[namespace].create(class.into_iter().fold(PodBuilder::named(name), PodBuilder::priority_class)).await?;
    }
    team.expect_released(&[]).await?;
    Ok((team, quota))
}

fn home<'a>(team: &'a Team, pod: &str) -> &'a Namespace {
    &team[ARRIVALS.iter().position(|(name, ..)| *name == pod).map_or(0, |index| ARRIVALS[index].1)]
}

/// With room for one, each pod in turn must be the only one released.
async fn expect_turns(team: &Team, pods: &[&str]) -> Result<()> {
    for pod in pods {
        team.expect_released(&[pod]).await?;
        home(team, pod).delete_pod(*pod).await?;
    }
    Ok(())
}

pub async fn by_priority_then_age_across_namespaces(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = line_up(sandbox, "order").await?;
    quota.set_hard(&[("pods", "1")]).await?;
    expect_turns(&team, &DUE).await
}

pub async fn survives_a_restart(Plain { sandbox, tollgate, .. }: &Plain) -> Result<()> {
    let (team, quota) = line_up(sandbox, "restart").await?;
    tollgate.stop().await?;
    tollgate.restart().await?;
    team[0].wait_gating().await?;
    team[0].create(PodBuilder::named("after")).await?;
    quota.set_hard(&[("pods", "1")]).await?;
    expect_turns(&team, &[&DUE[..6], &["after"], &DUE[6..]].concat()).await
}

pub async fn room_for_two_goes_to_the_first_two_of_14(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.team("fourteen", 1).await?;
    let quota = team[0].quota("own", &[("pods", "0")]).await?;
    quota.wait_status().await?;
    for number in (1..=14).rev() {
        let pod = PodBuilder::named(&format!("pod-{number}"));
        team[0].create(if number == 3 { pod.priority_class(HIGH) } else { pod }).await?;
    }
    team.expect_released(&[]).await?;

    quota.set_hard(&[("pods", "2")]).await?;
    team.expect_released(&["pod-3", "pod-14"]).await
}

pub async fn a_small_pod_passes_by_default(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.team("best-effort", 2).await?;
    team.quota(&[("requests.cpu", "4")]).await?;
    team[0].create(PodBuilder::named("running").cpu("2")).await?;
    ensure!(is_gated(&team[0].create(PodBuilder::named("large").cpu("3")).await?), "the large pod was let in");
    team[1].create(PodBuilder::named("small").cpu("1")).await?;
    team[1].create(PodBuilder::named("medium").cpu("2")).await?;
    team.expect_released(&["running", "small"]).await?;

    // Both would fit now, but not together.
    team[0].delete_pod("running").await?;
    team.expect_released(&["small", "large"]).await
}
