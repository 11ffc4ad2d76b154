//! What two working calculators do to pods: the example, and one that a pod's annotations script.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::{Value, json};
use tollgate_testkit::{GATE, Identity, Kind, KubeVirt, Nodes, PodBuilder, Sandbox, VmBuilder, eventually, is_gated};

use super::example::Price;
use super::rig::*;
use crate::Plans;
use crate::support::{limited, sandbox};
use tollgate_testkit::harness::{Fixture, Plan};
use tollgate_testkit::tests;

/// Its value is the scripted calculator's price, as JSON.
const FEE: &str = "test/fee";
/// Pods with this annotation get no answer while [`Script::stalled`] is set.
const STALL: &str = "test/stall";
/// Such a pod costs one seat if another in its namespace runs, and five if not.
const SHARE: &str = "test/share";
/// Questions about such a pod are kept.
const RECORD: &str = "test/record";

#[derive(Default)]
struct Script {
    stalled: AtomicBool,
    questions: Mutex<Vec<(Value, Vec<Value>)>>,
}

impl Script {
    fn price(&self, pod: &Value, namespace: &[Value]) -> Price {
        let notes = &pod["metadata"]["annotations"];
        while notes[STALL].is_string() && self.stalled.load(Ordering::Relaxed) {
            std::thread::sleep(Duration::from_millis(20));
        }
        if notes[RECORD].is_string() {
            self.questions.lock().unwrap().push((pod.clone(), namespace.to_vec()));
        }
        let seats = |seats: u8| Ok(Some(BTreeMap::from([(SEATS.into(), json!(seats))])));
        if notes[SHARE].is_string() {
            let runs = |other: &&Value| other["spec"]["schedulingGates"].is_null();
            let shared = namespace.iter().filter(runs).any(|other| other["metadata"]["uid"] != pod["metadata"]["uid"]);
            return seats(if shared { 1 } else { 5 });
        }
        if pod["metadata"]["labels"]["kubevirt.io"] == "virt-launcher" {
            return seats(2);
        }
        notes[FEE].as_str().map(|fee| serde_json::from_str(fee).map_err(|error| error.to_string())).transpose()
    }
}

struct Cluster {
    _sidecars: (Sidecar, Sidecar),
    _replica: Replica,
    nodes: Nodes,
    script: Arc<Script>,
    sandbox: Sandbox,
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.script.stalled.store(false, Ordering::Relaxed);
    }
}

impl Fixture for Cluster {}

async fn start() -> Result<Cluster> {
    let (sandbox, script) = (sandbox().await?, Arc::new(Script::default()));
    let replica = Replica::spawn(&sandbox, None)?;
    let scripted = script.clone();
    let sidecars =
        (replica.example()?, Sidecar::start(replica.folder.path(), move |pod, others| scripted.price(pod, others))?);
    replica.process.wait_ready().await?;
    declare(&sandbox, &["seats", "scripted"]).await?;
    let (probes, _) = limited(&sandbox, "probes", &[(SEATS, "1")]).await?;
    wait_passing(&probes, licensed("large", "2"), false).await?;
    wait_passing(&probes, licensed("small", "1"), true).await?;

    let nodes = Nodes::register(&sandbox, 1).await?;
    Ok(Cluster { _sidecars: sidecars, _replica: replica, nodes, script, sandbox })
}

pub fn add(plans: &mut Plans) {
    let mut priced = Plan::new(|| Box::pin(start()));
    priced.shared(tests![
        a_price_replaces_the_plain_one_and_prices_add_up,
        a_burst_fills_the_quota_exactly,
        a_vm_pays_its_own_price_too,
        what_cannot_wait_is_priced_at_once,
        a_bad_answer_holds_that_pod_alone,
        a_slow_pod_delays_no_other_namespace,
        a_price_follows_the_other_pods,
        a_question_looks_as_it_did_from_aaq,
    ]);
    plans.short.push(priced.into());
}

