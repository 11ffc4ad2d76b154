//! ResourceClaims, at moments that a cluster passes through too quickly to test.

use super::*;
use crate::support::{ask, committed, quota};
use tollgate_core::admission::request::{Answer, Call, Object};
use tollgate_core::limits::followed::{Followed, Sight};
use tollgate_core::object::device::{DeviceClaim, DeviceClass, DeviceRequest, PodDevices};
use tollgate_core::object::workload::{GroupSize, Membership, WorkloadName};
use tollgate_core::price::devices::DevicesChange;
use tollgate_core::{Resource, Uid};

const GPUS: &str = "gpu.deviceclass.resource.k8s.io/devices";
const EXTENDED: &str = "requests.example.com/gpu";

fn see(campus: &mut Campus, sight: Sight) {
    Followed::DEVICES.into_iter().for_each(|kind| campus.apply(LimitsChange::Sight(kind, Some(sight))));
}

/// Namespace `a` may have this many.
fn limited(count: i64) -> Campus {
    let mut campus = Campus::of_two(100);
    campus.apply(quota("a", "quota", &[(GPUS, count)]));
    see(&mut campus, Sight::Current);
    campus
}

fn claim(namespace: &str, name: &str, count: i64) -> DeviceClaim {
    let serial = 1000 + name.bytes().map(u64::from).sum::<u64>();
    DeviceClaim { id: id(namespace, name, serial), price: usage(&[(GPUS, count)]), ..DeviceClaim::default() }
}

fn allocated(claim: DeviceClaim, consumers: &[Uid]) -> DeviceClaim {
    DeviceClaim { allocated: true, consumers: consumers.into(), ..claim }
}

fn using(claim: &str, pod: Pod) -> Pod {
    let request = DeviceRequest { name: "gpu".into(), claim: Some(claim.into()), ..DeviceRequest::default() };
    Pod { devices: Some(Box::new(PodDevices { requests: vec![request] })), ..pod }
}

#[test]
fn a_pod_waits_while_claims_are_not_all_seen() {
    let mut campus = limited(1);
    campus.apply(DevicesChange::Claim(claim("a", "own", 1)));
    see(&mut campus, Sight::Pending);
    campus.create("a-gpu", using("own", ordinary(1)));
    campus.start(["a-plain"], ordinary(1));
    see(&mut campus, Sight::Current);
    assert_eq!(campus.releases(), ["a-gpu"]);
}

#[test]
fn a_group_needs_the_claim_that_it_shares_once() {
    let mut campus = limited(2);
    campus.apply(DevicesChange::Claim(claim("a", "shared", 2)));
    let membership = Membership { group: WorkloadName::parse("job/train"), size: GroupSize::Of(3) };
    for name in ["a-1", "a-2", "a-3"] {
        campus.create(name, Pod { membership: Some(Box::new(membership.clone())), ..using("shared", ordinary(1)) });
    }
    assert_eq!(campus.releases().len(), 3);
    assert_eq!(committed(&campus.engine, "a"), usage(&[(GPUS, 2)]));
}

#[test]
fn the_claim_that_the_scheduler_makes_for_an_extended_resource_is_paid_already() {
    let mut campus = limited(2);
    let class = DeviceClass { extended: Resource::named(EXTENDED), created: Time(0) };
    campus.apply(LimitsChange::DeviceClass("gpu".into(), Some(class)));
    campus.start(["a-1"], Pod { plain: usage(&[(EXTENDED, 2)]), ..ordinary(0) });
    let consumers = [campus.pods["a-1"].id.uid];
    let allocation = |name, count| Object::Allocation(Box::new(allocated(claim("a", name, count), &consumers)));
    assert!(matches!(ask(&mut campus.engine, allocation("large", 3), Call::Update), Answer::Exceeded(_)));
    assert_eq!(ask(&mut campus.engine, allocation("made", 2), Call::Update), Answer::Admit);
    campus.apply(DevicesChange::Claim(allocated(claim("a", "made", 2), &consumers)));
    assert_eq!(committed(&campus.engine, "a"), usage(&[(GPUS, 2)]));
    campus.delete("a-1");
    assert_eq!(committed(&campus.engine, "a"), usage(&[(GPUS, 2)]));
}

#[test]
fn those_that_share_a_claim_make_way_together_and_no_more_go_while_it_is_freed() {
    let of_gpus = |mut node: Node, hard: Option<i64>, guaranteed: i64| {
        (node.quota.limits, node.guaranteed) =
            (limits(hard.map(|it| (GPUS, it)).as_slice()), limits(&[(GPUS, guaranteed)]));
        node
    };
    let mut campus = Campus::new([
        of_gpus(root(0), Some(2), 2),
        of_gpus(node("a", "root", 0), None, 2),
        of_gpus(node("b", "root", 0), None, 0),
    ]);
    see(&mut campus, Sight::Current);
    for (namespace, name) in [("a", "own"), ("b", "older"), ("b", "shared")] {
        campus.apply(DevicesChange::Claim(claim(namespace, name, 1)));
    }
    campus.start(["b-older"], using("older", reclaimable(1)));
    campus.start(["b-1", "b-2"], using("shared", reclaimable(1)));
    campus.apply(DevicesChange::Claim(allocated(claim("b", "shared", 1), &[])));
    campus.create("a-owner", using("own", ordinary(1)));
    campus.releases();
    assert_eq!(campus.leaving(), ["b-1", "b-2"]);
    campus.delete("b-1");
    campus.delete("b-2");
    assert_eq!((campus.releases_after(5), campus.leaving()), (vec![], vec![]));
    campus.apply(DevicesChange::Claim(claim("b", "shared", 1)));
    assert_eq!(campus.releases(), ["a-owner"]);
}

#[test]
fn a_smaller_namesake_frees_nothing_that_its_pod_could_take_back() {
    let mut campus = limited(4);
    campus.apply(DevicesChange::Claim(claim("a", "own", 4)));
    campus.start(["a-parked"], using("own", ordinary(1)));
    campus.apply(DevicesChange::Claim(allocated(claim("a", "own", 1), &[])));
    assert_eq!(committed(&campus.engine, "a"), usage(&[(GPUS, 4)]));
}

#[test]
fn a_pod_from_before_the_limit_needs_room_for_its_allocation() {
    let mut campus = limited(2);
    campus.create("a-early", using("late", Pod { gate: Gate::Open, ..ordinary(1) }));
    campus.apply(DevicesChange::Claim(claim("a", "late", 8)));
    let allocation = Object::Allocation(Box::new(allocated(claim("a", "late", 8), &[campus.pods["a-early"].id.uid])));
    assert!(matches!(ask(&mut campus.engine, allocation, Call::Update), Answer::Exceeded(_)));
}
