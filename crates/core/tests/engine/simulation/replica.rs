//! Drives an engine as the service must: watches, the Lease, and the engine's actions.

use super::Flaw;
use super::cluster::{Change, Identity, Lease, NAMESPACES};
use super::world::World;
use crate::support::{GATED, at, land, namespace, settings};
use std::collections::BTreeSet;
use std::ops::Range;
use tollgate_core::engine::{Action, Answer, Engine, Lift, LiftOutcome, Request, RetryCause, Settings};
use tollgate_core::ids::ObjectRef;
use tollgate_core::lease::Observer;
use tollgate_core::ledger::PromiseId;
use tollgate_core::price::Mode;
use tollgate_core::promise::journal::Revision;
use tollgate_core::timing::{RENEW_EVERY, Timing};
use tollgate_core::{Time, Uid, Version};

const TICK: i64 = 1000;
const BLIND_AFTER: i64 = 20_000;
const WRITE_TIMEOUT: i64 = 4000;

/// Something for the replica in that slot to do.
type Work = Box<dyn FnOnce(&mut World, usize)>;

/// Takes a webhook's answer, and who gave it.
pub type Reply = Box<dyn FnOnce(&mut World, Answer, Identity)>;

/// An answer that waits for a journal.
struct Withheld {
    revision: Revision,
    promise: PromiseId,
    fallback: Answer,
    reply: Reply,
}

#[derive(Default)]
pub struct Replica {
    /// Zero while it is down.
    pub identity: Identity,
    pub engine: Engine,
    pub frozen_until: i64,
    /// When its watch delivers nothing.
    pub stalled: Range<i64>,
    /// The version of the Lease, while it thinks that it holds it.
    pub held: Option<Version>,
    /// Its own clocks run this far ahead of the world's.
    skew: i64,
    observer: Observer,
    /// How much of the cluster's log it has seen.
    cursor: usize,
    known: BTreeSet<Uid>,
    /// Lengths of the log to reach: for a `CatchUp`, or with no id for the takeover.
    awaited: Vec<(usize, Option<u64>)>,
    writing: bool,
    renew_at: i64,
    stop_by: Option<i64>,
    withheld: Vec<Withheld>,
}

impl World {
    pub fn start(&mut self, slot: usize) {
        let mut replica = Replica { identity: self.serial(), skew: self.rng.i64(0..1_000_000), ..Replica::default() };
        replica.engine.configure(Settings { mode: Mode::VirtualResources, ..settings() });
        NAMESPACES.iter().for_each(|name| replica.engine.apply_namespace(namespace(name, &[GATED])));
        self.cluster.quotas.iter().for_each(|quota| replica.engine.apply_quota(quota.clone()));
        self.replicas[slot] = replica;
        self.relist(slot);
        let delay = self.rng.i64(0..TICK);
        self.tell(slot, delay, Self::tick);
    }

    /// Ends the process, and starts another a while later.
    pub fn exit(&mut self, slot: usize) {
        if std::mem::take(&mut self.replicas[slot]).identity != 0 {
            let delay = self.rng.i64(0..10_000);
            self.after(delay, move |world| world.start(slot));
        }
    }

    pub fn begin_stop(&mut self, slot: usize) {
        let replica = &mut self.replicas[slot];
        replica.engine.close();
        replica.stop_by.get_or_insert(self.now + TICK);
    }

    /// Has the process now in `slot` do something later: once it thaws if it is frozen, and never if it has ended.
    pub fn tell(&mut self, slot: usize, delay: i64, work: impl FnOnce(&mut World, usize) + 'static) {
        self.tell_only(self.replicas[slot].identity, delay, Box::new(work));
    }

    fn tell_only(&mut self, identity: Identity, delay: i64, work: Work) {
        self.after(delay, move |world| {
            let is_it = |replica: &Replica| replica.identity == identity && identity != 0;
            let Some(slot) = world.replicas.iter().position(is_it) else { return };
            let replica = &mut world.replicas[slot];
            if replica.frozen_until > world.now {
                // Its tasks wake in any order.
                let delay = replica.frozen_until - world.now + world.rng.i64(0..20);
                return world.tell_only(identity, delay, work);
            }
            replica.engine.set_time(at(world.now + replica.skew));
            replica
                .engine
                .set_sighted(!(replica.stalled.start + BLIND_AFTER..replica.stalled.end).contains(&world.now));
            work(world, slot);
            world.act(slot);
        });
    }

    fn tick(&mut self, slot: usize) {
        self.tell(slot, TICK, Self::tick);
        let behind = self.replicas[slot].stalled.end;
        if (behind..behind + TICK).contains(&self.now) && behind > 0 {
            if self.rng.bool() {
                self.note("a relist", true);
                self.relist(slot);
            }
            self.watch(slot, self.cluster.log.len());
        }
        if !self.replicas[slot].writing {
            self.read_lease(slot);
        }
    }

