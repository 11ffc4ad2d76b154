//! Helper claims are free for their whole life, and a disk or a VM's state is paid for once.

use crate::support::{
    CREATE, GATED, actions, ask, at, committed, id, land_all, leader, namespace, quota, uid, ungatings, usage,
};
use tollgate_core::admission::request::{Answer, Object};
use tollgate_core::engine::Engine;
use tollgate_core::event::Event;
use tollgate_core::object::claim::{
    Claim, Controller, DataVolume, Helper, Machine, Phase, PodVolumes, Serves, Task, Worker,
};
use tollgate_core::object::pod::{Gate, Pod, Role};
use tollgate_core::object::scopes::Scopes;
use tollgate_core::object::vm::Migration;
use tollgate_core::price::vm::index::VmsChange;
use tollgate_core::volumes::index::VolumesChange;
use tollgate_core::volumes::settings::Policy;
use tollgate_core::{Amount, Time, Usage, Version};

const GI: i64 = 1 << 30;

fn claim(name: &str, serial: u64, size: i64) -> Claim {
    let (size, scopes) = (Amount::units(size), Scopes { claim: true, ..Scopes::default() });
    Claim { id: id("a", name, serial), created: Time(serial as i64), size, scopes, ..Claim::default() }
}

fn helper(claim: Claim, serves: Serves) -> Claim {
    Claim { helper: Some(Helper { serves, proven: true }), ..claim }
}

fn prime(size: i64) -> Claim {
    Claim { controller: Some(Controller::Claim(uid(1))), ..helper(claim("prime", 2, size), Serves::Prime(uid(1))) }
}

fn worker(serial: u64, task: Task, claims: &[&str]) -> Pod {
    Pod {
        id: id("a", &format!("pod-{serial}"), serial),
        created: Time(1000),
        plain: usage(&[("pods", 1)]),
        gate: Gate::Ours,
        role: Some(Box::new(Role::Worker(Worker { task, proven: true, waived: false }))),
        volumes: Some(Box::new(PodVolumes {
            claims: claims.iter().map(|name| (*name).into()).collect(),
            ..PodVolumes::default()
        })),
        ..Pod::default()
    }
}

fn writing(claim: &str) -> Task {
    Task::Write { claim: claim.into(), owner: None }
}

/// No room for a pod, and room for this many claims, beside a VM on the disks `disk` and `other`.
fn with_room_for(claims: i64) -> Engine {
    let mut engine = leader();
    engine.apply(namespace("a", &[GATED]));
    engine.apply(quota("a", "quota", &[("pods", 0), ("persistentvolumeclaims", claims)]));
    let claims = ["disk".into(), "other".into()].into();
    engine.apply(VolumesChange::Machine(
        uid(99),
        Some(Machine { key: ("a".into(), "vm".into()), claims, ..Machine::default() }),
    ));
    engine
}

fn claims(count: i64) -> Usage {
    usage(&[("persistentvolumeclaims", count)])
}

/// Stores the claim if it is let in, and says whether it was.
fn create(engine: &mut Engine, mut claim: Claim) -> bool {
    let is_let_in = ask(engine, Object::Claim(Box::new(claim.clone())), CREATE) == Answer::Admit;
    if is_let_in {
        claim.id.version = Version(1);
        engine.apply(claim);
    }
    is_let_in
}

fn starts(engine: &mut Engine, pod: Pod) -> bool {
    let uid = pod.id.uid;
    engine.apply(pod);
    ungatings(&land_all(engine)).iter().any(|ungate| ungate.pod.uid == uid)
}

#[test]
fn a_prime_claim_stays_free_once_its_disk_is_bound_and_keeps_the_disks_room_once_that_has_gone() {
    let mut engine = with_room_for(1);
    assert!(create(&mut engine, claim("disk", 1, GI)) && create(&mut engine, prime(GI)));
    engine.apply(Claim { phase: Phase::Bound, filled: true, ..claim("disk", 1, GI) });
    assert_eq!(committed(&engine, "a"), claims(1));
    engine.apply(Event::ClaimDeleted(uid(1)));
    assert_eq!(committed(&engine, "a"), claims(1));
    engine.apply(Event::ClaimDeleted(uid(2)));
    assert_eq!(committed(&engine, "a"), claims(0));
}

#[test]
fn a_scratch_claim_is_free_before_during_and_after_its_worker() {
    let mut engine = with_room_for(1);
    assert!(create(&mut engine, claim("disk", 1, GI)));
    assert!(starts(&mut engine, worker(10, writing("disk"), &["disk", "disk-scratch"])));
    engine.apply(Event::PodDeleted(uid(10)));
    assert!(create(&mut engine, helper(claim("disk-scratch", 3, GI), Serves::Scratch(uid(10)))));
    assert!(!create(&mut engine, helper(claim("nothing-scratch", 4, GI), Serves::Scratch(uid(10)))));
    assert_eq!(committed(&engine, "a"), claims(1));
}

#[test]
fn a_temporary_clone_may_be_as_large_as_its_sources_volume() {
    for (size, is_free) in [(8 * GI, true), (8 * GI + 1, false)] {
        let mut engine = with_room_for(2);
        assert!(create(&mut engine, Claim { capacity: Amount::units(8 * GI), ..claim("golden", 5, 5 * GI) }));
        assert!(create(&mut engine, claim("disk", 1, 5 * GI)));
        let tmp = Claim {
            clone_of: Some(("a".into(), "golden".into())),
            ..helper(claim("tmp", 2, size), Serves::Tmp(uid(1)))
        };
        assert_eq!(create(&mut engine, tmp), is_free);
    }
}

