//! The pods at the gate, and why each is there.

use super::{Cost, Figure, ObjectKind, Reference, Source};
use crate::world::World;
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};
use tollgate_core::limits::fit::{self, Shortfall};
use tollgate_core::limits::ledger::QuotaUsage;
use tollgate_core::limits::quota::{Quota, QuotaKey};
use tollgate_core::object::pod::{Gate, Pod};
use tollgate_core::reason::{GroupWait, Reason};
use tollgate_core::view::{PodBill, Position};
use tollgate_core::volumes::checks::Fault;
use tollgate_core::{Name, Resource, Uid};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Wait {
    pub pod: Reference,
    /// The VM, Deployment or other workload that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<Reference>,
    pub since: jiff::Timestamp,
    pub waited_seconds: u64,
    pub price: Vec<Cost>,
    /// The leader's, if the caller can read it.
    pub reason: Why,
    /// Present only where this view comes to another reason than the leader has published.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recomputed: Option<Why>,
    /// The quota that binds. This and the next two are recomputed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota: Option<Reference>,
    pub shortfall: Vec<Lack>,
    /// The further quotas that it does not fit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<Reference>,
    /// The group that it starts with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<Group>,
    /// In that quota's line. A pod that could never fit has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Why {
    /// The reason of the leader's event, or `Fits` or `OtherGates`, for which it writes none.
    pub code: Name,
    pub message: String,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Group {
    pub name: String,
    pub size: u32,
}

/// One limit that is in the way.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Lack {
    pub resource: Name,
    pub requested: Figure,
    pub used: Figure,
    pub hard: Figure,
    pub short_by: Figure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Place {
    /// From 1.
    pub position: usize,
    pub of: usize,
    /// It counts only one namespace's part of a cluster quota's line.
    pub partial: bool,
}

impl From<&fit::Lack> for Lack {
    fn from(lack: &fit::Lack) -> Self {
        let figure = |amount| Figure::of(&lack.resource, amount);
        Self {
            resource: lack.name.clone(),
            requested: figure(lack.requested),
            used: figure(lack.used),
            hard: figure(lack.hard),
            short_by: figure(lack.used + lack.requested - lack.hard),
        }
    }
}

impl Lack {
    /// It would not fit even if the quota were empty.
    pub fn is_hopeless(&self) -> bool {
        self.requested.amount > self.hard.amount
    }
}

/// The shortfall by the price and the usage that the leader has published, where a price worked out here is in doubt.
pub(super) fn told_shortfall(world: &World, pod: &Pod) -> Option<Shortfall> {
    let (engine, told) = (world.engine(), world.published().why_waiting(&pod.id)?);
    if world.calculators().is_empty() && engine.reason(pod.id.uid).is_some_and(|own| told.agrees_with(&own)) {
        return None;
    }
    let name = told.exceeded_quota()?;
    let mut named = engine.ledger.quotas_in(&pod.id.namespace).filter(|(_, usage)| usage.quota.key.name == name);
    named.find_map(|(_, QuotaUsage { quota, .. })| {
        let stored = world.published().quota(&quota.key)?;
        let known = told.requested().filter_map(|(name, amount)| {
            let limit = quota.limits.iter().find(|limit| limit.name == name)?;
            Some((limit.clone(), (limit.resource.clone(), amount), stored.used(name)?))
        });
        let (limits, requested, used): (Vec<_>, BTreeMap<_, _>, Vec<_>) = known.collect();
        Quota { limits, ..quota.clone() }.shortfall(&requested.into(), used)
    })
}

/// Describes waiting pods, and walks each quota's line at most once.
pub(super) struct Waits<'a> {
    world: &'a World,
    lines: HashMap<QuotaKey, HashMap<Uid, usize>>,
}

impl<'a> Waits<'a> {
    pub fn new(world: &'a World) -> Self {
        Self { world, lines: HashMap::new() }
    }

