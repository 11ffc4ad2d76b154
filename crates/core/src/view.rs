//! Questions about what the engine holds, for statuses, metrics and `explain`. None changes anything.

use crate::Amount;
use crate::admission::ticket::Tickets;
use crate::limits::Limits;
use crate::limits::grants::Grant;
use crate::limits::ledger::Sum;
use crate::limits::ledger::{Account, Charge, Ledger, QuotaId, QuotaUsage};
use crate::limits::quota::Limit;
use crate::limits::quota::{Quota, QuotaKey};
use crate::object::claim::{Claim, Key};
use crate::object::pod::{Gate, Life, Pod, Role};
use crate::object::vm::Guest;
use crate::policy::audit;
use crate::policy::audit::{Audits, Excess};
use crate::policy::bounds::{Bounds, Unbounded};
use crate::policy::conditions::Inspection;
use crate::policy::counting::{Counting, Setup};
use crate::price::passage::Passage;
use crate::price::prices::Prices;
use crate::price::waivers::Candidate;
use crate::reason::{DeviceWait, Reason, Verdict};
use crate::reclaim::{Reclaims, describe_loans};
use crate::schedule::Scheduler;
use crate::schedule::demand::Rank;
use crate::schedule::waiting::Place;
use crate::volumes::chain::Unearned;
use crate::volumes::checks::Fault;
use crate::volumes::index::Volumes;
use crate::volumes::reader::Reader;
use crate::workloads::{Keep, Workloads};
use crate::{Name, Now, Resource, Time, Uid, Usage};
use std::collections::BTreeMap;
use std::time::Duration;

/// Where a pod stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// It is past the gate, and pays.
    Charged,
    /// It waits for room, or is about to be released.
    Waiting,
    /// It waits for something other than room.
    Held,
    /// It is not considered until its other scheduling gates have gone.
    OtherGates,
    /// It has ended, or will never start. It costs nothing.
    Over,
}

/// The disk that a worker or helper claim is free for, or why it pays.
pub type Waiver = Result<Key, Unearned>;

/// What a pod pays, or would pay if it were released, and what that rests on.
#[derive(Clone, Debug)]
pub struct PodBill<'a> {
    pub pod: &'a Pod,
    pub position: Position,
    pub charge: Charge,
    /// The VMI of the VM that it is priced with.
    pub vmi: Option<Uid>,
    /// For a launcher, the size that it was priced or released at.
    pub guest: Option<Guest>,
    /// For a worker.
    pub waiver: Option<Waiver>,
}

#[derive(Clone, Debug)]
pub struct ClaimBill<'a> {
    pub claim: &'a Claim,
    pub charge: Charge,
    /// For a helper claim.
    pub waiver: Option<Waiver>,
}

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub now: Now,
    pub limits: &'a Limits,
    pub ledger: &'a Ledger,
    pub volumes: &'a Volumes,
    pub scheduler: &'a Scheduler,
    pub(crate) prices: Prices<'a>,
    pub(crate) workloads: &'a Workloads,
    pub(crate) reclaims: &'a Reclaims,
    pub(crate) tickets: &'a Tickets,
    pub(crate) bounds: &'a Bounds,
    pub(crate) audits: &'a Audits,
}

