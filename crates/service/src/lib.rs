//! `tollgate run`: the webhooks and the controller around the core's engine.
//!
//! **Internal to Tollgate: this API may change in any release.**
//!
//! Watches (`feeds`) keep every replica's engine warm. Webhooks (`http`, `quota`, `claims`) ask the leader's
//! engine. The leader (`leader`) writes its journal, lifts gates and keeps statuses right.

pub mod claims;
pub mod cluster;
mod events;
mod feeds;
mod http;
pub mod install;
mod leader;
mod metrics;
pub mod process;
mod quota;
mod run;
mod sidecars;
mod state;
mod work;

pub use claims::live::{ClassProfile, Profiles, profiles};
pub use cluster::Access;
pub use run::{Options, run};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
