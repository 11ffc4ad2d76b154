//! Keeps a copy of each cluster quota in each namespace that it selects, and of each SharedQuota in its own namespaces.
//!
//! A node's copies have its ancestors' limits and not their usage, so one team's work causes no write in another's.

use super::derived::Derived;
use super::digest::{CopyDigest, digest, spec_of, status_digest};
use super::figures::{Figures, MAX_LISTED_IN_FULL};
use super::store::{Job, Quotas};
use crate::engine::SharedEngine;
use crate::policy::Policy;
use anyhow::Result;
use futures::StreamExt;
use std::collections::BTreeSet;
use std::time::Duration;
use tokio::time::Instant;
use tollgate_api::crd::listed;
use tollgate_api::crd::quota::{Amounts, ClusterQuotaStatus, NamespaceAmounts, Report};
use tollgate_api::crd::sharing::Level;
use tollgate_api::kind::Kind;
use tollgate_api::names::SHARED_COPY_SUFFIX;
use tollgate_api::view::quota::{StoredQuota, copy_name};
use tollgate_core::Name;
use tollgate_core::limits::quota::{Limit, QuotaKey, QuotaKind};
use tollgate_core::limits::tree::Node;
use tollgate_core::view::View;
use tollgate_kube::{ApiError, Cluster};

/// Usage is copied at most once in this time for each copy to be written: 100 copies every 20 s.
const PACE: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const AT_ONCE: usize = 4;

const TRIMMED: &str = "only this namespace is listed, and the total is as of the last change in this namespace";

/// The total must be as new as the part, since it is not put right later. The quota's status may be older.
fn own_part((total, summary): &(Amounts, String), part: NamespaceAmounts) -> ClusterQuotaStatus {
    ClusterQuotaStatus {
        total: total.clone(),
        namespaces: Some(vec![part]),
        trimmed: Some(TRIMMED.into()),
        levels: None,
        report: Report { summary: Some(summary.clone()), ..Report::default() },
    }
}

/// From the root down to this node, and the namespaces that are charged to it directly.
fn levels(view: View<'_>, key: &QuotaKey) -> Option<(Vec<Level>, BTreeSet<Name>)> {
    let (id, forest) = (view.ledger.id(key).filter(|_| key.is_node())?, view.limits.forest());
    let level = |node: &Node| {
        let (quota, given) = (view.limits.in_force(&node.quota), &forest.place(&node.quota.key.name)?.guaranteed);
        let guaranteed =
            Vec::from_iter(node.guaranteed.iter().map(|it| Limit { hard: given.get(&it.resource), ..it.clone() }));
        let [hard, guaranteed, each_namespace] = [&quota.limits, &guaranteed, &node.each_namespace].map(listed);
        Some(Level { name: quota.key.name.to_string(), hard, guaranteed, each_namespace, audit: quota.audit })
    };
    let mut levels: Vec<_> = forest.path(&key.name).filter_map(level).collect();
    levels.reverse();
    let own = view.ledger.usage(id)?.namespaces.keys().filter(|name| view.ledger.nodes_of(name).contains(&id));
    Some((levels, own.cloned().collect()))
}

pub struct Copies {
    pub cluster: &'static Cluster,
    pub engine: &'static SharedEngine,
    pub quotas: &'static Quotas,
    pub policy: &'static Policy,
}