    /// Those of `pods` that are at the gate, in the order of the queue.
    pub fn among(&mut self, pods: impl Iterator<Item = &'a Pod>) -> Vec<Wait> {
        let mut gated: Vec<_> = pods.filter(|pod| pod.gate != Gate::Open).collect();
        let engine = self.world.engine();
        gated.sort_by_key(|pod| engine.rank(pod));
        gated.into_iter().filter_map(|pod| self.describe(&engine.pod_bill(pod.id.uid)?)).collect()
    }

    fn place(&mut self, quota: &QuotaKey, pod: Uid) -> Option<Place> {
        let engine = self.world.engine();
        let line = self.lines.entry(quota.clone()).or_insert_with(|| engine.line(quota).zip(1..).collect());
        let partial = quota.namespace.is_none() && self.world.part().is_some();
        line.get(&pod).map(|position| Place { position: *position, of: line.len(), partial })
    }

    fn describe(&mut self, bill: &PodBill<'_>) -> Option<Wait> {
        let (world, engine, pod) = (self.world, self.world.engine(), bill.pod);
        let reason = engine.reason(pod.id.uid);
        let (code, message) = match (&reason, bill.position) {
            (_, Position::Charged | Position::Over) => return None,
            (_, Position::OtherGates) => (
                "OtherGates",
                format!("it is considered once its other scheduling gates have gone: {}", pod.other_gates.join(", ")),
            ),
            (Some(reason), _) => (reason.code(), format!("{reason}{}", engine.loans(pod, reason).unwrap_or_default())),
            (None, _) => ("Fits", "it fits, and the leader has yet to release it".into()),
        };
        let own = Why { code: code.into(), message, source: Source::Recomputed };
        let told = world.published().why_waiting(&pod.id);
        let agreed = told.zip(reason.as_ref()).is_some_and(|(told, reason)| told.agrees_with(reason));
        let (why, recomputed) = match told {
            Some(told) => {
                let why = Why { code: told.reason.clone(), message: told.message.clone(), source: Source::Published };
                (why, (!agreed).then_some(own))
            }
            None => (own, None),
        };

        let mut price = Cost::list(&bill.charge.usage);
        for (name, amount) in told
            .filter(|told| told.reason == "QuotaExceeded" && told.exceeded_quota().is_some())
            .iter()
            .flat_map(|told| told.requested())
        {
            let resource = Resource::named(name);
            let amount = Figure::of(&resource, amount);
            price.retain(|cost| cost.resource != resource.as_str());
            price.push(Cost { resource: resource.as_str().into(), amount, source: Source::Published });
        }
        price.sort_by(|a, b| a.resource.cmp(&b.resource));

        let reason = told_shortfall(world, pod).map(Reason::Exceeded).or(reason);
        let (quota, lacks) = match &reason {
            Some(Reason::Exceeded(short) | Reason::Group { wait: GroupWait::Exceeded(short), .. }) => {
                (Some(&short.quota), &short.lacks[..])
            }
            // That may be a native quota.
            Some(Reason::Volume(Fault::OverQuota(short))) => {
                (engine.usage(&short.quota).map(|_| &short.quota), &short.lacks[..])
            }
            Some(Reason::Behind(quota)) => (Some(quota), &[][..]),
            _ => (None, &[][..]),
        };
        let all = matches!(reason, Some(Reason::Exceeded(_)))
            .then(|| engine.ledger.shortfalls(&pod.id.namespace, &bill.charge));
        let group =
            pod.membership.as_ref().and_then(|it| Some(Group { name: it.group.to_string(), size: it.size.valid()? }));
        Some(Wait {
            also: all
                .iter()
                .flatten()
                .filter(|short| Some(&short.quota) != quota)
                .map(|short| (&short.quota).into())
                .collect(),
            group,
            pod: Reference::of(ObjectKind::Pod, &pod.id),
            workload: world.workload(pod.id.uid),
            since: jiff::Timestamp::from_millisecond(pod.created.0).unwrap_or_default(),
            waited_seconds: engine.waited(pod).as_secs(),
            price,
            reason: why,
            recomputed,
            quota: quota.map(Reference::from),
            shortfall: lacks.iter().map(Lack::from).collect(),
            place: quota.and_then(|quota| self.place(quota, pod.id.uid)),
        })
    }
}
