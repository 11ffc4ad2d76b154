//! What a pod must state, what no quota bounds, and how pods are counted.

use crate::support::{CREATE, GATED, ask, committed, id, leader, namespace, quota, uid, usage};
use tollgate_core::admission::request::{Answer, Object};
use tollgate_core::engine::Engine;
use tollgate_core::event::Event;
use tollgate_core::limits::quota::{Quota, Require};
use tollgate_core::object::pod::{Gate, Launcher, Life, Pod, Role, Standing, Unstated};
use tollgate_core::object::vm::Vmi;
use tollgate_core::policy::bounds;
use tollgate_core::policy::overlap::{Situation, advice};
use tollgate_core::price::vm::index::VmsChange;
use tollgate_core::settings::Mode;
use tollgate_core::{Amount, Resource};

fn under(quota: &Quota) -> Engine {
    let mut engine = leader();
    engine.apply(namespace("a", &[GATED]));
    engine.apply(quota.clone());
    let vmi = Vmi { topology: Some(Amount::units(200)), guest_memory: Some(Amount::mebibytes(1024)), ..Vmi::default() };
    engine.apply(VmsChange::Vmi(id("a", "vm", 100), Ok(vmi)));
    engine
}

fn pod(serial: u64, role: Option<Role>) -> Pod {
    let (id, plain) = (id("a", &format!("pod-{serial}"), serial), usage(&[("pods", 1)]));
    Pod { id, plain, unstated: Unstated::of(|_| true), role: role.map(Box::new), ..Pod::default() }
}

fn launcher(serial: u64) -> Pod {
    pod(serial, Some(Role::Launcher(Launcher { vmi: uid(100), standing: Standing::Proven, ..Launcher::default() })))
}

fn attachment(serial: u64, proven: bool) -> Pod {
    pod(serial, Some(Role::Attachment { launcher: uid(1), proven }))
}

#[test]
fn a_pod_must_state_what_its_quota_names_and_requires() {
    let named = quota("a", "quota", &[("limits.cpu", 2), ("requests.memory", 2), ("pods", 2)]);
    let refusal =
        |quota: Quota, pod: Pod| under(&quota).view().limits.omission(&pod).map(|omission| omission.to_string());
    let requiring = |require| refusal(Quota { require, ..named.clone() }, pod(1, None));
    assert_eq!(requiring(Require::Limits).unwrap(), "failed quota: quota: must specify limits.cpu");
    assert_eq!(
        requiring(Require::RequestsAndLimits).unwrap(),
        "failed quota: quota: must specify limits.cpu,requests.memory"
    );
    assert_eq!(requiring(Require::Nothing), None);
    assert_eq!(refusal(Quota { audit: true, ..named.clone() }, pod(1, None)), None);
    let limited = Pod { unstated: Unstated::of(|resource| *resource != Resource::CPU_LIMIT), ..pod(1, None) };
    for spared in [limited, launcher(1), attachment(2, true)] {
        assert_eq!(refusal(named.clone(), spared), None);
    }
    assert!(refusal(named, attachment(2, false)).is_some());
}

#[test]
fn work_that_no_limit_applies_to_is_named_with_the_lines_to_add() {
    let copied = quota("a", "quota", &[("cpu", 8), ("memory", 8)]);
    let mut engine = under(&copied);
    [launcher(1), pod(2, None), attachment(3, true)].into_iter().for_each(|pod| engine.apply(pod));
    let said = |engine: &Engine, quota| {
        bounds::describe(&engine.view().unbounded(&"a".into(), quota, &[])).unwrap_or_default()
    };
    let message = said(&engine, &copied);
    for part in ["the VM a/vm;", "`requests.cpu/vmi: \"200\"`", "without requests a/pod-2;", "`pods: \"1\"`"] {
        assert!(message.contains(part), "{part}: {message}");
    }
    engine.apply(quota("a", "another", &[("cpu/vmi", 200), ("pods", 5)]));
    assert_eq!(said(&engine, &copied), "");
}

#[test]
fn no_advice_removes_a_native_limit_that_nothing_replaces() {
    let native = quota("a", "legacy", &[("cpu", 8)]);
    let step = |hard: &[(&str, i64)], enforced, has_kubevirt| {
        let situation =
            Situation { enforced, mode: Mode::DedicatedVirtualResources, has_kubevirt, counts_claims: false };
        advice(&quota("a", "quota", hard), &native, situation).unwrap().rsplit("; ").next().unwrap().to_owned()
    };
    assert_eq!(step(&[("cpu", 8)], true, false), "remove those limits from it");
    assert_eq!(step(&[("cpu", 8)], false, false), "keep them until this quota is enforced");
    assert!(step(&[("cpu", 8)], true, true).starts_with("keep them until this quota limits requests.cpu/vmi"));
    assert!(step(&[("cpu/vmi", 8)], true, true).starts_with("keep them until this quota limits requests.cpu "));
    assert_eq!(step(&[("cpu", 8), ("cpu/vmi", 8)], true, true), "remove those limits from it");
}

#[test]
fn a_native_limit_on_storage_is_in_the_way_only_where_helper_claims_are_free() {
    let storage = quota("a", "quota", &[("requests.storage", 8)]);
    for counts_claims in [true, false] {
        let situation = Situation { enforced: true, mode: Mode::default(), has_kubevirt: true, counts_claims };
        assert_eq!(advice(&storage, &storage, situation).is_some(), counts_claims);
    }
}

#[test]
fn a_vm_is_one_pod_object_and_what_serves_it_is_none() {
    let mut engine = under(&quota("a", "quota", &[("count/pods", 2)]));
    engine.apply(Pod { life: Life::Finished, ..launcher(1) });
    engine.apply(launcher(2));
    engine.apply(Pod { gate: Gate::Ours, ..pod(3, None) });
    assert_eq!(ask(&mut engine, Object::Waiting(launcher(4)), CREATE), Answer::Admit);
    assert_eq!(ask(&mut engine, Object::Pod(attachment(5, true)), CREATE), Answer::Admit);
    assert_eq!(committed(&engine, "a"), usage(&[("count/pods", 2)]));
    for another in [Object::Waiting(pod(6, None)), Object::Pod(attachment(7, false))] {
        assert!(matches!(ask(&mut engine, another, CREATE), Answer::Exceeded(why) if why.contains("count/pods=2")));
    }
    engine.apply(Event::PodDeleted(uid(3)));
    assert_eq!(ask(&mut engine, Object::Waiting(pod(6, None)), CREATE), Answer::Admit);
}

#[test]
fn a_launcher_that_a_deployment_tool_applied_for_a_tenant_is_spared_nothing() {
    let by = |serial, account: &str| {
        let mut pod = launcher(serial);
        let own = crate::support::launcher_of(&mut pod).unwrap();
        (own.standing, own.stranger) = (Standing::Lost, Some(format!("system:serviceaccount:{account}").into()));
        pod
    };
    let mut engine = under(&quota("a", "quota", &[("count/pods", 9), ("limits.cpu", 9)]));
    assert!(engine.view().limits.omission(&by(1, "argocd:controller")).is_some());
    assert!(engine.view().limits.omission(&by(1, "harvester-system:kubevirt-controller")).is_none());
    (1..=3).for_each(|serial| engine.apply(by(serial, "argocd:controller")));
    assert_eq!(committed(&engine, "a"), usage(&[("count/pods", 3)]));
}
