//! One quota: its limits, and what defeats it.

use super::{Cost, Figure, Reference, Source};
use crate::live::Snapshot;
use crate::world::{ObjectKind, World};
use serde::Serialize;
use tollgate_api::crd::ResourceList;
use tollgate_api::crd::quota::KeptFor;
use tollgate_api::kind::Kind;
use tollgate_api::view::quota::StoredQuota;
use tollgate_core::action::ActionKind;
use tollgate_core::amount::resource::Meter;
use tollgate_core::limits::grants::Grant;
use tollgate_core::limits::ledger::{QuotaUsage, Sum};
use tollgate_core::limits::quota::{Limit, Order, QuotaKey};
use tollgate_core::policy::audit::Excess;
use tollgate_core::{Amount, Name, Resource, Time};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct QuotaReport {
    #[serde(flatten)]
    pub quota: Reference,
    /// No pod passes an earlier one that does not fit.
    pub strict: bool,
    /// It holds and refuses nothing.
    pub audit: bool,
    /// Its `Enforced` condition. `None` if the leader has published none that the caller can read.
    pub enforced: Option<bool>,
    /// The names of its scopes.
    pub scopes: Vec<String>,
    /// The namespaces that it covers, as far as the caller can tell.
    pub namespaces: Vec<Name>,
    pub limits: Vec<LimitReport>,
    pub problems: Vec<Problem>,
    /// How many pods stand in its line, of those that the caller can see.
    pub queue_length: usize,
    /// The workloads that room is kept for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kept_for: Vec<KeptRoom>,
    /// The pods that hold room and fit no node, of those that the caller can see. The longest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unschedulable: Vec<Unschedulable>,
    /// Those that have not ended, the first to end first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub grants: Vec<GrantReport>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GrantReport {
    pub name: Name,
    pub extra: Vec<Cost>,
    /// Only while it has not started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<jiff::Timestamp>,
    pub until: jiff::Timestamp,
}

