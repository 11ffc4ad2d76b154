//! Drives an engine as the controller must: watches, the Lease, and the engine's actions.

use super::cluster::{Change, Identity, Lease, NAMESPACES};
use super::workloads::{KEEP_ROOM_FOR, deployment};
use super::world::World;
use crate::support::{GATED, at, land, namespace, settings};
use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;
use tollgate_core::Uid;
use tollgate_core::action::{Action, CatchUp, Outcome, Pending, UngateOutcome, Ungating};
use tollgate_core::admission::request::{Answer, Request, RetryCause};
use tollgate_core::election::Election;
use tollgate_core::engine::Engine;
use tollgate_core::event::Event;
use tollgate_core::ids::{ObjectRef, Revision};
use tollgate_core::settings::{Mode, Queueing, Settings};
use tollgate_core::workloads::WorkloadsChange;

pub const TICK: i64 = 1000;
const STALE_AFTER: i64 = 20_000;
pub const WRITE_TIMEOUT: i64 = 4000;

/// Something for the replica in that slot to do.
pub type Work = Box<dyn FnOnce(&mut World, usize)>;

/// Takes a webhook's answer, and who gave it.
pub type Reply = Box<dyn FnOnce(&mut World, Answer, Identity)>;

/// An answer that waits for a journal.
struct Withheld {
    pending: Pending,
    fallback: Answer,
    reply: Reply,
}

#[derive(Default)]
pub struct Replica {
    /// Zero while it is down.
    pub identity: Identity,
    pub engine: Engine,
    pub frozen_until: i64,
    /// Until then, its calls about the Lease fail.
    pub cut_off_until: i64,
    /// When its last answered write of the Lease landed.
    pub landed_at: i64,
    pub wakes_at: i64,
    /// When its watch delivers nothing.
    pub stalled: Range<i64>,
    pub election: Election,
    /// As it last read or wrote it.
    pub lease: Lease,
    /// Its own clocks run this far ahead of the world's.
    skew: i64,

    /// How much of the cluster's log it has seen.
    pub cursor: usize,
    known: BTreeSet<Uid>,
    /// Lengths of the log to reach: for a `CatchUp`, or with none for the takeover.
    pub awaited: Vec<(usize, Option<CatchUp>)>,
    pub writing: bool,

    pub stop_by: Option<i64>,
    withheld: Vec<Withheld>,
}

