//! The backlog that failover tests begin with.

use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::time::Instant;
use tollgate_testkit::{Namespace, PodBuilder, Quota, Sandbox, Team, is_gated, wait_for};

use super::fleet::URGENT;

/// A namespace under a cluster quota on `pods`.
pub struct Line {
    pub team: Team,
    pub quota: Quota,
}

impl Line {
    /// The limit is 0, and these pods wait, in this order.
    pub async fn closed(sandbox: &Sandbox, prefix: &str, pods: &[&str]) -> Result<Self> {
        let team = sandbox.team(prefix, 1).await?;
        let line = Self { quota: team.quota(&[("pods", "0")]).await?, team };
        for pod in pods {
            line.namespace().create(PodBuilder::named(pod)).await?;
            line.namespace().wait_held(*pod).await?;
        }
        Ok(line)
    }

    /// The limit is 1, which `running` has; `next` and `last` wait. All took the gate, so nothing is reserved.
    pub async fn full(sandbox: &Sandbox, prefix: &str) -> Result<Self> {
        let line = Self::closed(sandbox, prefix, &["running", "next", "last"]).await?;
        line.set_limit(1).await?;
        line.team.expect_released(&["running"]).await?;
        Ok(line)
    }

    pub fn namespace(&self) -> &Namespace {
        &self.team[0]
    }

    pub async fn set_limit(&self, pods: usize) -> Result<()> {
        self.quota.set_hard(&[("pods", &pods.to_string())]).await
    }

    /// Adds `urgent`, which must take the gate, at the head of the line.
    pub async fn add_urgent(&self) -> Result<()> {
        let pod = self.namespace().create(PodBuilder::named("urgent").priority_class(URGENT)).await?;
        ensure!(is_gated(&pod), "the urgent pod was let in without the gate");
        Ok(())
    }

    /// Fails unless the pod is released within `bound` of `start`.
    pub async fn expect_within(&self, pod: &str, start: Instant, bound: Duration) -> Result<()> {
        let what = format!("{pod} to be released in {} within {bound:?}", self.namespace().name());
        wait_for(&what, bound.saturating_sub(start.elapsed()), || async {
            ensure!(!self.namespace().is_gated(pod).await?, "it is gated");
            Ok(())
        })
        .await
    }
}
