//! A world that watches keep current.

use super::{Scope, Snapshot};
use crate::world::World;
use anyhow::{Result, bail};
use futures::future::{join_all, join3};
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tollgate_api::kind::Kind;
use tollgate_api::view::decode;
use tollgate_api::view::meta::Head;
use tollgate_core::error::FieldError;
use tollgate_core::ids::ObjectRef;
use tollgate_kube::Cluster;
use tollgate_kube::watch::Feed;
use tollgate_kube::watches::Watches;

/// A healthy watch is heard from every ten seconds.
const STALE_AFTER: Duration = Duration::from_secs(15);
const SYNC_WITHIN: Duration = Duration::from_secs(120);
/// A tenant may not watch its namespace.
const READ_NAMESPACE_EVERY: Duration = Duration::from_secs(10);

struct Shared {
    snapshot: Mutex<Snapshot>,
    changes: watch::Sender<u64>,
}

/// Its watches run as tasks of the current runtime, and end when it is dropped.
pub struct Live {
    pub cluster: Cluster,
    shared: Arc<Shared>,
    watches: Arc<Watches>,
    _tasks: JoinSet<()>,
}

struct Delivery(Arc<Shared>, Kind);

impl Shared {
    fn change<T>(&self, kind: Kind, change: impl FnOnce(&mut World) -> T) -> T {
        let result = change(&mut self.snapshot.lock().world);
        // The Lease changes all the time, and that is no news.
        if kind != Kind::LEASE {
            self.changes.send_modify(|count| *count += 1);
        }
        result
    }
}

impl Feed for Delivery {
    fn apply(&mut self, json: &str) -> Result<ObjectRef, FieldError> {
        // A malformed object is in the world too, and its end must be reported.
        let applied = self.0.change(self.1, |world| world.apply(self.1, json));
        applied.or_else(|_| decode::<Head>(json).map(|head| head.metadata.id()))
    }

    fn remove(&mut self, id: &ObjectRef) {
        self.0.change(self.1, |world| world.remove(self.1, id));
    }
}

impl Live {
    /// Returns once every kind that the caller may list has been read.
    pub async fn open(cluster: &Cluster, scope: &Scope) -> Result<Self> {
        let (world, mut sources) = (Mutex::new(scope.world()), scope.sources());
        let probes =
            join_all(sources.iter().map(|(_, source)| async move { (source.kind, cluster.probe(source).await) }));
        let (keys, namespace, mut results) =
            join3(scope.read_keys(cluster, &world), scope.read_namespace(cluster, &world), probes).await;
        results.extend([(Kind::SECRET, keys), (Kind::NAMESPACE, namespace)]);
        let unseen = scope.gaps(cluster, results)?;
        sources.retain(|(_, source)| unseen.iter().all(|gap| gap.kind != source.kind));

        let snapshot = Mutex::new(Snapshot { world: world.into_inner(), unseen });
        let shared = Arc::new(Shared { snapshot, changes: watch::Sender::new(0) });
        let (watches, mut tasks) = (Arc::new(Watches::new(sources)), JoinSet::new());
        tasks.spawn({
            let (watches, cluster, shared) = (watches.clone(), cluster.clone(), shared.clone());
            // If a watch dies, they all fall silent, and the view says that it is stale.
            async move { drop(watches.run(&cluster, |row| Box::new(Delivery(shared.clone(), row.kind))).await) }
        });
        if let Some(name) = &scope.namespace {
            tasks.spawn(poll_namespace(cluster.clone(), name.clone(), shared.clone()));
        }
        let started = Instant::now();
        while let Some(behind) = watches.unsynced() {
            if started.elapsed() > SYNC_WITHIN {
                bail!("cannot list {} at {} within {SYNC_WITHIN:?}", behind.plural, cluster.url);
            }
            sleep(Duration::from_millis(10)).await;
        }
        let mut snapshot = shared.snapshot.lock();
        snapshot.world.refresh(jiff::Timestamp::now());
        snapshot.allow_for_unseen_devices();
        drop(snapshot);
        Ok(Self { cluster: cluster.clone(), shared, watches, _tasks: tasks })
    }

    /// Looks at the world as it is now. The watches wait meanwhile.
    pub fn read<T>(&self, look: impl FnOnce(&Snapshot) -> T) -> T {
        let mut snapshot = self.shared.snapshot.lock();
        snapshot.world.refresh(jiff::Timestamp::now());
        look(&snapshot)
    }

    /// Counts the changes so far.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.shared.changes.subscribe()
    }

    /// Whether some watch has lost the API server, so that the world may be out of date.
    pub fn is_stale(&self) -> bool {
        self.watches
            .matching(|_| true)
            .iter()
            .any(|watch| watch.progress().heard.is_none_or(|at| at.elapsed() > STALE_AFTER))
    }
}

async fn poll_namespace(cluster: Cluster, name: String, shared: Arc<Shared>) {
    loop {
        sleep(READ_NAMESPACE_EVERY).await;
        if let Ok(json) = cluster.get::<Box<serde_json::value::RawValue>>(&Kind::NAMESPACE.path("", &name)).await {
            drop(shared.change(Kind::NAMESPACE, |world| world.apply(Kind::NAMESPACE, json.get())));
        }
    }
}
