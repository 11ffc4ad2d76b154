//! The webhooks for a new pod. `admit` sees it first, and `reserve` sees it as it will be stored.

use super::marks;
use crate::http::review::{Allowed, Denied, Reply, Request};
use crate::leader::peer::decide;
use crate::sidecars;
use crate::state::State;
use serde_json::json;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use tollgate_api::format::ticket::{Detail, Write};
use tollgate_api::names::{GATE, annotation};
use tollgate_api::view::decode;
use tollgate_api::view::meta::Meta;
use tollgate_api::view::pod::{Guise, PodView};
use tollgate_core::disks::checks::Fault;
use tollgate_core::engine::{self, Answer, Call, Object, RetryCause};
use tollgate_core::pod::{Gate, Pod};
use tollgate_core::promise::ticket::TicketKey;
use tollgate_core::quota::require::Omission;

const MAX_WARNINGS: usize = 8;

/// The API server names a pod's token volume at random, before any webhook sees the pod.
const TOKEN_VOLUME: &str = "kube-api-access-";

pub fn read_pod(json: &str, request: &Request<'_>) -> Result<PodView, Denied> {
    let mut pod: PodView = decode(json).map_err(Denied::Invalid)?;
    pod.metadata.namespace = request.namespace.clone();
    Ok(pod)
}

fn token_volume(pod: &PodView) -> Option<&str> {
    pod.spec.volumes.iter().rev().map(|volume| volume.name.as_str()).find(|name| name.starts_with(TOKEN_VOLUME))
}

pub fn ticket(request: &Request<'_>, meta: &Meta, detail: Detail<'_>) -> TicketKey {
    let (resource, namespace, user) = (&request.resource.resource, &request.namespace, &request.user_info.username);
    Write { resource, namespace, user, meta, dry_run: request.dry_run, detail }.key()
}

/// Turns the leader's answer on something that has no gate into the webhook's.
pub fn verdict(request: &Request<'_>, name: &str, answer: Answer) -> Result<(), Denied> {
    match answer {
        Answer::Admit => Ok(()),
        Answer::Exceeded(why) => {
            Err(Denied::Exceeded(format!("{} {name:?} is forbidden: {why}", request.resource.resource)))
        }
        Answer::Forbidden(why) => Err(Denied::Forbidden(why)),
        Answer::Retry(cause) => Err(Denied::Retry(cause)),
        Answer::Gate => Err(Denied::Retry(RetryCause::NoLeader)),
    }
}

fn add_gate(pod: &PodView, allowed: &mut Allowed) {
    match (pod.gate(), pod.spec.scheduling_gates.is_empty()) {
        (Gate::Open, true) => allowed.add("/spec/schedulingGates", [json!({"name": GATE})]),
        (Gate::Open, false) => allowed.add("/spec/schedulingGates/-", json!({"name": GATE})),
        _ => {}
    }
}

/// A launcher is priced together with its VM's others, and so always waits for the leader.
pub fn gate(request: &Request<'_>) -> Reply {
    let (pod, mut allowed) = (read_pod(request.object(), request)?, Allowed::default());
    if pod.spec.node_name.is_empty() && matches!(pod.guise(), Some(Guise::Launcher { .. })) {
        add_gate(&pod, &mut allowed);
    }
    Ok(allowed)
}

/// An attachment pod must not wait: KubeVirt would replace it in a loop, and could not evacuate its VM meanwhile.
fn can_wait(pod: &PodView, facts: &Pod) -> bool {
    pod.spec.node_name.is_empty() && !(facts.is_attachment() && facts.gate == Gate::Open)
}

/// Native quota's refusal of a pod that leaves out what a quota requires.
pub fn refuse_omission(request: &Request<'_>, pod: &PodView, omission: &Omission) -> Denied {
    let why = omission.naming(|resource| {
        let mut containers: Vec<&str> = pod.omitting(resource).collect();
        containers.sort_unstable();
        containers.join(",")
    });
    Denied::Forbidden(format!("{} {:?} is forbidden: {why}", request.resource.resource, pod.metadata.name))
}