impl Copies {
    pub async fn reconcile(&self, name: &Name) -> Result<()> {
        let keys = [
            Some(QuotaKey::new(QuotaKind::Cluster, "", name)),
            name.strip_suffix(SHARED_COPY_SUFFIX).map(QuotaKey::node),
        ];
        let (ours, mut existing, copied_at) = {
            let store = &mut *self.quotas.store.lock();
            let ours = keys.iter().flatten().find_map(|key| store.quotas.get(key)).cloned();
            let copied_at =
                if ours.is_some() { store.copied_at.get(name).copied() } else { store.copied_at.remove(name) };
            (ours, store.copies.get(name).cloned().unwrap_or_default(), copied_at)
        };
        let is_live = |namespace: &str| {
            self.engine.lock().view().limits.namespace(namespace).is_some_and(|namespace| !namespace.terminating)
        };

        // For each namespace to write: the copy there now, and its own status if it gets no whole one.
        let (mut urgent, mut outdated) = (Vec::new(), Vec::new());
        if let Some(ours) = &ours {
            let is_current = ours
                .status
                .report
                .conditions
                .iter()
                .flatten()
                .any(|condition| condition.observed_generation == Some(ours.view.meta.generation));
            let Some(figures) =
                Figures::take(self.policy, self.quotas, ours).filter(|_| is_current && !ours.view.meta.is_deleting())
            else {
                return Ok(());
            };
            let (spec, whole) = (digest(&spec_of(ours)), status_digest(&ours.status));
            let (levels, charged) = levels(self.engine.lock().view(), ours.key()).unzip();
            let count = charged.as_ref().map_or(figures.namespaces.len(), BTreeSet::len);
            let (trimmed, total) = (ours.status.trimmed.is_some() || count > MAX_LISTED_IN_FULL, figures.total());
            for part in figures.parts(|name| charged.as_ref().is_none_or(|charged| charged.contains(name))) {
                let (copy, namespace) = (existing.remove(part.namespace.as_str()), part.namespace.clone());
                let mut own = (trimmed || levels.is_some()).then(|| own_part(&total, part));
                if let Some(own) = &mut own {
                    (own.levels, own.report.grants) = (levels.clone(), figures.grants());
                    if !trimmed {
                        // A node's other conditions may name the workloads of the nodes below it.
                        let enforced =
                            ours.status.report.conditions.iter().flatten().filter(|it| it.r#type == "Enforced");
                        (own.trimmed, own.report.conditions) = (None, Some(enforced.cloned().collect()));
                    }
                }
                if ours.status.report.kept_for.is_some() {
                    // A tenant must not learn the names of another's workloads.
                    own.get_or_insert_with(|| ours.status.clone()).report.kept_for = figures.kept_for(Some(&namespace));
                }
                let status = own.as_ref().map_or(whole, status_digest);
                match copy
                    .as_ref()
                    .filter(|copy| copy.spec == spec && copy.labelled && copy.owner == Some(ours.view.meta.uid))
                {
                    _ if !is_live(&namespace) => {}
                    Some(copy) if copy.status == status => {}
                    Some(_) => outdated.push((namespace, copy, own)),
                    None => urgent.push((namespace, copy, own)),
                }
            }
        }

        let mut refreshed = None;
        if !outdated.is_empty() {
            let due = copied_at.map(|at| at + (PACE * outdated.len() as u32).min(LONGEST_WAIT));
            match due.filter(|due| *due > Instant::now()) {
                Some(due) => self.quotas.jobs.add(Job::Copies(name.clone()), due - Instant::now()),
                None => {
                    urgent.append(&mut outdated);
                    refreshed = Some(Instant::now());
                }
            }
        }
        let mut results = Vec::new();
        // A restore may have dropped a copy's owner.
        let is_ours = |copy: &CopyDigest| copy.owner.is_some() || (copy.labelled && ours.is_some());
        for copy in existing.values().filter(|copy| is_ours(copy) && is_live(&copy.id.namespace)) {
            results.push(self.cluster.delete(Kind::QUOTA_COPY, &copy.id).await);
        }
        if let Some(ours) = &ours {
            let writes =
                urgent.iter().map(|(namespace, copy, own)| self.write(ours, namespace, copy.as_ref(), own.as_ref()));
            results.extend(
                futures::stream::iter(writes.collect::<Vec<_>>()).buffer_unordered(AT_ONCE).collect::<Vec<_>>().await,
            );
        }
        if let Some(error) = results.into_iter().filter_map(Result::err).find(|error| !error.is_outdated()) {
            return Err(error.into());
        }
        // Not after a failure: the retry would find nothing due, and its success would end the backing off.
        self.quotas.store.lock().copied_at.extend(refreshed.map(|at| (name.clone(), at)));
        Ok(())
    }

    async fn write(
        &self,
        ours: &StoredQuota,
        namespace: &str,
        copy: Option<&CopyDigest>,
        own: Option<&ClusterQuotaStatus>,
    ) -> Result<(), ApiError> {
        let (owner, spec, status) = (&ours.view, spec_of(ours), Some(own.unwrap_or(&ours.status)));
        let derived = Derived { kind: Kind::QUOTA_COPY, namespace, name: &copy_name(ours.key()), owner, spec, status };
        derived.write(self.cluster, copy.map(|copy| copy.id.version)).await
    }
}
