//! The objects of an AAQ installation, with the names, labels, selectors and owners that its operator gives them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::certificates::Certificates;
use crate::vocabulary::merge;
use crate::{GATING_LABEL, Kind, controlled_by};

pub const NAMESPACE: &str = "aaq";
pub const IMAGE: &str = "aaq:v1.5.0";
pub const CONTROLLER: &str = "aaq-controller";
pub const SERVER: &str = "aaq-server";
pub const LEAF_SECRET: &str = "aaq-server-cert";
pub const PORT: u16 = 8443;
const OPERATOR: &str = "aaq-operator";

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const ROLES: [Kind; 2] = [Kind::new(RBAC, "Role", "roles"), Kind::new(RBAC, "RoleBinding", "rolebindings")];
const CLUSTER_ROLES: [Kind; 2] =
    [Kind::new(RBAC, "ClusterRole", "clusterroles"), Kind::new(RBAC, "ClusterRoleBinding", "clusterrolebindings")];

type Object = (Kind, Value);

pub fn all(resource: &Value, definitions: Vec<Value>, certificates: &Certificates) -> Vec<Object> {
    let mut owned: Vec<Object> =
        definitions.into_iter().chain([lock_definition()]).map(|crd| (Kind::CRD, crd)).collect();
    let pair = |certificate: &str| json!({"stringData": {"tls.crt": certificate, "tls.key": "withheld"}});
    owned.extend([
        inside(Kind::CONFIG_MAP, "aaq-config", json!({})),
        inside(Kind::CONFIG_MAP, "aaq-server-signer-bundle", json!({"data": {"ca-bundle.crt": certificates.ca}})),
        inside(Kind::SECRET, SERVER, pair(&certificates.ca)),
        inside(Kind::SECRET, LEAF_SECRET, pair(&certificates.leaf)),
        service(SERVER, "NodePort", json!({"aaq.kubevirt.io": SERVER})),
        service("aaq-prometheus-metrics", "ClusterIP", json!({"prometheus.aaq.kubevirt.io": "true"})),
    ]);
    owned.extend(rights(ROLES, "aaq-monitoring", "aaq-monitoring"));
    for (program, replicas) in [(CONTROLLER, 2), (SERVER, 1)] {
        owned.extend(account(program, program));
        let container =
            json!({"ports": [{"containerPort": PORT}], "volumeMounts": [{"name": "tls", "mountPath": "/tls"}]});
        let mut deployment = deployment(program, json!({"aaq.kubevirt.io": program}), container);
        let volumes = json!([{"name": "tls", "secret": {"secretName": LEAF_SECRET}}]);
        merge(&mut deployment.1["spec"], json!({"replicas": replicas, "template": {"spec": {"volumes": volumes}}}));
        owned.push(deployment);
    }
    owned.extend(webhooks(&certificates.ca));
    let labels = json!({
        "aaq.kubevirt.io": "",
        "app.kubernetes.io/managed-by": OPERATOR,
        "operator.aaq.kubevirt.io/createVersion": "v1.5.0",
    });
    for (_, object) in &mut owned {
        merge(&mut object["metadata"], json!({"labels": labels, "ownerReferences": [controlled_by(resource)]}));
    }
    [operator(), owned].concat()
}

fn operator() -> Vec<Object> {
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8081}});
    let container = json!({
        "env": [{"name": "CONTROLLER_IMAGE", "value": IMAGE}, {"name": "AAQ_SERVER_IMAGE", "value": IMAGE}, {"name": "VERBOSITY", "value": "1"}],
        "ports": [{"name": "metrics", "containerPort": PORT}],
        "livenessProbe": probe,
        "readinessProbe": probe,
    });
    let mut objects = account(OPERATOR, "aaq-operator-cluster");
    objects.push(deployment(OPERATOR, json!({"name": OPERATOR, "operator.aaq.kubevirt.io": ""}), container));
    objects
}

fn outside(kind: Kind, name: &str, mut body: Value) -> Object {
    body["metadata"]["name"] = name.into();
    (kind, body)
}

fn inside(kind: Kind, name: &str, mut body: Value) -> Object {
    body["metadata"]["namespace"] = NAMESPACE.into();
    outside(kind, name, body)
}

fn account(name: &str, cluster_role: &str) -> Vec<Object> {
    let account = inside(Kind::new("v1", "ServiceAccount", "serviceaccounts"), name, json!({}));
    [account].into_iter().chain(rights(ROLES, name, name)).chain(rights(CLUSTER_ROLES, name, cluster_role)).collect()
}

/// The rules are a token. Tollgate must bring all that it needs.
fn rights([role_kind, binding_kind]: [Kind; 2], account: &str, role: &str) -> [Object; 2] {
    let place = if role_kind == ROLES[0] { inside } else { outside };
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": role_kind.kind, "name": role},
        "subjects": [{"kind": "ServiceAccount", "namespace": NAMESPACE, "name": account}],
    });
    let rules = json!({"rules": [{"apiGroups": [""], "resources": ["endpoints"], "verbs": ["get", "update"]}]});
    [place(role_kind, role, rules), place(binding_kind, account, binding)]
}

fn service(name: &str, kind: &str, selector: Value) -> Object {
    let spec = json!({"type": kind, "selector": selector, "ports": [{"port": 443, "targetPort": PORT}]});
    inside(Kind::SERVICE, name, json!({"spec": spec}))
}

fn deployment(name: &str, selector: Value, mut container: Value) -> Object {
    merge(&mut container, json!({"name": name, "image": IMAGE, "args": ["-v=1"]}));
    let template =
        json!({"metadata": {"labels": selector}, "spec": {"serviceAccountName": name, "containers": [container]}});
    inside(Kind::DEPLOYMENT, name, json!({"spec": {"selector": {"matchLabels": selector}, "template": template}}))
}

fn webhooks(ca: &str) -> [Object; 2] {
    let webhook = |name: &str, operation: &str| {
        let service = json!({"namespace": NAMESPACE, "name": SERVER, "path": "/serve-path"});
        json!({"webhooks": [{
            "name": name,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "namespaceSelector": {"matchExpressions": [{"key": GATING_LABEL, "operator": "Exists"}]},
            "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": [operation], "resources": ["pods"]}],
            "clientConfig": {"service": service, "caBundle": BASE64_STANDARD.encode(ca)},
        }]})
    };
    [
        outside(Kind::MUTATING_WEBHOOKS, "gating-mutator", webhook("gater.cqo.kubevirt.io", "CREATE")),
        outside(Kind::VALIDATING_WEBHOOKS, "aaq-validator", webhook("remove.pod.gate.validator", "UPDATE")),
    ]
}

fn lock_definition() -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "metadata": {"name": "aaqjobqueueconfigs.aaq.kubevirt.io"},
        "spec": {
            "group": "aaq.kubevirt.io",
            "scope": "Namespaced",
            "names": {"kind": "AAQJobQueueConfig", "plural": "aaqjobqueueconfigs"},
            "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
        },
    })
}
