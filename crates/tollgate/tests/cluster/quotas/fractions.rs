//! `cpu: 1.5`, unquoted, as a ResourceQuota takes it.

use anyhow::Result;
use serde_json::json;
use tollgate_testkit::{Identity, Kind, PodBuilder};

use crate::fixtures::Plain;

pub async fn every_kind_takes_them_however_it_is_written(cluster: &Plain) -> Result<()> {
    let team = cluster.team("fractions", 1).await?;
    let (namespace, hard) = (&team[0], json!({"hard": {"requests.cpu": 1.5, "requests.cpu/vmi": 0.25, "pods": 3}}));
    let stored = json!({"requests.cpu": "1.5", "requests.cpu/vmi": "0.25", "pods": 3});
    let quota = namespace.quota_with("applied", hard.clone()).await?;
    assert_eq!(quota.get().await?["spec"]["hard"], stored);
    assert_eq!(team.quota_with(hard.clone()).await?.get().await?["spec"]["quota"]["hard"], stored);
    let created = json!({"metadata": {"name": "created"}, "spec": hard});
    assert_eq!(namespace.objects(Identity::Admin, Kind::ARQ).dry_run(created).await?["spec"]["hard"], stored);

    quota.patch(json!({"spec": {"hard": {"requests.cpu": 0.5}}})).await?;
    quota.wait_status().await?;
    let why = namespace.wait_held(&namespace.create(PodBuilder::named("large").cpu("600m")).await?).await?;
    assert!(why.contains("limited: requests.cpu=500m"), "{why}");

    let workers = json!({"workers": {"resources": {"limits": {"cpu": 0.75}}}});
    let config = cluster.objects(Kind::TOLLGATE_CONFIG).apply("tollgate", json!({"spec": workers})).await?;
    assert_eq!(config["spec"]["workers"]["resources"]["limits"]["cpu"], "0.75");
    let sidecar = json!([{"name": "a", "image": "a", "resources": {"requests": {"cpu": 0.1}}}]);
    let aaq = cluster.patch_aaq(json!({"configuration": {"sidecarEvaluators": sidecar}})).await?;
    assert_eq!(aaq["spec"]["configuration"]["sidecarEvaluators"][0]["resources"]["requests"]["cpu"], "0.1");
    Ok(())
}
