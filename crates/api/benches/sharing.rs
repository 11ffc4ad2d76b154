//! What a large tree, and the choice of victims, cost the engine, with no API server.
//!
//! `cargo bench --bench sharing [-- NAMESPACES [ROUNDS]]` prints a Markdown table. There are as many reclaimable pods.

mod support;

use serde_json::{Value, json};
use std::time::Duration;
use support::{TABLE_HEAD, row, size_and_rounds, summary, timed};
use tollgate_api::view::quota::QuotaView;
use tollgate_core::action::{Action, Outcome};
use tollgate_core::admission::request::{Answer, Call, Object, Request};
use tollgate_core::engine::Engine;
use tollgate_core::event::Event;
use tollgate_core::ids::{ObjectRef, TicketKey};
use tollgate_core::limits::LimitsChange;
use tollgate_core::limits::quota::QuotaKind;
use tollgate_core::object::pod::{Gate, Pod};
use tollgate_core::schedule::journal::Journal;
use tollgate_core::selector::{Namespace, Selector};
use tollgate_core::settings::Settings;
use tollgate_core::{Amount, Now, Resource, Time, Uid, Version};

const DECISIONS: usize = 2000;
/// Below a root, four levels of so many children each make 1 + 6 + 36 + 216 + 1,296 nodes.
const CHILDREN: usize = 6;
const LEVELS: u32 = 4;
const LEAVES: usize = CHILDREN.pow(LEVELS);

fn quota(kind: QuotaKind, name: &str, spec: Value) -> LimitsChange {
    let view = QuotaView::read(kind, &json!({"metadata": {"name": name}, "spec": spec}).to_string()).unwrap();
    view.node.map_or(LimitsChange::Quota(view.quota), LimitsChange::Node)
}

fn amounts(cpus: usize) -> Value {
    json!({"requests.cpu": cpus, "requests.memory": format!("{cpus}Gi"), "pods": cpus})
}

/// The name of a namespace's node at each level below the root.
fn path(namespace: usize) -> impl Iterator<Item = String> {
    (1..=LEVELS).map(move |level| format!("n{level}-{}", namespace % CHILDREN.pow(level)))
}

/// Every level has limits, and guarantees that add up to the whole.
fn tree(cpus_of_leaf: usize) -> Vec<LimitsChange> {
    let whole = amounts(cpus_of_leaf * LEAVES);
    let mut nodes = vec![quota(QuotaKind::Shared, "n0-0", json!({"hard": whole}))];
    for (level, at) in (1..=LEVELS).flat_map(|level| (0..CHILDREN.pow(level)).map(move |at| (level, at))) {
        let (name, parent) = (format!("n{level}-{at}"), format!("n{}-{}", level - 1, at % CHILDREN.pow(level - 1)));
        let (selector, guaranteed) =
            (json!({"matchLabels": {&name: ""}}), amounts(cpus_of_leaf * CHILDREN.pow(LEVELS - level)));
        let spec = json!({"parent": parent, "namespaceSelector": selector, "hard": whole, "guaranteed": guaranteed});
        nodes.push(quota(QuotaKind::Shared, &name, spec));
    }
    nodes
}

fn pod(serial: usize, namespace: usize, cpus: usize) -> Pod {
    let (name, uid) = (format!("pod-{serial}").into(), Uid::from_bits(serial as u128 + 1));
    let id = ObjectRef { namespace: format!("tenant-{namespace}").into(), name, uid, version: Version(1) };
    let plain = [(Resource::CPU, cpus), (Resource::MEMORY, cpus << 30), (Resource::PODS, 1)];
    let plain = plain.map(|(resource, units)| (resource, Amount::units(units as i64))).into();
    Pod { id, arrival: serial as i64, plain, gate: Gate::Open, ..Pod::default() }
}

