//! Prime, tmp and scratch claims.

use anyhow::{Context, Result};
use serde_json::json;
use tollgate_testkit::{DiskBuilder, DiskSource, Identity, Named, Origin, claim_of};

use super::Cluster;
use super::tenant::{CLAIMS, CPU, STORAGE, Tenant, create_claim, exceeded};

pub async fn a_disk_imports_within_its_own_size(cluster: &Cluster) -> Result<()> {
    let team = Tenant::with(&cluster.sandbox, &[(CPU, "0"), (STORAGE, "10Gi"), (CLAIMS, "1")]).await?;
    let disk = team.vm_disk(cluster, DiskBuilder::named("disk").size("10Gi").populator().scratch()).await?;
    team.start_worker(&disk).await?;
    // The prime claim, and a scratch claim with 6% of overhead.
    team.wait_waived(&[(CPU, "100m"), (STORAGE, "22119081574"), (CLAIMS, "2")]).await?;
    team.quota.check_used(&[(CPU, "0"), (STORAGE, "10Gi"), (CLAIMS, "1")]).await?;
    exceeded(create_claim(&team, Identity::Tenant, claim_of("more", "1", "")).await)?;

    disk.complete().await?;
    team.wait_waived(&[]).await?;
    team.quota.wait_used(&[(CPU, "0"), (STORAGE, "10Gi"), (CLAIMS, "1")]).await
}

pub async fn a_clone_takes_no_room_in_the_sources_namespace(cluster: &Cluster) -> Result<()> {
    let images = Tenant::with(&cluster.sandbox, &[(CPU, "0"), (STORAGE, "0"), (CLAIMS, "0")]).await?;
    let team = Tenant::one_disk(cluster, "1Gi").await?;
    let source = DiskSource::Snapshot(Origin { namespace: (*images).clone(), name: "golden".into() });
    let disk = team.vm_disk(cluster, DiskBuilder::named("disk").source(source).populator()).await?;
    disk.create_worker().await?;
    disk.run_workers().await?;
    images.wait_waived(&[(CPU, "200m"), (STORAGE, "2Gi"), (CLAIMS, "2")]).await?;

    disk.complete().await?;
    images.wait_waived(&[]).await?;
    images.quota.wait_used(&[(CPU, "0"), (STORAGE, "0"), (CLAIMS, "0")]).await?;
    team.quota.wait_used(&[(STORAGE, "1Gi"), (CLAIMS, "1")]).await
}

pub async fn imitations_and_extras_pay(cluster: &Cluster) -> Result<()> {
    let team = Tenant::one_disk(cluster, "1Gi").await?;
    let refused = async |creator, claim| exceeded(create_claim(&team, creator, claim).await);
    let disk = cluster.cdi.for_vm(&team, "vm", DiskBuilder::named("disk").populator()).await?;
    let target = disk.create_target().await?;
    let (prime, uid) = (disk.stand_in(&target), target["metadata"]["uid"].as_str().context("no uid")?);
    let with = |claim: &serde_json::Value, pointer: &str, value: &str| {
        let mut claim = claim.clone();
        claim.pointer_mut(pointer).map(|field| *field = json!(value)).map(|()| claim).context("no such field")
    };
    let size = "/spec/resources/requests/storage";

    refused(Identity::Tenant, prime.clone()).await.context("a tenant's prime claim")?;
    refused(Identity::Cdi, with(&prime, size, "2Gi")?).await.context("a prime claim larger than the disk")?;
    refused(Identity::Cdi, with(&prime, "/metadata/name", "prime-2")?).await.context("a misnamed prime claim")?;
    let namesake = cluster.cdi.standalone(&team, DiskBuilder::named(&format!("tmp-pvc-{uid}"))).await?;
    refused(Identity::Cdi, namesake.target()).await.context("the claim of a DataVolume named like a helper")?;
    let real = create_claim(&team, Identity::Cdi, prime.clone()).await.context("the real prime claim")?;

    let worker = team.start_worker(&disk).await?;
    let unmounted = disk.scratch(&real, &worker)?;
    refused(Identity::Cdi, unmounted).await.context("a scratch claim that the worker does not mount")?;
    team.delete_pod(&worker).await?;

    let converting = cluster.cdi.bare(&team, DiskBuilder::named("disk").populator().scratch());
    let worker = converting.workers().await?[0].create().await?;
    let scratch = converting.scratch(&real, &worker)?;
    refused(Identity::Tenant, scratch.clone()).await.context("a tenant's scratch claim")?;
    refused(Identity::Cdi, with(&scratch, size, "2Gi")?).await.context("a scratch claim larger than the disk")?;
    let stored = create_claim(&team, Identity::Cdi, scratch.clone()).await.context("the real scratch claim")?;
    refused(Identity::Cdi, with(&scratch, "/metadata/name", "spare-scratch")?).await.context("a second one")?;

    team.remove_claim(stored.object_name()).await?;
    let mut replay = scratch;
    replay["metadata"]["annotations"] = stored["metadata"]["annotations"].clone();
    refused(Identity::Tenant, replay).await.context("a tenant's claim with the real one's name and proof").map(drop)
}
