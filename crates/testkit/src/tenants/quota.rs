//! Quotas, and the `AAQ` resource that configures them.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::vocabulary::{items, map};
use crate::{Identity, Kind, Namespace, Objects, Sandbox, eventually, nanos};

/// A resource list by value, in [`nanos`].
pub type Amounts = BTreeMap<String, i128>;

/// Parses a JSON resource list. An absent one is empty.
pub fn amounts(list: &Value) -> Result<Amounts> {
    let entries = list.as_object().into_iter().flatten();
    entries
        .map(|(name, amount)| {
            let quantity = amount.as_str().map_or_else(|| amount.to_string(), String::from);
            Ok((name.clone(), nanos(&quantity)?))
        })
        .collect()
}

/// An ARQ, an ACRQ, a SharedQuota or a native ResourceQuota, as the administrator handles it.
#[derive(Clone)]
pub struct Quota {
    objects: Objects,
    name: String,
    is_cluster: bool,
    /// What the API server warned of when the quota was applied.
    pub warnings: Vec<String>,
}

impl Namespace {
    /// Applies an ARQ with these limits.
    pub async fn quota(&self, name: &str, hard: &[(&str, &str)]) -> Result<Quota> {
        self.quota_with(name, json!({"hard": map(hard)})).await
    }

    /// Applies an ARQ with any spec.
    pub async fn quota_with(&self, name: &str, spec: Value) -> Result<Quota> {
        self.quota_from(name, json!({"spec": spec})).await
    }

    /// Applies an ARQ with any spec, that takes pods which state no limits.
    pub async fn lenient_quota(&self, name: &str, spec: Value) -> Result<Quota> {
        self.quota_from(name, json!({"metadata": {"annotations": {"tollgate.dev/require": "Nothing"}}, "spec": spec}))
            .await
    }

    /// Applies an ARQ with any metadata and spec.
    pub async fn quota_from(&self, name: &str, object: Value) -> Result<Quota> {
        Quota::apply(self.objects(Identity::Admin, Kind::ARQ), name, object, false).await
    }

    /// Applies a native ResourceQuota, and waits for the status without which it refuses every pod.
    pub async fn native_quota(&self, name: &str, spec: Value) -> Result<Quota> {
        let quota =
            Quota::apply(self.objects(Identity::Admin, Kind::RESOURCE_QUOTA), name, json!({"spec": spec}), false)
                .await?;
        quota.wait_status().await?;
        Ok(quota)
    }
}

impl Sandbox {
    /// Applies an ACRQ over the namespaces that have all of `labels`.
    pub async fn cluster_quota(&self, name: &str, labels: &[(&str, &str)], hard: &[(&str, &str)]) -> Result<Quota> {
        let spec = json!({"selector": {"labels": {"matchLabels": map(labels)}}, "quota": {"hard": map(hard)}});
        self.cluster_quota_with(name, spec).await
    }

    /// Applies an ACRQ with any spec.
    pub async fn cluster_quota_with(&self, name: &str, spec: Value) -> Result<Quota> {
        Quota::apply(self.objects(Kind::ACRQ), name, json!({"spec": spec}), true).await
    }

    /// Applies a SharedQuota.
    pub async fn shared_quota(&self, name: &str, mut spec: Value) -> Result<Quota> {
        spec.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        Quota::apply(self.objects(Kind::SHARED_QUOTA), name, json!({"spec": spec}), false).await
    }

    /// Merges `spec` into that of the `AAQ` named `aaq`.
    pub async fn patch_aaq(&self, spec: Value) -> Result<Value> {
        self.objects(Kind::AAQ).patch("aaq", json!({"spec": spec})).await
    }

    /// Chooses how VMs are priced, by `configName`.
    pub async fn set_vm_mode(&self, mode: &str) -> Result<()> {
        self.patch_aaq(json!({"configuration": {"vmiCalculatorConfiguration": {"configName": mode}}})).await.map(drop)
    }

    pub async fn allow_cluster_quotas(&self, allow: bool) -> Result<()> {
        self.patch_aaq(json!({"configuration": {"allowApplicationAwareClusterResourceQuota": allow}})).await.map(drop)
    }
}

impl Quota {
    pub(super) async fn apply(objects: Objects, name: &str, object: Value, is_cluster: bool) -> Result<Self> {
        let (_, warnings) = objects.apply_with_warnings(name, object).await?;
        Ok(Self { objects, name: name.into(), is_cluster, warnings })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub async fn get(&self) -> Result<Value> {
        self.objects.get(&self.name).await
    }

    /// Sends a JSON merge patch.
    pub async fn patch(&self, patch: Value) -> Result<Value> {
        self.objects.patch(&self.name, patch).await
    }

    /// Changes these limits and keeps the others.
    pub async fn set_hard(&self, hard: &[(&str, &str)]) -> Result<()> {
        let spec = json!({"hard": map(hard)});
        let spec = if self.is_cluster { json!({"quota": spec}) } else { spec };
        self.patch(json!({"spec": spec})).await.map(drop)
    }

    pub async fn delete(&self) -> Result<()> {
        self.objects.delete(&self.name).await
    }

    /// The `hard` and `used` lists: the status, or an ACRQ's total.
    pub async fn status(&self) -> Result<Value> {
        Ok(self.totals(&self.get().await?).clone())
    }

    pub async fn used(&self) -> Result<Amounts> {
        amounts(&self.status().await?["used"])
    }

    /// Fails unless these resources are used by just these amounts, compared by value.
    pub async fn check_used(&self, expected: &[(&str, &str)]) -> Result<()> {
        let status = self.status().await?;
        let used = amounts(&status["used"])?;
        for (resource, amount) in expected {
            ensure!(used.get(*resource) == Some(&nanos(amount)?), "{resource} is not {amount} in {}", status["used"]);
        }
        Ok(())
    }

    pub async fn wait_used(&self, expected: &[(&str, &str)]) -> Result<()> {
        eventually(&format!("quota {} to use {}", self.name, map(expected)), || self.check_used(expected)).await
    }

    /// Waits until the status has the limits of the spec, which shows that the quota is in force.
    pub async fn wait_status(&self) -> Result<()> {
        eventually(&format!("quota {} to get its status", self.name), || async {
            let quota = self.get().await?;
            let spec = if self.is_cluster { &quota["spec"]["quota"] } else { &quota["spec"] };
            let status = self.totals(&quota);
            let hard = amounts(&spec["hard"])?;
            ensure!(
                amounts(&status["hard"])? == hard && amounts(&status["used"])?.keys().eq(hard.keys()),
                "status {status}"
            );
            Ok(())
        })
        .await
    }

    /// Waits for a condition of this type with this status, and returns it.
    pub async fn wait_condition(&self, kind: &str, status: &str) -> Result<Value> {
        eventually(&format!("quota {} to have {kind}={status}", self.name), || async {
            let conditions = &self.get().await?["status"]["conditions"];
            let found =
                items(conditions).iter().find(|condition| condition["type"] == kind && condition["status"] == status);
            found.cloned().with_context(|| format!("conditions {conditions}"))
        })
        .await
    }

    fn totals<'a>(&self, quota: &'a Value) -> &'a Value {
        if self.is_cluster { &quota["status"]["total"] } else { &quota["status"] }
    }
}
