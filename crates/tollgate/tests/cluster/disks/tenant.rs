//! A namespace whose claims are in the ledger, and what becomes of its pods and claims.

use std::ops::Deref;

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};
use tollgate_testkit::{
    Disk, DiskBuilder, Identity, Kind, Named, Namespace, PodBuilder, Quota, Sandbox, VmBuilder, amounts, claim_of,
    eventually, map, refusal,
};

use super::Cluster;
use crate::support::limited;

pub const STORAGE: &str = "requests.storage";
pub const CLAIMS: &str = "persistentvolumeclaims";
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

impl Tenant {
    /// With no room for any pod, and plenty for claims.
    pub async fn full(cluster: &Cluster) -> Result<Self> {
        Self::with(&cluster.sandbox, &[("pods", "0"), (CPU, "0"), (STORAGE, "1Ti"), (CLAIMS, "100")]).await
    }

    /// With plenty of room for pods, and room for one claim of this size.
    pub async fn one_disk(cluster: &Cluster, size: &str) -> Result<Self> {
        Self::with(&cluster.sandbox, &[(CPU, "100"), (STORAGE, size), (CLAIMS, "1")]).await
    }

    pub async fn with(sandbox: &Sandbox, hard: &[(&str, &str)]) -> Result<Self> {
        let (namespace, quota) = limited(sandbox, "team", hard).await?;
        wait_in_ledger(&namespace).await?;
        Ok(Self { namespace, quota })
    }

    pub async fn set_hard(&self, hard: &[(&str, &str)]) -> Result<()> {
        self.quota.set_hard(hard).await?;
        self.quota.wait_status().await
    }

    /// A stopped VM, and the claims that CDI makes for its disk.
    pub async fn vm_disk(&self, cluster: &Cluster, plan: DiskBuilder) -> Result<Disk> {
        let disk = cluster.cdi.for_vm(self, &cluster.sandbox.unique("vm"), plan).await?;
        disk.create_claims().await?;
        Ok(disk)
    }

    /// A disk that outlives the stopped VM, of the same name, which lists its claim.
    pub async fn listed_disk(&self, cluster: &Cluster, name: &str) -> Result<Disk> {
        self.create_vm(VmBuilder::named(name).disk(name)).await?;
        let disk = cluster.cdi.standalone(self, DiskBuilder::named(name)).await?;
        disk.create_claims().await?;
        Ok(disk)
    }

    pub async fn create_vm(&self, vm: VmBuilder) -> Result<Value> {
        self.objects(Identity::Tenant, Kind::VM).apply(vm.name(), vm.vm("Halted")).await
    }

    pub async fn delete_vm(&self, name: &str) -> Result<()> {
        self.objects(Identity::Tenant, Kind::VM).delete(name).await
    }

    /// Deletes a claim as the tenant, whatever holds it.
    pub async fn remove_claim(&self, name: &str) -> Result<()> {
        let claims = self.objects(Identity::Tenant, Kind::CLAIM);
        claims.delete(name).await?;
        // It may have gone already.
        let _ = claims.patch(name, json!({"metadata": {"finalizers": null}})).await;
        claims.wait_gone(name).await
    }

    /// Creates the disk's only worker as CDI, and waits until it is released.
    pub async fn start_worker(&self, disk: &Disk) -> Result<Pod> {
        self.wait_released(&disk.create_worker().await?).await
    }

    /// Waits until the quota's status lists just these amounts as waived.
    pub async fn wait_waived(&self, expected: &[(&str, &str)]) -> Result<()> {
        wait_waived(&self.quota, expected).await
    }

    /// Waits for a warning with this reason that says `text`.
    pub async fn wait_reason(&self, object: &(impl Named + ?Sized), reason: &str, text: &str) -> Result<()> {
        eventually(&format!("the event {reason} about {}, saying {text:?}", object.object_name()), || async {
            let events = json!(self.events(object).await?);
            let said: Vec<_> =
                events.as_array().into_iter().flatten().filter(|event| event["type"] == "Warning").collect();
            let said: Vec<_> = said.iter().map(|event| format!("{} {}", event["reason"], event["message"])).collect();
            ensure!(
                said.iter().any(|event| event.starts_with(&format!("{reason:?}")) && event.contains(text)),
                "{said:?}"
            );
            Ok(())
        })
        .await
    }

