//! The leader's writes to pods and VMIs. An ungating and a fence land only on the version that was priced.

use crate::counters::Counters;
use crate::credentials::Credentials;
use crate::engine::SharedEngine;
use crate::events::{EventQueue, Warning};
use k8s_openapi::api::core::v1::PodSchedulingGate;
use serde::Deserialize;
use serde_json::Value;
use serde_json::json;
use std::time::Duration;
use tokio::time::timeout;
use tollgate_api::kind::Kind;
use tollgate_api::names::{GATE, annotation};
use tollgate_api::view::WithSpec;
use tollgate_api::view::devices::write_agreed;
use tollgate_core::Usage;
use tollgate_core::action::{Outcome, UngateOutcome, Ungating};
use tollgate_core::ids::ObjectRef;
use tollgate_kube::backoff::Backoff;
use tollgate_kube::{ApiError, Cluster, Patch};

const DEADLINE: Duration = Duration::from_secs(12);
/// The API server has answered any write by then.
const LAST_ANSWER: Duration = Duration::from_secs(40);
const MAX_CAUSE: usize = 500;

pub struct Writer {
    pub cluster: &'static Cluster,
    pub engine: &'static SharedEngine,
    pub credentials: &'static Credentials,
    pub counters: &'static Counters,
    pub events: &'static EventQueue,
}

/// Why the gate of this pod was not removed, for its event.
fn cause(error: &ApiError) -> String {
    error.to_string().chars().take(MAX_CAUSE).collect()
}

