//! `tollgate profiles`.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::process::Command;
use tollgate_testkit::Identity;

use super::Cluster;
use super::claim::property_sets;
use super::cluster::{CEPH, STORAGE_CLASS, UNKNOWN, USUAL};
use crate::support::BINARY;

/// Whether it succeeded, its output and its errors.
async fn run(cluster: &Cluster, identity: Identity, args: &[&str]) -> Result<(bool, String, String)> {
    let mut command = Command::new(BINARY);
    command.args(["profiles", "--kubeconfig"]).arg(cluster.sandbox.kubeconfig(identity)).args(args);
    // The user's proxy cannot reach our loopback.
    let output = command.env_remove("HTTPS_PROXY").env_remove("https_proxy").output().await?;
    Ok((output.status.success(), String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?))
}

/// Checks that the table has these rows, with `|` between cells.
async fn has_rows(cluster: &Cluster, rows: &[&str]) -> Result<()> {
    let (succeeded, table, errors) = run(cluster, Identity::Admin, &[]).await?;
    ensure!(succeeded && errors.is_empty(), "{errors}");
    let cells =
        |line: &str| line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect::<Vec<_>>().join("|");
    let found: Vec<_> = table.lines().map(cells).collect();
    ensure!(found[0] == "CLASS|PROVISIONER|ACCESS MODES|VOLUME MODE|FS OVERHEAD|MINIMUM|SOURCE", "{table}");
    for row in rows {
        ensure!(found.iter().any(|line| line == row), "no row is {row}:\n{table}");
    }
    Ok(())
}

pub async fn each_class_is_listed_with_its_origin(cluster: &Cluster) -> Result<()> {
    cluster.class("by-table", "ebs.csi.aws.com", &[("type", "io1")]).await?;
    cluster.class("by-volumes", "kubernetes.io/no-provisioner", &[]).await?;
    cluster.volume("by-volumes", "RWX/F", "1Gi").await?;
    cluster.class("by-override", UNKNOWN, &[]).await?;
    cluster.class("by-nothing", UNKNOWN, &[]).await?;
    let sets = property_sets("RWO+ROX/F RWO/B");
    let own = json!({"storageClass": "by-override", "claimPropertySets": sets, "filesystemOverhead": "0.1"});
    cluster.set_overrides(&[own]).await?;
    let default = json!({"metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}});
    cluster.sandbox.objects(STORAGE_CLASS).patch("by-table", default).await?;
    let rows = [
        "by-table (default)|ebs.csi.aws.com|ReadWriteOnce|Block|0|4Gi|built-in table (ebs.csi.aws.com/io1)",
        "by-volumes|kubernetes.io/no-provisioner|ReadWriteMany|Filesystem|0|-|the class's PersistentVolumes",
        "by-override|example.com/unknown|ReadWriteOnce,ReadOnlyMany|Filesystem|0.1|-|TollgateConfig",
        "by-nothing|example.com/unknown|-|-|0|-|none: unknown provisioner",
    ];
    has_rows(cluster, &rows).await?;

    let listed: Value = serde_json::from_str(&run(cluster, Identity::Admin, &["-o", "json"]).await?.1)?;
    let expected = json!({
        "storageClass": USUAL,
        "provisioner": CEPH,
        "default": false,
        "accessModes": ["ReadWriteMany"],
        "volumeMode": "Block",
        "filesystemOverhead": 0.06,
        "minimumSize": null,
        "source": "built-in table (rbd.csi.ceph.com)",
    });
    let profiles = listed["profiles"].as_array().context("no list")?;
    ensure!(profiles.contains(&expected) && listed["unreadable"] == json!([]), "{listed}");
    ensure!(profiles.len() == cluster.sandbox.objects(STORAGE_CLASS).list().await?.len(), "{listed}");
    Ok(())
}

pub async fn storage_profiles_are_listed_for_those_who_may_read_them(cluster: &Cluster) -> Result<()> {
    cluster.profiled_class("by-cdi", "RWO/F", Some("3Gi")).await?;
    cluster.class("not-yet", CEPH, &[]).await?;
    let rows = [
        "by-cdi|example.com/unknown|ReadWriteOnce|Filesystem|0.06|3Gi|StorageProfile",
        "not-yet|rbd.csi.ceph.com|-|-|0.06|-|none: CDI has no StorageProfile for it",
    ];
    has_rows(cluster, &rows).await?;

    let (succeeded, _, errors) = run(cluster, Identity::Nobody, &[]).await?;
    ensure!(!succeeded && errors.contains("cannot list storage classes"), "{errors}");
    let classes = json!([{"apiGroups": ["storage.k8s.io"], "resources": ["storageclasses"], "verbs": ["list"]}]);
    cluster.sandbox.set_rules(Identity::Nobody, classes).await?;
    let (succeeded, table, errors) = run(cluster, Identity::Nobody, &[]).await?;
    ensure!(succeeded && table.contains("by-cdi") && errors.contains("you may not list storageprofiles"), "{errors}");
    Ok(())
}
