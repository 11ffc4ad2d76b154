//! What a VM costs through its life, in each mode.

mod cheats;
mod growth;
mod passage;
mod reserved;
mod story;

use crate::support::{MODES, actions, at, committed, uid};
use story::Event::*;
use story::{Story, amounts, attachment, heavier, launcher, unproven, vmi};
use tollgate_core::Usage;
use tollgate_core::action::{Action, Outcome};
use tollgate_core::object::pod::Pod;
use tollgate_core::object::scopes::Scopes;
use tollgate_core::settings::Mode;

/// The prices of a guest of 2 cores and 4 GiB, and of one of twice that.
fn prices(mode: Mode) -> [Usage; 2] {
    let prices = match mode {
        Mode::DedicatedVirtualResources => {
            ["cpu/vmi=2 memory/vmi=4Gi instances/vmi=1", "cpu/vmi=4 memory/vmi=8Gi instances/vmi=1"]
        }
        Mode::VirtualResources => [
            "pods=1 cpu=2 limits.cpu=2 memory=4Gi limits.memory=4Gi",
            "pods=1 cpu=4 limits.cpu=4 memory=8Gi limits.memory=8Gi",
        ],
        Mode::GuestEffectiveResources => [
            "pods=1 cpu=200m limits.cpu=2 memory=4Gi limits.memory=4Gi",
            "pods=1 cpu=400m limits.cpu=4 memory=8Gi limits.memory=8Gi",
        ],
        Mode::VmiPodUsage | Mode::IgnoreVmiCalculator => [
            "pods=1 cpu=210m limits.cpu=2 memory=4436Mi limits.memory=4436Mi",
            "pods=1 cpu=410m limits.cpu=4 memory=8532Mi limits.memory=8532Mi",
        ],
    };
    prices.map(|price| amounts(price).plus(&amounts("requests.example.com/gpu=1")))
}

fn nothing() -> Usage {
    Usage::default()
}

/// A small VM that runs in launcher 1, with the small and the large price.
fn running(mode: Mode) -> (Story, Usage, Usage) {
    let (mut story, [small, large]) = (Story::new(mode), prices(mode));
    story.then(Vmi(vmi(2, 2, 1)), &nothing()).then(Create(launcher(1, 2)), &small).runs(1);
    (story, small, large)
}

/// The modes that price a VM as one thing.
fn vm_modes() -> impl Iterator<Item = Mode> {
    MODES.into_iter().filter(|mode| *mode != Mode::IgnoreVmiCalculator)
}

#[test]
fn a_vm_costs_its_price_until_its_launcher_ends() {
    for (mut story, ..) in MODES.map(running) {
        story.then(Finish(1), &nothing()).then(VmiDeleted, &nothing()).then(Delete(1), &nothing());
    }
}

#[test]
fn a_change_of_mode_reprices_a_running_vm() {
    for (mut story, ..) in MODES.map(running) {
        for mode in MODES {
            story.then(Switch(mode), &prices(mode)[0]);
        }
    }
}

#[test]
fn a_launcher_waits_for_its_vmi() {
    for mode in vm_modes() {
        let mut story = Story::new(mode);
        story.then(Create(launcher(1, 2)), &nothing()).waits(1, "WaitingForVMI");
        story.then(Vmi(vmi(2, 2, 1)), &prices(mode)[0]).runs(1);
    }
}

#[test]
fn a_launcher_whose_vmi_never_comes_is_priced_by_its_own_size() {
    let mut story = Story::new(Mode::DedicatedVirtualResources);
    story.then(Create(launcher(1, 2)), &nothing()).engine.set_time(at(5000));
    let wish = actions(&mut story.engine).into_iter().find(|action| matches!(action, Action::CatchUp(_)));
    let Some(Action::CatchUp(wish)) = wish else { panic!("it did not look for the VMI") };
    story.engine.report(Outcome::CaughtUp(wish));
    let total = launcher(1, 2).plain.plus(&amounts("cpu/vmi=1 memory/vmi=4436Mi instances/vmi=1"));
    story.then(Limits(total.clone()), &total).runs(1);
}

