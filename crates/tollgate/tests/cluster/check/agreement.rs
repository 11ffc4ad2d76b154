//! `check` foretells what the controller does on a real API server.

use super::random::{Manifests, manifests};
use super::*;
use crate::fixtures::Cluster;
use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use kube::api::ListParams;
use std::collections::BTreeSet;
use tollgate_testkit::{
    Identity, Kind, KubeVirt, Named, Namespace, Objects, Sandbox, VmBuilder, amounts, eventually, is_gated,
    launcher_for, refusal,
};

const MODES: [&str; 4] = ["DedicatedVirtualResources", "VirtualResources", "VmiPodUsage", "GuestEffectiveResources"];

/// Off the runtime's thread, which the other scenarios and the actors need.
pub async fn ask(args: &[&str], objects: &[Value]) -> Result<Report> {
    let (args, objects): (Vec<String>, _) = (args.iter().map(ToString::to_string).collect(), objects.to_vec());
    Ok(tokio::task::spawn_blocking(move || report(&args.iter().map(String::as_str).collect::<Vec<_>>(), &objects))
        .await?)
}

pub fn objects_like(namespace: &Namespace, object: &Value) -> Objects {
    let kind = match object["kind"].as_str().unwrap_or_default() {
        "Pod" => Kind::POD,
        "PersistentVolumeClaim" => Kind::CLAIM,
        "Service" => Kind::new("v1", "Service", "services"),
        "ResourceQuota" => Kind::RESOURCE_QUOTA,
        "ApplicationAwareResourceQuota" => Kind::ARQ,
        "LimitRange" => Kind::new("v1", "LimitRange", "limitranges"),
        "Deployment" => Kind::new("apps/v1", "Deployment", "deployments"),
        "StatefulSet" => Kind::new("apps/v1", "StatefulSet", "statefulsets"),
        "Job" => Kind::new("batch/v1", "Job", "jobs"),
        other => panic!("no such kind: {other}"),
    };
    namespace.objects(Identity::Admin, kind)
}

fn total(report: &Report, key: &str, figure: impl Fn(&Value) -> &Value) -> usize {
    report.list(key).iter().filter_map(|entry| figure(entry).as_u64()).sum::<u64>() as usize
}

/// The pods that run, the pods that wait, and the claims.
fn foretold(report: &Report) -> [usize; 3] {
    let waiting =
        total(report, "waiting", |stop| if stop["outcome"] == "Waits" { &stop["count"] } else { &Value::Null });
    let [pods, claims] =
        ["pods", "claims"].map(|part| total(report, "workloads", |workload| &workload[part]["admitted"]));
    [pods, waiting, claims]
}

async fn wait_until_as_foretold(namespace: &Namespace, report: &Report) -> Result<()> {
    eventually("the cluster to be as foretold", || async {
        let pods = namespace.pods(Identity::Admin).list(&ListParams::default()).await?.items;
        let (waiting, running): (Vec<_>, Vec<_>) = pods.iter().partition(|pod| is_gated(pod));
        let found = [running.len(), waiting.len(), namespace.objects(Identity::Admin, Kind::CLAIM).list().await?.len()];
        ensure!(found == foretold(report), "found {found:?}, but {:?} was foretold by {}", foretold(report), report.0);
        for pod in waiting {
            // Or the leader has not yet decided.
            ensure!(
                namespace.events(pod).await?.iter().any(|event| event.type_.as_deref() == Some("Warning")),
                "no reason yet"
            );
        }
        Ok(())
    })
    .await
}

