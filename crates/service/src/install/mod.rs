//! What a stand-alone `run` installs and keeps right: namespace, CRDs, role, `AAQ`, certificates and webhooks.

pub mod certs;
mod definitions;
pub mod rbac;
pub mod settings;
pub mod trust;
mod webhooks;

use crate::cluster::backoff::Backoff;
use crate::cluster::watch::Feed;
use crate::cluster::{ApiError, Cluster, Kind};
use crate::state::State;
use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::Value;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::sync::Notify;
use tollgate_core::{Name, Uid};

/// How often starting is tried when it loses a race with another replica.
const ATTEMPTS: usize = 6;

/// The webhook configurations as the cluster has them.
#[derive(Default)]
pub struct Registration {
    live: Mutex<HashMap<Name, (Uid, Value)>>,
    changed: Notify,
    definitions_changed: AtomicBool,
}

impl Registration {
    /// Has the leader look at the `AAQ` and the webhook configurations.
    pub fn check(&self) {
        self.changed.notify_one();
    }

    /// Has the leader look at the CRDs and the role as well.
    pub fn check_definitions(&self) {
        self.definitions_changed.store(true, Ordering::Relaxed);
        self.check();
    }

    fn get(&self, name: &str) -> Option<Value> {
        self.live.lock().get(name).map(|(_, object)| object.clone())
    }

    /// Whether the API server will call a replica that works: this one, or a leader that has its own URL.
    pub fn serves(&self, state: &State) -> bool {
        let Some(wanted) = webhooks::configurations(state) else { return state.options.webhook_url.is_none() };
        let follows = state.core().stored.is_none() && state.peer.has_seen_leader();
        wanted.iter().all(|(_, name, wanted)| {
            self.get(name).is_some_and(|live| follows || live["webhooks"] == wanted["webhooks"])
        })
    }

    /// Whether every registered webhook trusts this CA.
    pub fn trusts(&self, ca_pem: &str) -> bool {
        let live = self.live.lock();
        let mut hooks = live.values().filter_map(|(_, object)| object["webhooks"].as_array()).flatten();
        hooks.all(|hook| webhooks::bundle_of(hook).contains(ca_pem.trim()))
    }
}

pub fn feed(state: Arc<State>) -> Box<dyn Feed> {
    crate::feeds::simple(
        state,
        |state, meta, json| {
            state
                .registration
                .live
                .lock()
                .insert(meta.name, (meta.uid, serde_json::from_str(json).unwrap_or_default()));
            state.registration.check();
        },
        |state, id| {
            state.registration.live.lock().retain(|_, (uid, _)| *uid != id.uid);
            state.registration.check();
        },
    )
}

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
            for (kind, name, wanted) in webhooks::configurations(state).into_iter().flatten() {
                let live = registration.get(name);
                if live.as_ref().is_none_or(|live| live["webhooks"] != wanted["webhooks"]) {
                    let written = put(&state.cluster, kind, wanted, live).await;
                    written
                        .or_else(|error| if error.is_outdated() { Ok(()) } else { Err(error) })
                        .with_context(|| format!("cannot register {name}"))?;
                }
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
