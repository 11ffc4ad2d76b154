//! Claim limits in cluster quotas.

use anyhow::{Result, ensure};
use tollgate_testkit::{DiskBuilder, DiskSource, Identity, Kind, Origin, Sandbox, claim_of, eventually};

use super::races::check_race;
use super::tenant::{CLAIMS, STORAGE, create_claim, exceeded, wait_in_ledger, wait_waived};
use super::{CLASS, Cluster};

pub async fn namespaces_share_claim_limits(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.team("shared", 3).await?;
    let [gold_storage, gold_claims] = [STORAGE, CLAIMS].map(|name| format!("gold.storageclass.storage.k8s.io/{name}"));
    let counted = "count/persistentvolumeclaims";
    let hard = [(STORAGE, "20Gi"), (CLAIMS, "100"), (counted, "100"), (&gold_storage, "2Gi"), (&gold_claims, "1")];
    let quota = team.quota(&hard).await?;
    quota.wait_condition("Enforced", "True").await?;
    for namespace in &team.namespaces {
        wait_in_ledger(namespace).await?;
    }

    let create = async |index: usize, size, class| {
        create_claim(&team[index], Identity::Tenant, claim_of("disk", size, class)).await
    };
    ensure!(exceeded(create(0, "3Gi", "gold").await)?.contains(&gold_storage));
    create(0, "1Gi", "gold").await?;
    let message = exceeded(create(1, "1Gi", "gold").await)?;
    ensure!(message.contains(&gold_claims) && message.contains(quota.name()), message);
    quota
        .wait_used(&[(STORAGE, "1Gi"), (CLAIMS, "1"), (counted, "1"), (&gold_storage, "1Gi"), (&gold_claims, "1")])
        .await?;

    team[0].objects(Identity::Tenant, Kind::CLAIM).delete("disk").await?;
    eventually("the room to go to another namespace", || create(1, "1Gi", "gold")).await?;
    check_race(&team.namespaces, 20).await?;
    quota.wait_used(&[(STORAGE, "20Gi")]).await
}

pub async fn namespaces_share_claim_limits_without_cdi(sandbox: &Sandbox) -> Result<()> {
    namespaces_share_claim_limits(sandbox).await
}

pub async fn a_clone_across_namespaces_is_charged_once(cluster: &Cluster) -> Result<()> {
    let team = cluster.sandbox.team("clone", 2).await?;
    let quota = team.quota(&[("pods", "0"), (STORAGE, "2Gi"), (CLAIMS, "2")]).await?;
    create_claim(&team[0], Identity::Tenant, claim_of("golden", "1Gi", CLASS)).await?;
    let source = DiskSource::HostClone(Origin { namespace: team[0].clone(), name: "golden".into() });
    let disk = cluster.cdi.for_vm(&team[1], "vm", DiskBuilder::named("disk").source(source).populator()).await?;
    disk.create_claims().await?;
    for worker in disk.workers().await? {
        team[0].wait_released(&worker.create().await?).await?;
    }
    wait_waived(&quota, &[("pods", "2"), (STORAGE, "1Gi"), (CLAIMS, "1")]).await?;
    quota.wait_used(&[("pods", "0"), (STORAGE, "2Gi"), (CLAIMS, "2")]).await
}
