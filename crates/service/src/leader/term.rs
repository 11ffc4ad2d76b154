//! One term as leader. Everything that it starts ends with it.

use super::driver;
use super::lease::{Candidate, Taken};
use crate::cluster::backoff::Backoff;
use crate::cluster::watch::Watch;
use crate::state::State;
use crate::{claims, events, install, quota};
use std::time::Duration;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use tollgate_core::promise::journal::Revision;
use tollgate_core::timing::RENEW_EVERY;

/// How long a clean stop waits for its lifts and admissions to land, so that its successor need hold nothing back.
const DRAIN_WITHIN: Duration = Duration::from_millis(600);
/// The same for a replica that has been given time to drain.
const LONGEST_DRAIN: Duration = Duration::from_secs(2);

pub async fn serve(state: &State, candidate: &mut Candidate, Taken { journal, written }: Taken) {
    tracing::info!("took the lease");
    let journal = journal.inspect_err(|error| {
        tracing::error!(%error, "the journal on the lease is unreadable; waiting until its promises have expired");
    });
    let (stored, receiver) = watch::channel(Revision::default());
    let caution = {
        let mut core = state.core();
        core.engine.lead(journal.ok(), written);
        core.stored = Some(receiver);
        core.engine.catch_up_from().since(core.engine.now().steady)
    };
    let wanted = Notify::new();
    let work = async {
        sleep(caution).await;
        tokio::join!(catch_up(state, state.watches.decisive()), first_journal(&stored));
        state.change(|engine| engine.open());
        tracing::info!("leading");
        let reconcile = async {
            catch_up(state, state.watches.others()).await;
            quota::reconcile_all(state).await;
        };
        tokio::join!(reconcile, claims::protect::run(state), events::write_all(state));
    };
    tokio::select! {
        () = keep_journal(state, candidate, &stored, &wanted) => {}
        () = driver::run(state, &wanted) => {}
        () = install::keep(state) => {}
        () = work => {}
    }
    let mut core = state.core();
    core.engine.follow();
    core.stored = None;
}

async fn catch_up(state: &State, watches: impl Iterator<Item = &Watch>) {
    futures::future::join_all(watches.map(|watch| watch.catch_up(&state.cluster, &watch.source))).await;
}

async fn first_journal(stored: &watch::Sender<Revision>) {
    let _ = stored.subscribe().wait_for(|revision| *revision > Revision::default()).await;
}

/// Writes the journal whenever something waits for it, and renews the Lease with it. Returns when the Lease is gone.
async fn keep_journal(state: &State, candidate: &mut Candidate, stored: &watch::Sender<Revision>, wanted: &Notify) {
    let mut backoff = Backoff::up_to(Duration::from_secs(1));
    let (mut leave_by, mut renewed) = (None, Instant::now());
    loop {
        if *state.stopping.borrow() && leave_by.is_none() {
            // No request is announced any more. Those that have been must get their second answer first.
            let patience = DRAIN_WITHIN.max(state.options.drain.min(LONGEST_DRAIN));
            sleep_until(state.peer.last_announced().map_or_else(Instant::now, |at| at + patience / 2)).await;
            state.change(|engine| engine.close());
            leave_by = Some(Instant::now() + patience);
        }
        let resign = leave_by.is_some_and(|at| at <= Instant::now() || state.core().engine.is_drained());
        let (revision, journal) = state.core().engine.draft_journal();
        match candidate.store(journal, resign).await {
            Ok(()) if resign => return tracing::info!("gave up the lease"),
            Ok(()) => {
                backoff.reset();
                renewed = Instant::now();
                state.change(|engine| engine.journal_stored(revision));
                stored.send_replace(revision);
            }
            Err(_) if candidate.is_lost().await => return tracing::warn!("lost the lease"),
            // A successor may be at work by now, and the two would overwrite each other's statuses.
            Err(error) if renewed.elapsed() >= state.options.timing.renew_within() => {
                return tracing::warn!(%error, "could not renew the lease in time; following");
            }
            Err(error) => {
                tracing::warn!(%error, "cannot write the lease");
                if leave_by.is_some_and(|at| at + DRAIN_WITHIN <= Instant::now()) {
                    return;
                }
                backoff.wait().await;
                continue;
            }
        }
        if leave_by.is_some() {
            sleep(DRAIN_WITHIN / 12).await;
            continue;
        }
        let until_wanted = async {
            while !state.core().engine.journal_wanted() {
                wanted.notified().await;
            }
        };
        tokio::select! {
            _ = timeout(RENEW_EVERY, until_wanted) => {}
            () = state.stop_requested() => {}
        }
    }
}
