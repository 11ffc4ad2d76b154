//! Tollgate's custom resources, and slim views that turn Kubernetes objects into the core's facts.
//!
//! **Internal to Tollgate: this Rust API may change in any release.** The resources, annotations
//! and names that it defines are stable.

pub mod crd;
pub mod format;
pub mod names;
pub mod proof;
pub mod view;
