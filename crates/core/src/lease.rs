//! When a replica may take the Lease.
//!
//! A leader spends nothing that it has not first written to the Lease, and that write fails once
//! the Lease has changed hands. Timing matters in one place: the spare room that a write lists must
//! lapse before the Lease can.

use crate::{Time, Version};
use std::time::Duration;

/// Times the Lease on this replica's own clock, since the holder's may differ.
#[derive(Debug, Default)]
pub struct Observer {
    seen: Option<(Option<Version>, Time)>,
}

impl Observer {
    /// Notes the Lease's version, or that there is none. Returns since when it has been so.
    pub fn see(&mut self, version: Option<Version>, now: Time) -> Time {
        match self.seen {
            Some((seen, since)) if seen == version => since,
            _ => self.seen.insert((version, now)).1,
        }
    }

    /// Whether a holder that asked for `duration` has let it run out.
    pub fn has_lapsed(&self, duration: Duration, now: Time) -> bool {
        self.seen.is_some_and(|(_, since)| now.since(since) >= duration)
    }
}
