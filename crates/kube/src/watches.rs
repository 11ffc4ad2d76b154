//! The watches of one process: one for each row of a table of kinds, and those that come and go.

use crate::process::Tasks;
use crate::watch::{Feed, Watch};
use crate::{Cluster, Source};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;
use tollgate_api::kind::Kind;
use tollgate_api::kinds::row::{Row, WatchedFor};
use tollgate_core::Name;
use tollgate_core::limits::followed::Followed;

pub struct Watches {
    rows: Vec<(Row, Arc<Watch>)>,
    /// Whoever enters one here runs it. Nothing else waits for these, since the server of such a kind may be down.
    pub passing: Mutex<BTreeMap<Followed, Arc<Watch>>>,
}

impl Watches {
    pub fn new(sources: impl IntoIterator<Item = (Row, Source)>) -> Self {
        let rows = sources.into_iter().map(|(row, source)| (row, Arc::new(Watch::new(source)))).collect();
        Self { rows, passing: Mutex::default() }
    }

    /// Runs each row's watch as a task that delivers to the feed made for it. Returns only if one of them dies.
    pub async fn run(&self, cluster: &Cluster, feed: impl Fn(&Row) -> Box<dyn Feed>) -> anyhow::Error {
        let mut tasks = Tasks::default();
        for (row, watch) in &self.rows {
            let (cluster, watch, mut feed) = (cluster.clone(), watch.clone(), feed(row));
            tasks.spawn(row.kind.plural, async move { watch.run(&cluster, &mut *feed).await });
        }
        tasks.first_death().await
    }

    pub fn matching(&self, which: impl Fn(&Row) -> bool) -> Vec<Arc<Watch>> {
        self.rows.iter().filter(|(row, _)| which(row)).map(|(_, watch)| watch.clone()).collect()
    }

    pub fn of(&self, kind: Kind) -> Option<Arc<Watch>> {
        self.rows.iter().find(|(row, _)| row.kind == kind).map(|(_, watch)| watch.clone())
    }

    pub fn is_served(&self, kind: Kind) -> bool {
        self.of(kind).is_some_and(|watch| watch.progress().served)
    }

    /// A kind that has not been listed yet, if there is one.
    pub fn unsynced(&self) -> Option<Kind> {
        self.rows.iter().find(|(_, watch)| !watch.progress().synced).map(|(row, _)| row.kind)
    }

    /// Whether each watch that prices or limits depend on has shown lately that it misses nothing.
    pub fn are_current(&self) -> bool {
        let mut decisive = self.rows.iter().filter(|(row, _)| row.watched_for == Some(WatchedFor::Decisions));
        decisive.all(|(_, watch)| watch.progress().is_current())
    }

    /// For when the store's version has gone back.
    pub fn start_over(&self) {
        tracing::warn!("etcd seems to have been restored; listing everything again");
        self.rows
            .iter()
            .map(|(_, watch)| watch)
            .chain(self.passing.lock().values())
            .for_each(|watch| watch.start_over());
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
