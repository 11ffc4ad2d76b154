//! A journal that cannot be read may have allowed anything, until it has run out.

use crate::support::{GATED, actions, at, id, namespace, quota, settings, store_journal, ungatings, usage};
use tollgate_core::Time;
use tollgate_core::engine::Engine;
use tollgate_core::object::pod::{Gate, Pod};
use tollgate_core::schedule::journal::Journal;

/// It took over at 15 s, from a leader that last wrote at zero. A pod that fits is waiting.
fn successor() -> Engine {
    let mut engine = Engine::default();
    engine.apply(settings());
    engine.apply(namespace("a", &[GATED]));
    engine.apply(quota("a", "quota", &[("pods", 1)]));
    engine.apply(Pod { id: id("a", "pod", 1), plain: usage(&[("pods", 1)]), gate: Gate::Ours, ..Pod::default() });
    engine.set_time(at(15_000));
    engine.lead(None, Time(0));
    engine
}

#[test]
fn it_is_left_in_place_for_the_next_leader_until_then() {
    let mut engine = successor();
    engine.set_time(at(39_999));
    assert_eq!(store_journal(&mut engine), None);
    engine.close();
    assert_eq!(store_journal(&mut engine), None);
    engine.set_time(at(40_000));
    assert_eq!(store_journal(&mut engine), Some(Journal::default()));
}

#[test]
fn nothing_is_released_until_then() {
    let mut engine = successor();
    assert_eq!(engine.view().scheduler.catch_up_from(), Time(40_000));
    for (now, released) in [(39_999, 0), (40_000, 1)] {
        engine.set_time(at(now));
        engine.open();
        store_journal(&mut engine);
        assert_eq!(ungatings(&actions(&mut engine)).len(), released, "at {now}");
    }
}
