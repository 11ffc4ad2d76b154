//! Reads the object to be explained, since that takes more of it than a world keeps.

use super::ExplainError;
use super::refusals::{self, Refusal};
use crate::report::{ObjectKind, Reference};
use http::StatusCode;
use serde_json::Value;
use std::time::Duration;
use tollgate_api::kind::Kind;
use tollgate_api::webhooks::configuration::DOMAIN;
use tollgate_kube::Cluster;

/// Longer than the API server waits for a webhook.
const PROBE_WITHIN: Duration = Duration::from_secs(15);
const REVISION: Kind = Kind::new("apps", "v1", "ControllerRevision", "controllerrevisions");
/// For the fields `instancetype` and `preference` of a VM, the plurals of the namespaced and the cluster's kind.
const INSTANCE_TYPE: [&str; 3] = ["instancetype", "virtualmachineinstancetypes", "virtualmachineclusterinstancetypes"];
const PREFERENCE: [&str; 3] = ["preference", "virtualmachinepreferences", "virtualmachineclusterpreferences"];

/// Each is null or empty where there is none, or it cannot be read.
#[derive(Clone, Debug, Default)]
pub struct Fetched {
    pub object: Value,
    /// A VM's instance type, or a DataVolume's claim.
    pub related: Value,
    pub preference: Value,
    pub kubevirt: Value,
    /// The events in its namespace by which a controller says that it could not create something.
    pub refusals: Vec<Refusal>,
    /// What the API server says, if it cannot reach Tollgate.
    pub outage: Option<String>,
}

/// `None` for a name that would make the path lead elsewhere.
fn path(kind: Kind, namespace: &str, name: &str) -> Option<String> {
    let is_dots = |segment| [".", ".."].contains(&segment);
    (!name.is_empty() && !is_dots(name) && !is_dots(namespace)).then(|| kind.path(namespace, name))
}

async fn read(cluster: &Cluster, path: Option<String>) -> Value {
    match path {
        Some(path) => cluster.get(&path).await.unwrap_or_default(),
        None => Value::Null,
    }
}

/// KubeVirt copies what a VM names into a revision, and goes by that copy from then on.
async fn sizing(cluster: &Cluster, namespace: &str, vm: &Value, [field, local, global]: [&'static str; 3]) -> Value {
    let (wanted, pinned) = (&vm["spec"][field], &vm["status"][format!("{field}Ref")]);
    let is_current = wanted.is_object() && (wanted["name"].is_null() || wanted["name"] == pinned["name"]);
    let revision = wanted["revisionName"].as_str().filter(|name| !name.is_empty());
    if let Some(name) = revision.or(pinned["controllerRevisionRef"]["name"].as_str().filter(|_| is_current)) {
        return read(cluster, path(REVISION, namespace, name))
            .await
            .get_mut("data")
            .map(Value::take)
            .unwrap_or_default();
    }
    let is_local =
        wanted["kind"].as_str().is_some_and(|kind| !kind.is_empty() && !kind.to_lowercase().contains("cluster"));
    let (plural, namespace) = if is_local { (local, namespace) } else { (global, "") };
    let kind = Kind::new("instancetype.kubevirt.io", "v1beta1", "", plural);
    read(cluster, wanted["name"].as_str().and_then(|name| path(kind, namespace, name))).await
}

/// Finds out at once what the Lease would tell only later, by the dry run of a pod that Pod Security lets through.
pub async fn probe(cluster: &Cluster, namespace: &str) -> Option<String> {
    let harmless = serde_json::json!({
        "runAsNonRoot": true,
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    let container = serde_json::json!({"name": "none", "image": "none.invalid/none:0", "securityContext": harmless});
    let pod = serde_json::json!({"metadata": {"generateName": "tollgate-probe-"}, "spec": {"containers": [container]}});
    let answer = cluster.with_deadline(PROBE_WITHIN).try_create(Kind::POD, namespace, &pod).await.err()?.to_string();
    let (webhook, cause) = answer.split_once("failed calling webhook \"")?.1.split_once("\": ")?;
    webhook.ends_with(DOMAIN).then(|| cause.rsplit("\": ").next().unwrap_or_default().into())
}

/// A quota needs no read.
pub async fn fetch(cluster: &Cluster, object: &Reference) -> Result<Fetched, ExplainError> {
    if object.quota_key().is_some() {
        return Ok(Fetched::default());
    }
    let absent = || ExplainError::NotFound(object.clone());
    let own = path(object.kind.api(), &object.namespace, &object.name).filter(|_| !object.namespace.is_empty());
    let json: Value =
        cluster.get(&own.ok_or_else(absent)?).await.map_err(|error| match error.is(StatusCode::NOT_FOUND) {
            true => absent(),
            false => ExplainError::Unreadable(object.clone(), error.to_string()),
        })?;
    let (namespace, mut fetched) = (&object.namespace, Fetched::default());
    if matches!(object.kind, ObjectKind::Vm | ObjectKind::Vmi) {
        let kubevirt =
            async { cluster.list(Kind::KUBEVIRT, "", "").await.ok().and_then(|mut all| all.pop()).unwrap_or_default() };
        let [instance_type, preference] =
            [INSTANCE_TYPE, PREFERENCE].map(|what| sizing(cluster, namespace, &json, what));
        (fetched.related, fetched.preference, fetched.kubevirt) = tokio::join!(instance_type, preference, kubevirt);
    } else if object.kind == ObjectKind::DataVolume {
        fetched.related = read(cluster, path(Kind::CLAIM, namespace, &object.name)).await;
    }
    for reason in refusals::REASONS {
        let query = format!("fieldSelector=reason%3D{reason}");
        fetched.refusals.extend(cluster.list(Kind::EVENT, namespace, &query).await.unwrap_or_default());
    }
    Ok(Fetched { object: json, ..fetched })
}
