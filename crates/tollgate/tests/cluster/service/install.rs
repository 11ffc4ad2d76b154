//! What `tollgate run` creates and keeps right.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::Api;
use serde_json::{Value, json};
use tollgate_testkit::{Kind, PodBuilder, Sandbox, Tollgate, eventually, refusal};

use crate::support::{limited, start};

const CONFIGURATIONS: [(Kind, &str); 2] =
    [(Kind::MUTATING_WEBHOOKS, "gating-mutator"), (Kind::VALIDATING_WEBHOOKS, "aaq-validator")];

pub async fn run_installs_itself_and_keeps_that_right() -> Result<()> {
    let (sandbox, tollgate) = start().await?;
    everything_exists_once_it_is_ready(&sandbox, &tollgate).await?;
    the_lease_does_not_queue_behind_creates(&sandbox).await?;
    wrong_settings_are_refused(&sandbox).await?;
    webhook_configurations_are_repaired(&sandbox).await?;
    deleting_the_aaq_deletes_no_quota(&sandbox).await?;
    it_stops_cleanly_and_the_gate_stays_shut(&sandbox, &tollgate).await?;
    for line in tollgate.logs().lines() {
        let entry: Value = serde_json::from_str(line).unwrap_or_default();
        assert!(entry["level"].is_string() && entry["timestamp"].is_string(), "not a structured entry: {line}");
    }
    Ok(())
}

async fn everything_exists_once_it_is_ready(sandbox: &Sandbox, tollgate: &Tollgate) -> Result<()> {
    for (kind, name) in CONFIGURATIONS {
        assert_eq!(sandbox.objects(kind).get(name).await?["webhooks"][0]["failurePolicy"], "Fail");
    }
    for kind in [Kind::ARQ, Kind::ACRQ, Kind::AACRQ, Kind::TOLLGATE_CONFIG] {
        sandbox.objects(kind).list().await?;
    }
    sandbox.objects(Kind::AAQ).get("aaq").await?;
    for secret in ["aaq-server", "aaq-server-cert"] {
        Api::<Secret>::namespaced(sandbox.admin(), "aaq").get(secret).await?;
    }
    let bundle = Api::<ConfigMap>::namespaced(sandbox.admin(), "aaq").get("aaq-server-signer-bundle").await?;
    assert!(bundle.data.unwrap_or_default()["ca-bundle.crt"].contains("BEGIN CERTIFICATE"));
    assert_eq!(tollgate.get("/healthz").await?.0, 200);
    assert_eq!(tollgate.get("/nothing").await?.0, 404);
    Ok(())
}

async fn the_lease_does_not_queue_behind_creates(sandbox: &Sandbox) -> Result<()> {
    eventually("a write of the Lease to be given its own priority", || async {
        let flow = [("flow_schema", "tollgate-lease"), ("priority_level", "leader-election")];
        ensure!(
            sandbox.metrics().await?.sum("apiserver_flowcontrol_dispatched_requests_total", &flow) > 0.0,
            "none has"
        );
        Ok(())
    })
    .await
}

async fn wrong_settings_are_refused(sandbox: &Sandbox) -> Result<()> {
    eventually("a second AAQ to be refused", || async {
        let second = json!({"metadata": {"name": "second"}, "spec": {}});
        let status = refusal(sandbox.objects(Kind::AAQ).dry_run(second).await)?;
        ensure!(status.code < 500 && status.message.contains("settings.tollgate.dev"), "{}", status.message);
        Ok(())
    })
    .await?;
    let unknown_operator = json!({"matchExpressions": [{"key": "a", "operator": "Near"}]});
    for (spec, field) in [
        (json!({"certConfig": {"ca": {"duration": "2 days"}}}), "spec.certConfig.ca.duration"),
        (json!({"namespaceSelector": unknown_operator}), "spec.namespaceSelector"),
    ] {
        let status = refusal(sandbox.patch_aaq(spec).await)?;
        assert!(status.message.contains(field), "{}", status.message);
    }
    refusal(sandbox.objects(Kind::TOLLGATE_CONFIG).apply("misnamed", json!({"spec": {}})).await).map(drop)
}

async fn webhook_configurations_are_repaired(sandbox: &Sandbox) -> Result<()> {
    for (kind, name) in CONFIGURATIONS {
        let objects = sandbox.objects(kind);
        let right = objects.get(name).await?["webhooks"].take();
        let repaired = || async {
            let webhooks = objects.get(name).await?["webhooks"].take();
            ensure!(webhooks == right, "{webhooks}");
            Ok(())
        };
        let (mut lenient, mut narrowed) = (right.clone(), right.clone());
        lenient[0]["failurePolicy"] = "Ignore".into();
        narrowed[0]["objectSelector"] = json!({"matchLabels": {"never": "set"}});
        for wrong in [lenient, narrowed, json!([])] {
            objects.patch(name, json!({"webhooks": wrong})).await?;
            eventually(&format!("an edit of {name} to be undone"), repaired).await?;
        }
        objects.delete(name).await?;
        eventually(&format!("{name} to come back"), repaired).await?;
    }
    Ok(())
}

async fn deleting_the_aaq_deletes_no_quota(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "kept", &[("pods", "0")]).await?;
    for crd in sandbox.objects(Kind::CRD).list().await? {
        assert!(crd["metadata"]["ownerReferences"].is_null(), "{}", crd["metadata"]);
    }
    team.wait_held(&team.create(PodBuilder::named("waiting")).await?).await?;
    let installations = sandbox.objects(Kind::AAQ);
    installations.delete("aaq").await?;
    eventually("the AAQ to come back", || installations.get("aaq")).await?;
    quota.get().await?;
    team.wait_held(&team.create(PodBuilder::named("later")).await?).await?;
    ensure!(team.is_gated("waiting").await?, "a waiting pod slipped through");
    Ok(())
}

async fn it_stops_cleanly_and_the_gate_stays_shut(sandbox: &Sandbox, tollgate: &Tollgate) -> Result<()> {
    let gated = sandbox.gated_namespace("gated").await?;
    let status = tollgate.stop().await?;
    assert!(status.success(), "{status}");
    refusal(gated.create(PodBuilder::named("pod")).await)?;
    sandbox.namespace("ungated", &[]).await?.create(PodBuilder::named("pod")).await.map(drop)
}
