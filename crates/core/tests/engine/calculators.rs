//! The moments between a question to the sidecar calculators and its answer.

use crate::support::*;
use tollgate_core::action::Outcome;
use tollgate_core::admission::request::{Answer, Call, Object, Request, RetryCause};
use tollgate_core::engine::Engine;
use tollgate_core::event::Event;
use tollgate_core::ids::{ObjectRef, TicketKey};
use tollgate_core::limits::quota::{Quota, QuotaKey, QuotaKind};
use tollgate_core::object::pod::{Calculation, Gate, Pod};
use tollgate_core::price::calculators::Calculators;
use tollgate_core::reason::{Reason, Unpriced};
use tollgate_core::{Amount, Time, Version};

const CANDIDATES: &str = "requests.example.com/seats";
const SCREEN: Call = Call::Screen { content: 0, unique: true };
const CREATE: Call = Call::Create { can_wait: true, generated_name: false };

/// Namespaces `a` and `b`, with four seats each.
fn engine() -> Engine {
    let mut engine = leader();
    for name in ["a", "b"] {
        engine.apply(namespace(name, &[GATED]));
        engine.apply(quota(name, "quota", &[(CANDIDATES, 4)]));
    }
    engine.apply(Calculators::Ready);
    engine
}

fn pod(namespace: &str, serial: u64, gate: Gate, version: u64) -> Pod {
    let id = ObjectRef { version: Version(version), ..id(namespace, &format!("pod-{serial}"), serial) };
    Pod { id, gate, created: Time(serial as i64), plain: usage(&[("pods", 1)]), ..Pod::default() }
}

fn seats(candidates: i64) -> Calculation {
    Calculation::Matched(usage(&[(CANDIDATES, candidates)]))
}

/// Answers the next question, which must be about this pod.
fn answer(engine: &mut Engine, serial: u64, calculation: Calculation) {
    let asked = engine.next_to_calculate().expect("no question");
    assert_eq!(asked.uid, uid(serial));
    engine.report(Outcome::Calculated(asked.clone(), calculation));
}

fn offer(engine: &mut Engine, call: Call, serial: u64, calculation: Option<Calculation>) -> Answer {
    let object = Object::Pod(Pod { calculation: calculation.map(Box::new), ..pod("a", serial, Gate::Open, 0) });
    engine.admit(&Request { ticket: TicketKey([serial, 0]), call, dry_run: false, object }).answer
}

fn committed(engine: &Engine) -> Amount {
    engine
        .view()
        .usage(&QuotaKey { kind: QuotaKind::Namespace, namespace: Some("a".into()), name: "quota".into() })
        .unwrap()
        .total[0]
        .committed
}

fn ungated(engine: &mut Engine) -> Vec<ObjectRef> {
    ungatings(&actions(engine)).into_iter().map(|ungate| ungate.pod).collect()
}

#[test]
fn a_gate_is_removed_only_at_the_version_that_was_priced() {
    let mut engine = engine();
    engine.apply(pod("a", 1, Gate::Ours, 1));
    let asked = engine.next_to_calculate().unwrap();
    engine.apply(pod("a", 1, Gate::Ours, 2));
    engine.report(Outcome::Calculated(asked.clone(), seats(1)));
    assert_eq!(ungated(&mut engine), []);
    answer(&mut engine, 1, seats(2));
    assert_eq!(ungated(&mut engine), [pod("a", 1, Gate::Ours, 2).id]);
    assert_eq!(committed(&engine), Amount::units(2));
}

#[test]
fn room_is_kept_while_a_price_is_confirmed_and_freed_if_that_fails() {
    let mut engine = engine();
    for (serial, gate) in [(1, Gate::Open), (2, Gate::Ours)] {
        engine.apply(pod("a", serial, gate, 1));
        answer(&mut engine, serial, seats(4));
    }
    assert_eq!(ungated(&mut engine), []);
    engine.apply(Event::PodDeleted(uid(1)));
    assert_eq!(ungated(&mut engine), []);
    assert_eq!(store_journal(&mut engine).unwrap().ungatings, []);
    assert_eq!(offer(&mut engine, SCREEN, 3, Some(seats(1))), Answer::Gate);

    answer(&mut engine, 2, Calculation::Failed("down".into()));
    assert_eq!((ungated(&mut engine), committed(&engine)), (vec![], Amount::ZERO));
    assert_eq!(engine.next_to_calculate(), None);
    engine.set_time(at(500));
    engine.step();
    answer(&mut engine, 2, seats(4));
    assert_eq!(ungated(&mut engine).len(), 1);
}

#[test]
fn an_answer_from_before_the_calculators_changed_counts_for_nothing() {
    let mut engine = engine();
    engine.apply(pod("a", 1, Gate::Ours, 1));
    let asked = engine.next_to_calculate().unwrap();
    engine.apply(Calculators::Ready);
    engine.report(Outcome::Calculated(asked.clone(), Calculation::Unmatched));
    assert_eq!(ungated(&mut engine), []);
    assert_eq!(engine.view().reason(uid(1)), Some(Reason::Unpriced(Unpriced::Asking)));
    answer(&mut engine, 1, seats(1));
    assert_eq!(ungated(&mut engine).len(), 1);
}

