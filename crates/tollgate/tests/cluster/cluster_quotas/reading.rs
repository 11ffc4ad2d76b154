//! Reads a cluster quota's status and its applied copies.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tollgate_testkit::{Amounts, Kind, Named, Namespace, Quota, Sandbox, UNIT, amounts, eventually, wait_for};

/// How soon every copy must equal its quota.
pub const COPY_BOUND: Duration = Duration::from_secs(60);

/// Whole units of `resource` used, by namespace, as `status.namespaces` lists them.
pub fn parts(quota: &Value, resource: &str) -> Result<BTreeMap<String, i128>> {
    let part = |entry: &Value| {
        let used: Amounts = amounts(&entry["status"]["used"])?;
        let amount = used.get(resource).with_context(|| format!("no {resource} in {entry}"))?;
        Ok((entry["namespace"].as_str().context("an entry names no namespace")?.into(), amount / UNIT))
    };
    quota["status"]["namespaces"].as_array().into_iter().flatten().map(part).collect()
}

/// Waits until the status lists just these namespaces, each with this many pods.
pub async fn wait_pods(quota: &Quota, expected: &[(&Namespace, i128)]) -> Result<()> {
    let expected: BTreeMap<_, _> = expected.iter().map(|(namespace, pods)| (namespace.name().into(), *pods)).collect();
    eventually(&format!("quota {} to list {expected:?}", quota.name()), || async {
        let parts = parts(&quota.get().await?, "pods")?;
        ensure!(parts == expected, "{parts:?}");
        quota.check_used(&[("pods", &expected.values().sum::<i128>().to_string())]).await
    })
    .await
}

/// The quota's copies, by namespace.
pub async fn copies(sandbox: &Sandbox, quota: &Quota) -> Result<BTreeMap<String, Value>> {
    let all = sandbox.objects(Kind::AACRQ).list().await?.into_iter();
    let ours = all.filter(|copy| copy.object_name() == quota.name());
    Ok(ours.map(|copy| (copy["metadata"]["namespace"].as_str().unwrap_or_default().into(), copy)).collect())
}

/// Waits until just these namespaces have a copy, each with the quota's spec and its whole status.
pub async fn wait_copies(sandbox: &Sandbox, quota: &Quota, namespaces: &[impl AsRef<str>]) -> Result<()> {
    let mut namespaces: Vec<_> = namespaces.iter().map(AsRef::as_ref).collect();
    namespaces.sort_unstable();
    wait_for(&format!("the copies of {} to equal it", quota.name()), COPY_BOUND, || async {
        let copies = copies(sandbox, quota).await?;
        ensure!(copies.keys().eq(&namespaces), "there are copies in {:?}", copies.keys());
        let original = quota.get().await?;
        for (namespace, copy) in &copies {
            for field in ["spec", "status"] {
                ensure!(copy[field] == original[field], "{namespace} has {}, not {}", copy[field], original[field]);
            }
        }
        Ok(())
    })
    .await
}
