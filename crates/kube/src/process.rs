//! What the commands that keep running have in common: listening, supervising tasks, and stopping.

use crate::ApiError;
use crate::backoff::Backoff;
use anyhow::{Result, anyhow};
use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

#[derive(Default)]
pub struct Tasks {
    running: JoinSet<()>,
    names: HashMap<tokio::task::Id, &'static str>,
}

impl Tasks {
    pub fn spawn(&mut self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        self.names.insert(self.running.spawn(task).id(), name);
    }

    /// A replica that lacks one of its tasks must not look healthy, so the first to end ends the process.
    pub async fn first_death(&mut self) -> anyhow::Error {
        let (id, how) = match self.running.join_next_with_id().await {
            Some(Ok((id, ()))) => (id, "it returned".into()),
            Some(Err(error)) => (error.id(), error.to_string()),
            None => return std::future::pending().await,
        };
        anyhow!("the task for {} has died: {how}", self.names.get(&id).unwrap_or(&"something"))
    }
}

pub async fn bind(address: &mut SocketAddr, flag: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind(*address).await;
    let listener =
        listener.map_err(|error| anyhow!("cannot listen on {address}: {error}; choose another address with {flag}"))?;
    *address = listener.local_addr()?;
    Ok(listener)
}

pub fn is_in_pod() -> bool {
    std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
}

/// A wrong address or role ends the start at once. A server that is only busy does not. In a pod the address cannot be
/// wrong, and the Service network may come up after us.
pub async fn patiently<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let mut backoff = Backoff::up_to(Duration::from_secs(3));
    let may_pass = |error: &ApiError| error.is_busy() || (matches!(error, ApiError::NoAnswer(_)) && is_in_pod());
    loop {
        match attempt().await {
            Err(error) if error.downcast_ref().is_some_and(may_pass) => {
                tracing::warn!(error = format!("{error:#}"), "waiting for the API server");
                backoff.wait().await;
            }
            outcome => return outcome,
        }
    }
}

/// Ends at SIGTERM or SIGINT.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    })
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
