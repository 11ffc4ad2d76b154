//! Read-only answers, from a cluster or from files, by the engine that makes the real decisions.
//!
//! **Internal to Tollgate: this API may change in any release.**

pub mod check;
pub mod convert;
pub mod dashboard;
pub mod live;
pub mod preflight;
pub mod profiles;
pub mod report;
pub mod usage;
pub mod world;
