//! Sidecar calculators, played by the example.

#[path = "../../../examples/sidecar.rs"]
#[allow(dead_code, reason = "the tests serve it from a thread, and not through its `main`")]
mod example;
mod operated;
mod outages;
mod pricing;
mod rig;

use tollgate_testkit::own_cluster;

pub use self::operated::{SOCKETS, be_the_container};
use crate::Plans;

pub fn add(plans: &mut Plans) {
    plans.long.push(own_cluster!(operated::the_operator_runs_the_calculators_that_the_aaq_names));
    plans.short.push(own_cluster!(outages::no_pod_starts_at_a_guessed_price));
    pricing::add(plans);
}
