//! A plain pod costs exactly what native quota charges.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures::future::try_join_all;
use serde_json::{Value, json};
use tollgate_testkit::{Identity, Kind, Sandbox, eventually};

use super::random_pod::{self, PRIORITY_CLASSES};

const RUNTIME_CLASS: Kind = Kind::new("node.k8s.io/v1", "RuntimeClass", "runtimeclasses");
const SEEDS: u64 = 6;
const PODS_PER_SEED: usize = 60;

const COMPUTE: [&str; 8] = [
    "pods",
    "cpu",
    "memory",
    "requests.cpu",
    "requests.memory",
    "limits.cpu",
    "limits.memory",
    "requests.nvidia.com/gpu",
];
/// Validation allows these under no scope.
const UNSCOPED: [&str; 5] = [
    "ephemeral-storage",
    "requests.ephemeral-storage",
    "limits.ephemeral-storage",
    "hugepages-2Mi",
    "requests.hugepages-2Mi",
];

fn specs() -> Vec<Value> {
    let hard = |names: &[&str]| names.iter().map(|name| (*name, "1E")).collect::<Value>();
    let mut specs = vec![
        json!({"hard": hard(&[&COMPUTE[..], &UNSCOPED].concat())}),
        json!({"hard": hard(&["pods"]), "scopes": ["BestEffort"]}),
        json!({"hard": hard(&COMPUTE), "scopes": ["NotBestEffort", "Terminating", "PriorityClass"]}),
    ];
    for scope in ["Terminating", "NotTerminating", "NotBestEffort", "CrossNamespacePodAffinity"] {
        specs.push(json!({"hard": hard(&COMPUTE), "scopes": [scope]}));
    }
    let one = &PRIORITY_CLASSES[..1];
    for (operator, values) in [("In", one), ("NotIn", one), ("Exists", &[]), ("DoesNotExist", &[])] {
        let expression = json!({"scopeName": "PriorityClass", "operator": operator, "values": values});
        specs.push(json!({"hard": hard(&COMPUTE), "scopeSelector": {"matchExpressions": [expression]}}));
    }
    specs
}

pub async fn random_pods_cost_what_native_quota_charges(sandbox: &Sandbox) -> Result<()> {
    for (class, overhead) in random_pod::runtime_classes() {
        let runtime = json!({"handler": class, "overhead": {"podFixed": overhead}});
        sandbox.objects(RUNTIME_CLASS).apply(class, runtime).await?;
    }
    let runs = (0..SEEDS).map(|seed| async move { compare(sandbox, seed).await.context(format!("seed {seed}")) });
    try_join_all(runs).await.map(drop)
}

async fn compare(sandbox: &Sandbox, seed: u64) -> Result<()> {
    let (team, specs, rng) = (sandbox.gated_namespace("prices").await?, specs(), &mut Rng::with_seed(seed));
    let mut ours = Vec::new();
    for (index, spec) in specs.iter().enumerate() {
        ours.push(team.lenient_quota(&format!("quota-{index}"), spec.clone()).await?);
    }
    for index in 0..PODS_PER_SEED {
        let name = format!("pod-{index}");
        team.create(random_pod::pod(rng, &name)).await?;
        let pod = json!(team.wait_released(&name).await?);
        if rng.bool() {
            team.objects(Identity::Node, Kind::POD).patch_status(&name, random_pod::status(rng, &pod)).await?;
        }
    }
    // These come last, since they would refuse pods that state no requests. Their first status is then final.
    for (quota, spec) in ours.iter().zip(specs) {
        let expected = team.native_quota(quota.name(), spec.clone()).await?;
        eventually(&format!("the same usage under {spec}"), || async {
            let (used, expected) = (quota.used().await?, expected.used().await?);
            ensure!(expected["pods"] > 0, "no pod is in this scope");
            ensure!(used == expected, "ours {used:?}, native {expected:?}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}
