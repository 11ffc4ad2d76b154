//! Starts a replica, supervises its tasks and stops it.

use crate::cluster::backoff::Backoff;
use crate::cluster::{Access, ApiError, Cluster};
use crate::feeds::Watches;
use crate::state::State;
use crate::{http, install, leader};
use anyhow::{Context, Result, anyhow};
use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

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
}

#[derive(Default)]
struct Tasks {
    running: JoinSet<()>,
    names: HashMap<tokio::task::Id, &'static str>,
}

impl Tasks {
    fn spawn(&mut self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        self.names.insert(self.running.spawn(task).id(), name);
    }

    /// A replica that lacks one of its tasks must not look healthy, so the first to end ends the process.
    async fn first_death(&mut self) -> anyhow::Error {
        let (id, how) = match self.running.join_next_with_id().await {
            Some(Ok((id, ()))) => (id, "it returned".into()),
            Some(Err(error)) => (error.id(), error.to_string()),
            None => return std::future::pending().await,
        };
        anyhow!("the task for {} has died: {how}", self.names.get(&id).unwrap_or(&"something"))
    }
}

async fn bind(address: &mut SocketAddr, flag: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind(*address).await;
    let listener =
        listener.map_err(|error| anyhow!("cannot listen on {address}: {error}; choose another address with {flag}"))?;
    *address = listener.local_addr()?;
    Ok(listener)
}

/// A wrong address or role ends the start at once. A server that is only busy does not.
async fn patiently<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let mut backoff = Backoff::up_to(Duration::from_secs(3));
    loop {
        match attempt().await {
            Err(error) if error.downcast_ref().is_some_and(ApiError::is_busy) => {
                tracing::warn!(error = format!("{error:#}"), "the API server is busy; retrying");
                backoff.wait().await;
            }
            outcome => return outcome,
        }
    }
}

async fn start(mut options: Options, tasks: &mut Tasks) -> Result<(Arc<State>, TcpListener)> {
    let cluster = Cluster::connect(&options.access).await?;
    let webhooks = bind(&mut options.listen, "--listen").await?;
    let health = bind(&mut options.http_listen, "--http-listen").await?;
    let rules = install::rbac::needed(options.webhook_url.is_some());
    let user = patiently(|| install::rbac::check_access(&cluster, &options.namespace, &rules)).await?;
    let state = Arc::new(State::new(options, cluster, user));
    tasks.spawn("health endpoints", http::health::serve(state.clone(), health));
    patiently(|| install::bootstrap(&state)).await?;
    Ok((state, webhooks))
}

/// Runs until SIGTERM or SIGINT.
pub async fn run(options: Options) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut stop = std::pin::pin!(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    });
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
    }
    tracing::info!("stopping");
    state.stopping.send_replace(true);
    // The next task to end is the webhook server, once it has drained.
    tokio::time::timeout(STOP_WITHIN, tasks.first_death()).await.map(drop).context("could not stop cleanly in time")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_task_that_panics_or_returns_is_named() {
        let mut tasks = Tasks::default();
        tasks.spawn("pods", std::future::pending());
        tasks.spawn("election", async { panic!("out of order") });
        let death = tasks.first_death().await.to_string();
        assert!(death.contains("election") && death.contains("out of order"), "{death}");

        tasks.spawn("webhooks", async {});
        assert_eq!(tasks.first_death().await.to_string(), "the task for webhooks has died: it returned");
    }
}
