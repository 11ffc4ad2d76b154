//! What the tasks of one replica share.

use crate::claims::protect::Protector;
use crate::cluster::Cluster;
use crate::events::Events;
use crate::feeds::Watches;
use crate::http::health::Health;
use crate::install::{Registration, trust::Trust};
use crate::leader::peer::Peer;
use crate::metrics::Metrics;
use crate::quota::Quotas;
use crate::run::Options;
use crate::sidecars::Sidecars;
use parking_lot::{Mutex, MutexGuard, RwLock};
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::{Notify, watch};
use tollgate_api::view::settings::{Config, Installation};
use tollgate_core::engine::Engine;
use tollgate_core::promise::journal::Revision;
use tollgate_core::{Now, Time};

pub struct State {
    pub options: Options,
    pub cluster: Cluster,
    /// Who the API server takes this process for.
    pub user: String,
    pub watches: Watches,
    /// From the `AAQ`, once a valid one has been seen.
    pub installation: RwLock<Option<Arc<Installation>>>,
    /// The spec that it was read from.
    pub valid_spec: Mutex<serde_json::Value>,
    pub config: RwLock<Arc<Config>>,
    /// The users in KubeVirt's ClusterRoleBinding, and in CDI's.
    pub bound_users: Mutex<[Vec<String>; 2]>,
    pub trust: Trust,
    pub registration: Registration,
    pub quotas: Quotas,
    pub protector: Protector,
    pub sidecars: Sidecars,
    pub events: Events,
    pub peer: Peer,
    pub metrics: Metrics,
    pub stopping: watch::Sender<bool>,
    /// Wakes the leader's driver after the engine has changed.
    pub engine_changed: Notify,
    core: Mutex<Core>,
    started: Instant,
}

/// Locked only for one call into the engine, and never across an await.
pub struct Core {
    pub engine: Engine,
    /// While this replica leads, the last journal of this term that is on the Lease.
    pub stored: Option<watch::Receiver<Revision>>,
}

impl State {
    pub fn new(options: Options, cluster: Cluster, user: String) -> Self {
        Self {
            watches: Watches::new(&options.namespace),
            config: RwLock::new(Arc::new(Config::default_for(&options.namespace))),
            core: Mutex::new(Core { engine: Engine::new(options.timing), stored: None }),
            options,
            cluster,
            user,
            installation: RwLock::default(),
            valid_spec: Mutex::default(),
            bound_users: Mutex::default(),
            trust: Trust::default(),
            registration: Registration::default(),
            quotas: Quotas::default(),
            protector: Protector::default(),
            sidecars: Sidecars::default(),
            events: Events::default(),
            peer: Peer::default(),
            metrics: Metrics::default(),
            stopping: watch::Sender::new(false),
            engine_changed: Notify::new(),

            started: Instant::now(),
        }
    }

    pub fn now(&self) -> Now {
        Now { steady: Time(0) + self.started.elapsed(), wall: Time(jiff::Timestamp::now().as_millisecond()) }
    }

    /// The engine, set to the present.
    pub fn core(&self) -> MutexGuard<'_, Core> {
        let mut core = self.core.lock();
        core.engine.set_time(self.now());
        core
    }

    /// Changes the engine, and has the leader act on that.
    pub fn change<T>(&self, change: impl FnOnce(&mut Engine) -> T) -> T {
        let result = change(&mut self.core().engine);
        self.engine_changed.notify_one();
        result
    }

    pub async fn stop_requested(&self) {
        let _ = self.stopping.subscribe().wait_for(|stopping| *stopping).await;
    }
}

impl Health for State {
    fn metrics(&self) -> String {
        crate::metrics::render(self)
    }

    fn unready(&self) -> Option<&'static str> {
        if *self.stopping.borrow() {
            Some("stopping")
        } else if !self.watches.all().all(|watch| watch.progress().synced) {
            Some("the watches have not synced")
        } else if self.installation.read().is_none() {
            Some("there is no valid AAQ resource")
        } else if self.core().stored.is_some() && !self.core().engine.is_open() && !self.peer.has_seen_leader() {
            Some("taking over as leader")
        } else if !self.registration.serves(self) {
            Some("the webhooks are not registered")
        } else {
            None
        }
    }
}
