//! What the kubelet knows of one pod and its containers.

use std::net::{Ipv4Addr, UdpSocket};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::RunningPod;
use crate::cluster::process::Process;
use crate::vocabulary::{items, text};

pub(super) struct LocalPod {
    pub namespace: String,
    pub name: String,
    pub ip: Ipv4Addr,
    /// Holds its volumes. The name is short, since the path of a socket must be.
    pub folder: PathBuf,
    /// Init containers first.
    pub containers: Vec<Container>,
    object: watch::Sender<Arc<Value>>,
    gone: AtomicBool,
    _address_claim: UdpSocket,
}

pub(super) struct Container {
    pub spec: Value,
    pub is_init: bool,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// The latest, which may have ended.
    pub process: Option<Process>,
    pub started_at: String,
    pub starts: u32,
    pub ready: bool,
    /// It has ended, and will not restart.
    pub finished: bool,
    /// Why it does not run, or is not ready.
    pub problem: Option<String>,
}

impl State {
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.process.as_ref()?.exit_status()
    }

    pub fn running(&self) -> Option<&Process> {
        self.process.as_ref().filter(|process| process.exit_status().is_none())
    }
}

impl Container {
    pub fn name(&self) -> &str {
        text(&self.spec["name"])
    }

    /// An init container that must end before the next starts.
    pub fn runs_once(&self) -> bool {
        self.is_init && self.spec["restartPolicy"] != "Always"
    }

    pub fn is_running(&self) -> bool {
        self.state.lock().running().is_some()
    }

    pub fn signal(&self, signal: Signal) -> bool {
        self.state.lock().running().is_some_and(|process| process.signal(signal).is_ok())
    }
}

impl LocalPod {
    pub fn new(pod: &Pod, folder: PathBuf) -> Result<Self> {
        let (ip, claim) = claim_address()?;
        let object = json!(pod);
        let of = |list: &str, is_init| {
            let specs = items(&object["spec"][list]).iter().cloned();
            specs.map(move |spec| Container { spec, is_init, state: Mutex::default() })
        };
        let containers = of("initContainers", true).chain(of("containers", false)).collect();
        Ok(Self {
            namespace: pod.namespace().unwrap_or_default(),
            name: pod.name_any(),
            ip,
            folder,
            containers,
            object: watch::Sender::new(Arc::new(object)),
            gone: AtomicBool::new(false),
            _address_claim: claim,
        })
    }

    pub fn object(&self) -> Arc<Value> {
        self.object.borrow().clone()
    }

    pub fn update(&self, pod: &Pod) {
        self.object.send_replace(Arc::new(json!(pod)));
    }

    pub fn is_deleted(&self) -> bool {
        is_deleted(&self.object.borrow())
    }

    pub async fn deletion(&self) {
        let _ = self.object.subscribe().wait_for(|object| is_deleted(object)).await;
    }

    pub fn is_gone(&self) -> bool {
        self.gone.load(Ordering::SeqCst)
    }

    /// Kills what still runs, for good.
    pub fn end(&self) {
        self.gone.store(true, Ordering::SeqCst);
        for container in &self.containers {
            if let Some(process) = container.state.lock().running() {
                let _ = process.kill();
            }
        }
    }

    /// Whether its probes pass, even if it is being deleted.
    pub fn is_serving(&self) -> bool {
        self.containers.iter().filter(|container| !container.runs_once()).all(|container| {
            let state = container.state.lock();
            state.ready && state.running().is_some()
        })
    }

    /// Returns how many processes got the signal.
    pub fn signal(&self, container: Option<&str>, signal: Signal) -> usize {
        let chosen = self.containers.iter().filter(|each| container.is_none_or(|name| each.name() == name));
        chosen.filter(|each| each.signal(signal)).count()
    }

    pub fn summary(&self) -> RunningPod {
        RunningPod {
            namespace: self.namespace.clone(),
            name: self.name.clone(),
            ip: self.ip,
            ready: self.is_serving() && !self.is_deleted(),
            restarts: self.containers.iter().map(|each| each.state.lock().starts.saturating_sub(1)).sum(),
            pids: self.containers.iter().filter_map(|each| each.state.lock().running().map(Process::pid)).collect(),
        }
    }

    pub fn problem(&self) -> Option<String> {
        let problem = self.containers.iter().find_map(|container| container.state.lock().problem.clone());
        problem.filter(|_| !self.is_gone()).map(|problem| format!("{}: {problem}", self.name))
    }

    pub fn logs(&self) -> String {
        self.containers.iter().filter_map(|each| each.state.lock().process.as_ref().map(Process::logs)).collect()
    }

    pub fn log_tails(&self) -> String {
        let tails = self.containers.iter().filter_map(|each| each.state.lock().process.as_ref().map(Process::log_tail));
        tails.chain(self.problem()).collect::<Vec<_>>().join("\n")
    }
}

fn is_deleted(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// As with a [`Port`](crate::Port), a UDP socket is the lock that spans sandboxes.
fn claim_address() -> Result<(Ipv4Addr, UdpSocket)> {
    const LOCK_PORT: u16 = 11_999;
    let claim = |_| {
        let ip = Ipv4Addr::new(127, fastrand::u8(64..255), fastrand::u8(..), fastrand::u8(1..255));
        Some((ip, UdpSocket::bind((ip, LOCK_PORT)).ok()?))
    };
    (0..100).find_map(claim).context("no loopback address is free")
}

/// The number of a port that is given by number, or by the name that one of `containers` has for it.
pub(super) fn port_number<'a>(port: &Value, containers: impl IntoIterator<Item = &'a Container>) -> Result<u16> {
    let mut declared = containers.into_iter().flat_map(|container| items(&container.spec["ports"]));
    let number = port.as_u64().or_else(|| declared.find(|each| each["name"] == *port)?["containerPort"].as_u64());
    Ok(number.with_context(|| format!("no container has a port {port}"))?.try_into()?)
}
