//! The moments between a question to the sidecar calculators and its answer.

use crate::support::*;
use tollgate_core::engine::{Answer, Calculators, Call, Engine, Object, Request, RetryCause};
use tollgate_core::ids::ObjectRef;
use tollgate_core::pod::{Gate, Pod};
use tollgate_core::price::calculated::Appraisal;
use tollgate_core::promise::ticket::TicketKey;
use tollgate_core::quota::{Quota, QuotaKey};
use tollgate_core::reason::{Reason, Unpriced};
use tollgate_core::{Amount, Time, Version};

const SEATS: &str = "requests.example.com/seats";
const SCREEN: Call = Call::Screen { content: 0, unique: true };
const CREATE: Call = Call::Create { can_wait: true, generated_name: false };

/// Namespaces `a` and `b`, with four seats each.
fn engine() -> Engine {
    let mut engine = leader();
    for name in ["a", "b"] {
        engine.apply_namespace(namespace(name, &[GATED]));
        engine.apply_quota(quota(name, "quota", &[(SEATS, 4)]));
    }
    engine.set_calculators(Calculators::Ready);
    engine
}

fn pod(namespace: &str, serial: u64, gate: Gate, version: u64) -> Pod {
    let id = ObjectRef { version: Version(version), ..id(namespace, &format!("pod-{serial}"), serial) };
    Pod { id, gate, created: Time(serial as i64), plain: usage(&[("pods", 1)]), ..Pod::default() }
}

fn seats(seats: i64) -> Appraisal {
    Appraisal::Matched(usage(&[(SEATS, seats)]))
}

/// Answers the next question, which must be about this pod.
fn answer(engine: &mut Engine, serial: u64, appraisal: Appraisal) {
    let asked = engine.next_to_appraise().expect("no question");
    assert_eq!(asked.uid, uid(serial));
    engine.appraised(&asked, appraisal);
}

fn offer(engine: &mut Engine, call: Call, serial: u64, appraisal: Option<Appraisal>) -> Answer {
    let object = Object::Pod(Pod { appraisal: appraisal.map(Box::new), ..pod("a", serial, Gate::Open, 0) });
    engine.admit(&Request { ticket: TicketKey([serial, 0]), call, dry_run: false, object }).answer
}

fn committed(engine: &Engine) -> Amount {
    engine.tally(&QuotaKey { namespace: Some("a".into()), name: "quota".into() }).unwrap().total[0].committed
}

fn lifted(engine: &mut Engine) -> Vec<ObjectRef> {
    lifts(&actions(engine)).into_iter().map(|lift| lift.pod).collect()
}

#[test]
fn a_gate_is_lifted_only_at_the_version_that_was_priced() {
    let mut engine = engine();
    engine.apply_pod(pod("a", 1, Gate::Ours, 1));
    let asked = engine.next_to_appraise().unwrap();
    engine.apply_pod(pod("a", 1, Gate::Ours, 2));
    engine.appraised(&asked, seats(1));
    assert_eq!(lifted(&mut engine), []);
    answer(&mut engine, 1, seats(2));
    assert_eq!(lifted(&mut engine), [pod("a", 1, Gate::Ours, 2).id]);
    assert_eq!(committed(&engine), Amount::units(2));
}

#[test]
fn room_is_kept_while_a_price_is_confirmed_and_freed_if_that_fails() {
    let mut engine = engine();
    for (serial, gate) in [(1, Gate::Open), (2, Gate::Ours)] {
        engine.apply_pod(pod("a", serial, gate, 1));
        answer(&mut engine, serial, seats(4));
    }
    assert_eq!(lifted(&mut engine), []);
    engine.remove_pod(uid(1));
    assert_eq!(lifted(&mut engine), []);
    assert_eq!(store_journal(&mut engine).unwrap().lifts, []);
    assert_eq!(offer(&mut engine, SCREEN, 3, Some(seats(1))), Answer::Gate);

    answer(&mut engine, 2, Appraisal::Failed("down".into()));
    assert_eq!((lifted(&mut engine), committed(&engine)), (vec![], Amount::ZERO));
    assert_eq!(engine.next_to_appraise(), None);
    engine.set_time(at(500));
    engine.step();
    answer(&mut engine, 2, seats(4));
    assert_eq!(lifted(&mut engine).len(), 1);
}

#[test]
fn an_answer_from_before_the_calculators_changed_counts_for_nothing() {
    let mut engine = engine();
    engine.apply_pod(pod("a", 1, Gate::Ours, 1));
    let asked = engine.next_to_appraise().unwrap();
    engine.set_calculators(Calculators::Ready);
    engine.appraised(&asked, Appraisal::Unmatched);
    assert_eq!(lifted(&mut engine), []);
    assert_eq!(engine.reason(uid(1)), Some(Reason::Unpriced(Unpriced::Asking)));
    answer(&mut engine, 1, seats(1));
    assert_eq!(lifted(&mut engine).len(), 1);
}

