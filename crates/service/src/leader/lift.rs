//! The leader's writes to pods and VMIs. A lift and a fence land only on the version that was priced.

use crate::cluster::backoff::Backoff;
use crate::cluster::{ApiError, Kind, Patch};
use crate::state::State;
use http::StatusCode;
use serde_json::json;
use std::time::Duration;
use tollgate_api::names::{GATE, annotation};
use tollgate_core::Usage;
use tollgate_core::engine::{Lift, LiftOutcome};
use tollgate_core::ids::ObjectRef;

const DEADLINE: Duration = Duration::from_secs(12);

pub async fn lift(state: &State, Lift { pod, stamp, inherited }: &Lift) -> LiftOutcome {
    // Marks that the pod came with are not ours, and would count once the gate is gone.
    let keys = state.trust.keys();
    let stamp = stamp.map(|stamp| keys.seal_stamp(stamp, pod.uid));
    let inherited = inherited.clone().map(|inherited| keys.seal_inherited(*inherited, pod.uid));
    let marks = json!({annotation::GUEST: stamp, annotation::INHERITED: inherited, annotation::WAIVED: null});
    let patch = json!({
        "metadata": {"resourceVersion": pod.version.to_string(), "annotations": marks},
        "spec": {"schedulingGates": [{"$patch": "delete", "name": GATE}]},
    });
    let path = Kind::POD.path(&pod.namespace, &pod.name);
    let waited = {
        let engine = &state.core().engine;
        engine.pod(pod.uid).map(|pod| engine.waited(pod))
    };
    let (label, outcome) = match state.cluster.with_deadline(DEADLINE).patch(&path, Patch::Strategic, &patch).await {
        Ok(()) => {
            waited.into_iter().for_each(|waited| state.metrics.wait(waited));
            ("lifted", LiftOutcome::Settled)
        }
        Err(error) if error.is_outdated() => ("outdated", LiftOutcome::Settled),
        // A throttled pod is treated as unknown, since that keeps its room and its place.
        Err(ApiError::Status { code, message }) if code.is_client_error() && code != StatusCode::TOO_MANY_REQUESTS => {
            tracing::warn!(namespace = %pod.namespace, pod = %pod.name, message, "a lift was refused");
            ("refused", LiftOutcome::Refused(message))
        }
        Err(error) => {
            tracing::warn!(namespace = %pod.namespace, pod = %pod.name, %error, "a lift has an unknown outcome");
            ("unknown", LiftOutcome::Unknown)
        }
    };
    tracing::debug!(namespace = %pod.namespace, pod = %pod.name, outcome = label, "lift");
    state.metrics.lift(label);
    outcome
}

pub async fn fence(state: &State, pod: &ObjectRef) {
    let version = pod.version.to_string();
    let patch = json!({"metadata": {"resourceVersion": version, "annotations": {annotation::FENCED: version}}});
    match state
        .cluster
        .with_deadline(DEADLINE)
        .patch(&Kind::POD.path(&pod.namespace, &pod.name), Patch::Merge, &patch)
        .await
    {
        Err(error) if !error.is_outdated() => {
            tracing::warn!(namespace = %pod.namespace, pod = %pod.name, %error, "cannot fence a pod; it stays charged");
        }
        _ => {}
    }
}

pub async fn mark_waived(state: &State, pod: &ObjectRef) {
    let patch = json!({"metadata": {"uid": pod.uid, "annotations": {annotation::WAIVED: "true"}}});
    let mut backoff = Backoff::up_to(DEADLINE);
    while state.core().engine.pod(pod.uid).is_some() {
        let Err(error) = state.cluster.patch(&Kind::POD.path(&pod.namespace, &pod.name), Patch::Merge, &patch).await
        else {
            return;
        };
        if !error.is_outdated() {
            tracing::warn!(namespace = %pod.namespace, pod = %pod.name, %error, "cannot mark a free worker; retrying");
        }
        backoff.wait().await;
    }
}

pub async fn defer_growth(state: &State, vmi: &ObjectRef, lacking: Option<Usage>) {
    let note = lacking.map(|lacking| json!(lacking).to_string());
    let patch = json!({"metadata": {"uid": vmi.uid, "annotations": {annotation::DEFERRED_GROWTH: note}}});
    match state
        .cluster
        .with_deadline(DEADLINE)
        .patch(&Kind::VMI.path(&vmi.namespace, &vmi.name), Patch::Merge, &patch)
        .await
    {
        Err(error) if !error.is_outdated() => {
            tracing::warn!(namespace = %vmi.namespace, vmi = %vmi.name, %error, "cannot note a refused growth on its VMI");
        }
        _ => {}
    }
}
