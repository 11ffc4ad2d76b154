//! What would become of the pod and the claims that an object has yet to create.

use super::prospect::{Fresh, Prospect};
use crate::report::Reference;
use crate::world::World;
use tollgate_api::view::quota::StoredQuota;
use tollgate_core::amount::resource::Meter;
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::fit::Shortfall;
use tollgate_core::limits::ledger::Charge;
use tollgate_core::limits::quota::{Limit, Order, Quota, QuotaKey};
use tollgate_core::object::pod::Pod;
use tollgate_core::object::workload::WorkloadName;
use tollgate_core::policy::conditions::reason::SUSPENDED;
use tollgate_core::{Name, Usage};

const NOT_GATED: &str = "NamespaceNotGated";

/// A quota that is in the way.
#[derive(Clone, Debug)]
pub(super) struct Obstacle {
    /// With no lacks, it is a strict line that others stand in.
    pub short: Shortfall,
    /// It is a ResourceQuota, and none of ours.
    pub native: bool,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    ClaimRefused,
    PodRefused,
    PodWaits,
}

impl Obstacle {
    pub fn at_gate(short: Shortfall) -> Self {
        Self { short, native: false, fate: Fate::PodWaits }
    }

    pub fn own_quota(&self) -> Option<&QuotaKey> {
        (!self.native).then_some(&self.short.quota)
    }

    /// A sentence about `next`, which names the pod or claim that is to come.
    pub fn tell(&self, next: &str, is_claim: bool) -> String {
        let quota = quota_name(&self.short.quota);
        match self.fate {
            Fate::ClaimRefused if !is_claim => {
                format!("A claim that it needs would be refused: it does not fit {quota}.")
            }
            Fate::PodWaits if self.short.lacks.is_empty() => {
                format!("{next} would wait behind others: {quota} releases pods in strict order.")
            }
            Fate::PodWaits => format!("{next} would wait: it does not fit {quota}."),
            _ => format!("{next} would be refused: it does not fit {quota}."),
        }
    }
}

pub(super) fn quota_name(key: &QuotaKey) -> String {
    if key.kind.manager().is_some() { format!("resourcequota/{}", key.name) } else { Reference::from(key).to_string() }
}

/// A tenant cannot read the `AAQ`, but a namespace quota's condition tells the same.
fn is_told(world: &World, namespace: &Name, reason: &str) -> bool {
    let own = world.engine().ledger.quotas_in(namespace).filter(|(_, usage)| usage.quota.key.kind.is_namespaced());
    let stored = own.filter_map(|(_, usage)| world.published().quota(&usage.quota.key));
    let mut conditions = stored.flat_map(|stored| stored.status.report.conditions.iter().flatten());
    world.installation().is_none() && conditions.any(|condition| condition.reason.as_deref() == Some(reason))
}

fn is_suspended(world: &World, namespace: &Name) -> bool {
    world.installation().is_some_and(|installation| installation.suspension.includes(namespace))
        || is_told(world, namespace, SUSPENDED)
}

pub(super) fn holds_pods(world: &World, namespace: &Name) -> bool {
    world.engine().limits.is_gated(namespace)
        && !is_suspended(world, namespace)
        && !is_told(world, namespace, NOT_GATED)
}

/// By the usage in a quota's status, for the limits that Kubernetes counts.
fn by_status(stored: &StoredQuota, charge: &Charge, counts: impl Fn(&Limit) -> bool) -> Option<Shortfall> {
    let quota = Some(&stored.view.quota).filter(|quota| !quota.audit && quota.applies_to(&charge.scopes))?;
    let counted =
        Quota { limits: quota.limits.iter().filter(|limit| counts(limit)).cloned().collect(), ..quota.clone() };
    counted.shortfall(&charge.usage, counted.limits.iter().map(|limit| stored.used(&limit.name).unwrap_or_default()))
}

