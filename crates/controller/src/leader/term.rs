//! One term as leader. Everything that it starts ends with it.

use super::driver::Driver;
use crate::engine::SharedEngine;
use crate::events::EventQueue;
use crate::peer::Peer;
use crate::protection::Protector;
use crate::quotas::reconciler::Reconciler;
use crate::stop::Stop;
use crate::upkeep::repair::Repair;
use std::time::Duration;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until};
use tollgate_api::format::journal;
use tollgate_api::kinds::row::WatchedFor;
use tollgate_api::names::annotation::JOURNAL;
use tollgate_core::Time;
use tollgate_core::action::Outcome;
use tollgate_core::election::{Step, Transition, Wish};
use tollgate_core::engine::Engine;
use tollgate_core::ids::Revision;
use tollgate_core::schedule::journal::Journal;
use tollgate_kube::Cluster;
use tollgate_kube::election::Contender;
use tollgate_kube::watches::Watches;

/// How long a clean stop waits for its ungatings and admissions to land, so that its successor need hold nothing back.
const DRAIN_WITHIN: Duration = Duration::from_millis(600);
/// The same for a replica that has been given time to drain.
const LONGEST_DRAIN: Duration = Duration::from_secs(2);

pub struct Term {
    pub cluster: &'static Cluster,
    pub engine: &'static SharedEngine,
    pub watches: &'static Watches,
    pub peer: &'static Peer,
    pub stop: &'static Stop,
    /// How long this replica goes on answering after a stop.
    pub drain: Duration,
    pub driver: Driver,
    pub reconciler: Reconciler,
    pub protector: &'static Protector,
    pub repair: &'static Repair,
    pub events: &'static EventQueue,
}

impl Term {
    /// The former holder wrote the Lease no later than `written`.
    pub async fn serve(&self, contender: &mut Contender, written: Time) {
        let journal = contender.annotation(JOURNAL).map_or(Ok(Journal::default()), journal::decode).inspect_err(|error| {
            tracing::error!(%error, "the journal on the lease is unreadable; waiting until its reservations have expired");
        });
        let (stored, receiver) = watch::channel(Revision::default());
        let caution = self.engine.lead(journal.ok(), written, receiver.clone());

        let wanted = Notify::new();
        let work = async {
            sleep(caution).await;
            let first_journal =
                async { drop(receiver.clone().wait_for(|revision| *revision > Revision::default()).await) };
            tokio::join!(self.catch_up(WatchedFor::Decisions), first_journal);
            self.engine.change(Engine::open);
            tracing::info!("leading");
            let reconcile = async {
                self.catch_up(WatchedFor::Upkeep).await;
                self.reconciler.run().await;
            };
            tokio::join!(reconcile, self.protector.run(), self.events.write_all(self.cluster, self.engine));
        };
        tokio::select! {
            () = self.keep_journal(contender, &stored, &wanted) => {}
            () = self.driver.run(&wanted) => {}
            () = self.repair.keep() => {}
            () = work => {}
        }
        self.engine.follow();
    }

    async fn catch_up(&self, purpose: WatchedFor) {
        let watches = self.watches.matching(|row| row.watched_for == Some(purpose));
        let all: Vec<_> = watches.iter().map(|watch| watch.catch_up(self.cluster, &watch.source)).collect();
        futures::future::join_all(all).await;
    }

    /// Stops giving room away. Returns when to give up the Lease at the latest.
    async fn close(&self) -> Instant {
        // No request is announced any more. Those that have been must get their second answer first.
        let patience = DRAIN_WITHIN.max(self.drain.min(LONGEST_DRAIN));
        sleep_until(self.peer.last_announced().map_or_else(Instant::now, |at| at + patience / 2)).await;
        self.engine.change(Engine::close);
        Instant::now() + patience
    }

    fn wish(&self, leave_by: Option<Instant>) -> Wish {
        let engine = self.engine.lock();
        let scheduler = engine.view().scheduler;
        match leave_by {
            Some(at) if at <= Instant::now() || scheduler.is_drained() => Wish::Follow,
            None if !scheduler.journal_wanted() => Wish::Lead,
            _ => Wish::Write,
        }
    }

    /// Writes the journal whenever something waits for it, and renews the Lease with it. Returns when the Lease is gone.
    async fn keep_journal(&self, contender: &mut Contender, stored: &watch::Sender<Revision>, wanted: &Notify) {
        let mut leave_by = None;
        loop {
            if leave_by.is_none() && self.stop.is_requested() {
                leave_by = Some(self.close().await);
            }
            let step = contender.next(self.wish(leave_by));
            let (revision, journal) = match step {
                Step::Wait(pause) => {
                    tokio::select! {
                        () = sleep(pause) => {}
                        () = wanted.notified() => {}
                        () = self.stop.requested(), if leave_by.is_none() => {}
                    }
                    continue;
                }
                Step::Read => Default::default(),
                Step::Take | Step::Renew | Step::Resign => self.engine.lock().draft_journal(),
            };
            match contender.carry_out(step, journal.map(|draft| (JOURNAL, journal::encode(draft)))).await {
                Some(Transition::Renewed) => {
                    self.engine.report(Outcome::JournalStored(revision));
                    stored.send_replace(revision);
                    if leave_by.is_some() {
                        sleep(DRAIN_WITHIN / 12).await;
                    }
                }
                Some(_) => return,
                None if leave_by.is_some_and(|at| at + DRAIN_WITHIN <= Instant::now()) => return,
                None => {}
            }
        }
    }
}
