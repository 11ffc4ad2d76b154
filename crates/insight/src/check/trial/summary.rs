//! Reads the outcome of a trial off the engine.

use super::counters::{Counter, native_price};
use super::{Stop, Trial};
use crate::check::kinds;
use crate::check::kinds::Role;
use crate::check::plan::Plan;
use crate::check::report::{Outcome, Part, QuotaUse, Report, Stopped, Unpriced, Warning, Workload};
use std::collections::{BTreeMap, BTreeSet};
use tollgate_api::kind::Kind;
use tollgate_core::action::ActionKind;
use tollgate_core::amount::resource::Meter;
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::ledger::Charge;
use tollgate_core::limits::quota::{Limit, Quota, QuotaKey, QuotaKind};
use tollgate_core::policy::bounds;
use tollgate_core::policy::bounds::Unbounded;
use tollgate_core::settings::Mode;
use tollgate_core::text::list;
use tollgate_core::{Amount, Name, Resource, Uid};

fn quota_use(quota: &Quota) -> QuotaUse {
    let kind = Kind::from(quota.key.kind);
    QuotaUse {
        namespace: quota.key.namespace.clone().unwrap_or_default(),
        name: quota.key.name.clone(),
        kind: kind.kind,
        audit: quota.audit,
        hard: shown(&quota.limits, quota.limits.iter().map(|limit| limit.hard)).collect(),
        used: BTreeMap::new(),
    }
}

fn shown(limits: &[Limit], amounts: impl Iterator<Item = Amount>) -> impl Iterator<Item = (Name, String)> {
    limits.iter().zip(amounts).map(|(limit, amount)| (limit.name.clone(), limit.resource.show(amount)))
}

