//! An explanation, with its long lists cut into pages.

use super::card::Card;
use super::rows::{Spared, timeless};
use super::{Failure, LONG, SHORT, Sort};
use crate::dashboard::board::Board;
use crate::dashboard::query::{BadQuery, Page, Query};
use crate::report::{
    AuditFinding, ClaimDetails, Consumer, Cost, Explanation, Lack, Member, ObjectKind, Overview, Reference, Remark,
    State, Wait,
};
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct View<'a> {
    object: &'a Reference,
    state: State,
    summary: &'a str,
    price: &'a [Cost],
    pricing: Page<&'a String>,
    binding_quota: Option<&'a Reference>,
    shortfall: &'a [Lack],
    remedies: &'a [String],
    claim: Option<&'a ClaimDetails>,
    quotas: Page<Card<'a>>,
    /// Those of the sort that the parameter `of` names, or all.
    consumers: Page<&'a Consumer>,
    consumer_counts: [(Sort, usize); 3],
    used_elsewhere: &'a [Cost],
    members: Page<&'a Member>,
    queue: Page<Wait>,
    waived: Page<Spared>,
    audit: Page<&'a AuditFinding>,
    remarks: Page<&'a Remark>,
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
            summary: &told.summary,
            price: &told.price,
            pricing: query.page("pricing", LONG, told.pricing.iter())?,
            binding_quota: told.binding_quota.as_ref(),
            shortfall: &told.shortfall,
            remedies: &told.remedies,
            claim: told.claim.as_ref(),
            quotas: query.page("quotas", SHORT, told.quotas.iter())?.map(card),
            consumers: query.page("consumers", LONG, of_sort(wanted))?,
            consumer_counts: Sort::ALL.map(|sort| (sort, of_sort(Some(sort)).count())),
            used_elsewhere: &told.used_elsewhere,
            members: query.page("members", SHORT, told.members.iter())?,
            queue: query.page("queue", SHORT, told.waiting.iter())?.map(timeless),
            waived: query.page("waived", SHORT, told.waived.iter())?.map(|waiver| Spared::of(board, waiver)),
            audit: query.page("audit", SHORT, told.audit.iter())?,
            remarks: query.page("remarks", SHORT, told.remarks.iter())?,
        })
    }
}