async fn a_price_replaces_the_plain_one_and_prices_add_up(cluster: &Cluster) -> Result<()> {
    let (team, quota) = limited(&cluster.sandbox, "sums", &[(SEATS, "9"), (CPU, "4"), ("pods", "9")]).await?;
    run(&team, PodBuilder::named("unmatched").cpu("1")).await?;
    // Native quota's own calculator spells its amounts twice, and counts objects.
    let fee = r#"{"cpu": "2", "requests.cpu": "2", "count/pods": "1"}"#;
    let replaced = || PodBuilder::named("replaced").cpu("64").annotation(FEE, fee);
    wait_passing(&team, replaced(), true).await?;
    run(&team, replaced()).await?;
    run(&team, licensed("both", "3").annotation(FEE, &json!({SEATS: 4}).to_string())).await?;
    quota.wait_used(&[(SEATS, "7"), (CPU, "3"), ("pods", "2")]).await?;

    let message = team.wait_held(&team.create(licensed("large", "3")).await?).await?;
    ensure!(message.contains("requested: requests.example.com/seats=3"), "{message}");
    // An edit of a running pod reaches no webhook, and is priced afterwards.
    let edit = json!({"metadata": {"annotations": {FEE: null}}});
    team.objects(Identity::Tenant, Kind::POD).patch("both", edit).await?;
    team.wait_released("large").await?;
    quota.wait_used(&[(SEATS, "6")]).await
}

async fn a_burst_fills_the_quota_exactly(cluster: &Cluster) -> Result<()> {
    let team = cluster.sandbox.team("burst", 1).await?;
    let quota = team[0].quota("quota", &[(SEATS, "10")]).await?;
    quota.wait_status().await?;
    let pod = || PodBuilder::generated("burst-").annotation(SEATS_ANNOTATION, "2");
    let pods = try_join_all((0..12).map(|_| team[0].create(pod()))).await?;
    quota.wait_used(&[(SEATS, "10")]).await?;
    for pod in &pods {
        eventually("each pod to start or be told why not", || async {
            let told = team[0].events(pod).await?.iter().any(|event| event.reason.as_deref() == Some("QuotaExceeded"));
            ensure!(told || !team[0].is_gated(pod).await?, "neither");
            Ok(())
        })
        .await?;
    }
    team.settle().await?;
    let released = team.released().await?;
    ensure!(released.len() == 5, "{released:?}");
    Ok(())
}

async fn a_vm_pays_its_own_price_too(cluster: &Cluster) -> Result<()> {
    let kubevirt = KubeVirt::install(&cluster.sandbox, &cluster.nodes).await?;
    let (team, quota) = limited(&cluster.sandbox, "vms", &[(SEATS, "3"), ("cpu/vmi", "8"), ("pods", "9")]).await?;
    kubevirt.start(&team, VmBuilder::named("first").cores(2)).await?;
    quota.wait_used(&[(SEATS, "2"), ("cpu/vmi", "2"), ("pods", "0")]).await?;
    let second = kubevirt.create(&team, VmBuilder::named("second")).await?;
    ensure!(team.wait_held(&second.launcher().await?).await?.contains(SEATS));
    Ok(())
}

async fn what_cannot_wait_is_priced_at_once(cluster: &Cluster) -> Result<()> {
    let (team, quota) = limited(&cluster.sandbox, "placed", &[(SEATS, "3"), (CPU, "2")]).await?;
    let placed = |name, seats| licensed(name, seats).node_name("elsewhere");
    team.create(placed("first", "2").cpu("1")).await?;
    over_quota(team.create(placed("large", "2")).await)?;
    told_to_retry(team.create(placed("negative", "-1")).await)?;

    let resize = |pod, cpu: &str| team.resize(pod, "main", json!({"requests": {"cpu": cpu}}));
    over_quota(resize("first", "3").await)?;
    resize("first", "2").await?;
    // The quota is full, but this calculator charges no CPU at any size.
    team.create(PodBuilder::named("flat").cpu("1").annotation(FEE, "{}").node_name("elsewhere")).await?;
    resize("flat", "8").await?;
    quota.wait_used(&[(SEATS, "2"), (CPU, "2")]).await
}

async fn a_bad_answer_holds_that_pod_alone(cluster: &Cluster) -> Result<()> {
    let (team, quota) = limited(&cluster.sandbox, "bad", &[(SEATS, "9")]).await?;
    let long = json!({"cpu": "1".repeat(70_000)}).to_string();
    for (name, pod, text) in [
        ("negative", licensed("negative", "-1"), "requests.example.com/seats is negative"),
        ("garbled", licensed("garbled", "lots"), "\"lots\" is not a quantity"),
        ("huge", licensed("huge", "1e30"), "requests.example.com/seats is too large"),
        ("refused", licensed("refused", "1").container("second", json!({})), "must have exactly one container"),
        ("hidden", licensed("hidden", "1").init_container("large", json!({})), "must not have initContainers"),
        ("long", PodBuilder::named("long").annotation(FEE, &long), "message length too large"),
    ] {
        team.create(pod).await?;
        waits(&team, name, "CalculatorFailed", text).await?;
    }
    run(&team, licensed("good", "1")).await?;
    let mend = json!({"metadata": {"annotations": {SEATS_ANNOTATION: "2"}}});
    team.objects(Identity::Tenant, Kind::POD).patch("negative", mend).await?;
    team.wait_released("negative").await?;
    quota.wait_used(&[(SEATS, "3")]).await?;

    // A running pod cannot shed its price by becoming unpriceable.
    let spoil = json!({"metadata": {"annotations": {SEATS_ANNOTATION: "-5"}}});
    team.objects(Identity::Tenant, Kind::POD).patch("negative", spoil.clone()).await?;
    team.objects(Identity::Tenant, Kind::POD).patch("good", spoil).await?;
    team.wait_event("good", "is negative").await?;
    let message = team.wait_held(&team.create(licensed("large", "7")).await?).await?;
    ensure!(message.contains("used: requests.example.com/seats=3"), "{message}");
    Ok(())
}