impl World {
    pub fn start(&mut self, slot: usize) {
        let mut replica = Replica { identity: self.serial(), skew: self.rng.i64(0..1_000_000), ..Replica::default() };
        replica.engine.apply(Settings { mode: Mode::VirtualResources, ..settings() });
        NAMESPACES.iter().for_each(|name| replica.engine.apply(namespace(name, &[GATED])));
        self.cluster.quotas.iter().for_each(|quota| replica.engine.apply(quota.clone()));
        replica
            .engine
            .apply(Queueing { keep_room_for: Duration::from_millis(KEEP_ROOM_FOR as u64), ..Queueing::default() });
        replica.engine.apply(WorkloadsChange::Owner(deployment().0, deployment().1));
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

    pub fn tell_only(&mut self, identity: Identity, delay: i64, work: Work) {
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
            replica.engine.apply(Event::WatchesCurrent(
                !(replica.stalled.start + STALE_AFTER..replica.stalled.end).contains(&world.now),
            ));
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
        self.promises.may_have_forgotten |= self.now > 0;
        let (replica, pods) = (&mut self.replicas[slot], self.cluster.pods.values());
        let before = std::mem::replace(&mut replica.known, pods.map(|pod| pod.id.uid).collect());
        self.cluster.listed().for_each(|object| object.show_to(&mut replica.engine));
        before.difference(&replica.known).for_each(|uid| replica.engine.apply(Event::PodDeleted(*uid)));
        replica.cursor = self.cluster.log.len();
    }

    /// What a replica does after everything that it learns.
    fn act(&mut self, slot: usize) {
        let Replica { engine, awaited, cursor, .. } = &mut self.replicas[slot];
        for (_, id) in awaited.extract_if(.., |(length, _)| length <= cursor) {
            match id {
                Some(id) => engine.report(Outcome::CaughtUp(id)),
                None => engine.open(),
            }
        }
        for action in engine.step() {
            match action {
                Action::Ungate(ungate) => self.ungate(slot, ungate),
                Action::Rehearse(pod) => self.rehearse(slot, pod),
                Action::Fence(pod) => self.fence(pod),
                Action::CatchUp(wish) => self.replicas[slot].awaited.push((self.cluster.log.len(), Some(wish))),
                Action::Notice(_) | Action::MarkWaived(_) | Action::DeferGrowth(..) => {}
                // It has no trees.
                Action::Evict(_) | Action::Spare(_) => unreachable!("{action:?}"),
                Action::UpdateStatus(_) | Action::ReviewClaim(_) | Action::StepAgain => {}
                Action::ReadNamespace(name) => panic!("{name} is gated"),
            }
        }
        self.elect(slot);
    }

    fn ungate(&mut self, slot: usize, ungate: Ungating) {
        let pod = ungate.pod.clone();
        self.tempt_fate(8);
        let in_hand = self.rng.i64(0..200);
        self.tell(slot, in_hand, move |world, slot| {
            let (identity, flight) = (world.replicas[slot].identity, world.latency(34_000));
            let answer = |world: &mut World, identity, delay, pod: ObjectRef, outcome| {
                world.tell_only(
                    identity,
                    delay,
                    Box::new(move |w, slot| w.replicas[slot].engine.report(Outcome::Ungated(pod.clone(), outcome))),
                );
            };
            if world.mishap() {
                let refusal = UngateOutcome::Refused("too many requests".into());
                let outcome = if world.rng.bool() { refusal } else { UngateOutcome::Unknown };
                return answer(world, identity, flight.min(WRITE_TIMEOUT), pod, outcome);
            }
            let unanswered = flight > WRITE_TIMEOUT || world.mishap();
            if unanswered {
                let outcome =
                    if world.rng.bool() { UngateOutcome::Unknown } else { UngateOutcome::Failed("a timeout".into()) };
                answer(world, identity, WRITE_TIMEOUT, pod.clone(), outcome);
            }
            world.after(flight, move |world| {
                if world.is_webhook_down(&pod.namespace) {
                    return answer(world, identity, 5, pod, UngateOutcome::Refused("a webhook is down".into()));
                }
                let landed = world.cluster.update(&pod, |pod| land(pod, &ungate));
                let deposed = world.is_deposed(identity);
                world.note("a deposed leader's ungating lands", deposed && landed);
                world.note("a deposed leader's ungating is too late", deposed && !landed);
                if !unanswered || world.rng.bool() {
                    let outcome =
                        if landed { UngateOutcome::Landed } else { UngateOutcome::Outdated("a conflict".into()) };
                    answer(world, identity, 5, pod, outcome);
                }
            });
        });
    }

    fn rehearse(&mut self, slot: usize, pod: ObjectRef) {
        let flight = self.latency(34_000);
        self.tell(slot, flight, move |world, slot| {
            let fails = world.is_webhook_down(&pod.namespace) || world.mishap();
            world.note(if fails { "a rehearsal fails" } else { "a rehearsal succeeds" }, true);
            world.replicas[slot].engine.report(Outcome::Rehearsed(pod, fails.then(|| "a webhook is down".into())));
        });
    }

    fn fence(&mut self, pod: ObjectRef) {
        // Fences fare badly, or they would win nearly every race.
        if !self.is_stormy() || self.one_in(3) {
            let flight = self.latency(10_000);
            self.after(flight, move |world| {
                let landed = !world.is_webhook_down(&pod.namespace) && world.cluster.update(&pod, |_| ());
                world.note("a fence lands", landed);
            });
        }
    }

    pub fn is_deposed(&self, identity: Identity) -> bool {
        self.cluster.lease.holder.is_some_and(|holder| holder != identity)
    }

    pub fn answer(&mut self, slot: usize, request: &Request, reply: Reply) {
        let replica = &mut self.replicas[slot];
        let (identity, thinks_it_leads) = (replica.identity, replica.engine.view().scheduler.is_open());
        let decision = replica.engine.admit(request);
        match decision.after {
            Some(pending) => {
                assert_eq!(decision.answer, Answer::Admit);
                let fallback = request.call.fallback(RetryCause::NoLeader);
                replica.withheld.push(Withheld { pending, fallback, reply });
            }
            None if decision.answer == Answer::Retry(RetryCause::Yielding) => {
                self.note("a write yields", true);
                reply(self, request.call.fallback(RetryCause::Yielding), identity);
            }
            None => reply(self, decision.answer, identity),
        }
        self.note("a call answered by a deposed leader", thinks_it_leads && self.is_deposed(identity));
    }

    /// Gives the answers that waited for journals up to `revision`.
    pub fn conclude(&mut self, slot: usize, revision: Revision, stored: bool) {
        let replica = &mut self.replicas[slot];
        let identity = replica.identity;
        for withheld in
            replica.withheld.extract_if(.., |withheld| withheld.pending.revision <= revision).collect::<Vec<_>>()
        {
            if !stored {
                self.replicas[slot].engine.report(Outcome::Unanswered(withheld.pending));
            }
            (withheld.reply)(self, if stored { Answer::Admit } else { withheld.fallback }, identity);
        }
    }
}
