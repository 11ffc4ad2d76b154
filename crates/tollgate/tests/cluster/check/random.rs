//! Seeded manifests for one namespace.

use super::*;
use fastrand::Rng;
use tollgate_testkit::VmBuilder;

pub struct Manifests {
    /// Quotas and LimitRanges.
    pub rules: Vec<Value>,
    /// Claims first, as a check takes them.
    pub workloads: Vec<Value>,
}

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn resources(rng: &mut Rng) -> Value {
    let mut resources = json!({});
    for (name, requests, limits) in [
        ("cpu", ["100m", "0.25", "0.3333", "1"], ["1", "1500m", "3"]),
        ("memory", ["64Mi", "100M", "0.5Gi", "1Gi"], ["1Gi", "1500M", "2Gi"]),
    ] {
        for (side, choices) in [("requests", &requests[..]), ("limits", &limits)] {
            if rng.u8(..5) < 3 {
                resources[side][name] = pick(rng, choices).into();
            }
        }
    }
    resources
}

fn random_pod(rng: &mut Rng) -> Value {
    let mut spec = pod_spec(resources(rng));
    let container =
        |rng: &mut Rng, name| json!({"name": name, "image": "example.invalid/app", "resources": resources(rng)});
    match rng.u8(..8) {
        0 => spec["initContainers"] = json!([container(rng, "init")]),
        1 => {
            spec["initContainers"] =
                json!([with(container(rng, "sidecar"), "restartPolicy", "Always"), container(rng, "init")])
        }
        2 => spec["containers"].as_array_mut().unwrap().push(container(rng, "second")),
        3 => spec["resources"] = json!({"limits": {"cpu": "3", "memory": "2Gi"}}),
        _ => {}
    }
    spec
}

fn workload(rng: &mut Rng, name: &str) -> Value {
    let (spec, replicas, size) = (random_pod(rng), rng.u32(1..=4), pick(rng, &["1Gi", "2G", "3Gi"]));
    match rng.u8(..9) {
        0 => pod(name, spec),
        1 => pod(name, with(spec, "nodeName", "elsewhere")),
        2 => {
            let volume = json!({"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec(size)}}});
            pod(name, with(spec, "volumes", json!([volume])))
        }
        3 | 4 => replicated("Deployment", name, replicas, spec),
        5 => {
            let set = with(replicated("StatefulSet", name, replicas, spec), "spec/podManagementPolicy", "Parallel");
            with(set, "spec/volumeClaimTemplates", json!([{"metadata": {"name": "data"}, "spec": claim_spec(size)}]))
        }
        6 => {
            let template = json!({"spec": with(spec, "restartPolicy", "Never")});
            object("batch/v1", "Job", name, json!({"parallelism": replicas, "completions": 3, "template": template}))
        }
        _ => {
            let vm = VmBuilder::named(name).topology(rng.u32(1..=2), rng.u32(1..=2), 1).gpus(rng.usize(..4) / 3);
            let vm = vm.memory(pick(rng, &["512Mi", "1Gi", "1500M"]));
            vm.domain(json!({"devices": {"logSerialConsole": rng.bool()}})).vm("Always")
        }
    }
}

pub fn manifests(seed: u64) -> Manifests {
    let rng = &mut Rng::with_seed(seed);
    let hard = json!({
        "requests.cpu": rng.u32(3..9),
        "memory": format!("{}Gi", rng.u32(4..12)),
        "limits.cpu": rng.u32(8..30),
        "limits.memory": "40Gi",
        "pods": rng.u32(5..14),
        "cpu/vmi": rng.u32(2..7),
        "memory/vmi": "4Gi",
        "requests.nvidia.com/gpu": 1,
        "requests.storage": format!("{}Gi", rng.u32(4..12)),
    });
    let order = pick(rng, &["BestEffort", "BestEffort", "Strict"]);
    let mut rules = vec![with(quota(hard), "metadata/annotations/tollgate.dev~1order", order)];
    let range = match seed % 4 {
        0 => json!({"type": "Container", "default": {"cpu": "750m"}, "defaultRequest": {"memory": "200Mi"}}),
        1 => {
            json!({"type": "Container", "max": {"cpu": "2"}, "min": {"memory": "30Mi"}, "maxLimitRequestRatio": {"cpu": "10"}})
        }
        2 => json!({"type": "Pod", "min": {"cpu": "200m"}}),
        _ => json!({"type": "PersistentVolumeClaim", "max": {"storage": "2Gi"}}),
    };
    rules.push(object("v1", "LimitRange", "range", json!({"limits": [range]})));
    if seed.is_multiple_of(3) {
        rules.push(object(
            "v1",
            "ResourceQuota",
            "native",
            json!({"hard": {"requests.memory": "9Gi", "count/pods": 9}}),
        ));
    }
    let mut workloads: Vec<_> =
        (0..2).map(|serial| claim(&format!("disk{serial}"), pick(rng, &["1Gi", "1500M", "4Gi"]))).collect();
    workloads.extend((0..8).map(|serial| workload(rng, &format!("load{serial}"))));
    Manifests { rules, workloads }
}
