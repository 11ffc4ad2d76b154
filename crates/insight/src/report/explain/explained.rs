//! Finds the pods and claims that make up an object, or what it would cost if it has none.

use super::outlook::{Obstacle, holds_pods};
use super::prospect::Prospect;
use super::{ExplainError, Fetched, Member, Remark, State};
use crate::live::Snapshot;
use crate::report::usage::notable;
use crate::report::{Cost, ObjectKind, Reference, Wait};
use crate::world::World;
use serde_json::Value;
use std::collections::BTreeSet;
use tollgate_api::kind::Kind;
use tollgate_api::view::meta::{Head, Meta};
use tollgate_api::view::{cdi, decode};
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::ledger::Charge;
use tollgate_core::limits::quota::Quota;
use tollgate_core::view::{ClaimBill, PodBill, Position};
use tollgate_core::{Name, Usage};

pub(super) struct Explained<'a> {
    pub object: Reference,
    pub meta: Meta,
    pub json: &'a Value,
    pub fetched: &'a Fetched,
    pub pods: Vec<PodBill<'a>>,
    pub claims: Vec<ClaimBill<'a>>,
    pub prospect: Prospect,
}

impl<'a> Explained<'a> {
    /// Its prospect is left empty.
    pub fn read(snapshot: &'a Snapshot, object: &Reference, fetched: &'a Fetched) -> Result<Self, ExplainError> {
        let (world, engine) = (&snapshot.world, snapshot.world.engine());
        let unreadable = |why| ExplainError::Unreadable(object.clone(), why);
        let needed =
            if matches!(object.kind, ObjectKind::Claim | ObjectKind::DataVolume) { Kind::CLAIM } else { Kind::POD };
        if snapshot.lacks(needed).is_some() {
            return Err(unreadable(format!("its price depends on {}, which cannot be listed", needed.plural)));
        }
        let json = &fetched.object.to_string();
        let meta = decode::<Head>(json).map_err(|why| unreadable(why.to_string()))?.metadata;
        let disks: BTreeSet<Name> = match object.kind {
            ObjectKind::Claim | ObjectKind::DataVolume => [object.name.clone()].into(),
            ObjectKind::Vm | ObjectKind::Vmi => {
                let machine = cdi::machine(&meta, json, object.kind == ObjectKind::Vmi).ok().flatten();
                machine.map(|machine| machine.claims).unwrap_or_default()
            }
            _ => BTreeSet::new(),
        };
        let is_machine = |kind| matches!(kind, ObjectKind::Vm | ObjectKind::Vmi);
        let is_own = |owner: Reference| match owner.kind {
            ObjectKind::Claim | ObjectKind::DataVolume => {
                object.kind != ObjectKind::Claim && disks.contains(&owner.name)
            }
            kind => owner.name == object.name && (kind == object.kind || (is_machine(kind) && is_machine(object.kind))),
        };
        let serves = |waiver: &Option<Result<(Name, Name), _>>| {
            object.kind != ObjectKind::Claim
                && matches!(waiver, Some(Ok((namespace, disk))) if *namespace == object.namespace && disks.contains(disk))
        };
        let within = |kind| world.objects_in(&meta.namespace, kind);
        let pods = within(ObjectKind::Pod).filter_map(|(pod, uid)| {
            let belongs = object.kind != ObjectKind::Pod && world.workload(uid).is_some_and(is_own);
            let bill = engine.pod_bill(uid)?;
            (pod == object || (bill.position != Position::Over && (belongs || serves(&bill.waiver)))).then_some(bill)
        });
        let claims = within(ObjectKind::Claim).filter_map(|(claim, uid)| {
            let bill = engine.claim_bill(uid)?;
            let is_state = is_machine(object.kind) && bill.claim.state_for.as_ref() == Some(&object.name);
            (disks.contains(&claim.name) || is_state || serves(&bill.waiver)).then_some(bill)
        });
        let (mut pods, claims): (Vec<_>, Vec<_>) = (pods.collect(), claims.collect());
        pods.sort_by_key(|bill| (bill.position == Position::Charged, bill.charge.usage.is_empty()));
        if matches!(object.kind, ObjectKind::Pod | ObjectKind::Claim) && pods.is_empty() && claims.is_empty() {
            return Err(ExplainError::NotFound(object.clone()));
        }
        let (object, json) = (object.clone(), &fetched.object);
        Ok(Self { object, meta, json, fetched, pods, claims, prospect: Prospect::default() })
    }

    pub fn has_ended(&self) -> bool {
        let status = &self.json["status"];
        let is_final = |condition: &Value| {
            matches!(condition["type"].as_str(), Some("Complete" | "Failed")) && condition["status"] == "True"
        };
        match self.object.kind {
            ObjectKind::Job => status["conditions"].as_array().is_some_and(|all| all.iter().any(is_final)),
            ObjectKind::Vmi => matches!(status["phase"].as_str(), Some("Succeeded" | "Failed")),
            ObjectKind::Pod => self.pods.iter().all(|bill| bill.position == Position::Over),
            _ => false,
        }
    }

