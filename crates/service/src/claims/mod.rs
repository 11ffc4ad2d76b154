//! The claims feature: rendering (`render`, `live`) and protection (`delete`, `protect`).

pub mod delete;
pub mod live;
pub mod protect;
pub mod render;

use std::collections::BTreeSet;
use tollgate_core::disks::holders::Holder;

/// The holders of a claim, in words.
fn name_all(holders: &BTreeSet<Holder>) -> String {
    crate::quota::list(holders, ", ").unwrap_or_default()
}
