//! Namespaces that share cluster quotas, and which of their pods have started.

use std::ops::Index;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::vocabulary::map;
use crate::{GATING_LABEL, Kind, Named, Namespace, Objects, PodBuilder, Quota, Sandbox, eventually, is_gated};

/// The label whose value names a namespace's team.
pub const TEAM_LABEL: &str = "team";

/// Gated namespaces with one label. Its methods take pod names to be unique across them.
pub struct Team {
    name: String,
    pub namespaces: Vec<Namespace>,
    /// Outside the team, and so without quotas.
    outside: Namespace,
    admin: Client,
}

impl Sandbox {
    pub async fn team(&self, prefix: &str, size: usize) -> Result<Team> {
        let name = self.unique(prefix);
        let labels = [(GATING_LABEL, "true"), (TEAM_LABEL, &name)];
        let member = async |_| {
            let namespace = self.namespace(prefix, &labels).await?;
            namespace.wait_gating().await.map(|()| namespace)
        };
        let members = stream::iter(0..size).map(member).buffered(8).try_collect();
        let (namespaces, outside) = tokio::try_join!(members, self.gated_namespace("outside"))?;
        Ok(Team { name, namespaces, outside, admin: self.admin() })
    }
}

impl Index<usize> for Team {
    type Output = Namespace;

    fn index(&self, index: usize) -> &Namespace {
        &self.namespaces[index]
    }
}

impl Team {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Applies an ACRQ of the team's name with these limits, and waits until it is in force.
    pub async fn quota(&self, hard: &[(&str, &str)]) -> Result<Quota> {
        self.quota_with(json!({"hard": map(hard)})).await
    }

    /// As [`Team::quota`], with any `spec.quota`.
    pub async fn quota_with(&self, quota: Value) -> Result<Quota> {
        let spec = json!({"selector": {"labels": {"matchLabels": {TEAM_LABEL: self.name}}}, "quota": quota});
        let quota =
            Quota::apply(Objects::cluster(&self.admin, Kind::ACRQ), &self.name, json!({"spec": spec}), true).await?;
        quota.wait_status().await?;
        Ok(quota)
    }

    /// The names of the pods without Tollgate's gate, sorted, as they were at one moment.
    pub async fn released(&self) -> Result<Vec<String>> {
        let mut pods = Api::<Pod>::all(self.admin.clone()).list(&ListParams::default()).await?.items;
        let is_ours =
            |pod: &Pod| self.namespaces.iter().any(|ours| pod.metadata.namespace.as_deref() == Some(ours.name()));
        pods.retain(|pod| is_ours(pod) && !is_gated(pod));
        let mut names: Vec<String> = pods.iter().map(|pod| pod.object_name().into()).collect();
        names.sort();
        Ok(names)
    }

    /// Returns once Tollgate has considered every pod that exists now: it has released a later one.
    pub async fn settle(&self) -> Result<()> {
        let sentinel = self.outside.create_gated(PodBuilder::generated("sentinel-")).await?;
        self.outside.wait_released(&sentinel).await?;
        self.outside.delete_pod(&sentinel).await
    }

    /// Waits until these pods are released, and fails if any other is too.
    pub async fn expect_released(&self, expected: &[&str]) -> Result<()> {
        let mut expected = expected.to_vec();
        expected.sort_unstable();
        eventually(&format!("{expected:?} to be released in team {}", self.name), || async {
            let released = self.released().await?;
            ensure!(released.len() >= expected.len(), "{released:?}");
            Ok(())
        })
        .await?;
        self.settle().await?;
        let released = self.released().await?;
        ensure!(released == expected, "team {} has {released:?} released, not {expected:?}", self.name);
        Ok(())
    }
}
