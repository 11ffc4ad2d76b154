//! Plays the leader and the API server, to say what would be admitted and what would wait.

use super::World;
use tollgate_api::view::claim::ClaimView;
use tollgate_api::view::decode;
use tollgate_api::view::meta::Meta;
use tollgate_api::view::pod::PodView;
use tollgate_core::engine::{Action, Answer, Call, Notice, Object, Request};
use tollgate_core::ids::ObjectRef;
use tollgate_core::pod::{Gate, Pod};
use tollgate_core::promise::journal::Journal;
use tollgate_core::promise::ticket::TicketKey;
use tollgate_core::reason::Reason;
use tollgate_core::selector::Namespace;
use tollgate_core::{Name, Uid, Version};
use tollgate_service::cluster::Kind;

/// Submitted objects get versions from here on, so that they are newer than any that a cluster has.
const FIRST_VERSION: u64 = 1 << 62;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Admitted,
    /// It stays at the gate. With no reason, it waits for another's scheduling gate or its namespace is ending.
    Waiting(Option<Reason>),
    /// It would not be created, for this reason.
    Refused(String),
}

impl World {
    /// Creates a pod or a claim as the webhooks would let it be created, and releases what then fits. The API
    /// server's defaults, and rendering, are the caller's job. A namespace that is not known is made with no labels.
    /// Any other kind is applied.
    pub fn submit(&mut self, kind: Kind, json: &str) -> Result<(ObjectRef, Outcome), String> {
        match kind {
            Kind::POD => Ok(self.submit_pod(&mut decode(json)?)),
            Kind::CLAIM => Ok(self.submit_claim(&mut decode(json)?)),
            _ => Ok((self.apply(kind, json)?, Outcome::Admitted)),
        }
    }

    /// For replicas, the same view can be submitted again under another name.
    pub fn submit_pod(&mut self, view: &mut PodView) -> (ObjectRef, Outcome) {
        let uid = view.metadata.uid;
        view.clear_as_on_create(self.timestamp());
        self.create(Kind::POD, &mut view.metadata, uid);
        let mut pod = Pod { arrival: self.submitted as i64, ..self.proofs.pod(view) };
        view.metadata.uid = uid;
        let id = pod.id.clone();
        if !self.engine.is_gated(&id.namespace) {
            pod.gate = Gate::Open;
        } else if view.spec.node_name.is_empty() {
            let others = view.spec.scheduling_gates.iter().any(|gate| gate.name != tollgate_api::names::GATE);
            pod.gate = if others { Gate::OursAndOthers } else { Gate::Ours };
        } else if let Some(why) = self.refusal(Object::Pod(pod.clone())) {
            self.remove(Kind::POD, &id);
            return (id, Outcome::Refused(why));
        }
        self.engine.apply_pod(pod);
        self.release();
        let outcome = self.outcome(id.uid);
        (id, outcome)
    }

    pub fn submit_claim(&mut self, view: &mut ClaimView) -> (ObjectRef, Outcome) {
        let uid = view.metadata.uid;
        view.clear_as_on_create(self.timestamp());
        self.create(Kind::CLAIM, &mut view.metadata, uid);
        let claim = self.proofs.claim(view);
        view.metadata.uid = uid;
        let id = claim.id.clone();
        if let Some(why) = self.refusal(Object::Claim(Box::new(claim.clone()))) {
            self.remove(Kind::CLAIM, &id);
            return (id, Outcome::Refused(why));
        }
        self.engine.apply_claim(claim);
        self.release();
        (id, Outcome::Admitted)
    }

    /// Where a pod stands now. A later object may have released it, or changed its reason.
    pub fn outcome(&self, pod: Uid) -> Outcome {
        if self.engine.is_waiting(pod) { Outcome::Waiting(self.engine.reason(pod)) } else { Outcome::Admitted }
    }

    /// Releases each waiting pod that a leader would release, and returns them in order.
    pub fn release(&mut self) -> Vec<ObjectRef> {
        self.lead();
        let mut released = Vec::new();
        loop {
            let actions = self.engine.step();
            if self.engine.journal_wanted() {
                self.store_journal();
            } else if actions.is_empty() {
                return released;
            }
            for action in actions {
                match action {
                    Action::Lift(lift) => {
                        let Some(mut pod) = self.engine.pod(lift.pod.uid).cloned() else { continue };
                        (pod.gate, pod.id.version) = (Gate::Open, Version(pod.id.version.0.saturating_add(1)));
                        self.engine.apply_pod(pod);
                        released.push(lift.pod);
                    }
                    Action::ReadNamespace(name) => {
                        let namespace = self.engine.namespace(&name).cloned();
                        self.engine.namespace_read(&name, namespace.as_ref());
                    }
                    Action::CatchUp(catch_up) => self.engine.caught_up(catch_up.id),
                    Action::Notice(notice) if !notice.while_waiting => self.notices.push(notice),
                    _ => {}
                }
            }
        }
    }

    /// The events that a leader would have written so far, other than why a pod waits.
    pub fn notices(&self) -> &[Notice] {
        &self.notices
    }

    fn timestamp(&self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.engine.now().wall.0).unwrap_or_default()
    }

    fn lead(&mut self) {
        if !self.engine.is_open() {
            self.engine.lead(Journal::default(), self.engine.now().steady);
            self.engine.open();
        }
        if !self.engine.is_leading() {
            self.store_journal();
        }
    }

    fn store_journal(&mut self) {
        let (revision, _) = self.engine.draft_journal();
        self.engine.journal_stored(revision);
    }

    /// Sets what the API server sets, and keeps a uid that other objects may name.
    fn create(&mut self, kind: Kind, meta: &mut Meta, uid: Uid) {
        self.submitted += 1;
        (meta.uid, meta.resource_version) = (uid, Name::from((FIRST_VERSION + 2 * self.submitted).to_string()));
        self.enter(kind, meta);
        if self.engine.namespace(&meta.namespace).is_none() {
            let (name, uid) = (meta.namespace.clone(), Self::uid_for(Kind::NAMESPACE, "", &meta.namespace));
            self.engine.apply_namespace(Namespace { name, uid, ..Namespace::default() });
        }
    }

    /// Makes both webhook calls for something that cannot wait, as a dry run.
    fn refusal(&mut self, object: Object) -> Option<String> {
        self.lead();
        let mut request = Request { ticket: TicketKey([0, self.submitted]), call: Call::Insist, dry_run: true, object };
        [Call::Insist, Call::Create { can_wait: false, generated_name: false }].into_iter().find_map(|call| {
            request.call = call;
            match self.engine.admit(&request).answer {
                Answer::Exceeded(why) | Answer::Forbidden(why) => Some(why),
                Answer::Retry(cause) => Some(cause.to_string()),
                _ => None,
            }
        })
    }
}
