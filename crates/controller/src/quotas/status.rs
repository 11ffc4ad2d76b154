//! Writes a quota's status if it differs, and the events that go with it.

use super::figures::Figures;
use super::store::Quotas;
use crate::events::{EventQueue, Warning};
use crate::policy::Policy;
use crate::quotas::served::ServedKinds;
use http::StatusCode;
use serde::Serialize;
use serde_json::json;
use tollgate_api::crd::quota::QuotaStatus;
use tollgate_api::crd::sharing::SharedQuotaStatus;
use tollgate_api::kind::Kind;
use tollgate_api::view::quota::StoredQuota;
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::quota::{QuotaKey, QuotaKind};
use tollgate_core::policy::audit::WOULD_EXCEED;
use tollgate_core::policy::conditions::reason::INVALID_SPEC;
use tollgate_core::text::list;
use tollgate_kube::{ApiError, Cluster, Patch};

pub struct Statuses {
    pub cluster: &'static Cluster,
    pub quotas: &'static Quotas,
    pub policy: &'static Policy,
    pub served: &'static ServedKinds,
    pub events: &'static EventQueue,
}

pub(super) async fn write_status(
    cluster: &Cluster,
    kind: Kind,
    id: &ObjectRef,
    status: &impl Serialize,
) -> Result<(), ApiError> {
    // The uid is immutable, so this fails on a namesake.
    let patch = json!([{"op": "add", "path": "/metadata/uid", "value": id.uid}, {"op": "add", "path": "/status", "value": status}]);
    let path = kind.path(&id.namespace, &id.name) + "/status";
    cluster.patch(&path, Patch::Json, &patch).await.or_else(ApiError::unless_outdated)
}

impl Statuses {
    /// `managed_error` is why its managed quota could not be written just now.
    pub async fn reconcile(&self, key: &QuotaKey, managed_error: Option<&ApiError>) -> Result<(), ApiError> {
        let Some(ours) = self.quotas.get(key) else { return Ok(()) };
        self.report_counts(&ours);
        let served = self.served.lately(&ours.view.quota).await;
        let Some(figures) = Figures::take(self.policy, self.quotas, &ours) else { return Ok(()) };
        let namespaces: Vec<_> = figures.namespaces.iter().map(|(name, gated, _)| (name.clone(), *gated)).collect();
        let refusal = match managed_error {
            Some(ApiError::Status { code, message }) if *code != StatusCode::TOO_MANY_REQUESTS => {
                Some(message.as_str())
            }
            _ => None,
        };
        let mut findings = self.policy.findings(&ours.view, &namespaces, served.as_deref());
        findings.extend(self.policy.inspect(&ours.view.quota, |inspection| inspection.managed_quota(refusal)));
        findings.extend(self.policy.inspect(&ours.view.quota, |inspection| inspection.following()));
        let status = figures.status(&findings);
        if status == ours.status && figures.borrowed == ours.borrowed {
            return Ok(());
        }

        let (kind, id) = (Kind::from(key.kind), ours.view.meta.id());
        if let Some(invalid) = findings.into_iter().find(|finding| finding.reason == INVALID_SPEC)
            && status.report.conditions != ours.status.report.conditions
        {
            self.events.warn(Warning::once(kind, id.clone(), "InvalidQuota", invalid.message));
        }
        let status = match key.kind {
            QuotaKind::Cluster => json!(status),
            QuotaKind::Shared => {
                let (amounts, observed_generation) = (status.total, Some(ours.view.meta.generation));
                json!(SharedQuotaStatus {
                    amounts,
                    borrowed: figures.borrowed,
                    observed_generation,
                    report: status.report
                })
            }
            _ => json!(QuotaStatus { amounts: status.total, report: status.report }),
        };
        write_status(self.cluster, kind, &id, &status).await
    }

    /// An audit does not say which objects are over a count, so its event goes on the quota.
    fn report_counts(&self, ours: &StoredQuota) {
        let found = self.policy.inspect(&ours.view.quota, |inspection| {
            let audit = inspection.audit()?;
            let limits =
                audit.counts.iter().map(|(limit, _)| format!("{}={}", limit.name, limit.resource.show(limit.hard)));
            Some((list(limits, ",")?, audit.message()))
        });
        let mut published =
            ours.status.report.conditions.iter().flatten().filter_map(|condition| condition.message.as_ref());
        if let Some((limits, summary)) = found
            && !published.any(|message| message.contains(&summary))
        {
            let key = ours.key();
            let message =
                format!("audit only; objects would have been refused: exceeded quota: {}, limited: {limits}", key.name);
            self.events.warn(Warning::once(key.kind.into(), ours.view.meta.id(), WOULD_EXCEED, message));
        }
    }
}
