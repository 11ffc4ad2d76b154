//! How old the rules may be that an admission was decided by.

use std::ops::Range;
use std::time::Duration;

use tokio::time::Instant;

/// With no fault at work: for a change to reach Tollgate, and for its decision to reach etcd.
pub const ALLOWANCE: Duration = Duration::from_secs(3);

/// The times at which a fault could keep news from a replica, or a write from etcd.
pub struct Allowance(Vec<Range<Instant>>);

impl Allowance {
    pub fn stretched_by(faults: impl IntoIterator<Item = Range<Instant>>) -> Self {
        let mut faults: Vec<_> = faults.into_iter().collect();
        faults.sort_by_key(|fault| std::cmp::Reverse(fault.end));
        Self(faults)
    }

    /// [`ALLOWANCE`], and where a fault overlaps that time, back to as long before the fault began.
    pub fn at(&self, admission: Instant) -> Duration {
        self.0.iter().filter(|fault| fault.start < admission).fold(ALLOWANCE, |allowance, fault| {
            let overlaps = admission - fault.end <= allowance;
            if overlaps { allowance.max(admission - fault.start + ALLOWANCE) } else { allowance }
        })
    }
}
