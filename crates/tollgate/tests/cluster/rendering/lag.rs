//! Rendering while a watch is behind, or a read fails.

use anyhow::{Result, ensure};
use tollgate_testkit::{Fault, Requests, eventually};

use super::Cluster;
use super::claim::{Claim, PADDED};
use super::cluster::{CEPH, UNKNOWN, USUAL};

fn storage_reads() -> Requests {
    let resources = ["storageclasses", "storageprofiles", "persistentvolumes", "cdiconfigs"];
    Requests::matching(move |seen| Requests::reads().contains(seen) && resources.contains(&seen.resource.as_str()))
}

pub async fn a_class_or_volume_not_yet_seen_is_read_live(cluster: &Cluster) -> Result<()> {
    let (claims, proxy) = (cluster.claims("lagging").await?, &cluster.proxy);
    proxy.clear_log();
    Claim::new(USUAL, "/F", "1Gi").becomes(&claims, "RWO/F", PADDED).await?;
    let reads = proxy.seen(storage_reads());
    ensure!(reads.is_empty(), "the caches were not enough: {reads:?}");

    // Only a refusal is worth a list of every volume.
    cluster.volume("seen-manual", "RWX/F", "1Gi").await?;
    for given in ["/", "RWX/F"] {
        eventually("the cached volumes to be enough", || async {
            proxy.clear_log();
            Claim::new("seen-manual", given, "1Gi").becomes(&claims, "RWX/F", "1Gi").await?;
            ensure!(proxy.seen(Requests::reads().of("persistentvolumes")).is_empty(), "they were listed");
            Ok(())
        })
        .await?;
    }

    let stalls =
        ["storageclasses", "persistentvolumes"].map(|of| proxy.inject(Requests::watches().of(of), Fault::Stall));
    cluster.class("unseen", CEPH, &[]).await?;
    cluster.volume("unseen-manual", "RWX/F", "1Gi").await?;
    for stall in &stalls {
        stall.wait_hit().await?;
    }
    Claim::new("unseen", "/", "1Gi").becomes(&claims, "RWX/B", "1Gi").await?;
    // This one would not be refused, only stored as a file system for good.
    Claim::new("unseen", "RWO/", "1Gi").becomes(&claims, "RWO/B", "1Gi").await?;
    Claim::new("unseen-manual", "/", "1Gi").becomes(&claims, "RWX/F", "1Gi").await?;
    proxy.heal();
    Ok(())
}

pub async fn a_profile_not_yet_seen_is_read_live(cluster: &Cluster) -> Result<()> {
    let claims = cluster.claims("lagging").await?;
    cluster.profiled_class("edited", "", None).await?;
    Claim::new("edited", "/", "1Gi").is_refused(&claims, &["offers no access mode"]).await?;
    let stall = cluster.proxy.inject(Requests::watches().of("storageprofiles"), Fault::Stall);
    cluster.profiled_class("unseen", "RWO/B", Some("2Gi")).await?;
    cluster.profile("edited", "ROX/B", None).await?;
    stall.wait_hit().await?;
    Claim::new("unseen", "/", "1Gi").becomes(&claims, "RWO/B", "2Gi").await?;
    Claim::new("edited", "/", "1Gi").becomes(&claims, "ROX/B", "1Gi").await?;
    stall.ungate();
    Ok(())
}

pub async fn a_failed_read_is_not_taken_for_absence(cluster: &Cluster) -> Result<()> {
    let (claims, claim) = (cluster.claims("unread").await?, Claim::new("unread", "/", "1Gi"));
    cluster.class("unread", UNKNOWN, &[]).await?;
    let failure = cluster.proxy.inject(storage_reads(), Fault::Drop);
    claim.is_refused(&claims, &["did not answer", "try again"]).await?;
    failure.ungate();
    claim.is_refused(&claims, &["has no StorageProfile"]).await.map(drop)
}