#[test]
fn a_price_from_before_another_pod_ended_is_confirmed_first() {
    for answered_first in [true, false] {
        let mut engine = engine();
        engine.apply_pod(pod("a", 1, Gate::Open, 1));
        answer(&mut engine, 1, seats(4));
        engine.apply_pod(pod("a", 2, Gate::Ours, 1));
        let asked = engine.next_to_appraise().unwrap();
        if answered_first {
            engine.appraised(&asked, seats(1));
            engine.remove_pod(uid(1));
        } else {
            engine.remove_pod(uid(1));
            engine.appraised(&asked, seats(1));
        }
        assert_eq!(lifted(&mut engine), []);
        answer(&mut engine, 2, seats(5));
        assert_eq!((lifted(&mut engine), committed(&engine)), (vec![], Amount::ZERO));
    }
}

#[test]
fn a_pod_that_passed_keeps_its_reserved_price_and_blocks_nothing() {
    let mut engine = engine();
    assert_eq!(offer(&mut engine, SCREEN, 1, None), Answer::Gate);
    for call in [SCREEN, CREATE] {
        assert_eq!(offer(&mut engine, call, 1, Some(seats(3))), Answer::Admit);
    }
    engine.apply_pod(pod("a", 1, Gate::Open, 1));
    assert_eq!(committed(&engine), Amount::units(3));
    assert_eq!(offer(&mut engine, SCREEN, 2, Some(seats(2))), Answer::Gate);
    assert_eq!(offer(&mut engine, SCREEN, 3, Some(seats(1))), Answer::Admit);

    let failed = Some(Appraisal::Failed("down".into()));
    assert_eq!(offer(&mut engine, CREATE, 3, failed), Answer::Retry(RetryCause::Unpriced));
    assert_eq!(committed(&engine), Amount::units(3));
}

#[test]
fn an_unanswered_question_stops_only_its_own_namespace() {
    let mut engine = engine();
    for pod in [pod("a", 1, Gate::Ours, 1), pod("a", 2, Gate::Open, 1), pod("b", 3, Gate::Ours, 1)] {
        engine.apply_pod(pod);
    }
    let running = engine.next_to_appraise().unwrap();
    assert_eq!(running.uid, uid(2));
    answer(&mut engine, 3, seats(1));
    assert_eq!(engine.next_to_appraise(), None);
    assert_eq!(lifted(&mut engine), [pod("b", 3, Gate::Ours, 1).id]);
    assert_eq!(offer(&mut engine, SCREEN, 4, Some(seats(1))), Answer::Gate);

    // Nor may a newcomer pass a pod that only lacks its price.
    engine.appraised(&running, seats(1));
    assert_eq!(offer(&mut engine, SCREEN, 4, Some(seats(1))), Answer::Gate);
    answer(&mut engine, 1, seats(1));
    assert_eq!(lifted(&mut engine).len(), 1);
    assert_eq!(offer(&mut engine, SCREEN, 4, Some(seats(1))), Answer::Admit);
}

#[test]
fn an_outage_holds_nothing_under_a_quota_that_only_audits() {
    let mut engine = engine();
    engine.apply_quota(Quota { audit: true, ..quota("a", "quota", &[(SEATS, 4)]) });
    engine.set_calculators(Calculators::Missing("down".into()));
    engine.apply_pod(pod("a", 1, Gate::Ours, 1));
    engine.apply_pod(pod("b", 2, Gate::Ours, 1));
    assert_eq!(lifted(&mut engine), [pod("a", 1, Gate::Ours, 1).id]);
    assert_eq!(offer(&mut engine, SCREEN, 3, None), Answer::Admit);
}

#[test]
fn a_pod_that_cannot_be_priced_holds_up_other_namespaces_only_for_a_while() {
    let mut engine = engine();
    engine.apply_quota(cluster_quota("shared", GATED, &[(SEATS, 9)]));
    for pod in [pod("a", 1, Gate::Open, 1), pod("a", 2, Gate::Ours, 1), pod("b", 3, Gate::Ours, 1)] {
        engine.apply_pod(pod);
    }
    let mut released = Vec::new();
    for second in 0..120 {
        engine.set_time(at(second * 1000));
        released.extend(lifted(&mut engine).into_iter().map(|pod| (pod.uid, second >= 60)));
        while let Some(asked) = engine.next_to_appraise() {
            engine.appraised(&asked, if asked.uid == uid(1) { Appraisal::Failed("spoilt".into()) } else { seats(1) });
        }
    }
    assert_eq!(released, [(uid(3), true)]);
}
