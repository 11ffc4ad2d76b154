//! Draws the faults from the seed, in rounds whose faults overlap.

use std::ops::Range;
use std::time::Duration;
use tollgate_testkit::{Mischief, Revisions};

use fastrand::Rng;

use super::stage::REPLICAS;
use tollgate_testkit::Fault;

const ROUND: Range<usize> = 4..7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Kill,
    /// Kills the leader while a pod that it has let in is still on its way to etcd.
    KillAfterGrant {
        on_node: bool,
    },
    Stop,
    Freeze,
    RestartApiServer,
    Proxy(Fault, Traffic),
    CutWatches,
    ExpireWatches,
    /// One API server hears from etcd this late.
    Lag(Duration),
    /// From a snapshot that is as old as the fault lasts.
    RestoreEtcd(Revisions),
    Tenant(Mischief),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    All,
    PodWrites,
    LeaseWrites,
    Watches,
    PodWatch,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Planned {
    pub kind: Kind,
    /// From the start of the round.
    pub after: Duration,
    pub lasts: Duration,
    pub at_leader: bool,
    /// Where to begin looking for a replica otherwise, or if none leads.
    pub replica: usize,
}

/// The noisy tenants have the first part to themselves, since fairness can be judged only while all else is well. The two
/// hardest cases come next, so that even a short run has them.
pub fn rounds(faults: usize, rng: &mut Rng) -> Vec<Vec<Planned>> {
    let (mut rounds, mut planned, mut mixed) = (Vec::new(), 0, 0);
    while planned < faults {
        let mut round = if planned < faults / 4 {
            mischief(rng.usize(ROUND).min(faults / 4 - planned), rng)
        } else {
            mixed += 1;
            let own = match (mixed, rng.u32(..10)) {
                (1, _) | (3.., 0) => restore(rng),
                (2, _) | (_, 1..3) => around_a_grant(rng),
                _ => (0..rng.usize(ROUND)).map(|_| draw(rng)).collect(),
            };
            [own, mischief(rng.usize(2..4), rng)].concat()
        };
        round.truncate(faults - planned);
        planned += round.len();
        rounds.push(round);
    }
    rounds
}

fn mischief(count: usize, rng: &mut Rng) -> Vec<Planned> {
    let mut all = Mischief::ALL;
    rng.shuffle(&mut all);
    let planned = |mischief| Planned { kind: Kind::Tenant(mischief), lasts: seconds(rng, 3..8), ..draw(rng) };
    all.into_iter().take(count).map(planned).collect()
}

fn restore(rng: &mut Rng) -> Vec<Planned> {
    let kind = Kind::RestoreEtcd(if rng.bool() { Revisions::Reused } else { Revisions::Bumped });
    vec![Planned { kind, after: Duration::ZERO, lasts: seconds(rng, 5..12), ..draw(rng) }]
}

/// The grant needs a working leader, so it comes before the others.
fn around_a_grant(rng: &mut Rng) -> Vec<Planned> {
    let kind = Kind::KillAfterGrant { on_node: rng.bool() };
    let mut round =
        vec![Planned { kind, after: Duration::ZERO, lasts: seconds(rng, 19..22), at_leader: true, replica: 0 }];
    for _ in 1..rng.usize(ROUND) {
        // Around the takeover. A restart of the API server would only fail the pod's create.
        let fault = draw_until(rng, |kind| kind != Kind::RestartApiServer);
        round.push(Planned { after: seconds(rng, 12..22), ..fault });
    }
    round
}

fn draw_until(rng: &mut Rng, wanted: impl Fn(Kind) -> bool) -> Planned {
    loop {
        let fault = draw(rng);
        if wanted(fault.kind) {
            return fault;
        }
    }
}

fn draw(rng: &mut Rng) -> Planned {
    use Traffic::*;
    let mut lasts = seconds(rng, 2..8);
    let writes = [All, PodWrites, PodWrites, LeaseWrites][rng.usize(..4)];
    let kind = match rng.u32(..35) {
        0..3 => Kind::Kill,
        3..6 => Kind::Stop,
        6..8 => Kind::Freeze,
        8..10 => {
            // Long enough to lose the Lease, and to wake up beside a successor.
            lasts = seconds(rng, 17..20);
            Kind::Freeze
        }
        10..12 => Kind::RestartApiServer,
        12..14 => Kind::Proxy(Fault::DelayRequest(lasts / 2), writes),
        14..16 => Kind::Proxy(Fault::DelayReply(lasts / 2), writes),
        16..18 => Kind::Proxy(Fault::Drop, writes),
        18..21 => Kind::Proxy(Fault::LoseReply, writes),
        21..23 => Kind::Proxy(Fault::Hold, PodWrites),
        23..25 => Kind::Proxy(Fault::Throttle, All),
        25..28 => Kind::Proxy(Fault::Stall, if rng.bool() { Watches } else { PodWatch }),
        28..30 => Kind::CutWatches,
        30..32 => Kind::ExpireWatches,
        _ => Kind::Lag(lasts / 5),
    };
    // Followers write nothing.
    let at_leader = rng.u32(..3) > 0 || matches!(kind, Kind::Proxy(_, PodWrites | LeaseWrites));
    Planned { kind, after: seconds(rng, 0..5), lasts, at_leader, replica: rng.usize(..REPLICAS) }
}

pub fn seconds(rng: &mut Rng, range: Range<u64>) -> Duration {
    Duration::from_millis(rng.u64(range.start * 1000..range.end * 1000))
}
