//! The time, as the core takes it.

use std::sync::LazyLock;
use std::time::Instant;
use tollgate_core::{Now, Time};

static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);

pub fn now() -> Now {
    Now { steady: Time(0) + STARTED.elapsed(), wall: Time(jiff::Timestamp::now().as_millisecond()) }
}
