//! Which claims are rendered, and what then counts them.

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{PodBuilder, eventually, refusal};

use super::Cluster;
use super::claim::{Claim, EARLIER_LABEL, LABEL, PADDED, RENDERED, check, claims};
use super::cluster::USUAL;
use crate::support::limited;

pub async fn either_label_selects_a_claim_gated_or_not(cluster: &Cluster) -> Result<()> {
    let sandbox = &cluster.sandbox;
    for namespace in [
        sandbox.namespace("open", &[]).await?,
        sandbox.gated_namespace("gated").await?,
        sandbox.namespace_named("kube-system", &[]).await?,
    ] {
        let claims = claims(&namespace);
        for labels in [
            json!({LABEL: "true"}),
            json!({EARLIER_LABEL: "true"}),
            json!({LABEL: "true", EARLIER_LABEL: "true"}),
            json!({LABEL: "false", EARLIER_LABEL: "true"}),
        ] {
            Claim::new(USUAL, "/", "1Gi").labels(labels.clone()).becomes(&claims, "RWX/B", "1Gi").await?;
            let stored = Claim::new(USUAL, "/F", "1Gi").labels(labels).create(&claims).await?;
            check(&stored, "RWO/F", PADDED)?;
            ensure!(stored["metadata"]["annotations"][RENDERED].is_string(), "it is not marked: {stored}");
        }
        for labels in [json!({}), json!({LABEL: "True"}), json!({EARLIER_LABEL: "false"})] {
            Claim::new(USUAL, "RWO/F", "1Gi").labels(labels.clone()).becomes(&claims, "RWO/F", "1Gi").await?;
            Claim::new(USUAL, "/", "1Gi").labels(labels).is_left_open(&claims).await?;
        }
        Claim::new(USUAL, "RWO/F", "1Gi").named("later").labels(json!({})).create(&claims).await?;
        check(&claims.patch("later", json!({"metadata": {"labels": {LABEL: "true"}}})).await?, "RWO/F", "1Gi")?;
    }
    Ok(())
}

pub async fn an_ephemeral_claim_is_rendered(cluster: &Cluster) -> Result<()> {
    let team = cluster.sandbox.namespace("ephemeral", &[]).await?;
    let template =
        json!({"metadata": {"labels": {LABEL: "true"}}, "spec": Claim::new(USUAL, "RWO/F", "1Gi").0["spec"]});
    let volume = json!({"name": "data", "ephemeral": {"volumeClaimTemplate": template}});
    team.create(PodBuilder::named("pod").spec(json!({"volumes": [volume]}))).await?;
    let claims = claims(&team);
    check(&eventually("the pod's claim", || claims.get("pod-data")).await?, "RWO/F", PADDED)
}

pub async fn quota_charges_the_rendered_size(cluster: &Cluster) -> Result<()> {
    let (team, quota) = limited(&cluster.sandbox, "charged", &[("requests.storage", "2Gi")]).await?;
    let (claims, claim) = (claims(&team), Claim::new(USUAL, "/F", "1Gi"));
    eventually("the first claim to be let in", || claim.create(&claims)).await?;
    quota.wait_used(&[("requests.storage", PADDED)]).await?;
    // Two would fit as they were written.
    let message = refusal(claim.create(&claims).await)?.message;
    ensure!(message.contains("exceeded quota:") && message.contains(PADDED), "{message}");
    Ok(())
}

pub async fn renderings_are_counted(cluster: &Cluster) -> Result<()> {
    let claims = cluster.claims("counted").await?;
    let counts = async || {
        let metrics = cluster.tollgate.metrics().await?;
        anyhow::Ok(["rendered", "refused"].map(|name| metrics.sum("tollgate_renderings_total", &[("outcome", name)])))
    };
    let [rendered, refused] = counts().await?;
    for labels in [json!({LABEL: "true"}), json!({LABEL: "true", EARLIER_LABEL: "true"}), json!({})] {
        Claim::new(USUAL, "RWO/F", "1Gi").labels(labels).create(&claims).await?;
    }
    refusal(Claim::new(USUAL, "/", "1Ki").create(&claims).await)?;
    let after = counts().await?;
    ensure!(after == [rendered + 2.0, refused + 1.0], "{rendered} and {refused} became {after:?}");
    Ok(())
}
