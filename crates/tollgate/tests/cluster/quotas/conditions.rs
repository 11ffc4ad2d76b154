//! A quota that is wrong, or that something defeats, says so.

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{GATING_LABEL, Quota, Sandbox, refusal};

use crate::support::limited;

/// Waits for the condition to be False, and returns its message.
pub async fn wait_defeated(quota: &Quota, kind: &str, reason: &str) -> Result<String> {
    let condition = quota.wait_condition(kind, "False").await?;
    ensure!(condition["reason"] == reason, "{condition}");
    Ok(condition["message"].as_str().unwrap_or_default().into())
}

#[track_caller]
pub fn assert_warned(quota: &Quota, message: &str, naming: &str) {
    assert!(message.contains(naming), "{message:?} does not name {naming}");
    assert!(quota.warnings.iter().any(|warning| warning.contains(message)), "{message:?} in {:?}", quota.warnings);
}

pub async fn an_invalid_spec_is_refused_by_field(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "invalid", &[("cpu", "1")]).await?;
    assert_eq!(quota.warnings, [""; 0]);
    let no_values = json!({"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In"}]});
    for (spec, field) in [
        (json!({"hard": {"cpu": "-1"}}), "spec.hard[cpu]"),
        (json!({"hard": {"cpu": "1e1.5"}}), "spec.hard[cpu]"),
        (json!({"hard": {"cpus": "1"}}), "spec.hard[cpus]"),
        (json!({"hard": {"instances/vmi": "1.5"}}), "spec.hard[instances/vmi]"),
        (json!({"hard": {"cpu": "1"}, "scopes": ["BestEffort"]}), "spec.scopes[0]"),
        (json!({"scopeSelector": no_values}), "spec.scopeSelector.matchExpressions[0].values"),
    ] {
        for name in ["new", quota.name()] {
            let status = refusal(team.quota_with(name, spec.clone()).await)?;
            assert!(status.message.contains(field), "{name} with {spec}: {}", status.message);
        }
    }
    let guest_sizes = team.quota("vms", &[("cpu/vmi", "1500m"), ("requests.memory/vmi", "1.5Gi")]).await?;
    guest_sizes.wait_condition("Chargeable", "True").await.map(drop)
}

pub async fn an_ungated_namespace_is_pointed_out(sandbox: &Sandbox) -> Result<()> {
    // Shows that the API server calls the webhooks by now.
    sandbox.gated_namespace("gated").await?;
    let team = sandbox.namespace("ungated", &[]).await?;
    let quota = team.quota("quota", &[("cpu", "1")]).await?;
    assert_warned(&quota, &wait_defeated(&quota, "Enforced", "NamespaceNotGated").await?, GATING_LABEL);
    team.set_label(GATING_LABEL, Some("")).await?;
    quota.wait_condition("Enforced", "True").await.map(drop)
}

pub async fn a_misspelt_name_gets_a_suggestion(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.gated_namespace("misspelt").await?;
    let quota = team.quota("quota", &[("cpu/vm", "1")]).await?;
    assert_warned(&quota, &wait_defeated(&quota, "Chargeable", "UnchargeableResource").await?, "cpu/vmi");
    team.quota("quota", &[("cpu/vmi", "1")]).await?.wait_condition("Chargeable", "True").await.map(drop)
}

pub async fn an_overlapping_native_quota_is_pointed_out(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "overlap", &[("requests.cpu", "1")]).await?;
    team.native_quota("unrelated", json!({"hard": {"secrets": "1"}})).await?;
    let native = team.native_quota("legacy", json!({"hard": {"cpu": "1"}})).await?;
    let message = wait_defeated(&quota, "Exclusive", "NativeQuotaOverlap").await?;
    assert!(!message.contains("unrelated"), "{message}");
    assert_warned(&team.quota("quota", &[("requests.cpu", "2")]).await?, &message, "legacy");
    native.delete().await?;
    quota.wait_condition("Exclusive", "True").await.map(drop)
}

/// Changes the whole cluster, so it runs alone.
pub async fn vm_names_are_pointed_out_under_another_mode(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "mode", &[("memory/vmi", "1Gi")]).await?;
    quota.wait_condition("Chargeable", "True").await?;
    sandbox.set_vm_mode("VirtualResources").await?;
    let message = wait_defeated(&quota, "Chargeable", "UnchargeableResource").await?;
    assert_warned(&team.quota("quota", &[("memory/vmi", "2Gi")]).await?, &message, "requests.memory");
    sandbox.set_vm_mode("DedicatedVirtualResources").await?;
    quota.wait_condition("Chargeable", "True").await.map(drop)
}
