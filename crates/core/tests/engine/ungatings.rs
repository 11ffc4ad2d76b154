//! Lifts that keep failing.

use crate::support::{GATED, actions, at, id, leader, namespace, ungatings, usage};
use crate::support::{cluster_quota, land_all, quota, store_journal, uid};
use std::collections::BTreeSet;
use tollgate_core::Version;
use tollgate_core::action::{Action, Outcome, UngateOutcome};
use tollgate_core::engine::Engine;
use tollgate_core::ids::ObjectRef;
use tollgate_core::object::pod::{Gate, Pod};
use tollgate_core::reason::Reason;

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

fn sent(engine: &mut Engine) -> Vec<ObjectRef> {
    ungatings(&actions(engine)).into_iter().map(|ungate| ungate.pod).collect()
}

fn rehearsals(actions: Vec<Action>) -> Vec<ObjectRef> {
    actions.into_iter().filter_map(|action| if let Action::Rehearse(pod) = action { Some(pod) } else { None }).collect()
}

/// Four pods of `noisy` have been given all the room, and the first is being released. A later one of `quiet` waits.
fn crowded() -> (Engine, ObjectRef) {
    let mut engine = leader();
    ["noisy", "quiet"].into_iter().for_each(|name| engine.apply(namespace(name, &[GATED])));
    engine.apply(cluster_quota("shared", GATED, &[("pods", 4)]));
    (1..=4).for_each(|serial| engine.apply(gated("noisy", serial, 1)));
    engine.apply(gated("quiet", 9, 1));
    let [first] = sent(&mut engine).try_into().unwrap();
    assert_eq!((first.uid, engine.view().line_length(&cluster_quota("shared", "", &[]).key)), (uid(1), 1));
    (engine, first)
}

#[test]
fn a_refused_namespace_holds_no_room_until_a_rehearsal_succeeds_and_then_goes_in_order() {
    let (mut engine, first) = crowded();
    engine.report(Outcome::Ungated(first, UngateOutcome::Refused("down".into())));
    let (mut released, mut rehearsed) = (Vec::new(), 0);
    for millis in (0..20_000).step_by(100) {
        engine.set_time(at(millis));
        let actions = land_all(&mut engine);
        released.extend(ungatings(&actions).into_iter().map(|ungate| ungate.pod.uid));
        for pod in rehearsals(actions) {
            rehearsed += 1;
            engine.report(Outcome::Rehearsed(pod, (millis < 15_000).then(|| "still down".into())));
        }
        if millis == 14_000 {
            assert_eq!(
                (&released[..], engine.view().reason(uid(4))),
                (&[uid(9)][..], Some(Reason::UngateRefused("still down".into())))
            );
        }
    }
    assert_eq!((released, rehearsed), ([9, 1, 2, 3].map(uid).into(), 7));
}

#[test]
fn a_pod_that_is_refused_does_not_hold_up_the_others_of_its_namespace() {
    let (mut engine, first) = crowded();
    engine.report(Outcome::Ungated(first, UngateOutcome::Refused("not this one".into())));
    let [next] = rehearsals(land_all(&mut engine)).try_into().unwrap();
    engine.report(Outcome::Rehearsed(next, None));
    assert_eq!(
        ungatings(&land_all(&mut engine)).iter().map(|ungate| ungate.pod.uid).collect::<Vec<_>>(),
        [2, 3, 4].map(uid)
    );
}

#[test]
fn the_pods_behind_a_write_that_hangs_give_their_room_back() {
    let (mut engine, _) = crowded();
    engine.set_time(at(499));
    engine.step();
    assert!(!engine.view().scheduler.journal_wanted());
    engine.set_time(at(500));
    engine.step();
    assert!(engine.view().scheduler.journal_wanted());
    store_journal(&mut engine);
    assert_eq!(sent(&mut engine).iter().map(|pod| pod.uid).collect::<Vec<_>>(), [uid(9)]);
}

#[test]
fn an_answer_that_the_watch_never_bears_out_leads_to_another_try() {
    for (outcome, is_fenced) in [(UngateOutcome::Outdated("conflict".into()), false), (UngateOutcome::Landed, true)] {
        let mut engine = leader();
        engine.apply(namespace("a", &[GATED]));
        engine.apply(gated("a", 1, 1));
        let [pod] = sent(&mut engine).try_into().unwrap();
        engine.report(Outcome::Ungated(pod.clone(), outcome));
        let later = [10_000, 11_000].map(|millis| {
            engine.set_time(at(millis));
            actions(&mut engine)
        });
        assert!(later.concat().contains(&if is_fenced { Action::Fence(pod) } else { Action::Rehearse(pod) }));
    }
}

