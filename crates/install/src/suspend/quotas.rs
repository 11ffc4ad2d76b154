//! Has quotas say that they are not enforced, when there may be no controller to do it.

use crate::sweep::{Pass, describe, list, until_done};
use anyhow::Result;
use serde_json::{Value, json};
use std::collections::HashMap;
use tollgate_api::crd::Condition;
use tollgate_api::crd::quota::{Amounts, Report};
use tollgate_api::kind::Kind;
use tollgate_api::view::meta::{Head, Meta};
use tollgate_api::view::quota::QuotaView;
use tollgate_api::view::quota::copy_name;
use tollgate_core::limits::quota::QuotaKind;
use tollgate_core::limits::tree::Forest;
use tollgate_core::policy::conditions::reason::{SUSPENDED, WEBHOOKS_OPEN};
use tollgate_core::selector::Namespace;
use tollgate_core::settings::Suspension;
use tollgate_core::{Amount, Name};
use tollgate_kube::{ApiError, Cluster, Patch};

const ENFORCED: &str = "Enforced";

/// The namespaces of each SharedQuota.
type Members<'a> = HashMap<Name, Vec<&'a str>>;

/// A limit that usage has passed.
#[derive(Debug)]
pub struct Overdraft {
    /// Empty for a cluster quota.
    pub namespace: Name,
    pub quota: Name,
    pub resource: String,
    pub used: String,
    pub hard: String,
}

/// A quota, or a copy of one.
pub struct MarkedQuota {
    kind: Kind,
    view: QuotaView,
    status: Value,
}

impl MarkedQuota {
    fn read(kind: Kind, mut object: Value) -> Option<Self> {
        let view = QuotaView::read(kind.as_quota()?, &object.to_string()).ok()?;
        Some(Self { kind, view, status: object.get_mut("status").map(Value::take).unwrap_or_default() })
    }

    fn meta(&self) -> &Meta {
        &self.view.meta
    }

    fn conditions(&self) -> Vec<Condition> {
        serde_json::from_value::<Report>(self.status.clone()).unwrap_or_default().conditions.unwrap_or_default()
    }

