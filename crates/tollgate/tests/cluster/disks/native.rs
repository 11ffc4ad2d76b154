//! Differential tests: an ordinary claim costs exactly what native quota charges.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures::future::try_join_all;
use serde_json::{Value, json};
use tollgate_testkit::{Identity, Kind, Namespace, Sandbox, claim_of, eventually, map};

use super::CLASS;
use super::tenant::{CLAIMS, STORAGE, Tenant, answer, create_claim, exceeded, probe, wait_in_ledger};

const SEEDS: u64 = 3;
const CLASSES: [&str; 3] = ["gold", "a.b-c", CLASS];
const SIZES: [&str; 9] = ["1", "100m", "1500m", "1Ki", "1.5Gi", "1G", "12e6", "0.1Mi", "7Ti"];
const TIERS: [&str; 2] = ["fast", "slow"];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn by_class(class: &str, name: &str) -> String {
    format!("{class}.storageclass.storage.k8s.io/{name}")
}

fn specs() -> Vec<Value> {
    let mut names = Vec::from([STORAGE, CLAIMS, "count/persistentvolumeclaims"].map(String::from));
    names.extend(CLASSES.iter().flat_map(|class| [STORAGE, CLAIMS].map(|name| by_class(class, name))));
    let mut specs = vec![json!({"hard": names.into_iter().map(|name| (name, "900Ti")).collect::<Value>()})];
    let one = &TIERS[..1];
    for (operator, values) in [("In", one), ("NotIn", one), ("Exists", &[]), ("DoesNotExist", &[])] {
        let expression = json!({"scopeName": "VolumeAttributesClass", "operator": operator, "values": values});
        specs.push(
            json!({"hard": {STORAGE: "900Ti", CLAIMS: "1k"}, "scopeSelector": {"matchExpressions": [expression]}}),
        );
    }
    specs
}

fn random_claim(rng: &mut Rng, name: &str) -> Value {
    let mut claim = claim_of(name, pick(rng, &SIZES), pick(rng, &CLASSES));
    match rng.u32(..6) {
        0 => claim["spec"]["storageClassName"] = Value::Null,
        1 => claim["spec"]["storageClassName"] = "".into(),
        _ => {}
    }
    if rng.u32(..4) == 0 {
        claim["metadata"]["annotations"] =
            json!({"volume.beta.kubernetes.io/storage-class": pick(rng, &["gold", "other", ""])});
    }
    if rng.bool() {
        claim["spec"]["volumeAttributesClassName"] = pick(rng, &TIERS).into();
    }
    if rng.u32(..4) == 0 {
        claim["spec"]["resources"]["limits"] = json!({"storage": "8Ti"});
    }
    claim["metadata"]["finalizers"] = json!(["sandbox.tollgate.dev/keep"]);
    claim
}

pub async fn random_claims_cost_what_native_quota_charges(sandbox: &Sandbox) -> Result<()> {
    try_join_all((0..SEEDS).map(async |seed| compare_usage(sandbox, seed).await.context(format!("seed {seed}"))))
        .await
        .map(drop)
}

async fn compare_usage(sandbox: &Sandbox, seed: u64) -> Result<()> {
    let (team, rng) = (sandbox.gated_namespace("usage").await?, &mut Rng::with_seed(seed));
    let mut ours = Vec::new();
    for (index, spec) in specs().into_iter().enumerate() {
        ours.push(team.quota_with(&format!("quota-{index}"), spec).await?);
    }
    wait_in_ledger(&team).await?;
    let claims = team.objects(Identity::Admin, Kind::CLAIM);
    for index in 0..40 {
        let name = format!("claim-{index}");
        create_claim(&team, Identity::Tenant, random_claim(rng, &name)).await?;
        let status = match rng.u32(..8) {
            0 | 1 => json!({"allocatedResources": {"storage": pick(rng, &SIZES)}}),
            2 => json!({"currentVolumeAttributesClassName": pick(rng, &TIERS)}),
            3 => {
                json!({"modifyVolumeStatus": {"status": "Pending", "targetVolumeAttributesClassName": pick(rng, &TIERS)}})
            }
            4 => {
                claims.delete(&name).await?;
                continue;
            }
            _ => continue,
        };
        answer(|| claims.patch_status(&name, status.clone())).await??;
    }
    for (quota, spec) in ours.iter().zip(specs()) {
        let native = team.native_quota(quota.name(), spec.clone()).await?;
        eventually(&format!("the same usage under {spec}"), || async {
            let (used, expected) = (quota.used().await?, native.used().await?);
            ensure!(expected[CLAIMS] > 0, "no claim is in this scope");
            ensure!(used == expected, "ours {used:?}, native {expected:?}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}

pub async fn random_requests_get_native_quotas_answers(sandbox: &Sandbox) -> Result<()> {
    try_join_all((0..SEEDS).map(async |seed| compare_answers(sandbox, seed).await.context(format!("seed {seed}"))))
        .await
        .map(drop)
}

async fn compare_answers(sandbox: &Sandbox, seed: u64) -> Result<()> {
    let (gold_claims, elastic_storage) = (by_class("gold", CLAIMS), by_class(CLASS, STORAGE));
    let hard = [(STORAGE, "30Gi"), (CLAIMS, "9"), (&gold_claims, "2"), (&elastic_storage, "18Gi")];
    let (ours, theirs) = (Tenant::with(sandbox, &hard).await?, sandbox.namespace("native", &[]).await?);
    theirs.native_quota("quota", json!({"hard": map(&hard)})).await?;
    eventually("native quota to be in force", || probe(&theirs)).await?;

    let (rng, mut bound, mut refused) = (&mut Rng::with_seed(seed), Vec::<(String, u32)>::new(), 0);
    for step in 0..40 {
        let grown = (!bound.is_empty() && rng.bool()).then(|| rng.usize(..bound.len()));
        let (name, from) = grown.map_or((format!("claim-{step}"), 0), |index| bound[index].clone());
        let (size, class) = (from + rng.u32(1..5), pick(rng, &[CLASS, CLASS, "gold", ""]));
        let ask = async |namespace: &Namespace| {
            let size = format!("{size}Gi");
            let outcome = match grown {
                Some(_) => answer(|| namespace.expand(&name, &size)).await?,
                None => create_claim(namespace, Identity::Tenant, claim_of(&name, &size, class)).await,
            };
            if outcome.is_ok() { Ok(true) } else { exceeded(outcome).map(|_| false) }
        };
        let (accepted, mut expected) = tokio::try_join!(ask(&ours), ask(&theirs))?;
        if accepted && !expected {
            // Native quota charges a write twice if that meets a conflict, until its controller has counted again. That
            // is minutes away, unless a limit changes.
            let other_limit = json!({"spec": {"hard": {"pods": step + 1}}});
            theirs.objects(Identity::Admin, Kind::RESOURCE_QUOTA).patch("quota", other_limit).await?;
            let relents = async || ask(&theirs).await?.then_some(()).context("it refuses");
            expected = eventually("native quota to accept it too", relents).await.is_ok();
        }
        ensure!(
            accepted == expected,
            "step {step}, {name} from {from}Gi to {size}Gi: ours {accepted}, native {expected}"
        );
        match grown {
            _ if !accepted => refused += 1,
            Some(index) => bound[index].1 = size,
            None if class == CLASS => {
                tokio::try_join!(ours.provision(&name), theirs.provision(&name))?;
                bound.push((name, size));
            }
            None => {}
        }
    }
    ensure!((5..35).contains(&refused), "{refused} of 40 were refused, which shows little");
    Ok(())
}
