//! Usage over time, in bounded memory.

use crate::report::{QuotaReport, Reference};
use serde::Serialize;
use std::collections::HashMap;
use tollgate_core::Name;

/// A series is thinned when it passes this many points.
const MAX_POINTS: usize = 120;

/// From this Unix time on, this much was used.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
struct Point(i64, f64);

/// The changes in the use of one limit. The last point is always the present value.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Series(Vec<Point>);

/// A series for each limit of each quota.
#[derive(Default)]
pub struct History(HashMap<(Reference, Name), Series>);

impl History {
    /// Forgets the limits that have gone.
    pub fn record(&mut self, second: i64, quotas: &[QuotaReport]) {
        let mut before = std::mem::take(&mut self.0);
        for (report, limit) in quotas.iter().flat_map(|report| report.limits.iter().map(move |limit| (report, limit))) {
            let key = (report.quota.clone(), limit.resource.clone());
            let mut series = before.remove(&key).unwrap_or_default();
            if let Some(used) = &limit.used {
                series.record(second, used.value);
            }
            self.0.insert(key, series);
        }
    }

    pub fn of(&self, quota: &Reference, resource: &Name) -> Series {
        self.0.get(&(quota.clone(), resource.clone())).cloned().unwrap_or_default()
    }
}

impl Series {
    fn record(&mut self, second: i64, used: f64) {
        match self.0.last() {
            Some(last) if last.1 == used => return,
            // The clock may be set back.
            last => self.0.push(Point(last.map_or(second, |last| last.0.max(second)), used)),
        }
        if self.0.len() > MAX_POINTS {
            self.thin();
        }
    }

    /// Cuts the time into equal spans and keeps the highest and the last point of each, so that no peak is lost
    /// or made to last.
    fn thin(&mut self) {
        let [Point(start, _), .., Point(end, _)] = self.0[..] else { return };
        let span = (end - start) / (MAX_POINTS as i64 / 3) + 1;
        let mut kept = vec![self.0[0]];
        for points in self.0[1..].chunk_by(|a, b| (a.0 - start) / span == (b.0 - start) / span) {
            kept.extend(points.iter().max_by(|a, b| a.1.total_cmp(&b.1)).into_iter().chain(points.last()));
        }
        kept.dedup();
        self.0 = kept;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_changes_are_kept() {
        let mut series = Series::default();
        for (second, used) in [(10, 0.5), (11, 0.5), (12, 1.25), (5, 0.0)] {
            series.record(second, used);
        }
        assert_eq!(series.0, [Point(10, 0.5), Point(12, 1.25), Point(12, 0.0)]);
    }

    #[test]
    fn a_busy_day_stays_small_and_keeps_its_start_its_peak_and_the_present() {
        let mut series = Series::default();
        for second in 0..86_400 {
            let used = if second == 777 { 99.0 } else { (second % 7) as f64 };
            series.record(second, used);
            assert!(series.0.len() <= MAX_POINTS);
            assert_eq!(series.0.last(), Some(&Point(second, used)));
        }
        assert_eq!(series.0[0], Point(0, 0.0));
        assert!(series.0.contains(&Point(777, 99.0)));
        assert!(series.0.is_sorted_by_key(|point| point.0));
    }
}
