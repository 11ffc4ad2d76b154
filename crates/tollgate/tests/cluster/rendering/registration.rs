//! The webhook's configuration.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{Kind, Requests, eventually, holds_for};

use super::Cluster;
use super::claim::Claim;
use super::cluster::{CONFIGURATION, USUAL};

pub async fn disabling_removes_the_webhook(cluster: &Cluster) -> Result<()> {
    let (claims, claim) = (cluster.claims("switched").await?, Claim::new(USUAL, "/", "1Gi"));
    let switch = async |rendering: &str| {
        let patch = json!({"spec": {"claims": {"rendering": rendering}}});
        cluster.sandbox.objects(Kind::TOLLGATE_CONFIG).patch("tollgate", patch).await
    };
    switch("Disabled").await?;
    cluster.sandbox.objects(Kind::MUTATING_WEBHOOKS).wait_gone(CONFIGURATION).await?;
    eventually("the API server to stop calling", || claim.is_left_open(&claims)).await?;
    switch("Enabled").await?;
    claim.comes_to_be(&claims, "RWX/B", "1Gi").await.map(drop)
}

pub async fn only_a_changed_configuration_is_written(cluster: &Cluster) -> Result<()> {
    let (proxy, configurations) = (&cluster.proxy, cluster.sandbox.objects(Kind::MUTATING_WEBHOOKS));
    let wanted = configurations.get(CONFIGURATION).await?["webhooks"].take();
    let mut edited = wanted.clone();
    edited[0]["failurePolicy"] = "Fail".into();
    configurations.patch(CONFIGURATION, json!({"webhooks": edited})).await?;
    eventually("the edit to be undone", || async {
        ensure!(configurations.get(CONFIGURATION).await?["webhooks"] == wanted, "it stands");
        Ok(())
    })
    .await?;

    // Each of these has it compared again. The API server would hide a write that changes nothing; the proxy does not.
    proxy.clear_log();
    cluster.set_overrides(&[json!({"storageClass": USUAL.to_owned() + "-too", "minimumSize": "2Gi"})]).await?;
    configurations.patch(CONFIGURATION, json!({"metadata": {"annotations": {"example.com/seen": "yes"}}})).await?;
    ensure!(proxy.expire_watches(Requests::watches().of(Kind::MUTATING_WEBHOOKS.plural)) > 0, "it is not watched");
    holds_for("the configuration is left alone", Duration::from_secs(3), || async {
        let writes = proxy.seen(Requests::writes().of(Kind::MUTATING_WEBHOOKS.plural));
        ensure!(writes.is_empty(), "{writes:?}");
        Ok(())
    })
    .await
}

pub async fn the_bundle_follows_rotation(cluster: &Cluster) -> Result<()> {
    let (sandbox, claims) = (&cluster.sandbox, cluster.claims("rotated").await?);
    let bundles = async |name| {
        let configuration = sandbox.objects(Kind::MUTATING_WEBHOOKS).get(name).await?;
        let webhooks = configuration["webhooks"].as_array().into_iter().flatten();
        anyhow::Ok(webhooks.map(|webhook| webhook["clientConfig"]["caBundle"].clone()).collect::<Vec<Value>>())
    };
    let before = bundles(CONFIGURATION).await?;
    let short =
        json!({"ca": {"duration": "40s", "renewBefore": "30s"}, "server": {"duration": "30s", "renewBefore": "15s"}});
    sandbox.patch_aaq(json!({"certConfig": short})).await?;
    eventually("the new authority to be trusted", || async {
        let (ours, gating) = (bundles(CONFIGURATION).await?, bundles("gating-mutator").await?);
        ensure!(ours != before && ours.iter().all(|bundle| *bundle == gating[0]), "the bundle is an old one");
        Ok(())
    })
    .await?;
    Claim::new(USUAL, "/", "1Gi").becomes(&claims, "RWX/B", "1Gi").await.map(drop)
}
