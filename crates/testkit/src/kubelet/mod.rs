//! Runs the pods of chosen images as local processes, so that shipped manifests are what a test runs.
//!
//! ```ignore
//! let sandbox = Sandbox::start().await?;
//! let nodes = Nodes::register(&sandbox, 2).await?;
//! let kubelet = Kubelet::start(&sandbox, &nodes, [Program::new("tollgate:1", binary)])?;
//! let _others = nodes.run_all(); // Optional. It pretends to run all other pods.
//! sandbox.apply(&manifests).await?;
//! kubelet.wait_ready("aaq-controller", 2).await?;
//!
//! kubelet.hold("aaq-controller"); // Pods are chosen by the start of their name.
//! kubelet.kill("aaq-controller")?;
//! kubelet.release("aaq-controller");
//! ```
//!
//! | In a cluster | Here |
//! |---|---|
//! | The image's entry point, or `command[0]` | The [`Program`]. Another image in the same pod fails to pull |
//! | A mount path | A temporary folder. The path is rewritten in arguments and environment, the program's own too |
//! | The service account's token | A real one, bound to the pod, in the file that `KUBECONFIG` names |
//! | The pod's address | Its own, in 127/8. Listen on `status.podIP`; `0.0.0.0:` in arguments is rewritten to it |
//! | A webhook's Service | The API server reaches the ready pods that it selects, in turn |
//! | Probes | Run several times a second. Startup and liveness probes must pass once, and kill nothing |
//! | Restarts, a `preStop` sleep, SIGTERM, the grace period, SIGKILL | The same, with a shorter back-off |
//!
//! Security contexts and resource limits have no effect. A failed test shows the end of every log.

mod command;
mod pod;
pub(crate) mod probe;
mod services;
mod status;
mod volumes;
mod worker;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use rustix::process::Signal;

use self::pod::LocalPod;
use crate::cluster::guardian::Guardian;
use crate::{Background, Nodes, PATIENCE, Sandbox, wait_for};

/// What stands in for an image.
#[derive(Clone, Debug)]
pub struct Program {
    image: String,
    binary: PathBuf,
    args: Vec<String>,
    env: Vec<(String, String)>,
}

impl Program {
    pub fn new(image: &str, binary: impl Into<PathBuf>) -> Self {
        Self { image: image.into(), binary: binary.into(), args: Vec::new(), env: Vec::new() }
    }

    /// Comes before the container's own arguments.
    pub fn arg(mut self, arg: &str) -> Self {
        self.args.push(arg.into());
        self
    }

    /// As an image's `ENV`: the container's own variables win.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }
}

/// A pod that a [`Kubelet`] has, at one moment.
#[derive(Clone, Debug)]
pub struct RunningPod {
    pub namespace: String,
    pub name: String,
    pub ip: Ipv4Addr,
    /// Its probes pass, and it is not being deleted.
    pub ready: bool,
    pub restarts: u32,
    /// Of the containers that run.
    pub pids: Vec<u32>,
}

impl RunningPod {
    /// Fetches a path over plain HTTP.
    pub async fn get(&self, port: u16, path: &str) -> Result<(http::StatusCode, String)> {
        probe::get(SocketAddr::from((self.ip, port)), path, PATIENCE).await
    }
}

/// The kubelet of every node, and kube-proxy. A sandbox can have one. Dropping it kills its processes.
pub struct Kubelet {
    host: Arc<Host>,
    _tasks: [Background; 2],
}

/// What the tasks of a kubelet share.
struct Host {
    client: Client,
    guardian: Arc<Guardian>,
    api_server: SocketAddr,
    ca_bundle: String,
    programs: Vec<Program>,
    held: Mutex<BTreeSet<String>>,
    /// Every pod so far, oldest first. Those that are gone stay for their logs.
    pods: Mutex<Vec<Arc<LocalPod>>>,
}

impl Kubelet {
    /// From now on [`Nodes::run_all`] leaves the pods of these images alone.
    pub fn start(sandbox: &Sandbox, nodes: &Nodes, programs: impl IntoIterator<Item = Program>) -> Result<Self> {
        let programs: Vec<_> = programs.into_iter().collect();
        nodes.leave_alone(programs.iter().map(|program| program.image.clone()));
        let host = Arc::new(Host {
            client: sandbox.admin(),
            guardian: sandbox.guardian.clone(),
            api_server: sandbox.address(),
            ca_bundle: sandbox.pki.ca_bundle.clone(),
            programs,
            held: Mutex::default(),
            pods: Mutex::default(),
        });
        let tasks = [services::serve(host.clone())?, Background::spawn(follow(host.clone()))];
        Ok(Self { host, _tasks: tasks })
    }

    /// The pods whose names start with `prefix`, oldest first, those being deleted included.
    pub fn pods(&self, prefix: &str) -> Vec<RunningPod> {
        self.named(prefix).iter().filter(|pod| !pod.is_gone()).map(|pod| pod.summary()).collect()
    }

