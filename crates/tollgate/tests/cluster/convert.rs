//! `tollgate convert`, followed step by step.

use crate::Plans;
use crate::advice::shell;
use crate::fixtures::Cluster;
use crate::support::{BINARY, refused};
use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{Identity, Kind, Namespace, PodBuilder, Sandbox, VmBuilder, eventually, tests};

pub fn add(plans: &mut Plans) {
    plans.vms.shared(tests![from_native_quota_to_enforced_and_back]);
}

/// Saves the manifests under this name, and returns what was said of them.
async fn convert(sandbox: &Sandbox, team: &Namespace, flags: &[&str], file: &str) -> Result<String> {
    let output =
        sandbox.command(BINARY, Identity::Viewer).args(["convert", "-n", team.name()]).args(flags).output().await?;
    ensure!(output.status.success(), "{output:?}");
    std::fs::write(sandbox.folder().join(file), output.stdout)?;
    Ok(String::from_utf8(output.stderr)?)
}

pub async fn from_native_quota_to_enforced_and_back(cluster: &Cluster) -> Result<()> {
    let team = cluster.namespace("adopted", &[]).await?;
    let native = team.native_quota("budget", json!({"hard": {"requests.cpu": "2", "configmaps": "9"}})).await?;
    team.create(PodBuilder::named("web").cpu("1")).await?;
    cluster.kubevirt.start(&team, VmBuilder::named("db").cores(4)).await?;
    refused(team.create(PodBuilder::named("batch").cpu("1")).await, "exceeded quota")?;

    let said = convert(cluster, &team, &[], "quotas.yaml").await?;
    ensure!(team.objects(Identity::Admin, Kind::ARQ).list().await?.is_empty(), "it has changed the cluster");
    for command in said.lines().map(str::trim).filter(|line| line.starts_with("kubectl ") && !line.contains(" aaq ")) {
        shell(cluster, command).await?;
    }
    native.get().await.err().ok_or_else(|| anyhow::anyhow!("the native quota is still there, after {said}"))?;
    let ours = team.objects(Identity::Admin, Kind::ARQ).get("budget").await?;
    ensure!(
        ours["status"]["used"]["requests.cpu/vmi"] == "4" && ours["spec"]["hard"]["requests.cpu/vmi"] == "4",
        "{ours}"
    );
    let batch = eventually("native quota to have let go", || team.create(PodBuilder::named("batch").cpu("1"))).await?;
    team.wait_released(&batch).await?;
    team.wait_held(&team.create(PodBuilder::named("more").cpu("1")).await?).await?;
    refused(team.create(PodBuilder::named("unstated")).await, "must specify")?;

    convert(cluster, &team, &["--to-native"], "native.yaml").await?;
    shell(cluster, "kubectl apply -f native.yaml").await?;
    native.wait_status().await?;
    ensure!(native.get().await?["spec"]["hard"] == json!({"requests.cpu": "6", "configmaps": "9"}));
    Ok(())
}
