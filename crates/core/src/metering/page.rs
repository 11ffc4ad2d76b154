//! What is stored: for one day and some subjects, what each has used so far, and the rates that hold from then on.

use super::{Day, Reading, Sort};
use crate::{Name, Resource, Time};
use std::collections::{BTreeMap, BTreeSet};

/// A pod may ask for a resource of any name. Past so many, a subject records only those that are built in, or that some
/// quota of the cluster limits.
const MOST_ROWS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PageId {
    pub day: Day,
    pub sort: Sort,
    pub part: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Page {
    pub spans: BTreeMap<Name, Span>,
    /// The times that nobody observed.
    pub gaps: Vec<(Time, Time)>,
    /// Something was left out, for the bounds on size.
    pub is_cut: bool,
}

/// One subject's day.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Span {
    /// When its rates last changed.
    pub since: Time,
    pub rows: Vec<Row>,
}

/// Each triple is what is used, the part of that which is reclaimable, and the limit. In cores, bytes or objects.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub resource: Resource,
    pub rates: [f64; 3],
    /// Rates times seconds, up to `since`.
    pub totals: [f64; 3],
    /// The most that was used before `since`.
    pub peak: f64,
}

impl Span {
    /// Adds up its rates until this time, unless it has come that far.
    pub fn advance(&mut self, until: Time) {
        let seconds = until.since(self.since).as_secs_f64();
        for row in self.rows.iter_mut().filter(|_| seconds > 0.0) {
            row.totals = std::array::from_fn(|at| row.totals[at] + row.rates[at] * seconds);
            row.peak = row.peak.max(row.rates[0]);
        }
        self.since = self.since.max(until);
    }

    /// Says whether that has changed it, and whether some resource found no room.
    pub(super) fn set(
        &mut self,
        at: Time,
        Reading { used, reclaimable, limits }: &Reading,
        limited: &BTreeSet<Resource>,
    ) -> (bool, bool) {
        let mut is_cut = false;
        for (resource, _) in limits.iter().chain(used.iter()) {
            let is_built_in =
                resource.is_compute() || [Resource::STORAGE, Resource::CLAIMS, Resource::WAITING].contains(resource);
            if self.rows.iter().any(|row| row.resource == *resource) {
            } else if self.rows.len() < MOST_ROWS || is_built_in || limited.contains(resource) {
                self.rows.push(Row { resource: resource.clone(), rates: [0.0; 3], totals: [0.0; 3], peak: 0.0 });
            } else {
                is_cut = true;
            }
        }
        let rates = |row: &Row| [used, reclaimable, limits].map(|usage| usage.get(&row.resource).nanos() as f64 / 1e9);
        let has_changed = self.rows.iter().any(|row| row.rates != rates(row));
        if has_changed {
            self.advance(at);
            self.rows.iter_mut().for_each(|row| row.rates = rates(row));
        }
        (has_changed, is_cut)
    }
}

impl Page {
    /// The last time at which it is known to have been right.
    pub fn last_change(&self) -> Option<Time> {
        self.spans.values().map(|span| span.since).chain(self.gaps.iter().map(|gap| gap.1)).max()
    }
}
