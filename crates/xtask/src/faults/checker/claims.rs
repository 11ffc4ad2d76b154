//! The price of the claims that the run creates.

use anyhow::Result;
use serde_json::Value;

use super::workload::{State, Tie, Workload};
use tollgate_testkit::text;
use tollgate_testkit::{Amounts, UNIT, amounts};

pub fn read(claim: &Value) -> Result<Workload> {
    let metadata = &claim["metadata"];
    let size = amounts(&claim["spec"]["resources"]["requests"])?.get("storage").copied().unwrap_or(0);
    Ok(Workload {
        namespace: text(&metadata["namespace"]).into(),
        account: format!("claim {}", text(&metadata["name"])),
        cost: Amounts::from([("requests.storage".into(), size), ("persistentvolumeclaims".into(), UNIT)]),
        // A claim never waits, and counts until it has gone.
        state: State::Admitted,
        kind: "claim",
        tie: Tie::None,
        is_evicted: false,
    })
}
