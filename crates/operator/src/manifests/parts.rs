//! The shapes that the manifests and the operator's own objects share.

use serde_json::{Value, json};
use tollgate_api::names::{APP_LABEL, HTTP_PORT};
use tollgate_service::cluster::Kind;

/// `body` with a kind, a name and our label. An empty namespace means none.
pub fn object(kind: Kind, namespace: &str, name: &str, mut body: Value) -> Value {
    (body["apiVersion"], body["kind"]) = (kind.api_version().into(), kind.kind.into());
    body["metadata"]["name"] = name.into();
    body["metadata"]["labels"][APP_LABEL.0] = APP_LABEL.1.into();
    if !namespace.is_empty() {
        body["metadata"]["namespace"] = namespace.into();
    }
    body
}

/// A Role, or with no namespace a ClusterRole.
pub fn role(namespace: &str, name: &str, rules: Vec<Value>) -> Value {
    let kind = if namespace.is_empty() { Kind::CLUSTER_ROLE } else { Kind::ROLE };
    object(kind, namespace, name, json!({"rules": rules}))
}

/// Gives a [`role`] of the same scope to a service account, named by its namespace and name.
pub fn binding(namespace: &str, name: &str, role: &str, account: (&str, &str)) -> Value {
    let (kind, of) = match namespace {
        "" => (Kind::CLUSTER_ROLE_BINDING, Kind::CLUSTER_ROLE),
        _ => (Kind::ROLE_BINDING, Kind::ROLE),
    };
    let body = json!({
        "roleRef": {"apiGroup": of.group, "kind": of.kind, "name": role},
        "subjects": [{"kind": Kind::SERVICE_ACCOUNT.kind, "namespace": account.0, "name": account.1}],
    });
    object(kind, namespace, name, body)
}

/// A container of ours, as the `restricted` Pod Security level wants it.
pub fn container(name: &str, image: &str, args: &[&str], env: &[(&str, &str)]) -> Value {
    let address = json!({"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}});
    let env = env.iter().map(|(name, value)| json!({"name": name, "value": value})).chain([address]);
    let probe = |path: &str, period: u32, failures: u32| json!({"httpGet": {"path": path, "port": HTTP_PORT, "scheme": "HTTP"}, "periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures});
    json!({
        "name": name,
        "image": image,
        "args": args,
        "env": env.collect::<Vec<_>>(),
        "ports": [{"name": "http", "containerPort": HTTP_PORT, "protocol": "TCP"}],
        "readinessProbe": probe("/readyz", 2, 3),
        "livenessProbe": probe("/healthz", 10, 6),
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": true,
        },
    })
}

/// A pod template. It names no user id: the image has one, and OpenShift assigns its own.
pub fn pod(mut labels: Value, account: &str, containers: Vec<Value>) -> Value {
    labels[APP_LABEL.0] = APP_LABEL.1.into();
    json!({
        "metadata": {"labels": labels},
        "spec": {
            "serviceAccountName": account,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "tolerations": [{"key": "CriticalAddonsOnly", "operator": "Exists"}],
            "containers": containers,
        },
    })
}