    fn enforced(&self) -> Option<Condition> {
        self.conditions().into_iter().find(|condition| condition.r#type == ENFORCED)
    }

    pub fn says(&self, reason: &str) -> bool {
        self.enforced().is_some_and(|condition| condition.reason.as_deref() == Some(reason))
    }

    /// The namespaces that it limits.
    fn namespaces<'a>(&'a self, all: &'a [Namespace], members: &Members<'a>) -> Vec<&'a str> {
        match (&self.view.quota.key.namespace, &self.view.quota.selector) {
            _ if self.view.node.is_some() => members.get(&self.meta().name).cloned().unwrap_or_default(),
            (Some(own), _) => vec![own],
            (None, Some(selector)) => {
                all.iter().filter(|namespace| selector.matches(namespace)).map(|selected| &*selected.name).collect()
            }
            (None, None) => Vec::new(),
        }
    }

    /// Whether its amounts stand under `total`.
    fn has_total(&self) -> bool {
        self.view.quota.key.kind == QuotaKind::Cluster
    }

    /// Puts `Enforced=False` in place of any such condition in `status`, and stores that.
    pub fn write<'a>(
        &self,
        cluster: &'a Cluster,
        mut status: Value,
        (reason, message): (&str, &str),
    ) -> (String, impl Future<Output = Result<(), ApiError>> + use<'a>) {
        let since = self.enforced().filter(|was| was.status == "False").and_then(|was| was.last_transition_time);
        let condition = Condition {
            r#type: ENFORCED.into(),
            status: "False".into(),
            reason: Some(reason.into()),
            message: Some(message.into()),
            observed_generation: Some(self.meta().generation),
            last_transition_time: since.or_else(|| Some(format!("{:.0}", jiff::Timestamp::now()))),
            last_heartbeat_time: None,
        };
        if !status.is_object() {
            status = if self.has_total() { json!({"total": {}}) } else { json!({}) };
        }
        let others = status["conditions"].as_array().into_iter().flatten().filter(|other| other["type"] != ENFORCED);
        status["conditions"] = [json!(condition)].into_iter().chain(others.cloned()).collect();
        let meta = self.meta();
        let patch = json!([
            {"op": "add", "path": "/metadata/resourceVersion", "value": meta.resource_version},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let subresource = if self.kind == Kind::QUOTA_COPY { "" } else { "/status" };
        let path = self.kind.path(&meta.namespace, &meta.name) + subresource;
        (describe(self.kind, meta), async move { cluster.patch(&path, Patch::Json, &patch).await })
    }

    fn overdrafts(&self) -> Vec<Overdraft> {
        let total = if self.has_total() { &self.status["total"] } else { &self.status };
        let Amounts { hard, used } = serde_json::from_value(total.clone()).unwrap_or_default();
        let over = used.into_iter().flatten().filter_map(|(resource, used)| {
            let (used, hard) = (used.text().into_owned(), hard.as_ref()?.get(&resource)?.text().into_owned());
            let (namespace, quota) = (self.meta().namespace.clone(), self.meta().name.clone());
            (used.parse::<Amount>().ok()? > hard.parse().ok()?).then_some(Overdraft {
                namespace,
                quota,
                resource,
                used,
                hard,
            })
        });
        over.collect()
    }
}

async fn of_kind(cluster: &Cluster, kind: Kind) -> Result<Vec<MarkedQuota>> {
    Ok(list(cluster, kind, "", "").await?.into_iter().filter_map(|object| MarkedQuota::read(kind, object)).collect())
}

/// The quotas of every kind of ours.
pub async fn all(cluster: &Cluster) -> Result<Vec<MarkedQuota>> {
    let mut all = Vec::new();
    for kind in QuotaKind::OURS {
        all.extend(of_kind(cluster, kind.into()).await?);
    }
    Ok(all)
}

/// Each quota, with what it must say if `suspension` affects it.
async fn with_notices(cluster: &Cluster, suspension: &Suspension) -> Result<Vec<(MarkedQuota, Option<String>)>> {
    let namespaces = list::<Head>(cluster, Kind::NAMESPACE, "", "").await?;
    let namespaces: Vec<_> = namespaces.into_iter().map(|head| head.metadata.into_namespace()).collect();
    let (quotas, mut members) = (all(cluster).await?, Members::new());
    let forest: Forest = quotas.iter().filter_map(|quota| quota.view.node.as_deref().cloned()).collect();
    for namespace in &namespaces {
        for node in forest.placement(namespace).nodes.iter().flat_map(|node| forest.path(node)) {
            members.entry(node.quota.key.name.clone()).or_default().push(&namespace.name);
        }
    }
    let noted = |quota: MarkedQuota| {
        // Such a quota limits no namespace.
        let limited =
            if quota.says("ClusterQuotasDisabled") { Vec::new() } else { quota.namespaces(&namespaces, &members) };
        let notice = suspension.notice(limited);
        (quota, notice)
    };
    Ok(quotas.into_iter().map(noted).collect())
}

/// Returns how many quotas are affected.
pub async fn mark_suspended(cluster: &Cluster, suspension: &Suspension) -> Result<usize> {
    let affected = || async {
        let quotas = with_notices(cluster, suspension).await?.into_iter();
        anyhow::Ok(quotas.filter_map(|(quota, notice)| Some((quota, notice?))).collect::<Vec<_>>())
    };
    until_done("write the status of", || async {
        let (quotas, copies) = (affected().await?, of_kind(cluster, Kind::QUOTA_COPY).await?);
        // Tenants read the copies. A trimmed one has no conditions.
        let shared: Vec<_> = quotas.iter().filter(|(quota, _)| quota.kind != Kind::QUOTA).collect();
        let copies = copies.iter().filter(|copy| copy.enforced().is_some()).filter_map(|copy| {
            shared
                .iter()
                .find(|(quota, _)| copy_name(&quota.view.quota.key) == copy.meta().name)
                .map(|(_, notice)| (copy, notice))
        });
        let silent =
            quotas.iter().map(|(quota, notice)| (quota, notice)).chain(copies).filter(|(one, _)| !one.says(SUSPENDED));
        let writes = silent.map(|(one, notice)| one.write(cluster, one.status.clone(), (SUSPENDED, notice))).collect();
        Ok(Pass::of(writes).await)
    })
    .await?;
    Ok(affected().await?.len())
}

/// Whether no quota says that it is suspended, unless `suspension` affects it.
pub async fn are_as_for(cluster: &Cluster, suspension: &Suspension) -> Result<bool> {
    let quotas = with_notices(cluster, suspension).await?;
    Ok(quotas.iter().all(|(quota, notice)| notice.is_some() || !(quota.says(SUSPENDED) || quota.says(WEBHOOKS_OPEN))))
}

/// Those of the quotas over `scope`.
pub async fn overdrafts(cluster: &Cluster, scope: &Suspension) -> Result<Vec<Overdraft>> {
    let quotas = with_notices(cluster, scope).await?.into_iter().filter(|(_, notice)| notice.is_some());
    Ok(quotas.flat_map(|(quota, _)| quota.overdrafts()).collect())
}
