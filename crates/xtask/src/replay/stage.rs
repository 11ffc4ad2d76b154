//! Does to each recorded write what the webhooks and the leader would, with an engine and no cluster.

use super::recording::{Author, Verb, Write, text};
use anyhow::{Error, Result};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use tollgate_api::kind::Kind;
use tollgate_api::names::{DEFAULT_NAMESPACE, GATE, annotation};
use tollgate_api::proof::Keyring;
use tollgate_api::view::claim::ClaimView;
use tollgate_api::view::decode;
use tollgate_api::view::kubevirt::VmiView;
use tollgate_api::view::meta::Head;
use tollgate_api::view::pod::{ClaimedRole, PodView};
use tollgate_api::view::proofs::Proofs;
use tollgate_core::action::Outcome;
use tollgate_core::action::{Action, Notice, Ungating};
use tollgate_core::admission::request::{Answer, Call, Object, Request, RetryCause};
use tollgate_core::ids::TicketKey;
use tollgate_core::limits::quota::QuotaKind;
use tollgate_core::limits::quota::{Limit, Order, Quota, QuotaKey};
use tollgate_core::object::claim::Serves;
use tollgate_core::object::pod::Pod;
use tollgate_core::object::vm::Growth;
use tollgate_core::settings::Mode;
use tollgate_core::view::View;
use tollgate_core::{Name, Resource, Uid, Usage};
use tollgate_insight::world::World;

const KINDS: [Kind; 11] = [
    Kind::POD,
    Kind::CLAIM,
    Kind::VOLUME,
    Kind::CLASS,
    Kind::PROFILE,
    Kind::CDI_CONFIG,
    Kind::DATA_VOLUME,
    Kind::KUBEVIRT,
    Kind::VM,
    Kind::VMI,
    Kind::MIGRATION,
];

pub const LIMITED: [Resource; 8] = [
    Resource::CPU,
    Resource::MEMORY,
    Resource::VM_CPU,
    Resource::VM_MEMORY,
    Resource::PODS,
    Resource::POD_COUNT,
    Resource::CLAIMS,
    Resource::STORAGE,
];

/// An object as last recorded, and what Tollgate would have added to it.
struct Stored {
    kind: Kind,
    object: Value,
    marks: BTreeMap<&'static str, String>,
    gated: bool,
}

pub struct Stage {
    world: World,
    keys: Keyring,
    stored: BTreeMap<Uid, Stored>,
    began: Option<Timestamp>,
    now: Timestamp,
    serial: u64,
    pub notices: Vec<Notice>,
}

fn quota_key(namespace: &Name) -> QuotaKey {
    QuotaKey { kind: QuotaKind::Namespace, namespace: Some(namespace.clone()), name: "exact".into() }
}

impl Stored {
    fn json(&self) -> String {
        let mut object = self.object.clone();
        self.marks.iter().for_each(|(key, mark)| object["metadata"]["annotations"][key] = mark.as_str().into());
        if self.gated {
            object["spec"]["schedulingGates"] = json!([{"name": GATE}]);
        }
        object.to_string()
    }
}

impl Stage {
    pub fn new(mode: Mode) -> Self {
        let (keys, now) = (Keyring::new([&b"replay"[..]]), Timestamp::UNIX_EPOCH);
        let mut world = World::new(Proofs::Checked(keys.clone().into()), DEFAULT_NAMESPACE, now);
        world.set_mode(mode);
        world.lead();
        Self { world, keys, stored: BTreeMap::new(), began: None, now, serial: 0, notices: Vec::new() }
    }

