//! A world that watches keep current.

use super::{Scope, Sight, sources};
use crate::world::World;
use anyhow::{Result, bail};
use futures::future::{join_all, join3};
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tollgate_api::view::decode;
use tollgate_api::view::meta::Head;
use tollgate_core::ids::ObjectRef;
use tollgate_service::cluster::watch::{Feed, Watch};
use tollgate_service::cluster::{Cluster, Kind};

/// A healthy watch is heard from every ten seconds.
const STALE_AFTER: Duration = Duration::from_secs(15);
const SYNC_WITHIN: Duration = Duration::from_secs(120);
/// A tenant may not watch its namespace.
const READ_NAMESPACE_EVERY: Duration = Duration::from_secs(10);

struct Shared {
    sight: Mutex<Sight>,
    changes: watch::Sender<u64>,
}

/// Its watches run as tasks of the current runtime, and end when it is dropped.
pub struct Live {
    pub cluster: Cluster,
    shared: Arc<Shared>,
    watches: Vec<Arc<Watch>>,
    _tasks: JoinSet<()>,
}

struct Delivery(Arc<Shared>, Kind);

impl Shared {
    fn change<T>(&self, kind: Kind, change: impl FnOnce(&mut World) -> T) -> T {
        let result = change(&mut self.sight.lock().world);
        // The Lease changes all the time, and that is no news.
        if kind != Kind::LEASE {
            self.changes.send_modify(|count| *count += 1);
        }
        result
    }
}

impl Feed for Delivery {
    fn apply(&mut self, json: &str) -> Result<ObjectRef, String> {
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
        let (world, mut sources) = (Mutex::new(scope.world()), sources::of(scope));
        let probes = join_all(sources.iter().map(|source| async move { (source.kind, cluster.probe(source).await) }));
        let (keys, namespace, mut results) =
            join3(scope.read_keys(cluster, &world), scope.read_namespace(cluster, &world), probes).await;
        results.extend([(Kind::SECRET, keys), (Kind::NAMESPACE, namespace)]);
        let unseen = scope.gaps(cluster, results)?;
        sources.retain(|source| unseen.iter().all(|gap| gap.kind != source.kind));

        let sight = Mutex::new(Sight { world: world.into_inner(), unseen });
        let shared = Arc::new(Shared { sight, changes: watch::Sender::new(0) });
        let watches: Vec<_> = sources.into_iter().map(|source| Arc::new(Watch::new(source))).collect();
        let mut tasks = JoinSet::new();
        for watch in &watches {
            let (watch, cluster, mut feed) =
                (watch.clone(), cluster.clone(), Delivery(shared.clone(), watch.source.kind));
            tasks.spawn(async move { watch.run(&cluster, &mut feed).await });
        }
        if let Some(name) = &scope.namespace {
            tasks.spawn(poll_namespace(cluster.clone(), name.clone(), shared.clone()));
        }
        let started = Instant::now();
        while let Some(behind) = watches.iter().find(|watch| !watch.progress().synced) {
            if started.elapsed() > SYNC_WITHIN {
                bail!("cannot list {} at {} within {SYNC_WITHIN:?}", behind.source.kind.plural, cluster.url);
            }
            sleep(Duration::from_millis(10)).await;
        }
        Ok(Self { cluster: cluster.clone(), shared, watches, _tasks: tasks })
    }

    /// Looks at the world as it is now. The watches wait meanwhile.
    pub fn read<T>(&self, look: impl FnOnce(&Sight) -> T) -> T {
        let mut sight = self.shared.sight.lock();
        sight.world.refresh(jiff::Timestamp::now());
        look(&sight)
    }

    /// Counts the changes so far.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.shared.changes.subscribe()
    }

    /// Whether some watch has lost the API server, so that the world may be out of date.
    pub fn is_stale(&self) -> bool {
        self.watches.iter().any(|watch| watch.progress().heard.is_none_or(|at| at.elapsed() > STALE_AFTER))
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