async fn a_slow_pod_delays_no_other_namespace(cluster: &Cluster) -> Result<()> {
    let ((slow, _), (other, _)) = tokio::try_join!(
        limited(&cluster.sandbox, "slow", &[(SEATS, "9")]),
        limited(&cluster.sandbox, "other", &[(SEATS, "9")])
    )?;
    cluster.script.stalled.store(true, Ordering::Relaxed);
    let stalling = |name: &str| licensed(name, "1").annotation(STALL, "");
    ensure!(is_gated(&slow.create(stalling("stuck")).await?), "it passed with no price");
    let (placed, passed) = tokio::join!(
        slow.create(stalling("placed").node_name("elsewhere")),
        run(&other, licensed("gated", "1").gate(GATE))
    );
    told_to_retry(placed)?;
    passed?;
    waits(&slow, "stuck", "CalculatorFailed", "did not answer in time").await?;
    cluster.script.stalled.store(false, Ordering::Relaxed);
    slow.wait_released("stuck").await.map(drop)
}

async fn a_price_follows_the_other_pods(cluster: &Cluster) -> Result<()> {
    let (team, quota) = limited(&cluster.sandbox, "shared", &[(SEATS, "4")]).await?;
    run(&team, licensed("host", "4")).await?;
    let guest = team.create(PodBuilder::named("guest").annotation(SHARE, "")).await?;
    ensure!(team.wait_held(&guest).await?.contains("requested: requests.example.com/seats=1"));
    // At the price that it was told, it would now fit.
    team.delete_pod("host").await?;
    waits(&team, "guest", "QuotaExceeded", "requested: requests.example.com/seats=5").await?;

    // Nothing happens to the pod itself, and yet it is asked about again.
    run(&team, licensed("next", "1")).await?;
    team.wait_released(&guest).await?;
    quota.wait_used(&[(SEATS, "2")]).await?;
    team.delete_pod("next").await?;
    quota.wait_used(&[(SEATS, "5")]).await
}

async fn a_question_looks_as_it_did_from_aaq(cluster: &Cluster) -> Result<()> {
    let (team, _) = limited(&cluster.sandbox, "questions", &[(SEATS, "1")]).await?;
    run(&team, licensed("neighbour", "1")).await?;
    let pod = PodBuilder::generated("asked-").annotation(SEATS_ANNOTATION, "1").annotation(RECORD, "").cpu("1");
    let pod = team.create(pod).await?;
    team.wait_held(&pod).await?;

    let questions = cluster.script.questions.lock().unwrap().clone();
    let (stored, namespace) = questions.last().context("no question")?;
    ensure!(stored["metadata"]["uid"] == json!(pod.metadata.uid), "{stored}");
    let mut names: Vec<_> = namespace.iter().map(|pod| pod["metadata"]["name"].as_str()).collect();
    names.sort_unstable();
    ensure!(names == [pod.metadata.name.as_deref(), Some("neighbour")], "{names:?}");
    ensure!(questions.len() > 1, "it was not asked about before it was stored");
    for (asked, namespace) in &questions {
        let asked: k8s_openapi::api::core::v1::Pod = serde_json::from_value(asked.clone())?;
        let (meta, spec) = (&asked.metadata, asked.spec.as_ref().context("no spec")?);
        ensure!(spec.scheduling_gates.is_none() && spec.containers[0].resources.is_some(), "{spec:?}");
        ensure!(meta.name.is_some() && meta.uid.is_some() && meta.creation_timestamp.is_some(), "{meta:?}");
        ensure!(meta.namespace.as_deref() == Some(team.name()), "{meta:?}");
        ensure!(namespace.iter().any(|other| other["metadata"]["uid"] == json!(meta.uid)), "it is not in the list");
    }
    Ok(())
}
