//! Bad input affects itself alone.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tollgate_testkit::{
    GATING_LABEL, Identity, Kind, Namespace, PodBuilder, Sandbox, Tollgate, TollgateOptions, eventually,
};

use crate::support::BINARY;

const BODY_LIMIT: usize = 8 << 20;

pub async fn bad_requests_and_quotas_harm_nothing_else() -> Result<()> {
    let sandbox = crate::support::sandbox().await?;
    let team = sandbox.namespace("team", &[(GATING_LABEL, "true")]).await?;
    // Only a quota from before the webhook can be malformed.
    for crd in tollgate_api::crd::definitions() {
        sandbox.objects(Kind::CRD).create(json!(crd)).await?;
    }
    eventually("quotas to be served", || team.quota("malformed", &[("cpu", "1e1.5"), ("pods", "1")])).await?;
    let _tollgate = Tollgate::start(&sandbox, BINARY, TollgateOptions::default()).await?;
    team.wait_gating().await?;

    a_malformed_quota_says_so_and_can_be_mended(&team).await?;
    what_is_not_a_review_gets_a_4xx(&sandbox).await?;
    team.wait_gating().await
}

async fn what_is_not_a_review_gets_a_4xx(sandbox: &Sandbox) -> Result<()> {
    let no_request = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}).to_string();
    for (what, body, expected) in [
        ("nothing", Vec::new(), 400),
        ("no text", vec![0xff; 100], 400),
        ("a cut-off review", no_request.as_bytes()[..30].to_vec(), 400),
        ("a review with no request", no_request.into_bytes(), 400),
        ("a request of the wrong type", br#"{"request": 5}"#.to_vec(), 400),
        ("deep nesting", [&br#"{"request": {"object": "#[..], &[b'['; 100_000]].concat(), 400),
        ("blanks up to the limit", vec![b' '; BODY_LIMIT], 400),
        ("blanks past the limit", vec![b' '; BODY_LIMIT + 1], 413),
    ] {
        assert_eq!(sandbox.call_gating_webhook(body).await.context(what)?, expected, "{what}");
    }
    Ok(())
}

async fn a_malformed_quota_says_so_and_can_be_mended(team: &Namespace) -> Result<()> {
    let event = team.wait_event("malformed", "spec.hard[cpu]").await?;
    assert_eq!(event.reason.as_deref(), Some("InvalidQuota"));
    eventually("the quota's condition to say so", || async {
        let conditions = team.objects(Identity::Admin, Kind::ARQ).get("malformed").await?["status"].to_string();
        ensure!(conditions.contains("InvalidSpec"), "{conditions}");
        Ok(())
    })
    .await?;

    // Its sound limit still holds, and so does another quota.
    team.quota("sound", &[("memory", "1Gi")]).await?.wait_status().await?;
    assert!(team.wait_held(&team.create(PodBuilder::named("big").memory("2Gi")).await?).await?.contains("sound"));
    team.wait_released(&team.create(PodBuilder::named("first").cpu("1")).await?).await?;
    assert!(team.wait_held(&team.create(PodBuilder::named("second")).await?).await?.contains("malformed"));

    let mended = team.quota("malformed", &[("cpu", "2"), ("pods", "2")]).await?;
    mended.wait_condition("Enforced", "True").await?;
    team.wait_released("second").await.map(drop)
}
