//! The leader's evictions. Each reads its pod live first, and every write names the uid that was read.

use crate::counters::Counters;
use crate::credentials::Credentials;
use crate::engine::SharedEngine;
use crate::events::{EventQueue, Warning};
use http::StatusCode;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use tokio::sync::Semaphore;
use tollgate_api::kind::Kind;
use tollgate_api::names::annotation;
use tollgate_api::view::meta::{Head, Meta};
use tollgate_api::view::pod::PodView;
use tollgate_core::Name;
use tollgate_core::action::{Eviction, Means};
use tollgate_core::ids::ObjectRef;
use tollgate_kube::{ApiError, Cluster, Patch};

/// For each namespace, so that one whose writes hang delays no other.
const AT_ONCE: usize = 8;
/// Kubernetes' own, for a pod that states none.
const DEFAULT_GRACE: u64 = 30;

pub struct Evictor {
    pub cluster: &'static Cluster,
    pub engine: &'static SharedEngine,
    pub credentials: &'static Credentials,
    pub counters: &'static Counters,
    pub events: &'static EventQueue,
    pub lanes: Mutex<HashMap<Name, Weak<Semaphore>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Vm {
    metadata: Meta,
    spec: VmSpec,
    status: VmStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VmSpec {
    run_strategy: Name,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VmStatus {
    state_change_requests: Vec<IgnoredAny>,
}

impl Evictor {
    fn lane(&self, namespace: &Name) -> Arc<Semaphore> {
        let lanes = &mut *self.lanes.lock();
        lanes.retain(|_, lane| lane.strong_count() > 0);
        let lane = lanes.get(namespace).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(Semaphore::new(AT_ONCE)));
        lanes.insert(namespace.clone(), Arc::downgrade(&lane));
        lane
    }

    /// The engine asks again for as long as it is needed.
    pub async fn evict(&self, eviction: Eviction) {
        let (lane, pod) = (self.lane(&eviction.pod.namespace), &eviction.pod);
        let _turn = lane.acquire().await;
        let (outcome, reason, error) = match self.attempt(&eviction).await {
            Ok(outcome) => return outcome.into_iter().for_each(|outcome| self.counters.eviction(outcome)),
            Err(error) if error.is_outdated() => return,
            Err(error) if error.is(StatusCode::TOO_MANY_REQUESTS) => ("delayed", "EvictionDelayed", error),
            Err(error) => {
                tracing::warn!(namespace = %pod.namespace, pod = %pod.name, %error, "cannot evict a reclaimable pod");
                ("failed", "EvictionFailed", error)
            }
        };
        self.counters.eviction(outcome);
        let message = format!("its room is being taken back, and it is deleted if this lasts: {error}");
        self.events.warn(Warning { gist: String::new(), ..Warning::once(Kind::POD, pod.clone(), reason, message) });
    }

    /// Returns what it has done, if anything.
    async fn attempt(&self, Eviction { pod, means, grace }: &Eviction) -> Result<Option<&'static str>, ApiError> {
        let path = Kind::POD.path(&pod.namespace, &pod.name);
        let live: PodView = self.cluster.get(&path).await?;
        let facts = live.facts(&self.credentials.keys());
        let is_wanted = || {
            let engine = self.engine.lock();
            engine.view().is_victim(pod.uid) && engine.view().scheduler.is_leading(engine.view().now)
        };
        if facts.id.uid != pod.uid || !facts.scopes.reclaimable || !is_wanted() {
            return Ok(None);
        }
        if facts.reclaimed().is_none() {
            let now = format!("{:.0}", jiff::Timestamp::now());
            let patch = json!({"metadata": {"uid": pod.uid, "annotations": {annotation::RECLAIMED_AT: now}}});
            self.cluster.patch(&path, Patch::Merge, &patch).await?;
        }
        let own = live.spec.termination_grace_period_seconds.map_or(DEFAULT_GRACE, i64::unsigned_abs);
        // One that is being deleted may have been given a longer grace period than its own.
        let seconds = if live.metadata.is_deleting() { grace.as_secs() } else { own.min(grace.as_secs()) };
        match means {
            Means::Evict => self.cluster.evict(pod, seconds).await.map(|()| Some("evicted")),
            Means::Delete => self.cluster.delete_within(Kind::POD, pod, Some(seconds)).await.map(|()| Some("deleted")),
            Means::ShutDown => self.shut_down(&live.metadata).await.map(|begun| begun.then_some("shut_down")),
        }
    }

    /// Says whether it has begun that now.
    async fn shut_down(&self, launcher: &Meta) -> Result<bool, ApiError> {
        let Some(owner) = launcher.owner(Kind::VMI.group, Kind::VMI.kind) else { return Ok(false) };
        let vmi = self.cluster.get::<Head>(&Kind::VMI.path(&launcher.namespace, &owner.name)).await?.metadata;
        if vmi.uid != owner.uid || vmi.is_deleting() {
            return Ok(false);
        }
        let path = Kind::VM.path(&vmi.namespace, &vmi.name);
        let is_its_own = |vm: &Vm| vmi.owner(Kind::VM.group, Kind::VM.kind).is_some_and(|it| it.uid == vm.metadata.uid);
        let vm = self.cluster.get_opt::<Vm>(&path).await?.filter(is_its_own);
        match &vm {
            // Its owner has asked for a stop or a restart already.
            Some(vm) if !vm.status.state_change_requests.is_empty() => return Ok(false),
            // These start only when asked to. KubeVirt's restart call writes the same, but takes no uid.
            Some(vm) if ["Manual", "RerunOnFailure"].contains(&vm.spec.run_strategy.as_str()) => {
                let requests = json!([{"action": "Stop", "uid": vmi.uid}, {"action": "Start"}]);
                let patch = json!({
                    "metadata": {"resourceVersion": vm.metadata.resource_version},
                    "status": {"stateChangeRequests": requests},
                });
                self.cluster.patch(&format!("{path}/status"), Patch::Merge, &patch).await?;
            }
            _ => self.cluster.delete(Kind::VMI, &vmi.id()).await?,
        }
        let (kind, id, fate) = match vm {
            Some(vm) if vm.spec.run_strategy == "Once" => (
                Kind::VM,
                vm.metadata.id(),
                "this run will not come back, and KubeVirt starts a new one once there is room",
            ),
            Some(vm) => (Kind::VM, vm.metadata.id(), "it starts again once there is room"),
            None => (Kind::VMI, vmi.id(), "no VirtualMachine owns it, so it will not come back"),
        };
        self.events.warn(Warning::once(
            kind,
            id,
            "ShutDown",
            format!("it is shut down to give borrowed room back; {fate}"),
        ));
        Ok(true)
    }

    pub async fn spare(&self, pod: ObjectRef) {
        let patch = json!({"metadata": {"uid": pod.uid, "annotations": {annotation::RECLAIMED_AT: null}}});
        let written = self.cluster.patch(&Kind::POD.path(&pod.namespace, &pod.name), Patch::Merge, &patch).await;
        if let Err(error) = written.or_else(ApiError::unless_outdated) {
            tracing::warn!(namespace = %pod.namespace, pod = %pod.name, %error, "cannot unmark a pod that is spared");
        }
    }
}
