//! `tollgate convert`, from files.

use crate::common::check::*;
use crate::common::program::ROOT;
use serde_json::{Value, json};

/// The manifests, and what is said of them. `check` must take them as they are.
fn convert(args: &[&str], objects: &[Value]) -> (Vec<Value>, String) {
    let input: String = objects.iter().map(|object| format!("{object}\n")).collect();
    let converted = tollgate(ROOT, &[&["convert", "-f", "-"], args].concat(), input.as_bytes());
    assert_eq!((converted.code, run(&[], &converted.stdout).code), (0, 0), "{converted:?}");
    (
        serde_saphyr::from_multiple(&converted.stdout).unwrap(),
        converted.stderr.split_whitespace().collect::<Vec<_>>().join(" "),
    )
}

fn native(hard: Value) -> Value {
    object("v1", "ResourceQuota", "quota", json!({"hard": hard}))
}

fn vm(name: &str, cores: u32) -> Value {
    let domain = json!({"cpu": {"cores": cores}, "memory": {"guest": "2Gi"}});
    object(
        "kubevirt.io/v1",
        "VirtualMachine",
        name,
        json!({"runStrategy": "Always", "template": {"spec": {"domain": domain}}}),
    )
}

#[test]
fn a_native_quota_becomes_an_audit_with_its_scopes_labels_and_guards_and_comes_back() {
    let scoped = with(native(json!({"cpu": "1500m", "pods": "10"})), "spec/scopes", json!(["NotTerminating"]));
    let stored = with(
        scoped.clone(),
        "metadata",
        json!({"name": "quota", "uid": "1", "resourceVersion": "7", "labels": {"team": "007"}}),
    );
    let (ours, said) = convert(&["-n", "shop"], &[stored, pod("web", cpu("1"))]);
    let annotations = json!({"tollgate.dev/mode": "Audit", "tollgate.dev/require": "RequestsAndLimits"});
    let mut metadata =
        json!({"name": "quota", "namespace": "shop", "labels": {"team": "007"}, "annotations": annotations});
    assert_eq!(ours, [with(with(quota(Value::Null), "spec", scoped["spec"].clone()), "metadata", metadata.clone())]);
    let order = [
        "requests.cpu 1 1 1.5",
        "kubectl label namespace shop",
        "kubectl apply",
        "mode=Enforce",
        "delete resourcequota quota -n shop",
    ];
    assert!(order.map(|words| said.find(words).expect(words)).is_sorted(), "{said}");

    metadata.as_object_mut().unwrap().remove("annotations");
    let (back, said) = convert(&["--to-native"], &ours);
    assert_eq!(back, [with(scoped, "metadata", metadata)]);
    assert!(said.contains("only audits"), "{said}");
}

#[test]
fn vms_get_limits_of_their_own_that_today_fits() {
    let objects = [native(json!({"requests.cpu": "4", "requests.memory": "8Gi"})), vm("a", 4), vm("b", 2)];
    let (ours, said) = convert(&[], &objects);
    let hard =
        json!({"requests.cpu": "4", "requests.memory": "8Gi", "requests.cpu/vmi": "6", "requests.memory/vmi": "8Gi"});
    assert_eq!(ours[0]["spec"]["hard"], hard);
    assert!(said.contains("requests.cpu 610m 0 4") && said.contains("requests.cpu/vmi - 6 6"), "{said}");
    assert_eq!(
        convert(&["--to-native"], &ours).0[0]["spec"]["hard"],
        json!({"requests.cpu": "10", "requests.memory": "16Gi"})
    );
}

#[test]
fn a_managed_quota_is_skipped_and_an_owner_is_named() {
    let named = |name: &str, label: &str| {
        with(native(json!({"pods": "1"})), "metadata", json!({"name": name, "labels": {label: "true"}}))
    };
    let quotas = [
        named("a", "aaq.kubevirt.io"),
        named("b", "resourcequota.management.cattle.io/default-resource-quota"),
        named("c", "capsule.clastix.io/tenant"),
        named("d", "app.kubernetes.io/instance"),
    ];
    let (ours, said) = convert(&[], &quotas);
    assert_eq!(
        Vec::from_iter(ours.iter().map(|it| json!([it["metadata"]["name"], it["metadata"]["labels"]]))),
        [json!(["b", null]), json!(["c", null]), json!(["d", null])]
    );
    assert!(said.contains("default/b belongs to Rancher") && said.contains("default/c belongs to Capsule"), "{said}");
}