/// Returns the reasons that came up.
async fn agree(sandbox: &Sandbox, kubevirt: &KubeVirt, mode: &str, seed: u64) -> Result<Vec<String>> {
    let (Manifests { rules, workloads }, namespace) = (manifests(seed), sandbox.gated_namespace("random").await?);
    let (args, mut applied) = (["-n", namespace.name(), "--mode", mode], rules.clone());
    let quotas = || rules.iter().filter(|rule| rule["kind"] != "LimitRange");
    let used = async |quota: &Value| {
        let stored =
            objects_like(&namespace, quota).get(quota["metadata"]["name"].as_str().unwrap_or_default()).await?;
        amounts(&stored["status"]["used"])
    };
    let (ranges, others): (Vec<_>, Vec<_>) = rules.iter().rev().partition(|rule| rule["kind"] == "LimitRange");
    for rule in others {
        objects_like(&namespace, rule).create(rule.clone()).await?;
    }
    for quota in quotas() {
        let limits = quota["spec"]["hard"].as_object().map_or(0, |hard| hard.len());
        eventually("a quota's status", || async {
            (used(quota).await?.len() == limits).then_some(()).context("none yet")
        })
        .await?;
    }
    wait_for_storage_limit(&namespace).await?;
    // Only now, since one may refuse that probe for its size.
    for range in ranges {
        objects_like(&namespace, range).create(range.clone()).await?;
    }

    let mut reasons = Vec::new();
    for mut workload in workloads {
        let name = workload["metadata"]["name"].clone();
        let with_it = async |workload: &Value| ask(&args, &[&applied, std::slice::from_ref(workload)].concat()).await;
        let mut report = with_it(&workload).await?;
        let stops: Vec<Value> = report.list("waiting").iter().filter(|stop| stop["name"] == name).cloned().collect();
        let described = stops.iter().map(|stop| format!("{} {} {}", stop["part"], stop["outcome"], stop["code"]));
        reasons.extend(described.map(|reason| reason.replace('"', "")));

        // Tollgate keeps room for a pod that the API server then refuses, for as long as a create can take.
        // So those pods are only tried as a dry run.
        let late = stops.iter().find(|stop| is_refused_by_the_api_server(stop));
        let wanted = report.list("workloads").last().and_then(|last| last["pods"]["wanted"].as_u64()).unwrap_or(0);
        let rest = late.map(|stop| wanted - stop["count"].as_u64().unwrap_or(0));
        if rest != Some(0) {
            if let Some(rest) = rest {
                let field = if workload["kind"] == "Job" { "spec/parallelism" } else { "spec/replicas" };
                workload = with(workload, field, rest);
                report = with_it(&workload).await?;
            }
            let created = create(kubevirt, &namespace, &workload).await;
            let itself = match workload["kind"].as_str() {
                Some("PersistentVolumeClaim") => "Claim",
                Some("Pod") => "Pod",
                _ => "Object",
            };
            let refused = stops.iter().any(|stop| stop["outcome"] == "Refused" && stop["part"] == itself);
            ensure!(created.is_err() == refused, "{workload} gave {created:?}, against {stops:?}");
            wait_until_as_foretold(&namespace, &report).await.with_context(|| format!("after {workload}"))?;
            applied.push(workload.clone());
        }
        if let Some(stop) = late {
            let creator = if workload["kind"] == "VirtualMachine" { Identity::KubeVirt } else { Identity::Admin };
            let tried = namespace.objects(creator, Kind::POD).dry_run(one_more_pod(&workload)?).await;
            let why = refusal(tried).with_context(|| format!("{workload} was to be refused: {stop}"))?.message;
            let words = match stop["code"].as_str() {
                Some("LimitRange") => " per ",
                _ if stop["reason"].to_string().contains("quota: native") => "quota: native",
                _ if stop["reason"].to_string().contains("must specify") => "quota: quota: must specify",
                _ => "is invalid",
            };
            ensure!(why.contains(words), "{workload} was refused with {why:?}, against {stop}");
        }
    }

    let report = ask(&args, &applied).await?;
    let kubeconfig = sandbox.kubeconfig(Identity::Admin);
    let again =
        ask(&["-n", namespace.name(), "--live", "--kubeconfig", &kubeconfig.to_string_lossy()], &applied).await?;
    for quota in quotas() {
        let name = quota["metadata"]["name"].as_str().unwrap_or_default();
        let expected = amounts(report.used(name))?;
        eventually("the usage to be as foretold", || async {
            let found = used(quota).await?;
            ensure!(found == expected, "{name} has {found:?}, but {expected:?} was foretold");
            Ok(())
        })
        .await?;
        ensure!(again.used(name) == report.used(name), "applying it again gives {}, not {}", again.0, report.0);
    }
    Ok(reasons)
}