    pub fn engine(&self) -> View<'_> {
        self.world.engine()
    }

    /// Gates a namespace, and gives it a quota of exactly these amounts.
    pub fn limit(&mut self, namespace: &Name, hard: &Usage) -> Result<()> {
        self.world.apply(Kind::NAMESPACE, &json!({"metadata": {"name": namespace}}).to_string()).map_err(Error::msg)?;
        self.world.engine_mut().apply(Quota {
            key: quota_key(namespace),
            uid: Uid::default(),
            selector: None,
            limits: LIMITED.iter().map(|resource| Limit::new(resource.as_str(), hard.get(resource))).collect(),
            scopes: Vec::new(),
            order: Order::BestEffort,
            audit: false,
            require: Default::default(),
        });
        Ok(())
    }

    /// With the room that is reserved.
    pub fn used(&self, namespace: &Name) -> Usage {
        let sums = self.engine().usage(&quota_key(namespace)).into_iter().flat_map(|usage| &usage.total);
        LIMITED.into_iter().zip(sums.map(|sum| sum.committed)).collect()
    }

    /// Returns the refusal that the write would have met. It is stored all the same, as the recording goes on from it.
    pub fn play(&mut self, write: &Write) -> Result<Option<String>> {
        let Some(kind) = KINDS.into_iter().find(|kind| kind.kind == write.kind()) else { return Ok(None) };
        let id = decode::<Head>(&write.object.to_string()).map_err(Error::msg)?.metadata.id();
        self.advance_clock(write);
        let before = self.stored.remove(&id.uid);
        if write.removes() {
            self.world.remove(kind, &id);
            return self.settle().map(|()| None);
        }
        let (marks, gated) = before.as_ref().map(|it| (it.marks.clone(), it.gated)).unwrap_or_default();
        let mut stored = Stored { kind, object: write.object.clone(), marks, gated };
        // An update is asked about under the version that it was made from.
        stored.object["metadata"]["resourceVersion"] =
            before.as_ref().map_or_else(|| "0".into(), |before| before.object["metadata"]["resourceVersion"].clone());
        let answer = match (kind, &before) {
            (Kind::POD, None) if write.verb == Verb::Create => self.create_pod(write.by, &mut stored)?,
            (Kind::CLAIM, None) if write.verb == Verb::Create => self.create_claim(write.by, &mut stored)?,
            (Kind::CLAIM, Some(before)) => self.update_claim(before, &stored)?,
            (Kind::VMI, Some(before)) => self.update_vmi(before, &mut stored)?,
            _ => Answer::Admit,
        };
        self.stored.insert(id.uid, stored);
        self.store(id.uid, |_| ())?;
        self.settle()?;
        Ok(match answer {
            Answer::Admit | Answer::Gate => None,
            Answer::Exceeded(why) | Answer::Forbidden(why) => Some(why),
            Answer::Retry(cause) => Some(cause.to_string()),
        })
    }

    /// A launcher as KubeVirt would have it admitted, not yet stored.
    pub fn proven(&self, pod: &Value) -> Result<Pod> {
        let mut stored = Stored { kind: Kind::POD, object: pod.clone(), marks: BTreeMap::new(), gated: false };
        self.prove_pod(Author::VirtController, &mut stored)
    }

    /// A recording without times moves on with each object that is created.
    fn advance_clock(&mut self, write: &Write) {
        let created = text(&write.object, "/metadata/creationTimestamp").parse().unwrap_or(self.now);
        let timed = write.at.and_then(|at| {
            self.began.get_or_insert(created).checked_add(SignedDuration::try_from_secs_f64(at).ok()?).ok()
        });
        self.now = self.now.max(timed.unwrap_or(created));
        self.world.set_time(self.now);
    }

    fn store(&mut self, uid: Uid, change: impl FnOnce(&mut Stored)) -> Result<()> {
        let Some(stored) = self.stored.get_mut(&uid) else { return Ok(()) };
        change(stored);
        self.serial += 1;
        stored.object["metadata"]["resourceVersion"] = self.serial.to_string().into();
        self.world.apply(stored.kind, &stored.json()).map(drop).map_err(Error::msg)
    }

    fn prove_pod(&self, by: Author, stored: &mut Stored) -> Result<Pod> {
        let view: PodView = decode(&stored.json()).map_err(Error::msg)?;
        let is_trusted = |claimed_role: &ClaimedRole| match claimed_role {
            // Its Job, which would carry KubeVirt's proof, is not among the recorded kinds.
            claimed_role if claimed_role.is_recovery() => true,
            ClaimedRole::Worker(_) => by == Author::CdiController,
            _ => by == Author::VirtController,
        };
        let proof = view
            .claimed_role()
            .filter(is_trusted)
            .map(|claimed_role| view.prove(&claimed_role, &self.keys, view.metadata.created()));
        stored.marks.extend(proof.map(|proof| (annotation::PROOF, proof)));
        tollgate_api::view::pod::read(&stored.json(), &self.keys).map_err(Error::msg)
    }

    fn create_pod(&mut self, by: Author, stored: &mut Stored) -> Result<Answer> {
        let pod = self.prove_pod(by, stored)?;
        if let Some(omission) = self.engine().limits.omission(&pod) {
            return Ok(Answer::Forbidden(omission.to_string()));
        }
        stored.gated = stored.object["spec"]["nodeName"].is_null() && !pod.is_attachment();
        let object = if stored.gated { Object::Waiting(pod) } else { Object::Pod(pod) };
        Ok(self.ask(object, Call::Create { can_wait: false, generated_name: false }))
    }

    fn claim(&self, stored: &Stored) -> Result<ClaimView> {
        decode(&stored.json()).map_err(Error::msg)
    }

    fn create_claim(&mut self, by: Author, stored: &mut Stored) -> Result<Answer> {
        let view = self.claim(stored)?;
        let maker = |serves: &Serves| {
            if matches!(serves, Serves::State(_)) { Author::VirtController } else { Author::CdiController }
        };
        let proof = view
            .claimed_role()
            .filter(|serves| maker(serves) == by)
            .map(|serves| view.prove(&serves, &self.keys, view.metadata.created()));
        stored.marks.extend(proof.map(|proof| (annotation::PROOF, proof)));
        let claim = Box::new(self.claim(stored)?.facts(&self.keys));
        Ok(self.ask(Object::Claim(claim), Call::Create { can_wait: false, generated_name: false }))
    }

    fn update_claim(&mut self, before: &Stored, after: &Stored) -> Result<Answer> {
        let (old, new) = (self.claim(before)?.facts(&self.keys), self.claim(after)?.facts(&self.keys));
        let costs_more = new.scopes != old.scopes || !new.price().within(&old.price());
        Ok(if costs_more { self.ask(Object::Claim(Box::new(new)), Call::Update) } else { Answer::Admit })
    }

    fn update_vmi(&mut self, before: &Stored, after: &mut Stored) -> Result<Answer> {
        let read = |stored: &Stored| {
            let view: VmiView = decode(&stored.json()).map_err(Error::msg)?;
            anyhow::Ok(Growth { id: view.metadata.id(), vmi: view.facts(&self.keys).map_err(Error::msg)? })
        };
        let (old, new) = (read(before)?, read(after)?);
        let size = new.vmi.wanted(&Usage::default());
        if !new.vmi.has_grown(&old.vmi) {
            return Ok(Answer::Admit);
        }
        after.marks.insert(annotation::GROWN, self.keys.seal_grown(size, new.id.uid));
        let growth = Box::new(read(after)?);
        Ok(self.ask(Object::Vmi(growth), Call::Update))
    }

    /// Both webhook calls for one write.
    fn ask(&mut self, object: Object, second: Call) -> Answer {
        let mut request = Request { ticket: TicketKey([0, self.serial]), call: Call::Announce, dry_run: false, object };
        let mut call = |call| {
            request.call = call;
            self.store_journal();
            self.world.engine_mut().admit(&request).answer
        };
        let first = match call(Call::Announce) {
            Answer::Retry(RetryCause::Unseen) => call(Call::Insist),
            answer => answer,
        };
        if first == Answer::Admit { call(second) } else { first }
    }

    fn store_journal(&mut self) {
        let (revision, _) = self.world.engine_mut().draft_journal();
        self.world.engine_mut().report(Outcome::JournalStored(revision));
    }

    fn settle(&mut self) -> Result<()> {
        loop {
            let mut actions = self.world.engine_mut().step();
            self.store_journal();
            actions.extend(self.world.engine_mut().step());
            if actions.is_empty() {
                return Ok(());
            }
            for action in actions {
                match action {
                    Action::Ungate(ungate) => self.ungate(&ungate)?,
                    Action::MarkWaived(pod) => {
                        self.store(pod.uid, |it| drop(it.marks.insert(annotation::WAIVED, "true".into())))?
                    }
                    Action::CatchUp(wish) => self.world.engine_mut().report(Outcome::CaughtUp(wish)),
                    Action::Notice(notice) => self.notices.push(notice),
                    Action::Fence(_)
                    | Action::Rehearse(_)
                    | Action::ReadNamespace(_)
                    | Action::DeferGrowth(..)
                    | Action::UpdateStatus(_)
                    | Action::ReviewClaim(_)
                    | Action::Evict(_)
                    | Action::Spare(_)
                    | Action::StepAgain => {}
                }
            }
        }
    }

    fn ungate(&mut self, Ungating { pod, stamp, inherited, .. }: &Ungating) -> Result<()> {
        let stamp = stamp.map(|stamp| (annotation::GUEST, self.keys.seal_stamp(stamp, pod.uid)));
        let inherited = inherited
            .as_deref()
            .map(|inherited| (annotation::INHERITED, self.keys.seal_inherited(inherited.clone(), pod.uid)));
        self.store(pod.uid, |stored| {
            stored.gated = false;
            stored.marks.extend(stamp.into_iter().chain(inherited));
        })
    }
}
