//! What things cost. The pricers turn events into demands for the scheduler.
//!
//! Each pricer has its own state: `vm` for VMs, `waivers` for CDI's workers and helper claims, `calculators` for the
//! sidecars, and `devices` for ResourceClaims. All may read the limits, and none may change them. [`Pricing`] tells them what has happened, and passes each
//! pod through them in that order.

pub mod calculators;
mod demands;
pub mod devices;
pub(crate) mod offer;
pub(crate) mod outbox;
pub mod passage;
pub mod plain;
pub(crate) mod pods;
pub(crate) mod prices;
pub mod vm;
pub(crate) mod waivers;

use crate::action::Ungating;
use crate::ids::{ObjectRef, ReservationId};
use crate::limits::ledger::{Account, Charge, Payer};
use crate::limits::{Limits, LimitsEffects};
use crate::object::claim::Claim;
use crate::object::counted::Counted;
use crate::object::pod::{Calculation, Gate, Life, Pod};
use crate::reason::Verdict;
use crate::schedule::demand::{Decided, Demand};
use crate::volumes::fact::Fact;
use crate::workloads::member::{Member, Move, Stage};
use crate::{Name, Now, Resource, Time, Uid, Usage};
use calculators::{Calculations, Calculators, Clearance};
use demands::{Pass, count_launcher, use_changed};
use devices::{Devices, DevicesChange};
use outbox::{Dependent, News, Outbox};
use pods::{Pods, Release};
use prices::{Context, Prices};
use std::collections::{BTreeSet, HashSet};
use std::time::Duration;
use vm::index::{Vms, VmsChange};
use waivers::{Candidate, Waivers};

/// For the clock to be past a deleted pod's deadline when that pod is priced again.
const MARGIN: Duration = Duration::from_millis(50);

#[derive(Clone, Debug, Default)]
pub(crate) struct Pricing {
    pods: Pods,
    vms: Vms,
    waivers: Waivers,
    calculations: Calculations,
    devices: Devices,
    /// The namespaces in which pods are booked under `count/pods`.
    counted: HashSet<Name>,
    pub out: Outbox,
}

impl Pricing {
    pub fn read<'a>(&'a self, context: Context<'a>) -> Prices<'a> {
        let Self { pods, vms, waivers, calculations, devices, .. } = self;
        Prices { context, pods, vms, waivers, calculations, devices }
    }

    pub fn pods(&self) -> &Pods {
        &self.pods
    }

    pub fn devices(&self) -> &Devices {
        &self.devices
    }

    /// The write that releases a pod.
    pub fn ungating(&self, pod: ObjectRef) -> Ungating {
        Ungating { devices: self.devices.agreed(pod.uid), ..self.pods.ungating(pod) }
    }

    fn pass<'a>(&'a mut self, context: Context<'a>) -> Pass<'a> {
        let Self { pods, vms, waivers, calculations, devices, out, .. } = self;
        Pass { pods, vms, waivers, calculations, devices, out, context }
    }

    pub fn reprice(&mut self, dependent: Dependent, context: Context<'_>) {
        self.pass(context).reprice(dependent);
    }

    /// `reserved` is the most that a webhook reserved for the write that made this version.
    pub fn set_pod(&mut self, pod: Pod, reserved: Option<Usage>, context: Context<'_>) {
        let (uid, now) = (pod.id.uid, context.now);
        let Some((before, record)) = self.pods.set(pod, now.wall).zip(self.pods.record(uid)) else { return };
        let pod = &record.pod;
        if let Life::Leaving(deadline) = pod.life
            && pod.life != before.life
        {
            self.out.reprice_at(now.steady + deadline.since(now.wall) + MARGIN, uid);
        }
        if pod.gate == Gate::Open && before.gate != Gate::Open {
            self.out.demands.push(Demand::Leave(uid));
        }
        if self.calculations.are_in_use() {
            let reserved = reserved.and_then(|usage| self.read(context).calculated().admitted_price(pod, usage));
            self.calculations.pod_shown(pod, &before, reserved, now, &mut self.out);
        }
        if (&pod.volumes, pod.gate, pod.life) != (&before.volumes, before.gate, before.life) {
            use_changed(pod, &mut self.out);
        }
        if pod.unschedulable != before.unschedulable {
            self.out.news.push(News::Unschedulable(pod.id.namespace.clone()));
        }
        let joined = self.vms.join(record, &self.pods, now.wall, &mut self.out);
        if let Some(record) = self.pods.record_mut(uid) {
            record.vm = record.vm.or(joined);
            let former = Member::of(&before);
            if former != Member::of(&record.pod) {
                let stage = std::mem::replace(&mut record.stage, Stage::Absent);
                self.out.moves.extend(former.map(|former| Move::away(former, stage)));
            }
        }
        self.reprice(Dependent::Pod(uid), context);
    }

    pub fn remove_pod(&mut self, uid: Uid, context: Context<'_>) -> Option<Pod> {
        let (record, out) = (self.pods.remove(uid)?, &mut self.out);
        let pod = &record.pod;
        out.demands.push(Demand::Leave(uid));
        let devices = self.devices.settle(pod, None, context.limits, out);
        self.devices.follow_users(&self.pods, context.limits, out);
        out.moves.extend(Move::of(pod, record.stage, None, || context.last_paid(pod).plus(&devices), context.now.wall));
        for payer in [Payer::Object(uid), Payer::Waived(uid)] {
            out.book(&pod.id.namespace, Account::Pod(pod.id.name.clone()), payer, None);
        }
        count_launcher(pod, None, out);
        self.calculations.pod_priced(&pod.id, None, out);
        self.vms.leave(&record, out);
        if pod.volumes.is_some() {
            out.depends(Dependent::Pod(uid), BTreeSet::new());
            self.waivers.set(Dependent::Pod(uid), None, out);
            use_changed(pod, out);
        }
        out.news.push(News::Priced(pod.id.clone(), None));
        Some(record.pod)
    }