#[test]
fn migrations_are_free_even_in_an_overdrawn_quota() {
    for (mut story, small, _) in vm_modes().map(running) {
        story.then(Limits(nothing()), &small);
        for target in 2..5 {
            story.then(MigrationBegins, &small).then(Create(launcher(target, 2)), &small).runs(target);
            story.then(Vmi(vmi(2, 2, target)), &small).then(MigrationEnds, &small).then(Finish(target - 1), &small);
        }
        story.then(Delete(1), &small).then(Delete(4), &nothing());
    }
}

#[test]
fn the_total_stands_if_the_source_goes_before_the_handover_is_seen() {
    for (mut story, small, _) in vm_modes().map(running) {
        story.then(Create(launcher(2, 2)), &small).then(Delete(1), &small).then(Vmi(vmi(2, 2, 2)), &small);
    }
}

#[test]
fn a_failed_migration_changes_nothing_even_if_its_target_lingers() {
    for (mut story, small, _) in vm_modes().map(running) {
        story.then(MigrationBegins, &small).then(Create(launcher(2, 2)), &small).then(MigrationEnds, &small);
        story.then(MigrationBegins, &small).then(Create(launcher(3, 2)), &small).runs(3).then(Finish(2), &small);
        story.then(Vmi(vmi(2, 2, 3)), &small).then(Finish(1), &small).then(Finish(3), &nothing());
    }
}

#[test]
fn with_the_calculator_off_a_migration_pays_twice() {
    let (mut story, small, _) = running(Mode::IgnoreVmiCalculator);
    let both = small.plus(&small);
    story.then(Limits(small.clone()), &small).then(Create(launcher(2, 2)), &small).waits(2, "QuotaExceeded");
    story.then(Limits(both.clone()), &both).runs(2).then(Finish(1), &small);
}

#[test]
fn a_growth_that_no_webhook_saw_waits_at_the_gate_and_pays_no_more() {
    for (mut story, small, large) in vm_modes().map(running) {
        story.then(Limits(small.clone()), &small).then(Vmi(vmi(4, 2, 1)), &small).then(MigrationBegins, &small);
        story.then(Create(launcher(2, 4)), &small).waits(2, "QuotaExceeded");
        story.then(Limits(large.clone()), &large).runs(2);
        story.then(Vmi(vmi(4, 2, 2)), &large).then(Vmi(vmi(4, 4, 2)), &large).then(Finish(1), &large);
    }
}

#[test]
fn a_failed_hotplug_gives_the_increase_back() {
    for (mut story, small, large) in vm_modes().map(running) {
        story.then(Vmi(vmi(4, 2, 1)), &small).then(Create(launcher(2, 4)), &large).then(Finish(2), &small);
    }
}

#[test]
fn editing_a_vmi_does_not_lower_its_price() {
    for (mut story, small, _) in MODES.map(running) {
        story.then(Vmi(vmi(1, 2, 1)), &small).then(Vmi(vmi(1, 1, 1)), &small);
    }
}

#[test]
fn attachment_pods_are_free_whichever_comes_or_goes_first() {
    for (mut story, small, _) in vm_modes().map(running) {
        story.then(Limits(nothing()), &small).then(Create(attachment(11, 1, true)), &small).runs(11);
        story.then(Create(attachment(12, 1, true)), &small).runs(12).then(Delete(11), &small);
        story.then(Create(launcher(2, 2)), &small).then(Create(attachment(13, 2, true)), &small).runs(13);
        story.then(Vmi(vmi(2, 2, 2)), &small).then(Delete(1), &small).then(Delete(12), &small);
    }
}

