//! Takes one pod or claim past every pricer, and makes its demands.

use super::calculators::Calculations;
use super::devices::Devices;
use super::outbox::{Dependent, News, Outbox};
use super::pods::{Pods, Record};
use super::prices::{Context, Prices};
use super::vm::index::Vms;
use super::vm::launchers::Quote;
use super::waivers::Waivers;
use crate::limits::ledger::{Account, Charge, Payer};
use crate::object::pod::{Gate, Life, Pod};
use crate::object::vm::Guest;
use crate::reason::{Reason, Verdict};
use crate::schedule::demand::{Demand, Rank, Want, Workload};
use crate::volumes::fact::Fact;
use crate::workloads::member::{Move, Stage};
use crate::{Uid, Usage};
use std::collections::BTreeSet;
use std::time::Duration;

/// A minute, and the second that a creation time is rounded down by.
const QUOTA_WITHIN: Duration = Duration::from_secs(61);

/// The pricers, lent out for one pricing.
pub(super) struct Pass<'a> {
    pub pods: &'a mut Pods,
    pub vms: &'a mut Vms,
    pub waivers: &'a mut Waivers,
    pub calculations: &'a mut Calculations,
    pub devices: &'a mut Devices,
    pub out: &'a mut Outbox,
    pub context: Context<'a>,
}

