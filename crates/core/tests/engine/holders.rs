//! Who holds a claim, and what frees a pod that waits for storage, when objects come and go in awkward orders.

use crate::support::{GATED, actions, cluster_quota, id, leader, namespace, store_journal, uid, ungatings};
use tollgate_core::admission::request::{Answer, Call, Object, Request, RetryCause};
use tollgate_core::engine::Engine;
use tollgate_core::ids::TicketKey;
use tollgate_core::object::claim::{Claim, Controller, DataVolume, Ephemeral, Machine, PodVolumes};
use tollgate_core::object::pod::{Gate, Pod};
use tollgate_core::object::scopes::Scopes;
use tollgate_core::volumes::holders::Holder;
use tollgate_core::volumes::index::VolumesChange;
use tollgate_core::volumes::settings::{HostPath, Policy};
use tollgate_core::{Name, Time};

const DATA_VOLUME: u64 = 2;

fn as_claim() -> Scopes {
    Scopes { claim: true, ..Scopes::default() }
}

/// Created at time 10, for the DataVolume of its name, which was made for VM 5.
fn disk(namespace: &str, serial: u64) -> Claim {
    let controller = Some(Controller::DataVolume("disk".into(), uid(DATA_VOLUME)));
    let (id, made_for) = (id(namespace, "disk", serial), Some(uid(5)));
    Claim { id, created: Time(10), scopes: as_claim(), controller, made_for, ..Claim::default() }
}

fn data_volume(namespace: &str, vm: Option<u64>, source: Option<&str>) -> Option<DataVolume> {
    let (key, source) = ((namespace.into(), "disk".into()), source.map(|namespace| (namespace.into(), None)));
    Some(DataVolume { key, uid: uid(DATA_VOLUME), vm: vm.map(uid), source, ..DataVolume::default() })
}

fn with_vm(serial: u64, created: i64) -> Engine {
    let (mut engine, disks) = (leader(), [Name::from("disk")]);
    let (claims, templates) = (disks.clone().into(), disks.into());
    let key = ("a".into(), "vm".into());
    let vm = Machine { key, uid: uid(serial), created: Time(created), claims, templates, ..Machine::default() };
    engine.apply(VolumesChange::Machine(uid(serial), Some(vm)));
    engine
}

#[test]
fn a_vm_holds_its_own_disk_even_once_the_data_volume_has_gone() {
    assert_eq!(with_vm(5, 0).view().claims().holders(&disk("a", 1)), [Holder::Vm("vm".into())].into());
}

#[test]
fn a_vm_made_anew_lets_the_old_ones_disk_go() {
    let mut engine = with_vm(6, 20);
    engine.apply(VolumesChange::DataVolume(uid(DATA_VOLUME), data_volume("a", Some(5), None)));
    assert!(engine.view().claims().holders(&disk("a", 1)).is_empty());
    engine.apply(VolumesChange::DataVolume(uid(DATA_VOLUME), None));
    assert!(engine.view().claims().holders(&disk("a", 1)).is_empty());
}

#[test]
fn a_vm_holds_a_restored_or_adopted_disk_whose_data_volume_is_deleted() {
    let (engine, held) = (with_vm(6, 20), [Holder::Vm("vm".into())].into());
    assert_eq!(engine.view().claims().holders(&Claim { deleting: Some(Time(3_600_000)), ..disk("a", 1) }), held);
    assert_eq!(
        engine.view().claims().holders(&Claim { made_for: None, deleting: Some(Time(30)), ..disk("a", 1) }),
        held
    );
}

#[test]
fn a_clone_holds_no_disk_that_goes_with_its_vm() {
    let mut engine = with_vm(5, 0);
    let source = Some(("a".into(), Some("disk".into())));
    engine.apply(VolumesChange::DataVolume(
        uid(7),
        Some(DataVolume { key: ("b".into(), "copy".into()), uid: uid(7), source, ..DataVolume::default() }),
    ));
    assert!(engine.view().claims().holders(&disk("a", 1)).contains(&Holder::Clone(None)));
    engine.apply(VolumesChange::Machine(uid(5), None));
    assert!(engine.view().claims().holders(&disk("a", 1)).is_empty());
}

#[test]
fn a_claim_holds_a_source_in_another_namespace_only_through_its_data_volume() {
    let mut engine = leader();
    engine.apply(Claim { clone_of: Some(("a".into(), "disk".into())), ..disk("b", 3) });
    let golden = Claim { controller: None, ..disk("a", 1) };
    assert!(engine.view().claims().holders(&golden).is_empty());
    engine.apply(VolumesChange::DataVolume(uid(DATA_VOLUME), data_volume("b", None, Some("a"))));
    assert_eq!(engine.view().claims().holders(&golden), [Holder::Clone(None)].into());
}

#[test]
fn a_pod_waiting_for_storage_goes_when_another_namespace_leaves_the_quota() {
    let mut engine = leader();
    ["a", "b"].into_iter().for_each(|name| engine.apply(namespace(name, &[GATED, "team"])));
    engine.apply(cluster_quota("shared", "team", &[("persistentvolumeclaims", 1)]));
    engine.apply(disk("b", 1));
    let ephemeral = vec![Ephemeral { name: "work".into(), scopes: as_claim(), ..Ephemeral::default() }];
    let volumes = Some(Box::new(PodVolumes { ephemeral, ..PodVolumes::default() }));
    engine.apply(Pod { id: id("a", "pod", 4), gate: Gate::Ours, volumes, ..Pod::default() });
    assert_eq!(ungatings(&actions(&mut engine)), []);

    engine.apply(namespace("b", &[GATED]));
    assert_eq!(ungatings(&actions(&mut engine)).len(), 1);
}

#[test]
fn a_pod_that_cannot_wait_is_not_passed_while_its_claim_may_be_on_its_way() {
    let mut engine = leader();
    engine.apply(namespace("a", &[GATED]));
    engine.apply(Policy { host_path: HostPath::Hold, ..Policy::default() });
    store_journal(&mut engine);
    let volumes = Some(Box::new(PodVolumes { claims: vec!["disk".into()], ..PodVolumes::default() }));
    let object = Object::Pod(Pod { id: id("a", "pod", 4), volumes, ..Pod::default() });
    let request = Request { ticket: TicketKey([0, 0]), call: Call::Announce, dry_run: false, object };
    assert_eq!(engine.admit(&request).answer, Answer::Retry(RetryCause::Unseen));
}
