//! A queue of keys to reconcile: each at most once at a time, coalesced while it waits, retried with backoff.

use crate::backoff::Backoff;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A task that takes longer, as behind a webhook that hangs in one namespace, gives its place to the next.
const SLOW_AFTER: Duration = Duration::from_millis(500);
const MAX_SLOW: usize = 64;

pub struct WorkQueue<K> {
    waiting: Mutex<Waiting<K>>,
    added: Notify,
}

struct Waiting<K> {
    due: BTreeMap<K, Instant>,
    order: BTreeSet<(Instant, K)>,
}

impl<K> Default for WorkQueue<K> {
    fn default() -> Self {
        Self { waiting: Mutex::new(Waiting { due: BTreeMap::new(), order: BTreeSet::new() }), added: Notify::new() }
    }
}

impl<K: Clone + Ord + Debug> WorkQueue<K> {
    pub fn backlog(&self) -> usize {
        self.waiting.lock().due.len()
    }

    /// Asks for `key` to be reconciled no later than `delay` from now.
    pub fn add(&self, key: K, delay: Duration) {
        let (waiting, at) = (&mut *self.waiting.lock(), Instant::now() + delay);
        if waiting.due.get(&key).is_some_and(|due| *due <= at) {
            return;
        }
        if let Some(later) = waiting.due.insert(key.clone(), at) {
            waiting.order.remove(&(later, key.clone()));
        }
        waiting.order.insert((at, key));
        self.added.notify_one();
    }

    pub fn clear(&self) {
        let waiting = &mut *self.waiting.lock();
        waiting.due.clear();
        waiting.order.clear();
    }

    /// The first key that is due and not running, or else when the next one will be.
    fn take(&self, running: &BTreeMap<K, Instant>) -> Result<K, Option<Instant>> {
        let waiting = &mut *self.waiting.lock();
        let (at, key) = waiting.order.iter().find(|(_, key)| !running.contains_key(key)).cloned().ok_or(None)?;
        if at > Instant::now() {
            return Err(Some(at));
        }
        waiting.due.remove(&key);
        waiting.order.remove(&(at, key.clone()));
        Ok(key)
    }

    pub async fn run<F: Future<Output = anyhow::Result<()>>>(&self, at_once: usize, reconcile: impl Fn(K) -> F) {
        let (mut tasks, mut running) = (FuturesUnordered::new(), BTreeMap::new());
        let mut failing = BTreeMap::new();
        loop {
            let mut next = None;
            while running.len() < at_once + MAX_SLOW {
                let prompt = || running.values().filter(|slow_from| **slow_from > Instant::now());
                if prompt().count() >= at_once {
                    next = Some(prompt().min().copied().unwrap_or_else(Instant::now));
                    break;
                }
                let Ok(key) = self.take(&running).map_err(|at| next = at) else { break };
                running.insert(key.clone(), Instant::now() + SLOW_AFTER);
                let task = reconcile(key.clone());
                tasks.push(async move { (key, task.await) });
            }
            tokio::select! {
                Some((key, result)) = tasks.next() => {
                    running.remove(&key);
                    if let Err(error) = result {
                        tracing::warn!(?key, error = format!("{error:#}"), "reconciling failed; retrying");
                        let pause = failing.entry(key.clone()).or_insert(Backoff::up_to(LONGEST_PAUSE)).pause();
                        self.add(key, pause);
                    } else {
                        failing.remove(&key);
                    }
                }
                () = self.added.notified() => {}
                () = sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn tasks_that_hang_keep_no_other_from_running() {
        let (queue, done) = (WorkQueue::default(), Notify::new());
        (0..3).for_each(|key| queue.add(key, Duration::ZERO));
        let reconcile = async |key| {
            if key < 2 {
                std::future::pending::<()>().await;
            }
            done.notify_one();
            Ok(())
        };
        tokio::select! {
            () = queue.run(1, reconcile) => unreachable!(),
            outcome = tokio::time::timeout(LONGEST_PAUSE, done.notified()) => outcome.unwrap(),
        }
    }
}
