//! Tollgate's decisions, with no I/O, no async and no Kubernetes client.
//!
//! **Internal to Tollgate: this API may change in any release.**
//!
//! The [`engine::Engine`] is fed facts (pods, quotas, namespaces, VMs) and the time. It has
//! [`price`] turn each pod into a [`Usage`], books that in the [`ledger`], and keeps what does
//! not fit in the [`queue`]. What it lets in before the cluster shows it is a [`promise`], and
//! is written down first, so that the next leader knows of it. [`disks`] holds the rules about
//! volume claims, and [`storage`] what the cluster offers them.

pub mod claim;
pub mod disks;
pub mod engine;
pub mod ids;
pub mod lease;
pub mod ledger;
pub mod pod;
pub mod price;
pub mod promise;
pub mod quantity;
pub mod queue;
pub mod quota;
pub mod reason;
pub mod resource;
pub mod selector;
pub mod storage;
pub mod time;
pub mod timing;
pub mod usage;

pub use ids::{Name, Uid, Version};
pub use quantity::{Amount, Quantity};
pub use resource::Resource;
pub use time::{Now, Time};
pub use usage::Usage;