    pub fn remove_claim(&mut self, ObjectRef { namespace, name, uid, .. }: &ObjectRef) {
        for payer in [Payer::Object(*uid), Payer::Waived(*uid)] {
            self.out.book(namespace, Account::Claim(name.clone()), payer, None);
        }
        self.waivers.book_advance(*uid, None, &mut self.out);
        self.out.depends(Dependent::Claim(*uid), BTreeSet::new());
        self.waivers.set(Dependent::Claim(*uid), None, &mut self.out);
    }

    /// A deleted claim that is being made anew keeps its room, so a rescue needs none.
    pub fn set_rescue(&mut self, claim: &Claim, under_way: bool) {
        let charge = Charge { scopes: claim.scopes.clone(), usage: claim.price() };
        let advance = (claim.id.namespace.clone(), Account::Claim(claim.id.name.clone()), charge);
        self.waivers.book_advance(claim.id.uid, under_way.then_some(advance), &mut self.out);
    }

    pub fn change_vms(&mut self, change: VmsChange, now: Time) {
        self.vms.apply(change, now, &mut self.out);
    }

    pub fn change_devices(&mut self, change: DevicesChange, limits: &Limits) {
        self.devices.apply(change, &self.pods, limits, &mut self.out);
    }

    pub fn count(&mut self, object: &Counted, exists: bool) {
        let (id, charge) = (&object.id, exists.then(|| object.charge()));
        self.out.book(&id.namespace, object.account(), Payer::Object(id.uid), charge);
    }

    pub fn give_up_on_vmi(&mut self, namespace: Name, vmi: Uid) {
        self.vms.give_up_on((namespace, vmi), &mut self.out);
    }

    pub fn set_calculators(&mut self, calculators: Calculators, now: Now) {
        self.calculations.set(calculators, &self.pods, now, &mut self.out);
    }

    pub fn next_to_calculate(&mut self, context: Context<'_>) -> Option<ObjectRef> {
        self.calculations.next(&self.pods, context.limits, context.now.steady)
    }

    pub fn calculated(&mut self, asked: &ObjectRef, answer: Calculation, spending: bool, now: Time) {
        self.calculations.answer(asked, answer, &self.pods, spending, now, &mut self.out);
    }

    pub fn limits_changed(&mut self, effects: &LimitsEffects, limits: &Limits) {
        for name in &effects.namespaces {
            let counts = limits.counts_pods(name);
            if if counts { self.counted.insert(name.clone()) } else { self.counted.remove(name) } {
                limits.ledger().objects_in(name).for_each(|(uid, _)| self.out.reprice(uid));
            }
        }
        effects.natives.iter().for_each(|name| self.out.touch(Fact::NativeQuotas(name.clone())));
        if effects.devices {
            let has_devices = |pod: &&Pod| pod.devices.is_some() || pod.plain.iter().any(|(it, _)| it.is_device());
            self.pods.all().filter(has_devices).for_each(|pod| self.out.reprice(pod.id.uid));
            self.devices.book_all_claims(&self.pods, limits, &mut self.out);
        }
        if effects.mode {
            self.vms.reprice_all(&mut self.out);
            self.pods.all().filter(|pod| pod.role.is_some()).for_each(|pod| self.out.reprice(pod.id.uid));
            self.out.touch(Fact::Rules);
        }
    }

    /// Takes in what the scheduler has admitted or withdrawn.
    pub fn learn(&mut self, decided: Decided) {
        let (uid, release) = match decided {
            Decided::Admitted(uid) if self.pods.is_waiting(uid) => (uid, Some(Release::UnderWay)),
            Decided::Returned(uid) => (uid, Some(Release::NotBegun)),
            Decided::Admitted(uid) | Decided::Reconsider(uid) => (uid, None),
            Decided::Withdrawn(id) => return self.waivers.withdraw(id, &mut self.out),
        };
        release.into_iter().for_each(|release| self.pods.set_release(uid, release));
        self.out.reprice(uid);
    }

    /// A webhook has reserved room for something that is free.
    pub fn reserved(&mut self, id: ReservationId, object: Uid, candidate: Candidate) {
        self.waivers.reserve(id, object, candidate, &mut self.out);
    }

    pub fn inherited(&mut self, id: ReservationId, namespace: &Name, charge: &Charge) {
        if !charge.usage.get(&Resource::WAIVER).is_zero() {
            self.waivers.inherit(id, namespace.clone());
        }
    }

    /// Asked of the pod whose turn it is. One that must be held leaves the line.
    pub fn clear(&mut self, uid: Uid, context: Context<'_>) -> Clearance {
        let Some(pod) = self.pods.get(uid) else { return Clearance::Go };
        let clearance = self.calculations.clear(pod, &self.pods, context.limits, context.now.steady);
        match &clearance {
            Clearance::Go => {}
            Clearance::Confirm => self.pods.set_release(uid, Release::Confirming),
            Clearance::Hold(reason) => self.pass(context).conclude(uid, Verdict::Held(reason.clone()), None),
        }
        clearance
    }

    pub fn run_timers(&mut self, now: Time) {
        self.out.run_timers(now);
        self.vms.run_timers(now, &mut self.out);
        self.calculations.run_timers(&self.pods, now, &mut self.out);
    }

    pub fn end_step(&mut self) {
        self.calculations.end_step();
    }
}