#[test]
fn a_restored_snapshot_that_comes_before_its_disk_pays_for_that_disk() {
    for room in [0, 1] {
        let mut engine = with_room_for(room);
        engine.apply(VolumesChange::DataVolume(
            uid(7),
            Some(DataVolume { key: ("a".into(), "disk".into()), uid: uid(7), ..DataVolume::default() }),
        ));
        assert_eq!(create(&mut engine, helper(claim("restored", 2, GI), Serves::SnapshotSource(uid(7)))), room == 1);
        assert_eq!(committed(&engine, "a"), claims(room));
        assert_eq!(create(&mut engine, claim("disk", 1, GI)), room == 1);
        assert_eq!(committed(&engine, "a"), claims(room));
    }
}

#[test]
fn the_cap_counts_disks_so_a_clones_sender_follows_its_receiver() {
    let mut engine = with_room_for(3);
    engine.apply(Policy { max_workers: 1, ..Policy::default() });
    [("disk", 1), ("other", 2), ("golden", 3)]
        .into_iter()
        .for_each(|(name, serial)| engine.apply(claim(name, serial, GI)));
    assert!(starts(&mut engine, worker(10, writing("disk"), &["disk"])));
    assert!(!starts(&mut engine, worker(11, writing("other"), &["other"])));
    let sending = Task::Send { source: "golden".into(), into: ("a".into(), "disk".into()), uid: uid(1) };
    assert!(starts(&mut engine, worker(12, sending, &["golden"])));
}

#[test]
fn a_worker_that_has_lost_its_disk_shares_no_place_with_a_later_disk_of_that_name() {
    let mut engine = with_room_for(9);
    engine.apply(Policy { max_workers: 2, ..Policy::default() });
    for (serial, is_free) in [(1, true), (2, true), (3, false)] {
        engine.apply(claim("disk", serial, GI));
        let task = Task::Write { claim: "disk".into(), owner: Some(uid(serial)) };
        assert_eq!(starts(&mut engine, worker(10 + serial, task, &["disk"])), is_free, "{serial}");
        engine.apply(Event::ClaimDeleted(uid(serial)));
    }
}

#[test]
fn a_measurer_takes_no_place_of_a_stranger_whose_data_source_could_lead_anywhere() {
    let mut engine = with_room_for(9);
    let (key, source) = (("b".into(), "disk".into()), Some(("b".into(), None)));
    engine.apply(VolumesChange::DataVolume(
        uid(7),
        Some(DataVolume { key, uid: uid(7), source, indirect: true, ..DataVolume::default() }),
    ));
    engine.apply(VolumesChange::Machine(
        uid(98),
        Some(Machine { key: ("b".into(), "vm".into()), claims: ["disk".into()].into(), ..Machine::default() }),
    ));
    engine.apply(claim("golden", 5, GI));
    let task = Task::Measure { source: "golden".into(), data_volume: ("a".into(), "gone".into()), uid: uid(8) };
    assert!(!starts(&mut engine, worker(10, task, &["golden"])));
}

#[test]
fn a_worker_that_was_let_in_free_never_takes_the_quota_past_its_limit() {
    let mut engine = with_room_for(1);
    engine.apply(claim("disk", 1, GI));
    assert!(starts(&mut engine, worker(10, writing("disk"), &["disk"])));
    engine.apply(VolumesChange::Machine(uid(99), None));
    actions(&mut engine);
    assert_eq!(committed(&engine, "a"), claims(1));
}

fn state(serial: u64, is_handed_over: bool) -> Claim {
    let state = helper(claim(&format!("state-{serial}"), serial, 10 << 20), Serves::State("vm".into()));
    Claim { state_for: is_handed_over.then(|| "vm".into()), ..state }
}

fn set_migration(engine: &mut Engine, serial: u64, ended: bool) {
    engine.apply(VmsChange::Migration(
        uid(100 + serial),
        Migration { namespace: "a".into(), vmi_name: "vm".into(), ended },
    ));
}

#[test]
fn a_vms_state_is_paid_for_once_however_many_old_claims_linger() {
    let mut engine = with_room_for(1);
    assert!(create(&mut engine, state(1, true)) && !create(&mut engine, state(2, false)));
    for serial in 2..5 {
        set_migration(&mut engine, serial, false);
        assert!(create(&mut engine, state(serial, false)) && !create(&mut engine, state(50, false)), "{serial}");
        engine.apply(state(serial, true));
        engine.apply(Claim { deleting: Some(Time(100)), ..state(serial - 1, true) });
        set_migration(&mut engine, serial, true);
        engine.set_time(at(serial as i64 * 3_600_000));
        actions(&mut engine);
        assert_eq!(committed(&engine, "a"), claims(1));
    }
}

#[test]
fn a_recovery_pod_is_free_during_a_migration_and_only_one() {
    let mut engine = with_room_for(1);
    let recovery = |serial| worker(serial, Task::Recover { state: "state-2".into() }, &["state-2"]);
    engine.apply(Claim { deleting: Some(Time(100)), ..state(1, true) });
    engine.apply(state(2, true));
    assert!(!starts(&mut engine, recovery(10)));
    engine.apply(Event::PodDeleted(uid(10)));
    set_migration(&mut engine, 3, false);
    assert!(starts(&mut engine, recovery(11)) && !starts(&mut engine, recovery(12)));
}
