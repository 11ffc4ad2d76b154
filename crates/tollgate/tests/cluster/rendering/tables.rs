//! Modes, sizes and refusals, as the API server stores or reports them.

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::refusal;

use super::Cluster;
use super::claim::{CONTENT_TYPE, Claim, PADDED};
use super::cluster::{CEPH, USUAL, USUAL_SETS};

pub async fn modes_come_from_the_profile(cluster: &Cluster) -> Result<()> {
    let claims = cluster.claims("modes").await?;
    let usual = |given| Claim::new(USUAL, given, "1Gi");
    for (claim, expected, size) in [
        (usual("/"), "RWX/B", "1Gi"),
        (usual("/").without("accessModes"), "RWX/B", "1Gi"),
        (usual("/F"), "RWO/F", PADDED),
        (usual("/B"), "RWX/B", "1Gi"),
        (usual("RWO/"), "RWO/B", "1Gi"),
        (usual("ROX+RWO/"), "ROX+RWO/B", "1Gi"),
        (usual("ROX/"), "ROX/F", PADDED),
        (usual("RWX/F"), "RWX/F", PADDED),
        // The API server makes an omitted mode Filesystem before any webhook sees it.
        (usual("/").without("volumeMode"), "RWO/F", PADDED),
        (usual("/").annotated(CONTENT_TYPE, "archive"), "RWO/F", PADDED),
        (usual("/").annotated(CONTENT_TYPE, "unheard-of"), "RWX/B", "1Gi"),
        (Claim::new("no-such-class", "RWO/", "1Gi"), "RWO/F", PADDED),
        (Claim::new("", "RWO/", "1Gi"), "RWO/F", "1Gi"),
    ] {
        claim.becomes(&claims, expected, size).await?;
    }
    Ok(())
}

pub async fn sizes_match_to_the_byte(cluster: &Cluster) -> Result<()> {
    let claims = cluster.claims("sizes").await?;
    for (class, minimum) in [("lean", None), ("older", None), ("tenth", None), ("big", Some("4Gi")), ("odd", Some("?"))]
    {
        cluster.profiled_class(class, USUAL_SETS, minimum).await?;
    }
    cluster.patch_overhead(json!({"storageClass": {"lean": "0", "older": "0.055", "tenth": "0.1"}})).await?;
    for (class, request, modes, size) in [
        (USUAL, "1Mi", "RWO/F", "1111491"),
        (USUAL, "1048577", "RWO/F", "2222982"),
        (USUAL, "1G", "RWO/F", "1060361995"),
        (USUAL, "1G", "RWO/B", "1G"),
        ("lean", "1G", "RWO/F", "1000341504"),
        (USUAL, "1Gi", "RWO/F", "1138166334"),
        ("big", "1Gi", "RWO/F", "4Gi"),
        ("big", "1Gi", "RWO/B", "4Gi"),
        ("odd", "1Gi", "RWO/F", "1138166334"),
        ("older", "1Gi", "RWO/F", "1132797625"),
        (USUAL, "10Gi", "RWO/F", "11381663335"),
        (USUAL, "10Gi", "RWO/B", "10737418240"),
        ("tenth", "50Gi", "RWO/F", "59055800321"),
    ] {
        let stored = Claim::new(class, modes, request).comes_to_be(&claims, modes, size).await?;
        let written = &stored["spec"]["resources"]["requests"]["storage"];
        ensure!(written == size, "{size} is written as {written}");
    }
    Ok(())
}

pub async fn each_refusal_names_its_cause_and_a_fix(cluster: &Cluster) -> Result<()> {
    let claims = cluster.claims("refusals").await?;
    cluster.class("unprofiled", CEPH, &[]).await?;
    cluster.profiled_class("empty", "", None).await?;
    cluster.profiled_class("blocks", "RWX/B", None).await?;
    let (access, size) = ("spec.accessModes", "spec.resources.requests.storage");
    let of = |class, given| Claim::new(class, given, "1Gi");
    for (claim, cause, fix) in [
        (of(USUAL, "RWO/B").annotated(CONTENT_TYPE, "archive"), "archive", "set spec.volumeMode"),
        (of("", "/").without("storageClassName"), "none is the default", "set spec.storageClassName"),
        (of("no-such-class", "/"), "\"no-such-class\" does not exist", access),
        (of("unprofiled", "/"), "\"unprofiled\" has no StorageProfile", access),
        (of("unprofiled", "/F"), "has no StorageProfile", access),
        (of("unprofiled", "RWO/"), "has no StorageProfile", "spec.volumeMode"),
        (of("empty", "/"), "\"empty\" offers no access mode", "claimPropertySets"),
        (of("blocks", "/F"), "no access mode for volume mode Filesystem", access),
        (Claim::new(USUAL, "/", ""), "has no size", size),
        (Claim::new(USUAL, "/", "1048575"), "under 1Mi", size),
        (Claim::new(USUAL, "/F", "7Ei"), "too large", size),
    ] {
        claim.is_refused(&claims, &[cause, fix]).await?;
    }
    // A misspelt mode is neither replaced nor dropped, so the API server names it.
    for (field, misspelt) in [("volumeMode", json!("Misspelt")), ("accessModes", json!(["Misspelt"]))] {
        let message = refusal(of(USUAL, "/").spec(field, misspelt).create(&claims).await)?.message;
        ensure!(message.contains(&format!("spec.{field}: Unsupported value: \"Misspelt\"")), "{message}");
    }
    of("unprofiled", "RWO/F").becomes(&claims, "RWO/F", PADDED).await.map(drop)
}
