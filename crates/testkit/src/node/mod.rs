//! A real cluster of one node: containerd, a kubelet and kube-proxy, in namespaces of their own.
//!
//! It has no link to the machine's network, and changes nothing on the machine. The thread that boots it moves into its
//! network until it is dropped, so that thread must run the whole Tokio runtime. It needs root and cgroup v1.

mod daemons;
mod machine;

use std::fs::{self, File};
use std::io::Write;
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use serde_json::Value;
use tokio::runtime::{Handle, RuntimeFlavor};

pub use self::daemons::Daemon;
pub use self::machine::Machine;
use crate::binaries::node::node_tools;
use crate::cluster::guardian::Guardian;
use crate::cluster::{check_controllers, check_ready, rbac};
use crate::{Binaries, Kind, PATIENCE, Sandbox, items, text, wait_for};

#[derive(Clone, Copy, Debug, Default)]
pub struct RealNodeOptions {
    /// [`Nodes`](crate::Nodes) send no heartbeats, so this leaves out what would taint them.
    pub beside_fake_nodes: bool,
}

pub struct RealNode {
    /// The script that runs this boot. Closing its input ends the node.
    running: Mutex<Option<Child>>,
    home_network: File,
    tools: PathBuf,
    cgroups: Vec<PathBuf>,
    options: RealNodeOptions,
    pub sandbox: Sandbox,
}

fn enter(network: &File) -> Result<()> {
    Ok(move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network))?)
}

impl RealNode {
    pub const NAME: &str = "sandbox";
    /// No pod starts until an image of this name has been imported.
    pub const PAUSE_IMAGE: &str = "nodes.test/pause:1";

    pub async fn start(options: RealNodeOptions) -> Result<Self> {
        Machine::check_able()?;
        ensure!(
            Handle::current().runtime_flavor() == RuntimeFlavor::CurrentThread,
            "only one thread can enter the node"
        );
        let (binaries, tools) = (Binaries::find()?, node_tools()?);
        ensure!(
            binaries.api_server.with_file_name("kubelet").is_file(),
            "there is no kubelet beside kube-apiserver; install micromamba"
        );
        // The node has a `/dev/shm` of its own, and the paths of its sockets must be short.
        let guardian = Arc::new(Guardian::start_in("/tmp".as_ref())?);
        daemons::write_files(guardian.folder(), &tools)?;
        let name = guardian.folder().file_name().unwrap_or_default();
        let (address, hosts) = (
            SocketAddr::new(daemons::ADDRESS.parse()?, 6443),
            [daemons::ADDRESS, "10.96.0.1", "kubernetes.default.svc"],
        );
        let node = Self {
            running: Mutex::default(),
            home_network: File::open("/proc/thread-self/ns/net")?,
            cgroups: machine::own_cgroups().iter().map(|own| own.join(name)).collect(),
            sandbox: Sandbox::prepare(&guardian, &binaries, address, &hosts)?,
            tools,
            options,
        };
        node.boot().await?;
        node.run(Daemon::Proxy)?;
        let admin = &node.sandbox.admin();
        rbac::install(admin).await?;
        node.wait_for(Daemon::ControllerManager.name(), async || check_controllers(admin).await).await?;
        let is_ready = async || {
            let found = node.sandbox.objects(Kind::NODE).get(Self::NAME).await?;
            let is_ready = |it: &Value| it["type"] == "Ready" && it["status"] == "True";
            ensure!(
                items(&found["status"]["conditions"]).iter().any(is_ready) && found["spec"]["taints"].is_null(),
                "it is not"
            );
            Ok(())
        };
        node.wait_for(Daemon::Kubelet.name(), is_ready).await.map(|()| node)
    }

    /// Cuts the power, and boots again with the same disk. kube-proxy is left for the caller to run.
    pub async fn reboot(&self) -> Result<()> {
        self.power_off()?;
        self.boot().await
    }

    async fn boot(&self) -> Result<()> {
        let folder = self.sandbox.folder();
        let _ = fs::remove_file(folder.join("booted"));
        let mut script = self.command("bash");
        script
            .arg(folder.join("boot.sh"))
            .arg(folder)
            .args(&self.cgroups)
            .env("NODE_NAME", Self::NAME)
            .process_group(0);
        script
            .stdin(Stdio::piped())
            .stdout(self.sandbox.guardian.hold()?)
            .stderr(File::create(folder.join("init.log"))?);
        *self.running.lock() = Some(script.spawn()?);
        self.wait_for("init", async || Ok(fs::metadata(folder.join("booted")).map(drop)?)).await?;
        enter(&File::open(format!("/proc/{}/ns/net", fs::read_to_string(folder.join("unshare.pid"))?.trim()))?)?;

        [Daemon::Etcd, Daemon::ApiServer, Daemon::Containerd].into_iter().try_for_each(|daemon| self.run(daemon))?;
        self.wait_for(Daemon::ApiServer.name(), async || check_ready(&self.sandbox.admin()).await).await?;
        self.wait_for(Daemon::Containerd.name(), async || self.ctr(&["version"]).await).await?;
        [Daemon::ControllerManager, Daemon::Scheduler, Daemon::Kubelet]
            .into_iter()
            .try_for_each(|daemon| self.run(daemon))
    }

