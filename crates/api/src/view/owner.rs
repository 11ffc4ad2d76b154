//! The owners of pods, each reduced to which pods it wants.

use super::meta::Meta;
use super::{decode, nullable};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tollgate_core::Name;
use tollgate_core::error::FieldError;
use tollgate_core::object::workload::{Owner, WorkloadKind};

/// The kinds use different parts.
#[derive(Default, Deserialize)]
#[serde(default)]
struct OwnerView {
    #[serde(deserialize_with = "nullable")]
    spec: Spec,
    #[serde(deserialize_with = "nullable")]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<u32>,
    #[serde(alias = "updateStrategy", deserialize_with = "nullable")]
    strategy: Strategy,
    paused: bool,
    pod_management_policy: Name,
    #[serde(deserialize_with = "nullable")]
    ordinals: Ordinals,

    parallelism: Option<u32>,
    completions: Option<u32>,
    suspend: bool,
    backoff_limit: Option<u32>,
    pod_failure_policy: Option<IgnoredAny>,

    running: Option<bool>,
    run_strategy: Option<Name>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Strategy {
    rolling_update: Option<RollingUpdate>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RollingUpdate {
    max_surge: Option<IntOrString>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ordinals {
    start: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    replicas: u32,
    updated_replicas: u32,
    desired_number_scheduled: u32,
    updated_number_scheduled: u32,

    succeeded: u32,
    failed_indexes: Option<String>,
    #[serde(deserialize_with = "nullable")]
    conditions: Vec<Condition>,

    created: bool,
    printable_status: Name,
    #[serde(deserialize_with = "nullable")]
    state_change_requests: Vec<StateChange>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: Name,
    status: Name,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateChange {
    action: Name,
}

impl OwnerView {
    /// A rollout that is under way needs its surge again for each step.
    fn with_surge(&self, pods: u32, is_rolling: bool) -> u32 {
        let surge = match self.spec.strategy.rolling_update.as_ref().and_then(|rolling| rolling.max_surge.as_ref()) {
            Some(IntOrString::Int(surge)) if is_rolling => (*surge).try_into().unwrap_or(0),
            Some(IntOrString::String(percent)) if is_rolling => {
                percent.trim_end_matches('%').parse().unwrap_or(0u32).saturating_mul(pods).div_ceil(100)
            }
            _ => 0,
        };
        pods.saturating_add(surge)
    }

    fn job(&self) -> Owner {
        let Self { spec, status } = self;
        let is_final = |condition: &Condition| {
            ["Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"].contains(&condition.r#type.as_str())
                && condition.status == "True"
        };
        // Such as `1,3-5`. These are not tried again.
        let failed = status.failed_indexes.iter().flat_map(|list| list.split(',')).filter_map(|span| {
            let (first, last) = span.split_once('-').unwrap_or((span, span));
            last.parse::<u32>().ok()?.checked_sub(first.parse().ok()?)?.checked_add(1)
        });
        let done = failed.fold(status.succeeded, u32::saturating_add);
        let left = spec.completions.map_or(u32::MAX, |all| all.saturating_sub(done));
        let is_idle = spec.suspend || status.conditions.iter().any(is_final);
        Owner {
            pods: if is_idle { 0 } else { spec.parallelism.unwrap_or(1).min(left) },
            // With no number of completions, the first success says that the work has run out.
            gives_up: (spec.backoff_limit == Some(0) && spec.pod_failure_policy.is_none())
                || (spec.completions.is_none() && status.succeeded > 0),
            has_progressed: done > 0,
            ..Owner::default()
        }
    }

    /// KubeVirt asks itself for a start before it reports a failed VMI as stopped, and drops that request only in the
    /// write that reports the next VMI.
    fn vm_should_run(&self) -> bool {
        let Self { spec, status } = self;
        let asks = |action: &str| status.state_change_requests.iter().any(|request| request.action == action);
        let goes_on = !asks("Stop") && !matches!(status.printable_status.as_str(), "Stopped" | "Stopping");
        match spec.run_strategy.as_deref() {
            None => spec.running == Some(true),
            Some("Always") => true,
            Some("RerunOnFailure") => asks("Start") || goes_on,
            Some("Manual") => asks("Start") || (goes_on && status.created),
            Some(_) => false,
        }
    }
}

pub fn read(kind: WorkloadKind, meta: &Meta, json: &str) -> Result<Owner, FieldError> {
    let view: OwnerView = decode(json)?;
    let OwnerView { spec, status } = &view;
    let (replicas, wanting) = (spec.replicas.unwrap_or(1), |pods| Owner { pods, ..Owner::default() });
    let owner = match kind {
        _ if meta.is_deleting() => Owner::default(),
        WorkloadKind::Vm => wanting(view.vm_should_run().into()),
        WorkloadKind::Deployment => wanting(
            view.with_surge(replicas, status.replicas > status.updated_replicas && !spec.paused && replicas > 0),
        ),
        WorkloadKind::DaemonSet => {
            let nodes = status.desired_number_scheduled;
            wanting(view.with_surge(nodes, status.updated_number_scheduled < nodes))
        }
        WorkloadKind::StatefulSet => Owner {
            first_ordinal: spec.ordinals.start,
            one_by_one: spec.pod_management_policy != "Parallel",
            ..wanting(replicas)
        },
        WorkloadKind::Job => view.job(),
        _ => wanting(replicas),
    };
    Ok(Owner { uid: meta.uid, ..owner })
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn owner(kind: WorkloadKind, spec: Value, status: Value) -> Owner {
        read(kind, &Meta::default(), &json!({"spec": spec, "status": status}).to_string()).unwrap()
    }

    #[test]
    fn a_vm_wants_a_pod_through_each_step_of_a_restart_and_not_once_it_is_stopped() {
        let (stop, start) = (json!({"action": "Stop"}), json!({"action": "Start"}));
        for (strategy, shown, requests, wanted) in [
            ("Always", "Stopped", json!(null), 1),
            ("Halted", "Running", json!([]), 0),
            ("Once", "Running", json!([]), 0),
            ("Manual", "Stopping", json!([stop, start]), 1),
            ("Manual", "Stopped", json!([start]), 1),
            ("Manual", "Starting", json!([]), 1),
            ("Manual", "Running", json!([stop]), 0),
            ("Manual", "Stopped", json!([]), 0),
            ("RerunOnFailure", "Running", json!([]), 1),
            ("RerunOnFailure", "CrashLoopBackOff", json!([start]), 1),
            ("RerunOnFailure", "Stopped", json!([]), 0),
        ] {
            let status = json!({"created": true, "printableStatus": shown, "stateChangeRequests": requests});
            let vm = owner(WorkloadKind::Vm, json!({"runStrategy": strategy}), status);
            assert_eq!(vm.pods, wanted, "{strategy} {shown} {requests}");
        }
    }

    #[test]
    fn a_deployment_wants_its_surge_only_while_old_pods_are_left() {
        let spec = json!({"replicas": 5, "strategy": {"rollingUpdate": {"maxSurge": "25%"}}});
        let pods = |updated| {
            owner(WorkloadKind::Deployment, spec.clone(), json!({"replicas": 5, "updatedReplicas": updated})).pods
        };
        assert_eq!((pods(4), pods(5)), (7, 5));
    }

    #[test]
    fn a_job_wants_no_more_pods_than_it_has_work_for() {
        let job = |status| owner(WorkloadKind::Job, json!({"parallelism": 4, "completions": 6}), status).pods;
        assert_eq!([job(json!({})), job(json!({"succeeded": 4}))], [4, 2]);
        assert_eq!(job(json!({"succeeded": 1, "failedIndexes": "0,2-4"})), 1);
        assert_eq!(job(json!({"conditions": [{"type": "FailureTarget", "status": "True"}]})), 0);
    }
}