#[test]
fn an_attachment_pod_without_a_proof_pays() {
    for (mut story, small, _) in vm_modes().map(running) {
        let total = small.plus(&attachment(11, 1, false).plain);
        story.then(Create(attachment(11, 1, false)), &total).then(Limits(total.clone()), &total);
        story.then(Create(attachment(12, 1, false)), &total).waits(12, "QuotaExceeded");
    }
}

#[test]
fn a_target_in_other_scopes_keeps_those_of_its_vm() {
    for (mut story, small, _) in vm_modes().map(running) {
        let elsewhere =
            |serial| Pod { scopes: Scopes { class: Some("new".into()), ..Scopes::default() }, ..launcher(serial, 2) };
        story.then(Limits(nothing()), &small);
        for target in [2, 3] {
            story.then(MigrationBegins, &small).then(Create(elsewhere(target)), &small).runs(target);
            story.then(Vmi(vmi(2, 2, target)), &small).then(MigrationEnds, &small).then(Delete(target - 1), &small);
            assert_eq!(story.engine.view().pod(uid(target)).unwrap().scopes, Scopes::default());
        }
    }
}

#[test]
fn a_rise_in_kubevirts_overhead_is_not_charged_to_a_vm_that_runs() {
    for (mut story, small, _) in vm_modes().map(running) {
        story.then(Limits(nothing()), &small).then(MigrationBegins, &small);
        story.then(Create(heavier(launcher(2, 2), "memory=200Mi", true)), &small).runs(2);
        story.then(Vmi(vmi(2, 2, 2)), &small).then(MigrationEnds, &small).then(Finish(1), &small);
    }
}

#[test]
fn a_sidecar_that_is_injected_into_a_target_must_fit() {
    for (mut story, small, _) in vm_modes().map(running) {
        story.then(Limits(small.clone()), &small).then(MigrationBegins, &small);
        story.then(Create(heavier(launcher(2, 2), "cpu=8", false)), &small).waits(2, "QuotaExceeded");
    }
}

#[test]
fn a_launcher_that_loses_its_proof_or_its_vmi_pays_the_larger_price() {
    for loss in [|| LoseProof(1), || VmiDeleted] {
        for (mut story, small, _) in MODES.map(running) {
            story.then(loss(), &small.larger(&launcher(1, 2).plain)).then(Delete(1), &nothing());
        }
    }
}

/// A small VM that ran before Tollgate did.
fn inherited(mode: Mode) -> (Story, Usage) {
    let (mut story, [small, _]) = (Story::new(mode), prices(mode));
    story.then(Vmi(vmi(2, 2, 1)), &nothing()).then(Create(unproven(1, 2)), &small);
    (story, small)
}

#[test]
fn a_vm_that_predates_tollgate_keeps_its_price_and_migrates_for_free() {
    for (mut story, small) in vm_modes().map(inherited) {
        story.then(Limits(nothing()), &small).then(MigrationBegins, &small);
        story.then(Create(launcher(2, 2)), &small).runs(2).then(Vmi(vmi(2, 2, 2)), &small);
        story.then(MigrationEnds, &small).then(Finish(1), &small);
    }
}

#[test]
fn a_second_unproven_launcher_is_free_only_in_a_migration_and_a_third_never() {
    for (mut story, small) in vm_modes().map(inherited) {
        let with_plain = small.plus(&unproven(2, 2).plain);
        story.then(Create(unproven(2, 2)), &with_plain).then(MigrationBegins, &small);
        story.then(Create(unproven(3, 2)), &with_plain);
    }
}

#[test]
fn an_unproven_launcher_too_large_for_its_vmi_pays_the_larger_price() {
    for mode in vm_modes() {
        let (mut story, impostor) = (Story::new(mode), unproven(1, 4));
        story.then(Vmi(vmi(2, 2, 1)), &nothing()).engine.apply(impostor.clone());
        assert!(prices(mode)[0].larger(&impostor.plain).within(&committed(&story.engine, "a")), "{mode:?}");
    }
}
