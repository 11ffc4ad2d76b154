//! Calculators that can be killed, and replicas that look for them.

use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::oneshot;
use tollgate_testkit::{
    Identity, Kind, Namespace, PodBuilder, Sandbox, Tollgate, TollgateOptions, eventually, is_gated, refusal,
};

use super::example::{self, Price};
use crate::support::BINARY;

pub const SEATS: &str = "requests.example.com/seats";
pub const SEATS_ANNOTATION: &str = "example.com/seats";
pub const CPU: &str = "requests.cpu";
pub const IMAGE: &str = "example.invalid/seats";

/// The example's server. Dropping it cuts its connections and leaves its socket behind, as a kill does.
pub struct Sidecar {
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Sidecar {
    pub fn start(folder: &Path, price: impl Fn(&Value, &[Value]) -> Price + Send + Sync + 'static) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _inside = runtime.enter();
            tokio::net::UnixListener::bind(example::socket_in(folder))?
        };
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::spawn(move || {
            runtime.spawn(example::serve(listener, Arc::new(price)));
            let _ = runtime.block_on(stopped);
            runtime.shutdown_background();
        });
        Ok(Self { running: Some((stop, thread)) })
    }
}

impl Drop for Sidecar {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

/// A Tollgate with a folder of its own for sockets, as each controller pod has.
pub struct Replica {
    pub process: Tollgate,
    pub folder: TempDir,
}

impl Replica {
    pub fn spawn(sandbox: &Sandbox, webhook_url: Option<String>) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let args = vec!["--sidecar-dir".into(), folder.path().display().to_string()];
        let process = Tollgate::spawn(sandbox, BINARY, TollgateOptions { webhook_url, args, ..Default::default() })?;
        Ok(Self { process, folder })
    }

    pub fn example(&self) -> Result<Sidecar> {
        Sidecar::start(self.folder.path(), example::price)
    }
}

/// Names these containers in the `AAQ`.
pub async fn declare(sandbox: &Sandbox, names: &[&str]) -> Result<()> {
    let containers: Vec<_> = names.iter().map(|name| json!({"name": name, "image": IMAGE})).collect();
    sandbox.patch_aaq(json!({"configuration": {"sidecarEvaluators": containers}})).await.map(drop)
}

pub fn licensed(name: &str, seats: &str) -> PodBuilder {
    PodBuilder::named(name).annotation(SEATS_ANNOTATION, seats)
}

/// Creates a pod, which must be let in with or without a stop at the gate.
pub async fn run(team: &Namespace, pod: PodBuilder) -> Result<Pod> {
    team.wait_released(&team.create(pod).await?).await
}

/// Checks that a pod is at the gate, and has been told this under this reason.
pub async fn waits(team: &Namespace, pod: &str, reason: &str, text: &str) -> Result<()> {
    let event = team.wait_event(pod, text).await?;
    ensure!(event.reason.as_deref() == Some(reason), "{event:?}");
    ensure!(team.is_gated(pod).await?, "pod {pod} was released");
    Ok(())
}

/// Waits until a dry run shows that this pod would, or would not, pass without the gate.
pub async fn wait_passing(team: &Namespace, pod: PodBuilder, passes: bool) -> Result<()> {
    eventually(if passes { "a pod to pass" } else { "a pod to be gated" }, || async {
        let pod = team.objects(Identity::Tenant, Kind::POD).dry_run(pod.clone().json()).await?;
        ensure!(is_gated(&serde_json::from_value(pod)?) != passes, "it is not so");
        Ok(())
    })
    .await
}

pub fn told_to_retry(outcome: Result<Pod>) -> Result<()> {
    let status = refusal(outcome)?;
    ensure!(status.code == 503 && status.message.contains("sidecar calculators have not priced"), "{status:?}");
    Ok(())
}

pub fn over_quota(outcome: Result<Pod>) -> Result<()> {
    let status = refusal(outcome)?;
    ensure!(status.code == 403 && status.message.contains("exceeded quota"), "{status:?}");
    Ok(())
}
