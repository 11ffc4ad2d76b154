//! The watches of one process, one for each row of a table of kinds. Rows can be added while the others run.

use crate::process::Tasks;
use crate::watch::Progress;
use crate::watch::{Feed, Watch};
use crate::{Cluster, Source};
use parking_lot::RwLock;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::sync::Notify;
use tollgate_api::kind::Kind;
use tollgate_api::kinds::row::{Row, WatchedFor};
use tollgate_core::Name;

const STALE_AFTER: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Watches {
    rows: RwLock<Vec<(Row, Arc<Watch>)>>,
    /// How many rows there were when the watches began to run.
    at_start: OnceLock<usize>,
    added: Notify,
}

impl Watches {
    pub fn add(&self, row: Row, source: Source) {
        self.rows.write().push((row, Arc::new(Watch::new(source))));
        self.added.notify_one();
    }

    /// Runs each watch as a task that delivers to the feed made for its row. Returns only if one of them dies.
    pub async fn run(&self, cluster: &Cluster, feed: impl Fn(&Row) -> Box<dyn Feed>) -> anyhow::Error {
        let (mut tasks, mut started) = (Tasks::default(), 0);
        loop {
            let added: Vec<_> = self.rows.read().iter().skip(started).cloned().collect();
            started += added.len();
            self.at_start.get_or_init(|| started);
            for (row, watch) in added {
                let (cluster, mut feed) = (cluster.clone(), feed(&row));
                tasks.spawn(row.kind.plural, async move { watch.run(&cluster, &mut *feed).await });
            }
            tokio::select! {
                death = tasks.first_death() => return death,
                () = self.added.notified() => {}
            }
        }
    }

    pub fn matching(&self, which: impl Fn(&Row) -> bool) -> Vec<Arc<Watch>> {
        self.rows.read().iter().filter(|(row, _)| which(row)).map(|(_, watch)| watch.clone()).collect()
    }

    pub fn of(&self, kind: Kind) -> Option<Arc<Watch>> {
        self.rows.read().iter().find(|(row, _)| row.kind == kind).map(|(_, watch)| watch.clone())
    }

    pub fn is_served(&self, kind: Kind) -> bool {
        self.of(kind).is_some_and(|watch| watch.progress().served)
    }

    /// A kind that has not been listed yet, if there is one. A row that was added later holds nothing up, so it does not count.
    pub fn unsynced(&self) -> Option<Kind> {
        let rows = self.rows.read();
        let mut first = rows.iter().take(self.at_start.get().copied().unwrap_or(usize::MAX));
        first.find(|(_, watch)| !watch.progress().synced).map(|(row, _)| row.kind)
    }

    /// Whether each watch that prices or limits depend on has shown lately that it misses nothing.
    pub fn are_current(&self) -> bool {
        let (rows, now) = (self.rows.read(), tokio::time::Instant::now());
        let mut decisive = rows.iter().filter(|(row, _)| row.watched_for == Some(WatchedFor::Decisions));
        let is_current = |Progress { heard, doubted, .. }| !doubted && heard.is_some_and(|at| now - at < STALE_AFTER);
        decisive.all(|(_, watch)| is_current(watch.progress()))
    }

    /// For when the store's version has gone back.
    pub fn start_over(&self) {
        tracing::warn!("etcd seems to have been restored; listing everything again");
        for watch in self.matching(|_| true) {
            watch.relist();
            watch.doubt();
        }
    }

    /// Returns once each kind has been delivered as it stands now, in one namespace or with an empty name in all.
    pub async fn catch_up_on(&self, cluster: &Cluster, parts: impl IntoIterator<Item = (Kind, &str)>) {
        let watches = parts.into_iter().filter_map(|(kind, namespace)| Some((self.of(kind)?, Name::from(namespace))));
        let catch_up = |(watch, namespace): (Arc<Watch>, Name)| async move {
            watch.catch_up(cluster, &watch.source.clone().within(&namespace)).await;
        };
        futures::future::join_all(watches.map(catch_up).collect::<Vec<_>>()).await;
    }
}
