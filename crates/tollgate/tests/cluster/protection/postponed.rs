//! The life of our finalizer, beside Kubernetes' own.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tollgate_testkit::{GATING_LABEL, Identity, Kind, Sandbox, eventually};

use super::claims::{NATIVE, OURS, has, set_mode, wait_refused};
use crate::fixtures::Plain;
use crate::storage::{NODE, PIN, Tenant, user_of};

/// A Terminating claim that only a pod at the gate keeps. The two have the same name.
async fn postponed(team: &Tenant, name: &str) -> Result<String> {
    team.add_protected_claim(name).await?;
    team.postpone(name, &format!("pod {name}")).await
}

pub async fn by_default_only_a_claim_that_needs_it_has_the_finalizer(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "needed").await?;
    tokio::try_join!(team.add_claim("unused"), team.add_claim("mounted"))?;
    team.create(user_of("app", "mounted").node_name(NODE)).await?;
    team.add_protected_claim("disk").await?;
    team.claims().patch("disk", json!({"metadata": {"finalizers": [NATIVE]}})).await?;
    team.wait_finalizers("disk", &[NATIVE, OURS]).await?;
    for name in ["unused", "mounted"] {
        team.wait_finalizers(name, &[NATIVE]).await?;
    }
    team.delete_pod("disk").await?;
    team.wait_finalizers("disk", &[NATIVE]).await
}

pub async fn ungating_removes_the_finalizer_from_claims_that_are_not_deleted(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "gating").await?;
    team.add_protected_claim("live").await?;
    team.set_label(GATING_LABEL, None).await?;
    team.wait_finalizers("live", &[NATIVE]).await
}

pub async fn only_our_finalizer_is_removed(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "shared").await?;
    team.add_protected_claim("disk").await?;
    team.claims().patch("disk", json!({"metadata": {"finalizers": [PIN, OURS, NATIVE, "example.com/last"]}})).await?;
    team.claims().delete("disk").await?;
    team.delete_pod("disk").await?;
    team.wait_finalizers("disk", &[PIN, "example.com/last"]).await
}

pub async fn kubernetes_still_protects_claims_and_volumes(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "native").await?;
    team.add_bound_claim("disk").await?;
    let volume = team.claims().get("disk").await?["spec"]["volumeName"].take();
    let (volumes, volume) = (sandbox.objects(Kind::VOLUME), volume.as_str().context("no volume")?);
    team.create(user_of("app", "disk").node_name(NODE)).await?;
    team.queue(user_of("next", "disk")).await?;
    team.wait_protected("disk").await?;
    volumes.delete(volume).await?;
    team.postpone("disk", "pod app").await?;
    team.wait_finalizers("disk", &[NATIVE, OURS]).await?;

    team.delete_pod("app").await?;
    team.wait_finalizers("disk", &[OURS]).await?;
    ensure!(has(&volumes.get(volume).await?, "kubernetes.io/pv-protection"), "the volume lost its finalizer");
    team.delete_pod("next").await?;
    team.claims().wait_gone("disk").await?;
    volumes.wait_gone(volume).await
}

pub async fn the_event_follows_the_holders(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "event").await?;
    team.add_claim("disk").await?;
    for name in ["first", "second"] {
        team.queue(user_of(name, "disk")).await?;
    }
    let message = team.postpone("disk", "pod first").await?;
    ensure!(message.contains("pod second") && message.to_lowercase().contains("delete"), "{message}");
    team.delete_pod("first").await?;
    eventually("an event that names the second pod alone", || async {
        let warnings = team.warnings("disk").await?;
        let is_new = |message: &str| message.contains("pod second") && !message.contains("pod first");
        ensure!(warnings.iter().any(|(_, message)| is_new(message)), "{warnings:?}");
        Ok(())
    })
    .await?;
    team.check_protected("disk").await
}

pub async fn a_later_pod_waits_and_holds_nothing(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "later").await?;
    postponed(&team, "disk").await?;
    let later = team.hold(user_of("later", "disk"), "ClaimTerminating", "\"disk\"").await?;
    team.delete_pod("disk").await?;
    team.claims().wait_gone("disk").await?;
    team.wait_told(&later, "ClaimMissing", "\"disk\"").await?;
    team.add_claim("disk").await?;
    team.wait_released(&later).await.map(drop)
}

/// The scheduler will never place it, so to keep the claim for it would be to keep it for ever.
pub async fn a_pod_that_leaves_the_gate_lets_go(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "released").await?;
    postponed(&team, "disk").await?;
    team.quota.set_hard(&[("cpu", "2")]).await?;
    team.claims().wait_gone("disk").await
}

/// Needs a cluster with no other postponed claim.
pub async fn metrics_count_postponed_claims(Plain { sandbox, tollgate, .. }: &Plain) -> Result<()> {
    let wait_metrics = async |count: f64, ages: std::ops::Range<f64>| {
        eventually(&format!("{count} postponed claims, the oldest aged {ages:?}"), || async {
            let metrics = tollgate.metrics().await?;
            let counted = metrics.get("tollgate_postponed_claims", &[]);
            let age = metrics.sum("tollgate_oldest_postponed_claim_seconds", &[]);
            ensure!(counted == Some(count) && ages.contains(&age), "{counted:?}, aged {age}");
            Ok(())
        })
        .await
    };
    let team = Tenant::new(sandbox, "metrics").await?;
    team.add_protected_claim("live").await?;
    tokio::try_join!(postponed(&team, "first"), postponed(&team, "second"))?;
    wait_metrics(2.0, 2.0..120.0).await?;
    tokio::try_join!(team.delete_pod("first"), team.delete_pod("second"))?;
    wait_metrics(0.0, 0.0..0.001).await
}

pub async fn a_successor_derives_the_holders_anew(Plain { sandbox, tollgate, .. }: &Plain) -> Result<()> {
    set_mode(sandbox, "Postpone").await?;
    let team = Tenant::new(sandbox, "restart").await?;
    tokio::try_join!(postponed(&team, "kept"), postponed(&team, "freed"))?;
    team.hold(user_of("later", "freed"), "ClaimTerminating", "freed").await?;
    tollgate.stop().await?;
    team.delete_pod("freed").await?;
    tollgate.restart().await?;
    team.claims().wait_gone("freed").await?;
    team.check_protected("kept").await
}

pub async fn refusing_fails_open(Plain { sandbox, tollgate, .. }: &Plain) -> Result<()> {
    set_mode(sandbox, "Refuse").await?;
    let team = Tenant::new(sandbox, "outage").await?;
    team.add_claim("disk").await?;
    team.queue(user_of("app", "disk")).await?;
    wait_refused(&team.claims(), "disk", "pod app").await?;
    team.wait_finalizers("disk", &[NATIVE]).await?;
    tollgate.kill()?;
    team.claims().delete("disk").await?;
    team.objects(Identity::Admin, Kind::CLAIM).wait_gone("disk").await
}
