//! The operator renews the CA and the serving certificate.

use super::{CONTROLLER, Installed};
use anyhow::Context;
use anyhow::{Result, ensure};
use serde_json::json;
use std::cell::RefCell;
use std::collections::HashSet;
use tollgate_kube::certificate::Certificate;
use tollgate_testkit::Metrics;
use tollgate_testkit::load;
use tollgate_testkit::{Kind, PATIENCE, RunningPod, eventually, wait_for};

/// The API server reuses its connections, so only a new one shows whether it would trust this replica.
async fn connect_afresh(installed: &Installed, pod: &RunningPod) -> Result<()> {
    let registered = installed.sandbox.objects(Kind::VALIDATING_WEBHOOKS).get("aaq-validator").await?;
    let bundle = &registered["webhooks"][0]["clientConfig"]["caBundle"];
    let client = super::metrics::client_for(pod, "aaq-server.aaq.svc", bundle, None).await?;
    client.send(http::Request::get("/").body(Vec::new().into())?).await?;
    Ok(())
}

async fn certificate(installed: &Installed, secret: &str) -> Result<Certificate> {
    let secret = installed.own(Kind::new("v1", "Secret", "secrets")).get(secret).await?;
    let pem: k8s_openapi::ByteString = serde_json::from_value(secret["data"]["tls.crt"].clone())?;
    Ok(Certificate::read_all(str::from_utf8(&pem.0)?).remove(0))
}

fn processes(installed: &Installed) -> Vec<Vec<u32>> {
    installed.kubelet.pods(CONTROLLER).into_iter().map(|pod| pod.pids).collect()
}

pub async fn under_load(installed: &Installed) -> Result<()> {
    let (pods, before) = (installed.kubelet.pods(CONTROLLER), processes(installed));
    let (issuers, leaves) = (RefCell::new(HashSet::new()), RefCell::new(HashSet::new()));
    let short =
        json!({"ca": {"duration": "36s", "renewBefore": "24s"}, "server": {"duration": "30s", "renewBefore": "24s"}});
    load::during(&installed.sandbox, async {
        let first = certificate(installed, "aaq-server-cert").await?;
        issuers.borrow_mut().insert(first.issuer);
        installed.sandbox.patch_aaq(json!({"certConfig": short})).await?;
        wait_for("two new CAs to sign, and a leaf to be renewed under one", 4 * PATIENCE, || async {
            let leaf = certificate(installed, "aaq-server-cert").await?;
            for pod in &pods {
                connect_afresh(installed, pod).await.expect("a replica is not trusted");
            }
            issuers.borrow_mut().insert(leaf.issuer);
            leaves.borrow_mut().insert(leaf.pem);
            let seen = (issuers.borrow().len(), leaves.borrow().len());
            ensure!(seen.0 >= 3 && seen.1 > seen.0, "{seen:?}");
            Ok(())
        })
        .await
    })
    .await?;
    assert_eq!(processes(installed), before, "a replica was restarted");
    Ok(())
}

pub async fn after_a_downtime_longer_than_the_certificates_live(installed: &Installed) -> Result<()> {
    let team = installed.sandbox.gated_namespace("later").await?;
    let (pods, before) = (installed.kubelet.pods(CONTROLLER), processes(installed));
    installed.run_operator(false).await?;
    let authority = certificate(installed, "aaq-server").await?;
    let wait_overdue = async |overdue: bool| {
        eventually(&format!("RenewalOverdue to be {overdue}"), || async {
            let (aaq, (_, metrics)) = (installed.aaq().await?, pods[0].get(8080, "/metrics").await?);
            let gauge = Metrics::from(metrics).sum("tollgate_certificate_renewal_overdue", &[]);
            let said = super::condition(&aaq, "RenewalOverdue")["message"].to_string().contains("the operator");
            ensure!([said, gauge > 0.0] == [overdue; 2], "{gauge} {}", aaq["status"]);
            Ok(())
        })
        .await
    };
    wait_overdue(true).await?;
    connect_afresh(installed, &pods[0]).await.context("the warning came too late")?;
    wait_for("the CA to expire", 2 * PATIENCE, || async {
        ensure!(jiff::Timestamp::now().as_second() > authority.expires, "not yet");
        Ok(())
    })
    .await?;
    assert!(connect_afresh(installed, &pods[0]).await.is_err());

    installed.run_operator(true).await?;
    for pod in &pods {
        eventually("the replica to be trusted again", || connect_afresh(installed, pod)).await?;
    }
    team.wait_gating().await?;
    wait_overdue(false).await?;
    assert_eq!(processes(installed), before, "a replica was restarted");
    Ok(())
}
