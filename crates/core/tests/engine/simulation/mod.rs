//! A deterministic simulation of the leader and release protocol.
//!
//! Real engines run in model replicas, against a model API server, under faults. Limits stand
//! still, so a quota's usage must be within its limit after every single write.

mod cluster;
mod faults;
mod lease;
mod replica;
mod requests;
mod vms;
mod workloads;
mod world;

use crate::support::seeds;
use std::collections::BTreeMap;
use world::{Failure, World};

/// A part of the protocol that a replica leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flaw {
    IgnoresUngatings,
    IgnoresAllowances,
    IgnoresKeptRoom,
    SkipsCatchingUp,
    WaitsForEveryCall,
}

/// What a run must come across for its passing to mean anything.
const INTERLEAVINGS: [&str; 35] = [
    "a successor gets its room",
    "a group is half released",
    "a takeover with kept room in the journal",
    "a takeover halfway through a group",
    "a takeover with pooled allowances",
    "a takeover with a journal that allows anything",
    "a rehearsal fails",
    "a rehearsal succeeds",
    "a write yields",
    "a takeover after a clean stop",
    "a takeover after a lapse",
    "a takeover within 10 s of the last",
    "a takeover with ungatings in the journal",
    "a takeover with allowances in the journal",
    "a takeover with a stale view",
    "a call answered by a deposed leader",
    "a deposed leader's ungating lands",
    "a deposed leader's ungating is too late",
    "a deposed leader's create lands",
    "a deposed leader's resize lands",
    "a write lands after 30 s",
    "a create finds its name taken",
    "a create lands on a name that was taken when it began",
    "a fence lands",
    "a journal lands and its reply is lost",
    "a leader that is cut off steps down",
    "a relist",
    "a write is refused for quota",
    "room is held back",
    "a quota is full",
    "a VM grows",
    "a launcher takes no gate",
    "so does a migration's target",
    "a VM migrates at a full quota",
    "a state claim lingers",
];

#[test]
fn no_fault_overshoots_a_quota_or_strands_a_pod() {
    let mut runs_reaching: BTreeMap<&str, u64> = INTERLEAVINGS.map(|name| (name, 0)).into();
    let run = |seed| World::new(seed, None).run().unwrap_or_else(|failure| panic!("seed {seed}: {failure:?}"));
    let half = |first| seeds(2000).skip(first).step_by(2).flat_map(run).collect::<Vec<_>>();
    let halves =
        std::thread::scope(|scope| [0, 1].map(|first| scope.spawn(move || half(first))).map(|half| half.join()));
    for name in halves.into_iter().flat_map(|half| half.expect("a seed has failed")) {
        *runs_reaching.get_mut(name).expect(name) += 1;
    }
    println!("{runs_reaching:#?}");
    assert!(runs_reaching.values().all(|runs| *runs >= 20), "some interleavings are too rare");
}

fn assert_overshoots(flaw: Flaw) {
    let overshoots = |seed: &u64| matches!(World::new(*seed, Some(flaw)).run(), Err(Failure::Overshoot(_)));
    let seed = (0..3000).find(overshoots).unwrap_or_else(|| panic!("{flaw:?} went unnoticed"));
    assert!(World::new(seed, None).run().is_ok(), "seed {seed} fails without the flaw too");
    println!("{flaw:?} overshoots at seed {seed}");
}

#[test]
fn a_successor_that_ignores_ungatings_overshoots() {
    assert_overshoots(Flaw::IgnoresUngatings);
}

#[test]
fn a_successor_that_ignores_allowances_overshoots() {
    assert_overshoots(Flaw::IgnoresAllowances);
}

#[test]
fn a_successor_that_skips_catching_up_overshoots() {
    assert_overshoots(Flaw::SkipsCatchingUp);
}

#[test]
fn a_successor_that_ignores_kept_room_leaves_a_group_half_started() {
    let run = |seed| World::new(seed, Some(Flaw::IgnoresKeptRoom)).run();
    // Only these seeds have groups.
    assert!((0..6000).filter(|seed| seed % 4 >= 2).any(|seed| matches!(run(seed), Err(Failure::BrokenPromise(_)))));
}

#[test]
fn a_leader_that_waits_out_every_call_steps_down_late() {
    let run = |seed| World::new(seed, Some(Flaw::WaitsForEveryCall)).run();
    assert!((0..300).any(|seed| matches!(run(seed), Err(Failure::SteppedDownLate(_)))));
}