    pub fn notify_watches(&mut self) {
        for slot in 0..self.replicas.len() {
            let (lag, length) = (self.latency(5000), self.cluster.log.len());
            self.tell(slot, lag, move |world, slot| world.watch(slot, length));
        }
    }

    fn watch(&mut self, slot: usize, length: usize) {
        let replica = &mut self.replicas[slot];
        if replica.stalled.contains(&self.now) {
            let delay = replica.stalled.end + TICK - self.now;
            return self.tell(slot, delay, move |world, slot| world.watch(slot, length));
        }
        for change in self.cluster.log.get(replica.cursor..length).unwrap_or_default() {
            if let Change::Applied(pod) = change {
                replica.known.insert(pod.id.uid);
            }
            change.show_to(&mut replica.engine);
            replica.cursor += 1;
        }
    }

    fn relist(&mut self, slot: usize) {
        let (replica, pods) = (&mut self.replicas[slot], self.cluster.pods.values());
        let before = std::mem::replace(&mut replica.known, pods.map(|pod| pod.id.uid).collect());
        self.cluster.listed().for_each(|object| object.show_to(&mut replica.engine));
        before.difference(&replica.known).for_each(|uid| replica.engine.remove_pod(*uid));
        replica.cursor = self.cluster.log.len();
    }

    /// What a replica does after everything that it learns.
    fn act(&mut self, slot: usize) {
        let Replica { engine, awaited, cursor, .. } = &mut self.replicas[slot];
        for (_, id) in awaited.extract_if(.., |(length, _)| length <= cursor) {
            match id {
                Some(id) => engine.caught_up(id),
                None => engine.open(),
            }
        }
        for action in engine.step() {
            match action {
                Action::Lift(lift) => self.lift(slot, lift),
                Action::Fence(pod) => self.fence(pod),
                Action::CatchUp(wish) => self.replicas[slot].awaited.push((self.cluster.log.len(), Some(wish.id))),
                Action::Notice(_) | Action::MarkWaived(_) | Action::DeferGrowth(..) => {}
                Action::ReadNamespace(name) => panic!("{name} is gated"),
            }
        }
        self.write_journal(slot);
    }

    fn lift(&mut self, slot: usize, lift: Lift) {
        let pod = lift.pod.clone();
        self.tempt_fate(8);
        let in_hand = self.rng.i64(0..200);
        self.tell(slot, in_hand, move |world, slot| {
            let (identity, flight) = (world.replicas[slot].identity, world.latency(34_000));
            let answer = |world: &mut World, identity, delay, pod: ObjectRef, outcome| {
                world.tell_only(
                    identity,
                    delay,
                    Box::new(move |w, slot| w.replicas[slot].engine.lifted(&pod, outcome)),
                );
            };
            if world.mishap() {
                let refusal = LiftOutcome::Refused("too many requests".into());
                let outcome = if world.rng.bool() { refusal } else { LiftOutcome::Unknown };
                return answer(world, identity, flight.min(WRITE_TIMEOUT), pod, outcome);
            }
            let unanswered = flight > WRITE_TIMEOUT || world.mishap();
            if unanswered {
                answer(world, identity, WRITE_TIMEOUT, pod.clone(), LiftOutcome::Unknown);
            }
            world.after(flight, move |world| {
                let landed = world.cluster.update(&pod, |pod| land(pod, &lift));
                let deposed = world.is_deposed(identity);
                world.note("a deposed leader's lift lands", deposed && landed);
                world.note("a deposed leader's lift is too late", deposed && !landed);
                if !unanswered {
                    answer(world, identity, 5, pod, LiftOutcome::Settled);
                }
            });
        });
    }

    fn fence(&mut self, pod: ObjectRef) {
        // Fences fare badly, or they would win nearly every race.
        if !self.is_stormy() || self.one_in(3) {
            let flight = self.latency(10_000);
            self.after(flight, move |world| {
                let landed = world.cluster.update(&pod, |_| ());
                world.note("a fence lands", landed);
            });
        }
    }

    pub fn is_deposed(&self, identity: Identity) -> bool {
        self.cluster.lease.holder.is_some_and(|holder| holder != identity)
    }

    pub fn answer(&mut self, slot: usize, request: &Request, reply: Reply) {
        let replica = &mut self.replicas[slot];
        let (identity, thinks_it_leads) = (replica.identity, replica.engine.is_open());
        let decision = replica.engine.admit(request);
        match decision.after {
            Some((revision, promise)) => {
                assert_eq!(decision.answer, Answer::Admit);
                let fallback = request.call.fallback(RetryCause::NoLeader);
                replica.withheld.push(Withheld { revision, promise, fallback, reply });
            }
            None => reply(self, decision.answer, identity),
        }
        self.note("a call answered by a deposed leader", thinks_it_leads && self.is_deposed(identity));
    }

