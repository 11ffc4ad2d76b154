//! Differential tests: the API server's own ResourceQuota and quantities are the oracle.

mod prices;
mod quantities;
mod random_pod;
mod specs;

use anyhow::Result;
use fastrand::Rng;
use tollgate_sandbox::{SandboxOptions, Tollgate, TollgateOptions};

use crate::support::{BINARY, concurrently};

#[tokio::test]
async fn tollgate_agrees_with_the_api_server() -> Result<()> {
    let sandbox = crate::support::sandbox_with(SandboxOptions { no_scheduler: true, ..Default::default() }).await?;
    let _tollgate = Tollgate::start(&sandbox, BINARY, TollgateOptions::default()).await?;
    concurrently!(&sandbox =>
        prices::random_pods_cost_what_native_quota_charges,
        specs::random_specs_are_valid_when_native_ones_are,
        quantities::random_quantities_have_the_same_canonical_form,
    )
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn one_in(rng: &mut Rng, odds: u32) -> bool {
    rng.u32(..odds) == 0
}