#[test]
fn a_price_from_before_another_pod_ended_is_confirmed_first() {
    for answered_first in [true, false] {
        let mut engine = engine();
        engine.apply(pod("a", 1, Gate::Open, 1));
        answer(&mut engine, 1, seats(4));
        engine.apply(pod("a", 2, Gate::Ours, 1));
        let asked = engine.next_to_calculate().unwrap();
        if answered_first {
            engine.report(Outcome::Calculated(asked.clone(), seats(1)));
            engine.apply(Event::PodDeleted(uid(1)));
        } else {
            engine.apply(Event::PodDeleted(uid(1)));
            engine.report(Outcome::Calculated(asked.clone(), seats(1)));
        }
        assert_eq!(ungated(&mut engine), []);
        answer(&mut engine, 2, seats(5));
        assert_eq!((ungated(&mut engine), committed(&engine)), (vec![], Amount::ZERO));
    }
}

#[test]
fn a_pod_that_passed_keeps_its_reserved_price_and_blocks_nothing() {
    let mut engine = engine();
    assert_eq!(offer(&mut engine, SCREEN, 1, None), Answer::Gate);
    for call in [SCREEN, CREATE] {
        assert_eq!(offer(&mut engine, call, 1, Some(seats(3))), Answer::Admit);
    }
    engine.apply(pod("a", 1, Gate::Open, 1));
    assert_eq!(committed(&engine), Amount::units(3));
    assert_eq!(offer(&mut engine, SCREEN, 2, Some(seats(2))), Answer::Gate);
    assert_eq!(offer(&mut engine, SCREEN, 3, Some(seats(1))), Answer::Admit);

    let failed = Some(Calculation::Failed("down".into()));
    assert_eq!(offer(&mut engine, CREATE, 3, failed), Answer::Retry(RetryCause::Unpriced));
    assert_eq!(committed(&engine), Amount::units(3));
}

#[test]
fn an_unanswered_question_stops_only_its_own_namespace() {
    let mut engine = engine();
    for pod in [pod("a", 1, Gate::Ours, 1), pod("a", 2, Gate::Open, 1), pod("b", 3, Gate::Ours, 1)] {
        engine.apply(pod);
    }
    let running = engine.next_to_calculate().unwrap();
    assert_eq!(running.uid, uid(2));
    answer(&mut engine, 3, seats(1));
    assert_eq!(engine.next_to_calculate(), None);
    assert_eq!(ungated(&mut engine), [pod("b", 3, Gate::Ours, 1).id]);
    assert_eq!(offer(&mut engine, SCREEN, 4, Some(seats(1))), Answer::Gate);

    // Nor may a newcomer pass a pod that only lacks its price.
    engine.report(Outcome::Calculated(running.clone(), seats(1)));
    assert_eq!(offer(&mut engine, SCREEN, 4, Some(seats(1))), Answer::Gate);
    answer(&mut engine, 1, seats(1));
    assert_eq!(ungated(&mut engine).len(), 1);
    assert_eq!(offer(&mut engine, SCREEN, 4, Some(seats(1))), Answer::Admit);
}

#[test]
fn an_outage_holds_nothing_under_a_quota_that_only_audits() {
    let mut engine = engine();
    engine.apply(Quota { audit: true, ..quota("a", "quota", &[(CANDIDATES, 4)]) });
    engine.apply(Calculators::Missing("down".into()));
    engine.apply(pod("a", 1, Gate::Ours, 1));
    engine.apply(pod("b", 2, Gate::Ours, 1));
    assert_eq!(ungated(&mut engine), [pod("a", 1, Gate::Ours, 1).id]);
    assert_eq!(offer(&mut engine, SCREEN, 3, None), Answer::Admit);
}

#[test]
fn a_pod_that_cannot_be_priced_holds_up_other_namespaces_only_for_a_while() {
    let mut engine = engine();
    engine.apply(cluster_quota("shared", GATED, &[(CANDIDATES, 9)]));
    for pod in [pod("a", 1, Gate::Open, 1), pod("a", 2, Gate::Ours, 1), pod("b", 3, Gate::Ours, 1)] {
        engine.apply(pod);
    }
    let mut released = Vec::new();
    for second in 0..120 {
        engine.set_time(at(second * 1000));
        released.extend(ungated(&mut engine).into_iter().map(|pod| (pod.uid, second >= 60)));
        while let Some(asked) = engine.next_to_calculate() {
            engine.report(Outcome::Calculated(
                asked.clone(),
                if asked.uid == uid(1) { Calculation::Failed("spoilt".into()) } else { seats(1) },
            ));
        }
    }
    assert_eq!(released, [(uid(3), true)]);
}
