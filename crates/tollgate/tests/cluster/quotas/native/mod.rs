//! Differential tests: the API server's own ResourceQuota and quantities are the oracle.

mod prices;
mod quantities;
mod random_pod;
mod specs;

use fastrand::Rng;
use tollgate_testkit::tests;

use crate::Plans;

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn one_in(rng: &mut Rng, odds: u32) -> bool {
    rng.u32(..odds) == 0
}

pub fn add(plans: &mut Plans) {
    plans.admission.shared(tests![
        prices::random_pods_cost_what_native_quota_charges,
        specs::random_specs_are_valid_when_native_ones_are,
        quantities::random_quantities_have_the_same_canonical_form,
    ]);
}
