//! The timers that failover rests on.

use std::time::Duration;

/// How often a leader writes its Lease when nothing else asks for that.
pub const RENEW_EVERY: Duration = Duration::from_secs(2);
/// For how long after drafting a journal its writer may hand out the spare room that it lists.
pub const SPARE_LIFETIME: Duration = Duration::from_secs(5);

/// Only tests have other values than the default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    lease: Duration,
    write: Duration,
}

impl Default for Timing {
    /// The API server gives a write 34 s, counted from before it calls any webhook.
    fn default() -> Self {
        Self { lease: Duration::from_secs(15), write: Duration::from_secs(35) }
    }
}

impl Timing {
    /// `None` unless a journal's spare room lapses before the Lease can.
    pub fn new(lease: Duration, write: Duration) -> Option<Self> {
        (lease > SPARE_LIFETIME).then_some(Self { lease, write })
    }

    /// How long a Lease that is not renewed stays its holder's.
    pub fn lease(self) -> Duration {
        self.lease
    }

    /// A leader that has not renewed for this long steps down, before another can take over.
    pub fn renew_within(self) -> Duration {
        self.lease * 2 / 3
    }

    /// How long a write that was let in may still land.
    pub fn write(self) -> Duration {
        self.write
    }

    /// How long after a journal was written something that it allows may still land.
    pub fn journal(self) -> Duration {
        SPARE_LIFETIME + self.write
    }
}