    fn power_off(&self) -> Result<()> {
        // Waiting closes its input first.
        self.running.lock().take().map(|mut script| script.wait()).transpose()?;
        enter(&self.home_network)
    }

    async fn wait_for(&self, program: &str, is_ready: impl AsyncFn() -> Result<()>) -> Result<()> {
        let outcome = wait_for(&format!("{program} to be ready"), 2 * PATIENCE, || is_ready()).await;
        outcome.with_context(|| {
            let log = fs::read_to_string(self.sandbox.folder().join(format!("{program}.log"))).unwrap_or_default();
            format!("the log of {program} ends:\n{}\n", &log[log.floor_char_boundary(log.len().saturating_sub(3000))..])
        })
    }

    /// With the whole environment of the node's programs.
    fn command(&self, program: &str) -> Command {
        let (folder, tools) = (self.sandbox.folder(), self.tools.display());
        let libraries = format!("{tools}/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
        let kubernetes = self.sandbox.binaries().api_server.with_file_name("");
        let mut command = Command::new(program);
        command.env_clear().env(
            "PATH",
            format!("{tools}/usr/bin:{tools}/usr/sbin:{}:/usr/sbin:/usr/bin:/sbin:/bin", kubernetes.display()),
        );
        command.env("HOME", folder).env("TMPDIR", folder.join("tmp"));
        command.env("XTABLES_LIBDIR", format!("{libraries}/xtables")).env("LD_LIBRARY_PATH", libraries);
        command.env("CONTAINERD_ADDRESS", folder.join("containerd.sock")).env("CONTAINERD_NAMESPACE", "k8s.io");
        command
    }

    fn tell_init<'a>(&self, words: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let mut running = self.running.lock();
        let input = running.as_mut().and_then(|script| script.stdin.as_mut()).context("the node is off")?;
        Ok(writeln!(input, "{}", Vec::from_iter(words).join("\t"))?)
    }

    pub fn run(&self, daemon: Daemon) -> Result<()> {
        self.tell_init(["start", daemon.name(), daemon.name()].into_iter().chain(daemon.flags(self.options)))
    }

    pub fn kill(&self, daemon: Daemon) -> Result<()> {
        self.tell_init(["stop", daemon.name()])
    }

    async fn ctr(&self, args: &[&str]) -> Result<()> {
        let output = tokio::process::Command::from(self.command("ctr")).args(args).kill_on_drop(true).output().await?;
        ensure!(output.status.success(), "ctr {args:?} failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }

    /// A static BusyBox, from which to make images.
    pub fn busybox(&self) -> Result<Vec<u8>> {
        Ok(fs::read(self.tools.join("bin/busybox")).or_else(|_| fs::read(self.tools.join("usr/bin/busybox")))?)
    }

    /// Loads an OCI archive that holds the image `name`, and gives that more names.
    pub async fn import(&self, archive: &Path, name: &str, aliases: &[&str]) -> Result<()> {
        self.ctr(&["images", "import", &archive.to_string_lossy()]).await?;
        if aliases.is_empty() { Ok(()) } else { self.ctr(&[&["images", "tag", name], aliases].concat()).await }
    }

    /// Sends a signal, such as `SIGSTOP`, to the first container of a pod.
    pub async fn signal(&self, pod: &Value, signal: &str) -> Result<()> {
        self.ctr(&["tasks", "kill", "--signal", signal, container_id(pod)?]).await
    }

    /// The memory cgroup of a pod's first container.
    pub fn memory_cgroup(&self, pod: &Value) -> Result<PathBuf> {
        let (root, id) = (self.cgroups.iter().find(|group| group.join("memory.stat").exists()), container_id(pod)?);
        root.into_iter()
            .flat_map(|root| machine::walk(root))
            .find(|path| path.ends_with(id))
            .context("it has no cgroup")
    }

    /// Fetches a path over plain HTTP, from the node.
    pub async fn get(&self, address: SocketAddr, path: &str) -> Result<(http::StatusCode, String)> {
        crate::kubelet::probe::get(address, path, PATIENCE).await
    }
}

fn container_id(pod: &Value) -> Result<&str> {
    text(&pod["status"]["containerStatuses"][0]["containerID"])
        .strip_prefix("containerd://")
        .context("it has no container")
}

impl Drop for RealNode {
    fn drop(&mut self) {
        let _ = self.power_off();
    }
}