/// Pods and their prices.
impl<'a> View<'a> {
    pub fn pod(&self, uid: Uid) -> Option<&'a Pod> {
        self.prices.pods.get(uid)
    }

    /// In no order.
    pub fn all_pods(&self) -> impl ExactSizeIterator<Item = &'a Pod> + use<'a> {
        self.prices.pods.all()
    }

    /// What a pod would cost if it were let in, or if the pod of its uid were changed to it.
    pub fn quote(&self, pod: &Pod) -> Verdict {
        match self.prices.own().quote(pod) {
            Verdict::Priced(own) => Verdict::Priced(self.prices.with_devices(pod, &own)),
            held => held,
        }
    }

    pub fn passage(&self, pod: &Pod) -> Passage {
        self.prices.passage(pod)
    }

    /// A price with the devices that a new pod would bring.
    pub fn with_devices(&self, pod: &Pod, own: &Usage) -> Usage {
        self.prices.with_devices(pod, own)
    }

    /// What each of a pod's requests for devices costs now.
    pub fn device_prices(&self, pod: &Pod) -> BTreeMap<Name, Usage> {
        self.prices.devices.asked_by(pod)
    }

    /// Why a new pod's devices would have no price.
    pub fn device_wait(&self, pod: &Pod) -> Option<DeviceWait> {
        self.prices.devices.wait(pod, self.limits)
    }

    /// What a launcher would cost if its VM had no other.
    pub fn price_unshared(&self, pod: &Pod) -> Option<Usage> {
        let mut stranger = pod.clone();
        stranger.id.uid = Uid::default();
        match self.quote(&stranger) {
            Verdict::Priced(usage) => Some(usage),
            Verdict::Held(_) => None,
        }
    }

    /// Whether the sidecar calculators' price for a pod of this namespace would count anywhere.
    pub fn wants_calculations(&self, namespace: &str) -> bool {
        self.prices.calculations.are_in_use() && self.limits.quotas_over(namespace).next().is_some()
    }

    fn booked(&self, namespace: &str, account: &Account, uid: Uid) -> Usage {
        let paid = self.ledger.paid(namespace, account, uid);
        paid.map(|charge| charge.usage.only(|resource| *resource != Resource::POD_COUNT)).unwrap_or_default()
    }

    pub fn pod_bill(&self, uid: Uid) -> Option<PodBill<'a>> {
        let record = self.prices.pods.record(uid)?;
        let (pod, id) = (&record.pod, &record.pod.id);
        let candidate = self.prices.worker(&self.prices.reader(), pod).filter(|_| !pod.is_over(self.now.wall));
        let waiver = candidate.map(Candidate::waiver);
        let quoted = || match self.quote(pod) {
            _ if matches!(waiver, Some(Ok(_))) => Usage::default(),
            Verdict::Priced(usage) => usage,
            Verdict::Held(_) => pod.plain.clone(),
        };
        let (position, usage) = match self.scheduler.place(uid) {
            _ if record.charged => {
                let own = self.booked(&id.namespace, &Account::Pod(id.name.clone()), uid);
                (Position::Charged, own.plus(&self.prices.devices.share_of(id, self.ledger)))
            }
            Some(Place::InLine(charge)) => (Position::Waiting, charge.usage.clone()),
            Some(Place::Held | Place::Refused(_)) => (Position::Held, quoted()),
            _ if pod.life != Life::Active || self.limits.is_terminating(&id.namespace) => {
                (Position::Over, Usage::default())
            }
            _ if pod.gate == Gate::OursAndOthers => (Position::OtherGates, quoted()),
            // Its namespace is not gated, so it is about to be released.
            _ => (Position::Waiting, quoted()),
        };
        let attached_to = || match pod.role.as_deref()? {
            Role::Attachment { launcher, .. } => Some(self.pod(*launcher)?.launcher()?.vmi),
            _ => None,
        };
        let guest = record.guest.as_deref().copied().or_else(|| pod.launcher()?.admitted);
        let charge = Charge { scopes: pod.scopes.clone(), usage };
        Some(PodBill { pod, position, charge, vmi: record.vm.or_else(attached_to), guest, waiver })
    }
}

/// Pods at the gate.
impl<'a> View<'a> {
    pub fn is_waiting(&self, uid: Uid) -> bool {
        self.prices.pods.is_waiting(uid)
    }

    /// Why a pod is at our gate, if that is our doing.
    pub fn reason(&self, uid: Uid) -> Option<Reason> {
        let record = self.prices.pods.record(uid)?;
        match (self.scheduler.place(uid), record.pod.role.as_deref()) {
            (Some(Place::Held), _) => record.held.as_deref().cloned(),
            (Some(Place::Refused(why)), _) => Some(Reason::UngateRefused(why.clone())),
            (Some(Place::InLine(charge)), _) => match self.reclaims.words(self.workloads.entry_for(&record.pod)) {
                Some(words) => Some(Reason::TakingBack(words.into())),
                None => self.workloads.reason(&record.pod, charge, self.scheduler, self.ledger),
            },
            (_, Some(Role::Malformed(why))) => Some(Reason::Malformed(why.clone())),
            _ => None,
        }
    }

