//! Draws the faults from the seed, in rounds whose faults overlap.

use std::ops::Range;
use std::time::Duration;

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

/// The first fault is always the hardest case, so that even the shortest run has it.
pub fn rounds(mut faults: usize, rng: &mut Rng) -> Vec<Vec<Planned>> {
    let mut rounds = Vec::new();
    while faults > 0 {
        let size = rng.usize(ROUND).min(faults);
        let mut round: Vec<_> = (0..size).map(|_| draw(rng)).collect();
        if rounds.is_empty() || rng.u32(..5) == 0 {
            // The grant needs a working leader, so it comes before the others.
            let kind = Kind::KillAfterGrant { on_node: rng.bool() };
            round[0] =
                Planned { kind, after: Duration::ZERO, lasts: seconds(rng, 19..22), at_leader: true, replica: 0 };
            for fault in &mut round[1..] {
                // Around the takeover. A restart of the API server would only fail the pod's create.
                *fault = draw_until(rng, |kind| kind != Kind::RestartApiServer);
                fault.after = seconds(rng, 12..22);
            }
        }
        faults -= size;
        rounds.push(round);
    }
    rounds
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
    let kind = match rng.u32(..32) {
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
        _ => Kind::ExpireWatches,
    };
    // Followers write nothing.
    let at_leader = rng.u32(..3) > 0 || matches!(kind, Kind::Proxy(_, PodWrites | LeaseWrites));
    Planned { kind, after: seconds(rng, 0..5), lasts, at_leader, replica: rng.usize(..REPLICAS) }
}

pub fn seconds(rng: &mut Rng, range: Range<u64>) -> Duration {
    Duration::from_millis(rng.u64(range.start * 1000..range.end * 1000))
}
