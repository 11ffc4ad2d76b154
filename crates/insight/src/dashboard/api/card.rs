//! A quota, with all that it takes to draw its bars.

use super::Sort;
use crate::dashboard::board::Board;
use crate::dashboard::history::Series;
use crate::report::{Cost, GrantReport, LimitReport, Overview, Problem, QuotaReport, Reference};
use serde::Serialize;
use tollgate_core::{Name, Resource};

/// How many of a cluster quota's namespaces are named.
const NAMED: usize = 20;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Card<'a> {
    quota: &'a Reference,
    strict: bool,
    audit: bool,
    enforced: Option<bool>,
    scopes: &'a [String],
    problems: &'a [Problem],
    grants: &'a [GrantReport],
    namespaces: &'a [Name],
    namespace_count: usize,
    /// The pods that it binds.
    waiting: usize,
    would_hold: usize,
    bars: Vec<Bar<'a>>,
    limit_count: usize,
}

#[derive(Serialize)]
struct Bar<'a> {
    #[serde(flatten)]
    limit: &'a LimitReport,
    /// What each sort of consumer uses, of those that the caller can see.
    parts: [(Sort, f64); 3],
    /// What the pods that it binds ask for.
    wanted: f64,
    history: Series,
}

fn sum<'a>(costs: impl Iterator<Item = &'a Cost>, resource: &str) -> f64 {
    costs.filter(|cost| cost.resource == resource).map(|cost| cost.amount.value).sum()
}

impl<'a> Card<'a> {
    /// With bars for the `most` fullest limits, in the quota's order.
    pub fn of(board: &Board, overview: &Overview, report: &'a QuotaReport, most: usize) -> Self {
        let quota = &report.quota;
        let consumers = board.breakdown(quota);
        let waits: Vec<_> = overview.waiting.iter().filter(|wait| wait.quota.as_ref() == Some(quota)).collect();
        let bar = |limit: &'a LimitReport| {
            let of_sort = |sort| consumers.iter().filter(move |consumer| Sort::of(consumer.object.kind) == sort);
            Bar {
                limit,
                parts: Sort::ALL.map(|sort| (sort, sum(of_sort(sort).flat_map(|one| &one.uses), &limit.resource))),
                wanted: sum(waits.iter().flat_map(|wait| &wait.price), Resource::named(&limit.resource).as_str()),
                history: board.history(quota, &limit.resource),
            }
        };
        let mut limits: Vec<_> = report.limits.iter().enumerate().collect();
        limits.sort_by(|(_, a), (_, b)| b.share().total_cmp(&a.share()));
        limits.truncate(most);
        limits.sort_by_key(|(index, _)| *index);
        Self {
            quota,
            strict: report.strict,
            audit: report.audit,
            enforced: report.enforced,
            scopes: &report.scopes,
            problems: &report.problems,
            grants: &report.grants,
            namespaces: report.namespaces.get(..NAMED).unwrap_or(&report.namespaces),
            namespace_count: report.namespaces.len(),
            waiting: waits.len(),
            would_hold: overview.audit.iter().filter(|finding| finding.quota == *quota).count(),
            bars: limits.into_iter().map(|(_, limit)| bar(limit)).collect(),
            limit_count: report.limits.len(),
        }
    }
}
