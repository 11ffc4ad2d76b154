//! A real control plane on loopback.

mod commands;
pub(crate) mod guardian;
pub(crate) mod identity;
pub(crate) mod pki;
mod port;
pub(crate) mod process;
pub(crate) mod rbac;
mod servers;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::{Api, Client};
use serde_json::Value;
use tokio::net::TcpStream;

use self::commands::Commands;
use self::guardian::Guardian;
use self::identity::Credentials;
pub use self::identity::Identity;
use self::pki::Pki;
pub use self::port::Port;
use self::process::Process;
pub use self::servers::{ApiServer, Revisions, Snapshot};
use crate::{Binaries, Kind, Metrics, Objects};
pub(crate) use commands::EGRESS_SOCKET;

pub(crate) type Clients = Arc<HashMap<Identity, Client>>;

/// How a sandbox differs from the usual one.
#[derive(Clone, Debug, Default)]
pub struct SandboxOptions {
    /// Leaves the scheduler out, so that pods stay as they were admitted.
    pub no_scheduler: bool,
    pub api_server_args: Vec<String>,
    /// For benchmarks: leaves Go's runtime as it comes, which costs more CPU.
    pub as_in_production: bool,
    /// etcd keeps its data in this folder, and waits for the disk.
    pub durable_in: Option<PathBuf>,
}

/// What kubectl printed.
#[derive(Clone, Debug)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// etcd, the API server, the controller manager and the scheduler. Dropping it removes every trace.
///
/// Its clients belong to the Tokio runtime that started it. It has no nodes: see [`Nodes`](crate::Nodes).
pub struct Sandbox {
    /// `None` on a [`RealNode`](crate::RealNode), which runs its own.
    processes: Option<Processes>,
    address: SocketAddr,
    binaries: Binaries,
    credentials: Credentials,
    serial: AtomicUsize,
    pub(crate) clients: Clients,
    pub(crate) pki: Pki,
    pub(crate) guardian: Arc<Guardian>,
}

struct Processes {
    scheduler: Option<Process>,
    controller_manager: Process,
    api_server: Process,
    etcd: Process,
    options: SandboxOptions,
    /// The API server's, then etcd's two.
    ports: [Port; 3],
}

impl Sandbox {
    pub async fn start() -> Result<Self> {
        Self::start_with(SandboxOptions::default()).await
    }

    pub async fn start_with(options: SandboxOptions) -> Result<Self> {
        let binaries = tokio::task::spawn_blocking(Binaries::find).await??;
        let mut retries = 2;
        loop {
            match Self::try_start(&binaries, &options).await {
                // Ports are reserved against other sandboxes only.
                Err(error) if retries > 0 && error.to_string().contains("address already in use") => retries -= 1,
                outcome => return outcome,
            }
        }
    }

    async fn try_start(binaries: &Binaries, options: &SandboxOptions) -> Result<Self> {
        let guardian = Arc::new(Guardian::start()?);
        let folder = guardian.folder();
        let ports = [Port::reserve()?, Port::reserve()?, Port::reserve()?];
        let [api_server, etcd, etcd_peer] = ports.each_ref().map(Port::address);
        let commands = Commands { binaries, folder, etcd, etcd_peer, api_server, thrifty: !options.as_in_production };
        let etcd = Process::spawn(&guardian, "etcd", commands.etcd(options.durable_in.as_deref()))?;

        let mut sandbox = Self::prepare(&guardian, binaries, api_server, &[])?;
        let admin = &sandbox.admin();

        // An API server that finds etcd absent backs off for a second.
        etcd.wait_ready(|| async { Ok(TcpStream::connect(commands.etcd).await.map(drop)?) }).await?;
        commands.write_egress_configuration()?;
        let mut command = commands.api_server();
        command.args(&options.api_server_args);
        let api_server = Process::spawn(&guardian, "kube-apiserver", command)?;
        api_server.wait_ready(|| check_ready(admin)).await?;

        let controller_manager = Process::spawn(&guardian, "kube-controller-manager", commands.controller_manager())?;
        let scheduler = (!options.no_scheduler)
            .then(|| Process::spawn(&guardian, "kube-scheduler", commands.scheduler()))
            .transpose()?;
        rbac::install(admin).await?;
        controller_manager.wait_ready(|| check_controllers(admin)).await?;
        if let Some(scheduler) = &scheduler {
            // It serves nothing to probe; this reports one that has failed to start.
            scheduler.wait_ready(|| async { Ok(()) }).await?;
        }

        sandbox.processes =
            Some(Processes { scheduler, controller_manager, api_server, etcd, options: options.clone(), ports });
        Ok(sandbox)
    }