    /// Gives the answers that waited for journals up to `revision`.
    fn conclude(&mut self, slot: usize, revision: Revision, stored: bool) {
        let replica = &mut self.replicas[slot];
        let identity = replica.identity;
        for withheld in replica.withheld.extract_if(.., |withheld| withheld.revision <= revision).collect::<Vec<_>>() {
            if !stored {
                self.replicas[slot].engine.withdraw(withheld.promise);
            }
            (withheld.reply)(self, if stored { Answer::Admit } else { withheld.fallback }, identity);
        }
    }

    fn read_lease(&mut self, slot: usize) {
        let (replica, lease) = (&mut self.replicas[slot], &self.cluster.lease);
        let now = replica.engine.now().steady;
        let since = replica.observer.see(Some(lease.version), now);
        let is_ours = lease.holder == Some(replica.identity);
        if replica.held.is_some() {
            replica.held = is_ours.then_some(lease.version);
            if !is_ours {
                replica.engine.follow();
                replica.awaited.clear();
                self.conclude(slot, Revision(u64::MAX), false);
            }
        } else if replica.stop_by.is_some() {
            self.exit(slot);
        } else if is_ours || lease.holder.is_none() || replica.observer.has_lapsed(Timing::default().lease(), now) {
            self.take_over(slot, since);
        }
    }

    fn take_over(&mut self, slot: usize, first_seen: Time) {
        let before = self.cluster.lease.clone();
        let lease = Lease { holder: Some(self.replicas[slot].identity), ..before.clone() };
        self.write_lease(slot, lease, move |world, slot, version| {
            if version.is_none() {
                return;
            }
            let (mut journal, length) = (before.journal, world.cluster.log.len());
            if let Some(last) = world.last_takeover.replace(world.now) {
                world.note("a takeover after a clean stop", before.holder.is_none());
                world.note("a takeover after a lapse", world.now - last > 15_000 && before.holder.is_some());
                world.note("a takeover within 10 s of the last", world.now - last < 10_000);
                world.note("a takeover with lifts in the journal", !journal.lifts.is_empty());
                world.note("a takeover with covers in the journal", !journal.covers.is_empty());
                world.note("a takeover with a stale view", world.replicas[slot].cursor < length);
                world.tempt_fate(3);
            }
            match world.flaw {
                Some(Flaw::IgnoresLifts) => journal.lifts.clear(),
                Some(Flaw::IgnoresCovers) => journal.covers.clear(),
                _ => {}
            }
            let replica = &mut world.replicas[slot];
            (replica.held, replica.renew_at) = (version, 0);
            replica.engine.lead(Some(journal), first_seen);
            replica.awaited.push((if world.flaw == Some(Flaw::SkipsCatchingUp) { 0 } else { length }, None));
        });
    }

    fn write_journal(&mut self, slot: usize) {
        let replica = &mut self.replicas[slot];
        let Some(version) = replica.held.filter(|_| !replica.writing) else { return };
        let last = replica.stop_by.is_some_and(|deadline| replica.engine.is_drained() || deadline <= self.now);
        if !(last || replica.engine.journal_wanted() || replica.renew_at <= self.now) {
            return;
        }
        if last {
            // It may have opened since it was told to stop.
            replica.engine.close();
        }
        replica.renew_at = self.now + RENEW_EVERY.as_millis() as i64;
        let (revision, journal) = replica.engine.draft_journal();
        let lease = Lease { version, holder: (!last).then_some(replica.identity), journal: journal.unwrap() };
        self.write_lease(slot, lease, move |world, slot, version| {
            if last {
                return world.exit(slot);
            }
            world.conclude(slot, revision, version.is_some());
            if version.is_some() {
                world.replicas[slot].held = version;
                world.replicas[slot].engine.journal_stored(revision);
            } else {
                world.read_lease(slot);
            }
        });
    }

    /// `then` gets the new version, if the write is known to have landed. One that timed out may land later.
    fn write_lease(
        &mut self,
        slot: usize,
        lease: Lease,
        then: impl FnOnce(&mut World, usize, Option<Version>) + 'static,
    ) {
        self.replicas[slot].writing = true;
        let identity = self.replicas[slot].identity;
        let finish = move |world: &mut World, delay, version| {
            let work = move |world: &mut World, slot: usize| {
                world.replicas[slot].writing = false;
                then(world, slot, version);
            };
            world.tell_only(identity, delay, Box::new(work));
        };
        if self.mishap() && self.one_in(4) {
            finish(self, WRITE_TIMEOUT, None);
            let flight = self.latency(34_000);
            return self.after(flight, |world| {
                let landed = world.cluster.swap_lease(lease).is_some();
                world.note("a journal lands and its reply is lost", landed);
            });
        }
        let (there, back) = (self.latency(500), self.latency(500));
        self.after(there, move |world| {
            let version = world.cluster.swap_lease(lease);
            finish(world, back, version);
        });
    }
}
