//! Works out a quota's status, and writes it if it differs.

use super::findings::{self, Finding, Topic};
use super::store::{Stored, kind_of};
use super::{managed, served};
use crate::cluster::{ApiError, Patch};
use crate::events::Warning;
use crate::state::State;
use anyhow::Result;
use http::StatusCode;
use serde_json::json;
use std::collections::HashMap;
use std::sync::Arc;
use tollgate_api::crd::quota::{Amounts, ClusterQuotaStatus, NamespaceAmounts, QuotaStatus, Report};
use tollgate_api::crd::{Condition, QuantityText, ResourceList};
use tollgate_core::ledger::Sum;
use tollgate_core::quota::{Limit, QuotaKey};
use tollgate_core::{Amount, Name, Quantity};

/// Up to this many namespaces, a cluster quota lists them all.
pub const MAX_LISTED_IN_FULL: usize = 100;
/// The most bytes that the list of namespaces takes. etcd stores 1.5 MiB at most.
const MAX_LIST_BYTES: usize = 600 << 10;

/// What the ledger and the managed quota hold for one quota, at one moment.
pub struct Figures<'a> {
    ours: &'a Stored,
    hard: ResourceList,
    total: Vec<Sum>,
    /// Each namespace, whether it is gated, and its sums.
    pub namespaces: Vec<(Name, bool, Vec<Sum>)>,
    delegated: Vec<&'a Limit>,
    native: Option<Arc<Stored>>,
}

fn canonical(written: &QuantityText) -> QuantityText {
    let text = written.text();
    let exact = text.parse::<Quantity>().ok().filter(|quantity| quantity.amount.nanos().abs() <= Amount::MAX.nanos());
    QuantityText::Text(exact.map_or_else(|| text.into_owned(), |quantity| quantity.to_string()))
}

fn zero() -> QuantityText {
    QuantityText::Text("0".into())
}

impl<'a> Figures<'a> {
    /// `None` while the engine and the store hold different versions of the quota.
    pub fn take(state: &State, ours: &'a Stored) -> Option<Self> {
        let view = &ours.view;
        let (delegated, native) = (managed::delegated(state, view), managed::current(state, &view.quota.key));
        let engine = &state.core().engine;
        let tally = engine.tally(&view.quota.key).filter(|tally| tally.quota == view.quota)?;
        Some(Self {
            ours,
            hard: view
                .spec
                .hard
                .iter()
                .flatten()
                .filter(|(_, written)| **written != QuantityText::Blank)
                .map(|(name, written)| (name.clone(), canonical(written)))
                .collect(),
            total: tally.total.clone(),
            namespaces: tally
                .namespaces
                .iter()
                .map(|(name, sums)| (name.clone(), engine.is_gated(name), sums.clone()))
                .collect(),
            delegated,
            native,
        })
    }

    fn amounts(&self, sums: &[Sum], native: Option<&Amounts>) -> Amounts {
        let mut used: ResourceList = self.hard.keys().map(|name| (name.clone(), zero())).collect();
        for (limit, sum) in self.ours.view.quota.limits.iter().zip(sums) {
            // The ledger counts claims too, and stands in until native quota has counted.
            let by_native = native
                .filter(|_| self.delegated.contains(&limit))
                .and_then(|native| native.used.as_ref()?.get(limit.name.as_str()));
            let amount = by_native.map_or_else(|| QuantityText::Text(limit.resource.show(sum.used)), canonical);
            used.insert(limit.name.to_string(), amount);
        }
        Amounts { hard: Some(self.hard.clone()), used: Some(used) }
    }

    /// Every namespace's part.
    pub fn parts(&self) -> Vec<NamespaceAmounts> {
        let native = self.native.iter().flat_map(|native| native.status.namespaces.iter().flatten());
        let native: HashMap<&str, &Amounts> = native.map(|part| (part.namespace.as_str(), &part.status)).collect();
        let part = |(name, _, sums): &(Name, bool, Vec<Sum>)| NamespaceAmounts {
            namespace: name.to_string(),
            status: self.amounts(sums, native.get(name.as_str()).copied()),
        };
        self.namespaces.iter().map(part).collect()
    }

    /// The total, and the same on one line.
    pub fn total(&self) -> (Amounts, String) {
        let total = self.amounts(&self.total, self.native.as_ref().map(|native| &native.status.total));
        let used = total.used.iter().flatten().zip(self.hard.values());
        let summary: Vec<String> =
            used.map(|((name, used), hard)| format!("{name}: {}/{}", used.text(), hard.text())).collect();
        (total, summary.join(", "))
    }