    /// What to add to a pod's reason about the nodes that have borrowed the room it lacks.
    pub fn loans(&self, pod: &Pod, reason: &Reason) -> Option<String> {
        describe_loans(pod, reason.shortfall().filter(|short| !short.is_hopeless())?, self.ledger)
    }

    /// Whether a pod is to make way for another.
    pub fn is_victim(&self, pod: Uid) -> bool {
        self.reclaims.is_victim(pod)
    }

    pub fn rank(&self, pod: &Pod) -> Rank {
        Rank::of(pod, self.limits.queueing())
    }

    /// The room that is kept for a pod, as far as it would take it.
    pub fn kept_for(&self, pod: &Pod, charge: &Charge) -> Vec<Charge> {
        self.workloads.kept_for(pod, charge, self.ledger)
    }

    /// How long ago a pod came to the gate. Its own mark counts only within the second that it was created in.
    pub fn waited(&self, pod: &Pod) -> Duration {
        self.now.wall.since(Time((pod.arrival / 1000).clamp(pod.created.0, pod.created.0.saturating_add(999))))
    }

    /// Each pod that is at our gate by our doing, with how long it has been there. It visits them all.
    pub fn waits(&self) -> impl Iterator<Item = (Uid, Duration)> {
        let held = self.scheduler.at_gate().filter(|(_, place)| **place != Place::Aside);
        held.filter_map(|(uid, _)| Some((uid, self.waited(self.pod(uid)?))))
    }

    /// The pods that wait on a quota, in order. One that could never fit is in no line.
    pub fn line(&self, quota: &QuotaKey) -> impl Iterator<Item = Uid> + use<'a> {
        let view = *self;
        self.ledger.id(quota).into_iter().flat_map(move |id| view.line_of(id))
    }

    pub(crate) fn line_of(self, quota: QuotaId) -> impl Iterator<Item = Uid> + use<'a> {
        self.scheduler.line(quota).flat_map(move |rank| self.workloads.pods_of_entry(rank.uid(), self.prices.pods))
    }

    /// How many pods are in line for room. Like the next, it visits them all.
    pub fn queue_length(&self) -> usize {
        self.scheduler.in_line().flat_map(|uid| self.workloads.pods_of_entry(uid, self.prices.pods)).count()
    }

    pub fn line_length(&self, quota: &QuotaKey) -> usize {
        self.line(quota).count()
    }
}

/// Requests.
impl View<'_> {
    /// Whether a write that cannot wait at the gate has made its first call within this time, and not yet its second.
    pub fn awaits_second_call(&self, within: Duration) -> bool {
        self.tickets.any_unheld_beyond(self.now.steady + self.scheduler.timing().write().saturating_sub(within))
    }
}

/// Claims.
impl<'a> View<'a> {
    /// For who holds a claim, and whether it needs our finalizer.
    pub fn claims(&self) -> Reader<'_> {
        self.prices.reader()
    }

    /// What is wrong with a pod's volumes, for a warning or a refusal.
    pub fn volume_faults(&self, pod: &Pod) -> Vec<Fault> {
        self.prices.volume_faults(pod)
    }

    pub fn claim_bill(&self, uid: Uid) -> Option<ClaimBill<'a>> {
        let claim = self.volumes.claim(uid)?;
        let waiver = self.prices.helper(&self.prices.reader(), claim).map(Candidate::waiver);
        let usage = self.booked(&claim.id.namespace, &Account::Claim(claim.id.name.clone()), uid);
        Some(ClaimBill { claim, charge: Charge { scopes: claim.scopes.clone(), usage }, waiver })
    }
}

