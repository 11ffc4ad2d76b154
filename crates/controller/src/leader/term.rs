//! One term as leader. Everything that it starts ends with it.

use super::driver::Driver;
use super::leadership::Leadership;
use crate::engine::SharedEngine;
use crate::events::EventQueue;
use crate::following::Following;
use crate::metering::Metering;
use crate::peer::Peer;
use crate::protection::Protector;
use crate::quotas::reconciler::Reconciler;
use crate::sidecars::Sidecars;
use crate::stop::Stop;
use crate::upkeep::repair::Repair;
use std::time::Duration;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};
use tollgate_api::format::journal;
use tollgate_api::kinds::row::WatchedFor;
use tollgate_api::names::annotation::{JOURNAL, METERED};
use tollgate_core::Time;
use tollgate_core::action::Outcome;
use tollgate_core::election::{Step, Transition, Wish};
use tollgate_core::engine::Engine;
use tollgate_core::event::Event;
use tollgate_core::ids::Revision;
use tollgate_core::price::calculators::Calculators;
use tollgate_core::schedule::journal::Journal;
use tollgate_kube::Cluster;
use tollgate_kube::election::Contender;
use tollgate_kube::watches::Watches;

/// How long a clean stop waits for its ungatings and admissions to land, so that its successor need hold nothing back.
const DRAIN_WITHIN: Duration = Duration::from_millis(600);
/// The same for a replica that has been given time to drain.
const LONGEST_DRAIN: Duration = Duration::from_secs(2);

/// How far a clean end of the term has come. Each step has a time at which it ends anyway.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Leaving {
    No,
    /// No request is announced any more. Those that have been get their second answer, since their tickets end with the term.
    Answering(Instant),
    /// No room is given away, and what has been may still land.
    Closed(Instant),
}

pub struct Term {
    pub cluster: &'static Cluster,
    pub engine: &'static SharedEngine,
    pub watches: &'static Watches,
    pub peer: &'static Peer,
    pub stop: &'static Stop,
    /// How long this replica goes on answering after a stop.
    pub drain: Duration,
    pub leadership: &'static Leadership,
    pub sidecars: &'static Sidecars,
    pub following: &'static Following,
    pub metering: &'static Metering,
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
            self.following.start_over();
            let first_journal =
                async { drop(receiver.clone().wait_for(|revision| *revision > Revision::default()).await) };
            tokio::join!(self.catch_up(WatchedFor::Decisions), first_journal);
            self.engine.change(Engine::open);
            tracing::info!("leading");
            let reconcile = async {
                self.catch_up(WatchedFor::Upkeep).await;
                self.reconciler.run().await;
            };
            tokio::join!(
                reconcile,
                self.metering.record(),
                self.protector.run(),
                self.events.write_all(self.cluster, self.engine)
            );
        };
        tokio::select! {
            () = self.keep_journal(contender, &stored, &wanted) => {}
            () = self.driver.run(&wanted) => {}
            () = self.repair.keep() => {}
            () = work => {}
        }
        self.engine.follow();
        self.leadership.end_term(self.peer.set_leaving(false));
    }

    async fn catch_up(&self, purpose: WatchedFor) {
        let watches = self.watches.matching(|row| row.watched_for == Some(purpose));
        let all: Vec<_> = watches.iter().map(|watch| watch.catch_up(self.cluster, &watch.source)).collect();
        futures::future::join_all(all).await;
    }

    /// Takes the end of the term as far as it can go now.
    fn advance(&self, leaving: Leaving) -> Leaving {
        let (now, patience) = (Instant::now(), DRAIN_WITHIN.max(self.drain.min(LONGEST_DRAIN)));
        // A call whose connection went to a replica that has gone is tried again only after a second.
        let between_calls = patience * 3 / 2;
        match leaving {
            Leaving::No if self.stop.is_requested() || self.should_make_way() => {
                self.peer.set_leaving(true);
                self.advance(Leaving::Answering(now + between_calls))
            }
            Leaving::Answering(until)
                if until <= now || !self.engine.lock().view().awaits_second_call(between_calls) =>
            {
                self.engine.change(Engine::close);
                Leaving::Closed(now + patience)
            }
            unchanged => unchanged,
        }
    }

    fn should_make_way(&self) -> bool {
        let should = self.leadership.should_make_way(matches!(self.sidecars.health().1, Calculators::Missing(_)));
        if should {
            tracing::warn!("stepping down for a replica whose sidecar calculators answer");
        }
        should
    }

    fn wish(&self, leaving: Leaving) -> Wish {
        let engine = self.engine.lock();
        let scheduler = engine.view().scheduler;
        match leaving {
            Leaving::Closed(at) if at <= Instant::now() || scheduler.is_drained() => Wish::Follow,
            Leaving::No | Leaving::Answering(_) if !scheduler.journal_wanted() => Wish::Lead,
            _ => Wish::Write,
        }
    }

    /// Writes the journal whenever something waits for it, and renews the Lease with it. Returns when the Lease is gone.
    async fn keep_journal(&self, contender: &mut Contender, stored: &watch::Sender<Revision>, wanted: &Notify) {
        let mut leaving = Leaving::No;
        loop {
            leaving = self.advance(leaving);
            let step = contender.next(self.wish(leaving));
            let (revision, journal) = match step {
                Step::Wait(pause) => {
                    tokio::select! {
                        () = sleep(pause) => {}
                        () = wanted.notified() => {}
                        () = self.stop.requested(), if leaving == Leaving::No => {}
                        () = sleep(DRAIN_WITHIN / 30), if leaving != Leaving::No => {}
                    }
                    continue;
                }
                Step::Read => Default::default(),
                Step::Take | Step::Renew | Step::Resign => self.engine.lock().draft_journal(),
            };
            self.metering.annotation().into_iter().for_each(|time| contender.annotate(METERED, time));
            let transition = contender.carry_out(step, journal.map(|draft| (JOURNAL, journal::encode(draft)))).await;
            if contender.take_went_back() {
                self.watches.start_over();
                self.engine.apply(Event::WatchesCurrent(false));
            }
            self.leadership.note_step(transition == Some(Transition::Renewed), contender.failure());
            match transition {
                Some(Transition::Renewed) => {
                    self.engine.report(Outcome::JournalStored(revision));
                    stored.send_replace(revision);
                    if matches!(leaving, Leaving::Closed(_)) {
                        sleep(DRAIN_WITHIN / 12).await;
                    }
                }
                Some(_) => return,
                None if matches!(leaving, Leaving::Closed(at) if at + DRAIN_WITHIN <= Instant::now()) => return,
                None => {}
            }
        }
    }
}
