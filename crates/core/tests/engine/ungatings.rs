//! Lifts that keep failing.

use crate::support::{GATED, actions, at, id, leader, namespace, ungatings, usage};
use tollgate_core::Version;
use tollgate_core::action::{Action, Outcome, UngateOutcome};
use tollgate_core::engine::Engine;
use tollgate_core::object::pod::{Gate, Pod};

fn gated(namespace: &str, serial: u64, version: u64) -> Pod {
    let mut id = id(namespace, &format!("pod-{serial}"), serial);
    id.version = Version(version);
    Pod { id, gate: Gate::Ours, plain: usage(&[("pods", 1)]), ..Pod::default() }
}

/// Answers every lift with an unknown outcome, and says how many there were.
fn fail_ungatings(engine: &mut Engine) -> usize {
    let sent = ungatings(&actions(engine));
    sent.iter().for_each(|ungate| engine.report(Outcome::Ungated(ungate.pod.clone(), UngateOutcome::Unknown)));
    sent.len()
}

#[test]
fn an_ungating_that_fails_again_is_tried_less_and_less_often() {
    let mut engine = leader();
    engine.apply(namespace("a", &[GATED]));
    let (mut version, mut attempts) = (1, 0);
    engine.apply(gated("a", 1, version));
    for millis in (0..10_000).step_by(10) {
        engine.set_time(at(millis));
        for action in actions(&mut engine) {
            match action {
                Action::Ungate(ungate) => {
                    attempts += 1;
                    engine.report(Outcome::Ungated(ungate.pod.clone(), UngateOutcome::Unknown));
                }
                Action::Fence(_) => {
                    version += 1;
                    engine.apply(gated("a", 1, version));
                }
                _ => {}
            }
        }
    }
    assert_eq!(attempts, 6);
}

#[test]
fn a_namespace_in_which_nothing_lands_does_not_stop_the_others() {
    let mut engine = leader();
    ["broken", "sound"].into_iter().for_each(|name| engine.apply(namespace(name, &[GATED])));
    (1..=500).for_each(|serial| engine.apply(gated("broken", serial, 1)));
    while fail_ungatings(&mut engine) > 0 {}

    engine.apply(gated("sound", 1000, 1));
    let released: Vec<_> =
        (0..10).flat_map(|_| ungatings(&actions(&mut engine))).map(|ungate| ungate.pod.namespace).collect();
    assert_eq!(released, ["sound"]);
}
