//! Tollgate's custom resources and stored formats, and the table of the kinds that it reads, with a decoder for each.
//!
//! **Internal to Tollgate: this Rust API may change in any release.** The resources, annotations
//! and names that it defines are stable.

pub mod crd;
pub mod format;
pub mod kind;
pub mod kinds;
pub mod names;
pub mod proof;
pub mod protobuf;
pub mod rbac;
pub mod view;
pub mod webhooks;