    /// Makes the identities for an API server that is yet to start, and whose certificate must name `hosts` too.
    pub(crate) fn prepare(
        guardian: &Arc<Guardian>,
        binaries: &Binaries,
        address: SocketAddr,
        hosts: &[&str],
    ) -> Result<Self> {
        let (url, pki) = (format!("https://{address}"), Pki::generate(guardian.folder(), hosts)?);
        let credentials = Credentials::generate(guardian.folder(), &url, &pki.ca_bundle)?;
        let client = |identity| Ok((identity, credentials.client(identity, &url)?));
        let clients = Arc::new(Identity::ALL.into_iter().map(client).collect::<Result<_>>()?);
        let (binaries, guardian, serial) = (binaries.clone(), guardian.clone(), AtomicUsize::new(1));
        Ok(Self { processes: None, address, binaries, credentials, serial, clients, pki, guardian })
    }

    fn processes(&self) -> Result<&Processes> {
        self.processes.as_ref().context("a real node runs its own control plane")
    }

    pub(crate) fn is_on_real_node(&self) -> bool {
        self.processes.is_none()
    }

    /// Where the API server listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn etcd_address(&self) -> Result<SocketAddr> {
        Ok(self.processes()?.ports[1].address())
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.address())
    }

    /// The private folder that holds logs and kubeconfigs, and goes with the sandbox.
    pub fn folder(&self) -> &Path {
        self.guardian.folder()
    }

    pub fn binaries(&self) -> &Binaries {
        &self.binaries
    }

    pub fn client(&self, identity: Identity) -> Client {
        self.clients[&identity].clone()
    }

    pub fn admin(&self) -> Client {
        self.client(Identity::Admin)
    }

    /// A client with connections of its own to `url`: the API server's, or a proxy's.
    pub fn client_via(&self, identity: Identity, url: &str) -> Result<Client> {
        self.credentials.client(identity, url)
    }

    /// A client that may do anything, under any user name.
    pub fn impersonate(&self, user: &str) -> Result<Client> {
        let mut config = self.credentials.config(Identity::Admin, &self.url())?;
        config.auth_info.impersonate = Some(user.into());
        config.auth_info.impersonate_groups = Some(vec!["system:masters".into()]);
        Ok(config.try_into()?)
    }

    pub fn kubeconfig(&self, identity: Identity) -> PathBuf {
        self.folder().join(identity.kubeconfig_name())
    }

    /// Writes a kubeconfig that reaches the API server at `url`.
    pub fn kubeconfig_via(&self, identity: Identity, url: &str) -> Result<PathBuf> {
        let path = self.folder().join(self.unique(&identity.slug())).with_extension("kubeconfig");
        std::fs::write(&path, self.credentials.kubeconfig(identity, url).to_string())?;
        Ok(path)
    }

    /// Objects of a cluster-scoped kind, or of every namespace, as the administrator.
    pub fn objects(&self, kind: Kind) -> Objects {
        Objects::cluster(&self.admin(), kind)
    }

    /// Runs kubectl. A failing command is not an error: see [`Output::status`].
    pub async fn kubectl(&self, identity: Identity, args: &[&str]) -> Result<Output> {
        self.kubectl_reading(identity, args, Stdio::null()).await
    }

    /// Runs `kubectl apply --server-side -f -` as the administrator, and fails if that does.
    pub async fn apply(&self, manifests: &str) -> Result<Output> {
        self.apply_with(manifests, &[]).await
    }

    /// As [`Sandbox::apply`], with more flags, such as `--force-conflicts`.
    pub async fn apply_with(&self, manifests: &str, flags: &[&str]) -> Result<Output> {
        let path = self.folder().join(self.unique("manifests"));
        std::fs::write(&path, manifests)?;
        let args = [&["apply", "--server-side", "-f", "-"], flags].concat();
        let output = self.kubectl_reading(Identity::Admin, &args, std::fs::File::open(path)?.into()).await?;
        ensure!(output.status.success(), "kubectl apply failed: {}", output.stderr);
        Ok(output)
    }

    /// A program that reaches this cluster through `KUBECONFIG`, and ends with it.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>, identity: Identity) -> tokio::process::Command {
        let mut command = tokio::process::Command::new(program);
        // With this home, its caches go with the sandbox. The user's proxy cannot reach us.
        command.env("KUBECONFIG", self.kubeconfig(identity)).env("HOME", self.folder());
        command.env_remove("HTTPS_PROXY").env_remove("https_proxy").kill_on_drop(true);
        self.guardian.adopt(command.as_std_mut());
        command
    }

    async fn kubectl_reading(&self, identity: Identity, args: &[&str], input: Stdio) -> Result<Output> {
        let output = self.command(&self.binaries.kubectl, identity).args(args).stdin(input).output().await?;
        Ok(Output {
            status: output.status,
            stdout: String::from_utf8(output.stdout)?,
            stderr: String::from_utf8(output.stderr)?,
        })
    }

    /// Makes `role` the identity's only cluster-wide role.
    pub async fn set_role(&self, identity: Identity, role: &str) -> Result<()> {
        let admin = self.admin();
        rbac::rebind_cluster(&admin, identity, role).await?;
        rbac::settle(&admin, &self.unique("marker")).await
    }

    /// As [`Sandbox::set_role`], with a ClusterRole made of these rules.
    pub async fn set_rules(&self, identity: Identity, rules: Value) -> Result<()> {
        let role = self.unique("sandbox:rules");
        rbac::define_role(&self.admin(), &role, rules).await?;
        self.set_role(identity, &role).await
    }

    /// Kills the API server. etcd keeps its data.
    pub fn kill_api_server(&self) -> Result<()> {
        self.processes()?.api_server.kill()
    }

    /// Kills the API server if it runs, and returns once a new one is ready on the same port.
    pub async fn restart_api_server(&self) -> Result<()> {
        self.processes()?.api_server.respawn()?;
        let admin = self.admin();
        self.processes()?.api_server.wait_ready(|| check_ready(&admin)).await
    }

    pub fn kill_controller_manager(&self) -> Result<()> {
        self.processes()?.controller_manager.kill()
    }

    /// Makes the garbage collector and native quota notice new CRDs now, rather than within 30 s.
    pub fn restart_controller_manager(&self) -> Result<()> {
        self.processes()?.controller_manager.respawn()
    }

    pub fn api_server_pid(&self) -> Result<u32> {
        Ok(self.processes()?.api_server.pid())
    }

    pub fn api_server_logs(&self) -> String {
        self.processes().map(|all| all.api_server.logs()).unwrap_or_default()
    }

    /// The API server's `/metrics`.
    pub async fn metrics(&self) -> Result<Metrics> {
        get(&self.admin(), "/metrics").await.map(Metrics::from)
    }

    /// A name that this sandbox has not given out before.
    pub fn unique(&self, prefix: &str) -> String {
        format!("{prefix}-{}", self.serial.fetch_add(1, Ordering::Relaxed))
    }
}

pub(crate) async fn check_controllers(admin: &Client) -> Result<()> {
    Api::<ServiceAccount>::namespaced(admin.clone(), "default").get("default").await?;
    rbac::check_aggregated(admin).await
}

pub(crate) async fn check_ready(admin: &Client) -> Result<()> {
    get(admin, "/readyz").await.map(drop)
}

async fn get(client: &Client, path: &str) -> Result<String> {
    Ok(client.request_text(http::Request::get(path).body(Vec::new())?).await?)
}
