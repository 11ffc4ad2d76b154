//! Sidecar calculators, played by the example.

#[path = "../../../examples/sidecar.rs"]
#[allow(dead_code, reason = "the tests serve it from a thread, and not through its `main`")]
mod example;
mod operated;
mod outages;
mod pricing;
mod rig;
