//! The leader's writes to pods and VMIs. An ungating and a fence land only on the version that was priced.

use crate::counters::Counters;
use crate::credentials::Credentials;
use crate::engine::SharedEngine;
use http::StatusCode;
use serde_json::json;
use std::time::Duration;
use tollgate_api::kind::Kind;
use tollgate_api::names::{GATE, annotation};
use tollgate_core::Usage;
use tollgate_core::action::{Outcome, UngateOutcome, Ungating};
use tollgate_core::ids::ObjectRef;
use tollgate_kube::backoff::Backoff;
use tollgate_kube::{ApiError, Cluster, Patch};

const DEADLINE: Duration = Duration::from_secs(12);

pub struct Writer {
    pub cluster: &'static Cluster,
    pub engine: &'static SharedEngine,
    pub credentials: &'static Credentials,
    pub counters: &'static Counters,
}

impl Writer {
    pub async fn ungate(&self, Ungating { pod, stamp, inherited }: Ungating) {
        // Marks that the pod came with are not ours, and would count once the gate is gone.
        let keys = self.credentials.keys();
        let stamp = stamp.map(|stamp| keys.seal_stamp(stamp, pod.uid));
        let inherited = inherited.map(|inherited| keys.seal_inherited(*inherited, pod.uid));
        let marks = json!({annotation::GUEST: stamp, annotation::INHERITED: inherited, annotation::WAIVED: null});
        let patch = json!({
            "metadata": {"resourceVersion": pod.version.to_string(), "annotations": marks},
            "spec": {"schedulingGates": [{"$patch": "delete", "name": GATE}]},
        });
        let path = Kind::POD.path(&pod.namespace, &pod.name);
        let waited = {
            let engine = self.engine.lock();
            engine.view().pod(pod.uid).map(|pod| engine.view().waited(pod))
        };
        let (label, outcome) = match self.cluster.with_deadline(DEADLINE).patch(&path, Patch::Strategic, &patch).await {
            Ok(()) => {
                waited.into_iter().for_each(|waited| self.counters.wait(waited));
                ("lifted", UngateOutcome::Settled)
            }
            Err(error) if error.is_outdated() => ("outdated", UngateOutcome::Settled),
            // A throttled pod is treated as unknown, since that keeps its room and its place.
            Err(ApiError::Status { code, message })
                if code.is_client_error() && code != StatusCode::TOO_MANY_REQUESTS =>
            {
                tracing::warn!(namespace = %pod.namespace, pod = %pod.name, message, "an ungating was refused");
                ("refused", UngateOutcome::Refused(message))
            }
            Err(error) => {
                tracing::warn!(namespace = %pod.namespace, pod = %pod.name, %error, "an ungating has an unknown outcome");
                ("unknown", UngateOutcome::Unknown)
            }
        };
        tracing::debug!(namespace = %pod.namespace, pod = %pod.name, outcome = label, "ungating");
        self.counters.ungate(label);
        self.engine.report(Outcome::Ungated(pod, outcome));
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
