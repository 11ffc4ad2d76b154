//! What every check must do with a pod.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use tollgate_testkit::{PodBuilder, eventually, is_gated};

use crate::storage::{NODE, Tenant};

impl Tenant {
    /// The pod waits, says why, takes no quota, and is released by `cure`. With a node, it would get a warning.
    pub async fn check_waits<T>(
        &self,
        pod: PodBuilder,
        (reason, text): (&str, &str),
        cure: impl Future<Output = Result<T>>,
    ) -> Result<()> {
        if reason != "HostPathVolume" {
            self.wait_warned(pod.clone().node_name(NODE), text).await?;
        }
        let pod = self.hold(pod.cpu("1"), reason, text).await?;
        let rival = self.create(PodBuilder::generated("rival-").cpu("1")).await?;
        self.wait_released(&rival).await?;
        self.delete_pod(&rival).await?;
        ensure!(self.is_gated(&pod).await?, "the pod was released before its time");
        cure.await?;
        self.wait_released(&pod).await?;
        self.quota.wait_used(&[("cpu", "1")]).await?;
        self.delete_pod(&pod).await
    }

    /// Waits until such a pod would be let in at once, with a warning that contains `text`.
    pub async fn wait_warned(&self, pod: PodBuilder, text: &str) -> Result<()> {
        eventually(&format!("a warning that says {text:?}"), || async {
            let (gated, warnings) = self.preview(pod.clone()).await?;
            let matching = warnings.iter().filter(|warning| warning.contains(text)).count();
            ensure!(!gated && matching == 1, "gated: {gated}, warnings: {warnings:?}");
            Ok(())
        })
        .await
    }

    /// Creates a pod that must get neither a gate nor a warning, once Tollgate has seen its claims.
    pub async fn pass(&self, pod: PodBuilder) -> Result<Pod> {
        eventually("the pod to pass", || async {
            let (gated, warnings) = self.preview(pod.clone()).await?;
            ensure!(!gated && warnings.is_empty(), "gated: {gated}, warnings: {warnings:?}");
            Ok(())
        })
        .await?;
        let pod = self.create(pod).await?;
        ensure!(!is_gated(&pod), "it got the gate");
        Ok(pod)
    }
}
