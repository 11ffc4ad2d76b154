//! What a stand-alone `run` installs and keeps right: namespace, CRDs, role, `AAQ`, certificates and webhooks.

pub mod certs;
mod conditions;
pub mod definitions;
pub mod rbac;
mod registration;
pub mod settings;
pub mod trust;
mod webhooks;

pub use registration::{Registration, feed};

use crate::cluster::backoff::Backoff;
use crate::cluster::{ApiError, Cluster, Kind};
use crate::state::State;
use anyhow::{Context, Result};
use serde::de::IgnoredAny;
use serde_json::Value;
use std::sync::atomic::Ordering;
use std::time::Duration;

/// How often starting is tried when it loses a race with another replica.
const ATTEMPTS: usize = 6;

/// Makes all that the watches and the TLS server need. The webhooks are left for the leader to register.
pub async fn bootstrap(state: &State) -> Result<()> {
    let mut backoff = Backoff::up_to(Duration::from_secs(2));
    if state.options.webhook_url.is_none() {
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

/// The leader's part: repairs whatever is edited or deleted.
pub async fn keep(state: &State) {
    let registration = &state.registration;
    let mut backoff = Backoff::up_to(Duration::from_secs(10));
    while state.options.webhook_url.is_some() {
        let repair = async {
            for wanted in
                webhooks::configurations(state).into_iter().flatten().filter(|wanted| !registration.is_met(wanted))
            {
                let written = match registration.get(wanted.name) {
                    Some((id, _)) if wanted.webhooks.is_null() => state.cluster.delete(wanted.kind, &id).await,
                    live => put(&state.cluster, wanted.kind, wanted.object(), live.map(|(_, object)| object)).await,
                };
                let written = written.or_else(|error| if error.is_outdated() { Ok(()) } else { Err(error) });
                written.with_context(|| format!("cannot register {}", wanted.name))?;
            }
            if registration.definitions_changed.swap(false, Ordering::Relaxed) {
                definitions::ensure(state).await.inspect_err(|_| registration.check_definitions())?;
            }
            definitions::ensure_aaq(state).await
        };
        match repair.await {
            Ok(()) => {
                backoff.reset();
                registration.changed.notified().await;
            }
            Err(error) => {
                tracing::warn!(error = format!("{error:#}"), "cannot repair the installation; retrying");
                backoff.wait().await;
            }
        }
    }
    std::future::pending().await
}

/// Creates `wanted`, or puts its fields over those of `live`. Labels and annotations that others added stay.
async fn put(cluster: &Cluster, kind: Kind, wanted: Value, live: Option<Value>) -> Result<(), ApiError> {
    let text = |field: &str| wanted["metadata"][field].as_str().unwrap_or_default().to_owned();
    let (namespace, name) = (text("namespace"), text("name"));
    tracing::info!(kind = kind.kind, name, "writing");
    let Some(Value::Object(mut object)) = live else {
        return cluster.create::<IgnoredAny>(kind, &namespace, &wanted).await.map(drop);
    };
    for (field, value) in wanted.as_object().into_iter().flatten().filter(|(field, _)| *field != "metadata") {
        object.insert(field.clone(), value.clone());
    }
    let mut object = Value::Object(object);
    for (key, value) in wanted["metadata"]["labels"].as_object().into_iter().flatten() {
        object["metadata"]["labels"][key] = value.clone();
    }
    cluster.replace::<IgnoredAny>(&kind.path(&namespace, &name), &object).await.map(drop)
}