impl Trial<'_> {
    pub(super) fn report(mut self, plans: &[Plan<'_>]) -> Report {
        let quotas = self.quotas(plans);
        self.audit(quotas.keys().filter(|key| key.kind.manager().is_none()));
        self.caution(plans);
        let engine = self.world.engine();
        let mode = format!("{:?}", engine.limits.settings().mode);
        let mut quotas: Vec<_> = quotas.into_iter().collect();
        quotas.sort_by_key(|(key, _)| (key.namespace.clone(), key.name.clone()));
        let mut report =
            Report { mode, quotas: quotas.into_iter().map(|(_, quota)| quota).collect(), ..Report::default() };
        let covered = self.covered();
        for (index, (plan, score)) in plans.iter().zip(&self.scores).enumerate() {
            let stopped = |stop: &Stop| {
                // Later pods have used more, and the figures should be those of the quotas' table.
                let now = stop.pod.and_then(|uid| engine.reason(uid)).filter(|reason| reason.code() == stop.code);
                let reason = now.map_or_else(|| stop.reason.clone(), |reason| reason.to_string());
                let Stop { part, count, outcome, code, .. } = *stop;
                Stopped { subject: plan.subject(), part, count, outcome, code, reason }
            };
            report.waiting.extend(score.stops.iter().map(stopped));
            report.audited.extend(score.audited.iter().map(stopped));
            for reason in plan.unpriced.iter().collect::<BTreeSet<_>>() {
                let limited = self.is_under_quota(&plan.id().namespace);
                report.unpriced.push(Unpriced { subject: plan.subject(), reason: reason.clone(), limited });
            }
            if score.classless && self.limits_by_class(&plan.id().namespace) {
                let reason = "a quota limits storage by class, and the default class is unknown; name one, or add the default StorageClass to the input";
                report.unpriced.push(Unpriced { subject: plan.subject(), reason: reason.into(), limited: true });
            }
            if kinds::role(plan.id()) == Some(Role::Workload) {
                report.workloads.push(Workload { subject: plan.subject(), pods: score.pods, claims: score.claims });
                let is_made = score.pods.wanted + score.claims.wanted > 0 && score.stops.is_empty();
                report.uncovered.extend((is_made && !covered.contains(&index)).then(|| plan.subject()));
            } else if plan.unknown {
                *report
                    .ignored
                    .entry(format!("{}.{}", plan.id().kind, plan.id().group).trim_end_matches('.').into())
                    .or_default() += 1;
            }
        }
        report.fits = report.waiting.is_empty() && report.unpriced.iter().all(|unpriced| !unpriced.limited);
        report
    }

    /// The plans of which an enforced quota counts some pod or, if they have none, some claim.
    fn covered(&self) -> BTreeSet<usize> {
        let engine = self.world.engine();
        let is_covered = |(uid, plan): &(&Uid, &usize)| {
            let pod = engine.pod_bill(**uid).map(|bill| (&bill.pod.id, bill.charge, native_price(bill.pod)));
            let claim = || engine.claim_bill(**uid).filter(|_| self.scores[**plan].pods.wanted == 0);
            let found = pod.or_else(|| claim().map(|bill| (&bill.claim.id, bill.charge, bill.claim.price())));
            found.is_some_and(|(ObjectRef { namespace, .. }, charge, usage)| {
                let holds = charge.scopes.claim || engine.limits.is_gated(namespace);
                let native = Charge { scopes: charge.scopes.clone(), usage };
                (holds && engine.ledger.quotas_for(namespace, &charge).next().is_some())
                    || self.counters.over(namespace).any(|it| !it.quota.audit && it.quota.counts(&native))
            })
        };
        self.origins.iter().filter(is_covered).map(|(_, plan)| *plan).collect()
    }

    fn limits_by_class(&self, namespace: &str) -> bool {
        let ours = self.world.engine().ledger.quotas_in(namespace).map(|(_, usage)| &usage.quota);
        let quotas = ours.chain(self.counters.over(namespace).map(|counter| &counter.quota));
        let mut limits = quotas.filter(|quota| !quota.audit).flat_map(|quota| &quota.limits);
        limits.any(|limit| {
            limit.resource.meter() == Meter::Claim && ![Resource::STORAGE, Resource::CLAIMS].contains(&limit.resource)
        })
    }

    fn is_under_quota(&self, namespace: &str) -> bool {
        let engine = self.world.engine();
        let mut ours = engine.ledger.quotas_in(namespace).map(|(_, usage)| usage);
        ours.any(|usage| usage.limits_claims() || (!usage.quota.audit && engine.limits.is_gated(namespace)))
            || self.counters.over(namespace).any(|counter| !counter.quota.audit)
    }

    /// The quotas of the input, and those over its namespaces.
    fn quotas(&self, plans: &[Plan<'_>]) -> BTreeMap<QuotaKey, QuotaUse> {
        let (engine, mut quotas) = (self.world.engine(), BTreeMap::new());
        let namespaces: BTreeSet<&Name> = plans.iter().map(|plan| &plan.id().namespace).collect();
        let shared = QuotaKind::OURS.into_iter().filter(|kind| !kind.is_namespaced());
        let written = shared.flat_map(|kind| {
            let of_kind = plans.iter().filter(move |plan| plan.id().kind == Kind::from(kind).kind);
            of_kind.filter_map(move |plan| engine.usage(&QuotaKey::new(kind, "", &plan.id().name)))
        });
        let over = namespaces.iter().flat_map(|name| engine.ledger.quotas_in(name)).map(|(_, usage)| usage);
        for usage in written.chain(over) {
            quotas.entry(usage.quota.key.clone()).or_insert_with(|| QuotaUse {
                used: shown(&usage.quota.limits, usage.total.iter().map(|sum| sum.used)).collect(),
                ..quota_use(&usage.quota)
            });
        }
        for Counter { quota, used, .. } in namespaces.iter().flat_map(|name| self.counters.over(name)) {
            let entry = quotas.entry(quota.key.clone()).or_insert_with(|| quota_use(quota));
            entry.used.extend(shown(&quota.limits, used.iter().copied()));
        }
        quotas
    }

    fn audit<'k>(&mut self, quotas: impl Iterator<Item = &'k QuotaKey>) {
        let mut blamed = BTreeSet::new();
        for excess in quotas.flat_map(|key| self.world.engine().would_hold(key)) {
            let Some(plan) = self.origins.get(&excess.object.uid).filter(|_| blamed.insert(excess.object.uid)) else {
                continue;
            };
            let (part, outcome) = match excess.kind {
                ActionKind::Claim => (Part::Claim, Outcome::Refused),
                _ => (Part::Pod, if excess.is_refused() { Outcome::Refused } else { Outcome::Waits }),
            };
            let (code, reason) = (excess.reason.code(), excess.cause());
            Stop { part, count: 1, outcome, code, reason, pod: None }.file_in(&mut self.scores[*plan].audited);
        }
    }

    /// Says where "it fits" means less than it seems to.
    fn caution(&mut self, plans: &[Plan<'_>]) {
        let (engine, mut said) = (self.world.engine(), Vec::new());
        let mode = engine.limits.settings().mode;
        let has_quota =
            |name: &Name| engine.ledger.quotas_in(name).next().is_some() || self.counters.over(name).next().is_some();
        let workloads = || plans.iter().filter(|plan| kinds::role(plan.id()) == Some(Role::Workload));
        let unlimited = workloads().map(|plan| &plan.id().namespace).filter(|name| !has_quota(name));
        said.extend(
            list(unlimited.collect::<BTreeSet<_>>(), ", ")
                .map(|names| format!("no quota covers these namespaces: {names}")),
        );

        let by_guest = matches!(mode, Mode::DedicatedVirtualResources | Mode::VirtualResources);
        let by_launcher = |plan: &&Plan<'_>| !by_guest || self.counters.over(&plan.id().namespace).any(|it| it.native);
        if workloads().filter(by_launcher).any(|plan| plan.pods.iter().any(|pods| pods.vmi.is_some())) {
            said.push(
                "VMs are charged for their launcher pods here, whose size is a forecast of what KubeVirt asks for"
                    .into(),
            );
        }
        let pays = |plan: &Plan<'_>| plan.imports && (!mode.waives() || plan.id().kind == "DataVolume");
        if workloads().any(|plan| pays(plan) && self.is_under_quota(&plan.id().namespace)) {
            said.push(
                "filling a disk may take room for CDI's worker pod and helper claims, which is not counted".into(),
            );
        }
        let namespaces: BTreeSet<&Name> = workloads().map(|plan| &plan.id().namespace).collect();
        let unbounded = namespaces.into_iter().flat_map(|name| {
            let natives: Vec<_> = self.counters.over(name).filter(|it| it.native).map(|it| &it.quota).collect();
            let mut quotas = engine.ledger.quotas_in(name).map(|(_, usage)| &usage.quota);
            quotas
                .find(|quota| quota.limits_compute())
                .map(|quota| engine.unbounded(name, quota, &natives))
                .unwrap_or_default()
        });
        // A generated name has a serial number after its workload's.
        let named =
            |work: Unbounded| Unbounded { name: work.name.split('~').next().unwrap_or_default().into(), ..work };
        said.extend(bounds::describe(&unbounded.map(named).collect::<Vec<_>>()));
        if self.world.part().is_some() && !engine.ledger.stakes().is_empty() {
            said.push(
                "you cannot see what other teams use or are guaranteed, so a SharedQuota may hold more than this shows"
                    .into(),
            );
        }
        if let Some(names) = list(self.world.calculators().iter().collect::<BTreeSet<_>>(), ", ") {
            said.push(format!("sidecar calculators cannot be asked, so pods have their usual prices: {names}"));
        }
        self.warnings.extend(said.into_iter().map(Warning::general));
    }
}
