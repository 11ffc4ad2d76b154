//! All that a world holds, at a glance.

use super::quota::audit_findings;
use super::wait::Waits;
use super::{AuditFinding, NodeReport, ObjectKind, QuotaReport, Source, Wait, Waiver, tree, waiver};
use crate::live::{Cause, Gap, Snapshot};
use crate::world::World;
use serde::Serialize;
use std::time::Duration;
use tollgate_api::kind::Kind;
use tollgate_core::settings::Suspension;
use tollgate_core::{Name, Time};

/// Far more than a takeover needs, and than two clocks should differ by.
const LEASE_OVERDUE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    /// `None` for all.
    pub namespace: Option<Name>,
    pub vm_pricing: Pricing,
    /// Cluster quotas first, then by namespace and name.
    pub quotas: Vec<QuotaReport>,
    /// The nodes of the SharedQuotas' trees, each before those below it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trees: Vec<NodeReport>,
    /// In the order of the queue.
    pub waiting: Vec<Wait>,
    pub waived: Vec<Waiver>,
    pub audit: Vec<AuditFinding>,
    pub notes: Vec<Note>,
    pub unseen: Vec<Gap>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Pricing {
    /// The `AAQ`'s `configName`.
    pub mode: String,
    pub source: Source,
}

/// Something to know about all that is shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Note {
    /// `NotInstalled`, `NoLeader`, `Suspended`, `NotGated`, `Calculators`, `FiguresDiffer`, `Outage` or, in a watch, `Stale`.
    pub code: &'static str,
    pub message: String,
}

impl Pricing {
    pub(super) fn of(world: &World) -> Self {
        let source = if world.installation().is_some() { Source::Published } else { Source::Recomputed };
        Self { mode: format!("{:?}", world.engine().limits.settings().mode), source }
    }
}

fn listed<'a>(names: impl IntoIterator<Item = &'a Name>) -> String {
    names.into_iter().map(Name::as_str).collect::<Vec<_>>().join(", ")
}

fn suspension(world: &World) -> Option<String> {
    let place = match (&world.installation()?.suspension, world.part()) {
        (Suspension::Everywhere, _) => "everywhere".into(),
        (Suspension::In(names), Some(own)) => format!("in {}", names.get(own)?),
        (Suspension::In(names), None) if names.is_empty() => return None,
        (Suspension::In(names), None) => format!("in {}", listed(names)),
    };
    Some(format!("enforcement is suspended {place}; `tollgate resume` ends that"))
}

pub(super) fn notes(snapshot: &Snapshot, quotas: &[QuotaReport]) -> Vec<Note> {
    let (world, engine) = (&snapshot.world, snapshot.world.engine());
    let absent = if snapshot.lacks(Kind::QUOTA) == Some(&Cause::Absent) {
        Some("this cluster does not serve Tollgate's quotas, so nothing is enforced")
    } else {
        let missing = snapshot.lacks(Kind::AAQ).is_none() && world.installation().is_none();
        missing.then_some("this cluster has no valid AAQ resource, so nothing may be enforced")
    };
    let renewed = world.published().renewed;
    let overdue = renewed.filter(|at| engine.now.wall.since(Time(at.as_millisecond())) > LEASE_OVERDUE);
    let suspended = suspension(world);
    let ungated = world.part().filter(|own| suspended.is_none() && !engine.limits.is_gated(own) && quotas.is_empty());
    let calculators = Some(world.calculators()).filter(|names| !names.is_empty());
    let differ = quotas.iter().flat_map(|quota| &quota.limits).any(|limit| limit.recomputed.is_some());
    let notes = [
        ("NotInstalled", absent.map(String::from)),
        (
            "NoLeader",
            overdue.map(|at| {
                format!("no replica has led since {at:.0}: nothing is released, and usage may be out of date")
            }),
        ),
        ("Suspended", suspended),
        ("NotGated", ungated.map(|own| format!("namespace {own} is not gated, so its pods are never held"))),
        (
            "Calculators",
            calculators.map(|names| {
                format!("calculators ({}) may change prices, and recomputed figures leave that out", listed(names))
            }),
        ),
        (
            "FiguresDiffer",
            differ.then(|| {
                "some published usage differs from what the pods add up to here: it may be a moment behind, \
                 or a calculator or something unseen may set a price"
                    .into()
            }),
        ),
    ];
    notes.into_iter().filter_map(|(code, message)| Some(Note { code, message: message? })).collect()
}

/// Costs one pass over the quotas, pods and claims. It leaves out who uses each quota: see [`super::breakdown`].
pub fn overview(snapshot: &Snapshot) -> Overview {
    let (world, engine) = (&snapshot.world, snapshot.world.engine());
    let keys = || engine.ledger.keys().filter(|key| !key.namespace.as_ref().is_some_and(|it| world.is_stand_in(it)));
    let quotas: Vec<_> = keys().filter_map(|key| Some(QuotaReport::of(snapshot, engine.usage(key)?))).collect();
    let counted = |namespace: &Name| engine.ledger.quotas_in(namespace).next().is_some();
    let claims = world.objects().filter(|(found, _)| found.kind == ObjectKind::Claim && counted(&found.namespace));
    let pods = engine.all_pods().filter(|pod| pod.role.is_some() && counted(&pod.id.namespace));
    let waiting = Waits::new(world).among(engine.all_pods());
    Overview {
        namespace: world.part().cloned(),
        vm_pricing: Pricing::of(world),
        trees: tree::nodes(world, &waiting, |_| true),
        waiting,
        waived: waiver::among(world, pods, claims.map(|(_, uid)| uid)),
        audit: keys().flat_map(|key| audit_findings(world, key)).collect(),
        notes: notes(snapshot, &quotas),
        unseen: snapshot.unseen.clone(),
        quotas,
    }
}
