//! Keeps a copy of each cluster quota in each namespace that it selects.

use super::Job;
use super::managed::derived;
use super::status::Figures;
use super::store::{Stored, is_labelled};
use crate::cluster::{ApiError, Kind};
use crate::state::State;
use anyhow::Result;
use futures::StreamExt;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::time::Duration;
use tokio::time::Instant;
use tollgate_api::crd::quota::{Amounts, ClusterQuotaSpec, ClusterQuotaStatus, NamespaceAmounts, Report};
use tollgate_api::proof::fingerprint;
use tollgate_api::view::decode;
use tollgate_api::view::meta::Meta;
use tollgate_core::ids::ObjectRef;
use tollgate_core::quota::QuotaKey;
use tollgate_core::{Name, Uid};

/// Usage is copied at most once in this time for each copy to be written: 100 copies every 20 s.
const PACE: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const AT_ONCE: usize = 4;

const TRIMMED: &str = "only this namespace is listed, and the total is as of the last change in this namespace";

/// Digests of a copy, since each may hold the status of a hundred namespaces.
#[derive(Clone, Debug)]
pub struct Copy {
    pub id: ObjectRef,
    owner: Option<Uid>,
    labelled: bool,
    spec: Digest,
    status: Digest,
}

type Digest = [u64; 2];

fn digest(value: &impl Serialize) -> Digest {
    fingerprint([serde_json::to_string(value).unwrap_or_default().as_str()])
}

/// A trimmed copy is not rewritten for the total's sake, or one pod would cost a write in every namespace.
fn status_digest(status: &ClusterQuotaStatus) -> Digest {
    match status.trimmed {
        None => digest(status),
        Some(_) => digest(&(&status.trimmed, &status.total.hard, &status.namespaces)),
    }
}

impl Copy {
    pub fn read(meta: &Meta, json: &str) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Body {
            spec: ClusterQuotaSpec,
            status: ClusterQuotaStatus,
        }
        let Body { spec, status } = decode(json).unwrap_or_default();
        let owner = meta.owner(Kind::CLUSTER_QUOTA.group, Kind::CLUSTER_QUOTA.kind).map(|owner| owner.uid);
        Self { id: meta.id(), owner, labelled: is_labelled(meta), spec: digest(&spec), status: status_digest(&status) }
    }
}

/// The total must be as new as the part, since it is not put right later. The quota's status may be older.
fn own_part((total, summary): &(Amounts, String), part: NamespaceAmounts) -> ClusterQuotaStatus {
    ClusterQuotaStatus {
        total: total.clone(),
        namespaces: Some(vec![part]),
        trimmed: Some(TRIMMED.into()),
        report: Report { summary: Some(summary.clone()), ..Report::default() },
    }
}

pub async fn reconcile(state: &State, name: &Name) -> Result<()> {
    let key = QuotaKey { namespace: None, name: name.clone() };
    let (ours, mut existing, copied_at) = {
        let store = &mut *state.quotas.store.lock();
        let ours = store.quotas.get(&key).cloned();
        let copied_at = if ours.is_some() { store.copied_at.get(name).copied() } else { store.copied_at.remove(name) };
        (ours, store.copies.get(name).cloned().unwrap_or_default(), copied_at)
    };
    let is_live =
        |namespace: &str| state.core().engine.namespace(namespace).is_some_and(|namespace| !namespace.terminating);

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
        let Some(figures) = Figures::take(state, ours).filter(|_| is_current && !ours.view.meta.is_deleting()) else {
            return Ok(());
        };
        let (spec, whole) = (digest(&spec_of(ours)), status_digest(&ours.status));
        let trimmed = ours.status.trimmed.is_some() || figures.namespaces.len() > super::status::MAX_LISTED_IN_FULL;
        let total = figures.total();
        for part in figures.parts() {
            let (copy, namespace) = (existing.remove(part.namespace.as_str()), part.namespace.clone());
            let own = trimmed.then(|| own_part(&total, part));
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
            Some(due) => state.quotas.jobs.add(Job::Copies(name.clone()), due - Instant::now()),
            None => {
                urgent.append(&mut outdated);
                refreshed = Some(Instant::now());
            }
        }
    }
    let mut results = Vec::new();
    // A restore may have dropped a copy's owner.
    let is_ours = |copy: &Copy| copy.owner.is_some() || (copy.labelled && ours.is_some());
    for copy in existing.values().filter(|copy| is_ours(copy) && is_live(&copy.id.namespace)) {
        results.push(state.cluster.delete(Kind::QUOTA_COPY, &copy.id).await);
    }
    if let Some(ours) = &ours {
        let writes =
            urgent.iter().map(|(namespace, copy, own)| write(state, ours, namespace, copy.as_ref(), own.as_ref()));
        results.extend(
            futures::stream::iter(writes.collect::<Vec<_>>()).buffer_unordered(AT_ONCE).collect::<Vec<_>>().await,
        );
    }
    if let Some(error) = results.into_iter().filter_map(Result::err).find(|error| !error.is_outdated()) {
        return Err(error.into());
    }
    // Not after a failure: the retry would find nothing due, and its success would end the backing off.
    state.quotas.store.lock().copied_at.extend(refreshed.map(|at| (name.clone(), at)));
    Ok(())
}

fn spec_of(ours: &Stored) -> ClusterQuotaSpec {
    ClusterQuotaSpec { quota: ours.view.spec.clone(), selector: ours.view.selector.clone().unwrap_or_default() }
}

async fn write(
    state: &State,
    ours: &Stored,
    namespace: &str,
    copy: Option<&Copy>,
    own: Option<&ClusterQuotaStatus>,
) -> Result<(), ApiError> {
    let (kind, name) = (Kind::QUOTA_COPY, &ours.view.meta.name);
    let version = copy.map(|copy| Name::from(copy.id.version.to_string()));
    let body = json!({"spec": spec_of(ours), "status": own.unwrap_or(&ours.status)});
    let object = derived(kind, name, &ours.view, version.as_ref(), body);
    match copy {
        Some(_) => state.cluster.replace::<IgnoredAny>(&kind.path(namespace, name), &object).await.map(drop),
        None => state.cluster.create::<IgnoredAny>(kind, namespace, &object).await.map(drop),
    }
}
