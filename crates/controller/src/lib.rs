//! `tollgate run`: the webhooks and the controller around the core's engine.
//!
//! **Internal to Tollgate: this API may change in any release.**
//!
//! Watches keep every replica's engine up to date (`feeds`). The `webhooks` ask the leader's engine (`peer`). The
//! `leader` writes its journal, ungates pods, and keeps `quotas`, claims (`protection`) and the installation (`upkeep`) right.
//!
//! Each part is a struct that names the handles it needs, and `parts` wires them together. The handles live as long as
//! the process, so they are plain `&'static` references.

mod counters;
mod credentials;
mod engine;
mod events;
mod feeds;
mod following;
mod health;
mod leader;
mod metering;
mod metrics;
mod options;
mod parts;
mod peer;
mod policy;
mod protection;
mod quotas;
mod registration;
mod run;
mod settings;
mod sidecars;
mod stop;
mod upkeep;
mod webhooks;

pub use options::Options;
pub use run::run;
