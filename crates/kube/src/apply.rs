//! Server-side apply. The API server works out what would change, and nothing is written unless something would.

use crate::client::{JSON, garbled};
use crate::{ApiError, Cluster};
use http::Request;
use http::header::{ACCEPT, CONTENT_TYPE};
use serde::Deserialize;
use serde::Serialize;
use serde_json::{Value, json};
use tollgate_api::kind::Kind;
use tollgate_api::proof::fingerprint;
use tollgate_api::view::meta::Meta;

const MANAGER: &str = "tollgate";

/// What becomes of fields that others have added beside those that are applied. Labels and annotations always stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Additions {
    Stay,
    /// For an object whose meaning any addition changes, such as a pod template.
    Go,
}

/// What the caller knows of the object in the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Drift {
    Unknown,
    /// It differs, so no dry run need ask.
    Certain,
}

impl Cluster {
    /// Applies `wanted` over `live`, which is the object as it was just read. A write fails if that has changed since.
    pub async fn apply(
        &self,
        kind: Kind,
        wanted: &impl Serialize,
        live: Option<Value>,
        additions: Additions,
        drift: Drift,
    ) -> Result<(), ApiError> {
        let mut wanted = serde_json::to_value(wanted).map_err(garbled)?;
        (wanted["apiVersion"], wanted["kind"]) = (kind.api_version().into(), kind.kind.into());
        let meta = Meta::deserialize(&wanted["metadata"]).map_err(garbled)?;
        let path = kind.path(&meta.namespace, &meta.name);
        let send = async |object: &Value, options: &str| {
            let request = Request::patch(format!("{path}?fieldManager={MANAGER}&force=true{options}"));
            self.send::<Value>(
                request.header(CONTENT_TYPE, "application/apply-patch+yaml").header(ACCEPT, JSON),
                object,
            )
            .await
        };
        if let Some(mut live) = live {
            if let Some(managers) = adopted(&live, &wanted).filter(|_| additions == Additions::Go) {
                let patch = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"], "managedFields": managers}});
                live = self
                    .send(Request::patch(&path).header(CONTENT_TYPE, "application/merge-patch+json"), &patch)
                    .await?;
            }
            let unconditional = wanted.clone();
            for precondition in ["uid", "resourceVersion"] {
                wanted["metadata"][precondition] = live["metadata"][precondition].clone();
            }
            // A restore can leave an object with no managers. Only an apply makes the API server list its fields again.
            let is_judged = additions == Additions::Stay || live["metadata"]["managedFields"].is_array();
            let digest = fingerprint([wanted.to_string().as_str()]);
            let is_settled = self.settled.lock().get(&path) == Some(&digest);
            if drift == Drift::Unknown
                && is_judged
                && (is_settled || content(send(&unconditional, "&dryRun=All").await?) == content(live))
            {
                self.settled.lock().insert(path, digest);
                return Ok(());
            }
        }
        tracing::info!(kind = kind.kind, name = %meta.name, "writing");
        send(&wanted, "").await.map(drop)
    }
}

/// Without what others write all the time.
fn content(mut object: Value) -> Value {
    object["metadata"]["managedFields"].take();
    object["metadata"]["resourceVersion"].take();
    object["status"].take();
    object
}

/// The object's managers, with us in place of all others under the top-level fields that we state. An apply removes only
/// fields that its manager owned. `None` if no other manager has any there.
fn adopted(live: &Value, wanted: &Value) -> Option<Vec<Value>> {
    let is_ours = |entry: &Value| entry["manager"] == MANAGER && entry["operation"] == "Apply";
    let entries = live["metadata"]["managedFields"].as_array()?.iter().cloned();
    let (mut ours, mut others): (Vec<_>, Vec<_>) = entries.partition(is_ours);
    let blank = || json!({"manager": MANAGER, "operation": "Apply", "apiVersion": wanted["apiVersion"], "fieldsType": "FieldsV1"});
    let (mut ours, mut any) = (ours.pop().unwrap_or_else(blank), false);
    for field in wanted.as_object()?.keys().filter(|field| *field != "metadata").map(|field| format!("f:{field}")) {
        for theirs in others.iter_mut().filter_map(|entry| entry["fieldsV1"].as_object_mut()?.remove(&field)) {
            unite(&mut ours["fieldsV1"][&field], theirs);
            any = true;
        }
    }
    any.then(|| others.into_iter().chain([ours]).collect())
}

/// Sets of fields are trees of objects. An empty one stands for the field itself, as the key `.` does beside others.
fn unite(set: &mut Value, more: Value) {
    let (Some(own), Some(others)) = (set.as_object_mut(), more.as_object()) else { return *set = more };
    if own.is_empty() != others.is_empty() {
        own.insert(".".into(), json!({}));
    }
    others.iter().for_each(|(key, more)| unite(own.entry(key).or_insert(Value::Null), more.clone()));
}
