//! An installation's life: the manifests, the operator, taking over from AAQ, suspending and removing.
//!
//! **Internal to Tollgate: this API may change in any release.**

pub mod exit;
pub mod hyperconverged;
pub mod manifests;
pub mod monitoring;
pub mod operate;
pub mod rescue;
pub mod suspend;
pub mod takeover;
