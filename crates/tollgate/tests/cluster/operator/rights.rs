//! What the controller may do under the operator.

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{Identity, Kind, PodBuilder, claim_of, eventually, refusal};
use tollgate_testkit::{PATIENCE, wait_for};

use super::{Installed, NAMESPACE};
use crate::support::enable_cluster_quotas;

const USER: &str = "system:serviceaccount:aaq:aaq-controller";
const FINALIZER: &str = "tollgate.dev/in-use";

pub async fn the_controller_cannot_install(installed: &Installed) -> Result<()> {
    installed.wait_access(USER, json!({"verb": "patch", "resource": "pods"}), true).await?;
    for (group, resource, namespace) in [
        ("apiextensions.k8s.io", "customresourcedefinitions", ""),
        ("rbac.authorization.k8s.io", "clusterroles", ""),
        ("admissionregistration.k8s.io", "mutatingwebhookconfigurations", ""),
        ("aaq.kubevirt.io", "aaqs", ""),
        ("apps", "deployments", NAMESPACE),
        ("", "secrets", NAMESPACE),
    ] {
        for verb in ["create", "update", "patch", "delete"] {
            let request = json!({"verb": verb, "group": group, "resource": resource, "namespace": namespace});
            installed.wait_access(USER, request, false).await?;
        }
    }
    let authority = json!({"verb": "get", "resource": "secrets", "namespace": NAMESPACE, "name": "aaq-server"});
    installed.wait_access(USER, authority, false).await
}

pub async fn claims_may_be_patched_only_while_protection_needs_it(installed: &Installed) -> Result<()> {
    let sandbox = &installed.sandbox;
    let may_patch =
        |may| installed.wait_access(USER, json!({"verb": "patch", "resource": "persistentvolumeclaims"}), may);
    let protect = async |how| {
        let config = json!({"spec": {"claims": {"protection": how}}});
        sandbox.objects(Kind::TOLLGATE_CONFIG).apply("tollgate", config).await
    };
    let team = sandbox.gated_namespace("protected").await?;
    let claims = &team.objects(Identity::Admin, Kind::CLAIM);
    let wait_finalizer = |name: &'static str, wanted: bool| {
        eventually("our finalizer to come or go", move || async move {
            let finalizers = claims.get(name).await?["metadata"]["finalizers"].to_string();
            ensure!(finalizers.contains(FINALIZER) == wanted, "{name} has {finalizers}");
            Ok(())
        })
    };
    claims.create(claim_of("data", "1Gi", "")).await?;
    team.create(PodBuilder::named("user").claim("data", "data").claim("more", "absent")).await?;
    wait_finalizer("data", true).await?;
    protect("Warn").await?;
    wait_finalizer("data", false).await?;
    may_patch(false).await?;

    // As after a restore.
    let mut restored = claim_of("restored", "1Gi", "");
    restored["metadata"]["finalizers"] = json!([FINALIZER]);
    claims.create(restored).await?;
    wait_finalizer("restored", false).await?;
    may_patch(false).await
}

pub async fn pods_may_be_ended_only_while_something_is_guaranteed(installed: &Installed) -> Result<()> {
    let may_end = async |may| {
        for request in [
            json!({"verb": "create", "resource": "pods", "subresource": "eviction"}),
            json!({"verb": "delete", "resource": "pods"}),
            json!({"verb": "delete", "group": "kubevirt.io", "resource": "virtualmachineinstances"}),
        ] {
            installed.wait_access(USER, request, may).await?;
        }
        anyhow::Ok(())
    };
    let root = installed.sandbox.shared_quota("root", json!({"hard": {"requests.cpu": 2}})).await?;
    root.wait_status().await?;
    may_end(false).await?;
    let team = json!({"parent": "root", "guaranteed": {"requests.cpu": 1}});
    let team = installed.sandbox.shared_quota("team", team).await?;
    may_end(true).await?;
    team.delete().await?;
    may_end(false).await?;
    root.delete().await
}

