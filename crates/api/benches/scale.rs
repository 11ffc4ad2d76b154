//! A large cluster's pods, fed to the real decoder and engine with no API server.
//!
//! `cargo bench --bench scale [-- PODS [ROUNDS]]` prints a Markdown table.

mod support;

use serde_json::json;
use std::time::Duration;
use support::{TABLE_HEAD, row, size_and_rounds, summary, timed};
use tollgate_api::proof::Keyring;
use tollgate_api::view::meta::Head;
use tollgate_api::view::quota::QuotaView;
use tollgate_api::view::{decode, pod};
use tollgate_core::action::Outcome;
use tollgate_core::admission::request::{Answer, Call, Object, Request};
use tollgate_core::engine::Engine;
use tollgate_core::event::Event;
use tollgate_core::ids::TicketKey;
use tollgate_core::limits::quota::QuotaKey;
use tollgate_core::limits::quota::QuotaKind;
use tollgate_core::schedule::journal::Journal;
use tollgate_core::selector::Selector;
use tollgate_core::settings::Settings;
use tollgate_core::{Amount, Time, Uid, Version};

const PODS_PER_NAMESPACE: usize = 15;
/// The small cluster is this many times smaller.
const FACTOR: usize = 100;
const DECISIONS: usize = 2000;

/// Writes the JSON of running pods of about 4 KB.
struct Pods {
    spec_and_status: String,
}