#[test]
fn openshifts_cluster_quota_keeps_its_selector() {
    let spec =
        json!({"selector": {"annotations": {"openshift.io/requester": "lab"}}, "quota": {"hard": {"pods": "9"}}});
    let theirs = object("quota.openshift.io/v1", "ClusterResourceQuota", "lab", spec.clone());
    let (ours, said) = convert(&[], std::slice::from_ref(&theirs));
    assert_eq!((&ours[0]["kind"], &ours[0]["spec"]), (&json!("ApplicationAwareClusterResourceQuota"), &spec));
    assert!(said.contains("Switch cluster quotas on"), "{said}");
    assert_eq!(convert(&["--to-native"], &ours).0, [theirs]);
}

#[test]
fn a_tree_is_divided_among_its_namespaces() {
    let spec = json!({"namespaceSelector": {}, "hard": {"cpu": "10"}, "eachNamespace": {"pods": "5"}});
    let mut objects = vec![
        object("tollgate.dev/v1alpha1", "SharedQuota", "all", spec),
        with(pod("web", cpu("4")), "metadata/namespace", "a"),
    ];
    objects.extend(["a", "b"].map(|name| object("v1", "Namespace", name, Value::Null)));
    let (native, _) = convert(&["--to-native"], &objects);
    let found =
        native.iter().map(|it| json!([it["metadata"]["namespace"], it["metadata"]["name"], it["spec"]["hard"]]));
    let expected = json!([["a", "shq-all", {"cpu": "7"}], ["b", "shq-all", {"cpu": "3"}], ["a", "shq-all-each", {"pods": "5"}], ["b", "shq-all-each", {"pods": "5"}]]);
    assert_eq!(Value::from_iter(found), expected);
}

#[test]
fn bad_or_absent_quotas_are_an_error() {
    for (input, cause) in
        [(pod("web", cpu("1")), "found no ResourceQuota"), (native(json!({"cpu": "lots"})), "is not a quantity")]
    {
        let run = tollgate(ROOT, &["convert", "-f", "-"], input.to_string().as_bytes());
        assert!(run.code != 0 && run.stdout.is_empty() && run.stderr.contains(cause), "{run:?}");
    }
}

#[test]
fn going_back_leaves_room_for_what_runs_and_rounds_nothing_away() {
    let only_vms = [quota(json!({"requests.cpu/vmi": "8"})), pod("web", cpu("20"))];
    assert_eq!(convert(&["--to-native"], &only_vms).0[0]["spec"]["hard"], json!({"requests.cpu": "28"}));

    let mode = json!({"configuration": {"vmiCalculatorConfiguration": {"configName": "VirtualResources"}}});
    let unused = [object("aaq.kubevirt.io/v1alpha1", "AAQ", "aaq", mode), quota(json!({"cpu": "9", "cpu/vmi": "8"}))];
    assert_eq!(convert(&["--to-native"], &unused).0[0]["spec"]["hard"], json!({"cpu": "9"}));

    let spec = json!({"namespaceSelector": {}, "hard": {"requests.nvidia.com/gpu": "2"}});
    let mut objects = vec![object("tollgate.dev/v1alpha1", "SharedQuota", "all", spec)];
    objects.extend(["a", "b", "c"].map(|name| object("v1", "Namespace", name, Value::Null)));
    let (native, said) = convert(&["--to-native"], &objects);
    assert_eq!(
        Value::from_iter(native.iter().map(|it| it["spec"]["hard"]["requests.nvidia.com/gpu"].clone())),
        json!(["1", "1", "0"])
    );
    assert!(said.contains("namespace c gets none"), "{said}");
}

#[test]
fn native_usage_has_the_limits_that_kubevirt_adds_and_unlimited_vms_are_named() {
    let limited = native(json!({"limits.cpu": "1"}));
    let (_, said) = convert(&[], &[limited.clone(), vm("a", 2)]);
    assert!(said.contains("limits.cpu 2015m") || said.contains("limits.cpu 2.015"), "{said}");
    assert!(convert(&[], &[limited]).1.contains("A VM would be unlimited"));
}