/// Quotas.
impl<'a> View<'a> {
    pub fn usage(&self, key: &QuotaKey) -> Option<&'a QuotaUsage> {
        self.ledger.usage_of(key)
    }

    /// Under each limit, the room that is reserved in namespaces where a write is late, or a former leader may have let one in.
    pub fn reserved(&self, usage: &QuotaUsage) -> Vec<Amount> {
        let mut reserved = vec![Amount::ZERO; usage.total.len()];
        for sums in self.scheduler.reservations().namespaces_lingering().filter_map(|name| usage.namespaces.get(name)) {
            reserved.iter_mut().zip(sums).for_each(|(reserved, sum)| *reserved += sum.reserved());
        }
        reserved
    }

    /// How far today's usage would be over each limit that a grant raises, once it has ended.
    pub fn excess_after(&self, grant: &Grant) -> Vec<(Limit, Amount)> {
        let Some((written, usage)) = self.limits.as_written(&grant.quota).zip(self.usage(&grant.quota)) else {
            return Vec::new();
        };
        let after = self.limits.grants().raise(written.clone(), grant.until).limits.into_iter().zip(&usage.total);
        let raised = after.filter(|(limit, _)| grant.extra.iter().any(|extra| extra.resource == limit.resource));
        let excess = |(limit, sum): (Limit, &Sum)| {
            let managed = self.limits.natives_for(&grant.quota).filter_map(|native| native.used.get(&limit.name));
            let used = managed.copied().fold(sum.used, Amount::max);
            (limit.clone(), used.excess_over(limit.hard))
        };
        raised.map(excess).collect()
    }

    /// The room that is kept in a quota, oldest first.
    pub fn keeps(&self, usage: &'a QuotaUsage) -> impl Iterator<Item = &'a Keep> + use<'a> {
        let all = usage.total.iter().any(|sum| !sum.kept.is_zero()).then(|| self.workloads.keeps());
        all.into_iter()
            .flatten()
            .filter(|keep| usage.namespaces.contains_key(&keep.workload.0) && usage.quota.counts(&keep.charge))
    }

    /// The pods that hold room in a quota and fit no node, each with since when. Only in one namespace, if it is given.
    pub fn unschedulable(
        &self,
        usage: &'a QuotaUsage,
        within: Option<&'a Name>,
    ) -> impl Iterator<Item = (&'a Pod, Time)> + use<'a> {
        let (pods, context) = (self.prices.pods, self.prices.context);
        let all = within.is_none().then(|| pods.unschedulable.keys()).into_iter().flatten();
        let namespaces = within.into_iter().chain(all).filter(|name| usage.namespaces.contains_key(*name));
        let stuck = namespaces.flat_map(|name| pods.unschedulable.of(name)).filter_map(|uid| pods.get(*uid));
        stuck
            .filter(move |pod| usage.quota.counts(&context.last_paid(pod)))
            .filter_map(|pod| Some((pod, pod.unschedulable?)))
    }

    /// What enforcing this quota would keep out, oldest first. Nothing unless it is in audit mode.
    pub fn would_hold(&self, key: &QuotaKey) -> Vec<Excess> {
        self.usage(key).map(|usage| audit::replay(usage, &self.prices).0).unwrap_or_default()
    }

    /// The work in a namespace that would have no bound if `quota` were as given, and nor has one from a native quota.
    pub fn unbounded(&self, namespace: &Name, quota: &Quota, natives: &[&Quota]) -> Vec<Unbounded> {
        self.bounds.unbounded(namespace, quota, natives, &self.prices)
    }

    pub fn counting(&self, setup: Setup<'a>) -> Counting<'a> {
        Counting { limits: self.limits, volumes: self.volumes, setup }
    }

    pub fn inspect(&self, quota: &'a Quota, setup: Setup<'a>) -> Inspection<'a> {
        Inspection {
            quota,
            counting: self.counting(setup),
            prices: self.prices,
            bounds: self.bounds,
            audits: self.audits,
            reclaims: self.reclaims,
        }
    }
}
