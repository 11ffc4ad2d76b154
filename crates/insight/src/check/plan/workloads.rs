//! Kubernetes' own workloads, and kinds that have no plan.

use super::{Naming, Plan, Planner, Replicas};
use crate::check::kinds;
use crate::check::report::BadInput;
use crate::check::tidy::{at, items, part, text};
use serde::Deserialize;
use serde_json::Value;
use tollgate_api::view::decode;
use tollgate_core::Name;

/// Fields by which an object of an unknown kind gives away that it makes pods or claims.
const SIGNS: [&str; 12] = [
    "containers",
    "replicas",
    "instances",
    "requests",
    "podTemplate",
    "volumeClaimTemplate",
    "volumeClaimTemplates",
    "dataVolumeTemplates",
    "storage",
    "image",
    "chart",
    "chartRef",
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Scale {
    replicas: Option<u32>,
    parallelism: Option<u32>,
    completions: Option<u32>,
    suspend: bool,
    pod_management_policy: Name,
    ordinals: Ordinals,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ordinals {
    start: u32,
}

/// A Deployment's `rollingUpdate`.
#[derive(Clone, Debug)]
pub struct Rollout(Value);

impl Rollout {
    /// How many pods, old or new, it keeps running at all times.
    pub fn least_running(&self, replicas: u64) -> u64 {
        let hundredths = |field: &str| match self.0[field].as_u64() {
            Some(pods) => pods.saturating_mul(100),
            None => text(&self.0[field]).trim_end_matches('%').parse().unwrap_or(25u64).saturating_mul(replicas),
        };
        // With no surge either, it could not begin.
        let unavailable = (hundredths("maxUnavailable") / 100).max((hundredths("maxSurge") == 0).into());
        replicas.saturating_sub(unavailable)
    }
}

pub fn job_has_ended(job: &Value) -> bool {
    let ended =
        |condition: &Value| matches!(text(&condition["type"]), "Complete" | "Failed") && condition["status"] == "True";
    items(at(job, "status.conditions")).iter().any(ended)
}

fn sign(value: &Value) -> Option<&str> {
    match value {
        Value::Object(members) => members
            .keys()
            .map(String::as_str)
            .find(|key| SIGNS.contains(key))
            .or_else(|| members.values().find_map(sign)),
        _ => items(value).iter().find_map(sign),
    }
}

impl Planner<'_> {
    /// `count` pods of the template under `spec`.
    fn templated(
        &mut self,
        plan: &mut Plan<'_>,
        object: &mut Value,
        spec: &str,
        count: u64,
    ) -> Result<Replicas, BadInput> {
        let path = format!("{spec}.template.spec");
        let taken = path.split('.').try_fold(&mut *object, |value, key| value.get_mut(key)).map(Value::take);
        let mut pods = Replicas { count, ..self.replicas(plan, &path, taken.unwrap_or_default())? };
        plan.join_group(&mut pods, object, &format!("{spec}.template.metadata"))?;
        Ok(pods)
    }

    pub(super) fn pod(&mut self, plan: &mut Plan<'_>, mut object: Value) -> Result<(), BadInput> {
        let count = (!matches!(text(at(&object, "status.phase")), "Succeeded" | "Failed")).into();
        let naming = if plan.document.generated { Naming::Generated } else { Naming::Own };
        let mut pod = self.replicas(plan, "spec", object["spec"].take())?;
        plan.join_group(&mut pod, &object, "metadata")?;
        plan.pods.push(Replicas { count, naming, ..pod });
        Ok(())
    }

    pub(super) fn replicated(&mut self, plan: &mut Plan<'_>, mut object: Value) -> Result<(), BadInput> {
        let scale: Scale = part(plan.document, "spec", &object["spec"])?;
        let pods = self.templated(plan, &mut object, "spec", plan.settled(scale.replicas))?;
        let rolls = plan.id().kind == "Deployment" && at(&object, "spec.strategy.type") != "Recreate";
        let rollout = rolls.then(|| Rollout(at(&object, "spec.strategy.rollingUpdate").clone()));
        plan.pods.push(Replicas { count_unstated: scale.replicas.is_none(), rollout, ..pods });
        if plan.id().kind == "Deployment" {
            plan.also_makes("apps", "ReplicaSet");
        }
        Ok(())
    }

    pub(super) fn stateful_set(&mut self, plan: &mut Plan<'_>, mut object: Value) -> Result<(), BadInput> {
        let scale: Scale = part(plan.document, "spec", &object["spec"])?;
        let mut pods = self.templated(plan, &mut object, "spec", plan.settled(scale.replicas))?;
        pods.naming = Naming::Ordinal(scale.ordinals.start.into());
        pods.count_unstated = scale.replicas.is_none();
        pods.in_order = scale.pod_management_policy != "Parallel";
        for (path, template) in plan.list(&object, "spec.volumeClaimTemplates")? {
            pods.templates.extend(self.new_claim(plan, text(at(template, "metadata.name")), &path, template)?);
        }
        plan.pods.push(pods);
        Ok(())
    }

    pub(super) fn daemon_set(&mut self, plan: &mut Plan<'_>, mut object: Value) -> Result<(), BadInput> {
        let pods = self.templated(plan, &mut object, "spec", self.nodes.unwrap_or_default())?;
        match self.nodes {
            Some(_) => plan.pods.push(pods),
            None => plan.unpriced.push("it runs a pod on each node; say how many there are with --nodes".into()),
        }
        Ok(())
    }

    /// A CronJob counts as one of its Jobs.
    pub(super) fn job(&mut self, plan: &mut Plan<'_>, mut object: Value) -> Result<(), BadInput> {
        let periodic = plan.id().kind == "CronJob";
        let spec = if periodic { "spec.jobTemplate.spec" } else { "spec" };
        let suspended = part::<Scale>(plan.document, "spec", &object["spec"])?.suspend;
        let scale: Scale = part(plan.document, spec, at(&object, spec))?;
        let idle = suspended || scale.suspend || job_has_ended(&object);
        // Suspending a CronJob does not stop the Job that it has started.
        plan.undecided = periodic && suspended;
        let at_once = scale.parallelism.unwrap_or(1).min(scale.completions.unwrap_or(u32::MAX));
        let pods = self.templated(plan, &mut object, spec, if idle { 0 } else { at_once.into() })?;
        plan.pods.push(pods);
        if periodic && !suspended {
            plan.also_makes("batch", "Job");
        }
        Ok(())
    }

    pub(super) fn other(&mut self, plan: &mut Plan<'_>) -> Result<(), BadInput> {
        let document = plan.document;
        let read = || decode::<Value>(document.json()).map_err(|why| document.bad_field("", &why));
        if !super::autoscalers::is_autoscaler(&document.id) && !kinds::is_known(&document.id) {
            match sign(&read()?["spec"]).filter(|_| !kinds::passes(&document.id, self.ignored_kinds)) {
                Some(field) => plan.unpriced.push(format!(
                    "this kind of {} is unknown, and its field {field} suggests that it makes pods or claims; \
 if it makes none, pass --ignore-kind {}",
                    document.api_version, document.id.kind
                )),
                None if plan.autoscaler.is_some() => plan.unpriced.push(format!(
                    "this kind of {} is unknown, and a HorizontalPodAutoscaler scales it",
                    document.api_version
                )),
                None => plan.unknown = true,
            }
        }
        Ok(())
    }
}

impl Plan<'_> {
    /// The items of a list, each with its path.
    pub(super) fn list<'v>(&self, object: &'v Value, path: &str) -> Result<Vec<(String, &'v Value)>, BadInput> {
        match at(object, path) {
            Value::Null => Ok(Vec::new()),
            Value::Array(list) => {
                Ok(list.iter().enumerate().map(|(at, item)| (format!("{path}[{at}]"), item)).collect())
            }
            _ => Err(self.document.bad(path, "must be a list")),
        }
    }
}
