//! Where a row on the page differs from the report's.

use crate::dashboard::board::Board;
use crate::dashboard::query::Page;
use crate::report::{Answer, KeptRoom, QuotaReport, Reference, Wait, Waiver};
use serde::Serialize;
use std::sync::Arc;

#[derive(Serialize)]
pub struct Waiting {
    #[serde(flatten)]
    wait: Wait,
    /// `None` until it has been worked out.
    answer: Option<Arc<Answer>>,
}

impl Waiting {
    pub fn page(board: &Board, page: Page<&Wait>) -> Page<Self> {
        board.answers.renew(&board.live, page.items.iter().map(|wait| &wait.pod), board.latest().taken);
        // The page counts from `since`, and a count from here would make every answer differ.
        page.map(|wait| Self { wait: Wait { waited_seconds: 0, ..wait.clone() }, answer: board.answers.of(&wait.pod) })
    }
}

#[derive(Serialize)]
pub struct Kept<'a> {
    pub quota: &'a Reference,
    #[serde(flatten)]
    pub room: &'a KeptRoom,
}

impl<'a> Kept<'a> {
    pub fn within(report: &'a QuotaReport) -> impl Iterator<Item = Self> {
        report.kept_for.iter().map(|room| Self { quota: &report.quota, room })
    }
}

/// A waiver with only the amounts that some quota would have counted, since a launcher asks for many devices.
#[derive(Serialize)]
pub struct Spared {
    #[serde(flatten)]
    waiver: Waiver,
    workload: Option<Reference>,
}

impl Spared {
    pub fn of(board: &Board, waiver: &Waiver) -> Self {
        board.live.read(|snapshot| {
            let (world, mut waiver) = (&snapshot.world, waiver.clone());
            let quotas = world.engine().ledger.quotas_in(&waiver.object.namespace);
            let limits: Vec<_> = quotas.flat_map(|(_, usage)| &usage.quota.limits).collect();
            waiver.amounts.retain(|cost| limits.iter().any(|limit| limit.resource.as_str() == cost.resource.as_str()));
            Self { workload: world.uid(&waiver.object).and_then(|uid| world.workload(uid)), waiver }
        })
    }
}
