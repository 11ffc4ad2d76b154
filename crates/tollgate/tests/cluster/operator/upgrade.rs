//! An upgrade and a rollback, each one apply.

use std::cell::Cell;
use tollgate_testkit::load;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{Kind, KubeVirt, PATIENCE, VmBuilder, wait_for};

use super::{Installed, release};
use crate::support::limited;

pub async fn up_and_back_under_load(installed: &Installed) -> Result<()> {
    let sandbox = &installed.sandbox;
    let kubevirt = KubeVirt::install(sandbox, &installed.nodes).await?;
    // A launcher whose proof no longer counted would pay under `cpu` too.
    let (team, quota) = limited(sandbox, "vms", &[("cpu/vmi", "3"), ("cpu", "0")]).await?;
    kubevirt.start(&team, VmBuilder::named("before").cores(2)).await?;

    let (crds, name) = (sandbox.objects(Kind::CRD), "tollgateconfigs.tollgate.dev");
    load::during(sandbox, async {
        roll(installed, 0, 1).await?;
        // As if the second release had brought it. A rollback must not drop the fields that it added.
        let later = json!({"metadata": {"annotations": {"tollgate.dev/version": "99.0.0"}}});
        crds.patch(name, later).await?;
        roll(installed, 1, 0).await
    })
    .await?;
    assert_eq!(crds.get(name).await?["metadata"]["annotations"]["tollgate.dev/version"], "99.0.0");

    kubevirt.start(&team, VmBuilder::named("after")).await?;
    quota.wait_used(&[("cpu/vmi", "3"), ("cpu", "0")]).await
}

async fn roll(installed: &Installed, from: usize, to: usize) -> Result<()> {
    let (old, new) = (release(from), release(to));
    if from < to {
        installed.apply(&new).await?;
    } else {
        let operator: Vec<_> = tollgate_install::manifests::operator(&new).iter().map(Value::to_string).collect();
        installed.sandbox.apply(&operator.join("\n")).await?;
    }
    let (upgrading, together) = (Cell::new(false), Cell::new(false));
    wait_for(&format!("version {}", new.version), 4 * PATIENCE, || async {
        // In this order, so that the pods are no older than the status.
        let (aaq, pods) = (installed.aaq().await?, installed.replicas().await?);
        let runs = |image: &str| pods.iter().any(|pod| pod["spec"]["containers"][0]["image"] == image);
        let status = &aaq["status"];
        assert_eq!(super::condition(&aaq, "Available")["status"], "True", "{status}");
        assert_eq!(super::condition(&aaq, "Degraded")["status"], "False", "{status}");
        together.set(together.get() || (runs(&old.image) && runs(&new.image)));
        upgrading.set(upgrading.get() || (status["phase"] == "Upgrading" && status["targetVersion"] == *new.version));
        ensure!(status["observedVersion"] == *new.version, "{status}");
        assert!(!runs(&old.image), "the version moved while an old replica was there");
        Ok(())
    })
    .await?;
    assert!(upgrading.get() && together.get(), "the rollout was not seen");
    installed.wait_deployed(&new.version).await.map(drop)
}
