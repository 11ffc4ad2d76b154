//! One object: what it costs, why it waits, and what would let it start.

mod advice;
mod answer;
mod claim;
mod explained;
mod fetch;
mod forecast;
mod outlook;
mod pricing;
mod prospect;
mod refusals;

pub use advice::Remedy;
pub use answer::Answer;
pub use claim::{ClaimDetails, Rendering};
pub use fetch::{Fetched, fetch, probe};

use super::overview::notes;
use super::quota::audit_findings;
use super::wait::{Waits, told_shortfall};
use super::{
    AuditFinding, Consumer, Cost, Lack, NodeReport, Note, ObjectKind, Pricing, QuotaReport, Reference, Wait, Waiver,
    breakdown, tree, waiver,
};
use crate::live::{Gap, Live, Snapshot};
use explained::Explained;
use outlook::Obstacle;
use serde::Serialize;
use std::collections::HashSet;
use tollgate_core::Name;
use tollgate_core::limits::quota::QuotaKey;
use tollgate_core::reason::Reason;
use tollgate_core::view::Position;

/// How many of a quota's consumers the explanation of another object names.
const LARGEST: usize = 5;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ExplainError {
    #[error("{0} not found{within}", within = within(.0))]
    NotFound(Reference),
    #[error("cannot read {0}: {1}")]
    Unreadable(Reference, String),
}

fn within(object: &Reference) -> String {
    if object.namespace.is_empty() { String::new() } else { format!(" in namespace {}", object.namespace) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum State {
    /// It is past the gate, or exists, and is counted.
    Admitted,
    /// It, or one of its pods, is at the gate. Or a quota keeps it from having all its pods.
    Waiting,
    /// It has no pod or claim at present.
    Idle,
    /// It has ended, and costs nothing.
    Ended,
    /// A claim that is being deleted.
    Terminating,
    /// For a quota.
    Enforced,
    NotEnforced,
    /// For a quota that has no condition which the caller can read.
    Unknown,
}

/// A pod or a claim that belongs to the object.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Member {
    #[serde(flatten)]
    pub object: Reference,
    pub state: State,
    pub price: Vec<Cost>,
}

/// One of Tollgate's events, or a condition of the object's own that tells of a failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Remark {
    pub object: Reference,
    pub reason: Name,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    #[serde(flatten)]
    pub object: Reference,
    pub state: State,
    /// One sentence.
    pub summary: String,
    pub answer: Answer,
    pub vm_pricing: Pricing,
    /// That of all its members, waiting ones included. For an idle object, what starting it would cost.
    pub price: Vec<Cost>,
    /// How the price came about, a sentence at a time.
    pub pricing: Vec<String>,
    pub members: Vec<Member>,
    /// Its pods at the gate or, for a quota, those that wait on it. In the order of the queue.
    pub waiting: Vec<Wait>,
    /// The quota that holds its first waiting pod, or is in the way of its next pod or claim. Never a native one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binding_quota: Option<Reference>,
    /// In that quota, or in the native one that the summary names.
    pub shortfall: Vec<Lack>,
    /// The quotas that count it, the binding one first.
    pub quotas: Vec<QuotaReport>,
    /// The nodes of a tree that count it. For a node, its ancestors and its children too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trees: Vec<NodeReport>,
    /// The largest consumers of the binding quota or, for a quota, all of them.
    pub consumers: Vec<Consumer>,
    /// For a cluster quota seen from one namespace, what the other namespaces use.
    pub used_elsewhere: Vec<Cost>,
    /// What would let it start, a sentence each.
    pub remedies: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<ClaimDetails>,
    pub waived: Vec<Waiver>,
    pub audit: Vec<AuditFinding>,
    pub remarks: Vec<Remark>,
    pub notes: Vec<Note>,
    pub unseen: Vec<Gap>,
}

impl From<Position> for State {
    fn from(position: Position) -> Self {
        match position {
            Position::Charged => Self::Admitted,
            Position::Over => Self::Ended,
            _ => Self::Waiting,
        }
    }
}