/// The controller cannot register a webhook for them itself.
pub async fn claim_limits_reach_ungated_namespaces_through_the_operator(installed: &Installed) -> Result<()> {
    let sandbox = &installed.sandbox;
    enable_cluster_quotas(sandbox).await?;
    let team = sandbox.namespace("ungated", &[("disks", "few")]).await?;
    let quota = sandbox.cluster_quota("disks", &[("disks", "few")], &[("requests.storage", "1Gi")]).await?;
    let claims = team.objects(Identity::Tenant, Kind::CLAIM);
    let is_refused = || async {
        let status = refusal(claims.dry_run(claim_of("large", "2Gi", "")).await)?;
        ensure!(status.message.contains("exceeded quota"), "{}", status.message);
        Ok(())
    };
    eventually("the limit to be enforced", is_refused).await?;

    let asked = installed.own(Kind::CONFIG_MAP);
    asked.delete("tollgate-claim-namespaces").await?;
    let back = eventually("the ConfigMap to come back", || asked.get("tollgate-claim-namespaces")).await?;
    assert_eq!(back["data"]["namespaces"], format!("{}\n", team.name()));
    is_refused().await?;

    quota.delete().await?;
    eventually("the namespace to be let go", || async {
        let webhooks = sandbox.objects(Kind::VALIDATING_WEBHOOKS).get("aaq-validator").await?["webhooks"].to_string();
        ensure!(!webhooks.contains(team.name()), "it is still named");
        Ok(())
    })
    .await
}

pub async fn more_kinds_are_counted_through_the_aggregated_role(installed: &Installed) -> Result<()> {
    let sandbox = &installed.sandbox;
    for (group, resource, may) in
        [("", "secrets", false), ("", "configmaps", false), ("", "services", true), ("batch", "cronjobs", true)]
    {
        installed.wait_access(USER, json!({"verb": "list", "group": group, "resource": resource}), may).await?;
    }
    let team = sandbox.team("counted", 1).await?;
    let selector = json!({"matchLabels": {tollgate_testkit::TEAM_LABEL: team.name()}});
    let quota =
        sandbox.shared_quota("counted", json!({"namespaceSelector": selector, "hard": {"configmaps": 0}})).await?;
    let label = "tollgate.dev/aggregate-to-counting";
    eventually("the condition to name the label", || async {
        ensure!(quota.wait_condition("Enforced", "False").await?.to_string().contains(label));
        Ok(())
    })
    .await?;
    let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "watch"]});
    let roles = sandbox.objects(Kind::new("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles"));
    roles.apply("count-configmaps", json!({"metadata": {"labels": {label: "true"}}, "rules": [rule]})).await?;
    quota.wait_condition("Enforced", "True").await?;
    let maps = team[0].objects(Identity::Tenant, Kind::CONFIG_MAP);
    let is_refused =
        || async { crate::support::refused(maps.dry_run(json!({"metadata": {"name": "a"}})).await, "exceeded") };
    eventually("a ConfigMap to be refused", is_refused).await?;
    quota.delete().await?;
    roles.delete("count-configmaps").await?;
    eventually("the webhook to go", || async {
        let webhooks = sandbox.objects(Kind::VALIDATING_WEBHOOKS).get("aaq-validator").await?["webhooks"].to_string();
        ensure!(!webhooks.contains("configmaps"), "it is still there");
        Ok(())
    })
    .await
}

pub async fn replicas_whose_account_was_deleted_are_replaced(installed: &Installed) -> Result<()> {
    let before = installed.replica_names().await?;
    installed.own(Kind::new("v1", "ServiceAccount", "serviceaccounts")).delete(super::CONTROLLER).await?;
    wait_for("new replicas", 2 * PATIENCE, || async {
        ensure!(installed.replica_names().await?.iter().all(|name| !before.contains(name)), "an old one is there");
        Ok(())
    })
    .await?;
    installed.wait_deployed("1.0.0").await.map(drop)
}
