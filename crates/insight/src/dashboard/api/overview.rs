//! The first screen: totals, and one page each of the quotas, the queue and what is waived.

use super::card::Card;
use super::rows::{Kept, Spared, Waiting};
use super::{LONG, SHORT};
use crate::dashboard::board::Board;
use crate::dashboard::query::{BadQuery, Page, Query};
use crate::report::{AuditFinding, NodeReport, ObjectKind, Overview, QuotaReport, Reference};
use crate::world::World;
use serde::Serialize;
use std::collections::HashSet;

const CARDS: usize = 12;
const NODES: usize = 50;
const BARS: usize = 5;

#[derive(Serialize)]
pub struct View<'a> {
    totals: Totals,
    quotas: Page<Card<'a>>,
    /// The nodes of the trees, each before those below it.
    trees: Page<&'a NodeReport>,
    queue: Page<Waiting>,
    kept: Page<Kept<'a>>,
    waived: Page<Spared>,
    audit: Page<&'a AuditFinding>,
    /// The VMs, pods and claims that a search finds.
    objects: Option<Page<Reference>>,
}

/// Of all that is in sight, whatever the search.
#[derive(Serialize)]
struct Totals {
    quotas: usize,
    full: usize,
    waiting: usize,
    oldest: Option<jiff::Timestamp>,
    waived: usize,
    unenforced: usize,
    audits: usize,
    nodes: usize,
    borrowers: usize,
}

fn is_full(report: &QuotaReport) -> bool {
    report.limits.iter().any(|limit| limit.used.as_ref().is_some_and(|used| used.amount >= limit.hard.amount))
}

fn is_unenforced(report: &QuotaReport) -> bool {
    report.audit || report.enforced == Some(false)
}

/// What a search looks at, such as `team/web vm`.
fn words<'a>(objects: impl IntoIterator<Item = &'a Reference>) -> String {
    let of = |object: &Reference| {
        let kind = match object.kind {
            ObjectKind::Claim => "pvc claim",
            ObjectKind::Quota => "arq quota",
            ObjectKind::ClusterQuota => "acrq cluster quota",
            ObjectKind::SharedQuota => "shq shared quota",
            other => other.short(),
        };
        format!("{}/{} {object} {kind} ", object.namespace, object.name)
    };
    objects.into_iter().map(of).collect()
}

fn find(world: &World, query: &Query) -> Result<Page<Reference>, BadQuery> {
    let stands_for_itself = |object: &&Reference| {
        object.kind != ObjectKind::Vmi || world.uid(&Reference { kind: ObjectKind::Vm, ..(*object).clone() }).is_none()
    };
    let found = world
        .objects()
        .map(|(object, _)| object)
        .filter(|object| query.covers(&object.namespace) && query.matches(|| words([*object])));
    Ok(query.page("objects", CARDS, found.filter(stands_for_itself))?.map(Reference::clone))
}

impl<'a> View<'a> {
    pub fn of(board: &Board, overview: &'a Overview, query: &Query) -> Result<Self, BadQuery> {
        let Overview { quotas: all, trees, waiting, waived, audit, .. } = overview;
        let show = query.get("show");
        let rows = if show.is_some() { LONG } else { SHORT };

        let binding: HashSet<_> = waiting.iter().flat_map(|wait| wait.quota.iter().chain(&wait.also)).collect();
        let mut quotas: Vec<_> = (all.iter().filter(|report| show != Some("unenforced") || is_unenforced(report)))
            .filter(|report| query.get("in").is_none() || report.namespaces.iter().any(|name| query.covers(name)))
            .filter(|report| query.matches(|| words([&report.quota]) + &report.namespaces.join(" ")))
            .collect();
        // By coarse marks only, or the cards would change places with every pod.
        quotas.sort_by_cached_key(|report| {
            (!binding.contains(&report.quota), report.problems.is_empty(), !is_full(report))
        });

        let kept = all.iter().flat_map(Kept::within).filter(|it| query.covers(&it.room.namespace));
        let kept = kept
            .filter(|it| query.matches(|| format!("{}/{} {}", it.room.namespace, it.room.workload, words([it.quota]))));
        let queue = waiting.iter().filter(|wait| query.covers(&wait.pod.namespace)).filter(|wait| {
            query
                .matches(|| words([&wait.pod].into_iter().chain(&wait.workload).chain(&wait.quota)) + &wait.reason.code)
        });
        let spared = waived.iter().filter(|waiver| {
            query.covers(&waiver.object.namespace) && query.matches(|| words([&waiver.object]) + &waiver.message)
        });
        let findings = audit.iter().filter(|finding| query.covers(&finding.object.namespace)).filter(|finding| {
            query.matches(|| words([&finding.object, &finding.quota].into_iter().chain(&finding.workload)))
        });
        Ok(Self {
            totals: Totals {
                quotas: all.len(),
                full: all.iter().filter(|report| is_full(report)).count(),
                waiting: waiting.len(),
                oldest: waiting.iter().map(|wait| wait.since).min(),
                waived: waived.len(),
                unenforced: all.iter().filter(|report| is_unenforced(report)).count(),
                audits: all.iter().filter(|report| report.audit).count(),
                nodes: trees.len(),
                borrowers: trees.iter().filter(|node| node.shares.iter().any(|it| it.borrowed.is_some())).count(),
            },
            trees: query.page("trees", NODES, trees.iter().filter(|_| show == Some("sharing")))?,
            quotas: query.page("quotas", CARDS, quotas.into_iter())?.map(|one| Card::of(board, overview, one, BARS)),
            queue: Waiting::page(board, query.page("queue", rows, queue)?),
            kept: query.page("kept", rows, kept)?,
            waived: query.page("waived", rows, spared)?.map(|waiver| Spared::of(board, waiver)),
            audit: query.page("audit", rows, findings)?,
            objects: (query.is_search() || query.get("in").is_some())
                .then(|| board.live.read(|snapshot| find(&snapshot.world, query)))
                .transpose()?,
        })
    }
}
