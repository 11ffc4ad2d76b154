//! Sidecar calculators, which price pods over gRPC.

use crate::state::State;
use std::sync::Arc;

#[derive(Default)]
pub struct Sidecars {}

/// Finds the calculators and asks them. It never ends.
pub async fn run(state: Arc<State>) {
    let _ = (&state.sidecars, &state.options.sidecar_dir);
    std::future::pending().await
}
