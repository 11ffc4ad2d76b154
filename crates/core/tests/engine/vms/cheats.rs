//! Ways in which a tenant might lower a VM's price.

use super::story::Event::*;
use super::story::{Story, amounts, launcher, unproven, vmi};
use super::{inherited, nothing, prices, vm_modes};
use crate::support::{actions, at, launcher_of, release, uid};
use tollgate_core::object::claim::PodVolumes;
use tollgate_core::object::pod::{Life, Pod, Standing};
use tollgate_core::object::scopes::Scopes;
use tollgate_core::object::vm;
use tollgate_core::object::vm::Migration;
use tollgate_core::price::vm::index::VmsChange;
use tollgate_core::reason::Verdict;
use tollgate_core::settings::Mode;
use tollgate_core::{Amount, Resource};

#[test]
fn an_overhead_copied_from_the_vmi_is_not_believed_once_the_vmi_drops_it() {
    let mut pod = launcher(1, 2);
    launcher_of(&mut pod).unwrap().reported_overhead = Some(Amount::mebibytes(1 << 20));
    let mut story = Story::new(Mode::GuestEffectiveResources);
    let annotated = vm::Vmi { sets_overhead_annotation: true, as_created: true, ..vmi(2, 2, 1) };
    story.then(Limits(nothing()), &nothing()).then(Vmi(annotated), &nothing()).then(Create(pod.clone()), &nothing());
    story.then(Vmi(vmi(2, 2, 1)), &nothing());
    let Verdict::Priced(price) = story.engine.view().quote(&pod) else { panic!("it has no price") };
    assert!(price.get(&Resource::MEMORY) >= Amount::mebibytes(4096), "{price:?}");
}

#[test]
fn finished_launchers_do_not_crowd_out_the_running_one() {
    let (mut story, [small, _]) =
        (Story::new(Mode::DedicatedVirtualResources), prices(Mode::DedicatedVirtualResources));
    story.then(Vmi(vmi(2, 2, 1)), &nothing());
    for serial in 100..120 {
        story.then(Create(Pod { life: Life::Finished, ..unproven(serial, 2) }), &nothing());
    }
    story.then(Create(unproven(1, 2)), &small);
}

#[test]
fn an_earlier_impostor_does_not_let_the_real_launcher_in_free() {
    for (mut story, small) in vm_modes().map(inherited) {
        let mut real = launcher(2, 2);
        launcher_of(&mut real).unwrap().migration = None;
        story.then(Limits(small.clone()), &small).then(Create(real), &small).waits(2, "QuotaExceeded");
    }
}

#[test]
fn editing_an_old_migration_does_not_make_it_recent() {
    let (mut story, small) = inherited(Mode::DedicatedVirtualResources);
    story.then(MigrationBegins, &small).then(Create(unproven(2, 2)), &small).then(MigrationEnds, &small);
    story.engine.set_time(at(61_000));
    actions(&mut story.engine);
    story.engine.apply(VmsChange::Migration(
        uid(2000),
        Migration { namespace: "a".into(), vmi_name: "vm".into(), ended: true },
    ));
    let usage = story.engine.view().ledger.quotas_in("a").next().unwrap().1;
    let pods = usage.quota.limits.iter().zip(&usage.total).find(|(limit, _)| limit.resource == Resource::PODS);
    assert_eq!(pods.unwrap().1.used, amounts("pods=1").get(&Resource::PODS), "the second launcher is free again");
}

#[test]
fn a_stamp_that_no_key_verifies_lowers_nothing() {
    let cpus_with = |stamp| {
        let mut story = Story::new(Mode::DedicatedVirtualResources);
        // Its status says less than its launcher was made for.
        story.then(Vmi(vmi(8, 1, 1)), &nothing());
        let mut pod = launcher(1, 8);
        release(&mut pod, stamp, None);
        launcher_of(&mut pod).unwrap().standing = Standing::Lost;
        story.engine.apply(pod);
        let usage = story.engine.view().ledger.quotas_in("a").next().unwrap().1;
        let cpus = usage.quota.limits.iter().zip(&usage.total).find(|(limit, _)| limit.resource == Resource::VM_CPU);
        cpus.unwrap().1.used
    };
    assert_eq!([cpus_with(None), cpus_with(Some(vm::Guest::default()))], [Amount::units(8); 2]);
}

#[test]
fn a_strangers_launcher_passes_on_no_scopes_and_is_no_source() {
    let mut story = Story::new(Mode::DedicatedVirtualResources);
    let mut fake = Pod { scopes: Scopes { terminating: true, ..Scopes::default() }, ..unproven(1, 2) };
    let own = launcher_of(&mut fake).unwrap();
    (own.standing, own.stranger) = (Standing::Lost, Some("system:serviceaccount:argocd:controller".into()));
    story.then(Vmi(vm::Vmi { migration: Some(uid(2000)), ..vmi(2, 2, 1) }), &nothing()).engine.apply(fake);
    let volumes = Some(Box::new(PodVolumes { claims: vec!["absent".into()], ..PodVolumes::default() }));
    story.engine.apply(Pod { volumes, ..launcher(2, 2) });
    story.waits(2, "ClaimMissing");
    assert_eq!(story.engine.view().pod(uid(2)).unwrap().scopes, Scopes::default());
}
