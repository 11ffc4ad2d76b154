//! Starts a replica, supervises its tasks and stops it.

use crate::cluster::{Access, Cluster};
use crate::feeds::Watches;
use crate::process::{Tasks, bind, patiently, stop_signal};
use crate::state::State;
use crate::{http, install, leader};
use anyhow::{Context, Result};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tollgate_api::view::suspension::UNINSTALLING;

/// How long a clean stop may take in all.
const STOP_WITHIN: Duration = Duration::from_secs(8);

#[derive(Clone, Debug)]
pub struct Options {
    pub access: Access,
    pub namespace: String,
    pub listen: SocketAddr,
    pub http_listen: SocketAddr,
    /// Set when this process stands alone, and installs what it needs.
    pub webhook_url: Option<::http::Uri>,
    /// Where other replicas reach `listen`, if not at that address.
    pub advertise: Option<std::net::IpAddr>,
    /// Where sidecar calculators put their sockets.
    pub sidecar_dir: Option<std::path::PathBuf>,
    /// How long to go on answering after a stop, while a Service or balancer still sends requests here.
    pub drain: Duration,
    pub timing: tollgate_core::timing::Timing,
}

impl Options {
    pub(crate) fn stands_alone(&self) -> bool {
        self.webhook_url.is_some()
    }
}

async fn start(mut options: Options, tasks: &mut Tasks) -> Result<(Arc<State>, TcpListener)> {
    let cluster = Cluster::connect(&options.access).await?;
    let webhooks = bind(&mut options.listen, "--listen").await?;
    let health = bind(&mut options.http_listen, "--http-listen").await?;
    let rules = install::rbac::needed(options.stands_alone());
    let user = patiently(|| install::rbac::check_access(&cluster, &options.namespace, &rules)).await?;
    let state = Arc::new(State::new(options, cluster, user));
    tasks.spawn("health endpoints", http::health::serve(state.clone(), health));
    patiently(|| install::bootstrap(&state)).await?;
    Ok((state, webhooks))
}

async fn uninstalling(state: &State) {
    while !state.installation.read().as_ref().is_some_and(|installation| installation.uninstalling) {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// Runs until SIGTERM or SIGINT, or until Tollgate is uninstalled.
pub async fn run(options: Options) -> Result<()> {
    let mut stop = std::pin::pin!(stop_signal()?);
    let mut tasks = Tasks::default();
    let (state, listener) = tokio::select! {
        started = start(options, &mut tasks) => started?,
        () = &mut stop => return Ok(()),
    };
    let Options { listen, http_listen, .. } = &state.options;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), user = state.user, %listen, %http_listen, "started");

    Watches::tasks(&state).for_each(|(name, task)| tasks.spawn(name, task));
    tasks.spawn("certificates", install::trust::keep(state.clone()));
    tasks.spawn("sidecars", crate::sidecars::run(state.clone()));
    // The webhooks outlast the handover, so that requests under way get their second answer.
    let (handed_over, after_handover) = oneshot::channel();
    tasks.spawn("webhooks", http::webhooks::serve(state.clone(), listener, after_handover));
    let election = leader::run(state.clone());
    tasks.spawn("election", async move {
        election.await;
        if handed_over.send(()).is_ok() {
            std::future::pending().await
        }
    });

    tokio::select! {
        death = tasks.first_death() => return Err(death),
        () = &mut stop => {}
        () = uninstalling(&state) => {
            tracing::warn!("the AAQ has the annotation {UNINSTALLING}; finish with `tollgate uninstall`, or remove it");
        }
    }
    tracing::info!("stopping");
    state.stopping.send_replace(true);
    // The next task to end is the webhook server, once it has drained.
    tokio::time::timeout(STOP_WITHIN + state.options.drain, tasks.first_death())
        .await
        .map(drop)
        .context("could not stop cleanly in time")
}
