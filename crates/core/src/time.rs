//! Time as an input.

use std::collections::BTreeSet;
use std::ops::Add;
use std::time::Duration;

/// Milliseconds on one of the two clocks of [`Now`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Time(pub i64);

impl Time {
    /// Zero if `earlier` is not earlier.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }
}

/// For a wall time, to the second.
impl From<Time> for jiff::Timestamp {
    fn from(wall: Time) -> Self {
        Self::from_second(wall.0.div_euclid(1000)).unwrap_or_default()
    }
}

/// To the second, as it is shown.
impl From<jiff::Timestamp> for Time {
    fn from(wall: jiff::Timestamp) -> Self {
        Self(wall.as_second() * 1000)
    }
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, span: Duration) -> Time {
        Time(self.0.saturating_add(span.as_millis().try_into().unwrap_or(i64::MAX)))
    }
}

/// A moment on this process's two clocks. No deadline compares clocks of two machines.
#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    /// Never jumps, but may stand still while the machine is suspended.
    pub steady: Time,
    /// Since the Unix epoch.
    pub wall: Time,
}

impl Add<Duration> for Now {
    type Output = Now;

    fn add(self, span: Duration) -> Now {
        Now { steady: self.steady + span, wall: self.wall + span }
    }
}

impl Now {
    /// The longer of what the two clocks say, for rights that must lapse too early rather than too late.
    pub fn at_most_since(self, earlier: Now) -> Duration {
        self.steady.since(earlier.steady).max(self.wall.since(earlier.wall))
    }
}

/// Things to do later, soonest first.
#[derive(Clone, Debug)]
pub(crate) struct Timers<T>(BTreeSet<(Time, T)>);

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Self(BTreeSet::new())
    }
}

impl<T: Ord> Timers<T> {
    pub fn set(&mut self, at: Time, what: T) {
        self.0.insert((at, what));
    }

    pub fn cancel(&mut self, at: Time, what: T) {
        self.0.remove(&(at, what));
    }

    pub fn pop_due(&mut self, now: Time) -> Option<T> {
        if self.0.first()?.0 > now {
            return None;
        }
        self.0.pop_first().map(|(_, what)| what)
    }
}
