//! Claim limits move between the managed quota and the ledger with no gap.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use tokio::time::sleep;
use tollgate_testkit::{
    Cdi, DiskBuilder, GATING_LABEL, Identity, Kind, KubeVirt, Namespace, Nodes, Quota, Sandbox, claim_of, eventually,
    refusal,
};

use super::tenant::{STORAGE, create_claim, probe, wait_in_ledger};
use crate::support::{limited, start};

/// Holds 6Gi of its 10Gi, so whoever enforces the limit must also know the usage.
struct Watched {
    namespace: Namespace,
    quota: Quota,
}

pub async fn no_move_lets_a_claim_past() -> Result<()> {
    let (sandbox, _tollgate) = &start().await?;
    let (namespace, quota) = limited(sandbox, "moving", &[(STORAGE, "10Gi"), ("secrets", "5")]).await?;
    let team = Watched { namespace, quota };
    eventually("the limit to be enforced", || probe(&team.namespace)).await?;
    create_claim(&team.namespace, Identity::Tenant, claim_of("first", "6Gi", "")).await?;
    team.wait_native().await.context("without CDI")?;
    tokio::select! {
        outcome = try_join_all((0..3).map(|_| team.stream())) => outcome.map(drop),
        outcome = make_moves(sandbox, &team) => outcome,
    }
}

async fn make_moves(sandbox: &Sandbox, team: &Watched) -> Result<()> {
    let nodes = Nodes::register(sandbox, 1).await?;
    let cdi = Cdi::install(sandbox, &nodes).await?;
    team.wait_ledger().await.context("once CDI is served")?;
    let kubevirt = KubeVirt::install(sandbox, &nodes).await?;

    team.namespace.set_label(GATING_LABEL, None).await?;
    team.wait_native().await.context("once ungated")?;
    team.namespace.set_label(GATING_LABEL, Some("true")).await?;
    team.wait_ledger().await.context("once gated again")?;

    sandbox.set_vm_mode("IgnoreVmiCalculator").await?;
    team.wait_native().await.context("in another mode")?;
    sandbox.set_vm_mode("VirtualResources").await?;
    team.wait_ledger().await.context("in VirtualResources")?;

    // Moves that are called off half way.
    for pause in [0, 50, 300] {
        for label in [None, Some("true")] {
            team.namespace.set_label(GATING_LABEL, label).await?;
            sleep(Duration::from_millis(pause)).await;
        }
    }
    team.wait_ledger().await.context("after changes of mind")?;

    tokio::try_join!(cdi.remove(), kubevirt.remove())?;
    team.wait_native().await.context("once both have gone")?;
    KubeVirt::install(sandbox, &nodes).await?;
    team.wait_ledger().await.context("for KubeVirt's state claims")?;
    let cdi = Cdi::install(sandbox, &nodes).await?;
    team.wait_ledger().await.context("once CDI is back")?;
    cdi.for_vm(&team.namespace, "vm", DiskBuilder::named("disk").size("4Gi").populator().scratch())
        .await?
        .start()
        .await?;
    team.quota.wait_used(&[(STORAGE, "10Gi")]).await.context("with an import")
}

impl Watched {
    /// Ends only when a claim gets in.
    async fn stream(&self) -> Result<()> {
        let claims = self.namespace.objects(Identity::Tenant, Kind::CLAIM);
        loop {
            let status =
                refusal(claims.create(claim_of("excess", "6Gi", "")).await).context("a claim over the limit")?;
            ensure!(matches!(status.code, 403 | 503), "{status:?}");
            sleep(Duration::from_millis(20)).await;
        }
    }

    async fn wait_native(&self) -> Result<()> {
        eventually("the managed quota to take over claims", || async {
            let natives = self.namespace.objects(Identity::Admin, Kind::RESOURCE_QUOTA).list().await?;
            ensure!(natives.iter().any(|native| native["status"]["used"][STORAGE] == "6Gi"), "{natives:?}");
            Ok(())
        })
        .await?;
        self.check_working().await
    }

    async fn wait_ledger(&self) -> Result<()> {
        wait_in_ledger(&self.namespace).await?;
        self.check_working().await
    }

    /// Refusing everything would also keep the stream out.
    async fn check_working(&self) -> Result<()> {
        let claims = self.namespace.objects(Identity::Tenant, Kind::CLAIM);
        eventually("a claim that fits to be accepted", || claims.dry_run(claim_of("fits", "4Gi", ""))).await?;
        self.quota.wait_used(&[(STORAGE, "6Gi"), ("secrets", "0")]).await
    }
}
