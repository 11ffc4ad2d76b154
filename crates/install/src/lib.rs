//! An installation's life: the manifests, the operator, taking over from AAQ, suspending and removing.
//!
//! **Internal to Tollgate: this API may change in any release.**

mod certificates;
mod definitions;
pub mod exit;
pub mod hyperconverged;
pub mod inventory;
pub mod manifests;
pub mod monitoring;
mod objects;
pub mod operate;
pub mod rescue;
mod shapes;
pub mod standalone;
pub mod suspend;
mod sweep;
pub mod takeover;
mod webhooks;
