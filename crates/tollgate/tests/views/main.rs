//! Tests of what Tollgate shows: the command line, the dashboard, audits and metrics.

mod audit;
mod check;
mod cli;
mod dashboard;
mod metrics;
#[path = "../cluster/support.rs"]
#[allow(dead_code, unused_imports, unused_macros, reason = "each test binary uses a part")]
mod support;