impl Writer {
    /// Sends the patch that removes the gate. The inner error says that this has left it on.
    async fn remove_gate(&self, pod: &ObjectRef, metadata: Value, query: &str) -> Result<Result<(), String>, ApiError> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Gates {
            scheduling_gates: Vec<PodSchedulingGate>,
        }
        let patch = json!({"metadata": metadata, "spec": {"schedulingGates": [{"$patch": "delete", "name": GATE}]}});
        let (cluster, path) =
            (self.cluster.with_deadline(LAST_ANSWER), Kind::POD.path(&pod.namespace, &pod.name) + query);
        let patched: WithSpec<Gates> = cluster.patched(&path, Patch::Strategic, &patch).await?;
        let is_back = patched.spec.scheduling_gates.iter().any(|gate| gate.name == GATE);
        Ok(if is_back { Err("a mutating webhook or policy puts the gate back".into()) } else { Ok(()) })
    }

    pub async fn ungate(&self, Ungating { pod, stamp, inherited, devices }: Ungating) {
        // Marks that the pod came with are not ours, and would count once the gate is gone.
        let keys = self.credentials.keys();
        let stamp = stamp.map(|stamp| keys.seal_stamp(stamp, pod.uid));
        let inherited = inherited.map(|inherited| keys.seal_inherited(*inherited, pod.uid));
        let mut marks = json!({annotation::GUEST: stamp, annotation::INHERITED: inherited, annotation::WAIVED: null});
        marks[annotation::DEVICES] = write_agreed(&devices).into();
        let waited = {
            let engine = self.engine.lock();
            engine.view().pod(pod.uid).map(|pod| engine.view().waited(pod))
        };
        if waited.is_some_and(|waited| waited.as_secs() > 0) {
            marks[annotation::RELEASED_AT] = format!("{:.0}", jiff::Timestamp::now()).into();
        }
        let metadata = json!({"resourceVersion": pod.version.to_string(), "annotations": marks});
        let mut write = std::pin::pin!(self.remove_gate(&pod, metadata, ""));
        let answer = match timeout(DEADLINE, &mut write).await {
            Ok(answer) => answer,
            // A webhook that hangs this write would hang its fence too, and only the answer can then free the room.
            Err(_) => {
                self.engine.report(Outcome::Ungated(pod.clone(), UngateOutcome::Unknown));
                write.await
            }
        };
        // A throttled pod is treated as unknown, since that keeps its room and its place.
        let is_refusal = |error: &ApiError| {
            error.is_from_webhook() || (matches!(error, ApiError::Status { .. }) && !error.is_busy())
        };
        let (label, outcome) = match answer {
            Ok(Ok(())) => {
                waited.into_iter().for_each(|waited| self.counters.wait(waited));
                ("lifted", UngateOutcome::Landed)
            }
            Ok(Err(why)) => ("refused", UngateOutcome::Refused(why)),
            Err(error) if error.is_outdated() => ("outdated", UngateOutcome::Outdated(cause(&error))),
            Err(error) if is_refusal(&error) => {
                tracing::warn!(namespace = %pod.namespace, pod = %pod.name, message = %error, "an ungating was refused");
                ("refused", UngateOutcome::Refused(cause(&error)))
            }
            Err(error) => {
                tracing::warn!(namespace = %pod.namespace, pod = %pod.name, %error, "an ungating has an unknown outcome");
                let has_failed = matches!(error, ApiError::Status { code, .. } if code.is_server_error());
                ("unknown", if has_failed { UngateOutcome::Failed(cause(&error)) } else { UngateOutcome::Unknown })
            }
        };
        tracing::debug!(namespace = %pod.namespace, pod = %pod.name, outcome = label, "ungating");
        self.counters.ungate(label);
        self.engine.report(Outcome::Ungated(pod.clone(), outcome));
    }

    pub async fn rehearse(&self, pod: ObjectRef) {
        let failure = match self.remove_gate(&pod, json!({"uid": pod.uid}), "?dryRun=All").await {
            Ok(outcome) => outcome.err(),
            // With a webhook that has side effects, only the real write can tell.
            Err(error) => Some(cause(&error)).filter(|why| !why.ends_with("does not support dry run")),
        };
        if failure.is_some() {
            self.counters.ungate("refused");
        }
        self.engine.report(Outcome::Rehearsed(pod, failure));
    }

    pub async fn fence(&self, pod: ObjectRef) {
        let version = pod.version.to_string();
        let patch = json!({"metadata": {"resourceVersion": version, "annotations": {annotation::FENCED: version}}});
        match self
            .cluster
            .with_deadline(DEADLINE)
            .patch(&Kind::POD.path(&pod.namespace, &pod.name), Patch::Merge, &patch)
            .await
        {
            Err(error) if !error.is_outdated() => {
                tracing::warn!(namespace = %pod.namespace, pod = %pod.name, %error, "cannot fence a pod; it stays charged");
                if error.is_from_webhook() {
                    let message = format!(
                        "it keeps its room, since a write to remove its gate may still land: {}",
                        cause(&error)
                    );
                    let warning = Warning::once(Kind::POD, pod, "ReleaseRefused", message);
                    self.events.warn(Warning { gist: "fence".into(), ..warning });
                }
            }
            _ => {}
        }
    }

    pub async fn mark_waived(&self, pod: ObjectRef) {
        let patch = json!({"metadata": {"uid": pod.uid, "annotations": {annotation::WAIVED: "true"}}});
        let mut backoff = Backoff::up_to(DEADLINE);
        while self.engine.lock().view().pod(pod.uid).is_some() {
            let Err(error) = self.cluster.patch(&Kind::POD.path(&pod.namespace, &pod.name), Patch::Merge, &patch).await
            else {
                return;
            };
            if !error.is_outdated() {
                tracing::warn!(namespace = %pod.namespace, pod = %pod.name, %error, "cannot mark a free worker; retrying");
            }
            backoff.wait().await;
        }
    }

    pub async fn defer_growth(&self, vmi: ObjectRef, lacking: Option<Usage>) {
        let note = lacking.map(|lacking| json!(lacking).to_string());
        let patch = json!({"metadata": {"uid": vmi.uid, "annotations": {annotation::DEFERRED_GROWTH: note}}});
        match self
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
}