fn is_refused_by_the_api_server(stop: &Value) -> bool {
    let reason = stop["reason"].as_str().unwrap_or_default();
    let by_others = !reason.starts_with("claim ") && !reason.starts_with("exceeded quota: quota,");
    stop["part"] == "Pod" && stop["outcome"] == "Refused" && by_others
}

async fn create(kubevirt: &KubeVirt, namespace: &Namespace, workload: &Value) -> Result<()> {
    if workload["kind"] == "VirtualMachine" {
        let vm = VmBuilder::named(workload.object_name()).spec(workload["spec"]["template"]["spec"].clone());
        kubevirt.create(namespace, vm).await.map(drop)
    } else {
        objects_like(namespace, workload).create(workload.clone()).await.map(drop)
    }
}

fn one_more_pod(workload: &Value) -> Result<Value> {
    let template = &workload["spec"]["template"]["spec"];
    let spec = match workload["kind"].as_str() {
        Some("Pod") => workload["spec"].clone(),
        Some("VirtualMachine") => {
            launcher_for(&with(workload.clone(), "spec", template.clone()))?.json()["spec"].take()
        }
        _ => template.clone(),
    };
    Ok(pod("one-more", spec))
}

/// Whoever counts claims in this mode, a claim that no quota has room for is refused.
async fn wait_for_storage_limit(namespace: &Namespace) -> Result<()> {
    eventually("the limit on storage to be in force", || async {
        let claims = namespace.objects(Identity::Tenant, Kind::CLAIM);
        let message = tollgate_testkit::refusal(claims.dry_run(super::claim("probe", "1Pi")).await)?.message;
        message.contains("exceeded quota").then_some(()).context(message)
    })
    .await
}

async fn switch_mode(sandbox: &Sandbox, mode: &str) -> Result<()> {
    sandbox.set_vm_mode(mode).await?;
    let probe = sandbox.gated_namespace("probe").await?.quota("probe", &[("cpu/vmi", "1")]).await?;
    eventually("the mode to be in force", || async {
        let is_named = probe.status().await?.to_string().contains(&format!("in mode {mode}:"));
        (is_named || mode == MODES[0]).then_some(()).context("not yet")
    })
    .await
}

pub async fn check_and_the_controller_agree(cluster: &Cluster) -> Result<()> {
    let (sandbox, kubevirt) = (&cluster.sandbox, &cluster.kubevirt);
    let each: u64 = std::env::var("TOLLGATE_CHECK_SEEDS").map_or(Ok(3), |seeds| seeds.parse())?;
    let mut reasons = BTreeSet::new();
    for (mode, first) in MODES.into_iter().zip((0..).step_by(each as usize)) {
        switch_mode(sandbox, mode).await?;
        for (outcome, seed) in join_all((first..first + each).map(|seed| agree(sandbox, kubevirt, mode, seed)))
            .await
            .into_iter()
            .zip(first..)
        {
            reasons.extend(outcome.with_context(|| format!("seed {seed} in mode {mode}"))?);
        }
    }
    for reason in [
        "Pod Waits QuotaExceeded",
        "Pod Refused QuotaExceeded",
        "Pod Refused LimitRange",
        "Claim Refused QuotaExceeded",
    ] {
        ensure!(reasons.contains(reason), "no seed led to {reason}: {reasons:?}");
    }
    Ok(())
}
