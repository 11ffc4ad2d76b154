//! A spec is valid exactly when it is valid in a native quota.

use anyhow::{Result, ensure};
use fastrand::Rng;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tollgate_testkit::{Identity, Kind, Sandbox, refusal};

use super::{one_in, pick};

const SPECS: u64 = 800;

const NAMES: &str = "pods cpu memory ephemeral-storage storage requests.cpu requests.memory requests.storage \
    requests.ephemeral-storage limits.cpu limits.memory limits.ephemeral-storage limits.storage hugepages-2Mi \
    hugepages-x requests.hugepages-1Gi limits.hugepages-2Mi services services.nodeports services.loadbalancers secrets \
    configmaps resourcequotas replicationcontrollers persistentvolumeclaims count/pods count/jobs.batch \
    count/persistentvolumeclaims nvidia.com/gpu requests.nvidia.com/gpu limits.nvidia.com/gpu kubernetes.io/thing \
    gold.storageclass.storage.k8s.io/requests.storage gold.storageclass.storage.k8s.io/persistentvolumeclaims \
    gpu.deviceclass.resource.k8s.io/devices CPU gpu requests.gpu a/b/c /pods Example.com/thing -pods cpu/vm";
const AMOUNTS: [&str; 14] =
    ["0", "1", "2", "10", "1k", "4Gi", "1e3", "+3", "2000m", "-0", "1.5", "100m", "0.9999", "-1"];
const SCOPES: [&str; 8] = [
    "Terminating",
    "NotTerminating",
    "BestEffort",
    "NotBestEffort",
    "PriorityClass",
    "CrossNamespacePodAffinity",
    "VolumeAttributesClass",
    "Unheard",
];

fn expression(rng: &mut Rng) -> Value {
    let scope = if one_in(rng, 3) { "PriorityClass" } else { pick(rng, &SCOPES) };
    let operator = pick(rng, &["Exists", "Exists", "Exists", "DoesNotExist", "In", "NotIn", "Equals"]);
    let has_values = operator.ends_with("In") != one_in(rng, 6);
    json!({"scopeName": scope, "operator": operator, "values": if has_values { vec!["high"] } else { vec![] }})
}

fn spec(rng: &mut Rng) -> Value {
    let names: Vec<_> = NAMES.split_whitespace().collect();
    let hard: Value = (0..pick(rng, &[0, 1, 1, 1, 2])).map(|_| (pick(rng, &names), pick(rng, &AMOUNTS))).collect();
    let mut spec = json!({"hard": hard});
    if one_in(rng, 3) {
        spec["scopes"] = (0..rng.u32(..3)).map(|_| pick(rng, &SCOPES)).collect();
    }
    if one_in(rng, 3) {
        let expressions: Value = (0..rng.u32(..3)).map(|_| expression(rng)).collect();
        spec["scopeSelector"] = json!({"matchExpressions": expressions});
    }
    spec
}

pub async fn random_specs_are_valid_when_native_ones_are(sandbox: &Sandbox) -> Result<()> {
    let team = &sandbox.gated_namespace("specs").await?;
    let objection = async |kind, spec: &Value| {
        let quota = json!({"metadata": {"name": "quota"}, "spec": spec});
        let outcome = team.objects(Identity::Admin, kind).dry_run(quota).await;
        let Some(status) = outcome.is_err().then(|| refusal(outcome)).transpose()? else { return Ok(None) };
        ensure!(status.code < 500, "{spec}: {}", status.message);
        Ok(Some(status.message))
    };
    let verdicts: Vec<_> = stream::iter(0..SPECS)
        .map(async |seed| {
            let spec = spec(&mut Rng::with_seed(seed));
            anyhow::Ok((objection(Kind::ARQ, &spec).await?, objection(Kind::RESOURCE_QUOTA, &spec).await?, spec))
        })
        .buffered(4)
        .try_collect()
        .await?;

    let valid = verdicts.iter().filter(|(_, native, _)| native.is_none()).count() as u64;
    assert!((SPECS / 4..SPECS * 3 / 4).contains(&valid), "{valid} valid specs is a lopsided sample");
    let differences: Vec<_> = (verdicts.iter())
        .filter(|(ours, native, _)| ours.is_some() != native.is_some())
        .map(|(ours, native, spec)| format!("{spec}: ours {ours:?}, native {native:?}"))
        .collect();
    ensure!(differences.is_empty(), "{}", differences.join("\n"));
    Ok(())
}
