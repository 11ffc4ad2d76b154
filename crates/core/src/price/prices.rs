//! Reads all pricers together. Nothing here changes anything.

use super::calculators::{CalculatedPrices, Calculations};
use super::devices::Devices;
use super::pods::{Pods, Record};
use super::vm::index::Vms;
use super::vm::pricer::PodPricer;
use super::waivers::{Candidate, Waivers, may_waive};
use crate::limits::Limits;
use crate::limits::ledger::{Account, Charge};
use crate::object::claim::{Claim, Key, Serves};
use crate::object::pod::Pod;
use crate::settings::Mode;
use crate::volumes::checks::Fault;
use crate::volumes::index::Volumes;
use crate::volumes::reader::{PodState, Reader, Surroundings};
use crate::{Now, Resource, Time, Uid, Usage};

/// What a pricer may read besides its own state.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub now: Now,
    pub limits: &'a Limits,
    pub volumes: &'a Volumes,
}

impl Context<'_> {
    /// What the ledger has for a pod, apart from its count.
    pub fn last_paid(&self, pod: &Pod) -> Charge {
        let paid = self.limits.ledger().paid(&pod.id.namespace, &Account::Pod(pod.id.name.clone()), pod.id.uid);
        let usage = paid.map(|paid| paid.usage.only(|resource| *resource != Resource::POD_COUNT));
        Charge { scopes: pod.scopes.clone(), usage: usage.unwrap_or_default() }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Prices<'a> {
    pub context: Context<'a>,
    pub pods: &'a Pods,
    pub vms: &'a Vms,
    pub waivers: &'a Waivers,
    pub calculations: &'a Calculations,
    pub devices: &'a Devices,
}

impl Surroundings for Prices<'_> {
    fn pod_state(&self, uid: Uid) -> Option<PodState<'_>> {
        let Record { pod, first_seen, .. } = self.pods.record(uid)?;
        Some(PodState {
            pod,
            admitted: self.pods.is_admitted(pod),
            over: pod.is_over(self.wall()),
            first_seen: *first_seen,
        })
    }

    fn wall(&self) -> Time {
        self.context.now.wall
    }

    fn is_migrating(&self, vm: &Key) -> bool {
        self.vms.migrations_of(vm).next().is_some()
    }

    fn free_helper(&self, claim: &Key) -> Option<&Serves> {
        self.waivers.free_helper(claim)
    }

    fn limits(&self) -> &Limits {
        self.context.limits
    }
}

impl<'a> Prices<'a> {
    pub fn mode(&self) -> Mode {
        self.context.limits.settings().mode
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader::new(self.context.volumes, self)
    }

    pub fn own(&self) -> PodPricer<'a> {
        PodPricer { vms: self.vms, pods: self.pods, mode: self.mode(), wall: self.wall() }
    }

    pub fn calculated(&self) -> CalculatedPrices<'a> {
        self.calculations.prices(self.pods, self.context.limits, self.context.now.steady)
    }

    pub fn worker(&self, reader: &Reader<'_>, pod: &Pod) -> Option<Candidate> {
        self.waivers.for_worker(reader, self.pods, self.mode(), pod)
    }

    pub fn helper(&self, reader: &Reader<'_>, claim: &Claim) -> Option<Candidate> {
        self.waivers.for_helper(reader, self.mode(), claim)
    }

    /// What is wrong with a pod's volumes, for a warning or a refusal. Nothing holds a migration up.
    pub fn volume_faults(&self, pod: &Pod) -> Vec<Fault> {
        if pod.volumes.is_none() || self.own().is_migration_target(pod) {
            Vec::new()
        } else {
            self.reader().faults(pod)
        }
    }

    /// A pod's own price under all the names of its devices, with the claims that nobody pays for yet.
    pub fn with_devices(&self, pod: &Pod, own: &Usage) -> Usage {
        let limits = self.context.limits;
        let unpaid = self.devices.unpaid(pod, limits);
        unpaid.iter().fold(limits.device_names().under_each(own), |sum, (_, usage)| sum.plus(usage))
    }

    /// Whether `count/pods` leaves a pod out, since it only serves admitted work. A worker that is over the cap serves a
    /// VM's disk all the same, and one that has finished is CDI's to remove.
    pub fn only_serves(&self, pod: &Pod, candidate: Option<&Candidate>) -> bool {
        let has_served = pod.is_over(self.wall()) && pod.worker().is_some_and(|worker| may_waive(self.mode(), worker));
        self.own().is_free_attachment(pod) || has_served || candidate.is_some_and(Candidate::qualifies)
    }
}
