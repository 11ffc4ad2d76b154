//! Drives a replica's election against the model's Lease.

use super::Flaw;
use super::cluster::Lease;
use super::replica::TICK;
use super::replica::{Replica, WRITE_TIMEOUT};
use super::workloads::left_behind;
use super::world::World;
use tollgate_core::action::Outcome;
use tollgate_core::election::{HeldBy, Observed, Step, Transition, Wish};
use tollgate_core::ids::Revision;

impl World {
    /// Carries out the election's steps until one takes time.
    pub fn elect(&mut self, slot: usize) {
        let Replica { engine, election, stop_by, writing: false, .. } = &self.replicas[slot] else { return };
        let view = engine.view();
        let wish = match stop_by {
            Some(_) if !election.is_leading() => return self.exit(slot),
            Some(deadline) if view.scheduler.is_drained() || *deadline <= self.now => Wish::Follow,
            _ if view.scheduler.journal_wanted() => Wish::Write,
            _ => Wish::Lead,
        };
        match election.next(wish, view.now.steady) {
            Step::Wait(pause) if election.is_leading() && pause.as_millis() < TICK as u128 => {
                if std::mem::replace(&mut self.replicas[slot].wakes_at, self.now + pause.as_millis() as i64) <= self.now
                {
                    self.tell(slot, pause.as_millis() as i64, |_, _| ());
                }
            }
            Step::Wait(_) => {}
            Step::Read if self.replicas[slot].cut_off_until > self.now => self.read_in_vain(slot),
            Step::Read => {
                self.read_lease(slot);
                self.elect(slot);
            }
            Step::Take => self.take_over(slot),
            step @ (Step::Renew | Step::Resign) => self.write_journal(slot, step),
        }
    }

    fn read_lease(&mut self, slot: usize) {
        let (replica, lease) = (&mut self.replicas[slot], self.cluster.lease.clone());
        let held_by = match lease.holder {
            None => HeldBy::Nobody,
            Some(holder) if holder == replica.identity => HeldBy::Us,
            Some(_) => HeldBy::Other(None),
        };
        let observed = Observed { version: Some(lease.version), held_by };
        replica.lease = lease;
        if replica.election.read(Some(observed), replica.engine.view().now.steady) == Some(Transition::Lost) {
            self.step_down(slot);
        }
    }

    fn patience(&self, slot: usize) -> i64 {
        let Replica { election, engine, .. } = &self.replicas[slot];
        match self.flaw {
            Some(Flaw::WaitsForEveryCall) => WRITE_TIMEOUT,
            _ => election.patience(engine.view().now.steady).as_millis() as i64,
        }
    }

    fn read_in_vain(&mut self, slot: usize) {
        self.replicas[slot].writing = true;
        self.tell(slot, self.patience(slot), |world, slot| {
            let replica = &mut world.replicas[slot];
            replica.writing = false;
            if replica.election.read(None, replica.engine.view().now.steady) == Some(Transition::Lost) {
                world.step_down(slot);
            }
        });
    }

    fn step_down(&mut self, slot: usize) {
        let Replica { landed_at, frozen_until, cut_off_until, .. } = self.replicas[slot];
        self.note("a leader that is cut off steps down", cut_off_until > self.now);
        // A frozen process can do nothing on time.
        if frozen_until <= landed_at {
            self.slowest_step_down = self.slowest_step_down.max(self.now - landed_at);
        }
        self.replicas[slot].engine.follow();
        self.replicas[slot].awaited.clear();
        self.conclude(slot, Revision(u64::MAX), false);
    }

