//! A short slice of the fault run. `cargo faults` makes a long one.

use anyhow::{Result, ensure};
use tollgate_testkit::own_cluster;
use tollgate_xtask::faults::FaultRun;

use crate::support::BINARY;

pub async fn limits_hold_under_faults_and_what_is_planted_is_caught() -> Result<()> {
    let report = FaultRun { binary: BINARY.into(), faults: 11, seed: 1, logs: None }.run().await?;
    ensure!(report.passed(), "{report}");
    for wanted in ["tenant: ", "restore etcd", "between a grant"] {
        ensure!(report.faults.keys().any(|fault| fault.contains(wanted)), "no fault has {wanted:?}\n{report}");
    }
    ensure!(!report.quiet_waits.is_empty(), "the quiet tenant was not judged\n{report}");
    ensure!(report.evictions > 0, "no room was taken back\n{report}");
    for way_in in ["pod, at creation", "pod, from the gate", "VM, from the gate", "claim, at creation"] {
        ensure!(report.admissions.contains_key(way_in), "the run had no admission of a {way_in}\n{report}");
    }
    Ok(())
}

pub fn add(plans: &mut crate::Plans) {
    plans.long.push(own_cluster!(limits_hold_under_faults_and_what_is_planted_is_caught));
}
