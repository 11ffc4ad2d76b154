//! The clock, the events to come, and the checks.

use super::Flaw;
use super::cluster::Cluster;
use super::replica::Replica;
use super::workloads::Promises;
use std::collections::{BTreeMap, BTreeSet};
use tollgate_core::Amount;

/// Requests and faults end here. All times are in milliseconds.
const STORM: i64 = 100_000;
/// Time for the last fault to end, the Lease to change hands, and every reservation to run out.
const CALM: i64 = 150_000;

/// The Lease lasts 15 s.
const STEP_DOWN_WITHIN: i64 = 11_000;

type Event = Box<dyn FnOnce(&mut World)>;

#[derive(Debug)]
#[expect(dead_code, reason = "the texts are for the failure message")]
pub enum Failure {
    Overshoot(String),
    Stranded(String),
    BrokenPromise(String),
    SteppedDownLate(i64),
}

pub struct World {
    pub rng: fastrand::Rng,
    pub now: i64,
    pub cluster: Cluster,
    pub replicas: Vec<Replica>,
    pub flaw: Option<Flaw>,
    pub promises: Promises,
    pub last_takeover: Option<i64>,
    /// The longest that a leader has gone on after its last write of the Lease.
    pub slowest_step_down: i64,
    /// One message in this many is slow, and one in as many is lost.
    pub mishaps: u32,
    /// When another product's webhook fails every update of a pod in the first namespace.
    pub webhook_down: std::ops::Range<i64>,
    /// The bytes that allowances may take, as if many more namespaces had some.
    pub journal_size: usize,
    events: BTreeMap<(i64, u64), Event>,
    serial: u64,
    reached: BTreeSet<&'static str>,
}

impl World {
    pub fn new(seed: u64, flaw: Option<Flaw>) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        // A small quota is full most of the time. A large one leaves spare room in the journal.
        let cluster = Cluster::new([4, 8, 12, 32][rng.usize(..4)]);
        let (mishaps, replicas) = ([3, 8, 30][rng.usize(..3)], rng.usize(2..=3));
        let (down_from, journal_size) = (rng.i64(0..2 * STORM), [0, 400, usize::MAX, usize::MAX][rng.usize(..4)]);
        let mut world = Self {
            webhook_down: down_from..STORM.min(down_from + rng.i64(0..STORM)),
            journal_size,
            rng,
            now: 0,
            cluster,
            replicas: (0..replicas).map(|_| Replica::default()).collect(),
            flaw,
            promises: Promises::default(),
            last_takeover: None,
            slowest_step_down: 0,
            mishaps,
            events: BTreeMap::new(),
            serial: 0,
            reached: BTreeSet::new(),
        };
        (0..replicas).for_each(|slot| world.start(slot));
        world.scatter(80, Self::tenant_acts);
        if seed % 2 == 1 {
            world.scatter(30, Self::kubevirt_acts);
        }
        if seed % 4 >= 2 {
            world.scatter(50, Self::controllers_act);
        }
        let faults = world.rng.usize(..8);
        world.scatter(faults, Self::strike);
        world
    }

    fn scatter(&mut self, count: usize, event: fn(&mut World)) {
        for _ in 0..count {
            let delay = self.rng.i64(0..STORM);
            self.after(delay, event);
        }
    }

    /// Returns the interleavings that it came across.
    pub fn run(mut self) -> Result<BTreeSet<&'static str>, Failure> {
        while let Some(((time, _), event)) = self.events.pop_first().filter(|((time, _), _)| *time < STORM + CALM) {
            self.now = time;
            let written = self.cluster.log.len();
            event(&mut self);
            if self.cluster.log.len() > written {
                self.check_limits()?;
                self.notify_watches();
            }
        }
        if self.slowest_step_down > STEP_DOWN_WITHIN {
            return Err(Failure::SteppedDownLate(self.slowest_step_down));
        }
        self.check_nothing_is_held().map_err(Failure::Stranded)?;
        Ok(self.reached)
    }

    fn check_limits(&mut self) -> Result<(), Failure> {
        let least = self.cluster.least_room();
        self.note("a quota is full", least.is_zero());
        if least < Amount::ZERO {
            return Err(Failure::Overshoot(format!("at {} ms the room is {least}", self.now)));
        }
        let (promised, room) = (self.promised(), self.cluster.least_cpus());
        if room < promised {
            return Err(Failure::BrokenPromise(format!(
                "at {} ms {promised} CPUs are promised, and {room} free",
                self.now
            )));
        }
        Ok(())
    }

    fn check_nothing_is_held(&self) -> Result<(), String> {
        let leader =
            self.replicas.iter().find(|replica| replica.engine.view().scheduler.is_open()).ok_or("nobody leads")?;
        if let Some(pod) = self.cluster.stranded() {
            return Err(format!("{pod:?} fits"));
        }
        for quota in &self.cluster.quotas {
            let (used, counted) = (self.cluster.used(quota), &leader.engine.view().usage(&quota.key).unwrap().total);
            if counted.iter().zip(used).any(|(sum, used)| (sum.used, sum.committed) != (used, used)) {
                return Err(format!("{} uses {used:?}, but the leader counts {counted:?}", quota.key));
            }
        }
        let journal = &self.cluster.lease.journal;
        if *journal == Default::default() { Ok(()) } else { Err(format!("the Lease keeps {journal:?}")) }
    }

    pub fn after(&mut self, delay: i64, event: impl FnOnce(&mut World) + 'static) {
        let serial = self.serial();
        self.events.insert((self.now + delay, serial), Box::new(event));
    }

    pub fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn note(&mut self, interleaving: &'static str, reached: bool) {
        self.reached.extend(reached.then_some(interleaving));
    }

    pub fn is_stormy(&self) -> bool {
        self.now < STORM
    }

    pub fn is_webhook_down(&self, namespace: &str) -> bool {
        namespace == super::cluster::NAMESPACES[0] && self.webhook_down.contains(&self.now)
    }

    pub fn one_in(&mut self, chances: u32) -> bool {
        self.rng.u32(..chances) == 0
    }

    pub fn mishap(&mut self) -> bool {
        self.is_stormy() && self.one_in(self.mishaps)
    }

    /// A moment, or after a mishap anything up to `worst`.
    pub fn latency(&mut self, worst: i64) -> i64 {
        let limit = if self.mishap() { worst } else { worst.min(50) };
        self.rng.i64(0..=limit.max(0))
    }
}
