//! A launcher that takes no gate, and one that is there for under a second.

use super::story::{Event, Story, amounts, heavier, launcher, vmi};
use crate::support::{actions, at, committed, id, store_journal};
use tollgate_core::action::Action;
use tollgate_core::admission::request::{Answer, Call, Object, Request, RetryCause};
use tollgate_core::event::Event as Change;
use tollgate_core::ids::TicketKey;
use tollgate_core::object::claim::{Claim, PodVolumes};
use tollgate_core::object::pod::{Gate, Pod};
use tollgate_core::settings::Mode;
use tollgate_core::{Time, Usage};

fn seen() -> Story {
    let mut story = Story::new(Mode::DedicatedVirtualResources);
    story.then(Event::Vmi(vmi(2, 2, 1)), &Usage::default());
    story
}

fn screen(story: &mut Story) -> Answer {
    let mut pod = Pod { gate: Gate::Open, ..launcher(1, 2) };
    story.engine.view().passage(&pod).note_on(&mut pod);
    let call = Call::Screen { content: 0, unique: true };
    story.engine.admit(&Request { ticket: TicketKey([1, 1]), call, dry_run: true, object: Object::Pod(pod) }).answer
}

#[test]
fn it_takes_the_gate_while_a_growth_of_its_vmi_is_on_its_way() {
    let mut story = seen();
    assert_eq!(screen(&mut story), Answer::Admit);
    assert_eq!(story.ask_to_grow(vmi(8, 2, 1)), Answer::Admit);
    assert_eq!(screen(&mut story), Answer::Gate);
}

#[test]
fn the_first_second_has_no_event_but_a_claim_that_goes_in_it_is_noticed() {
    let engine = &mut seen().engine;
    let now = engine.view().now;
    let claim = Claim { id: id("a", "disk", 77), deleting: Some(now.wall), ..Claim::default() };
    let volumes = Some(Box::new(PodVolumes { claims: vec!["disk".into()], ..PodVolumes::default() }));
    engine.apply(claim.clone());
    engine.apply(Pod { volumes, created: now.wall, arrival: 0, ..launcher(1, 2) });
    let mut early = actions(engine);
    engine.apply(Change::ClaimDeleted(claim.id.uid));
    early.extend(actions(engine));
    assert!(!early.iter().any(|it| matches!(it, Action::Notice(_))), "{early:?}");

    engine.set_time(at(now.steady.0 + 1000));
    let later = actions(engine);
    assert!(later.iter().any(|it| matches!(it, Action::Notice(told) if told.code == "ClaimMissing")), "{later:?}");
    assert!(later.iter().any(|it| matches!(it, Action::Fence(_))), "{later:?}");
}

const FIRST: Call = Call::Screen { content: 0, unique: true };
const SECOND: Call = Call::Create { can_wait: true, generated_name: true };

fn price() -> Usage {
    amounts("cpu/vmi=2 memory/vmi=4Gi instances/vmi=1 requests.example.com/gpu=1")
}

/// Its VM runs in `pod-1`, and fills the quota.
fn full() -> Story {
    let mut story = seen();
    story.then(Event::Create(launcher(1, 2)), &price()).then(Event::Limits(price()), &price());
    story
}

fn ask(story: &mut Story, pod: Pod, call: Call) -> Answer {
    let (mut pod, ticket) = (Pod { gate: Gate::Open, ..pod.clone() }, TicketKey([pod.created.0 as u64, 1]));
    story.engine.view().passage(&pod).note_on(&mut pod);
    story.engine.admit(&Request { ticket, call, dry_run: false, object: Object::Pod(pod) }).answer
}

fn with_a_target_on_its_way() -> Story {
    let mut story = full();
    assert_eq!([FIRST, SECOND].map(|call| ask(&mut story, launcher(2, 2), call)), [Answer::Admit, Answer::Admit]);
    store_journal(&mut story.engine);
    story
}

fn namesake() -> Pod {
    let plain = amounts("requests.example.com/gpu=1");
    Pod { id: id("a", "pod-1", 9), created: Time(9), gate: Gate::Ours, plain, ..Pod::default() }
}

#[test]
fn a_target_that_adds_to_its_vm_takes_the_gate() {
    assert_eq!(ask(&mut full(), heavier(launcher(2, 2), "requests.example.com/gpu=1", true), FIRST), Answer::Gate);
}

#[test]
fn a_target_on_its_way_takes_no_room_but_keeps_that_of_a_source_which_ends() {
    let mut story = with_a_target_on_its_way();
    assert_eq!(committed(&story.engine, "a"), price());
    for end in [Event::Finish(1), Event::Delete(1)] {
        story.then(end, &Usage::default());
        assert_eq!(committed(&story.engine, "a"), price());
    }
    assert_eq!(ask(&mut story, launcher(2, 2), SECOND), Answer::Retry(RetryCause::NoTicket));
}

#[test]
fn a_pod_gets_none_of_a_vms_room_by_taking_its_launchers_name() {
    assert_eq!(ask(&mut full(), namesake(), FIRST), Answer::Gate);
    let mut story = with_a_target_on_its_way();
    story.then(Event::Delete(1), &Usage::default());
    assert_eq!(ask(&mut story, namesake(), FIRST), Answer::Gate);
    story.then(Event::Create(namesake()), &Usage::default());
}

#[test]
fn an_overdue_target_is_looked_for_under_its_own_name() {
    let engine = &mut with_a_target_on_its_way().engine;
    let names = |action| if let Action::CatchUp(wanted) = action { wanted.names } else { Vec::new() };
    let mut sought = Vec::new();
    for _ in 0..40 {
        engine.set_time(at(engine.view().now.steady.0 + 1000));
        store_journal(engine);
        sought.extend(actions(engine).into_iter().flat_map(names));
    }
    assert_eq!(sought, ["pod-2"]);
}

#[test]
fn a_target_is_free_though_its_second_call_comes_through_a_replica_that_cannot_read_its_stamp() {
    let (mut story, object) = (full(), Object::Pod(Pod { gate: Gate::Open, ..launcher(2, 2) }));
    assert_eq!(ask(&mut story, launcher(2, 2), FIRST), Answer::Admit);
    let second = Request { ticket: TicketKey([2, 1]), call: SECOND, dry_run: false, object };
    assert_eq!(story.engine.admit(&second).answer, Answer::Admit);
}
