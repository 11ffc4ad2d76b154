//! Writes Warning events, behind everything else.

use crate::engine::SharedEngine;
use http::StatusCode;
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::json;
use std::collections::{HashMap, VecDeque};
use std::time::Duration;
use tokio::sync::Notify;
use tollgate_api::kind::Kind;
use tollgate_api::proof::fingerprint;
use tollgate_core::Uid;
use tollgate_core::action::Notice;
use tollgate_core::ids::ObjectRef;
use tollgate_kube::backoff::Backoff;
use tollgate_kube::{ApiError, Cluster, Patch};

const MAX_MESSAGE: usize = 1024;
/// With more than this many to write, they are paced, so that a backlog does not crowd out releases.
const BURST: usize = 200;
const PACE: Duration = Duration::from_millis(20);

#[derive(Clone, Debug)]
pub struct Warning {
    pub kind: Kind,
    pub object: ObjectRef,
    pub reason: &'static str,
    pub message: String,
    /// Warnings with one gist share an event, whichever replica writes them.
    pub gist: String,
    /// Bring that event up to date if it exists.
    pub renewed: bool,
    /// It says why a pod waits, and is dropped if the pod has been released meanwhile.
    pub while_waiting: bool,
}

impl Warning {
    /// A warning that is news whenever its message is.
    pub fn once(kind: Kind, object: ObjectRef, reason: &'static str, message: String) -> Self {
        Self { kind, object, reason, gist: message.clone(), message, renewed: false, while_waiting: false }
    }

    /// A warning replaces an unwritten one on the same topic.
    fn topic(&self) -> Topic {
        (self.object.uid, if self.while_waiting { "" } else { self.reason })
    }
}

impl From<Notice> for Warning {
    fn from(Notice { kind, object, code, message, gist, renewed, while_waiting }: Notice) -> Self {
        Self { kind: kind.into(), object, reason: code, message, gist, renewed, while_waiting }
    }
}

type Topic = (Uid, &'static str);

/// Holds the latest warning on each topic.
#[derive(Default)]
pub struct EventQueue {
    pending: Mutex<(VecDeque<Topic>, HashMap<Topic, Warning>)>,
    added: Notify,
}

impl EventQueue {
    pub fn warn(&self, warning: Warning) {
        let (order, latest) = &mut *self.pending.lock();
        let topic = warning.topic();
        if latest.insert(topic, warning).is_none() {
            order.push_back(topic);
            self.added.notify_one();
        }
    }

    pub fn clear(&self) {
        *self.pending.lock() = Default::default();
    }

    /// The leader's part. It never ends.
    pub async fn write_all(&self, cluster: &Cluster, engine: &SharedEngine) {
        let mut backoff = Backoff::up_to(Duration::from_secs(5));
        loop {
            let Some((warning, left)) = self.next() else {
                self.added.notified().await;
                continue;
            };
            if warning.while_waiting && !engine.lock().view().is_waiting(warning.object.uid) {
                continue;
            }
            match write(cluster, &warning).await {
                Ok(()) => backoff.reset(),
                // Such as in a namespace that is being deleted.
                Err(ApiError::Status { code, message })
                    if code.is_client_error() && code != StatusCode::TOO_MANY_REQUESTS =>
                {
                    tracing::debug!(message, "dropped an event");
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot write an event; retrying");
                    if !self.pending.lock().1.contains_key(&warning.topic()) {
                        self.warn(warning);
                    }
                    backoff.wait().await;
                }
            }
            if left > BURST {
                tokio::time::sleep(PACE).await;
            }
        }
    }

    fn next(&self) -> Option<(Warning, usize)> {
        let (order, latest) = &mut *self.pending.lock();
        Some((latest.remove(&order.pop_front()?)?, order.len()))
    }
}

async fn write(cluster: &Cluster, warning: &Warning) -> Result<(), ApiError> {
    let Warning { kind, object, .. } = warning;
    let digest = fingerprint([object.uid.to_string().as_str(), warning.reason, &warning.gist])[0];
    let name =
        format!("{}.{digest:016x}", object.name[..object.name.floor_char_boundary(200)].trim_end_matches(['.', '-']));
    let namespace = if object.namespace.is_empty() { "default" } else { &object.namespace };
    let message = &warning.message[..warning.message.floor_char_boundary(MAX_MESSAGE)];
    let mut event = tollgate_kube::events::warning(*kind, object, warning.reason, message);
    event.metadata.name = Some(name.clone());
    match cluster.create::<IgnoredAny>(Kind::EVENT, namespace, &event).await {
        Err(error) if error.is(StatusCode::CONFLICT) && warning.renewed => {
            let renewal = json!({"message": message, "lastTimestamp": event.last_timestamp});
            cluster.patch(&Kind::EVENT.path(namespace, &name), Patch::Merge, &renewal).await
        }
        other => other.map(drop),
    }
}
