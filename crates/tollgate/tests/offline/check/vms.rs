//! VMs, their instance types and their disks.

use super::*;

fn vm(name: &str, domain: Value) -> Value {
    let spec = json!({"runStrategy": "Always", "template": {"spec": {"domain": domain}}});
    object("kubevirt.io/v1", "VirtualMachine", name, spec)
}

fn small(name: &str) -> Value {
    vm(name, json!({"cpu": {"cores": 2}, "memory": {"guest": "4Gi"}}))
}

fn sizing(kind: &str, spec: Value) -> Value {
    object("instancetype.kubevirt.io/v1beta1", kind, "size", spec)
}

fn class(name: &str, provisioner: &str, default: bool) -> Value {
    let class = with(object("storage.k8s.io/v1", "StorageClass", name, Value::Null), "provisioner", provisioner);
    with(class, "metadata/annotations/storageclass.kubernetes.io~1is-default-class", default.to_string())
}

fn with_disk(vm: Value, spec: Value) -> Value {
    with(vm, "spec/dataVolumeTemplates", json!([{"metadata": {"name": "root"}, "spec": spec}]))
}

#[test]
fn the_mode_comes_from_the_flag_and_then_the_aaq() {
    let configuration = json!({"configuration": {"vmiCalculatorConfiguration": {"configName": "VirtualResources"}}});
    let aaq = object("aaq.kubevirt.io/v1alpha1", "AAQ", "aaq", configuration);
    let objects = [quota(json!({"cpu": 9, "memory": "9Gi", "cpu/vmi": 9})), small("a"), aaq];
    let used = |args: &[&str], objects| report(args, objects).used("quota").clone();
    assert_eq!(used(&[], &objects[..2]), json!({"cpu": "0", "memory": "0", "cpu/vmi": "2"}));
    assert_eq!(used(&[], &objects), json!({"cpu": "2", "memory": "4Gi", "cpu/vmi": "0"}));
    let effective = used(&["--mode", "GuestEffectiveResources"], &objects);
    assert_eq!(effective, json!({"cpu": "200m", "memory": "4Gi", "cpu/vmi": "0"}));
    // The console's container comes on top.
    assert_eq!(used(&["--mode", "vmipodusage"], &objects)["cpu"], "205m");
}

#[test]
fn a_stopped_vm_pays_for_its_disks_alone() {
    for (field, value, instances) in [
        ("runStrategy", json!("Halted"), "0"),
        ("runStrategy", json!("Manual"), "0"),
        ("runStrategy", json!("Once"), "1"),
        ("running", json!(false), "0"),
        ("running", json!(true), "1"),
    ] {
        let vm = with(with(small("a"), "spec/runStrategy", Value::Null), &format!("spec/{field}"), value);
        let objects = [
            quota(json!({"instances/vmi": 9, "requests.storage": "9Gi"})),
            with_disk(vm, json!({"pvc": claim_spec("3Gi")})),
        ];
        assert_eq!(
            report(&[], &objects).used("quota"),
            &json!({"instances/vmi": instances, "requests.storage": "3Gi"})
        );
    }
}

#[test]
fn an_instance_type_sizes_a_vm() {
    let size =
        |cpus: u32| json!({"cpu": {"guest": cpus}, "memory": {"guest": "1Gi"}, "gpus": [{"deviceName": "a.com/gpu"}]});
    let typed = |vm, matcher| with(vm, "spec/instancetype", matcher);
    let objects = [
        quota(json!({"cpu/vmi": 99, "requests.a.com/gpu": 2})),
        typed(vm("wide", json!({})), json!({"name": "size"})),
        typed(vm("own", json!({})), json!({"name": "size", "kind": "VirtualMachineInstancetype"})),
        typed(vm("third", json!({})), json!({"name": "size"})),
        typed(small("both"), json!({"name": "size"})),
        typed(vm("unknown", json!({})), json!({"name": "other"})),
        typed(vm("inferred", json!({})), json!({"inferFromVolume": "root"})),
        sizing("VirtualMachineClusterInstancetype", size(1)),
        sizing("VirtualMachineInstancetype", size(10)),
    ];
    let report = report(&[], &objects);
    assert_eq!(report.used("quota")["cpu/vmi"], "11");
    assert_eq!(report.stops("waiting"), ["third: 1 Pod Waits QuotaExceeded", "both: 1 Pod Refused Invalid"]);
    assert_eq!(report.list("unpriced").iter().map(|it| &it["name"]).collect::<Vec<_>>(), ["unknown", "inferred"]);
}

#[test]
fn a_preference_picks_the_class_and_may_add_a_state_claim() {
    let preferred =
        json!({"volumes": {"preferredStorageClassName": "fast"}, "devices": {"preferredTPM": {"persistent": true}}});
    let objects = [
        quota(json!({"persistentvolumeclaims": 9, "fast.storageclass.storage.k8s.io/requests.storage": "9Gi"})),
        sizing("VirtualMachineClusterPreference", preferred),
        with_disk(with(small("a"), "spec/preference/name", "size"), json!({"storage": claim_spec("3Gi")})),
    ];
    let used = json!({"persistentvolumeclaims": "2", "fast.storageclass.storage.k8s.io/requests.storage": "3Gi"});
    assert_eq!(report(&[], &objects).used("quota"), &used);
}

#[test]
fn disks_are_rendered() {
    let sized = json!({"resources": {"requests": {"storage": "1Gi"}}});
    let disk = |spec| object("cdi.kubevirt.io/v1beta1", "DataVolume", "disk", spec);
    let labelled = with(claim("disk", "1Gi"), "metadata/labels/cdi.kubevirt.io~1applyStorageProfile", "true");
    let context = [
        quota(json!({"requests.storage": "9Gi"})),
        class("files", "nfs.csi.k8s.io", true),
        class("blocks", "rbd.csi.ceph.com", false),
        object("cdi.kubevirt.io/v1beta1", "CDIConfig", "config", json!({})),
        with(claim("golden", "2Gi"), "metadata/namespace", "images"),
    ];
    let clone = |name| disk(json!({"source": {"pvc": {"namespace": "images", "name": name}}, "storage": {}}));
    for (disk, size, unpriced) in [
        (disk(json!({"storage": sized})), "1138166334", 0),
        (disk(json!({"storage": with(sized.clone(), "storageClassName", "blocks")})), "1Gi", 0),
        (disk(json!({"storage": with(sized.clone(), "storageClassName", "unknown")})), "1138166334", 0),
        (disk(json!({"pvc": claim_spec("1Gi")})), "1Gi", 0),
        (labelled, "1138166334", 0),
        (clone("golden"), "2Gi", 0),
        (clone("absent"), "0", 1),
    ] {
        let report = report(&[], &[std::slice::from_ref(&disk), &context].concat());
        assert_eq!(
            (&report.used("quota")["requests.storage"], report.list("unpriced").len()),
            (&json!(size), unpriced),
            "{disk}"
        );
    }
}

#[test]
fn a_stored_claim_says_more_than_the_template_before_it() {
    let gold = "gold.storageclass.storage.k8s.io/requests.storage";
    let vm = with_disk(small("a"), json!({"storage": claim_spec("3Gi")}));
    let report =
        report(&[], &[vm, with(claim("root", "4Gi"), "spec/storageClassName", "gold"), quota(json!({gold: "9Gi"}))]);
    assert_eq!((&report.used("quota")[gold], &report.0["fits"]), (&json!("4Gi"), &json!(true)));
}
