//! Valid pods that use everything that bears on a price or a scope.

use fastrand::Rng;
use serde_json::{Value, json};
use tollgate_testkit::{GPU, PodBuilder, nanos};

use super::{one_in, pick};

pub const PRIORITY_CLASSES: [&str; 2] = [crate::fixtures::HIGH, crate::fixtures::LOW];

/// Runtime classes, each with its overhead.
pub fn runtime_classes() -> [(&'static str, Value); 2] {
    [("light", json!({"cpu": "33m"})), ("heavy", json!({"cpu": "0.25", "memory": "120Mi", "ephemeral-storage": "1M"}))]
}

/// Under 10 cores or 100G, in whole thousandths: the API server rounds finer ones, and then may refuse its own sums.
fn amount(rng: &mut Rng, resource: &str) -> String {
    let (digit, number) = (rng.u32(..10), rng.u32(1..1000));
    match (resource, rng.u32(..6)) {
        (_, 0) => "0".into(),
        ("cpu", 1) => format!("{digit}.{number}"),
        ("cpu", 2) => format!("{number}{}", pick(rng, &["e-3", "000u", "000000n"])),
        ("cpu", _) => format!("{number}m"),
        (_, 1) => format!("{digit}.{number}{}", pick(rng, &["Ki", "Gi", "G"])),
        (_, 2) => format!("{number}{}", pick(rng, &["", "m", "e3", "E6"])),
        _ => format!("{number}{}", pick(rng, &["Ki", "Mi", "k", "M"])),
    }
}

fn resources(rng: &mut Rng) -> Value {
    let mut resources = json!({"requests": {}, "limits": {}});
    for resource in ["cpu", "memory", "ephemeral-storage"] {
        let mut pair = [amount(rng, resource), amount(rng, resource)];
        pair.sort_by_key(|quantity| nanos(quantity).unwrap());
        for (list, quantity) in ["requests", "limits"].into_iter().zip(pair) {
            if rng.bool() {
                resources[list][resource] = quantity.into();
            }
        }
    }
    if one_in(rng, 5) {
        resources["limits"][GPU] = rng.u32(..4).into();
    }
    // Hugepages are valid only beside CPU or memory.
    if !resources["requests"]["memory"].is_null() && one_in(rng, 3) {
        resources["limits"]["hugepages-2Mi"] = format!("{}Mi", 2 * rng.u32(..50)).into();
    }
    resources
}

/// More than any containers add up to, as validation demands.
fn pod_level(rng: &mut Rng) -> Value {
    let mut resources = json!({"requests": {}, "limits": {}});
    for (resource, unit) in [("cpu", ""), ("memory", "Gi")] {
        for (list, least) in [("requests", 1000), ("limits", 2000)] {
            if rng.bool() {
                resources[list][resource] = format!("{}.5{unit}", least + rng.u32(..1000)).into();
            }
        }
    }
    if !resources["limits"]["memory"].is_null() && one_in(rng, 3) {
        resources["limits"]["hugepages-2Mi"] = format!("{}Gi", rng.u32(1..9)).into();
    }
    resources
}

fn affinity(rng: &mut Rng) -> Value {
    let mut term = json!({"topologyKey": "zone", "labelSelector": {}});
    match rng.u32(..3) {
        0 => term["namespaces"] = json!(["other"]),
        1 => term["namespaceSelector"] = json!({}),
        _ => {}
    }
    let terms = if rng.bool() {
        json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]})
    } else {
        json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]})
    };
    json!({pick(rng, &["podAffinity", "podAntiAffinity"]): terms})
}

pub fn pod(rng: &mut Rng, name: &str) -> PodBuilder {
    let mut pod = PodBuilder::named(name);
    if !one_in(rng, 6) {
        pod = pod.first_container(json!({"resources": resources(rng)}));
        for index in 0..rng.u32(..6) {
            let add = pick(rng, &[PodBuilder::container, PodBuilder::init_container, PodBuilder::sidecar]);
            pod = add(pod, &format!("extra-{index}"), resources(rng));
        }
    }
    if one_in(rng, 4) {
        pod = pod.spec(json!({"resources": pod_level(rng)}));
    }
    if one_in(rng, 3) {
        pod = pod.spec(json!({"runtimeClassName": runtime_classes()[rng.usize(..2)].0}));
    }
    if one_in(rng, 3) {
        pod = pod.active_deadline(3600);
    }
    if one_in(rng, 3) {
        pod = pod.spec(json!({"affinity": affinity(rng)}));
    }
    if rng.bool() {
        pod = pod.priority_class(pick(rng, &PRIORITY_CLASSES));
    }
    pod
}

/// What a node might report of the pod: finished, or in the middle of a resize.
pub fn status(rng: &mut Rng, pod: &Value) -> Value {
    let mut status = json!({"phase": pick(rng, &["Running", "Running", "Running", "Pending", "Succeeded", "Failed"])});
    for (containers, statuses) in [("containers", "containerStatuses"), ("initContainers", "initContainerStatuses")] {
        let report = |container: &Value| {
            json!({
                "name": container["name"], "image": container["image"], "imageID": "", "ready": false, "restartCount": 0,
                "resources": (!one_in(rng, 4)).then(|| resources(rng)),
                "allocatedResources": rng.bool().then(|| resources(rng)["requests"].take()),
            })
        };
        status[statuses] = pod["spec"][containers].as_array().into_iter().flatten().map(report).collect();
    }
    if rng.bool() {
        let reason = pick(rng, &["Infeasible", "Deferred"]);
        status["conditions"] = json!([{"type": "PodResizePending", "status": "True", "reason": reason}]);
    }
    status
}
