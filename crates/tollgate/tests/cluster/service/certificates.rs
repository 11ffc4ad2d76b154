//! Certificates are renewed with no gap, and proofs outlive them.

use crate::support::{limited, start};
use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use serde_json::json;
use std::collections::HashSet;
use std::time::Duration;
use tokio::time::{sleep, timeout};
use tollgate_kube::certificate::Certificate;
use tollgate_testkit::load;
use tollgate_testkit::{KubeVirt, Namespace, Nodes, Sandbox, VmBuilder, eventually};

pub async fn proofs_survive_rotation_and_a_downtime_longer_than_the_certificates_live() -> Result<()> {
    let (sandbox, tollgate) = start().await?;
    let kubevirt = KubeVirt::install(&sandbox, &Nodes::register(&sandbox, 2).await?).await?;
    // A launcher whose proof no longer counted would pay under `cpu` too.
    let (team, quota) = limited(&sandbox, "team", &[("cpu/vmi", "3"), ("cpu", "0")]).await?;
    let vm = kubevirt.start(&team, VmBuilder::named("vm").cores(2)).await?;

    let short =
        json!({"ca": {"duration": "24s", "renewBefore": "12s"}, "server": {"duration": "10s", "renewBefore": "5s"}});
    load::during(&sandbox, async {
        sandbox.patch_aaq(json!({"certConfig": short})).await?;
        timeout(Duration::from_secs(90), serves_through_rotations(&sandbox, &team))
            .await
            .context("too few rotations")?
    })
    .await?;

    tollgate.stop().await?;
    wait_until_the_authority_has_expired(&sandbox).await?;
    tollgate.restart().await?;
    team.wait_gating().await?;
    kubevirt.start(&team, VmBuilder::named("later")).await?;
    quota.wait_used(&[("cpu/vmi", "3"), ("cpu", "0")]).await?;
    vm.migrate().await.map(drop)
}

async fn wait_until_the_authority_has_expired(sandbox: &Sandbox) -> Result<()> {
    let secret = Api::<Secret>::namespaced(sandbox.admin(), "aaq").get("aaq-server").await?;
    let expires = Certificate::read_all(str::from_utf8(&secret.data.unwrap_or_default()["tls.crt"].0)?)[0].expires;
    eventually("the CA to expire", || async {
        ensure!(jiff::Timestamp::now().as_second() > expires, "not yet");
        Ok(())
    })
    .await
}

/// Calls the webhook until the first short-lived authority has been replaced, and a short-lived leaf has expired.
async fn serves_through_rotations(sandbox: &Sandbox, team: &Namespace) -> Result<()> {
    let secrets = Api::<Secret>::namespaced(sandbox.admin(), "aaq");
    let certificate = async |name| {
        let secret = secrets.get(name).await?;
        Ok::<_, anyhow::Error>(secret.data.unwrap_or_default().remove("tls.crt").context("no certificate")?.0)
    };
    let (mut authorities, mut leaves) = (HashSet::new(), HashSet::new());
    while authorities.len() < 3 || leaves.len() < 5 {
        authorities.insert(certificate("aaq-server").await?);
        leaves.insert(certificate("aaq-server-cert").await?);
        // The API server reuses its connections, so only this call is sure to check the certificate.
        let status = sandbox.call_gating_webhook(Vec::new()).await.context("on a new connection")?;
        ensure!(status == 400 && team.is_gating().await?, "the webhook does not work");
        sleep(Duration::from_millis(200)).await;
    }
    Ok(())
}