    /// Waits until exactly `count` such pods exist, and all are ready.
    pub async fn wait_ready(&self, prefix: &str, count: usize) -> Result<Vec<RunningPod>> {
        wait_for(&format!("{count} ready pods of {prefix}"), 3 * PATIENCE, || async {
            let pods = self.pods(prefix);
            let problems: Vec<_> = self.named(prefix).iter().filter_map(|pod| pod.problem()).collect();
            ensure!(pods.len() == count && pods.iter().all(|pod| pod.ready), "{pods:?} {problems:?}");
            Ok(pods)
        })
        .await
    }

    /// Keeps the containers of such pods from starting or restarting. Those that run go on.
    pub fn hold(&self, prefix: &str) {
        self.host.held.lock().insert(prefix.into());
    }

    /// Undoes the [`Kubelet::hold`] of the same prefix.
    pub fn release(&self, prefix: &str) {
        self.host.held.lock().remove(prefix);
    }

    /// Kills every container of such pods. They restart unless held.
    pub fn kill(&self, prefix: &str) -> Result<()> {
        self.signal(prefix, None, Signal::KILL)
    }

    pub fn kill_container(&self, prefix: &str, container: &str) -> Result<()> {
        self.signal(prefix, Some(container), Signal::KILL)
    }

    pub fn freeze(&self, prefix: &str) -> Result<()> {
        self.signal(prefix, None, Signal::STOP)
    }

    pub fn thaw(&self, prefix: &str) -> Result<()> {
        self.signal(prefix, None, Signal::CONT)
    }

    /// All that such pods have printed, those that are gone included.
    pub fn logs(&self, prefix: &str) -> String {
        self.named(prefix).iter().map(|pod| pod.logs()).collect()
    }

    fn signal(&self, prefix: &str, container: Option<&str>, signal: Signal) -> Result<()> {
        let reached: usize = self.named(prefix).iter().map(|pod| pod.signal(container, signal)).sum();
        ensure!(reached > 0, "no process of a pod named {prefix}* runs");
        Ok(())
    }

    fn named(&self, prefix: &str) -> Vec<Arc<LocalPod>> {
        self.host.pods.lock().iter().filter(|pod| pod.name.starts_with(prefix)).cloned().collect()
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.hold("");
        for pod in self.named("") {
            crate::harness::note(&pod.log_tails());
            pod.end();
        }
    }
}

impl Host {
    fn program(&self, image: &str) -> Option<&Program> {
        self.programs.iter().find(|program| program.image == image)
    }

    fn holds(&self, pod: &str) -> bool {
        self.held.lock().iter().any(|prefix| pod.starts_with(prefix))
    }
}

/// The pods that exist, by uid, each with the task that tends it.
type Workers = BTreeMap<String, (Arc<LocalPod>, Background)>;

async fn follow(host: Arc<Host>) {
    let mut workers = Workers::new();
    loop {
        // The API server may be restarting. Each round starts from a full list.
        if follow_once(&host, &mut workers).await.is_err() {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }
}

async fn follow_once(host: &Arc<Host>, workers: &mut Workers) -> Result<()> {
    const SCHEDULED: &str = "spec.nodeName!=";
    let api = Api::<Pod>::all(host.client.clone());
    let list = api.list(&ListParams::default().fields(SCHEDULED)).await?;
    let listed: BTreeSet<_> = list.items.iter().filter_map(Pod::uid).collect();
    workers.extract_if(.., |uid, _| !listed.contains(uid)).for_each(|(_, (pod, _))| pod.end());
    list.items.iter().try_for_each(|pod| observe(host, workers, pod))?;

    let version = list.metadata.resource_version.unwrap_or_default();
    let mut events = pin!(api.watch(&WatchParams::default().fields(SCHEDULED), &version).await?);
    while let Some(event) = events.try_next().await? {
        match event {
            WatchEvent::Added(pod) | WatchEvent::Modified(pod) => observe(host, workers, &pod)?,
            WatchEvent::Deleted(pod) => {
                if let Some((pod, _)) = workers.remove(&pod.uid().unwrap_or_default()) {
                    pod.end();
                }
            }
            WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
            WatchEvent::Bookmark(_) => {}
        }
    }
    Ok(())
}

fn observe(host: &Arc<Host>, workers: &mut Workers, pod: &Pod) -> Result<()> {
    let uid = pod.uid().unwrap_or_default();
    let mut images = pod.spec.iter().flat_map(|spec| &spec.containers).filter_map(|each| each.image.as_deref());
    if let Some((local, _)) = workers.get(&uid) {
        local.update(pod);
    } else if images.any(|image| host.program(image).is_some()) {
        let mut pods = host.pods.lock();
        let local = Arc::new(LocalPod::new(pod, host.guardian.folder().join(format!("pod-{}", pods.len())))?);
        pods.push(local.clone());
        workers.insert(uid, (local.clone(), Background::spawn(worker::tend(host.clone(), local))));
    }
    Ok(())
}