    /// Waits until Tollgate has said why it holds the pod, be that for room or for a claim that it mounts.
    pub async fn wait_judged(&self, pod: &Pod) -> Result<()> {
        eventually(&format!("pod {} to be held", pod.object_name()), || async {
            let events = self.events(pod).await?;
            let mut ours = events.iter().filter(|event| event.involved_object.uid == pod.metadata.uid);
            let holds = ours.any(|event| {
                event.message.as_ref().is_some_and(|message| message.contains("exceeded quota:"))
                    || matches!(event.reason.as_deref(), Some("HelperClaimInUse" | "ClaimMissing"))
            });
            ensure!(
                holds || !self.is_gated(pod).await?,
                "{:?}",
                events.iter().map(|event| &event.message).collect::<Vec<_>>()
            );
            Ok(())
        })
        .await?;
        ensure!(self.is_gated(pod).await?, "pod {} was released", pod.object_name());
        Ok(())
    }

    /// Fails unless the worker waits for room, and is told why it is not free.
    pub async fn check_charged(&self, worker: &Pod, why: &str) -> Result<()> {
        self.wait_reason(worker, "WorkerCharged", why).await?;
        self.wait_held(worker).await.map(drop)
    }
}

pub async fn wait_waived(quota: &Quota, expected: &[(&str, &str)]) -> Result<()> {
    eventually(&format!("{} to be waived", map(expected)), || async {
        let waived = &quota.get().await?["status"]["waived"];
        ensure!(amounts(waived)? == amounts(&map(expected))?, "{waived}");
        Ok(())
    })
    .await
}

/// The manifest of the disk's first worker.
pub async fn worker_of(disk: &Disk) -> Result<PodBuilder> {
    Ok(disk.workers().await?.remove(0).pod)
}

pub fn renamed(pod: PodBuilder, name: &str) -> PodBuilder {
    pod.merge(json!({"metadata": {"name": name}}))
}

/// The manifest with every label and annotation of a stored pod, Tollgate's own included.
pub fn marked_like(pod: PodBuilder, stored: &Pod) -> PodBuilder {
    let marks = json!({"labels": stored.metadata.labels, "annotations": stored.metadata.annotations});
    pod.merge(json!({"metadata": marks}))
}

/// Whether a native quota in the namespace limits claims.
async fn is_native(namespace: &Namespace) -> Result<bool> {
    let natives = namespace.objects(Identity::Admin, Kind::RESOURCE_QUOTA).list().await?;
    Ok(natives.iter().any(|native| ["spec", "status"].iter().any(|part| !native[part]["hard"][STORAGE].is_null())))
}

/// Waits until `requests.storage` is enforced, and by no native quota.
pub async fn wait_in_ledger(namespace: &Namespace) -> Result<()> {
    eventually("the ledger to take over claims", || async {
        let message = probe(namespace).await?;
        ensure!(!message.contains("managed-rq") && !is_native(namespace).await?, "a native quota has them");
        Ok(())
    })
    .await
}

/// How a claim too large for any quota is refused.
pub async fn probe(namespace: &Namespace) -> Result<String> {
    exceeded(namespace.objects(Identity::Tenant, Kind::CLAIM).dry_run(claim_of("probe", "1Pi", "")).await)
}

/// The first answer that is not "try again".
pub async fn answer<T, F: Future<Output = Result<T>>>(request: impl Fn() -> F) -> Result<Result<T>> {
    eventually("a final answer", || async {
        match request().await {
            Err(error) if matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 503) => {
                Err(error)
            }
            outcome => Ok(outcome),
        }
    })
    .await
}

pub async fn create_claim(namespace: &Namespace, creator: Identity, claim: Value) -> Result<Value> {
    let claims = namespace.objects(creator, Kind::CLAIM);
    answer(|| claims.create(claim.clone())).await?
}

pub async fn create_pod(namespace: &Namespace, creator: Identity, pod: PodBuilder) -> Result<Pod> {
    answer(|| namespace.create_as(creator, pod.clone())).await?
}

/// The message of a refusal for lack of room, in the words that CDI looks for.
pub fn exceeded<T>(outcome: Result<T>) -> Result<String> {
    let status = refusal(outcome).context("it should exceed a quota")?;
    ensure!(status.code == 403 && status.message.contains("exceeded quota:"), "{status:?}");
    Ok(status.message)
}

/// Runs the rows of a table a few at a time, and reports by name all that fail.
pub async fn each<T>(
    rows: impl IntoIterator<Item = (&'static str, T)>,
    check: impl AsyncFn(T) -> Result<()>,
) -> Result<()> {
    let runs =
        rows.into_iter().map(async |(name, row)| check(row).await.err().map(|error| format!("{name}: {error:#}")));
    let failures: Vec<_> =
        futures::stream::iter(runs).buffer_unordered(10).filter_map(async |failure| failure).collect().await;
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
