//! The cluster's present state, and the slow and obvious way to account for it.
//!
//! It shares the stateless price of a VM with the engine, and none of its indexes, sums or queue.

use crate::support::{land, release, settings, usage};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use tollgate_core::action::Ungating;
use tollgate_core::limits::ledger::Sum;
use tollgate_core::limits::quota::{Order, Quota, QuotaKey};
use tollgate_core::object::pod::{Gate, Inherited, Life, Pod};
use tollgate_core::object::vm::{Guest, Reported, Vmi};
use tollgate_core::price::vm::launchers::{Member, Presence, Quote, Vm};
use tollgate_core::reason::Verdict;
use tollgate_core::selector::Namespace;
use tollgate_core::settings::{Mode, Settings};
use tollgate_core::{Amount, Name, Time, Uid, Usage};

#[derive(Clone, Default)]
pub struct Machine {
    pub namespace: Name,
    pub presence: Presence,
    pub vmi: Option<Vmi>,
    /// Its migration has the VMI's uid.
    pub migrating: bool,
}

#[derive(Clone)]
pub struct Model {
    pub now: Time,
    pub settings: Settings,
    pub namespaces: BTreeMap<Name, Namespace>,
    pub quotas: BTreeMap<QuotaKey, Quota>,
    pub machines: BTreeMap<Uid, Machine>,
    pub pods: BTreeMap<Uid, Pod>,
    /// If there are sidecar calculators, what sets them apart from their predecessors.
    pub calculators: Option<u64>,
}

/// The price of every unfinished pod that has one, and for a launcher its guest size.
pub type Prices = BTreeMap<Uid, Price>;

#[derive(Default)]
pub struct Price {
    usage: Usage,
    guest: Option<Guest>,
    inherited: Option<Inherited>,
}

impl Default for Model {
    fn default() -> Self {
        let (namespaces, quotas, machines, pods) = Default::default();
        Self { now: Time(0), settings: settings(), namespaces, quotas, machines, pods, calculators: None }
    }
}

impl Model {
    pub fn is_gated(&self, name: &Name) -> bool {
        self.namespaces.get(name).is_some_and(|namespace| self.settings.gates(namespace))
    }

    fn members(&self, quota: &Quota) -> Vec<Name> {
        match (&quota.key.namespace, &quota.selector) {
            (Some(own), _) => vec![own.clone()],
            (None, Some(selector)) if self.settings.cluster_quotas => self
                .namespaces
                .values()
                .filter(|space| selector.matches(space))
                .map(|space| space.name.clone())
                .collect(),
            _ => Vec::new(),
        }
    }

    pub fn prices(&self) -> Prices {
        let mut groups: BTreeMap<Option<Uid>, Vec<Member<'_>>> = BTreeMap::new();
        for pod in self.pods.values().filter(|pod| !pod.is_over(self.now)) {
            groups
                .entry(pod.launcher().map(|launcher| launcher.vmi))
                .or_default()
                .push(Member { pod, admitted: pod.gate == Gate::Open });
        }
        let plain = groups.remove(&None).unwrap_or_default();
        let alone = |pod: &Pod| Price { usage: pod.plain.clone(), ..Price::default() };
        let mut prices: Prices = plain.iter().map(|Member { pod, .. }| (pod.id.uid, alone(pod))).collect();
        for (uid, members) in groups {
            let Machine { presence, vmi, migrating, .. } = &self.machines[&uid.unwrap()];
            let migration = uid.filter(|_| *migrating);
            let (mode, doubted, migrations) = (self.settings.mode, Reported::default(), migration.as_slice());
            let vm = Vm { mode, kubevirt: None, presence, vmi: vmi.as_ref(), doubted, migrations };
            for Quote { pod, verdict, guest, inherited } in vm.quote(&members) {
                if let Verdict::Priced(usage) = verdict {
                    prices.insert(pod, Price { usage, guest, inherited });
                }
            }
        }
        for (uid, Price { usage: price, .. }) in &mut prices {
            let (pod, whole) = (&self.pods[uid], self.settings.mode != Mode::IgnoreVmiCalculator);
            if pod.is_attachment() && whole {
                *price = Usage::default();
            }
            if let Some(fee) = self.fee(pod) {
                *price = if pod.launcher().is_some() && whole { price.plus(&fee) } else { fee };
            }
        }
        prices
    }

