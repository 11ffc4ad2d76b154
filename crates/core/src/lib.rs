//! Tollgate's decisions, with no I/O, no async and no Kubernetes client. Time is an input.
//!
//! **Internal to Tollgate: this API may change in any release.**
//!
//! The [`engine`] takes each change to the cluster as an [`event`]. The pricers in [`price`] turn events into demands
//! for room. The scheduler in [`schedule`] fits those into the [`limits`], and answers with an [`action`] for each pod
//! that may start. Between the two, [`workloads`] keeps room for replacements and lines groups up. A webhook's request goes through [`admission`], to the same pricers and limits. The [`view`] answers
//! questions about all of this, and [`policy`] says what may be edited and what a quota's conditions are. [`metering`] adds usage up over time.

pub mod action;
pub mod admission;
pub mod amount;
pub mod election;
pub mod engine;
pub mod error;
pub mod event;
pub mod ids;
pub mod limits;
pub mod metering;
mod multimap;
mod notices;
pub mod object;
pub mod policy;
pub mod price;
pub mod reason;
mod reclaim;
pub mod schedule;
pub mod selector;
pub mod settings;
pub mod text;
pub mod time;
pub mod view;
pub mod volumes;
pub mod workloads;

pub use amount::quantity::{Amount, Quantity};
pub use amount::resource::Resource;
pub use amount::usage::Usage;
pub use ids::{Name, Uid, Version};
pub use time::{Now, Time};
