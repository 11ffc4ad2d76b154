//! The demo's scenes of a loan and its return.

use super::workloads::{template, wait_status};
use super::{ask, heading, say};
use anyhow::Result;
use serde_json::json;
use std::path::Path;
use tollgate_testkit::{GATING_LABEL, Identity, Kind, Namespace, RECLAIMABLE, Sandbox};

const CPU: &str = "requests.cpu";

async fn deploy(team: &Namespace, name: &str, replicas: u32, is_reclaimable: bool) -> Result<()> {
    let mut template = template(name, json!({}));
    if is_reclaimable {
        template["metadata"]["labels"][RECLAIMABLE] = "true".into();
    }
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
    team.objects(Identity::Tenant, Kind::DEPLOYMENT).apply(name, json!({"spec": spec})).await?;
    wait_status(team, Kind::DEPLOYMENT, name, &[("readyReplicas", replicas)]).await
}

pub async fn story(sandbox: &Sandbox, binary: &Path) -> Result<()> {
    heading("9. Two teams are guaranteed 4 CPUs each. While sales is idle, research borrows its half");
    // By default, work runs for a minute before it can be evicted.
    let impatient = json!({"spec": {"reclaim": {"minimumRun": "0s"}}});
    sandbox.objects(Kind::TOLLGATE_CONFIG).apply("tollgate", impatient).await?;
    sandbox.shared_quota("company", json!({"hard": {CPU: 8}})).await?;
    let team = async |name: &str| {
        let namespace = sandbox.namespace_named(name, &[(GATING_LABEL, "true"), ("department", name)]).await?;
        let selector = json!({"matchLabels": {"department": name}});
        let spec = json!({"parent": "company", "namespaceSelector": selector, "guaranteed": {CPU: 4}});
        let node = sandbox.shared_quota(name, spec).await?;
        node.wait_condition("Enforced", "True").await?;
        namespace.wait_gating().await.map(|()| (namespace, node))
    };
    let ((research, borrower), (sales, owner)) = (team("research").await?, team("sales").await?);
    let draw = || ask(sandbox, binary, Identity::Admin, &["explain", "shq/company"]);
    say(&format!("Its 8 pods have the label {RECLAIMABLE}: \"true\".\n"));
    deploy(&research, "simulate", 8, true).await?;
    borrower.wait_used(&[(CPU, "8")]).await?;
    draw().await?;

    heading("10. Sales needs 3 CPUs, and gets them back. Three of the borrower's pods wait for their next turn");
    deploy(&sales, "store", 3, false).await?;
    wait_status(&research, Kind::DEPLOYMENT, "simulate", &[("replicas", 8), ("readyReplicas", 5)]).await?;
    let event = research.wait_event("simulate", "is evicted").await?;
    say(&format!("Research is told: {}\n", event.message.unwrap_or_default()));
    tokio::try_join!(borrower.wait_used(&[(CPU, "5")]), owner.wait_used(&[(CPU, "3")]))?;
    draw().await
}
