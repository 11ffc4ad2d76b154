//! A quiet tenant, and noisy ones with whom it shares a cluster quota.

use super::mischief::{Den, Mischief};
use crate::{GATING_LABEL, Identity, Kind, Namespace, PodBuilder, Quota, Sandbox, TEAM_LABEL, claim_of, is_gated};
use anyhow::{Context, Result};
use serde_json::json;
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// On the quiet tenant's namespace.
pub const QUIET_LABEL: &str = "sandbox.tollgate.dev/quiet";

pub struct Neighbours {
    /// Its own quota has room for 5 CPUs.
    pub quiet: Namespace,
    pub shared: Quota,
    dens: Vec<Den>,
}

/// How the quiet tenant fared. A time that reached the patience is a lower bound.
#[derive(Debug, Default)]
pub struct Service {
    /// From the create of a pod that fits until it is without the gate.
    pub start: Duration,
    /// From the create of one that does not until its event.
    pub event: Duration,
    /// From the delete that makes room for that one until its release.
    pub release: Duration,
    /// Each with when it came.
    pub refusals: Vec<(Instant, String)>,
}

/// No scheduler takes it, so a delete is immediate.
pub(super) fn idle_pod(prefix: &str, cpu: &str) -> PodBuilder {
    PodBuilder::generated(prefix).cpu(cpu).spec(json!({"schedulerName": "nobody"}))
}

async fn time_until<F: Future<Output = bool>>(since: Instant, patience: Duration, is_so: impl Fn() -> F) -> Duration {
    while since.elapsed() < patience && !is_so().await {
        sleep(Duration::from_millis(10).max(since.elapsed() / 20)).await;
    }
    since.elapsed()
}

impl Neighbours {
    /// Cluster quotas must be on. At a `size` of 100 each mischief is as large as it takes to stop a cluster.
    pub async fn settle(sandbox: &Sandbox, cpus: u32, mischiefs: &[Mischief], size: usize) -> Result<Self> {
        let team = sandbox.unique("neighbours");
        let hard =
            [("requests.cpu", &*cpus.to_string()), ("requests.storage", "10Ti"), ("persistentvolumeclaims", "100k")];
        let shared = sandbox.cluster_quota(&team, &[(TEAM_LABEL, &team)], &hard).await?;
        let quiet =
            sandbox.namespace("quiet", &[(GATING_LABEL, "true"), (TEAM_LABEL, &team), (QUIET_LABEL, "")]).await?;
        quiet.wait_gating().await?;
        quiet.quota("own", &[("requests.cpu", "5")]).await?.wait_status().await?;
        shared.wait_status().await?;
        let mut dens = Vec::new();
        for mischief in mischiefs {
            dens.push(
                Den::prepare(sandbox, *mischief, &team, size).await.with_context(|| format!("for {mischief:?}"))?,
            );
        }
        Ok(Self { quiet, shared, dens })
    }

    fn den(&self, mischief: Mischief) -> Result<&Den> {
        self.dens.iter().find(|den| den.mischief == mischief).context("no tenant is prepared for that")
    }

    /// The first of the namespaces in which it is made.
    pub fn noisy(&self, mischief: Mischief) -> Result<&Namespace> {
        self.den(mischief)?.namespaces.first().context("it has no namespace")
    }

    /// Does `work` once the mischief is in full swing. What that has made stays until [`Neighbours::tidy`].
    pub async fn during<T>(&self, mischief: Mischief, work: impl Future<Output = Result<T>>) -> Result<T> {
        let den = self.den(mischief)?;
        den.begin().await?;
        tokio::select! {
            outcome = work => outcome,
            never = den.go_on() => match never {},
        }
    }

    pub async fn tidy(&self, mischief: Mischief) -> Result<()> {
        self.den(mischief)?.tidy().await
    }

    /// Ends the fault of another product's webhook.
    pub async fn mend(&self, sandbox: &Sandbox, mischief: Mischief) -> Result<()> {
        self.den(mischief)?.mend(sandbox).await
    }

    /// Has the quiet tenant do one of each thing, all of which fit, and leaves its namespace empty.
    pub async fn serve_quiet(&self, patience: Duration) -> Service {
        let mut service = Service::default();
        let outcome = self.try_serve(&mut service, patience).await;
        service.refusals.extend(outcome.err().map(|error| (Instant::now(), error.root_cause().to_string())));
        service
    }

    async fn is_released(&self, pod: &str) -> bool {
        self.quiet.is_gated(pod).await.is_ok_and(|gated| !gated)
    }

    async fn try_serve(&self, service: &mut Service, patience: Duration) -> Result<()> {
        let (quiet, claims) = (&self.quiet, self.quiet.objects(Identity::Tenant, Kind::CLAIM));
        let mut note = |outcome: Result<()>| {
            service.refusals.extend(outcome.err().map(|error| (Instant::now(), error.root_cause().to_string())))
        };

        quiet.delete_pods().await?;
        claims.delete("disk").await?;

        let (asked, first) = (Instant::now(), quiet.create(idle_pod("first-", "3")).await?);
        let name = first.metadata.name.as_deref().unwrap_or_default();
        service.start =
            time_until(asked, patience, || async { !is_gated(&first) || self.is_released(name).await }).await;
        note(quiet.resize(name, "main", json!({"requests": {"cpu": "4"}})).await.map(drop));
        note(quiet.create(idle_pod("placed-", "1").node_name("elsewhere")).await.map(drop));
        note(claims.create(claim_of("disk", "1Gi", "")).await.map(drop));

        let (asked, second) = (Instant::now(), quiet.create(idle_pod("second-", "4")).await?);
        service.event =
            time_until(asked, patience, || async { quiet.events(&second).await.is_ok_and(|all| !all.is_empty()) })
                .await;
        quiet.delete_pod(&first).await?;
        let name = second.metadata.name.as_deref().unwrap_or_default();
        service.release = time_until(Instant::now(), patience, || self.is_released(name)).await;
        quiet.delete_pods().await?;
        claims.delete("disk").await?;
        claims.wait_gone("disk").await
    }
}
