//! One replica leads. It alone spends, and writes anything but certificates.

mod driver;
mod lease;
mod lift;
pub mod peer;
mod term;

use crate::cluster::backoff::Backoff;
use crate::state::State;
use lease::{Candidate, Taken};
use std::sync::Arc;
use std::time::Duration;

/// How often a follower reads the Lease. This bounds the pause after a clean stop.
const POLL: Duration = Duration::from_millis(300);

/// Follows and leads in turn, until the process is asked to stop and has handed over.
/// It then follows while it drains, so that it can pass on the requests that still come.
pub async fn run(state: Arc<State>) {
    let mut candidate = Candidate::new(&state);
    while !*state.stopping.borrow() {
        tokio::select! {
            taken = follow(&state, &mut candidate) => term::serve(&state, &mut candidate, taken).await,
            () = state.stop_requested() => {}
        }
    }
    if !state.options.drain.is_zero() {
        let _ = tokio::time::timeout(state.options.drain, follow(&state, &mut candidate)).await;
    }
}

async fn follow(state: &State, candidate: &mut Candidate) -> Taken {
    let mut backoff = Backoff::up_to(Duration::from_secs(1));
    loop {
        // Timers still run, and what only a leader would write is dropped.
        state.change(|engine| (engine.step(), engine.take_changed_quotas()));
        state.quotas.jobs.clear();
        state.events.clear();
        let synced = state.watches.all().all(|watch| watch.progress().synced);
        let able = synced && state.installation.read().is_some() && !*state.stopping.borrow();
        match candidate.try_take(state, able).await {
            Ok(Some(taken)) => return taken,
            Ok(None) => {
                backoff.reset();
                tokio::time::sleep(if able { POLL } else { POLL / 6 }).await;
            }
            Err(error) => {
                tracing::warn!(%error, "cannot read or take the lease; retrying");
                backoff.wait().await;
            }
        }
    }
}
