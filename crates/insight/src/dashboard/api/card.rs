//! A quota, with all that it takes to draw its bars.

use super::Sort;
use crate::dashboard::board::Board;
use crate::dashboard::history::Series;
use crate::report::{Cost, GrantReport, LimitReport, Overview, Problem, QuotaReport, Reference, Wait};
use serde::Serialize;
use tollgate_core::Resource;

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
    namespace_count: usize,
    /// It may cover namespaces that are out of sight.
    partial: bool,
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
    /// With bars for the limits that are in the way and then the fullest, `most` in all.
    pub fn of(board: &Board, overview: &Overview, report: &'a QuotaReport, most: usize) -> Self {
        let quota = &report.quota;
        let consumers = board.breakdown(quota);
        let waits: Vec<_> =
            overview.waiting.iter().filter(|wait| wait.quota.iter().chain(&wait.also).any(|it| it == quota)).collect();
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
        let is_free = |limit: &LimitReport| {
            let (resource, used) =
                (Resource::named(&limit.resource), limit.used.as_ref().map(|it| it.amount).unwrap_or_default());
            let lacks = |wait: &&Wait| match wait.quota.as_ref() == Some(quota) {
                true => wait.shortfall.iter().any(|lack| lack.resource == limit.resource),
                false => wait
                    .price
                    .iter()
                    .any(|it| it.resource == resource.as_str() && used + it.amount.amount > limit.hard.amount),
            };
            !waits.iter().any(lacks)
        };
        limits.sort_by(|(_, a), (_, b)| b.share().total_cmp(&a.share()));
        limits.sort_by_cached_key(|(_, limit)| is_free(limit));
        limits.truncate(most);
        limits.sort_by_cached_key(|(index, limit)| (is_free(limit), *index));
        Self {
            quota,
            strict: report.strict,
            audit: report.audit,
            enforced: report.enforced,
            scopes: &report.scopes,
            problems: &report.problems,
            grants: &report.grants,
            partial: overview.namespace.is_some() && quota.namespace.is_empty(),
            namespace_count: report.namespaces.len(),
            waiting: waits.len(),
            would_hold: overview.audit.iter().filter(|finding| finding.quota == *quota).count(),
            bars: limits.into_iter().map(|(_, limit)| bar(limit)).collect(),
            limit_count: report.limits.len(),
        }
    }
}
