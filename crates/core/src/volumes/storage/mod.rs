//! The cluster's storage: what it offers (`catalog`, `nodes`), and what a claim should ask of it (`render`).

pub mod catalog;
pub mod nodes;
mod provisioners;
pub mod render;