    /// Its pods, but for those that only fill its disks.
    pub fn own_pods(&self) -> impl Iterator<Item = &PodBill<'a>> {
        self.pods.iter().filter(|bill| self.object.kind == ObjectKind::Pod || bill.pod.worker().is_none())
    }

    fn charges(&self) -> impl Iterator<Item = &Charge> {
        self.pods.iter().map(|bill| &bill.charge).chain(self.claims.iter().map(|bill| &bill.charge))
    }

    /// For an idle object, what it will cost once it has started.
    pub fn total(&self) -> Usage {
        let is_idle = self.own_pods().next().is_none();
        let all = self.charges().chain(self.prospect.charges().filter(|_| is_idle));
        all.fold(Usage::default(), |sum, charge| sum.plus(&charge.usage))
    }

    pub fn is_counted_by(&self, quota: &Quota) -> bool {
        self.charges().chain(self.prospect.charges()).any(|charge| quota.counts(charge))
    }

    pub fn members(&self, world: &World) -> Vec<Member> {
        let member = |kind, id: &ObjectRef, state, charge: &Charge| Member {
            object: Reference::of(kind, id),
            state,
            price: Cost::list(&notable(world, &id.namespace, &charge.usage)),
        };
        let pods =
            self.pods.iter().map(|bill| member(ObjectKind::Pod, &bill.pod.id, bill.position.into(), &bill.charge));
        let claims = self.claims.iter().map(|bill| {
            let state = if bill.claim.deleting.is_some() { State::Terminating } else { State::Admitted };
            member(ObjectKind::Claim, &bill.claim.id, state, &bill.charge)
        });
        pods.chain(claims).collect()
    }

    pub fn verdict(&self, world: &World, waiting: &[Wait], obstacle: Option<&Obstacle>) -> (State, String) {
        let is_disk = matches!(self.object.kind, ObjectKind::Claim | ObjectKind::DataVolume);
        let room = waiting
            .first()
            .and_then(|wait| wait.quota.as_ref())
            .map(|quota| format!(" for room in {quota}"))
            .unwrap_or_default();
        let first = waiting.first().and_then(|wait| self.pods.iter().find(|bill| bill.pod.id.name == wait.pod.name));
        let gates = first.map(|bill| &bill.pod.other_gates).filter(|gates| !gates.is_empty());
        let room = gates.map_or(room, |gates| format!(" for another scheduling gate: {}", gates.join(", ")));
        let (all, gated) = (self.pods.len(), waiting.len());
        let outlook = |next: &str| match obstacle {
            Some(obstacle) => format!(" {}", obstacle.tell(next, is_disk)),
            None if self.prospect.incomplete => String::new(),
            None if is_disk || holds_pods(world, &self.object.namespace) => format!(" {next} would fit now."),
            None => format!(" {next} would not be held, since enforcement is off in its namespace."),
        };
        match (is_disk, self.own_pods().count()) {
            _ if gated > 0 && self.object.kind == ObjectKind::Pod => (State::Waiting, format!("It waits{room}.")),
            _ if gated > 0 && all == 1 => (State::Waiting, format!("Its pod waits{room}.")),
            _ if gated == 1 => (State::Waiting, format!("1 of its {all} pods waits{room}.")),
            _ if gated > 0 => (State::Waiting, format!("{gated} of its {all} pods wait{room}.")),
            _ if self.has_ended() => (State::Ended, "It has ended, and no pod of it is counted.".into()),
            (true, _)
                if self
                    .claims
                    .iter()
                    .any(|bill| bill.claim.id.name == self.object.name && bill.claim.deleting.is_some()) =>
            {
                (State::Terminating, "It is being deleted, and is counted until it has gone.".into())
            }
            (true, _) if !self.claims.is_empty() => (State::Admitted, "It has been admitted.".into()),
            (true, _) => (State::Idle, format!("It has no claim.{}", outlook("One"))),
            (false, 0) => (State::Idle, format!("It has no pod.{}", outlook("One"))),
            (false, _)
                if let Some(pod) = self.own_pods().map(|bill| bill.pod).find(|pod| !pod.other_gates.is_empty()) =>
            {
                let (name, gates) = (&pod.id.name, pod.other_gates.join(", "));
                (
                    State::Admitted,
                    format!("No quota holds it, but pod/{name} waits for another scheduling gate: {gates}."),
                )
            }
            (false, existing) => match self.prospect.wanted {
                None => (State::Admitted, "It has been admitted: no quota holds it.".into()),
                Some(wanted) => {
                    let state = if obstacle.is_some() { State::Waiting } else { State::Admitted };
                    (state, format!("It has {existing} of the {wanted} pods that it asks for.{}", outlook("Another")))
                }
            },
        }
    }

    /// Why a pod waits is left out, since that is told with the wait.
    pub fn remarks(&self, world: &World) -> Vec<Remark> {
        let own = (!matches!(self.object.kind, ObjectKind::Pod | ObjectKind::Claim))
            .then(|| (self.object.kind, self.meta.id()));
        let pods = self.pods.iter().map(|bill| (ObjectKind::Pod, bill.pod.id.clone()));
        let claims = self.claims.iter().map(|bill| (ObjectKind::Claim, bill.claim.id.clone()));
        let mut remarks = Vec::new();
        for (kind, id) in own.into_iter().chain(pods).chain(claims) {
            let events = world.published().events(&id).into_iter();
            remarks.extend(
                events
                    .filter(
                        |event| {
                            !if kind == ObjectKind::Pod { event.tells_of_wait() } else { event.tells_of_a_pods_wait() }
                        },
                    )
                    .map(|event| Remark {
                        object: Reference::of(kind, &id),
                        reason: event.reason.clone(),
                        message: event.message.clone(),
                    }),
            );
        }
        // A refused create leaves no object, only a word from the controller that tried.
        let conditions = self.json["status"]["conditions"].as_array().into_iter().flatten();
        remarks.extend(conditions.filter_map(|condition| {
            let message = condition["message"].as_str().filter(|message| message.contains(" quota: "))?;
            let reason = condition["reason"].as_str().unwrap_or_default().into();
            Some(Remark { object: self.object.clone(), reason, message: message.into() })
        }));
        remarks
    }
}
