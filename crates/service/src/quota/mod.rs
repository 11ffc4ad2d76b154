//! The quota feature: its webhooks (`create`, `update`, `growth`, `recovery`, `claims`, `validate`) and what the leader keeps right
//! (`status`, `audit`, `managed`, `handover`, `copies`).

pub mod audit;
pub mod claims;
mod copies;
pub mod create;
mod findings;
pub mod growth;
pub mod handover;
mod managed;
mod marks;
pub mod recovery;
mod served;
mod status;
pub mod store;
pub mod update;
pub mod validate;

pub use findings::list;

use crate::cluster::Kind;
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
    pub served: served::Served,
}

impl Quotas {
    /// The more quotas are changing, the longer each waits, so that status writes stay near ten a second.
    pub fn usage_changed(&self, key: QuotaKey) {
        let delay = Duration::from_millis(100) * self.jobs.len().min(35) as u32;
        self.jobs.add(Job::Quota(key), delay.max(Duration::from_millis(250)));
    }

    /// With no namespace, the cluster quotas.
    pub fn all_edited_in(&self, namespace: Option<&Name>) {
        store::within(&self.store.lock().quotas, namespace).for_each(|ours| self.edited(ours.view.quota.key.clone()));
    }

    pub fn all_edited(&self) {
        let jobs = self.store.lock().all_jobs();
        jobs.into_iter().for_each(|job| self.jobs.add(job, Duration::ZERO));
    }

    pub fn edited(&self, key: QuotaKey) {
        self.jobs.add(Job::Quota(key), Duration::ZERO);
    }
}

/// The leader's part. It never ends.
pub async fn reconcile_all(state: &State) {
    // Who counts what depends on which APIs are served.
    let everything = async {
        loop {
            let watches = [Kind::DATA_VOLUME, Kind::VMI, Kind::OPENSHIFT_QUOTA]
                .into_iter()
                .filter_map(|kind| state.watches.of(kind));
            let changes: Vec<_> = watches.map(|watch| Box::pin(watch.until_served(!watch.progress().served))).collect();
            state.quotas.all_edited();
            futures::future::select_all(changes).await;
        }
    };
    let reconcile = |job| async move {
        match job {
            Job::Quota(key) => {
                handover::review(state, &key);
                let managed = managed::reconcile(state, &key).await;
                audit::report_counts(state, &key);
                status::reconcile(state, &key, managed.as_ref().err()).await?;
                if key.namespace.is_none() {
                    state.quotas.jobs.add(Job::Copies(key.name), Duration::ZERO);
                }
                Ok(managed?)
            }
            Job::Copies(name) => copies::reconcile(state, &name).await,
        }
    };
    tokio::join!(everything, served::keep(state), state.quotas.jobs.run(AT_ONCE, reconcile));
}
