//! Adds up who used what, by UTC day.
//!
//! Every replica has a [`Meter`], which notes each change of usage with its second. The leader enters those in the
//! [`Books`], whose pages are stored. A page holds rates with their start times, so entering a change twice alters nothing,
//! and a new leader can enter all that it has seen since its predecessor's last write.

mod books;
mod meter;
mod page;

pub use books::Books;
pub use meter::Meter;
pub use page::{Page, PageId, Row, Span};

use crate::{Name, Time, Usage};

/// Days since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Day(pub i64);

const DAY_MILLIS: i64 = 86_400_000;

impl Day {
    pub fn of(wall: Time) -> Self {
        Self(wall.0.div_euclid(DAY_MILLIS))
    }

    pub fn start(self) -> Time {
        Time(self.0.saturating_mul(DAY_MILLIS))
    }

    pub fn end(self) -> Time {
        Self(self.0.saturating_add(1)).start()
    }

    pub fn date(self) -> jiff::civil::Date {
        jiff::tz::Offset::UTC.to_datetime(self.start().into()).date()
    }

    /// With both ends.
    pub fn through(self, last: Self) -> impl Iterator<Item = Self> {
        (self.0..=last.0).map(Self)
    }
}

impl From<jiff::civil::Date> for Day {
    fn from(date: jiff::civil::Date) -> Self {
        Self(date.duration_since(jiff::civil::date(1970, 1, 1)).as_hours() / 24)
    }
}

/// What the subjects of a page are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Sort {
    Namespaces,
    /// Each is `arq/NAMESPACE/NAME`, `acrq/NAME` or `shq/NAME`.
    Quotas,
    /// Each is `KEY=VALUE`, for the namespaces that have this label. The empty one is all namespaces.
    Labels,
    /// This page has no subjects. It says that the day was observed, but for its gaps, and so it is written last.
    Gaps,
}

type Subject = (Sort, Name);

/// The rates of one subject at one time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Reading {
    used: Usage,
    reclaimable: Usage,
    limits: Usage,
}
