//! Lifts that keep failing.

use crate::support::{GATED, actions, at, id, leader, lifts, namespace, usage};
use tollgate_core::Version;
use tollgate_core::engine::{Action, Engine, LiftOutcome};
use tollgate_core::pod::{Gate, Pod};

fn gated(namespace: &str, serial: u64, version: u64) -> Pod {
    let mut id = id(namespace, &format!("pod-{serial}"), serial);
    id.version = Version(version);
    Pod { id, gate: Gate::Ours, plain: usage(&[("pods", 1)]), ..Pod::default() }
}

/// Answers every lift with an unknown outcome, and says how many there were.
fn fail_lifts(engine: &mut Engine) -> usize {
    let sent = lifts(&actions(engine));
    sent.iter().for_each(|lift| engine.lifted(&lift.pod, LiftOutcome::Unknown));
    sent.len()
}

#[test]
fn a_lift_that_fails_again_is_tried_less_and_less_often() {
    let mut engine = leader();
    engine.apply_namespace(namespace("a", &[GATED]));
    let (mut version, mut attempts) = (1, 0);
    engine.apply_pod(gated("a", 1, version));
    for millis in (0..10_000).step_by(10) {
        engine.set_time(at(millis));
        for action in actions(&mut engine) {
            match action {
                Action::Lift(lift) => {
                    attempts += 1;
                    engine.lifted(&lift.pod, LiftOutcome::Unknown);
                }
                Action::Fence(_) => {
                    version += 1;
                    engine.apply_pod(gated("a", 1, version));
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
    ["broken", "sound"].into_iter().for_each(|name| engine.apply_namespace(namespace(name, &[GATED])));
    (1..=500).for_each(|serial| engine.apply_pod(gated("broken", serial, 1)));
    while fail_lifts(&mut engine) > 0 {}

    engine.apply_pod(gated("sound", 1000, 1));
    let released: Vec<_> = (0..10).flat_map(|_| lifts(&actions(&mut engine))).map(|lift| lift.pod.namespace).collect();
    assert_eq!(released, ["sound"]);
}
