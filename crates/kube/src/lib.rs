//! Tollgate's dealings with a cluster, with no decisions in them: one client, one watcher, one election, one HTTP server
//! and one supervisor of tasks.
//!
//! **Internal to Tollgate: this API may change in any release.**

pub mod access;
pub mod apply;
pub mod backoff;
pub mod certificate;
mod client;
pub mod clock;
pub mod connections;
pub mod election;
pub mod events;
pub mod health;
pub mod installer;
mod list;
pub mod process;
pub mod secrets;
pub mod server;
mod source;
pub mod storage;
mod stream;
mod throttle;
pub mod watch;
pub mod watches;
pub mod work;

pub use client::{Access, ApiError, Cluster, Patch};
pub use source::Source;
