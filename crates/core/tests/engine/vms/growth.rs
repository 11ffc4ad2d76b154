//! A hotplug is paid for, or refused, when it is written to the VMI.

use super::story::Event::*;
use super::story::{Story, amounts, heavier, launcher, vmi};
use super::{nothing, prices, running, vm_modes};
use crate::support::{actions, at, committed};
use tollgate_core::Usage;
use tollgate_core::action::Action;
use tollgate_core::admission::request::Answer;
use tollgate_core::object::vm;
use tollgate_core::object::vm::Features;
use tollgate_core::settings::Mode;

/// The VMI as it is stored once its growth to four cores has been accepted.
fn grown(running: i64, launcher: u64) -> vm::Vmi {
    let vmi = vmi(4, running, launcher);
    vm::Vmi { accepted: Some(vmi.wanted(&nothing())), ..vmi }
}

fn notes(actions: Vec<Action>) -> Vec<Option<Usage>> {
    actions
        .into_iter()
        .filter_map(|action| if let Action::DeferGrowth(_, note) = action { Some(note) } else { None })
        .collect()
}

#[test]
fn an_accepted_growth_is_charged_at_once_and_its_target_never_waits() {
    for mode in [Mode::DedicatedVirtualResources, Mode::VirtualResources] {
        let (mut story, small, large) = running(mode);
        story.then(Limits(large.clone()), &small);
        assert_eq!(story.ask_to_grow(grown(2, 1)), Answer::Admit);
        assert_eq!(committed(&story.engine, "a"), large, "before the watch shows it");
        story.then(Vmi(grown(2, 1)), &large).then(Limits(nothing()), &large).then(MigrationBegins, &large);
        story.then(Create(launcher(2, 4)), &large).runs(2).then(Vmi(grown(4, 2)), &large).then(Finish(1), &large);
    }
}

#[test]
fn a_growth_that_does_not_fit_is_refused_and_the_vm_still_migrates() {
    for (mut story, small, _) in vm_modes().map(running) {
        story.then(Limits(small.clone()), &small);
        assert!(matches!(story.ask_to_grow(grown(2, 1)), Answer::Exceeded(why) if why.starts_with("exceeded quota")));
        story.then(MigrationBegins, &small).then(Create(launcher(2, 2)), &small).runs(2);
        // Nor does it pass once the target has been released at the old size.
        assert!(matches!(story.ask_to_grow(grown(2, 1)), Answer::Exceeded(_)));
    }
}

#[test]
fn a_refused_growth_is_noted_until_there_is_room_for_it() {
    let (mut story, small, large) = running(Mode::DedicatedVirtualResources);
    story.then(Limits(small.clone()), &small).ask_to_grow(grown(2, 1));
    let lacking = amounts("cpu/vmi=2 memory/vmi=4Gi");
    assert_eq!(notes(actions(&mut story.engine)), [Some(lacking.clone())]);
    story.then(Vmi(vm::Vmi { deferred: Some(lacking), ..vmi(2, 2, 1) }), &small).engine.set_time(at(5000));
    assert_eq!(notes(actions(&mut story.engine)), []);
    story.then(Limits(large), &small).engine.set_time(at(10_000));
    assert_eq!(notes(actions(&mut story.engine)), [None]);
}

#[test]
fn dedicated_cpus_grow_by_their_number_and_the_emulators_stays_free() {
    let features = Features { dedicated_cpus: true, emulator_thread: true, ..Features::default() };
    let (mode, dedicated) = (Mode::DedicatedVirtualResources, |vmi| vm::Vmi { features: features.clone(), ..vmi });
    let (mut story, [small, large]) = (Story::new(mode), prices(mode));
    story
        .then(Vmi(dedicated(vmi(2, 2, 1))), &nothing())
        .then(Create(heavier(launcher(1, 2), "cpu=2800m", true)), &small);
    let (eight, large) = (
        vm::Vmi { topology: Some(tollgate_core::Amount::units(8)), ..dedicated(vmi(4, 2, 1)) },
        large.plus(&amounts("cpu/vmi=4")),
    );
    story.then(Limits(large.clone()), &small);
    assert_eq!(story.ask_to_grow(eight), Answer::Admit);
    assert_eq!(committed(&story.engine, "a"), large);
}

#[test]
fn a_growth_while_the_first_launcher_waits_is_paid_for_by_its_target() {
    let (mut story, [small, _]) = (Story::new(Mode::VmiPodUsage), prices(Mode::VmiPodUsage));
    let marked = small.larger(&amounts("limits.cpu=4 limits.memory=8Gi"));
    story
        .then(Vmi(grown(4, 1)), &nothing())
        .then(Create(launcher(1, 2)), &marked)
        .then(Limits(marked.clone()), &marked);
    story.then(MigrationBegins, &marked).then(Create(launcher(2, 4)), &marked).waits(2, "QuotaExceeded");
}

#[test]
fn a_rise_in_the_request_alone_is_a_growth_too() {
    let (mut story, small, _) = running(Mode::DedicatedVirtualResources);
    let asking = vm::Vmi { resources: amounts("memory=64Gi"), ..vmi(2, 2, 1) };
    assert!(asking.has_grown(&vmi(2, 2, 1)));
    assert!(matches!(story.then(Limits(small.clone()), &small).ask_to_grow(asking), Answer::Exceeded(_)));
}
