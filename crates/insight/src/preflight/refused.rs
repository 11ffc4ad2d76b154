//! The pods and templates that leave out an amount which their quota requires. AAQ lets them in, and Tollgate does not.

use crate::check::LimitRange;
use crate::live::{Cause, Gap};
use anyhow::{Context, Result};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::HashMap;
use tollgate_api::kind::Kind;
use tollgate_api::proof::Keyring;
use tollgate_api::view::meta::Meta;
use tollgate_api::view::pod::PodView;
use tollgate_api::view::{Requirements, WithSpec, decode};
use tollgate_core::object::pod::{Life, Pod, Unstated};
use tollgate_core::view::View;
use tollgate_core::{Name, Resource};
use tollgate_kube::Cluster;

const fn v1(group: &'static str, kind: &'static str, plural: &'static str) -> Kind {
    Kind { group, version: "v1", kind, plural }
}

const LIMIT_RANGE: Kind = v1("", "LimitRange", "limitranges");
/// Each kind that makes pods by itself, and where its pod is. What these make is listed under their name.
const MAKERS: [(Kind, &str); 8] = [
    (Kind::DEPLOYMENT, "/spec/template"),
    (v1("apps", "StatefulSet", "statefulsets"), "/spec/template"),
    (v1("apps", "DaemonSet", "daemonsets"), "/spec/template"),
    (v1("apps", "ReplicaSet", "replicasets"), "/spec/template"),
    (v1("", "ReplicationController", "replicationcontrollers"), "/spec/template"),
    (v1("batch", "CronJob", "cronjobs"), "/spec/jobTemplate/spec/template"),
    (Kind::JOB, "/spec/template"),
    (Kind::POD, ""),
];

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Refused {
    pub namespace: Name,
    pub kind: &'static str,
    pub name: Name,
    pub message: String,
}

/// The pod as the API server would admit it, with `defaults` for each container and its limits as its requests.
fn as_created(view: &PodView, defaults: &Requirements) -> Pod {
    let is_unstated = |resource: &Resource| {
        let limit = if *resource == Resource::CPU { Resource::CPU_LIMIT } else { Resource::MEMORY_LIMIT };
        let has_no_limit = |name: &str| resource.is_limit() || view.omitting(&limit).any(|other| other == name);
        defaults.usage().get(resource).is_zero() && view.omitting(resource).any(has_no_limit)
    };
    Pod { unstated: Unstated::of(is_unstated), ..view.facts(&Keyring::default()) }
}

pub(super) async fn find(cluster: &Cluster, engine: View<'_>, unseen: &mut Vec<Gap>) -> Result<Vec<Refused>> {
    let mut read = async |kind: Kind, take: &mut dyn FnMut(&str)| match cluster.for_each(kind, take).await {
        Err(error) if error.is(StatusCode::FORBIDDEN) => {
            unseen.extend(unseen.iter().all(|gap| gap.kind != kind).then_some(Gap { kind, cause: Cause::Forbidden }));
            Ok(())
        }
        outcome => outcome.with_context(|| format!("cannot list {}", kind.plural)),
    };
    let mut defaults: HashMap<Name, Requirements> = HashMap::new();
    read(LIMIT_RANGE, &mut |json| {
        if let Ok((head, range)) = decode::<tollgate_api::view::meta::Head>(json)
            .and_then(|head| Ok((head, decode::<WithSpec<LimitRange>>(json)?)))
        {
            range.spec.apply(defaults.entry(head.metadata.namespace).or_default());
        }
    })
    .await?;

    let mut refused = Vec::new();
    for (kind, pointer) in MAKERS {
        let judge = |json: &str| {
            let object: Value = serde_json::from_str(json).ok()?;
            let (meta, mut view) =
                (Meta::deserialize(&object["metadata"]).ok()?, PodView::deserialize(object.pointer(pointer)?).ok()?);
            view.metadata.namespace = meta.namespace.clone();
            let pod = as_created(&view, &defaults.get(&meta.namespace).cloned().unwrap_or_default());
            let is_listed = MAKERS.iter().any(|(maker, _)| meta.owner(maker.group, maker.kind).is_some());
            let has_ended = pod.life == Life::Finished || (kind == Kind::JOB && crate::check::job_has_ended(&object));
            let omission = engine.limits.omission(&pod).filter(|_| !is_listed && !has_ended && pod.role.is_none())?;
            Some(Refused { namespace: meta.namespace, kind: kind.kind, name: meta.name, message: omission.to_string() })
        };
        read(kind, &mut |json| refused.extend(judge(json))).await?;
    }
    refused.sort();
    Ok(refused)
}