#[test]
fn every_namespace_has_its_turn_and_the_journal_stays_bounded() {
    let mut engine = leader();
    for number in 0..400 {
        engine.apply(namespace(&format!("n{number}"), &[GATED]));
        (1..=5).for_each(|serial| engine.apply(gated(&format!("n{number}"), 5 * number + serial, 1)));
    }
    (0..10).for_each(|_| drop(engine.step()));
    let first = sent(&mut engine);
    assert_eq!(store_journal(&mut engine).unwrap().ungatings.len(), 320);
    first.iter().for_each(|pod| engine.report(Outcome::Ungated(pod.clone(), UngateOutcome::Landed)));
    let served: BTreeSet<_> = first.into_iter().chain(sent(&mut engine)).map(|pod| pod.namespace).collect();
    assert_eq!(served.len(), 400);
}

#[test]
fn a_pod_that_brought_the_gate_waits_a_minute_for_a_quota() {
    for quota_comes in [false, true] {
        let mut engine = leader();
        engine.apply(namespace("a", &[GATED]));
        engine.apply(Pod { brought_gate: true, ..gated("a", 1, 1) });
        engine.set_time(at(60_000));
        assert_eq!((sent(&mut engine).len(), engine.view().reason(uid(1))), (0, Some(Reason::AwaitingQuota)));
        if quota_comes {
            engine.apply(quota("a", "quota", &[("pods", 1)]))
        } else {
            engine.set_time(at(61_000))
        }
        assert_eq!(sent(&mut engine).len(), 1);
    }
}

#[test]
fn a_pod_that_comes_back_older_is_taken_as_it_is() {
    let mut engine = leader();
    engine.apply(namespace("a", &[GATED]));
    engine.apply(Pod { gate: Gate::Open, ..gated("a", 1, 9) });
    engine.apply(gated("a", 1, 4));
    assert_eq!(sent(&mut engine), [gated("a", 1, 4).id]);
}

#[test]
fn a_write_that_failed_on_the_server_gives_its_room_back_once_it_cannot_land_though_no_fence_does() {
    let (mut engine, first) = crowded();
    let is_waiting = |engine: &Engine| [1, 2].map(|serial| engine.view().is_waiting(uid(serial)));
    engine.report(Outcome::Ungated(first, UngateOutcome::Failed("a timeout".into())));
    for (millis, waiting) in [(34_999, [false, true]), (35_000, [true, true])] {
        engine.set_time(at(millis));
        for action in land_all(&mut engine) {
            if let Action::CatchUp(wanted) = action {
                engine.report(Outcome::CaughtUp(wanted));
            }
        }
        assert_eq!(is_waiting(&engine), waiting);
    }
}

#[test]
fn a_slow_write_parks_nothing_where_nobody_else_wants_the_room() {
    let mut engine = leader();
    engine.apply(namespace("a", &[GATED]));
    engine.apply(quota("a", "quota", &[("pods", 2)]));
    (1..=3).for_each(|serial| engine.apply(gated("a", serial, 1)));
    let each_second = [0, 1000, 2000].map(|millis| {
        engine.set_time(at(millis));
        sent(&mut engine).len()
    });
    assert_eq!(each_second, [1, 0, 1]);
}

#[test]
fn a_neighbour_who_comes_after_a_write_has_hung_finds_the_rest_of_the_room() {
    let mut engine = leader();
    ["a", "b"].into_iter().for_each(|name| engine.apply(namespace(name, &[GATED])));
    engine.apply(cluster_quota("shared", GATED, &[("pods", 4)]));
    (1..=4).for_each(|serial| engine.apply(gated("a", serial, 1)));
    let hung = (0..10).map(|tick| {
        engine.set_time(at(tick * 500));
        sent(&mut engine).len()
    });
    assert_eq!(hung.sum::<usize>(), 1);
    engine.apply(gated("b", 9, 1));
    assert_eq!(sent(&mut engine).iter().map(|pod| pod.uid).collect::<Vec<_>>(), [uid(9)]);
}