    fn take_over(&mut self, slot: usize) {
        let before = self.replicas[slot].lease.clone();
        let lease = Lease { holder: Some(self.replicas[slot].identity), ..before.clone() };
        self.write_lease(slot, Step::Take, lease, move |world, slot, transition| {
            let Some(Transition::Won { written }) = transition else { return };
            let (mut journal, length) = (before.journal, world.cluster.log.len());
            if let Some(last) = world.last_takeover.replace(world.now) {
                world.note("a takeover after a clean stop", before.holder.is_none());
                world.note("a takeover after a lapse", world.now - last > 15_000 && before.holder.is_some());
                world.note("a takeover within 10 s of the last", world.now - last < 10_000);
                world.note("a takeover with ungatings in the journal", !journal.ungatings.is_empty());
                world.note("a takeover with allowances in the journal", !journal.allowances.is_empty());
                world.note("a takeover with kept room in the journal", !journal.kept.is_empty());
                let is_halfway = world.cluster.complete_groups().any(|members| left_behind(&members) > 0);
                world.note("a takeover halfway through a group", is_halfway);
                world.note("a takeover with a stale view", world.replicas[slot].cursor < length);
                let any = |reach: fn(usize) -> bool| journal.allowances.iter().any(|it| reach(it.namespaces.len()));
                world.note("a takeover with pooled allowances", any(|count| count > 1));
                world.note("a takeover with a journal that allows anything", any(|count| count == 0));
                world.tempt_fate(3);
            }
            match world.flaw {
                Some(Flaw::IgnoresUngatings) => journal.ungatings.clear(),
                Some(Flaw::IgnoresAllowances) => journal.allowances.clear(),
                Some(Flaw::IgnoresKeptRoom) => journal.kept.clear(),
                _ => {}
            }
            let replica = &mut world.replicas[slot];
            replica.engine.lead(Some(journal), written);
            world.catch_up(slot);
        });
    }

    fn catch_up(&mut self, slot: usize) {
        let (replica, length) = (&mut self.replicas[slot], self.cluster.log.len());
        let caution = replica.engine.view().scheduler.catch_up_from().since(replica.engine.view().now.steady);
        if !caution.is_zero() {
            self.tell(slot, caution.as_millis() as i64, Self::catch_up);
        } else if replica.election.is_leading() {
            replica.awaited.push((if self.flaw == Some(Flaw::SkipsCatchingUp) { 0 } else { length }, None));
        }
    }

    fn write_journal(&mut self, slot: usize, step: Step) {
        let replica = &mut self.replicas[slot];
        if step == Step::Resign {
            // It may have opened since it was told to stop.
            replica.engine.close();
        }
        let (revision, journal) = replica.engine.draft_journal();
        let holder = (step == Step::Renew).then_some(replica.identity);
        let journal =
            journal.map_or_else(|| replica.lease.journal.clone(), |journal| journal.fitted(self.journal_size));
        let lease = Lease { version: replica.lease.version, holder, journal };
        self.write_lease(slot, step, lease, move |world, slot, transition| match transition {
            _ if step == Step::Resign => world.exit(slot),
            Some(Transition::Renewed) => {
                world.conclude(slot, revision, true);
                world.replicas[slot].engine.report(Outcome::JournalStored(revision));
            }
            Some(_) => world.step_down(slot),
            None => world.conclude(slot, revision, false),
        });
    }

    /// A write that timed out may land later.
    fn write_lease(
        &mut self,
        slot: usize,
        step: Step,
        lease: Lease,
        then: impl FnOnce(&mut World, usize, Option<Transition>) + 'static,
    ) {
        self.replicas[slot].writing = true;
        let Replica { identity, cut_off_until, .. } = self.replicas[slot];
        let (sent, patience) = (self.replicas[slot].engine.view().now.steady, self.patience(slot));
        let finish = move |world: &mut World, delay, stored: Option<Lease>| {
            let work = move |world: &mut World, slot: usize| {
                let replica = &mut world.replicas[slot];
                let transition = replica.election.wrote(step, stored.is_some(), sent, replica.engine.view().now.steady);
                replica.writing = false;
                stored.into_iter().for_each(|lease| replica.lease = lease);
                then(world, slot, transition);
            };
            world.tell_only(identity, delay, Box::new(work));
        };
        if cut_off_until > self.now {
            // A refused connection fails at once, and a lost one only when its caller gives up.
            let delay = if self.rng.bool() { patience } else { self.rng.i64(1..=patience) };
            return finish(self, delay, None);
        }
        if self.mishap() && self.one_in(4) {
            finish(self, patience, None);
            let flight = self.latency(34_000);
            return self.after(flight, |world| {
                let landed = world.cluster.swap_lease(lease).is_some();
                world.note("a journal lands and its reply is lost", landed);
            });
        }
        let (there, back) = (self.latency(500), self.latency(500));
        self.after(there, move |world| {
            let stored = world.cluster.swap_lease(lease).map(|_| world.cluster.lease.clone());
            if let Some(writer) = world.replicas.iter_mut().find(|it| it.identity == identity && stored.is_some()) {
                writer.landed_at = world.now;
            }
            finish(world, back, stored);
        });
    }
}
