use super::*;
use serde_json::{Value, json};

fn object(kind: &str, name: &str, owner: Option<&Value>, spec: Value) -> Value {
    let groups = [("VirtualMachine", "kubevirt.io/v1"), ("DataVolume", "cdi.kubevirt.io/v1beta1")];
    let version = groups.iter().find(|(known, _)| *known == kind).map_or("v1", |(_, version)| version);
    let uid = Uid::parse(&format!("{kind} {name}")).to_string();
    let owner = owner.map(|it| {
        json!({"apiVersion": it["apiVersion"], "kind": it["kind"], "name": it["metadata"]["name"], "uid": it["metadata"]["uid"], "controller": true})
    });
    let metadata = json!({
        "namespace": "team", "name": name, "uid": uid, "creationTimestamp": "2026-01-01T00:00:00Z", "ownerReferences": owner.as_slice(),
    });
    json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec})
}

/// An import through a prime claim, whose disk is `disk`, beside a VM on `vms_disk`.
fn import(vms_disk: &str, prime_size: &str, importer_cpu: &str) -> Vec<Finding> {
    let sized = |size: &str| json!({"resources": {"requests": {"storage": size}}});
    let volumes = json!([{"name": "root", "dataVolume": {"name": vms_disk}}]);
    let vm = object("VirtualMachine", "vm", None, json!({"template": {"spec": {"volumes": volumes}}}));
    let data_volume = object("DataVolume", "disk", None, json!({"source": {"blank": {}}}));
    let disk = object("PersistentVolumeClaim", "disk", Some(&data_volume), sized("10Gi"));
    let name = format!("prime-{}", text(&disk, "/metadata/uid"));
    let prime = object("PersistentVolumeClaim", &name, Some(&disk), sized(prime_size));
    let spec = json!({
        "containers": [{"name": "importer", "resources": {"requests": {"cpu": importer_cpu}}}],
        "volumes": [{"name": "cdi-data-vol", "persistentVolumeClaim": {"claimName": name}}],
    });
    let mut importer = object("Pod", &format!("importer-{name}"), Some(&prime), spec);
    importer["metadata"]["labels"] = json!({"app": "containerized-data-importer", "cdi.kubevirt.io": "importer"});

    let (user, cdi) = (Author::Other, Author::CdiController);
    let creates = [(user, vm), (user, data_volume), (cdi, disk), (cdi, prime), (cdi, importer)];
    let writes = (1..).zip(creates.map(|(by, object)| Write::new(by, Verb::Create, object))).collect();
    let recording = Recording { path: "import".into(), prelude: Vec::new(), writes, shapes: Vec::new() };
    replay(&recording, Mode::VirtualResources).unwrap().into_iter().map(|(_, finding)| finding).collect()
}

fn faults(findings: &[Finding]) -> Vec<&str> {
    findings
        .iter()
        .filter_map(|finding| if let Finding::Fault(fault) = finding { Some(&**fault) } else { None })
        .collect()
}

fn says(findings: &[Finding], start: &str, end: &str) -> bool {
    findings.iter().any(|(Finding::Note(said) | Finding::Fault(said))| said.starts_with(start) && said.contains(end))
}

#[test]
fn a_vms_import_passes_with_its_helpers_waived() {
    let findings = import("disk", "10Gi", "100m");
    assert_eq!(faults(&findings), [""; 0]);
    assert!(says(&findings, "Pod team/importer-", "is waived"), "{findings:?}");
    assert!(says(&findings, "namespace team", "uses persistentvolumeclaims=1 requests.storage=10Gi"), "{findings:?}");
}

#[test]
fn the_worker_of_a_disk_that_no_vm_uses_pays() {
    let findings = import("another", "10Gi", "100m");
    assert_eq!(faults(&findings), [""; 0]);
    assert!(says(&findings, "Pod team/importer-", "is charged requests.cpu=100m pods=1, since no VM"), "{findings:?}");
}

#[test]
fn a_helper_that_is_refused_or_charged_is_a_fault_and_so_is_the_doubled_usage() {
    let findings = import("disk", "20Gi", "100m");
    for part in ["is refused: exceeded quota", "is charged persistentvolumeclaims=1", "30Gi, and should use"] {
        assert!(faults(&findings).iter().any(|fault| fault.contains(part)), "{part}: {findings:?}");
    }
}

#[test]
fn a_helper_that_is_held_is_a_fault() {
    let findings = import("disk", "10Gi", "4");
    assert!(faults(&findings).iter().any(|fault| fault.contains("is held: exceeded quota")), "{findings:?}");
}
