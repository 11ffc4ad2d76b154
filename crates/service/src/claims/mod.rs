//! The claims feature: rendering (`render`, `live`) and protection (`delete`, `protect`, `snapshot`).

pub mod delete;
pub mod live;
pub mod protect;
pub mod render;
pub mod snapshot;

use std::collections::BTreeSet;
use tollgate_core::disks::holders::Holder;

/// The holders of a claim, in words.
fn name_all(holders: &BTreeSet<Holder>) -> String {
    crate::quota::list(holders, ", ").unwrap_or_default()
}

/// How a postponed delete ends, either way.
pub fn ways_out(namespace: &str, claim: &str) -> String {
    format!(
        "it goes once those are deleted or no longer name it; to keep the disk, run `tollgate rescue pvc/{claim} -n {namespace}`"
    )
}
