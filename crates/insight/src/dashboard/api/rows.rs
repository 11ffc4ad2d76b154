//! Where a row on the page differs from the report's.

use crate::dashboard::board::Board;
use crate::report::{Reference, Wait, Waiver};
use serde::Serialize;

/// The page counts from `since`, and a count from here would make every answer differ.
pub fn timeless(wait: &Wait) -> Wait {
    Wait { waited_seconds: 0, ..wait.clone() }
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
