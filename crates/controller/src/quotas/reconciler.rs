//! Works through the queue of quotas that have changed.

use super::copies::Copies;
use super::grants::GrantStatuses;
use super::managed::ManagedQuotas;
use super::status::Statuses;
use super::store::{Job, Quotas};
use crate::policy::{OPTIONAL_KINDS, Policy};
use crate::quotas::served::ServedKinds;
use crate::upkeep::checks::Checks;
use anyhow::Result;
use std::time::Duration;
use tollgate_api::view::quota::copy_name;
use tollgate_core::limits::quota::QuotaKey;
use tollgate_kube::ApiError;
use tollgate_kube::watches::Watches;

const AT_ONCE: usize = 8;

pub struct Reconciler {
    pub watches: &'static Watches,
    pub quotas: &'static Quotas,
    pub policy: &'static Policy,
    pub checks: &'static Checks,
    pub served: &'static ServedKinds,
    pub managed: ManagedQuotas,
    pub statuses: Statuses,
    pub grants: GrantStatuses,
    pub copies: Copies,
}

impl Reconciler {
    /// The leader's part. It never ends.
    pub async fn run(&self) {
        let everything = async {
            let watches = self.watches.matching(|row| OPTIONAL_KINDS.contains(&row.kind));
            loop {
                let changes: Vec<_> =
                    watches.iter().map(|watch| Box::pin(watch.until_served(!watch.progress().served))).collect();
                self.quotas.all_edited();
                futures::future::select_all(changes).await;
            }
        };
        let reconcile = |job| async move {
            match job {
                Job::Quota(key) => self.reconcile(key).await,
                Job::Grant(name) => Ok(self.grants.reconcile(&name).await?),
                Job::Copies(name) => self.copies.reconcile(&name).await,
            }
        };
        tokio::join!(everything, self.served.keep(), self.quotas.jobs.run(AT_ONCE, reconcile));
    }

    async fn reconcile(&self, key: QuotaKey) -> Result<()> {
        if self.policy.counting(|counting| counting.needs_other_names(&key)) {
            self.checks.webhooks();
        }
        let managed = self.managed.step(&key).await.or_else(ApiError::unless_outdated);
        self.statuses.reconcile(&key, managed.as_ref().err()).await?;
        let grants =
            Vec::from_iter(self.policy.engine.lock().view().limits.grants().of(&key).map(|it| it.name.clone()));
        let copies = (!key.kind.is_namespaced()).then(|| Job::Copies(copy_name(&key)));
        grants.into_iter().map(Job::Grant).chain(copies).for_each(|job| self.quotas.jobs.add(job, Duration::ZERO));
        Ok(managed?)
    }
}