impl Live {
    pub async fn explain(&self, object: &Reference) -> Result<Explanation, ExplainError> {
        let fetched = fetch(&self.cluster, object).await?;
        self.read(|snapshot| explain(snapshot, object, &fetched))
    }
}

pub fn explain(snapshot: &Snapshot, object: &Reference, fetched: &Fetched) -> Result<Explanation, ExplainError> {
    let mut explanation = match object.quota_key() {
        _ if object.kind.is_namespaced() && snapshot.world.is_stand_in(&object.namespace) => None,
        Some(key) => {
            of_quota(snapshot, &key).map(|found| Explanation { answer: Answer::of_quota(snapshot, &found), ..found })
        }
        None => {
            let mut subject = Explained::read(snapshot, object, fetched)?;
            subject.prospect = prospect::Prospect::of(&snapshot.world, &subject);
            Some(of_subject(snapshot, &subject))
        }
    }
    .ok_or_else(|| match snapshot.lacks(object.kind.api()) {
        Some(_) if object.kind == ObjectKind::Quota => {
            ExplainError::Unreadable(object.clone(), format!("{} cannot be listed", object.kind.api().plural))
        }
        _ => ExplainError::NotFound(object.clone()),
    })?;
    explanation.notes = notes(snapshot, &explanation.quotas);
    let outage = |cause| Note { code: "Outage", message: format!("the API server cannot reach Tollgate: {cause}") };
    explanation.notes.extend(fetched.outage.as_ref().map(outage));
    Ok(explanation)
}

impl Explanation {
    fn blank(snapshot: &Snapshot, object: Reference, state: State, summary: String) -> Self {
        Self {
            object,
            state,
            summary,
            answer: Answer::default(),
            vm_pricing: Pricing::of(&snapshot.world),
            price: Vec::new(),
            pricing: Vec::new(),
            members: Vec::new(),
            waiting: Vec::new(),
            binding_quota: None,
            shortfall: Vec::new(),
            quotas: Vec::new(),
            trees: Vec::new(),
            consumers: Vec::new(),
            used_elsewhere: Vec::new(),
            remedies: Vec::new(),
            claim: None,
            waived: Vec::new(),
            audit: Vec::new(),
            remarks: Vec::new(),
            notes: Vec::new(),
            unseen: snapshot.unseen.clone(),
        }
    }
}

fn used_elsewhere(snapshot: &Snapshot, key: &QuotaKey) -> Vec<Cost> {
    let found = snapshot.world.engine().usage(key).zip(snapshot.world.used_elsewhere(key));
    found.map(|(usage, rest)| super::usage::under(&usage.quota, rest)).unwrap_or_default()
}

fn of_quota(snapshot: &Snapshot, key: &QuotaKey) -> Option<Explanation> {
    let (world, engine) = (&snapshot.world, snapshot.world.engine());
    let usage = engine.usage(key)?;
    let report = QuotaReport::of(snapshot, usage);
    let within = |kind| usage.namespaces.keys().flat_map(move |name| world.objects_in(name, kind)).map(|(_, uid)| uid);
    let pods = || within(ObjectKind::Pod).filter_map(|uid| engine.pod(uid));
    let line: HashSet<_> = engine.line(key).collect();
    let mut waiting = Waits::new(world).among(pods());
    waiting.retain(|wait| {
        wait.quota.as_ref() == Some(&report.quota) || world.uid(&wait.pod).is_some_and(|uid| line.contains(&uid))
    });
    let (state, verdict) = match report.enforced {
        _ if report.audit => (State::NotEnforced, "It only audits: it holds and refuses nothing."),
        Some(true) => (State::Enforced, "It is enforced."),
        Some(false) => (State::NotEnforced, "It is not enforced in full."),
        None => (State::Unknown, "Whether it is enforced has not been published here."),
    };
    Some(Explanation {
        waiting,
        consumers: breakdown(world, key)?,
        used_elsewhere: used_elsewhere(snapshot, key),
        waived: waiver::among(world, pods(), within(ObjectKind::Claim)),
        audit: audit_findings(world, key),
        quotas: vec![report],
        trees: tree::around(world, engine.ledger.id(key).filter(|_| key.is_node()).as_slice(), true),
        ..Explanation::blank(snapshot, key.into(), state, verdict.into())
    })
}

