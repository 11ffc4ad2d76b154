//! Room that a leader has given away before the cluster shows it taken.
//!
//! The rule behind failover: nothing is let in until the [`journal`] on the Lease accounts for it.
//! A successor gets that journal in the same write that makes it leader, and charges all of it.

pub mod cover;
pub mod journal;
pub mod ticket;

use std::time::Duration;

/// The API server gives a write 34 s, counted from before it calls any webhook.
pub const WRITE_LIFETIME: Duration = Duration::from_secs(35);

/// For how long after drafting a journal its writer may hand out the spare room that it lists.
pub const SPARE_LIFETIME: Duration = Duration::from_secs(5);