/// Leaves out the managed fields, whose timestamps differ between pods that are otherwise the same.
fn content(json: &str, meta: &Meta) -> u64 {
    let spec = json.split_once(r#""spec":{"#).map_or(json, |(_, spec)| spec);
    BuildHasherDefault::<DefaultHasher>::default().hash_one((spec, &meta.labels, &meta.annotations))
}

async fn ask(state: &State, request: &Request<'_>, pod: &PodView, mut facts: Pod, call: Call) -> Answer {
    // Such a pod takes the gate at any price.
    let waits = matches!(call, Call::Screen { .. }) && (facts.role.is_some() || facts.gate != Gate::Open);
    if !waits {
        sidecars::appraise(state, &mut facts, &pod.metadata, request.object(), call).await;
    }
    let ticket = ticket(request, &pod.metadata, Detail::NewPod(token_volume(pod).unwrap_or_default()));
    decide(state, engine::Request { ticket, call, dry_run: request.dry_run, object: Object::Pod(facts) }).await
}

/// A pod at the gate needs the leader only where pods are counted.
async fn count(state: &State, request: &Request<'_>, pod: &PodView, facts: Pod, call: Call) -> Result<(), Denied> {
    if !state.core().engine.counts_pods(&request.namespace) {
        return Ok(());
    }
    let (ticket, object) =
        (ticket(request, &pod.metadata, Detail::NewPod(token_volume(pod).unwrap_or_default())), Object::Waiting(facts));
    verdict(
        request,
        &pod.metadata.name,
        decide(state, engine::Request { ticket, call, dry_run: request.dry_run, object }).await,
    )
}

pub async fn admit(state: &State, request: &Request<'_>) -> Reply {
    let (mut pod, mut allowed) = (read_pod(request.object(), request)?, Allowed::default());
    let now = jiff::Timestamp::now();
    pod.clear_as_on_create(now);
    marks::write(state, request, &mut pod, &mut allowed).await?;
    let mut facts = pod.facts(&state.trust.keys());
    if !can_wait(&pod, &facts) {
        let answer = ask(state, request, &pod, facts, Call::Announce).await;
        return verdict(request, &pod.metadata.name, answer).map(|()| allowed);
    }
    if pod.gate() == Gate::Open {
        if !pod.spec.scheduling_gates.is_empty() {
            // It takes the gate whatever the answer, but an earlier call may have left room on hold.
            facts.gate = Gate::OursAndOthers;
        }
        let call =
            Call::Screen { content: content(request.object(), &pod.metadata), unique: token_volume(&pod).is_some() };
        if ask(state, request, &pod, facts.clone(), call).await == Answer::Admit {
            return Ok(allowed);
        }
    }
    count(state, request, &pod, facts, Call::Announce).await?;
    add_gate(&pod, &mut allowed);
    allowed.annotate(&mut pod.metadata, annotation::QUEUED_AT, Some(&now.as_microsecond().to_string()));
    Ok(allowed)
}

pub async fn reserve(state: &State, request: &Request<'_>) -> Reply {
    let pod = read_pod(request.object(), request)?;
    if !marks::are_in_place(state, request, &pod) {
        return Err(Denied::Retry(RetryCause::NoTicket));
    }
    let (meta, facts) = (&pod.metadata, pod.facts(&state.trust.keys()));
    let omission = state.core().engine.omission(&facts);
    if let Some(omission) = omission.filter(|_| !request.is_from_kubevirt_or_cdi(&state.config.read())) {
        return Err(refuse_omission(request, &pod, &omission));
    }
    let (mut allowed, can_wait, generated_name) =
        (Allowed::default(), can_wait(&pod, &facts), !meta.generate_name.is_empty());
    if facts.volumes.is_some() {
        // A pod that waits for its volumes learns why from its events.
        let faults = state.core().engine.volume_faults(&facts);
        let told = faults.iter().filter(|fault| !can_wait || matches!(fault, Fault::HostPath(_)));
        allowed.warnings.extend(told.take(MAX_WARNINGS).map(ToString::to_string));
    }
    if pod.gate() != Gate::Open {
        count(state, request, &pod, facts, Call::Create { can_wait: false, generated_name }).await?;
        state.metrics.admission("gated");
        return Ok(allowed);
    }
    verdict(request, &meta.name, ask(state, request, &pod, facts, Call::Create { can_wait, generated_name }).await)?;
    state.metrics.admission("passed");
    Ok(allowed)
}