    fn status(&self, findings: &[Finding]) -> ClusterQuotaStatus {
        let (total, summary) = self.total();
        let rare = findings.iter().map(|finding| finding.topic).find(|topic| *topic == Topic::Proven);
        let topics = [Topic::Enforced, Topic::Chargeable, Topic::Exclusive, Topic::Bounded, Topic::WithinLimits]
            .into_iter()
            .chain(rare);
        let waived = self
            .ours
            .view
            .quota
            .limits
            .iter()
            .zip(&self.total)
            .filter(|(limit, sum)| !sum.waived.is_zero() && !self.delegated.contains(limit));
        let waived: ResourceList = waived
            .map(|(limit, sum)| (limit.name.to_string(), QuantityText::Text(limit.resource.show(sum.waived))))
            .collect();
        let report = Report {
            summary: Some(summary),
            waived: (!waived.is_empty()).then_some(waived),
            conditions: Some(topics.map(|topic| self.condition(topic, findings)).collect()),
        };
        let (namespaces, trimmed) =
            if self.ours.view.quota.key.namespace.is_some() { (None, None) } else { self.listed_parts() };
        ClusterQuotaStatus { total, namespaces, trimmed, report }
    }

    fn listed_parts(&self) -> (Option<Vec<NamespaceAmounts>>, Option<String>) {
        let (mut parts, selected) = (self.parts(), self.namespaces.len());
        let room = MAX_LIST_BYTES / (120 + self.hard.keys().map(|name| 2 * (name.len() + 30)).sum::<usize>());
        if selected <= MAX_LISTED_IN_FULL.min(room) {
            return (Some(parts), None);
        }
        parts.retain(|part| part.status.used.iter().flatten().any(|(_, used)| *used != zero()));
        let busy = parts.len();
        parts.truncate(room);
        let listed = if busy > room { format!("the first {room} of the {busy}") } else { format!("the {busy}") };
        (Some(parts), Some(format!("{selected} namespaces are selected; only {listed} that use something are listed")))
    }

    fn condition(&self, topic: Topic, findings: &[Finding]) -> Condition {
        let mut found = findings.iter().filter(|finding| finding.topic == topic).peekable();
        let (status, reason) = found.peek().map_or(("True", "AsExpected"), |first| ("False", first.reason));
        let name = format!("{topic:?}");
        let before = self
            .ours
            .status
            .report
            .conditions
            .iter()
            .flatten()
            .find(|before| before.r#type == name && before.status == status);
        let since = before.and_then(|before| before.last_transition_time.clone());
        Condition {
            r#type: name,
            status: status.into(),
            reason: Some(reason.into()),
            message: findings::list(found.map(|finding| &finding.message), ". "),
            observed_generation: Some(self.ours.view.meta.generation),
            last_transition_time: since.or_else(|| Some(format!("{:.0}", jiff::Timestamp::now()))),
            last_heartbeat_time: None,
        }
    }
}

pub async fn reconcile(state: &State, key: &QuotaKey, managed_error: Option<&ApiError>) -> Result<()> {
    let Some(ours) = state.quotas.store.lock().quotas.get(key).cloned() else { return Ok(()) };
    let served = served::lately(state, &ours.view.quota).await;
    let Some(figures) = Figures::take(state, &ours) else { return Ok(()) };
    let namespaces: Vec<_> = figures.namespaces.iter().map(|(name, gated, _)| (name.clone(), *gated)).collect();
    let mut findings = findings::find(state, &ours.view, &namespaces, served.as_deref());
    if let Some(ApiError::Status { message, .. }) =
        managed_error.filter(|error| !error.is(StatusCode::TOO_MANY_REQUESTS))
    {
        let message = format!("object counts and storage are not enforced: cannot write the managed quota: {message}");
        findings.push(Finding { topic: Topic::Enforced, reason: "ManagedQuotaFailed", message });
    } else if let Some(names) = findings::list(
        managed::not_in_force(state, &ours.view, &figures.delegated).iter().map(|limit| &limit.name),
        ", ",
    ) {
        let message = format!(
            "not in force until Kubernetes has counted for the managed quota: {names}; if this lasts, check that the controller manager runs"
        );
        findings.push(Finding { topic: Topic::Enforced, reason: "NotCountedYet", message });
    }
    let status = figures.status(&findings);
    if status == ours.status {
        return Ok(());
    }

    let (kind, id) = (kind_of(key), ours.view.meta.id());
    if let Some(invalid) = findings.into_iter().find(|finding| finding.reason == "InvalidSpec")
        && status.report.conditions != ours.status.report.conditions
    {
        state.events.warn(Warning::once(kind, id.clone(), "InvalidQuota", invalid.message));
    }
    let status = match key.namespace {
        Some(_) => json!(QuotaStatus { amounts: status.total, report: status.report }),
        None => json!(status),
    };
    // The uid is immutable, so this fails on a namesake.
    let patch = json!([{"op": "add", "path": "/metadata/uid", "value": id.uid}, {"op": "add", "path": "/status", "value": status}]);
    match state.cluster.patch(&format!("{}/status", kind.path(&id.namespace, &id.name)), Patch::Json, &patch).await {
        Err(error) if !error.is_outdated() => Err(error.into()),
        _ => Ok(()),
    }
}
