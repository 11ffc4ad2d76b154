//! Finds the pods and claims that make up an object, or what it would cost if it has none.

use super::{ExplainError, Fetched, Member, Remark, State, prospect};
use crate::live::Sight;
use crate::report::usage::notable;
use crate::report::{Cost, ObjectKind, Reference, Wait};
use crate::world::World;
use serde_json::Value;
use std::collections::BTreeSet;
use tollgate_api::view::meta::{Head, Meta};
use tollgate_api::view::{cdi, decode};
use tollgate_core::engine::inspect::{ClaimBill, PodBill, Position};
use tollgate_core::ids::ObjectRef;
use tollgate_core::ledger::Charge;
use tollgate_core::quota::{Quota, QuotaKey};
use tollgate_core::{Name, Usage};
use tollgate_service::cluster::Kind;

pub(super) struct Subject<'a> {
    pub object: Reference,
    pub meta: Meta,
    pub json: &'a Value,
    pub related: &'a Value,
    pub pods: Vec<PodBill<'a>>,
    pub claims: Vec<ClaimBill<'a>>,
    /// What it would ask for next, if it has no pod or claim that shows that.
    pub prospect: Option<Charge>,
    /// How that was worked out, or why it could not be.
    pub caveat: Option<String>,
}

impl<'a> Subject<'a> {
    pub fn read(sight: &'a Sight, object: &Reference, fetched: &'a Fetched) -> Result<Self, ExplainError> {
        let (world, engine) = (&sight.world, sight.world.engine());
        let unreadable = |why| ExplainError::Unreadable(object.clone(), why);
        let needed =
            if matches!(object.kind, ObjectKind::Claim | ObjectKind::DataVolume) { Kind::CLAIM } else { Kind::POD };
        if sight.lacks(needed).is_some() {
            return Err(unreadable(format!("its price depends on {}, which cannot be listed", needed.plural)));
        }
        let json = &fetched.object.to_string();
        let meta = decode::<Head>(json).map_err(unreadable)?.metadata;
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
            (disks.contains(&claim.name) || serves(&bill.waiver)).then_some(bill)
        });
        let (mut pods, claims): (Vec<_>, Vec<_>) = (pods.collect(), claims.collect());
        pods.sort_by_key(|bill| (bill.position == Position::Charged, bill.charge.usage.is_empty()));
        if matches!(object.kind, ObjectKind::Pod | ObjectKind::Claim) && pods.is_empty() && claims.is_empty() {
            return Err(ExplainError::NotFound(object.clone()));
        }
        let (object, json, related) = (object.clone(), &fetched.object, &fetched.related);
        let mut subject = Self { object, meta, json, related, pods, claims, prospect: None, caveat: None };
        subject.look_ahead(world);
        Ok(subject)
    }

    fn look_ahead(&mut self, world: &World) {
        let spec = &self.json["spec"];
        let found = match self.object.kind {
            ObjectKind::DataVolume if self.claims.is_empty() => prospect::of_data_volume(world, spec),
            ObjectKind::Pod | ObjectKind::Claim | ObjectKind::DataVolume => return,
            _ if self.own_pods().next().is_some() || self.has_ended() => return,
            ObjectKind::Vm => prospect::of_vm(world, spec, self.related),
            ObjectKind::Vmi => prospect::of_vmi(world, spec.clone()),
            _ => prospect::of_template(&spec["template"]["spec"]),
        };
        match found {
            Ok((charge, caveat)) => (self.prospect, self.caveat) = (Some(charge), Some(caveat)),
            Err(why) => self.caveat = Some(format!("It cannot be priced yet: {why}.")),
        }
    }

    fn has_ended(&self) -> bool {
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
        self.pods
            .iter()
            .map(|bill| &bill.charge)
            .chain(self.claims.iter().map(|bill| &bill.charge))
            .chain(&self.prospect)
    }

    pub fn total(&self) -> Usage {
        self.charges().fold(Usage::default(), |sum, charge| sum.plus(&charge.usage))
    }

    pub fn is_counted_by(&self, quota: &Quota) -> bool {
        let takes = |charge: &Charge| quota.limits.iter().any(|limit| !charge.usage.get(&limit.resource).is_zero());
        self.charges().any(|charge| quota.applies_to(&charge.traits) && takes(charge))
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

    pub fn verdict(&self, waiting: &[Wait], binding: Option<&QuotaKey>) -> (State, String) {
        let is_disk = matches!(self.object.kind, ObjectKind::Claim | ObjectKind::DataVolume);
        let room = binding.map(|key| format!(" for room in {}", Reference::from(key))).unwrap_or_default();
        let (all, gated) = (self.pods.len(), waiting.len());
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
            (false, 1..) => (State::Admitted, "It has been admitted: no quota holds it.".into()),
            _ => {
                let (what, fate) = if is_disk { ("claim", "be refused") } else { ("pod", "wait") };
                let outlook = match (&self.prospect, binding) {
                    (None, _) => String::new(),
                    (Some(_), None) => " One would fit now.".into(),
                    (Some(_), Some(key)) => format!(" One would {fate}: it does not fit {}.", Reference::from(key)),
                };
                (State::Idle, format!("It has no {what}.{outlook}"))
            }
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
            remarks.extend(events.filter(|event| kind != ObjectKind::Pod || !event.tells_of_wait()).map(|event| {
                Remark {
                    object: Reference::of(kind, &id),
                    reason: event.reason.clone(),
                    message: event.message.clone(),
                }
            }));
        }
        // A refused create leaves no object, only a word from the controller that tried.
        let conditions = self.json["status"]["conditions"].as_array().into_iter().flatten();
        remarks.extend(conditions.filter_map(|condition| {
            let message = condition["message"].as_str().filter(|message| message.contains("exceeded quota"))?;
            let reason = condition["reason"].as_str().unwrap_or_default().into();
            Some(Remark { object: self.object.clone(), reason, message: message.into() })
        }));
        remarks
    }
}
