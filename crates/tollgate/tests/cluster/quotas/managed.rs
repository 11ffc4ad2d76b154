//! The native ResourceQuota that enforces object counts and storage.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{GATING_LABEL, Identity, Kind, Namespace, PodBuilder, Sandbox, eventually, holds_for, refusal};

use crate::support::limited;

const MANAGED: &str = "quota-non-schedulable-resources-managed-rq-x";

/// Waits until the managed quota has this spec and is in force.
async fn wait_managed(team: &Namespace, spec: Value) -> Result<Value> {
    eventually(&format!("the managed quota to be {spec}"), || async {
        let managed = team.objects(Identity::Admin, Kind::RESOURCE_QUOTA).get(MANAGED).await?;
        ensure!(managed["spec"] == spec && managed["status"]["hard"] == spec["hard"], "{managed}");
        Ok(managed)
    })
    .await
}

fn claim(size: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
    json!({"metadata": {"generateName": "disk-"}, "spec": spec})
}

/// The admission plugin's cache trails the quota, so the first tries may pass.
async fn wait_refused(team: &Namespace, kind: Kind, object: Value) -> Result<()> {
    eventually("native quota to refuse", || async {
        let status = refusal(team.objects(Identity::Tenant, kind).dry_run(object.clone()).await)?;
        ensure!(status.message.contains(&format!("exceeded quota: {MANAGED}")), "{}", status.message);
        Ok(())
    })
    .await
}

pub async fn counts_and_storage_go_to_a_native_quota(sandbox: &Sandbox) -> Result<()> {
    let hard =
        [("cpu", "1"), ("cpu/vmi", "1"), ("hugepages-2Mi", "2Mi"), ("requests.storage", "10Gi"), ("secrets", "2")];
    let (team, quota) = limited(sandbox, "managed", &hard).await?;
    let managed = wait_managed(&team, json!({"hard": {"requests.storage": "10Gi", "secrets": "2"}})).await?;
    assert_eq!(managed["metadata"]["labels"]["aaq.kubevirt.io"], "true");
    assert_eq!(managed["metadata"]["ownerReferences"][0]["uid"], quota.get().await?["metadata"]["uid"]);

    team.objects(Identity::Tenant, Kind::CLAIM).create(claim("6Gi")).await?;
    quota.wait_used(&[("requests.storage", "6Gi"), ("secrets", "0")]).await?;
    wait_refused(&team, Kind::CLAIM, claim("6Gi")).await?;
    quota.wait_condition("Exclusive", "True").await?;

    let natives = team.objects(Identity::Admin, Kind::RESOURCE_QUOTA);
    quota.patch(json!({"spec": {"hard": {"requests.storage": null, "secrets": null}}})).await?;
    natives.wait_gone(MANAGED).await?;
    quota.set_hard(&[("secrets", "3")]).await?;
    wait_managed(&team, json!({"hard": {"secrets": "3"}})).await?;
    quota.delete().await?;
    natives.wait_gone(MANAGED).await
}

pub async fn the_native_quota_is_repaired(sandbox: &Sandbox) -> Result<()> {
    let (team, _) = limited(sandbox, "repaired", &[("secrets", "2")]).await?;
    let (natives, spec) = (team.objects(Identity::Admin, Kind::RESOURCE_QUOTA), json!({"hard": {"secrets": "2"}}));
    wait_managed(&team, spec.clone()).await?;
    natives.patch(MANAGED, json!({"spec": {"hard": {"secrets": "99", "services": "1"}}})).await?;
    wait_managed(&team, spec.clone()).await?;
    natives.delete(MANAGED).await?;
    wait_managed(&team, spec).await.map(drop)
}

pub async fn a_change_of_scopes_leaves_no_gap(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.namespace("rescoped", &[]).await?;
    let spec = |scope: &str| json!({"hard": {"count/pods": "0"}, "scopes": [scope]});
    team.quota_with("quota", spec("NotTerminating")).await?;
    let in_both_scopes = PodBuilder::generated("pod-").json();
    wait_refused(&team, Kind::POD, in_both_scopes.clone()).await?;

    let pods = team.objects(Identity::Tenant, Kind::POD);
    let refused_throughout = holds_for("the pod is refused", Duration::MAX, || async {
        refusal(pods.dry_run(in_both_scopes.clone()).await).map(drop)
    });
    let replaced = async {
        team.quota_with("quota", spec("BestEffort")).await?;
        wait_managed(&team, spec("BestEffort")).await?;
        eventually("only the managed quota to be left", || async {
            let natives = team.objects(Identity::Admin, Kind::RESOURCE_QUOTA).list().await?;
            ensure!(natives.len() == 1, "{natives:?}");
            Ok(())
        })
        .await
    };
    tokio::select! {
        outcome = refused_throughout => outcome,
        outcome = replaced => outcome,
    }
}

pub async fn count_pods_bounds_the_queue_and_moves_with_no_gap(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "bounded", &[("pods", "0"), ("count/pods", "1")]).await?;
    team.wait_held(&eventually("a first pod", || team.create(PodBuilder::named("waiting"))).await?).await?;
    quota.wait_used(&[("pods", "0"), ("count/pods", "1")]).await?;
    // A new quota is in force against ungating only once the webhooks select its namespace by name.
    eventually("the namespace to be named", || async {
        for (kind, name) in [(Kind::MUTATING_WEBHOOKS, "gating-mutator"), (Kind::VALIDATING_WEBHOOKS, "aaq-validator")]
        {
            ensure!(
                sandbox.objects(kind).get(name).await?["webhooks"]
                    .to_string()
                    .contains(&json!(team.name()).to_string())
            );
        }
        Ok(())
    })
    .await?;
    let refused_throughout = holds_for("a second pod is refused", Duration::MAX, || async {
        refusal(team.create(PodBuilder::named("surplus")).await).map(drop)
    });
    let moves = async {
        for _ in 0..2 {
            team.set_label(GATING_LABEL, None).await?;
            wait_managed(&team, json!({"hard": {"count/pods": "1"}})).await?;
            wait_refused(&team, Kind::POD, PodBuilder::named("surplus").json()).await?;
            team.set_label(GATING_LABEL, Some("true")).await?;
            team.objects(Identity::Admin, Kind::RESOURCE_QUOTA).wait_gone(MANAGED).await?;
        }
        Ok(())
    };
    tokio::select! {
        outcome = refused_throughout => outcome,
        outcome = moves => outcome,
    }
}

/// Stops the controller manager for a while, so it runs alone.
pub async fn limits_that_kubernetes_has_not_counted_are_pointed_out(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.gated_namespace("uncounted").await?;
    sandbox.kill_controller_manager()?;
    let quota = team.quota("quota", &[("cpu", "1"), ("secrets", "0")]).await?;
    let condition = quota.wait_condition("Enforced", "False").await;
    sandbox.restart_controller_manager()?;
    let message = condition?["message"].to_string();
    ensure!(message.contains("secrets") && !message.contains("cpu"), "{message}");
    quota.wait_condition("Enforced", "True").await.map(drop)
}
