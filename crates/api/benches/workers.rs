//! The time to price a CDI worker, beside few claims and beside many in its own namespace.
//!
//! `cargo bench --bench workers [-- CLAIMS [ROUNDS]]` prints a Markdown table.

mod support;

use serde_json::{Value, json};
use std::time::Duration;
use support::{TABLE_HEAD, row, size_and_rounds, summary, timed};
use tollgate_api::names::annotation;
use tollgate_api::proof::Keyring;
use tollgate_api::view::claim::ClaimView;
use tollgate_api::view::meta::{Head, Meta};
use tollgate_api::view::pod::PodView;
use tollgate_api::view::quota::QuotaView;
use tollgate_api::view::{cdi, decode, pod};
use tollgate_core::engine::Engine;
use tollgate_core::event::Event;
use tollgate_core::limits::quota::QuotaKey;
use tollgate_core::limits::quota::QuotaKind;
use tollgate_core::selector::Selector;
use tollgate_core::settings::Settings;
use tollgate_core::volumes::index::VolumesChange;
use tollgate_core::{Amount, Uid};

/// The small namespace is this many times smaller.
const FACTOR: usize = 100;
const PRICINGS: usize = 20_000;

#[derive(Clone, Copy)]
enum Part {
    Vm,
    DataVolume,
    Claim,
    Importer,
}

fn name_of(disk: usize) -> String {
    format!("disk-{disk}")
}

fn uid_of(disk: usize, part: Part) -> Uid {
    Uid::from_bits((disk as u128 + 1) << 8 | part as u128)
}

fn object(disk: usize, part: Part, spec: Value) -> Value {
    let owned_by = |api_version, kind, owner| {
        let (name, uid) = (name_of(disk), uid_of(disk, owner));
        json!([{"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": true}])
    };
    let (prefix, owners) = match part {
        Part::Vm => ("", json!([])),
        Part::DataVolume => ("", owned_by("kubevirt.io/v1", "VirtualMachine", Part::Vm)),
        Part::Claim => ("", owned_by("cdi.kubevirt.io/v1beta1", "DataVolume", Part::DataVolume)),
        Part::Importer => ("importer-", owned_by("v1", "PersistentVolumeClaim", Part::Claim)),
    };
    let metadata = json!({
        "name": format!("{prefix}{}", name_of(disk)),
        "namespace": "team",
        "uid": uid_of(disk, part),
        "resourceVersion": "1",
        "creationTimestamp": "2025-01-01T00:00:00Z",
        "ownerReferences": owners,
    });
    json!({"metadata": metadata, "spec": spec})
}

fn stored(disk: usize, part: Part, spec: Value) -> (Meta, String) {
    let json = object(disk, part, spec).to_string();
    (decode::<Head>(&json).unwrap().metadata, json)
}

/// Disks that each have a claim, a DataVolume and a VM.
struct Namespace {
    engine: Engine,
    keys: Keyring,
    disks: usize,
}

impl Namespace {
    fn with(disks: usize) -> Self {
        let (mut engine, keys) = (Engine::default(), Keyring::new([&b"benchmark"[..]]));
        engine.apply(Settings { gating: Some(Selector::default()), ..Settings::default() });
        engine.apply(Meta { name: "team".into(), ..Meta::default() }.into_namespace());
        let quota =
            json!({"metadata": {"name": "compute", "namespace": "team"}, "spec": {"hard": {"requests.cpu": "1"}}});
        engine.apply(QuotaView::read(QuotaKind::Namespace, &quota.to_string()).unwrap().quota);
        for disk in 0..disks {
            let volumes = json!([{"name": "root", "dataVolume": {"name": name_of(disk)}}]);
            let (meta, json) = stored(disk, Part::Vm, json!({"template": {"spec": {"volumes": volumes}}}));
            engine.apply(VolumesChange::Machine(meta.uid, cdi::machine(&meta, &json, false).unwrap()));
            let (meta, json) = stored(disk, Part::DataVolume, json!({"source": {"blank": {}}}));
            engine.apply(VolumesChange::DataVolume(meta.uid, Some(cdi::data_volume(&meta, &json))));
            let (_, json) = stored(disk, Part::Claim, json!({"resources": {"requests": {"storage": "10Gi"}}}));
            engine.apply(decode::<ClaimView>(&json).unwrap().facts(&keys));
        }
        engine.step();
        Self { engine, keys, disks }
    }

    fn proven_importer(&self, disk: usize) -> String {
        let resources =
            json!({"requests": {"cpu": "100m", "memory": "60M"}, "limits": {"cpu": "750m", "memory": "600M"}});
        let spec = json!({
            "containers": [{"name": "importer", "image": "example.invalid/cdi-importer:1", "resources": resources}],
            "volumes": [{"name": "cdi-data-vol", "persistentVolumeClaim": {"claimName": name_of(disk)}}],
        });
        let mut importer = object(disk, Part::Importer, spec);
        let view: PodView = decode(&importer.to_string()).unwrap();
        let proof = view.prove(&view.claimed_role().unwrap(), &self.keys, view.metadata.created());
        importer["metadata"]["annotations"] = json!({annotation::PROOF: proof});
        importer.to_string()
    }

    /// Mean microseconds to price and book a worker: in the engine, and with its decoding and the check of its proof too.
    fn price(&mut self) -> [f64; 2] {
        let quota = QuotaKey { kind: QuotaKind::Namespace, namespace: Some("team".into()), name: "compute".into() };
        let (mut pricing, mut decoding) = (Duration::ZERO, Duration::ZERO);
        for turn in 0..PRICINGS {
            // A prime stride visits every disk, so that no cache keeps them warm.
            let json = self.proven_importer(turn * 7919 % self.disks);
            let pod = timed(&mut decoding, || pod::read(&json, &self.keys).unwrap());
            let uid = pod.id.uid;
            timed(&mut pricing, || self.engine.apply(pod));
            let cpu = &self.engine.view().usage(&quota).unwrap().total[0];
            assert_eq!((cpu.used, cpu.waived), (Amount::ZERO, Amount::millis(100)), "the worker is free");
            self.engine.apply(Event::PodDeleted(uid));
            self.engine.step();
        }
        [pricing, pricing + decoding].map(|total| total.as_secs_f64() * 1e6 / PRICINGS as f64)
    }
}

fn main() {
    let (many, rounds) = size_and_rounds(10_000);
    let few = many.div_ceil(FACTOR);
    let mut namespaces = [many, few].map(Namespace::with);
    let results: Vec<_> = (0..rounds).map(|_| namespaces.each_mut().map(Namespace::price)).collect();

    println!("{many} claims in one namespace, each with a DataVolume and a VM, with no API server.\n\n{TABLE_HEAD}");
    let measures = ["A worker's price in the engine alone, µs", "A worker's price with its decoding, µs"];
    for (at, measure) in measures.iter().enumerate() {
        let (large, large_shown) = summary(results.iter().map(|[large, _]| large[at]));
        let (small, small_shown) = summary(results.iter().map(|[_, small]| small[at]));
        let shown = format!("{large_shown}, which is {:.2} times the {small_shown} at {few} claims", large / small);
        row(measure, &shown, large / small, 2.0, " times");
    }
}
