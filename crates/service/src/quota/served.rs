//! The kinds that the cluster serves, read only while some quota has a `count/` limit.

use crate::state::State;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tollgate_core::Resource;
use tollgate_core::quota::Quota;
use tollgate_core::quota::counts::Discovery;

/// No watch announces the kinds of an aggregated API server.
const READ_EVERY: Duration = Duration::from_secs(60);
/// Discovery lists a kind a moment after its definition has changed.
const SETTLES_WITHIN: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Served {
    last: Mutex<Option<(Instant, Arc<Discovery>)>>,
    outdated: Notify,
}

impl Served {
    pub fn outdate(&self) {
        self.outdated.notify_one();
    }
}

fn has_counts(quota: &Quota) -> bool {
    let is_certain = |resource: &Resource| [Resource::POD_COUNT, Resource::CLAIMS].contains(resource);
    quota.limits.iter().any(|limit| limit.name.starts_with("count/") && !is_certain(&limit.resource))
}

/// If the API server does not answer, the last that it said.
async fn read(state: &State, no_older_than: Duration) -> Option<Arc<Discovery>> {
    let last = &state.quotas.served.last;
    if last.lock().as_ref().is_none_or(|(at, _)| at.elapsed() >= no_older_than) {
        match state.cluster.with_deadline(Duration::from_secs(2)).discover().await {
            Ok(served) => *last.lock() = Some((Instant::now(), Arc::new(served))),
            Err(error) => tracing::warn!(%error, "cannot read which kinds are served"),
        }
    }
    last.lock().as_ref().map(|(_, served)| served.clone())
}

/// For a warning, since a kind and its quota are often applied together.
pub async fn now(state: &State, quota: &Quota) -> Option<Arc<Discovery>> {
    if has_counts(quota) { read(state, Duration::ZERO).await } else { None }
}

/// For a condition, which [`keep`] has looked at again when the answer changes.
pub async fn lately(state: &State, quota: &Quota) -> Option<Arc<Discovery>> {
    if has_counts(quota) { read(state, READ_EVERY * 2).await } else { None }
}

/// The leader's part. It never ends.
pub async fn keep(state: &State) {
    let (served, mut told) = (&state.quotas.served, None);
    loop {
        if timeout(READ_EVERY, served.outdated.notified()).await.is_ok() {
            sleep(SETTLES_WITHIN).await;
        }
        let counting: Vec<_> = {
            let store = state.quotas.store.lock();
            store.quotas.iter().filter(|(_, ours)| has_counts(&ours.view.quota)).map(|(key, _)| key.clone()).collect()
        };
        if counting.is_empty() {
            served.last.lock().take();
            continue;
        }
        let found = read(state, Duration::ZERO).await;
        if std::mem::replace(&mut told, found.clone()) != found {
            counting.into_iter().for_each(|key| state.quotas.edited(key));
        }
    }
}