impl Pass<'_> {
    fn read(&self) -> Prices<'_> {
        Prices {
            context: self.context,
            pods: self.pods,
            vms: self.vms,
            waivers: self.waivers,
            calculations: self.calculations,
            devices: self.devices,
        }
    }

    /// A launcher is priced together with the others of its VM.
    pub fn reprice(&mut self, dependent: Dependent) {
        let uid = match dependent {
            Dependent::Pod(uid) => uid,
            Dependent::Claim(uid) => return self.reprice_claim(uid),
            Dependent::Reservation(_) => return,
        };
        let (Some(Record { pod, vm, .. }), pricer) = (self.pods.record(uid), self.read().own()) else { return };
        let Some((vmi, entry)) = vm.and_then(|vmi| Some((vmi, self.vms.entry(&pod.id.namespace, vmi)?))) else {
            return self.conclude(uid, pricer.alone(pod), None);
        };
        let quotes = pricer.quotes(entry);
        if quotes.iter().any(|quote| quote.verdict == Verdict::Held(Reason::VmiUnseen)) {
            self.vms.await_vmi((pod.id.namespace.clone(), vmi), self.context.now.steady);
        }
        for Quote { pod, verdict, guest, inherited } in quotes {
            let is_waiting = self.pods.is_waiting(pod);
            if let Some(record) = self.pods.record_mut(pod).filter(|_| is_waiting) {
                record.pod.inherit(inherited);
            }
            self.conclude(pod, verdict, guest);
        }
    }

    fn reprice_claim(&mut self, uid: Uid) {
        let (Some(claim), prices) = (self.context.volumes.claim(uid), self.read()) else { return };
        let reader = prices.reader();
        let candidate = prices.helper(&reader, claim);
        let facts = if candidate.is_some() { reader.into_facts() } else { BTreeSet::new() };
        let (advance, out) = (candidate.as_ref().and_then(|it| it.advance(uid, self.context.volumes)), &mut *self.out);
        out.depends(Dependent::Claim(uid), facts);
        self.waivers.book_advance(uid, advance, out);
        let free = self.waivers.set(Dependent::Claim(uid), candidate, out);
        let (namespace, account) = (&claim.id.namespace, Account::Claim(claim.id.name.clone()));
        let charge = |usage| Charge { scopes: claim.scopes.clone(), usage };
        let paid = if free { Usage::default() } else { claim.price() };
        out.book(namespace, account.clone(), Payer::Object(uid), Some(charge(paid)));
        out.book(namespace, account, Payer::Waived(uid), free.then(|| charge(claim.price())));
    }

    /// Amends a verdict by the pod's claims: a worker may be free, and a pod whose volumes cannot work is held.
    fn consider_volumes(&mut self, uid: Uid, verdict: Verdict) -> Verdict {
        let Some(pod) = self.pods.get(uid).filter(|pod| pod.volumes.is_some()) else { return verdict };
        let prices = self.read();
        let (reader, over, admitted) =
            (prices.reader(), pod.is_over(self.context.now.wall), self.pods.is_admitted(pod));
        let candidate = if over { None } else { prices.worker(&reader, pod) };
        let checked = !over && !admitted && !prices.own().is_migration_target(pod);
        let faults = if checked { reader.faults(pod) } else { Vec::new() };
        let attaches = !over && prices.own().is_free_attachment(pod);
        let facts = if checked || candidate.is_some() { reader.into_facts() } else { BTreeSet::new() };
        self.out.depends(Dependent::Pod(uid), facts);
        let free = self.waivers.set(Dependent::Pod(uid), candidate, &mut *self.out) || attaches;
        let waived = (free && admitted).then(|| Charge { scopes: pod.scopes.clone(), usage: pod.plain.clone() });
        self.out.book(&pod.id.namespace, Account::Pod(pod.id.name.clone()), Payer::Waived(uid), waived);
        match faults.into_iter().find(|fault| fault.holds(self.context.volumes.policy.host_path)) {
            Some(fault) => Verdict::Held(Reason::Volume(fault)),
            None if free && matches!(verdict, Verdict::Priced(_)) => Verdict::Priced(Usage::default()),
            None => verdict,
        }
    }

    /// A restore may bring the pods that waited before it brings their quota.
    fn consider_restore(&mut self, uid: Uid, verdict: Verdict) -> Verdict {
        let Some(pod) = self.pods.get(uid).filter(|pod| pod.brought_gate && !self.pods.is_admitted(pod)) else {
            return verdict;
        };
        let Context { now, limits, .. } = self.context;
        let left = (pod.created + QUOTA_WITHIN).since(now.wall);
        if left.is_zero() || limits.quotas_over(&pod.id.namespace).next().is_some() {
            return verdict;
        }
        self.out.reprice_at(now.steady + left, uid);
        Verdict::Held(Reason::AwaitingQuota)
    }

    /// Takes a pod's own verdict past the other pricers, and makes its demands.
    pub fn conclude(&mut self, uid: Uid, verdict: Verdict, guest: Option<Guest>) {
        let verdict = self.consider_volumes(uid, verdict);
        let verdict = self.consider_restore(uid, verdict);
        let (Some(pod), prices) = (self.pods.get(uid), self.read()) else { return };
        let (id, limits) = (&pod.id, self.context.limits);
        let (over, admitted) = (pod.is_over(self.context.now.wall), self.pods.is_admitted(pod));
        let (usage, held) = match prices.calculated().amend(pod, verdict) {
            Verdict::Priced(usage) if admitted => (usage, None),
            Verdict::Priced(usage) => (usage, self.devices.wait(pod, limits).map(Reason::Devices)),
            Verdict::Held(reason) => (pod.plain.clone(), Some(reason)),
        };
        let (usage, held) = (limits.device_names().under_each(&usage), held.map(Box::new));
        let (charged, charge) = (admitted && !over, |usage| Charge { scopes: pod.scopes.clone(), usage });
        // A pod that costs nothing still holds its name.
        let paid = charge(if charged { usage.clone() } else { Usage::default() });
        let is_counted =
            limits.counts_pods(&id.namespace) && !prices.only_serves(pod, self.waivers.get(Dependent::Pod(uid)));
        // A migration does not wait for a group either.
        let grouped =
            pod.membership.is_some() && limits.holds_pods(&id.namespace) && !prices.own().is_migration_target(pod);
        let (count_account, out) = (is_counted.then(|| prices.own().count_account(pod)), &mut *self.out);
        let booked = if is_counted && pod.launcher().is_none() { paid.counted() } else { paid.clone() };
        out.book(&id.namespace, Account::Pod(id.name.clone()), Payer::Object(uid), Some(booked));
        count_launcher(pod, count_account, out);
        let devices = self.devices.settle(pod, (!over).then_some(charged), limits, out);
        if pod.gate != Gate::Open {
            let shared = self.devices.unpaid(pod, limits);
            let usage = shared.iter().fold(usage, |sum, (_, more)| sum.plus(more));
            let is_leaving = pod.life != Life::Active || limits.is_terminating(&id.namespace);
            let awaits_others = pod.gate == Gate::OursAndOthers && limits.is_gated(&id.namespace);
            let want = match &held {
                _ if admitted || is_leaving || awaits_others => Want::Nothing,
                Some(_) => Want::Held,
                None => Want::Room(charge(usage)),
            };
            let rank = Rank::of(pod, limits.queueing());
            out.demands.push(Demand::Wait(Workload { id: id.clone(), rank, want, grouped, shared }));
        }
        let (stage, was) = (Stage::of(pod, charged), self.pods.record(uid).map(|record| record.stage));
        let latest = || if charged { paid.clone() } else { self.context.last_paid(pod) }.plus(&devices);
        out.moves.extend(Move::of(pod, was.unwrap_or_default(), Some(stage), latest, self.context.now.wall));
        out.news.push(News::Priced(id.clone(), Some(paid)));
        self.calculations.pod_priced(id, (!over).then_some(charged), out);
        let Some(record) = self.pods.record_mut(uid) else { return };
        if std::mem::replace(&mut record.charged, charged) != charged {
            use_changed(&record.pod, out);
        }
        (record.stage, record.held, record.guest) = (stage, held, guest.filter(|_| !charged).map(Box::new));
        self.devices.follow_users(self.pods, limits, out);
    }
}

/// A pod with claims has come, gone, started or ended.
pub(super) fn use_changed(pod: &Pod, out: &mut Outbox) {
    for key in pod.claim_keys() {
        out.touch(Fact::Users(key));
        out.touch(Fact::Object(pod.id.uid));
    }
}

/// Books a launcher under `count/pods` in this account, and in no other.
pub(super) fn count_launcher(pod: &Pod, account: Option<Account>, out: &mut Outbox) {
    let Some(launcher) = pod.launcher() else { return };
    for possible in [Account::Vm(launcher.vmi), Account::Vm(pod.id.uid)] {
        let count = (Some(&possible) == account.as_ref())
            .then(|| Charge { scopes: pod.scopes.clone(), ..Charge::default() }.counted());
        out.book(&pod.id.namespace, possible, Payer::Object(pod.id.uid), count);
    }
}
