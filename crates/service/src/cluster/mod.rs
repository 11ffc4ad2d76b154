//! Talking to the API server: calls with deadlines, and watches that heal themselves.

pub mod backoff;
mod client;
mod kind;
mod source;
pub mod watch;

pub use client::{Access, ApiError, Cluster, Patch};
pub use kind::{Kind, escape};
