//! Room that a leader has given away before the cluster shows it taken.
//!
//! The rule behind failover: nothing is let in until the [`journal`] on the Lease accounts for it.
//! A successor gets that journal in the same write that makes it leader, and charges all of it.

pub mod cover;
pub mod journal;
pub mod ticket;
