//! A launcher that takes no gate, and one that is there for under a second.

use super::story::{Event, Story, amounts, heavier, launcher, vmi};
use crate::support::{actions, at, committed, id};
use tollgate_core::Usage;
use tollgate_core::action::Action;
use tollgate_core::admission::request::{Answer, Call, Object, Request};
use tollgate_core::event::Event as Change;
use tollgate_core::ids::TicketKey;
use tollgate_core::object::claim::{Claim, PodVolumes};
use tollgate_core::object::pod::{Gate, Pod};
use tollgate_core::settings::Mode;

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

#[test]
fn a_target_on_its_way_takes_no_room_but_keeps_that_of_a_source_which_ends() {
    let (mut story, price) = (seen(), amounts("cpu/vmi=2 memory/vmi=4Gi instances/vmi=1 requests.example.com/gpu=1"));
    story.then(Event::Create(launcher(1, 2)), &price).then(Event::Limits(price.clone()), &price);
    let mut ask = |pod: Pod, call| {
        let mut pod = Pod { gate: Gate::Open, ..pod };
        story.engine.view().passage(&pod).note_on(&mut pod);
        story
            .engine
            .admit(&Request { ticket: TicketKey([1, 1]), call, dry_run: false, object: Object::Pod(pod) })
            .answer
    };
    let first = Call::Screen { content: 0, unique: true };
    assert_eq!(ask(heavier(launcher(2, 2), "requests.example.com/gpu=1", true), first), Answer::Gate);
    assert_eq!(ask(launcher(2, 2), first), Answer::Admit);
    assert_eq!(ask(launcher(2, 2), Call::Create { can_wait: true, generated_name: false }), Answer::Admit);
    assert_eq!(committed(&story.engine, "a"), price);
    story.then(Event::Delete(1), &Usage::default());
    assert_eq!(committed(&story.engine, "a"), price);
}
