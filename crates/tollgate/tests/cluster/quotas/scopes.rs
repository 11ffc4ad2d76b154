//! Scopes at the gate. The comparison with native quota covers them in usage.

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde_json::{Value, json};
use tollgate_testkit::{PodBuilder, Sandbox};

pub async fn a_full_quota_holds_only_pods_in_its_scope(sandbox: &Sandbox) -> Result<()> {
    let pod = || PodBuilder::generated("pod-");
    let class = |name| pod().priority_class(name);
    let near = |namespaces: &[&str]| {
        let term = json!({"topologyKey": "zone", "labelSelector": {}, "namespaces": namespaces});
        pod().spec(json!({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}))
    };
    let listed = |scopes: &[&str]| json!({"scopes": scopes});
    let selected = |scope: &str, operator: &str, values: &[&str]| json!({"scopeSelector": {"matchExpressions": [{"scopeName": scope, "operator": operator, "values": values}]}});
    let cases = [
        (listed(&["Terminating"]), pod().active_deadline(60), pod()),
        (listed(&["NotTerminating"]), pod(), pod().active_deadline(60)),
        (listed(&["BestEffort"]), pod(), pod().cpu("1")),
        (selected("NotBestEffort", "Exists", &[]), pod().memory("1Mi"), pod()),
        (listed(&["CrossNamespacePodAffinity"]), near(&["other"]), near(&[])),
        (listed(&["Terminating", "BestEffort"]), pod().active_deadline(60), pod().active_deadline(60).cpu("1")),
        (selected("PriorityClass", "In", &["high"]), class("high"), class("low")),
        (selected("PriorityClass", "NotIn", &["high"]), pod(), class("high")),
        (selected("PriorityClass", "Exists", &[]), class("low"), pod()),
        (selected("PriorityClass", "DoesNotExist", &[]), pod(), class("low")),
    ];
    try_join_all(cases.into_iter().map(|(scope, inside, outside)| async move {
        check(sandbox, scope.clone(), inside, outside).await.with_context(|| scope.to_string())
    }))
    .await
    .map(drop)
}

async fn check(sandbox: &Sandbox, mut spec: Value, inside: PodBuilder, outside: PodBuilder) -> Result<()> {
    let team = sandbox.gated_namespace("scope").await?;
    spec["hard"] = json!({"pods": "1"});
    let quota = team.quota_with("scoped", spec).await?;
    quota.wait_status().await?;
    team.wait_released(&team.create(inside.clone()).await?).await?;
    team.wait_held(&team.create(inside).await?).await?;
    team.wait_released(&team.create(outside).await?).await?;
    quota.wait_used(&[("pods", "1")]).await
}