fn leader(namespaces: usize, quotas: Vec<LimitsChange>, pods: impl Iterator<Item = Pod>) -> Engine {
    let mut engine = Engine::default();
    engine.apply(Settings { gating: Some(Selector::default()), cluster_quotas: true, ..Settings::default() });
    quotas.into_iter().for_each(|quota| engine.apply(quota));
    for at in 0..namespaces {
        let labels = path(at).chain(["tenant".into()]).map(|label| (label.into(), "".into())).collect();
        engine.apply(Namespace { name: format!("tenant-{at}").into(), labels, ..Namespace::default() });
    }
    pods.for_each(|pod| engine.apply(pod));
    // Past the minimum run.
    let now = Time(3_600_000);
    engine.set_time(Now { wall: now, steady: now });
    engine.lead(Some(Journal::default()), now);
    engine.open();
    while engine.step().contains(&Action::StepAgain) {}
    engine
}

/// Mean microseconds to admit a pod through both webhook calls.
fn decide(engine: &mut Engine, namespaces: usize, round: usize) -> f64 {
    let mut time = Duration::ZERO;
    for serial in (0..DECISIONS).map(|turn| namespaces + round * DECISIONS + turn) {
        let (revision, _) = engine.draft_journal();
        engine.report(Outcome::JournalStored(revision));
        // A prime stride visits every namespace, so that no cache keeps them warm.
        let mut pod = pod(serial, serial * 7919 % namespaces, 1);
        pod.id.version = Version(0);
        for call in [Call::Screen { content: 0, unique: true }, Call::Create { can_wait: true, generated_name: false }]
        {
            let (ticket, object) = (TicketKey([serial as u64, 0]), Object::Pod(pod.clone()));
            let request = Request { ticket, call, dry_run: false, object };
            assert_eq!(timed(&mut time, || engine.admit(&request)).answer, Answer::Admit);
        }
        engine.apply(Event::PodDeleted(pod.id.uid));
    }
    time.as_secs_f64() * 1e6 / DECISIONS as f64
}

/// Milliseconds for which the engine is busy from the owner's arrival until the evictions are ordered.
fn choose_victims(count: usize) -> f64 {
    // Every other leaf has borrowed all the rest.
    let cpus_of_leaf = count.div_ceil(LEAVES);
    let borrower = |serial| {
        let mut pod = Pod { tenure: Some(Box::default()), ..pod(serial, (2 * serial + 1) % count.max(2), 1) };
        pod.scopes.reclaimable = true;
        pod
    };
    let pods = (0..cpus_of_leaf * LEAVES).map(borrower);
    let (mut engine, mut time) = (leader(count.max(2), tree(cpus_of_leaf), pods), Duration::ZERO);
    let later = Time(3_601_000);
    engine.set_time(Now { wall: later, steady: later });
    let actions = timed(&mut time, || {
        engine.apply(Pod { gate: Gate::Ours, ..pod(usize::MAX / 2, 0, cpus_of_leaf) });
        engine.step()
    });
    assert_eq!(actions.iter().filter(|action| matches!(action, Action::Evict(_))).count(), cpus_of_leaf);
    time.as_secs_f64() * 1e3
}

fn main() {
    let (count, rounds) = size_and_rounds(10_000);
    let all =
        json!({"selector": {"labels": {"matchLabels": {"tenant": ""}}}, "quota": {"hard": amounts(1000 * LEAVES)}});
    let running = || (0..count).map(|at| pod(at, at, 1));
    let mut engines = [tree(1000), vec![quota(QuotaKind::Cluster, "all", all)]].map(|it| leader(count, it, running()));
    let times = Vec::from_iter((0..rounds).map(|round| engines.each_mut().map(|it| decide(it, count, round))));
    let [(deep, shown), (flat, _)] = [0, 1].map(|at| summary(times.iter().map(|round| round[at])));
    println!("{TABLE_HEAD}");
    let shown = format!("{shown}, which is {:.2} times that under one cluster quota", deep / flat);
    row(
        &format!("A decision in a tree of 1,555 nodes over {count} namespaces, µs"),
        &shown,
        deep / flat,
        3.0,
        " times",
    );
    let (choice, shown) = summary((0..rounds).map(|_| choose_victims(count)));
    row(&format!("Choosing victims among {count} or more, ms"), &shown, choice, 50.0, "");
}
