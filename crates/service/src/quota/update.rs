//! The webhooks for a pod's updates: protect the gate and the marks, and find room for what grows.

use super::create::{read_pod, refuse_omission, ticket, verdict};
use super::marks::is_trusted_for;
use crate::http::review::{Allowed, Denied, Reply, Request};
use crate::leader::peer::decide;
use crate::sidecars;
use crate::state::State;
use tollgate_api::format::ticket::Detail;
use tollgate_api::names::{GATE, annotation, cdi, kubevirt};
use tollgate_api::view::pod::PodView;
use tollgate_core::engine::{self, Call, Object};
use tollgate_core::pod::{Gate, Life};
use tollgate_core::quota::require::Omission;

/// It removes an owner reference when the owner is deleted and its dependents are to stay.
pub fn is_garbage_collector(request: &Request<'_>) -> bool {
    request.is_from_controller("generic-garbage-collector")
}

struct Change {
    old: PodView,
    new: PodView,
}

impl Change {
    fn read(request: &Request<'_>) -> Result<Self, Denied> {
        let (old, mut new) = (read_pod(request.old_object(), request)?, read_pod(request.object(), request)?);
        new.assume_feasible();
        Ok(Self { old, new })
    }

    /// Has the leader find room, if the pod will cost more. A gated pod is priced when it is released.
    async fn find_room(&self, state: &State, request: &Request<'_>, call: Call) -> Result<bool, Denied> {
        let keys = state.trust.keys();
        let (old, mut pod) = (self.old.facts(&keys), self.new.facts(&keys));
        // A calculator may charge more for any new size.
        let calculated = request.sub_resource == "resize" && state.core().engine.wants_appraisals(&request.namespace);
        if old.gate != Gate::Open
            || old.life == Life::Finished
            || (pod.traits == old.traits && pod.plain.within(&old.plain) && !calculated)
        {
            return Ok(false);
        }
        // The write lands only on the version that it was made from.
        pod.id = old.id;
        sidecars::appraise(state, &mut pod, &self.old.metadata, request.object(), call).await;
        let ticket = ticket(request, &self.old.metadata, Detail::Update(&pod.id));
        let answer =
            decide(state, engine::Request { ticket, call, dry_run: request.dry_run, object: Object::Pod(pod) }).await;
        verdict(request, &self.old.metadata.name, answer).map(|()| true)
    }

    /// A resize can set a limit to zero, and a deadline can move the pod under another quota.
    fn check_stated(&self, state: &State, request: &Request<'_>) -> Result<(), Denied> {
        let keys = state.trust.keys();
        let [old, new] =
            [&self.old, &self.new].map(|pod| pod.facts(&keys)).map(|pod| state.core().engine.omission(&pod));
        let is_news = |new: &Omission| {
            old.as_ref().is_none_or(|old| old.quota != new.quota || old.limits.len() < new.limits.len())
        };
        new.filter(is_news).map_or(Ok(()), |omission| Err(refuse_omission(request, &self.new, &omission)))
    }

    /// What this change touches that a discount rests on.
    fn broken_seal(&self, state: &State, request: &Request<'_>) -> Option<String> {
        let (old, new) = (&self.old.metadata, &self.new.metadata);
        let annotation = |key| (old.annotation(key) != new.annotation(key)).then(|| format!("annotation {key}"));
        let label = |key| (old.label(key) != new.label(key)).then(|| format!("label {key}"));
        if let Some(mark) = annotation::POD_MARKS.into_iter().find_map(annotation) {
            return Some(mark);
        }
        let keys = state.trust.keys();
        let is_discounted = |pod: &PodView| {
            let facts = pod.facts(&keys);
            facts.worker().map_or(facts.role.is_some(), |worker| worker.proven)
        };
        if !is_discounted(&self.old) && !is_discounted(&self.new) {
            return None;
        }
        let orphaned = is_garbage_collector(request);
        let changed = [
            (old.owner_references != new.owner_references && !orphaned, "owner references"),
            (self.old.images().ne(self.new.images()), "images"),
            (request.sub_resource == "resize", "resources"),
            (request.sub_resource == "ephemeralcontainers", "ephemeral containers"),
            // It would move the pod out of a quota's scope.
            (
                self.old.spec.active_deadline_seconds.is_some() != self.new.spec.active_deadline_seconds.is_some(),
                "activeDeadlineSeconds",
            ),
        ];
        (label(kubevirt::ROLE_LABEL).or_else(|| label(kubevirt::MIGRATION_LABEL)))
            .or_else(|| {
                [kubevirt::OVERHEAD_ANNOTATION, cdi::SEND_TO, cdi::MEASURED_FOR, cdi::MEASURED_FOR_UID]
                    .into_iter()
                    .find_map(annotation)
            })
            .or_else(|| changed.into_iter().find_map(|(changed, what)| changed.then(|| what.into())))
    }

    fn check_seals(&self, state: &State, request: &Request<'_>) -> Result<(), Denied> {
        if self.old.gate() != Gate::Open && self.new.gate() == Gate::Open {
            return Err(Denied::Forbidden(format!(
                "only Tollgate may lift the scheduling gate {GATE}; the pod's events say why it waits"
            )));
        }
        let guise = self.old.guise().or_else(|| self.new.guise());
        let trusted = guise.is_some_and(|guise| is_trusted_for(state, request, &guise));
        match self.broken_seal(state, request).filter(|_| !trusted) {
            Some(what) => Err(Denied::Forbidden(format!(
                "this pod's price rests on its {what}, which only the controller that made it may change"
            ))),
            None => Ok(()),
        }
    }
}

pub async fn announce(state: &State, request: &Request<'_>) -> Reply {
    let change = Change::read(request)?;
    change.check_seals(state, request)?;
    change.find_room(state, request, Call::Announce).await.map(|_| Allowed::default())
}

pub async fn guard(state: &State, request: &Request<'_>) -> Reply {
    let change = Change::read(request)?;
    change.check_seals(state, request)?;
    let may_cost_more = request.sub_resource == "resize"
        || change.old.spec.active_deadline_seconds != change.new.spec.active_deadline_seconds;
    if may_cost_more {
        change.check_stated(state, request)?;
    }
    if may_cost_more && change.find_room(state, request, Call::Update).await? {
        state.metrics.admission("passed");
    }
    Ok(Allowed::default())
}
