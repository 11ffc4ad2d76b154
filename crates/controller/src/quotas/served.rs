//! The kinds that the cluster serves, read only while some quota has a `count/` limit.

use crate::quotas::store::Quotas;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tollgate_core::Resource;
use tollgate_core::limits::quota::Quota;
use tollgate_core::policy::counts::Discovery;
use tollgate_kube::Cluster;

/// No watch announces the kinds of an aggregated API server.
const READ_EVERY: Duration = Duration::from_secs(60);
/// Discovery lists a kind a moment after its definition has changed.
const SETTLES_WITHIN: Duration = Duration::from_secs(2);

pub struct ServedKinds {
    cluster: &'static Cluster,
    quotas: &'static Quotas,
    last: Mutex<Option<(Instant, Arc<Discovery>)>>,
    outdated: Notify,
}

fn has_counts(quota: &Quota) -> bool {
    let is_certain = |resource: &Resource| [Resource::POD_COUNT, Resource::CLAIMS].contains(resource);
    quota.limits.iter().any(|limit| limit.name.starts_with("count/") && !is_certain(&limit.resource))
}

impl ServedKinds {
    pub fn new(cluster: &'static Cluster, quotas: &'static Quotas) -> Self {
        Self { cluster, quotas, last: Mutex::default(), outdated: Notify::new() }
    }

    pub fn outdate(&self) {
        self.outdated.notify_one();
    }

    /// If the API server does not answer, the last that it said.
    async fn read(&self, no_older_than: Duration) -> Option<Arc<Discovery>> {
        let last = &self.last;
        if last.lock().as_ref().is_none_or(|(at, _)| at.elapsed() >= no_older_than) {
            match self.cluster.with_deadline(Duration::from_secs(2)).discover().await {
                Ok(served) => *last.lock() = Some((Instant::now(), Arc::new(served))),
                Err(error) => tracing::warn!(%error, "cannot read which kinds are served"),
            }
        }
        last.lock().as_ref().map(|(_, served)| served.clone())
    }

    /// For a warning, since a kind and its quota are often applied together.
    pub async fn now(&self, quota: &Quota) -> Option<Arc<Discovery>> {
        if has_counts(quota) { self.read(Duration::ZERO).await } else { None }
    }

    /// For a condition, which [`Self::keep`] has looked at again when the answer changes.
    pub async fn lately(&self, quota: &Quota) -> Option<Arc<Discovery>> {
        if has_counts(quota) { self.read(READ_EVERY * 2).await } else { None }
    }

    /// The leader's part. It never ends.
    pub async fn keep(&self) {
        let mut told = None;
        loop {
            if timeout(READ_EVERY, self.outdated.notified()).await.is_ok() {
                sleep(SETTLES_WITHIN).await;
            }
            let counting: Vec<_> = self.quotas.ours().into_iter().filter(|ours| has_counts(&ours.view.quota)).collect();
            if counting.is_empty() {
                self.last.lock().take();
                continue;
            }
            let found = self.read(Duration::ZERO).await;
            if std::mem::replace(&mut told, found.clone()) != found {
                counting.into_iter().for_each(|ours| self.quotas.edited(ours.key().clone()));
            }
        }
    }
}
