//! What an installation needs: CRDs, roles, certificates and webhooks. The operator keeps them right with these
//! modules, and a stand-alone `run` does so itself.

pub mod authority;
pub mod certs;
mod conditions;
pub mod definitions;
pub mod named;
pub mod objects;
pub mod rbac;
mod registration;
mod report;
pub mod settings;
pub mod trust;
pub mod webhooks;

pub use registration::{Registration, feed};

use crate::cluster::backoff::Backoff;
use crate::state::State;
use anyhow::Result;
use std::sync::atomic::Ordering;
use std::time::Duration;

/// How often starting is tried when it loses a race with another replica.
const ATTEMPTS: usize = 6;

/// Makes all that the watches and the TLS server need. The webhooks are left for the leader to register.
pub async fn bootstrap(state: &State) -> Result<()> {
    let mut backoff = Backoff::up_to(Duration::from_secs(2));
    if !state.options.stands_alone() {
        while let Err(error) = trust::refresh(state).await {
            tracing::warn!(
                error = format!("{error:#}"),
                "waiting for certificates; to stand alone, pass --webhook-url"
            );
            backoff.wait().await;
        }
        return Ok(());
    }
    let install = || async {
        definitions::ensure(state).await?;
        definitions::ensure_aaq(state).await?;
        trust::refresh(state).await.map(drop)
    };
    for _ in 1..ATTEMPTS {
        match install().await {
            Ok(()) => return Ok(()),
            Err(_) => backoff.wait().await,
        }
    }
    install().await
}

async fn repair(state: &State) -> Result<()> {
    let registration = &state.registration;
    for wanted in registration::wanted(state).into_iter().flatten() {
        wanted.register(&state.cluster, registration.get(wanted.name)).await?;
    }
    if registration.definitions_changed.swap(false, Ordering::Relaxed) {
        definitions::ensure(state).await.inspect_err(|_| registration.check_definitions())?;
    }
    definitions::ensure_aaq(state).await
}

/// The leader's part. Standing alone, it repairs whatever is edited or deleted. Otherwise it tells the operator
/// the one thing that only it knows.
pub async fn keep(state: &State) {
    let mut backoff = Backoff::up_to(Duration::from_secs(10));
    loop {
        let outcome = if state.options.stands_alone() { repair(state).await } else { named::publish(state).await };
        match outcome.and(report::publish(state).await) {
            Ok(()) => {
                backoff.reset();
                state.registration.changed.notified().await;
            }
            Err(error) => {
                tracing::warn!(error = format!("{error:#}"), "cannot repair the installation; retrying");
                backoff.wait().await;
            }
        }
    }
}
