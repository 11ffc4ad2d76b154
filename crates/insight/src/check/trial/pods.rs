//! Creates a workload's pods one by one, each with its own claims.

use super::counters::{Item, claims_made_for, native_price};
use super::running::Running;
use super::{EXCEEDED, Stop, Trial, exceeded, running};
use crate::check::plan::{Naming, Plan, Refusal, Replicas};
use crate::check::report::{BadInput, Outcome, Part};
use std::collections::HashSet;
use tollgate_core::limits::ledger::{Charge, QuotaUsage};
use tollgate_core::object::claim::{Claim, Controller};
use tollgate_core::object::pod::{Gate, Pod, Role};
use tollgate_core::price::vm::index::VmsChange;
use tollgate_core::reason::Verdict;
use tollgate_core::{Name, Time, Usage};

/// As many pods as a Kubernetes cluster is made for.
const MAX_TRIED_OF_ONE: u64 = 150_000;
const MAX_TRIED: u64 = 400_000;
/// How many ordinals past a refused replica are searched for a claim that exists.
const LOOK_AHEAD: u64 = 500;

impl Trial<'_> {
    pub(super) fn start(&mut self, index: usize, plan: &Plan<'_>, mut running: Running) -> Result<(), BadInput> {
        self.origins.extend(running.kept.iter().map(|(_, uid)| (*uid, index)));
        for (place, replicas) in plan.pods.iter().enumerate() {
            let count = running.replicas.filter(|_| place == 0).unwrap_or(replicas.count);
            // A VM that stays as it is keeps its attachment pod too.
            let there = (running.kept.len() as u64).min(count);
            let score = &mut self.scores[index];
            score.pods.wanted += count;
            score.pods.admitted += there;
            score.claims.wanted += count * (replicas.templates.len() + replicas.ephemeral.len()) as u64;
            score.claims.admitted += there * (replicas.templates.len() + replicas.ephemeral.len()) as u64;
            if score.stops.iter().all(|stop| stop.part == Part::Claim) && count > there {
                self.start_replicas(index, plan, replicas, count - there, &mut running)?;
            }
        }
        if !running.replaced.is_empty() {
            running.replaced.iter().for_each(|old| self.end(old));
            self.world.release();
        }
        Ok(())
    }

    fn start_replicas(
        &mut self,
        index: usize,
        plan: &Plan<'_>,
        replicas: &Replicas,
        mut left: u64,
        running: &mut Running,
    ) -> Result<(), BadInput> {
        let (id, mut template) = (plan.id(), self.with_known_claims(plan, &replicas.facts));
        template.plain = running.price.take().unwrap_or(template.plain);
        let kept: HashSet<Name> = running.kept.iter().map(|(name, _)| name.clone()).collect();
        template.id.namespace.clone_from(&id.namespace);
        // A pod that passes no gate pays once the scheduler has allocated its claims.
        let prices = self.world.engine().device_prices(&template);
        let requests = template.devices.iter_mut().filter(|_| !replicas.bound).flat_map(|it| &mut it.requests);
        requests.for_each(|request| request.agreed = prices.get(&request.name).cloned());
        let native = native_price(&template).plus(&claims_made_for(self.world.engine(), &template));
        let item = Item { namespace: &id.namespace, scopes: Some(&template.scopes), usage: &native };
        let has_claims = !replicas.templates.is_empty() || !replicas.ephemeral.is_empty();
        // Then a pod that waits takes nothing from the next, which so fares the same.
        let waits_for_free = !has_claims && !self.counters.count(item);
        let is_plain = replicas.vmi.is_none() && self.effort == super::Effort::Least;
        let takes_nothing = waits_for_free && is_plain && !self.is_limited(&id.namespace, &template);

        let group_size = self.announce_group(plan, replicas);

        for serial in 0.. {
            if left == 0 {
                break;
            }
            // The first has shown that nothing but room could stop the others.
            let endless = || serial == 1 && !has_claims && left >= MAX_TRIED_OF_ONE && self.has_room_for_the_most(item);
            if serial >= MAX_TRIED_OF_ONE || self.serial >= MAX_TRIED || endless() {
                let limits = format!("{MAX_TRIED_OF_ONE} pods of one object, and {MAX_TRIED} pods and claims in all");
                return Err(plan.document.bad("", &format!("too many replicas; a check tries up to {limits}")));
            }
            let name: Name = match replicas.naming {
                Naming::Own => id.name.clone(),
                Naming::Ordinal(first) => format!("{}-{}", id.name, first + serial).into(),
                Naming::Generated => format!("{}~{}", id.name, self.serial).into(),
            };
            if kept.contains(&name) {
                continue;
            }
            let mut pod = Pod { id: self.new_id(index, &id.namespace, name), ..template.clone() };
            (pod.created, pod.arrival) = (self.world.engine().now.wall, self.serial as i64);
            // Being first in line stands for the room that is kept for it.
            if let Some(old) = running.replaced.pop() {
                self.end(&old);
                (pod.created, pod.arrival, pod.priority) = (Time(0), 0, i32::MAX);
            }
            let outcome = match self.pod(index, replicas, pod, &native) {
                Err(stop) if stop.pod.is_some() && serial + 1 < group_size && !replicas.in_order => {
                    self.gathering.push((index, stop));
                    left -= 1;
                    continue;
                }
                outcome => outcome,
            };
            let decides_the_rest = match &outcome {
                Ok(()) => takes_nothing,
                Err(_) if replicas.in_order => true,
                Err(Stop { outcome: Outcome::Refused, .. }) => !self.has_later_claim(plan, replicas, serial, left),
                Err(_) => waits_for_free,
            };
            let count = if decides_the_rest { left } else { 1 };
            left -= count;
            match outcome {
                Ok(()) => {
                    self.scores[index].pods.admitted += count;
                    for old in (0..count).map_while(|_| running.lingering.pop()) {
                        self.end(&old);
                        self.world.release();
                    }
                }
                Err(stop) => Stop { count, ..stop }.file_in(&mut self.scores[index].stops),
            }
        }
        Ok(())
    }

    fn end(&mut self, pod: &Pod) {
        let namespace = &pod.id.namespace;
        for claim in running::end(self.world.engine_mut(), pod) {
            self.counters.refund(Item { namespace, scopes: Some(&claim.scopes), usage: &claim.price() });
        }
        self.counters.refund(Item { namespace, scopes: Some(&pod.scopes), usage: &native_price(pod) });
    }

    /// A parallel StatefulSet's claims race, so a later replica may have got its own where this one did not.
    fn has_later_claim(&self, plan: &Plan<'_>, replicas: &Replicas, serial: u64, left: u64) -> bool {
        let (Naming::Ordinal(first), Some(template)) = (replicas.naming, replicas.templates.first()) else {
            return false;
        };
        let (claim, disks) = (&template.facts.id, self.world.engine().volumes);
        let key = |ahead| {
            (claim.namespace.clone(), format!("{}-{}-{}", claim.name, plan.id().name, first + serial + ahead).into())
        };
        (1..left.min(LOOK_AHEAD)).any(|ahead| disks.claim_named(&key(ahead)).is_some())
    }

    fn has_room_for_the_most(&self, pod: Item<'_>) -> bool {
        let usage = pod.usage.map(|_, amount| amount.times(MAX_TRIED_OF_ONE as i64));
        let charge = Charge { scopes: pod.scopes.cloned().unwrap_or_default(), usage };
        self.counters.shortfall(Item { usage: &charge.usage, ..pod }, false).is_none()
            && self.world.engine().ledger.shortfall(pod.namespace, None, &charge).is_none()
    }

    fn is_limited(&self, namespace: &str, pod: &Pod) -> bool {
        let price = self.world.engine().with_devices(pod, &pod.plain);
        let limits = |QuotaUsage { quota, .. }: &QuotaUsage| {
            let charges = quota.limits.iter().any(|limit| !price.get(&limit.resource).is_zero());
            (quota.applies_to(&pod.scopes) && charges) || quota.omission(pod).is_some()
        };
        self.world.engine().ledger.quotas_in(namespace).any(|(_, usage)| limits(usage))
    }

    /// With no cluster to ask, a claim that the input does not make is taken to exist.
    fn with_known_claims(&mut self, plan: &Plan<'_>, template: &Pod) -> Pod {
        let (mut pod, disks) = (template.clone(), self.world.engine().volumes);
        let Some(volumes) = pod.volumes.as_mut() else { return pod };
        volumes.claims.retain(|name| {
            let key = (plan.id().namespace.clone(), name.clone());
            let known = disks.claim_named(&key).is_some() || self.refused_claims.contains(&key);
            if !known && !self.live && plan.unpriced.is_empty() {
                let message = format!("claim {name:?} is not in the input; it is taken to exist, and is not counted");
                self.warnings.push(plan.document.warn("", &message));
            }
            known || (self.live && plan.unpriced.is_empty())
        });
        pod
    }

    fn pod(&mut self, plan: usize, replicas: &Replicas, mut pod: Pod, native: &Usage) -> Result<(), Stop> {
        let (id, refused) = (pod.id.clone(), |refusal| Stop::refused(Part::Pod, refusal));
        // A StatefulSet makes a pod's claims first, and no pod without them.
        for template in &replicas.templates {
            let mut claim = template.facts.clone();
            claim.id.name = format!("{}-{}", claim.id.name, id.name).into();
            pod.volumes.get_or_insert_default().claims.push(claim.id.name.clone());
            self.claim(plan, template, claim, false).map_err(refused)?;
            self.scores[plan].claims.admitted += 1;
        }
        let item = Item { namespace: &id.namespace, scopes: Some(&pod.scopes), usage: native };
        let omission = || {
            let ours = || Some(self.world.engine().limits.omission(&pod)?.to_string());
            Some(Refusal {
                code: "Invalid",
                reason: ours().or_else(|| self.counters.omission(item, &replicas.unstated))?,
            })
        };
        let gated = self.world.engine().limits.is_gated(&id.namespace);
        let at_once = || if gated && replicas.bound { self.refusal_at_once(&pod) } else { None };
        if let Some(refusal) = replicas.refusal.clone().or_else(omission).or_else(at_once) {
            return Err(refused(refusal));
        }
        // Only a native quota counts an attachment pod.
        if !pod.is_attachment() || self.counters.over(&id.namespace).any(|counter| counter.native) {
            self.count(plan, Part::Pod, item).map_err(refused)?;
        }

        // An ephemeral claim is made for a pod that waits, too.
        let (can_wait, mut missing) = (gated && !replicas.bound, None);
        for template in &replicas.ephemeral {
            let mut claim = Claim { controller: Some(Controller::Pod(id.uid)), ..template.facts.clone() };
            claim.id.name = format!("{}-{}", id.name, claim.id.name).into();
            match self.claim(plan, template, claim, false) {
                Ok(()) => self.scores[plan].claims.admitted += 1,
                Err(refusal) if can_wait && refusal.code == EXCEEDED => missing = missing.or(Some(refusal.reason)),
                // The gate knows of nothing but quotas, so this pod takes its room and is never scheduled.
                Err(refusal) => Stop::refused(Part::Claim, refusal).file_in(&mut self.scores[plan].stops),
            }
        }
        let waits = |code, reason, pod| Stop { part: Part::Pod, count: 1, outcome: Outcome::Waits, code, reason, pod };
        if let Some(why) = missing {
            return Err(waits("EphemeralClaimOverQuota", format!("an ephemeral claim cannot be created: {why}"), None));
        }

        if let (Some(vmi), Some(Role::Launcher(launcher))) = (&replicas.vmi, pod.role.as_deref_mut()) {
            let vmi_id = self.new_id(plan, &id.namespace, id.name.clone());
            launcher.vmi = vmi_id.uid;
            self.world.engine_mut().apply(VmsChange::Vmi(vmi_id, Ok((**vmi).clone())));
        }
        (pod.gate, pod.brought_gate) = (if can_wait { Gate::Ours } else { Gate::Open }, false);
        self.world.engine_mut().apply(pod);
        self.world.release();
        let engine = self.world.engine();
        match engine.reason(id.uid) {
            _ if !engine.is_waiting(id.uid) => Ok(()),
            Some(reason) => Err(waits(reason.code(), reason.to_string(), Some(id.uid))),
            None => Err(waits("NamespaceTerminating", "its namespace is being deleted".into(), None)),
        }
    }

    /// Why a pod that cannot wait would not be let in.
    fn refusal_at_once(&self, pod: &Pod) -> Option<Refusal> {
        let engine = self.world.engine();
        let usage = if let Verdict::Priced(usage) = engine.quote(pod) { usage } else { pod.plain.clone() };
        let charge = Charge { scopes: pod.scopes.clone(), usage };
        let fault = engine.volume_faults(pod).into_iter().find(|fault| fault.refuses(engine.volumes.policy.host_path));
        let short = || engine.ledger.shortfall(&pod.id.namespace, None, &charge);
        fault
            .map(|fault| Refusal { code: fault.code(), reason: fault.to_string() })
            .or_else(|| short().as_ref().map(exceeded))
    }
}