fn refusals_of(world: &World, namespace: &Name, fresh: &Fresh, fate: Fate) -> Vec<Obstacle> {
    let (engine, published, suspended) = (world.engine(), world.published(), is_suspended(world, namespace));
    let as_native = Charge { scopes: fresh.charge.scopes.clone(), usage: fresh.native.clone() };
    let by_ledger = fate == Fate::ClaimRefused && !suspended;
    let mut ours = if by_ledger { engine.ledger.shortfalls(namespace, &fresh.charge) } else { Vec::new() };
    let stored = engine.ledger.quotas_in(namespace).filter_map(|(_, usage)| published.quota(&usage.quota.key));
    let is_count = |limit: &Limit| limit.resource.meter() == Meter::Object;
    ours.extend(stored.filter_map(|stored| by_status(stored, &as_native, is_count)));

    // A managed quota only repeats ours, but its storage limits outlast a suspension.
    let natives = published.natives.iter().filter(|(key, _)| key.namespace.as_ref() == Some(namespace));
    let natives = natives.filter_map(|(_, stored)| {
        by_status(stored, &as_native, |limit| stored.manager().is_none() || (suspended && !is_count(limit)))
    });
    let obstacle = |native| move |short| Obstacle { short, native, fate };
    ours.into_iter().map(obstacle(false)).chain(natives.map(obstacle(true))).collect()
}

/// All claims of the same scopes as one, since all must fit.
fn together(claims: &[Fresh]) -> Vec<Fresh> {
    let mut sums: Vec<Fresh> = Vec::new();
    for claim in claims {
        match sums.iter_mut().find(|sum| sum.charge.scopes == claim.charge.scopes) {
            Some(sum) => {
                let add = |to: &mut Usage, more: &Usage| *to = to.plus(more);
                add(&mut sum.charge.usage, &claim.charge.usage);
                add(&mut sum.native, &claim.native);
            }
            None => sums.push(claim.clone()),
        }
    }
    sums
}

/// What would refuse so many more replicas, or their claims.
pub(super) fn refusals(world: &World, object: &Reference, prospect: &Prospect, replicas: u64) -> Vec<Obstacle> {
    let claims = together(&prospect.claims).into_iter().map(|sum| (sum, Fate::ClaimRefused));
    let all = claims.chain(prospect.pod.clone().map(|pod| (pod, Fate::PodRefused)));
    all.flat_map(|(fresh, fate)| refusals_of(world, &object.namespace, &fresh.times(replicas), fate)).collect()
}

/// What the next replica would meet, in that order.
pub(super) fn obstacles(world: &World, object: &Reference, prospect: &Prospect) -> Vec<Obstacle> {
    let (namespace, mut all) = (&object.namespace, refusals(world, object, prospect, 1));
    let Some(pod) = &prospect.pod else { return all };
    if holds_pods(world, namespace) {
        let engine = world.engine();
        let ownership = Some(WorkloadName::parse(&object.to_string()).into());
        let id = ObjectRef { namespace: namespace.clone(), ..ObjectRef::default() };
        let kept = engine.kept_for(&Pod { id, ownership, ..Pod::default() }, &pod.charge);
        let mut waits = match kept.is_empty() {
            true => engine.ledger.shortfalls(namespace, &pod.charge),
            false => {
                Vec::from_iter(engine.ledger.shortfall_of_all(namespace, std::slice::from_ref(&pod.charge), &kept))
            }
        };
        if waits.is_empty() && kept.is_empty() {
            let quotas = engine.ledger.quotas_for(namespace, &pod.charge).map(|(_, usage)| &usage.quota);
            let blocked = quotas.filter(|quota| quota.order == Order::Strict && engine.line_length(&quota.key) > 0);
            waits.extend(blocked.map(|quota| Shortfall { quota: quota.key.clone(), lacks: Vec::new() }));
        }
        all.extend(waits.into_iter().map(Obstacle::at_gate));
    }
    all
}