impl Pods {
    fn new() -> Self {
        let resources = json!({"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}});
        let env: Vec<_> = (0..26).map(|at| json!({"name": format!("SETTING_{at}"), "value": "v".repeat(90)})).collect();
        let container = json!({"name": "main", "image": "example.invalid/app:1", "env": env, "resources": resources});
        let spec = json!({"containers": [container], "nodeName": "node-1"});
        let status = json!({
            "phase": "Running",
            "qosClass": "Burstable",
            "conditions": (["Initialized", "Ready", "PodScheduled"].map(|kind| json!({"type": kind, "status": "True"}))),
            "containerStatuses": [{"name": "main", "resources": resources, "allocatedResources": resources["requests"]}],
        });
        Self { spec_and_status: format!(r#""spec":{spec},"status":{status}"#) }
    }

    fn json(&self, serial: usize, namespace: usize) -> String {
        let metadata = json!({
            // As long as a Deployment's, which is too long to be stored inline.
            "name": format!("web-frontend-7d9f8b6c5d-{serial:06}"),
            "namespace": name_of(namespace),
            "uid": Uid::from_bits(serial as u128 + 1),
            "resourceVersion": "1",
            "creationTimestamp": "2025-01-01T00:00:00Z",
            "labels": {"app": "web-frontend", "pod-template-hash": "7d9f8b6c5d"},
        });
        format!(r#"{{"metadata":{metadata},{}}}"#, self.spec_and_status)
    }
}

fn name_of(namespace: usize) -> String {
    format!("tenant-{namespace}")
}

struct Cluster {
    engine: Engine,
    pods: Pods,
    keys: Keyring,
    namespaces: usize,
    created: usize,
    sync: Duration,
}

impl Cluster {
    /// A leader that has read `count` pods, in namespaces with a quota each.
    fn sync(count: usize) -> Self {
        let (mut engine, pods, keys, mut sync) = (Engine::default(), Pods::new(), Keyring::default(), Duration::ZERO);
        let namespaces = count.div_ceil(PODS_PER_NAMESPACE);
        engine.apply(Settings { gating: Some(Selector::default()), ..Settings::default() });
        for name in (0..namespaces).map(name_of) {
            let namespace = json!({"metadata": {"name": name, "labels": {"kubernetes.io/metadata.name": name}}});
            let hard = json!({"pods": "1000", "requests.cpu": "100", "requests.memory": "1Ti"});
            let quota = json!({"metadata": {"name": "compute", "namespace": name}, "spec": {"hard": hard}});
            let (namespace, quota) = (namespace.to_string(), quota.to_string());
            timed(&mut sync, || {
                engine.apply(decode::<Head>(&namespace).unwrap().metadata.into_namespace());
                engine.apply(QuotaView::read(QuotaKind::Namespace, &quota).unwrap().quota);
            });
        }
        for serial in 0..count {
            let json = pods.json(serial, serial / PODS_PER_NAMESPACE);
            timed(&mut sync, || engine.apply(pod::read(&json, &keys).unwrap()));
        }
        timed(&mut sync, || {
            engine.lead(Some(Journal::default()), Time(0));
            engine.open();
            engine.step();
        });
        let keys_of = (0..namespaces).map(|at| QuotaKey {
            kind: QuotaKind::Namespace,
            namespace: Some(name_of(at).into()),
            name: "compute".into(),
        });
        let counted: Amount = keys_of.map(|key| engine.view().usage(&key).unwrap().total[0].used).sum();
        assert_eq!(counted, Amount::units(count as i64), "every pod is charged");
        Self { engine, pods, keys, namespaces, created: count, sync }
    }

    /// Mean microseconds to admit a pod through both webhook calls: in the engine, and with decoding too.
    fn decide(&mut self) -> [f64; 2] {
        let (mut deciding, mut decoding) = (Duration::ZERO, Duration::ZERO);
        for turn in 0..DECISIONS {
            if turn % 100 == 0 {
                let (revision, _) = self.engine.draft_journal();
                self.engine.report(Outcome::JournalStored(revision));
            }
            self.created += 1;
            // A prime stride visits every namespace, so that no cache keeps them warm.
            let json = self.pods.json(self.created, self.created * 7919 % self.namespaces);
            let ticket = TicketKey([self.created as u64, 0]);
            let calls =
                [Call::Screen { content: 0, unique: true }, Call::Create { can_wait: true, generated_name: false }];
            let [_, admitted] = calls.map(|call| {
                let mut pod = timed(&mut decoding, || pod::read(&json, &self.keys).unwrap());
                pod.id.version = Version(0);
                let uid = pod.id.uid;
                let request = Request { ticket, call, dry_run: false, object: Object::Pod(pod) };
                assert_eq!(timed(&mut deciding, || self.engine.admit(&request)).answer, Answer::Admit);
                uid
            });
            self.engine.apply(Event::PodDeleted(admitted));
        }
        [deciding, deciding + decoding].map(|total| total.as_secs_f64() * 1e6 / DECISIONS as f64)
    }
}

fn peak_mebibytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<f64>().ok()? / 1024.0)
}

fn main() {
    let (count, rounds) = size_and_rounds(150_000);
    let few = count.div_ceil(FACTOR);

    let (mut memory, mut results) = (None, Vec::new());
    for _ in 0..rounds {
        let mut large = Cluster::sync(count);
        // Later rounds reuse what the first has freed.
        memory = memory.or_else(peak_mebibytes);
        results.push((large.sync.as_secs_f64(), large.decide(), Cluster::sync(few).decide()));
    }

    println!("{count} pods in {} namespaces, with no API server.\n", count.div_ceil(PODS_PER_NAMESPACE));
    println!("{TABLE_HEAD}");
    if let Some(memory) = memory {
        row("Peak memory, MiB", &format!("{memory:.1}"), memory, 200.0, "");
    }
    let (sync, shown) = summary(results.iter().map(|(sync, ..)| *sync));
    row("Time to sync, s", &shown, sync, 10.0, "");
    for (at, measure) in ["A decision in the engine alone, µs", "A decision with its decoding, µs"].iter().enumerate()
    {
        let (large, large_shown) = summary(results.iter().map(|(_, large, _)| large[at]));
        let (small, small_shown) = summary(results.iter().map(|(.., small)| small[at]));
        let shown = format!("{large_shown}, which is {:.2} times the {small_shown} at {few} pods", large / small);
        row(measure, &shown, large / small, 2.0, " times");
    }
}
