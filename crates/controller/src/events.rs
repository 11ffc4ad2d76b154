//! Writes Warning events, for each namespace in turn and within a budget for each.

use crate::engine::SharedEngine;
use http::StatusCode;
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::json;
use std::collections::{HashMap, VecDeque};
use std::time::Duration;
use tokio::time::Instant;
use tollgate_api::kind::Kind;
use tollgate_api::proof::fingerprint;
use tollgate_core::Name;
use tollgate_core::Uid;
use tollgate_core::action::Notice;
use tollgate_core::ids::ObjectRef;
use tollgate_kube::work::WorkQueue;
use tollgate_kube::{ApiError, Cluster, Patch};

const MAX_MESSAGE: usize = 1024;
/// Each namespace's budget: so many at once, and then one in this time.
const BURST: u32 = 100;
const PACE: Duration = Duration::from_millis(100);
const MAX_BACKLOG: usize = 5000;
const AFTER_A_FAILURE: Duration = Duration::from_secs(2);
const AT_ONCE: usize = 2;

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

/// One namespace's latest warning on each topic.
#[derive(Default)]
struct Backlog {
    latest: HashMap<Topic, Warning>,
    /// One event on an owner speaks for all its pods, so those go first. An object's first event goes before any renewal.
    of_owners: VecDeque<Topic>,
    first: VecDeque<Topic>,
    renewals: VecDeque<Topic>,
    /// When all that it has written will have been paid for.
    paid_until: Option<Instant>,
}

impl Backlog {
    fn add(&mut self, warning: Warning) {
        let (topic, line) = match warning.kind.as_owner().is_some() || warning.kind == Kind::VMI {
            true => (warning.topic(), &mut self.of_owners),
            false => (warning.topic(), if warning.renewed { &mut self.renewals } else { &mut self.first }),
        };
        line.extend(self.latest.insert(topic, warning).is_none().then_some(topic));
        if self.latest.len() > MAX_BACKLOG {
            let mut lines = [&mut self.renewals, &mut self.first, &mut self.of_owners].into_iter();
            lines.find_map(VecDeque::pop_front).and_then(|oldest| self.latest.remove(&oldest));
        }
    }

    fn take(&mut self) -> Option<Warning> {
        let mut lines = [&mut self.of_owners, &mut self.first, &mut self.renewals].into_iter();
        self.latest.remove(&lines.find_map(VecDeque::pop_front)?)
    }

    fn debt(&self) -> Duration {
        self.paid_until.map_or(Duration::ZERO, |until| until.saturating_duration_since(Instant::now()))
    }

    /// How long until it may write again.
    fn pause(&self) -> Duration {
        self.debt().saturating_sub(PACE * BURST)
    }

    fn spend(&mut self, time: Duration) {
        self.paid_until = Some(Instant::now() + self.debt() + time);
    }
}

#[derive(Default)]
pub struct EventQueue {
    backlogs: Mutex<HashMap<Name, Backlog>>,
    turns: WorkQueue<Name>,
}

impl EventQueue {
    pub fn warn(&self, warning: Warning) {
        let (namespace, backlogs) = (warning.object.namespace.clone(), &mut *self.backlogs.lock());
        let backlog = backlogs.entry(namespace.clone()).or_default();
        backlog.add(warning);
        self.turns.add(namespace, backlog.pause());
    }

    pub fn clear(&self) {
        self.backlogs.lock().clear();
        self.turns.clear();
    }

    /// The leader's part. It never ends.
    pub async fn write_all(&self, cluster: &Cluster, engine: &SharedEngine) {
        let take_turn = |namespace: Name| async move {
            let is_news =
                |warning: &Warning| !warning.while_waiting || engine.lock().view().is_waiting(warning.object.uid);
            let taken = self.with(&namespace, |backlog| backlog.pause().is_zero().then(|| backlog.take())?);
            if let Some(warning) = taken.filter(is_news) {
                let outcome = write(cluster, &warning).await;
                self.with(&namespace, |backlog| match outcome {
                    Err(error) if error.is_busy() || !matches!(error, ApiError::Status { .. }) => {
                        tracing::warn!(%error, "cannot write an event; retrying");
                        backlog.paid_until = Some(Instant::now() + PACE * BURST + AFTER_A_FAILURE);
                        if !backlog.latest.contains_key(&warning.topic()) {
                            backlog.add(warning);
                        }
                    }
                    // Any other refusal lasts, as in a namespace that is being deleted.
                    _ => backlog.spend(PACE),
                });
            }
            let backlogs = &mut *self.backlogs.lock();
            match backlogs.get(&namespace) {
                Some(backlog) if !backlog.latest.is_empty() => self.turns.add(namespace, backlog.pause()),
                Some(backlog) if !backlog.debt().is_zero() => self.turns.add(namespace, backlog.debt()),
                _ => drop(backlogs.remove(&namespace)),
            }
            Ok(())
        };
        self.turns.run(AT_ONCE, take_turn).await;
    }

    fn with<T>(&self, namespace: &Name, change: impl FnOnce(&mut Backlog) -> T) -> T {
        change(self.backlogs.lock().entry(namespace.clone()).or_default())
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
        // An owner outlives the waits of its pods.
        Err(error) if error.is(StatusCode::CONFLICT) && (warning.renewed || kind.as_owner().is_some()) => {
            let renewal = json!({"message": message, "lastTimestamp": event.last_timestamp});
            cluster.patch(&Kind::EVENT.path(namespace, &name), Patch::Merge, &renewal).await
        }
        other => other.map(drop),
    }
}
