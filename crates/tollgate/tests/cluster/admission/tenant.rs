//! A namespace with a CPU quota, and the three ways in which a create can end.

use std::ops::Deref;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Pod;
use tollgate_testkit::{
    GATE, Identity, Kind, Named, Namespace, PodBuilder, Quota, Sandbox, eventually, is_gated, refusal,
};

pub const CPU: &str = "requests.cpu";

pub struct Tenant {
    namespace: Namespace,
    pub quota: Quota,
}

impl Deref for Tenant {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.namespace
    }
}

pub fn pod(name: &str, cpu: &str) -> PodBuilder {
    PodBuilder::named(name).cpu(cpu)
}

/// A pod that cannot take a gate.
pub fn placed(name: &str, cpu: &str) -> PodBuilder {
    pod(name, cpu).node_name("node-1")
}

impl Tenant {
    pub async fn with_cpus(sandbox: &Sandbox, cpus: &str) -> Result<Self> {
        let namespace = sandbox.gated_namespace("team").await?;
        let quota = namespace.quota("compute", &[(CPU, cpus)]).await?;
        quota.wait_status().await?;
        let team = Self { namespace, quota };
        // The status shows that the quota has been seen, but not that the namespace has.
        team.wait_room(cpus).await?;
        Ok(team)
    }

    /// Creates a pod that must get no gate.
    pub async fn admit(&self, pod: PodBuilder) -> Result<Pod> {
        let pod = self.create(pod).await?;
        ensure!(!is_gated(&pod), "pod {} was gated", pod.object_name());
        Ok(pod)
    }

    /// Creates a pod that must be gated, and held for lack of room.
    pub async fn hold(&self, pod: PodBuilder) -> Result<Pod> {
        let pod = self.create(pod).await?;
        self.wait_held(&pod).await?;
        Ok(pod)
    }

    pub async fn dry_run(&self, pod: PodBuilder) -> Result<Pod> {
        Ok(serde_json::from_value(self.objects(Identity::Tenant, Kind::POD).dry_run(pod.json()).await?)?)
    }

    /// Waits until a pod of this size would get no gate.
    pub async fn wait_room(&self, cpus: &str) -> Result<()> {
        eventually(&format!("room for {cpus} CPUs"), || async {
            ensure!(!is_gated(&self.dry_run(pod("probe", cpus)).await?), "a dry run was gated");
            Ok(())
        })
        .await
    }

    /// Fails unless the pod stays gated while a free one that was queued after it is released.
    pub async fn check_still_waiting(&self, pod: &Pod) -> Result<()> {
        let sentinel = self.create(PodBuilder::generated("sentinel-").gate(GATE)).await?;
        self.wait_released(&sentinel).await?;
        self.delete_pod(&sentinel).await?;
        ensure!(self.is_gated(pod).await?, "pod {} was released", pod.object_name());
        Ok(())
    }

    /// Sends ten times as many pods of one CPU as the quota has CPUs, all at once.
    pub async fn check_burst(&self, cpus: usize) -> Result<()> {
        let pods = (0..10 * cpus).map(|index| match index % 2 {
            0 => PodBuilder::generated("burst-"),
            _ => PodBuilder::named(&format!("burst-{index}")),
        });
        let created = try_join_all(pods.map(|pod| self.create(pod.cpu("1")))).await?;
        self.quota.wait_used(&[(CPU, &cpus.to_string())]).await?;
        let last = self.hold(pod("last", "1")).await?;
        self.check_still_waiting(&last).await?;
        let (ungated, started) = (created.iter().filter(|pod| !is_gated(pod)).count(), self.released().await?.len());
        ensure!(started == cpus, "{started} pods started under a limit of {cpus}");
        ensure!(ungated > 0, "every pod took the gate");
        Ok(())
    }
}

/// The message of a refusal for lack of room.
pub fn exceeded<T>(outcome: Result<T>) -> Result<String> {
    let status = refusal(outcome)?;
    ensure!(status.code == 403 && status.message.contains("exceeded quota:"), "{status:?}");
    Ok(status.message)
}

/// Fails unless the request was refused in a way that tells the caller to try again.
pub fn retryable<T>(outcome: Result<T>) -> Result<()> {
    let status = refusal(outcome)?;
    ensure!(status.code == 503 && !status.message.contains("exceeded quota"), "{status:?}");
    Ok(())
}
