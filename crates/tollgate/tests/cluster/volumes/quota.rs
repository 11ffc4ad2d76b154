//! Ephemeral claims that the storage quota has no room for.

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{PodBuilder, Sandbox, claim_of, eventually, map, refusal};

use super::classes::{CLASS, add_class};
use crate::storage::{Tenant, claim};

const REASON: &str = "EphemeralClaimOverQuota";

fn with_volumes(count: usize) -> PodBuilder {
    (0..count).fold(PodBuilder::named("app"), |pod, index| pod.ephemeral(&format!("v{index}"), &claim("")))
}

/// Adds a limit on claims, and returns once it is enforced.
async fn limit(team: &Tenant, name: &str, amount: &str, class: &str) -> Result<()> {
    team.quota.set_hard(&[(name, amount)]).await?;
    team.quota.wait_status().await?;
    eventually("the limit to hold", || async {
        let status = refusal(team.claims().dry_run(claim_of("huge", "1Ti", class)).await)?;
        ensure!(status.message.contains("exceeded quota"), "{status:?}");
        Ok(())
    })
    .await
}

pub async fn the_volumes_count_together(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "sum").await?;
    limit(&team, "requests.storage", "1500Mi", "").await?;
    let raise = team.quota.set_hard(&[("requests.storage", "2Gi")]);
    team.check_waits(with_volumes(2), (REASON, "requests.storage"), raise).await
}

pub async fn room_is_freed_by_another_claim(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "freed").await?;
    team.add_claim("hog").await?;
    limit(&team, "persistentvolumeclaims", "1", "").await?;
    team.check_waits(with_volumes(1), (REASON, "persistentvolumeclaims"), team.claims().delete("hog")).await
}

pub async fn a_claim_that_exists_is_not_counted_twice(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "exact").await?;
    limit(&team, "requests.storage", "1Gi", "").await?;
    let pod = team.queue(with_volumes(1)).await?;
    team.quota.wait_used(&[("requests.storage", "1Gi")]).await?;
    team.quota.set_hard(&[("cpu", "2")]).await?;
    team.wait_released(&pod).await.map(drop)
}

pub async fn a_template_with_no_class_gets_the_default(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "default").await?;
    let default = json!({"storageclass.kubernetes.io/is-default-class": "true"});
    add_class(sandbox, "standard", "standard.example.com").await?;
    sandbox.objects(CLASS).patch("standard", json!({"metadata": {"annotations": default}})).await?;
    let resource = "standard.storageclass.storage.k8s.io/requests.storage";
    limit(&team, resource, "1Mi", "standard").await?;

    team.pass(PodBuilder::named("classless").ephemeral("data", &claim(""))).await?;
    let mut template = claim("");
    template["spec"]["storageClassName"].take();
    let hard = [(resource, "1Gi")];
    let pod = PodBuilder::named("app").ephemeral("data", &template);
    team.check_waits(pod, (REASON, resource), team.quota.set_hard(&hard)).await
}

pub async fn a_native_quota_counts_too(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "native").await?;
    let native = team.native_quota("storage", json!({"hard": map(&[("requests.storage", "1Mi")])})).await?;
    team.check_waits(with_volumes(1), (REASON, "exceeded quota: storage"), native.delete()).await
}
