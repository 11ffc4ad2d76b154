//! Requests that look alike share tickets, so one may be given the room that was held for another.

use crate::support::{GATED, at, id, leader, namespace, quota, store_journal, usage};
use tollgate_core::action::Action;
use tollgate_core::admission::request::{Answer, Call, Decision, Object, Request};
use tollgate_core::engine::Engine;
use tollgate_core::ids::TicketKey;
use tollgate_core::object::pod::Pod;

const SCREEN: Call = Call::Screen { content: 0, unique: false };
const CREATE: Call = Call::Create { can_wait: true, generated_name: true };

fn ask(engine: &mut Engine, call: Call, name: &str) -> Decision {
    let pod = Pod { id: id("a", name, 1), plain: usage(&[("cpu", 1)]), ..Pod::default() };
    let decision = engine.admit(&Request { ticket: TicketKey([0, 0]), call, dry_run: false, object: Object::Pod(pod) });
    assert_eq!(decision.answer, Answer::Admit);
    decision
}

/// A leader that began to hold room at time zero, and has not written that down.
fn holding() -> Engine {
    let mut engine = leader();
    engine.apply(namespace("a", &[GATED]));
    engine.apply(quota("a", "quota", &[("cpu", 1)]));
    ask(&mut engine, SCREEN, "");
    engine
}

#[test]
fn a_create_does_not_inherit_the_deadline_of_an_old_hold() {
    let mut engine = holding();
    engine.set_time(at(30_000));
    store_journal(&mut engine);
    assert_eq!(ask(&mut engine, CREATE, "twin").after, None);
    engine.set_time(at(64_000));
    assert!(engine.step().iter().all(|action| matches!(action, Action::UpdateStatus(_))));
    engine.set_time(at(65_000));
    assert!(matches!(engine.step()[..], [Action::CatchUp(_)]));
}

#[test]
fn a_create_waits_for_a_hold_to_reach_the_lease() {
    assert!(ask(&mut holding(), CREATE, "twin").after.is_some());
}

#[test]
fn a_create_waits_for_a_closing_journal_to_be_lengthened() {
    let mut engine = holding();
    engine.set_time(at(30_000));
    engine.close();
    assert_eq!(store_journal(&mut engine).unwrap().allowances[0].lasts_ms, 5000);
    assert!(ask(&mut engine, CREATE, "twin").after.is_some());
    assert_eq!(store_journal(&mut engine).unwrap().allowances[0].lasts_ms, 35_000);
}

#[test]
fn an_abandoned_hold_frees_its_room_at_once() {
    let mut engine = holding();
    let pod = Pod { id: id("a", "", 1), ..Pod::default() };
    engine.admit(&Request {
        ticket: TicketKey([0, 0]),
        call: Call::Abandon { content: 0 },
        dry_run: false,
        object: Object::Pod(pod),
    });
    ask(&mut engine, SCREEN, "other");
}
