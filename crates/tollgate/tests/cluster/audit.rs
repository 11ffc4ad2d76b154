//! Quotas that only report.

use crate::Plans;
use crate::fixtures::Plain;
use crate::support::limited;
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{Identity, Kind, PodBuilder, Quota, eventually, is_gated, map, refusal, tests};

fn mode(mode: &str) -> Value {
    json!({"metadata": {"annotations": {"tollgate.dev/mode": mode}}})
}

async fn wait_says(quota: &Quota, text: &str) -> Result<()> {
    eventually(&format!("the quota to say {text:?}"), || async {
        let condition = quota.wait_condition("Enforced", "False").await?;
        let says = condition["message"].as_str().is_some_and(|message| message.ends_with(text));
        ensure!(condition["reason"] == "Audit" && says, "{condition}");
        Ok(())
    })
    .await
}

async fn pods_are_reported_and_never_held(Plain { sandbox, tollgate, .. }: &Plain) -> Result<()> {
    let (team, quota) = limited(sandbox, "audit", &[("cpu", "4")]).await?;
    let slip = refusal(quota.patch(mode("audit")).await)?.message;
    assert!(slip.contains("tollgate.dev/mode") && slip.contains("must be Enforce or Audit"), "{slip}");

    team.wait_released(&team.create(PodBuilder::named("first").cpu("3")).await?).await?;
    let large = team.create(PodBuilder::named("large").cpu("2")).await?;
    team.wait_held(&large).await?;
    quota.patch(mode("Audit")).await?;
    team.wait_released(&large).await?;
    let event = team.wait_event(&large, "it would have been held: exceeded quota: quota, requested: cpu=2").await?;
    assert_eq!(event.reason.as_deref(), Some("WouldExceedQuota"));

    // The first fits beside what would be running. The second cannot wait, and is not refused.
    let small = team.create(PodBuilder::named("small").cpu("1")).await?;
    let placed = team.create(PodBuilder::named("placed").cpu("9").node_name("somewhere")).await?;
    assert!(!is_gated(&small) && !is_gated(&placed));
    quota.wait_used(&[("cpu", "15")]).await?;
    wait_says(&quota, "it would have held 2 pods").await?;
    team.wait_event(&placed, "would have been held").await?;
    assert!(team.events(&small).await?.iter().all(|event| event.reason.as_deref() != Some("WouldExceedQuota")));
    let labels = [("namespace", team.name()), ("kind", "pod")];
    assert_eq!(tollgate.metrics().await?.get("tollgate_quota_would_hold", &labels), Some(2.0));

    quota.patch(mode("Enforce")).await?;
    quota.wait_condition("Enforced", "True").await?;
    team.wait_held(&team.create(PodBuilder::named("late").cpu("1")).await?).await?;
    assert_eq!(team.released().await?.len(), 4, "enforcing kills nothing");
    Ok(())
}

async fn claims_and_counts_are_reported_and_never_refused(Plain { sandbox, tollgate, .. }: &Plain) -> Result<()> {
    let (team, quota) = limited(sandbox, "audit-counts", &[("cpu", "1")]).await?;
    let mut object = mode("Audit");
    object["spec"] = json!({"hard": map(&[("requests.storage", "1Gi"), ("count/pods", "1")])});
    let (_, warnings) = team.objects(Identity::Admin, Kind::ARQ).apply_with_warnings("quota", object.clone()).await?;
    assert!(warnings.iter().any(|warning| warning.contains("holds and refuses nothing")), "{warnings:?}");

    // Native quota misses a pod that is created just as it first counts.
    eventually("the managed quota to have counted", || async {
        let natives = team.objects(Identity::Admin, Kind::RESOURCE_QUOTA).list().await?;
        ensure!(natives.iter().any(|native| native["status"]["used"]["count/pods"] == "0"), "{natives:?}");
        Ok(())
    })
    .await?;
    team.create(PodBuilder::generated("pod-")).await?;
    // From here on the managed quota is counting, and would refuse if it had the limit.
    quota.wait_used(&[("count/pods", "1")]).await?;
    for _ in 0..2 {
        team.create(PodBuilder::generated("pod-")).await?;
    }
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "2Gi"}}});
    let claims = team.objects(Identity::Tenant, Kind::CLAIM);
    claims.create(json!({"metadata": {"name": "disk"}, "spec": spec})).await?;
    quota.wait_used(&[("count/pods", "3"), ("requests.storage", "2Gi")]).await?;
    wait_says(&quota, "it would have refused 1 claim, refused 2 of count/pods").await?;
    team.wait_event("disk", "it would have been refused: exceeded quota").await?;
    team.wait_event("quota", "objects would have been refused: exceeded quota: quota, limited: count/pods=1").await?;
    let metrics = tollgate.metrics().await?;
    let found = |kind| metrics.get("tollgate_quota_would_hold", &[("namespace", team.name()), ("kind", kind)]);
    assert_eq!([found("pod"), found("claim"), found("object")], [Some(0.0), Some(1.0), Some(2.0)]);

    quota.patch(mode("Enforce")).await?;
    eventually("both limits to refuse", || async {
        refusal(claims.dry_run(json!({"metadata": {"name": "more"}, "spec": spec})).await)?;
        refusal(team.objects(Identity::Tenant, Kind::POD).dry_run(PodBuilder::named("more").json()).await).map(drop)
    })
    .await
}

async fn a_cluster_quota_audits_beside_an_enforced_quota(Plain { sandbox, .. }: &Plain) -> Result<()> {
    let team = sandbox.team("audit-team", 2).await?;
    let shared = team.quota(&[("pods", "1")]).await?;
    shared.patch(mode("Audit")).await?;
    wait_says(&shared, "holds and refuses nothing").await?;
    let [one, other] = &team.namespaces[..] else { unreachable!("the team has two namespaces") };
    other.quota("own", &[("pods", "1")]).await?.wait_status().await?;

    for namespace in [one, other] {
        namespace.wait_released(&namespace.create(PodBuilder::named("runs")).await?).await?;
    }
    let reason = other.wait_held(&other.create(PodBuilder::named("waits")).await?).await?;
    assert!(reason.contains("exceeded quota: own"), "{reason}");
    wait_says(&shared, "it would have held 1 pod").await
}

pub fn add(plans: &mut Plans) {
    plans.plain.shared(tests![
        pods_are_reported_and_never_held,
        claims_and_counts_are_reported_and_never_refused,
        a_cluster_quota_audits_beside_an_enforced_quota,
    ]);
}