fn of_subject(snapshot: &Snapshot, subject: &Explained<'_>) -> Explanation {
    let (world, engine, namespace) = (&snapshot.world, snapshot.world.engine(), &subject.object.namespace);
    let pods = || subject.pods.iter().map(|bill| bill.pod);
    let waiting = Waits::new(world).among(pods());
    let first = waiting.first().and_then(|wait| subject.pods.iter().find(|bill| bill.pod.id.name == wait.pod.name));
    let obstacles: Vec<_> = match first.map(|bill| (bill, told_shortfall(world, bill.pod))) {
        Some((_, Some(told))) => vec![Obstacle::at_gate(told)],
        Some((bill, None)) => {
            let reason = engine.reason(bill.pod.id.uid);
            // Its own price is all that it needs, unless it has a group or kept room.
            let shortfalls = match matches!(reason, Some(Reason::Group { .. }))
                || !engine.kept_for(bill.pod, &bill.charge).is_empty()
            {
                true => reason.as_ref().and_then(Reason::shortfall).cloned().into_iter().collect(),
                false => engine.ledger.shortfalls(namespace, &bill.charge),
            };
            shortfalls.into_iter().map(Obstacle::at_gate).collect()
        }
        None => outlook::obstacles(world, &subject.object, &subject.prospect),
    };
    let (binding, shortfall) = match (waiting.first(), obstacles.first()) {
        (Some(wait), _) => (wait.quota.as_ref().and_then(Reference::quota_key), wait.shortfall.clone()),
        (None, Some(first)) => (first.own_quota().cloned(), first.short.lacks.iter().map(Lack::from).collect()),
        (None, None) => (None, Vec::new()),
    };

    let mut usages: Vec<_> = engine.ledger.quotas_in(namespace).map(|(_, usage)| usage).collect();
    usages.retain(|usage| Some(&usage.quota.key) == binding.as_ref() || subject.is_counted_by(&usage.quota));
    usages.sort_by_key(|usage| (Some(&usage.quota.key) != binding.as_ref(), &usage.quota.key));
    let members = subject.members(world);
    let mut audit: Vec<_> = usages.iter().flat_map(|usage| audit_findings(world, &usage.quota.key)).collect();
    audit.retain(|finding| members.iter().any(|member| member.object == finding.object));
    let consumers = binding.as_ref().map(|key| super::usage::largest(world, key, &shortfall)).unwrap_or_default();

    let (state, summary) = subject.verdict(world, &waiting, obstacles.first());
    let refusal = refusals::standing(subject);
    let state = if refusal.is_some() { State::Waiting } else { state };
    let mut price = Cost::list(&subject.total());
    if let ([only], [wait]) = (&members[..], &waiting[..])
        && only.object == wait.pod
    {
        price.clone_from(&wait.price);
    }
    let quotas: Vec<_> = usages.into_iter().map(|usage| QuotaReport::of(snapshot, usage)).collect();
    let remedies = advice::of(world, subject, first.zip(waiting.first()), &obstacles, &quotas);
    let found = Explanation {
        price,
        pricing: pricing::of(world, subject),
        remedies: remedies.iter().map(|remedy| remedy.words.clone()).collect(),
        claim: claim::details(world, subject),
        waived: waiver::among(world, pods(), subject.claims.iter().map(|bill| bill.claim.id.uid)),
        remarks: subject.remarks(world).into_iter().chain(refusal.clone()).collect(),
        quotas,
        trees: tree::around(world, engine.ledger.nodes_of(namespace), false),
        consumers: consumers.into_iter().take(LARGEST).collect(),
        used_elsewhere: binding.as_ref().map(|key| used_elsewhere(snapshot, key)).unwrap_or_default(),
        binding_quota: binding.as_ref().map(Reference::from),
        shortfall,
        members,
        waiting,
        audit,
        ..Explanation::blank(snapshot, subject.object.clone(), state, summary)
    };
    Explanation {
        answer: Answer::of(snapshot, (&found, subject), obstacles.first(), refusal.as_ref(), remedies),
        ..found
    }
}