fn grants(stored: Option<&StoredQuota>, now: Time) -> Vec<GrantReport> {
    let listed = stored
        .into_iter()
        .flat_map(|it| it.status.report.grants.iter().flatten().filter_map(|one| one.grant(it.key())));
    let cost = |Limit { name, resource, hard }| Cost {
        resource: name,
        amount: Figure::of(&resource, hard),
        source: Source::Published,
    };
    let report = |Grant { name, extra, from, until, .. }| GrantReport {
        name,
        extra: extra.into_iter().map(cost).collect(),
        from: from.filter(|from| *from > now).map(Into::into),
        until: until.into(),
    };
    let mut all: Vec<_> = listed.filter(|grant| grant.until > now).map(report).collect();
    all.sort_by_key(|grant| grant.until);
    all
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KeptRoom {
    pub namespace: Name,
    /// Such as `deployment/web`.
    pub workload: Name,
    pub amounts: Vec<Cost>,
    pub until: jiff::Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Unschedulable {
    pub pod: Reference,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<Reference>,
    pub since: jiff::Timestamp,
    pub seconds: u64,
    pub uses: Vec<Cost>,
}

impl KeptRoom {
    fn read(KeptFor { namespace, workload, amounts, until }: &KeptFor) -> Option<Self> {
        let amounts = amounts.iter().filter_map(|(name, amount)| {
            let amount = Figure::of(&Resource::named(name), amount.text().parse().ok()?);
            Some(Cost { resource: name.into(), amount, source: Source::Published })
        });
        Some(Self {
            namespace: namespace.into(),
            workload: workload.into(),
            amounts: amounts.collect(),
            until: until.parse().ok()?,
        })
    }
}

fn unschedulable(world: &World, usage: &QuotaUsage) -> Vec<Unschedulable> {
    let engine = world.engine();
    let holders = engine.unschedulable(usage, None).map(|(pod, since)| Unschedulable {
        pod: Reference::of(ObjectKind::Pod, &pod.id),
        workload: world.workload(pod.id.uid),
        since: since.into(),
        seconds: engine.now.wall.since(since).as_secs(),
        uses: engine
            .pod_bill(pod.id.uid)
            .map(|bill| super::usage::under(&usage.quota, &bill.charge.usage))
            .unwrap_or_default(),
    });
    let mut holders: Vec<_> = holders.collect();
    holders.sort_by(|one, other| (one.since, &one.pod).cmp(&(other.since, &other.pod)));
    holders
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LimitReport {
    /// As the quota spells it.
    pub resource: Name,
    pub hard: Figure,
    /// `None` for an object count that nobody has published yet.
    pub used: Option<Figure>,
    /// That of `used`.
    pub source: Source,
    /// What the pods that the caller can see add up to, where that is not the published figure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recomputed: Option<Figure>,
    /// What workers and helper claims use besides, free of charge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waived: Option<Figure>,
    /// What is kept besides for writes that have not arrived.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserved: Option<Figure>,
    /// What is kept besides for pods that replace others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept: Option<Figure>,
}

/// A condition that is not true.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    /// Such as `Enforced` or `Bounded`.
    pub condition: String,
    pub reason: String,
    pub message: String,
}

/// What a quota in audit mode would hold or refuse if it were enforced. Always recomputed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct AuditFinding {
    pub quota: Reference,
    pub object: Reference,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<Reference>,
    /// It would be refused, not held.
    pub refused: bool,
    /// It would have started, and then been evicted for work within its guarantee.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub evicted: bool,
    pub message: String,
}

impl LimitReport {
    /// How much of the limit is used, where 1 is all. Any use of a limit of zero is infinite.
    pub fn share(&self) -> f64 {
        self.used.as_ref().filter(|used| used.value > 0.0).map_or(0.0, |used| used.value / self.hard.value)
    }
}

impl QuotaReport {
    pub(super) fn of(snapshot: &Snapshot, usage: &QuotaUsage) -> Self {
        let (world, quota) = (&snapshot.world, &usage.quota);
        let stored = world.published().quota(&quota.key);
        // One namespace tells nothing of what an ancestor of its node uses.
        let sees_all = world.part().is_none() || !quota.key.is_node();
        let limit = |(limit, sum): (&Limit, &Sum)| {
            let (figure, meter) = (|amount| Figure::of(&limit.resource, amount), limit.resource.meter());
            let published = stored.and_then(|stored| stored.used(&limit.name));
            let comparable = meter == Meter::Pod && snapshot.lacks(Kind::POD).is_none();
            let besides = |list: &Option<ResourceList>| {
                let amount: Amount = list.as_ref()?.get(limit.name.as_str())?.text().parse().ok()?;
                (!amount.is_zero()).then(|| figure(amount))
            };
            LimitReport {
                resource: limit.name.clone(),
                hard: figure(limit.hard),
                used: published.or((meter != Meter::Object && sees_all).then_some(sum.used)).map(figure),
                source: if published.is_some() { Source::Published } else { Source::Recomputed },
                recomputed: published.filter(|used| comparable && *used != sum.used).map(|_| figure(sum.used)),
                waived: stored.and_then(|stored| besides(&stored.status.report.waived)),
                reserved: stored.and_then(|stored| besides(&stored.status.report.reserved)),
                kept: stored.and_then(|stored| besides(&stored.status.report.kept)),
            }
        };
        let conditions = || stored.into_iter().flat_map(|stored| stored.status.report.conditions.iter().flatten());
        let enforced = conditions().find(|condition| condition.r#type == "Enforced");
        let problems = conditions().filter(|condition| condition.status != "True").map(|condition| Problem {
            condition: condition.r#type.clone(),
            reason: condition.reason.clone().unwrap_or_default(),
            message: condition.message.clone().unwrap_or_default(),
        });
        let spec = stored.map(|stored| &stored.view.spec);
        let expressions = spec.and_then(|spec| spec.scope_selector.as_ref()?.match_expressions.as_ref());
        let selected = expressions.into_iter().flatten().map(|expression| match &expression.values {
            Some(values) => format!("{} {} {}", expression.scope_name, expression.operator, values.join(",")),
            None => format!("{} {}", expression.scope_name, expression.operator),
        });
        Self {
            quota: (&quota.key).into(),
            strict: quota.order == Order::Strict,
            audit: quota.audit,
            enforced: enforced.map(|condition| condition.status == "True"),
            scopes: spec.and_then(|spec| spec.scopes.clone()).into_iter().flatten().chain(selected).collect(),
            namespaces: usage.namespaces.keys().filter(|name| !world.is_stand_in(name)).cloned().collect(),
            limits: quota.limits.iter().zip(&usage.total).map(limit).collect(),
            problems: problems.collect(),
            queue_length: world.engine().line_length(&quota.key),
            kept_for: stored
                .iter()
                .flat_map(|it| it.status.report.kept_for.iter().flatten())
                .filter_map(KeptRoom::read)
                .collect(),
            unschedulable: unschedulable(world, usage),
            grants: grants(stored, world.engine().now.wall),
        }
    }
}

pub(super) fn audit_findings(world: &World, key: &QuotaKey) -> Vec<AuditFinding> {
    let excesses = world.engine().would_hold(key).into_iter();
    let finding = |excess: Excess| {
        let refused = excess.is_refused();
        let kind = if excess.kind == ActionKind::Claim { ObjectKind::Claim } else { ObjectKind::Pod };
        AuditFinding {
            quota: key.into(),
            object: Reference::of(kind, &excess.object),
            workload: world.workload(excess.object.uid),
            refused,
            evicted: excess.evicted,
            message: excess.cause(),
        }
    };
    excesses.filter(|excess| !world.is_stand_in(&excess.object.namespace)).map(finding).collect()
}
