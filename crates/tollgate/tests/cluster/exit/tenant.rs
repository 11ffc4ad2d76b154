//! A namespace that has something to lose.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::ops::Deref;
use tollgate_testkit::{Identity, Kind, Namespace, Objects, PodBuilder, Quota, VmBuilder, claim_of, eventually, gates};

use super::site::Site;

pub const FINALIZER: &str = "tollgate.dev/in-use";
pub const OTHER_GATE: &str = "example.com/other";

/// A gated namespace in which Tollgate holds one of everything.
pub struct Tenant {
    namespace: Namespace,
    pub quota: Quota,
    /// A cluster quota over this namespace alone.
    pub shared: Quota,
}

impl Deref for Tenant {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.namespace
    }
}

pub const MANAGED: &str = "quota-non-schedulable-resources-managed-rq-x";

impl Tenant {
    /// Pod `running` fills the quota, `waiting` waits for room, and `elsewhere` waits at another gate too.
    /// Claim `disk` is protected, and `postponed` is deleted but kept for a stopped VM.
    pub async fn new(site: &Site, prefix: &str) -> Result<Self> {
        let namespace = site.gated_namespace(prefix).await?;
        namespace.set_label("team", Some(namespace.name())).await?;
        let hard = [("cpu", "1"), ("count/configmaps", "5"), ("requests.storage", "2Gi")];
        let quota = namespace.quota("quota", &hard).await?;
        let shared = site.cluster_quota(namespace.name(), &[("team", namespace.name())], &[("pods", "5000")]).await?;
        let tenant = Self { namespace, quota, shared };
        tenant.wait_enforced().await?;
        tenant.wait_released(&tenant.create(PodBuilder::named("running").cpu("1")).await?).await?;
        tenant.create(PodBuilder::named("elsewhere").cpu("2").gate(OTHER_GATE)).await?;
        tenant.wait_held(&tenant.create(PodBuilder::named("waiting").cpu("2")).await?).await?;

        let vm = VmBuilder::named("stopped").disk("postponed").vm("Halted");
        tenant.all(Kind::VM).apply("stopped", vm).await?;
        tenant.all(Kind::VM).apply("kept", VmBuilder::named("kept").disk("disk").vm("Halted")).await?;
        for name in ["disk", "postponed"] {
            eventually("a claim to be let in", || async {
                tenant.all(Kind::CLAIM).create(claim_of(name, "1Gi", "")).await
            })
            .await?;
            eventually("the claim to be protected", || tenant.check_finalizers(name, 1)).await?;
        }
        tenant.provision_with("postponed", json!({"persistentVolumeReclaimPolicy": "Delete"})).await?;
        tenant.all(Kind::CLAIM).delete("postponed").await?;
        tenant.wait_event("postponed", "is being deleted").await?;
        eventually("the derived objects", || async {
            tenant.all(Kind::AACRQ).get(tenant.name()).await?;
            tenant.check_managed().await
        })
        .await?;
        Ok(tenant)
    }

    pub fn all(&self, kind: Kind) -> Objects {
        self.objects(Identity::Admin, kind)
    }

    /// The managed quota has the object count, and leaves storage to the ledger.
    pub async fn check_managed(&self) -> Result<()> {
        let managed = self.all(Kind::RESOURCE_QUOTA).get(MANAGED).await?;
        ensure!(managed["status"]["hard"] == json!({"count/configmaps": "5"}), "{managed}");
        ensure!(managed["spec"]["hard"] == managed["status"]["hard"], "{managed}");
        Ok(())
    }

    pub async fn check_finalizers(&self, claim: &str, ours: usize) -> Result<()> {
        check_finalizers(&self.all(Kind::CLAIM).get(claim).await?, ours)
    }

    pub async fn wait_enforced(&self) -> Result<()> {
        eventually("the quotas to be enforced", || self.check_reason("AsExpected")).await
    }

    /// Both quotas give this reason for their condition `Enforced`.
    pub async fn check_reason(&self, reason: &str) -> Result<()> {
        check_reason(&self.quota.get().await?, reason)?;
        check_reason(&self.shared.get().await?, reason)
    }

    /// Our gate is gone, the other is not, and pods and claims past the limits come in.
    pub async fn check_open(&self) -> Result<()> {
        ensure!(!self.is_gated("waiting").await?, "a pod still waits");
        let elsewhere = self.pod("elsewhere").await?;
        ensure!(gates(&elsewhere) == [OTHER_GATE], "{:?}", gates(&elsewhere));
        ensure!(!self.is_gating().await?, "new pods are gated");
        let mut claim = claim_of("large", "9Gi", "");
        claim["metadata"]["labels"] = json!({"cdi.kubevirt.io/applyStorageProfile": "true"});
        self.all(Kind::CLAIM).dry_run(claim).await.map(drop)
    }
}

pub fn check_finalizers(claim: &Value, ours: usize) -> Result<()> {
    let all = claim["metadata"]["finalizers"].as_array().context("it has no finalizers")?;
    ensure!(all.iter().filter(|name| *name == FINALIZER).count() == ours, "{all:?}");
    Ok(())
}

pub fn check_reason(quota: &Value, reason: &str) -> Result<()> {
    let conditions = quota["status"]["conditions"].as_array().into_iter().flatten();
    let enforced: Vec<_> = conditions.filter(|condition| condition["type"] == "Enforced").collect();
    let status = if reason == "AsExpected" { "True" } else { "False" };
    let right = matches!(enforced[..], [only] if only["reason"] == reason && only["status"] == status);
    ensure!(right, "{} {} has {enforced:?}", quota["kind"], quota["metadata"]["name"]);
    Ok(())
}
