//! What the tests with a cluster and those without one share.

#![allow(dead_code, reason = "each test binary uses a part")]

pub mod check;
pub mod golden;
pub mod hyperconverged;
pub mod program;
