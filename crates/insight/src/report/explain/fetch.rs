//! Reads the object to be explained, since that takes more of it than a world keeps.

use super::ExplainError;
use crate::report::{ObjectKind, Reference};
use http::StatusCode;
use serde_json::Value;
use tollgate_api::kind::Kind;
use tollgate_kube::Cluster;

const INSTANCE_TYPE: Kind = Kind {
    group: "instancetype.kubevirt.io",
    version: "v1beta1",
    kind: "VirtualMachineInstancetype",
    plural: "virtualmachineinstancetypes",
};
const CLUSTER_INSTANCE_TYPE: Kind =
    Kind { kind: "VirtualMachineClusterInstancetype", plural: "virtualmachineclusterinstancetypes", ..INSTANCE_TYPE };

/// Each is null where there is none, or it cannot be read.
#[derive(Clone, Debug, Default)]
pub struct Fetched {
    pub object: Value,
    /// A VM's instance type, or a DataVolume's claim.
    pub related: Value,
}

/// `None` for a name that would make the path lead elsewhere.
fn path(kind: Kind, namespace: &str, name: &str) -> Option<String> {
    let is_dots = |segment| [".", ".."].contains(&segment);
    (!name.is_empty() && !is_dots(name) && !is_dots(namespace)).then(|| kind.path(namespace, name))
}

fn related(object: &Reference, json: &Value) -> Option<String> {
    let wanted = &json["spec"]["instancetype"];
    let is_local =
        wanted["kind"].as_str().is_some_and(|kind| !kind.is_empty() && !kind.to_lowercase().contains("cluster"));
    match object.kind {
        ObjectKind::DataVolume => path(Kind::CLAIM, &object.namespace, &object.name),
        ObjectKind::Vm if is_local => path(INSTANCE_TYPE, &object.namespace, wanted["name"].as_str()?),
        ObjectKind::Vm => path(CLUSTER_INSTANCE_TYPE, "", wanted["name"].as_str()?),
        _ => None,
    }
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
    let related = match related(object, &json) {
        Some(path) => cluster.get(&path).await.unwrap_or_default(),
        None => Value::Null,
    };
    Ok(Fetched { object: json, related })
}
