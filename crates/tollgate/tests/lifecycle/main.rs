//! Tests of an installation, from the first apply to its removal.

mod exit;
mod hyperconverged;
mod operator;
mod packaging;
mod sidecars;
#[path = "../cluster/support.rs"]
#[allow(dead_code, unused_imports, unused_macros, reason = "each test binary uses a part")]
mod support;
mod takeover;
