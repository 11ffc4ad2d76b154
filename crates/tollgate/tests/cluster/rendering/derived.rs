//! Profiles that Tollgate derives or is given, and the default class.

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::eventually;

use super::Cluster;
use super::claim::{CONTENT_TYPE, Claim, PADDED, property_sets};
use super::cluster::{CEPH, STORAGE_CLASS, UNKNOWN, USUAL};

pub async fn the_provisioner_and_its_parameters_give_the_profile(cluster: &Cluster) -> Result<()> {
    let claims = cluster.claims("derived").await?;
    // With no CDIConfig and no override, a file system is only aligned.
    for (class, provisioner, parameters, modes, size) in [
        ("nfs", "nfs.csi.k8s.io", &[][..], "RWX/F", "1000341504"),
        ("st1", "ebs.csi.aws.com", &[("type", "st1")], "RWO/B", "1G"),
        ("io2", "ebs.csi.aws.com", &[("type", "io2")], "RWX/B", "4Gi"),
    ] {
        cluster.class(class, provisioner, parameters).await?;
        Claim::new(class, "/", "1G").becomes(&claims, modes, size).await?;
    }
    Ok(())
}

pub async fn volumes_give_the_modes_where_nothing_provisions(cluster: &Cluster) -> Result<()> {
    let claims = cluster.claims("static").await?;
    cluster.class("local", "kubernetes.io/no-provisioner", &[]).await?;
    cluster.volume("local", "RWO/B", "1Gi").await?;
    Claim::new("local", "/", "1Gi").comes_to_be(&claims, "RWO/B", "1Gi").await?;

    cluster.volume("manual", "RWO+ROX/F", "1Gi").await?;
    Claim::new("manual", "/", "1Gi").comes_to_be(&claims, "RWO+ROX/F", "1Gi").await?;
    Claim::new("manual", "/", "2Gi").is_refused(&claims, &["no available volume"]).await.map(drop)
}

pub async fn an_override_takes_effect_and_ends_live(cluster: &Cluster) -> Result<()> {
    let claims = cluster.claims("overridden").await?;
    cluster.class("homemade", UNKNOWN, &[]).await?;
    let of = |size| Claim::new("homemade", "/", size);
    let refused = async || of("1Gi").is_refused(&claims, &["offers no access mode", "claimPropertySets"]).await;
    refused().await?;
    let own = json!({
        "storageClass": "homemade",
        "claimPropertySets": property_sets("RWX+ROX/F"),
        "minimumSize": "2Gi",
        "filesystemOverhead": "0.5",
    });
    cluster.set_overrides(&[own]).await?;
    of("1Gi").comes_to_be(&claims, "RWX+ROX/F", "2Gi").await?;
    of("2Gi").becomes(&claims, "RWX+ROX/F", "3Gi").await?;
    cluster.set_overrides(&[]).await?;
    eventually("the override to end", refused).await.map(drop)
}

pub async fn a_claim_with_no_class_gets_a_default(cluster: &Cluster) -> Result<()> {
    let (claims, classes) = (cluster.claims("defaults").await?, cluster.sandbox.objects(STORAGE_CLASS));
    let open = Claim::new("", "/", "1Gi").without("storageClassName");
    let default_becomes = async |class: &str, provisioner, annotation: &str, modes| {
        cluster.class(class, provisioner, &[]).await?;
        classes.patch(class, json!({"metadata": {"annotations": {annotation: "true"}}})).await?;
        let stored = open.comes_to_be(&claims, modes, "1Gi").await?;
        ensure!(stored["spec"]["storageClassName"] == class, "{stored}");
        Ok(())
    };
    default_becomes("for-vms", CEPH, "storageclass.kubevirt.io/is-default-virt-class", "RWX/B").await?;
    open.clone().annotated(CONTENT_TYPE, "archive").is_refused(&claims, &["none is the default"]).await?;
    // Kubernetes writes its own default into the claim before any webhook sees it.
    default_becomes("general", "nfs.csi.k8s.io", "storageclass.kubernetes.io/is-default-class", "RWX/F").await?;
    classes.delete("for-vms").await?;
    classes.delete("general").await?;
    eventually("the defaults to be forgotten", || open.is_refused(&claims, &["none is the default"])).await.map(drop)
}

pub async fn storage_profiles_outrank_the_rest_while_they_exist(cluster: &Cluster) -> Result<()> {
    let claims = cluster.claims("ranked").await?;
    for class in ["known", "overridden"] {
        cluster.class(class, CEPH, &[]).await?;
        cluster.profile(class, "ROX/F", None).await?;
    }
    cluster.class("awaited", CEPH, &[]).await?;
    let own = |class| json!({"storageClass": class, "claimPropertySets": property_sets("RWO/B"), "minimumSize": "2Gi"});
    cluster.set_overrides(&[own("overridden"), own("awaited")]).await?;
    let of = |class| Claim::new(class, "/", "1Gi");
    of("awaited").comes_to_be(&claims, "RWO/B", "2Gi").await?;
    for class in ["known", "overridden"] {
        of(class).comes_to_be(&claims, "ROX/F", PADDED).await?;
    }

    cluster.sandbox.remove_profile_crds().await?;
    of("known").comes_to_be(&claims, "RWX/B", "1Gi").await?;
    of("overridden").becomes(&claims, "RWO/B", "2Gi").await?;
    of(USUAL).is_refused(&claims, &["offers no access mode"]).await.map(drop)
}