    /// What the calculators charge a pod, if they match it. Any edit changes that.
    pub fn fee(&self, pod: &Pod) -> Option<Usage> {
        let size = pod.plain.iter().map(|(_, amount)| amount).sum::<Amount>();
        let inputs = (self.calculators?, pod.id.uid, size, pod.scopes.terminating && pod.launcher().is_none());
        let digest = (BuildHasherDefault::<DefaultHasher>::default().hash_one(inputs) >> 1) as i64;
        (digest % 3 > 0).then(|| usage(&[("cpu", digest / 3 % 5), ("cpu/vmi", digest / 15 % 3)]))
    }

    fn sums(&self, quota: &Quota, prices: &Prices, namespaces: &[Name]) -> Vec<Sum> {
        let counts = |pod: &&Pod| {
            pod.gate == Gate::Open && namespaces.contains(&pod.id.namespace) && quota.applies_to(&pod.scopes)
        };
        let paid = || self.pods.values().filter(counts).filter_map(|pod| prices.get(&pod.id.uid));
        let used = quota.limits.iter().map(|limit| paid().map(|price| price.usage.get(&limit.resource)).sum());
        used.map(|used| Sum { used, committed: used, ordinary: used, ..Sum::default() }).collect()
    }

    pub fn total(&self, quota: &Quota, prices: &Prices) -> Vec<Sum> {
        self.sums(quota, prices, &self.members(quota))
    }

    pub fn recount(&self, quota: &Quota, prices: &Prices) -> BTreeMap<Name, Vec<Sum>> {
        self.members(quota).into_iter().map(|name| (name.clone(), self.sums(quota, prices, &[name]))).collect()
    }

    fn wants_to_start(&self, pod: &Pod) -> bool {
        let is_welcome = self.namespaces.get(&pod.id.namespace).is_some_and(|namespace| !namespace.terminating);
        pod.gate != Gate::Open && pod.life == Life::Active && is_welcome
    }

    pub fn left_at_an_ungated_gate(&self) -> Option<&Pod> {
        self.pods.values().find(|pod| self.wants_to_start(pod) && !self.is_gated(&pod.id.namespace))
    }

    /// Releases the first pod, by priority and then age, that fits and is behind nobody in a strict quota.
    pub fn release_next(&mut self) -> Option<Uid> {
        let prices = self.prices();
        let in_line =
            |pod: &&Pod| self.wants_to_start(pod) && pod.gate == Gate::Ours && self.is_gated(&pod.id.namespace);
        let mut line: Vec<&Pod> = self.pods.values().filter(in_line).collect();
        line.sort_by_key(|pod| (Reverse(pod.priority), pod.created, pod.arrival, pod.id.uid));

        let mut blocked = BTreeSet::new();
        let uid = line.into_iter().find_map(|pod| {
            let Price { usage: price, inherited, .. } = prices.get(&pod.id.uid)?;
            let scopes = inherited.as_ref().map_or(&pod.scopes, |inherited| &inherited.scopes);
            let needs = |quota: &Quota| quota.limits.iter().map(|limit| price.get(&limit.resource)).collect::<Vec<_>>();
            let quotas: Vec<&Quota> = (self.quotas.values())
                .filter(|quota| self.members(quota).contains(&pod.id.namespace) && quota.applies_to(scopes))
                .filter(|quota| needs(quota).iter().any(|need| !need.is_zero()))
                .collect();
            let fits = |quota: &Quota, used: fn(Sum) -> Amount| {
                let mut rows = needs(quota).into_iter().zip(&quota.limits).zip(self.total(quota, &prices));
                rows.all(|((need, limit), sum)| need.is_zero() || used(sum) + need <= limit.hard)
            };
            if quotas.iter().all(|quota| fits(quota, |sum| sum.used) && !blocked.contains(&quota.key)) {
                return Some(pod.id.uid);
            }
            if quotas.iter().all(|quota| fits(quota, |_| Amount::ZERO)) {
                blocked.extend(quotas.iter().filter(|quota| quota.order == Order::Strict).map(|quota| &quota.key));
            }
            None
        })?;
        release(self.pods.get_mut(&uid).unwrap(), prices[&uid].guest, prices[&uid].inherited.clone());
        Some(uid)
    }

    pub fn land(&mut self, ungate: &Ungating) {
        let pod = self.pods.get_mut(&ungate.pod.uid).unwrap();
        assert_eq!(pod.id, ungate.pod);
        land(pod, ungate);
        pod.id.version.0 += 1;
    }
}
