//! An explanation, with its long lists cut into pages.

use super::card::Card;
use super::rows::{Kept, Spared, Waiting};
use super::{Failure, LONG, SHORT, Sort};
use crate::dashboard::board::Board;
use crate::dashboard::query::{BadQuery, Page, Query};
use crate::report::{
    Answer, AuditFinding, ClaimDetails, Consumer, Cost, Explanation, Lack, Member, ObjectKind, Overview, Reference,
    Remark, State,
};
use crate::report::{Figure, Source};
use serde::Serialize;
use std::collections::BTreeMap;
use tollgate_core::{Amount, Name, Resource};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct View<'a> {
    object: &'a Reference,
    state: State,
    answer: &'a Answer,
    price: &'a [Cost],
    pricing: Page<&'a String>,
    binding_quota: Option<&'a Reference>,
    shortfall: &'a [Lack],
    claim: Option<&'a ClaimDetails>,
    quotas: Page<Card<'a>>,
    /// Those of the sort that the parameter `of` names, or all.
    consumers: Page<&'a Consumer>,
    consumer_counts: [(Sort, usize); 3],
    used_elsewhere: &'a [Cost],
    members: Page<&'a Member>,
    queue: Page<Waiting>,
    kept: Page<Kept<'a>>,
    /// For a quota that namespaces share, the part of each.
    parts: Page<Part<'a>>,
    waived: Page<Spared>,
    audit: Page<&'a AuditFinding>,
    remarks: Page<&'a Remark>,
}

#[derive(Serialize)]
struct Part<'a> {
    namespace: &'a Name,
    uses: Vec<Cost>,
}

/// The largest first.
fn parts(told: &Explanation) -> Vec<Part<'_>> {
    let Some(report) = told.quotas.first().filter(|_| !told.object.kind.is_namespaced()) else { return Vec::new() };
    let mut sums = BTreeMap::<_, (f64, BTreeMap<&Name, Amount>)>::from_iter(
        report.namespaces.iter().map(|name| (name, Default::default())),
    );
    for consumer in &told.consumers {
        let (share, sum) = sums.entry(&consumer.object.namespace).or_default();
        *share += consumer.share;
        consumer.uses.iter().for_each(|cost| *sum.entry(&cost.resource).or_default() += cost.amount.amount);
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by(|(_, one), (_, other)| other.0.total_cmp(&one.0));
    let cost = |(name, amount): (&Name, Amount)| Cost {
        resource: name.clone(),
        amount: Figure::of(&Resource::named(name), amount),
        source: Source::Recomputed,
    };
    sums.into_iter()
        .map(|(namespace, (_, sum))| Part { namespace, uses: sum.into_iter().map(cost).collect() })
        .collect()
}

/// The object that a query names.
pub fn subject(query: &Query) -> Result<Reference, Failure> {
    let part = |name| query.get(name).ok_or_else(|| Failure::NoObject(format!("the link has no {name}")));
    let kind = part("kind")?.parse::<ObjectKind>().map_err(|why| Failure::NoObject(why.to_string()))?;
    let namespace = if kind.is_namespaced() { part("namespace")? } else { "" };
    Ok(Reference::new(kind, namespace, part("name")?))
}

impl<'a> View<'a> {
    pub fn of(board: &Board, overview: &Overview, told: &'a Explanation, query: &Query) -> Result<Self, BadQuery> {
        let wanted = query.get("of").and_then(|kind| kind.parse().ok()).map(Sort::of);
        let of_sort = |sort: Option<Sort>| {
            told.consumers.iter().filter(move |one| sort.is_none_or(|sort| Sort::of(one.object.kind) == sort))
        };
        let card = |report| Card::of(board, overview, report, usize::MAX);
        Ok(Self {
            object: &told.object,
            state: told.state,
            answer: &told.answer,
            price: &told.price,
            pricing: query.page("pricing", LONG, told.pricing.iter())?,
            binding_quota: told.binding_quota.as_ref(),
            shortfall: &told.shortfall,

            claim: told.claim.as_ref(),
            quotas: query.page("quotas", SHORT, told.quotas.iter())?.map(card),
            consumers: query.page("consumers", LONG, of_sort(wanted))?,
            consumer_counts: Sort::ALL.map(|sort| (sort, of_sort(Some(sort)).count())),
            used_elsewhere: &told.used_elsewhere,
            members: query.page("members", SHORT, told.members.iter())?,
            queue: Waiting::page(board, query.page("queue", SHORT, told.waiting.iter())?),
            kept: query.page("kept", SHORT, told.quotas.iter().flat_map(Kept::within))?,
            parts: query.page("parts", LONG, parts(told).into_iter())?,
            waived: query.page("waived", SHORT, told.waived.iter())?.map(|waiver| Spared::of(board, waiver)),
            audit: query.page("audit", SHORT, told.audit.iter())?,
            remarks: query.page("remarks", SHORT, told.remarks.iter())?,
        })
    }
}
