//! What each identity may do.

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use kube::Client;
use serde_json::{Value, json};

use super::Identity;
use crate::{Kind, Objects, eventually};

const GROUP: &str = "rbac.authorization.k8s.io";
const CLUSTER_ROLE: Kind = Kind::new("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles");
const CLUSTER_BINDING: Kind = Kind::new("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings");
const BINDING: Kind = Kind::new("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings");
const ACCESS_REVIEW: Kind = Kind::new("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews");

pub(crate) async fn install(admin: &Client) -> Result<()> {
    let workloads = |verbs: Value| {
        json!({
            "apiGroups": ["kubevirt.io", "cdi.kubevirt.io"],
            "resources": ["virtualmachines", "virtualmachineinstances", "virtualmachineinstancemigrations", "datavolumes"],
            "verbs": verbs,
        })
    };
    let pod_edits = json!({"apiGroups": [""], "resources": ["pods/resize", "pods/ephemeralcontainers"], "verbs": ["get", "patch", "update"]});
    let controller = json!([
        {"apiGroups": ["kubevirt.io", "cdi.kubevirt.io"], "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": ["pods", "pods/status", "pods/finalizers", "persistentvolumeclaims", "persistentvolumeclaims/finalizers", "events"], "verbs": ["*"]},
        {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["create", "get", "delete"]},
        pod_edits,
    ]);
    // KubeVirt and CDI extend the built-in roles by aggregation.
    let aggregated = |to: &str, rules: Value| json!({"metadata": {"labels": {format!("{GROUP}/aggregate-to-{to}"): "true"}}, "rules": rules});
    let roles = Objects::cluster(admin, CLUSTER_ROLE);
    let definitions = [
        ("sandbox:view", aggregated("view", json!([workloads(json!(["get", "list", "watch"]))]))),
        ("sandbox:edit", aggregated("edit", json!([workloads(json!(["*"])), pod_edits]))),
        ("sandbox:controller", json!({"rules": controller})),
    ];
    try_join_all(definitions.map(|(name, role)| roles.apply(name, role))).await?;

    let bindings = [
        (Identity::Tollgate, "cluster-admin"),
        (Identity::KubeVirt, "sandbox:controller"),
        (Identity::Cdi, "sandbox:controller"),
        (Identity::Node, "system:node"),
    ];
    try_join_all(bindings.map(|(identity, role)| bind_cluster(admin, identity, role))).await?;
    Ok(())
}

/// Succeeds once the controller manager has carried our rules through `view` and `edit` into `admin`.
pub(super) async fn check_aggregated(admin: &Client) -> Result<()> {
    let rules = Objects::cluster(admin, CLUSTER_ROLE).get("admin").await?["rules"].to_string();
    for resource in ["pods/ephemeralcontainers", "pods/exec", "pods/log", "rolebindings"] {
        ensure!(rules.contains(resource), "ClusterRole admin lacks {resource}");
    }
    Ok(())
}

/// Replaces the identity's cluster-wide role.
pub(super) async fn rebind_cluster(admin: &Client, identity: Identity, role: &str) -> Result<()> {
    // A binding's role cannot be edited.
    Objects::cluster(admin, CLUSTER_BINDING).delete(&binding_name(identity)).await?;
    bind_cluster(admin, identity, role).await
}

pub(super) async fn define_role(admin: &Client, name: &str, rules: Value) -> Result<()> {
    Objects::cluster(admin, CLUSTER_ROLE).apply(name, json!({"rules": rules})).await?;
    Ok(())
}

/// Waits until the authorizer has seen every cluster role and binding written so far.
///
/// It sees each kind in order, so it is enough that a later pair, granting nothing real, has taken effect.
pub(super) async fn settle(admin: &Client, marker: &str) -> Result<()> {
    let user = Identity::Nobody;
    let bindings = Objects::cluster(admin, CLUSTER_BINDING);
    let name = format!("sandbox:{marker}");
    define_role(admin, &name, json!([{"apiGroups": [""], "resources": [marker], "verbs": ["get"]}])).await?;
    bindings.apply(&name, binding(user, &name)).await?;
    eventually("RBAC to take effect", || check_allowed(admin, user, json!({"verb": "get", "resource": marker}))).await
}

async fn bind_cluster(admin: &Client, identity: Identity, role: &str) -> Result<()> {
    Objects::cluster(admin, CLUSTER_BINDING).apply(&binding_name(identity), binding(identity, role)).await?;
    Ok(())
}

pub(crate) async fn bind(admin: &Client, namespace: &str, identity: Identity, role: &str) -> Result<()> {
    Objects::namespaced(admin, BINDING, namespace).apply(&binding_name(identity), binding(identity, role)).await?;
    Ok(())
}

/// Succeeds if the authorizer, whose cache trails the bindings, allows the request.
pub(crate) async fn check_allowed(admin: &Client, identity: Identity, attributes: Value) -> Result<()> {
    let review = json!({"spec": {"user": identity.user(), "resourceAttributes": attributes}});
    let answer = Objects::cluster(admin, ACCESS_REVIEW).create(review).await?;
    ensure!(answer["status"]["allowed"] == true, "{identity:?} is not allowed {attributes}");
    Ok(())
}

fn binding_name(identity: Identity) -> String {
    format!("sandbox:{}", identity.slug())
}

fn binding(identity: Identity, role: &str) -> Value {
    json!({
        "roleRef": {"apiGroup": GROUP, "kind": "ClusterRole", "name": role},
        "subjects": [{"apiGroup": GROUP, "kind": "User", "name": identity.user()}],
    })
}
