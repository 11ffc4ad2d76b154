//! More volumes than any node can attach.

use anyhow::Result;
use serde_json::{Value, json};
use tollgate_testkit::{Kind, PodBuilder, Sandbox, claim_of};

use super::classes::add_class;
use crate::storage::{NODE, Tenant};

pub const REASON: &str = "TooManyVolumes";
const CSI_NODE: Kind = Kind::new("storage.k8s.io/v1", "CSINode", "csinodes");
/// The name of a driver, and of its class.
const DRIVER: &str = "disks.example.com";
const FAULT: (&str, &str) =
    (REASON, "3 volumes of CSI driver \"disks.example.com\", and no node can attach more than 2");

/// Replaces a node's CSINode, whose limits cannot be edited.
pub async fn set_limits(sandbox: &Sandbox, node: &str, limits: &[(&str, Option<usize>)]) -> Result<()> {
    let driver = |(name, limit): &(&str, Option<usize>)| json!({"name": name, "nodeID": node, "allocatable": limit.map(|count| json!({"count": count}))});
    let drivers: Vec<_> = limits.iter().map(driver).collect();
    sandbox.objects(CSI_NODE).delete(node).await?;
    sandbox.objects(CSI_NODE).create(json!({"metadata": {"name": node}, "spec": {"drivers": drivers}})).await.map(drop)
}

pub fn csi(driver: &str, handle: &str) -> Value {
    json!({"csi": {"driver": driver, "volumeHandle": handle}})
}

fn ephemeral(name: &str, count: usize) -> PodBuilder {
    let template = claim_of("", "1Gi", DRIVER);
    (0..count).fold(PodBuilder::named(name), |pod, index| pod.ephemeral(&format!("v{index}"), &template))
}

/// Needs a cluster with no nodes.
pub async fn with_no_nodes_an_autoscaler_may_bring_any(sandbox: &Sandbox) -> Result<()> {
    add_class(sandbox, DRIVER, DRIVER).await?;
    set_limits(sandbox, "departed", &[(DRIVER, Some(1))]).await?;
    let team = Tenant::new(sandbox, "empty").await?;
    team.delete_pod(&team.pass(ephemeral("app", 3)).await?).await
}

/// Needs three nodes.
pub async fn the_largest_limit_decides(sandbox: &Sandbox) -> Result<()> {
    let team = Tenant::new(sandbox, "limits").await?;
    let set = async |node, limit| set_limits(sandbox, node, &[(DRIVER, limit)]).await;
    for (node, limit) in [(NODE, 1), ("node-2", 2), ("node-3", 1)] {
        set(node, Some(limit)).await?;
    }
    for (name, handle) in [("bound", "one"), ("alias", "one"), ("second", "two"), ("third", "three")] {
        team.add_claim(name).await?;
        team.provision_from(name, csi(DRIVER, handle)).await?;
    }
    team.claims().create(claim_of("unbound", "1Gi", DRIVER)).await?;
    let using = |pod: PodBuilder, claims: &[&str]| {
        claims.iter().enumerate().fold(pod, |pod, (index, claim)| pod.claim(&format!("c{index}"), claim))
    };
    // No scheduler takes these, so they attach nothing.
    let idle = |pod: PodBuilder| pod.spec(json!({"schedulerName": "none"}));

    team.check_waits(idle(ephemeral("ephemeral", 3)), FAULT, set("node-3", Some(3))).await?;
    set("node-3", Some(1)).await?;
    let ordinary = using(idle(PodBuilder::named("ordinary")), &["bound", "second", "third"]);
    team.check_waits(ordinary, FAULT, set("node-3", None)).await?;
    set("node-3", Some(1)).await?;
    let mixed = using(idle(ephemeral("mixed", 1)), &["bound", "unbound"]);
    let nodes = sandbox.objects(Kind::NODE);
    team.check_waits(mixed, FAULT, nodes.apply("newcomer", json!({}))).await?;
    nodes.delete("newcomer").await?;

    team.hold(idle(ephemeral("witness", 3)), REASON, DRIVER).await?;
    team.pass(using(idle(ephemeral("distinct", 1)), &["bound", "bound", "alias"])).await?;
    let either =
        json!({"matchExpressions": [{"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64", "arm64"]}]});
    let affinity =
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [either]}}});
    team.pass(ephemeral("by-selector", 3).spec(json!({"nodeSelector": {"pool": "large"}}))).await?;
    team.pass(ephemeral("by-affinity", 3).spec(json!({"affinity": affinity}))).await?;
    let existing = json!({"nodeSelector": {"kubernetes.io/os": "linux"}});
    team.hold(idle(ephemeral("existing-pool", 3)).spec(existing), REASON, DRIVER).await?;

    // A node that has them all attached takes the pod, whatever its limit.
    team.create(using(PodBuilder::named("resident"), &["bound", "second", "third"]).node_name(NODE)).await?;
    team.pass(using(PodBuilder::named("sharing"), &["bound", "alias", "second", "third"])).await.map(drop)
}
