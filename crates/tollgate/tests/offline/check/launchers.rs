//! The forecast of a launcher, against what KubeVirt was seen to ask for.

use super::*;

/// With two CPUs and 4Gi.
fn vm(path: &str, value: Value) -> Value {
    let template = json!({"spec": {"domain": {"cpu": {"sockets": 2}, "memory": {"guest": "4Gi"}}}});
    let spec = json!({"runStrategy": "Always", "template": with(template, path, value)});
    object("kubevirt.io/v1", "VirtualMachine", "vm", spec)
}

fn native(hard: Value) -> Value {
    object("v1", "ResourceQuota", "quota", json!({"hard": hard}))
}

#[test]
fn it_asks_for_what_the_real_one_did() {
    let threads = json!({
        "cpu": {"sockets": 2, "dedicatedCpuPlacement": true},
        "memory": {"guest": "4Gi"},
        "ioThreadsPolicy": "supplementalPool",
        "ioThreads": {"supplementalPoolThreadCount": 4},
    });
    let both = json!({"cpu": "2", "memory": "4Gi"});
    for (path, value, cpu, memory) in [
        ("spec/domain/devices", json!({}), "205m", "4619374272"),
        ("spec/domain", threads, "6015m", "4749231872"),
        ("spec/domain/memory/reservedOverhead/addedOverhead", json!("8Gi"), "205m", "13209308864"),
        ("spec/domain/memory/hugepages/pageSize", json!("2Mi"), "205m", "324406976"),
        ("spec/domain/resources", json!({"requests": both, "limits": both}), "2015m", "4757620481"),
        ("spec/domain/devices/filesystems", json!([{"name": "shared", "virtiofs": {}}]), "215m", "4620374272"),
        ("spec/domain/devices/tpm/persistent", json!(true), "205m", "4674948800"),
        ("spec/volumes", json!([{"name": "root", "containerDisk": {"image": "a"}}]), "205m", "4619374272"),
        ("spec/architecture", json!("arm64"), "205m", "4753592000"),
    ] {
        let report = report(&[], &[native(json!({"cpu": 99, "memory": "99Gi"})), vm(path, value)]);
        let used = tollgate_testkit::amounts(report.used("quota")).unwrap();
        assert_eq!(used, tollgate_testkit::amounts(&json!({"cpu": cpu, "memory": memory})).unwrap(), "{path}");
    }
}

#[test]
fn under_a_native_quota_on_limits_it_gets_its_cpus_and_twice_its_memory() {
    let limited = |memory: &str| {
        report(&[], &[native(json!({"limits.cpu": 9, "limits.memory": memory})), vm("spec/domain/devices", json!({}))])
    };
    assert_eq!(limited("9Gi").used("quota"), &json!({"limits.cpu": "2015m", "limits.memory": "9228748544"}));
    assert_eq!(limited("8Gi").stops("waiting"), ["vm: 1 Pod Refused QuotaExceeded"]);
}
