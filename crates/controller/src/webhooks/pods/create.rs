//! The webhooks for a new pod. `admit` sees it first, and `reserve` sees it as it will be stored.

use super::{PodWebhooks, read_pod, refuse_omission};
use crate::webhooks::review::{Allowed, Denied, Reply, Request};
use crate::webhooks::room::Applicant;
use serde_json::json;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;
use tollgate_api::format::ticket::Detail;
use tollgate_api::names::{GATE, annotation};
use tollgate_api::view::meta::Meta;
use tollgate_api::view::pod::PodView;
use tollgate_core::admission::request::{Answer, Call, Object, RetryCause};
use tollgate_core::object::pod::{Gate, Pod};
use tollgate_core::price::passage::Passage;
use tollgate_core::volumes::checks::Fault;

const MAX_WARNINGS: usize = 8;
/// For how many milliseconds a pod waits, each time, for the watch to show its VMI or claim.
const EARLY_PAUSES: [u64; 4] = [1, 2, 4, 8];

/// The API server names a pod's token volume at random, before any webhook sees the pod.
const TOKEN_VOLUME: &str = "kube-api-access-";

fn token_volume(pod: &PodView) -> Option<&str> {
    pod.spec.volumes.iter().rev().map(|volume| volume.name.as_str()).find(|name| name.starts_with(TOKEN_VOLUME))
}

fn add_gate(pod: &PodView, allowed: &mut Allowed) {
    match (pod.gate(), pod.spec.scheduling_gates.is_empty()) {
        (Gate::Open, true) => allowed.add("/spec/schedulingGates", [json!({"name": GATE})]),
        (Gate::Open, false) => allowed.add("/spec/schedulingGates/-", json!({"name": GATE})),
        _ => {}
    }
}

/// The managed fields are worked out before any webhook is called, so they have no gate that we have added.
fn was_sent_with_gate(json: &str) -> bool {
    json.contains(&format!(r#""k:{{\"name\":\"{GATE}\"}}""#))
}

/// An attachment pod must not wait: KubeVirt would replace it in a loop, and could not evacuate its VM meanwhile.
fn can_wait(pod: &PodView, facts: &Pod) -> bool {
    pod.spec.node_name.is_empty() && !(facts.is_attachment() && facts.gate == Gate::Open)
}

/// Leaves out the managed fields, whose timestamps differ between pods that are otherwise the same.
fn content(json: &str, meta: &Meta) -> u64 {
    let spec = json.split_once(r#""spec":{"#).map_or(json, |(_, spec)| spec);
    BuildHasherDefault::<DefaultHasher>::default().hash_one((spec, &meta.labels, &meta.annotations))
}

fn applicant<'a>(request: &'a Request<'_>, pod: &'a PodView) -> Applicant<'a> {
    Applicant { request, meta: &pod.metadata, detail: Detail::NewPod(token_volume(pod).unwrap_or_default()) }
}

impl PodWebhooks {
    async fn passage(&self, pod: &Pod) -> Passage {
        let look = || self.engine.lock().view().passage(pod);
        for millis in EARLY_PAUSES {
            match look() {
                Passage::Early => tokio::time::sleep(Duration::from_millis(millis)).await,
                passage => return passage,
            }
        }
        look()
    }

    /// The pod with the sidecar calculators' price.
    async fn calculated(&self, request: &Request<'_>, pod: &PodView, mut facts: Pod, call: Call) -> Object {
        // Such a pod takes the gate at any price.
        let waits = matches!(call, Call::Screen { .. }) && facts.gate != Gate::Open;
        if !waits {
            self.sidecars.calculate(&mut facts, &pod.metadata, request.object(), call).await;
        }
        Object::Pod(facts)
    }

    /// A pod at the gate needs the leader only where pods are counted.
    async fn count(&self, request: &Request<'_>, pod: &PodView, facts: Pod, call: Call) -> Result<(), Denied> {
        if !self.engine.lock().view().limits.counts_pods(&request.namespace) {
            return Ok(());
        }
        applicant(request, pod).require(self.peer, call, Object::Waiting(facts)).await
    }

    pub async fn admit(&self, request: &Request<'_>) -> Reply {
        let (mut pod, mut allowed) = (read_pod(request.object(), request)?, Allowed::default());
        let now = jiff::Timestamp::now();
        pod.clear_as_on_create(now);
        self.write_marks(request, &mut pod, &mut allowed).await?;
        let facts = pod.facts(&self.credentials.keys());
        if !can_wait(&pod, &facts) {
            let object = self.calculated(request, &pod, facts, Call::Announce).await;
            return applicant(request, &pod).require(self.peer, Call::Announce, object).await.map(|()| allowed);
        }
        if pod.gate() == Gate::Open {
            let passage = if pod.spec.scheduling_gates.is_empty() { self.passage(&facts).await } else { Passage::Gate };
            let mut passing = facts.clone();
            passage.note_on(&mut passing);
            if !passage.is_noted_on(&passing) {
                // It takes the gate whatever the answer, but an earlier call may have left room on hold.
                passing.gate = Gate::OursAndOthers;
            }
            let call = Call::Screen {
                content: content(request.object(), &pod.metadata),
                unique: token_volume(&pod).is_some(),
            };
            let object = self.calculated(request, &pod, passing, call).await;
            if applicant(request, &pod).ask(self.peer, call, object).await == Answer::Admit {
                self.note_passage(passage, &mut pod, &mut allowed);
                allowed.annotate(&mut pod.metadata, annotation::QUEUED_AT, None);
                return Ok(allowed);
            }
        }
        self.count(request, &pod, facts, Call::Announce).await?;
        add_gate(&pod, &mut allowed);
        let queued_at = (!was_sent_with_gate(request.object())).then(|| now.as_microsecond().to_string());
        allowed.annotate(&mut pod.metadata, annotation::QUEUED_AT, queued_at.as_deref());
        Ok(allowed)
    }

    pub async fn reserve(&self, request: &Request<'_>) -> Reply {
        let pod = read_pod(request.object(), request)?;
        if !self.are_marks_in_place(request, &pod) {
            return Err(Denied::Retry(RetryCause::NoTicket));
        }
        let (meta, facts) = (&pod.metadata, pod.facts(&self.credentials.keys()));
        let omission = self.engine.lock().view().limits.omission(&facts);
        if let Some(omission) = omission.filter(|_| !request.is_from_kubevirt_or_cdi(&self.settings.config())) {
            return Err(refuse_omission(request, &pod, &omission));
        }
        let (mut allowed, can_wait, generated_name) =
            (Allowed::default(), can_wait(&pod, &facts), !meta.generate_name.is_empty());
        if facts.volumes.is_some() {
            // A pod that waits for its volumes learns why from its events.
            let faults = self.engine.lock().view().volume_faults(&facts);
            let told = faults.iter().filter(|fault| !can_wait || matches!(fault, Fault::HostPath(_)));
            allowed.warnings.extend(told.take(MAX_WARNINGS).map(ToString::to_string));
        }
        if pod.gate() != Gate::Open {
            self.count(request, &pod, facts, Call::Create { can_wait: false, generated_name }).await?;
            self.counters.admission("gated");
            return Ok(allowed);
        }
        let call = Call::Create { can_wait, generated_name };
        let object = self.calculated(request, &pod, facts, call).await;
        applicant(request, &pod).require(self.peer, call, object).await?;
        self.counters.admission("passed");
        Ok(allowed)
    }
}
