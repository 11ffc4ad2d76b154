//! A launcher that reserves more than its guest's size pays for that.

use super::story::Event::*;
use super::story::{Story, amounts, heavier, launcher, vmi};
use super::{nothing, prices, vm_modes};
use crate::support::launcher_of;
use tollgate_core::Amount;
use tollgate_core::object::vm;
use tollgate_core::settings::Mode;

/// What a guest of 2 cores and 4 GiB costs in the default mode, with this much more in its launcher.
#[track_caller]
fn assert_costs(more: &str, in_compute: bool, vmi: vm::Vmi, price: &str) {
    let price = amounts(price).plus(&amounts("instances/vmi=1 requests.example.com/gpu=1"));
    let mut story = Story::new(Mode::DedicatedVirtualResources);
    story.then(Vmi(vmi), &nothing()).then(Create(heavier(launcher(1, 2), more, in_compute)), &price).runs(1);
}

#[test]
fn within_the_bound_it_costs_its_guest() {
    assert_costs("cpu=2 memory=400Mi ephemeral-storage=1Gi", false, vmi(2, 2, 1), "cpu/vmi=2 memory/vmi=4Gi");
}

#[test]
fn beyond_the_bound_it_costs_what_it_reserves_less_kubevirts_own() {
    // The formula gives 276Mi, and the launcher was made with 300Mi.
    for in_compute in [true, false] {
        assert_costs("cpu=23800m", in_compute, vmi(2, 2, 1), "cpu/vmi=24 memory/vmi=4Gi");
        assert_costs("memory=8168Mi", in_compute, vmi(2, 2, 1), "cpu/vmi=2 memory/vmi=12Gi");
        assert_costs(
            "ephemeral-storage=1050G",
            in_compute,
            vmi(2, 2, 1),
            "cpu/vmi=2 memory/vmi=4Gi ephemeral-storage=1049950M",
        );
    }
}

#[test]
fn a_container_that_is_named_like_kubevirts_own_hides_no_more_than_the_slack() {
    let mut pod = heavier(launcher(1, 2), "cpu=8040m", false);
    launcher_of(&mut pod).unwrap().support = amounts("cpu=8050m");
    let price = amounts("cpu/vmi=8 memory/vmi=4Gi instances/vmi=1 requests.example.com/gpu=1");
    Story::new(Mode::DedicatedVirtualResources).then(Vmi(vmi(2, 2, 1)), &nothing()).then(Create(pod), &price);
}

#[test]
fn an_overhead_that_the_owner_added_is_no_discount_in_any_mode() {
    for mode in vm_modes() {
        let mut pod = heavier(launcher(1, 2), "memory=8Gi", true);
        launcher_of(&mut pod).unwrap().reported_overhead = Some(Amount::mebibytes(8192 + 300));
        let limits = prices(mode)[0].plus(&amounts("memory=7Gi limits.memory=1Ti memory/vmi=7Gi"));
        let mut story = Story::new(mode);
        story.then(Limits(limits), &nothing()).then(Vmi(vmi(2, 2, 1)), &nothing());
        story.then(Create(pod), &nothing()).waits(1, "QuotaExceeded");
    }
}
