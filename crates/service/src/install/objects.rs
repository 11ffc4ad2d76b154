//! Writes an object only where the cluster's differs from it.

use crate::cluster::{ApiError, Cluster, Kind};
use anyhow::{Context, Result};
use serde::de::IgnoredAny;
use serde_json::Value;

/// Where a field that someone adds changes the meaning, and the API server adds none.
const EXACT: [&str; 3] = ["/rules", "/subjects", "/spec/selector"];

/// Whether `live` has all that `wanted` has. The API server adds defaults, and drops what is empty.
fn includes(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (_, Value::Object(wanted)) => wanted.iter().all(|(field, wanted)| includes(&live[field], wanted)),
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(live, wanted)| includes(live, wanted))
        }
        (Value::Null, Value::Array(wanted)) => wanted.is_empty(),
        (Value::Number(live), Value::Number(wanted)) => live.as_f64() == wanted.as_f64(),
        _ => live == wanted,
    }
}

/// An object that AAQ's operator made has this owner, and would go with it before we had finished with it.
fn is_installation(owner: &Value) -> bool {
    owner["kind"] == Kind::AAQ.kind
}

pub fn is_met(live: &Value, wanted: &Value) -> bool {
    let exact = |part: &&str| wanted.pointer(part).is_none_or(|wanted| live.pointer(part) == Some(wanted));
    let owned = live["metadata"]["ownerReferences"].as_array().is_some_and(|owners| owners.iter().any(is_installation));
    includes(live, wanted) && EXACT.iter().all(exact) && !owned
}

/// An object's namespace and name.
pub fn place(object: &Value) -> (&str, &str) {
    let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default();
    (text("namespace"), text("name"))
}

pub async fn ensure(cluster: &Cluster, kind: Kind, wanted: &Value) -> Result<()> {
    ensure_unless(cluster, kind, wanted, |live| is_met(live, wanted)).await
}

/// Writes `wanted` unless the cluster has an object of that name that `will_do`.
pub async fn ensure_unless(
    cluster: &Cluster,
    kind: Kind,
    wanted: &Value,
    will_do: impl Fn(&Value) -> bool,
) -> Result<()> {
    let (namespace, name) = place(wanted);
    let write = async {
        let live: Option<Value> = cluster.get_opt(&kind.path(namespace, name)).await?;
        if live.as_ref().is_some_and(&will_do) { Ok(()) } else { put(cluster, kind, wanted, live).await }
    };
    write.await.with_context(|| format!("cannot write {} {name}", kind.kind))
}

/// Creates `wanted`, or puts its fields over those of `live`. Labels and annotations that others added stay.
pub async fn put(cluster: &Cluster, kind: Kind, wanted: &Value, live: Option<Value>) -> Result<(), ApiError> {
    let (namespace, name) = place(wanted);
    tracing::info!(kind = kind.kind, name, "writing");
    let Some(mut object) = live.filter(Value::is_object) else {
        return cluster.create::<IgnoredAny>(kind, namespace, wanted).await.map(drop);
    };
    for (field, value) in wanted.as_object().into_iter().flatten().filter(|(field, _)| *field != "metadata") {
        object[field] = value.clone();
    }
    let meta = &mut object["metadata"];
    for part in ["labels", "annotations"] {
        for (key, value) in wanted["metadata"][part].as_object().into_iter().flatten() {
            meta[part][key] = value.clone();
        }
    }
    if let Some(owners) = wanted["metadata"].get("ownerReferences") {
        meta["ownerReferences"] = owners.clone();
    } else if let Some(Value::Array(owners)) = meta.get_mut("ownerReferences") {
        owners.retain(|owner| !is_installation(owner));
    }
    cluster.replace::<IgnoredAny>(&kind.path(namespace, name), &object).await.map(drop)
}

/// Deletes the object of this name. If there is none, it writes nothing.
pub async fn remove(cluster: &Cluster, kind: Kind, namespace: &str, name: &str) -> Result<()> {
    let remove = async {
        match cluster.get_opt::<tollgate_api::view::meta::Head>(&kind.path(namespace, name)).await? {
            Some(live) if !live.metadata.is_deleting() => {
                tracing::info!(kind = kind.kind, name, "deleting");
                cluster.delete(kind, &live.metadata.id()).await
            }
            _ => Ok(()),
        }
    };
    remove.await.with_context(|| format!("cannot delete {} {name}", kind.kind))
}
