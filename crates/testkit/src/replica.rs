//! Runs the product against a sandbox.

use std::net::SocketAddr;
use std::path::Path;
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, ensure};
use http::StatusCode;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, Client};
use rustix::process::Signal;

use crate::cluster::process::Process;
use crate::kubelet::probe;
use crate::{Identity, Metrics, PATIENCE, Port, Sandbox, eventually, wait_for};

/// How a replica differs from the usual one.
#[derive(Clone, Debug, Default)]
pub struct TollgateOptions {
    /// Where the API server calls, such as a [`Balancer`](crate::Balancer). Default: the replica itself.
    pub webhook_url: Option<String>,
    /// Where the replica calls, such as a [`FaultProxy`](crate::FaultProxy). Default: the API server.
    pub api_server_url: Option<String>,
    /// Default: [`Identity::Tollgate`].
    pub identity: Option<Identity>,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
}

/// One `tollgate run`. Dropping it kills the process, and a failed test shows the end of its log.
pub struct Tollgate {
    process: Process,
    webhook: Port,
    http: Port,
    admin: Client,
}

impl Tollgate {
    /// Returns once `/readyz` answers 200. The API server starts calling the webhooks a moment later:
    /// see [`Namespace::wait_gating`](crate::Namespace::wait_gating).
    pub async fn start(sandbox: &Sandbox, binary: impl AsRef<Path>, options: TollgateOptions) -> Result<Self> {
        let tollgate = Self::spawn(sandbox, binary, options)?;
        tollgate.wait_ready().await?;
        Ok(tollgate)
    }

    /// Starts the process without waiting for it.
    pub fn spawn(sandbox: &Sandbox, binary: impl AsRef<Path>, options: TollgateOptions) -> Result<Self> {
        let (webhook, http) = (Port::reserve()?, Port::reserve()?);
        let kubeconfig = sandbox.kubeconfig_via(
            options.identity.unwrap_or(Identity::Tollgate),
            &options.api_server_url.unwrap_or_else(|| sandbox.url()),
        )?;
        let webhook_url = options.webhook_url.unwrap_or_else(|| format!("https://{}", webhook.address()));
        let mut command = Command::new(binary.as_ref());
        command
            .args(["run", "--kubeconfig"])
            .arg(kubeconfig)
            .args(["--listen", &webhook.address().to_string()])
            .args(["--http-listen", &http.address().to_string()])
            .args(["--webhook-url", &webhook_url])
            .args(options.args)
            // The user's proxy cannot reach our loopback.
            .env_remove("HTTPS_PROXY")
            .env_remove("https_proxy")
            .envs(options.env);
        let process = Process::spawn(&sandbox.guardian, &sandbox.unique("tollgate"), command)?;
        Ok(Self { process, webhook, http, admin: sandbox.admin() })
    }

    pub async fn wait_ready(&self) -> Result<()> {
        self.process
            .wait_ready(|| async {
                let (status, body) = self.get("/readyz").await?;
                ensure!(status == StatusCode::OK, "/readyz answered {status}: {body}");
                Ok(())
            })
            .await
    }

    /// Sends SIGTERM and waits for the exit.
    pub async fn stop(&self) -> Result<ExitStatus> {
        self.process.signal(Signal::TERM)?;
        self.wait_exit().await
    }

    pub async fn wait_exit(&self) -> Result<ExitStatus> {
        wait_for("Tollgate to exit", 2 * PATIENCE, || async { self.exit_status().context("it still runs") }).await
    }

    /// `None` while it runs.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.process.exit_status()
    }

    pub fn kill(&self) -> Result<()> {
        self.process.kill()
    }

    pub fn freeze(&self) -> Result<()> {
        self.process.signal(Signal::STOP)
    }

    pub fn thaw(&self) -> Result<()> {
        self.process.signal(Signal::CONT)
    }

    /// Starts it again on the same ports and waits until it is ready. A running replica is killed
    /// first, so call [`Tollgate::stop`] beforehand for a clean restart.
    pub async fn restart(&self) -> Result<()> {
        self.process.respawn()?;
        self.wait_ready().await
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    pub fn webhook_address(&self) -> SocketAddr {
        self.webhook.address()
    }

    pub fn http_address(&self) -> SocketAddr {
        self.http.address()
    }

    /// Fetches a path of the plain HTTP port.
    pub async fn get(&self, path: &str) -> Result<(StatusCode, String)> {
        probe::get(self.http_address(), path, PATIENCE).await
    }

    pub async fn metrics(&self) -> Result<Metrics> {
        let (status, body) = self.get("/metrics").await?;
        ensure!(status == StatusCode::OK, "/metrics answered {status}: {body}");
        Ok(body.into())
    }

    /// All that it has printed, earlier runs included.
    pub fn logs(&self) -> String {
        self.process.logs()
    }

    pub fn log_file(&self) -> &Path {
        self.process.log_file()
    }

    /// The last lines of the log, under a heading.
    pub fn log_tail(&self) -> String {
        self.process.log_tail()
    }

    /// Whether the Lease names this process.
    pub async fn is_leader(&self) -> Result<bool> {
        let lease = Api::<Lease>::namespaced(self.admin.clone(), "aaq").get_opt("aaq-controller").await?;
        let holder = lease.and_then(|lease| lease.spec?.holder_identity).unwrap_or_default();
        Ok(holder.rsplit('_').nth(1) == Some(&self.pid().to_string()))
    }

    pub async fn wait_leader(&self) -> Result<()> {
        eventually("the replica to lead", || async {
            ensure!(self.is_leader().await?, "the Lease does not name it");
            Ok(())
        })
        .await
    }
}

impl Drop for Tollgate {
    fn drop(&mut self) {
        crate::harness::note(&self.log_tail());
    }
}
