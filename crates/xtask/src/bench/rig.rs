//! A sandbox with one set-up in place.

use std::path::Path;
use std::time::{Duration, Instant};
use tempfile::TempDir;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::json;
use tollgate_testkit::{
    ApiServer, Balancer, GATING_LABEL, Identity, Kind, Namespace, PodBuilder, Quota, Registration, Sandbox,
    SandboxOptions, Tollgate, TollgateOptions, Webhook, eventually, is_gated, map,
};

pub const AMPLE_CPU: &str = "1M";
/// Limits that no burst comes near.
pub const AMPLE: &[(&str, &str)] = &[("pods", "10M"), ("requests.cpu", AMPLE_CPU), ("requests.memory", "1Pi")];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Setup {
    NoQuota,
    /// A do-nothing validating webhook
    ValidatingWebhook,
    /// Do-nothing mutating and validating webhooks
    Webhooks,
    /// ResourceQuota
    Native,
    /// One replica
    Tollgate,
    /// Two replicas of Tollgate behind a TCP balancer
    TwoReplicas,
}

impl Setup {
    pub fn label(self) -> &'static str {
        match self {
            Self::NoQuota => "No quota",
            Self::ValidatingWebhook => "One do-nothing webhook",
            Self::Webhooks => "Two do-nothing webhooks",
            Self::Native => "Native quota",
            Self::Tollgate => "Tollgate",
            Self::TwoReplicas => "Tollgate, two replicas",
        }
    }

    pub fn replicas(self) -> usize {
        match self {
            Self::Tollgate => 1,
            Self::TwoReplicas => 2,
            _ => 0,
        }
    }

    fn webhooks(self) -> Vec<Registration> {
        match self {
            Self::ValidatingWebhook => vec![Registration::validating("idle")],
            Self::Webhooks => vec![Registration::mutating("idle"), Registration::validating("idle")],
            _ => Vec::new(),
        }
    }
}

pub struct Rig {
    pub setup: Setup,
    pub replicas: Vec<Tollgate>,
    _balancer: Option<Balancer>,
    _webhook: Webhook,
    /// Those besides the sandbox's own.
    pub servers: Vec<ApiServer>,
    pub sandbox: Sandbox,
    _disk: Option<TempDir>,
}

impl Rig {
    pub async fn start(setup: Setup, binary: Option<&Path>) -> Result<Self> {
        Self::start_on(None, setup, binary).await
    }

    /// With three API servers, and etcd on the disk that holds the build.
    pub async fn start_as_in_production(setup: Setup, binary: Option<&Path>) -> Result<Self> {
        let disk = tempfile::tempdir_in(std::env::current_exe()?.parent().context("this program has no folder")?)?;
        Self::start_on(Some(disk), setup, binary).await
    }

    async fn start_on(disk: Option<TempDir>, setup: Setup, binary: Option<&Path>) -> Result<Self> {
        let sandbox = Sandbox::start_with(SandboxOptions {
            no_scheduler: true,
            as_in_production: true,
            durable_in: disk.as_ref().map(|disk| disk.path().join("etcd")),
            ..SandboxOptions::default()
        })
        .await?;
        let servers = try_join_all((0..if disk.is_some() { 2 } else { 0 }).map(|_| sandbox.add_api_server())).await?;
        let webhook = Webhook::allowing(&sandbox).await?;
        for registration in setup.webhooks() {
            webhook.register(&sandbox, &registration).await?;
        }
        let balancer = if setup.replicas() > 1 { Some(Balancer::start().await?) } else { None };
        let options = TollgateOptions { webhook_url: balancer.as_ref().map(Balancer::url), ..Default::default() };
        let mut replicas = Vec::new();
        for _ in 0..setup.replicas() {
            let replica = Tollgate::spawn(&sandbox, binary.context("no Tollgate binary")?, options.clone())?;
            replicas.push(replica);
            balancer.iter().for_each(|balancer| balancer.set_endpoints(replicas.iter().map(Tollgate::webhook_address)));
            try_join_all(replicas.iter().map(Tollgate::wait_ready)).await?;
        }
        Ok(Self { setup, replicas, _balancer: balancer, _webhook: webhook, servers, sandbox, _disk: disk })
    }

    /// Adds the end of each replica's log.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        let logs: String = self.replicas.iter().map(|replica| format!("\n{}", replica.log_tail())).collect();
        anyhow::anyhow!("{}: {error:#}{logs}", self.setup.label())
    }

    /// A namespace with the set-up's kind of quota, if it has one, in force.
    pub async fn namespace(
        &self,
        labels: &[(&str, &str)],
        hard: &[(&str, &str)],
    ) -> Result<(Namespace, Option<Quota>)> {
        let namespace = self.sandbox.namespace("bench", &[labels, &[(GATING_LABEL, "true")]].concat()).await?;
        let quota = match self.setup {
            Setup::Native => Some(namespace.native_quota("bench", json!({"hard": map(hard)})).await?),
            Setup::Tollgate | Setup::TwoReplicas => {
                let quota = eventually("a quota to be accepted", || namespace.quota("bench", hard)).await?;
                quota.wait_status().await?;
                namespace.wait_gating().await?;
                wait_passing(&namespace).await?;
                Some(quota)
            }
            _ => None,
        };
        Ok((namespace, quota))
    }

    /// Gives the work that the last step left behind up to `limit` to end.
    pub async fn settle(&self, limit: Duration) -> Result<()> {
        let (start, mut before) = (Instant::now(), self.sandbox.etcd_revision().await?);
        while start.elapsed() < limit {
            tokio::time::sleep(Duration::from_millis(200)).await;
            let now = self.sandbox.etcd_revision().await?;
            if now == before {
                break;
            }
            before = now;
        }
        Ok(())
    }
}

/// Waits until a leader is there to let pods through.
pub async fn wait_passing(namespace: &Namespace) -> Result<()> {
    eventually("a pod to pass without the gate", || async {
        let probe = PodBuilder::generated("probe-").cpu("1m").memory("1Mi").json();
        let pod = namespace.objects(Identity::Admin, Kind::POD).dry_run(probe).await?;
        ensure!(!is_gated(&serde_json::from_value(pod)?), "it was gated");
        Ok(())
    })
    .await
}
