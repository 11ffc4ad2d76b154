//! The rendering webhook's work on a claim: decode it, render it from the cache and encode the patch.
//!
//! `cargo bench --bench rendering [-- VOLUMES [ROUNDS]]` prints a Markdown table.

mod support;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use std::hint::black_box;
use std::time::Duration;
use support::{TABLE_HEAD, row, size_and_rounds, summary, timed};
use tollgate_api::names::{annotation, cdi};
use tollgate_api::view::claim::ClaimView;
use tollgate_api::view::meta::Meta;
use tollgate_api::view::{decode, storage};
use tollgate_core::volumes::storage::catalog::{Catalog, CdiConfig, Class, Overhead};

const CLASSES: usize = 100;
const CLAIMS: usize = 20_000;
/// Profiles are derived, which takes longer than reading CDI's. The last is derived from the class's volumes.
const PROVISIONERS: [&str; 4] =
    ["rbd.csi.ceph.com", "pxd.portworx.com", "nfs.csi.k8s.io", "kubernetes.io/no-provisioner"];

fn class_name(serial: usize) -> String {
    format!("class-{serial}")
}

fn catalog(classes: usize, volumes: usize) -> Catalog {
    let mut catalog = Catalog::default();
    catalog.cdi = Some(CdiConfig { overhead: Some(Overhead::CDI_DEFAULT), ..CdiConfig::default() });
    for serial in 0..classes {
        let provisioner = PROVISIONERS[serial % PROVISIONERS.len()].into();
        catalog
            .classes
            .insert(class_name(serial).into(), Class { provisioner, default: serial == 0, ..Class::default() });
    }
    for serial in 0..volumes {
        let turn = serial / classes;
        let spec = json!({
            "storageClassName": class_name(serial % classes),
            "accessModes": [(["ReadWriteOnce", "ReadWriteMany", "ReadOnlyMany"][turn % 3])],
            "volumeMode": (["Filesystem", "Block"][turn % 2]),
            "capacity": {"storage": format!("{}Gi", turn + 1)},
        });
        let json = json!({"spec": spec, "status": {"phase": "Available"}}).to_string();
        catalog.set_volume(&format!("volume-{serial}").into(), Some(storage::volume(&Meta::default(), &json).unwrap()));
    }
    catalog
}

/// As `kubectl apply` sends it. Every seventh names no class, and every third asks for a file system.
fn claim(serial: usize, classes: usize) -> String {
    let spec = json!({
        "storageClassName": (!serial.is_multiple_of(7)).then(|| class_name(serial % classes)),
        "volumeMode": if serial.is_multiple_of(3) { "Filesystem" } else { cdi::FROM_PROFILE },
        "resources": {"requests": {"storage": format!("{}Gi", serial % 50 + 1)}},
    });
    let metadata =
        json!({"name": format!("disk-{serial}"), "namespace": "team", "labels": {cdi::RENDER_LABELS[0]: "true"}});
    let mut claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec});
    claim["metadata"]["annotations"] = json!({"kubectl.kubernetes.io/last-applied-configuration": claim.to_string()});
    claim.to_string()
}

fn render(catalog: &Catalog, json: &str) -> String {
    let claim: ClaimView = decode(json).unwrap();
    let draft = claim.draft();
    let mut changes = claim.changes(&catalog.render(&draft).unwrap());
    assert!(changes.len() >= 2, "access modes and a size are written");
    let mark = format!("/metadata/annotations/{}", annotation::RENDERED.replace('/', "~1"));
    changes.push((&mark, draft.request.unwrap_or_default().as_bytes().into()));
    let patch: Value = changes.iter().map(|(path, value)| json!({"op": "add", "path": path, "value": value})).collect();
    BASE64_STANDARD.encode(patch.to_string())
}

/// In microseconds.
fn percentile_99(catalog: &Catalog) -> f64 {
    let time = |serial| {
        let (json, mut spent) = (claim(serial, catalog.classes.len()), Duration::ZERO);
        black_box(timed(&mut spent, || render(catalog, &json)));
        spent
    };
    let mut times: Vec<Duration> = (0..CLAIMS).map(time).collect();
    times.select_nth_unstable(CLAIMS * 99 / 100).1.as_secs_f64() * 1e6
}

fn main() {
    let (volumes, rounds) = size_and_rounds(10_000);
    // With fewer, a class that lives on its volumes would have none.
    let volumes = volumes.max(CLASSES);
    let catalogs = [catalog(CLASSES, volumes), catalog(1, 0)];
    let results: Vec<_> = (0..rounds).map(|_| catalogs.each_ref().map(percentile_99)).collect();

    println!("The 99th percentile of {CLAIMS} claims, with no API server.\n\n{TABLE_HEAD}");
    let setups = [format!("{CLASSES} classes and {volumes} volumes"), "1 class and no volumes".into()];
    for (at, setup) in setups.iter().enumerate() {
        let (time, shown) = summary(results.iter().map(|result| result[at]));
        row(&format!("Rendering with {setup}, µs"), &shown, time, 1000.0, "");
    }
}
