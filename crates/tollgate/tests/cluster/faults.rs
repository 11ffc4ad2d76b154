//! One round of the fault run. `cargo faults` makes a long one.

use anyhow::{Result, ensure};
use tollgate_testkit::own_cluster;
use tollgate_xtask::faults::FaultRun;

use crate::support::BINARY;

pub async fn limits_hold_under_faults_and_a_planted_overshoot_is_caught() -> Result<()> {
    let report = FaultRun { binary: BINARY.into(), faults: 4, seed: 1, logs: None }.run().await?;
    ensure!(report.passed(), "{report}");
    ensure!(report.faults.keys().any(|fault| fault.contains("between a grant")), "no grant was left open\n{report}");
    for way_in in ["pod, at creation", "pod, from the gate", "VM, from the gate", "claim, at creation"] {
        ensure!(report.admissions.contains_key(way_in), "the run had no admission of a {way_in}\n{report}");
    }
    Ok(())
}

pub fn add(plans: &mut crate::Plans) {
    plans.long.push(own_cluster!(limits_hold_under_faults_and_a_planted_overshoot_is_caught));
}
