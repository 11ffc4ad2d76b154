//! The quota feature: its webhooks (`create`, `update`, `validate`) and what the leader keeps right
//! (`status`, `managed`, `copies`).

mod copies;
pub mod create;
mod findings;
mod managed;
mod status;
pub mod store;
pub mod update;
pub mod validate;

use crate::state::State;
use crate::work::WorkQueue;
use parking_lot::Mutex;
use std::time::Duration;
use tollgate_core::Name;
use tollgate_core::quota::QuotaKey;

const AT_ONCE: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    /// A quota's managed quota and status.
    Quota(QuotaKey),
    /// A cluster quota's copies.
    Copies(Name),
}

#[derive(Default)]
pub struct Quotas {
    pub store: Mutex<store::Store>,
    pub jobs: WorkQueue<Job>,
}

impl Quotas {
    /// The more quotas are changing, the longer each waits, so that status writes stay near ten a second.
    pub fn usage_changed(&self, key: QuotaKey) {
        let delay = Duration::from_millis(100) * self.jobs.len().min(35) as u32;
        self.jobs.add(Job::Quota(key), delay.max(Duration::from_millis(250)));
    }

    pub fn edited(&self, key: QuotaKey) {
        self.jobs.add(Job::Quota(key), Duration::ZERO);
    }
}

/// The leader's part. It never ends.
pub async fn reconcile_all(state: &State) {
    let jobs = state.quotas.store.lock().all_jobs();
    jobs.into_iter().for_each(|job| state.quotas.jobs.add(job, Duration::ZERO));
    let reconcile = |job| async move {
        match job {
            Job::Quota(key) => {
                let managed = managed::reconcile(state, &key).await;
                status::reconcile(state, &key, managed.as_ref().err()).await?;
                if key.namespace.is_none() {
                    state.quotas.jobs.add(Job::Copies(key.name), Duration::ZERO);
                }
                Ok(managed?)
            }
            Job::Copies(name) => copies::reconcile(state, &name).await,
        }
    };
    state.quotas.jobs.run(AT_ONCE, reconcile).await;
}
