//! What Kubernetes' own kinds come to, beyond what the agreement with a cluster covers.

use super::*;

fn namespace(name: &str, labels: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
}

fn owned(object: Value, kind: &str, name: &str) -> Value {
    with(object, "metadata/ownerReferences", json!([{"kind": kind, "name": name, "controller": true}]))
}

fn stateful(replicas: u32) -> Value {
    let templates = json!([{"metadata": {"name": "data"}, "spec": claim_spec("1Gi")}]);
    with(replicated("StatefulSet", "db", replicas, cpu("1")), "spec/volumeClaimTemplates", templates)
}

#[test]
fn a_quota_holds_and_a_namespace_that_would_not_be_gated_is_named() {
    let aaq = |spec| object("aaq.kubevirt.io/v1alpha1", "AAQ", "aaq", spec);
    let selective = aaq(json!({"namespaceSelector": {"matchLabels": {"tier": "paid"}}}));
    for (context, gated) in [
        (vec![], true),
        (vec![selective.clone()], true),
        (vec![namespace("team", json!({}))], false),
        (vec![namespace("team", json!({"application-aware-quota/enable-gating": null}))], true),
        (vec![selective.clone(), namespace("team", json!({"tier": "paid"}))], true),
        (vec![selective, namespace("team", json!({"application-aware-quota/enable-gating": ""}))], false),
    ] {
        let objects = [context, vec![replicated("Deployment", "web", 3, cpu("1")), quota(json!({"cpu": 2}))]].concat();
        let report = report(&["-n", "team"], &objects);
        assert_eq!(report.list("quotas")[0]["namespace"], "team");
        let found = (&report.used("quota")["cpu"], report.list("waiting").len(), report.warns("would hold no pod"));
        assert_eq!(found, (&json!("2"), 1, !gated), "{objects:?}");
    }
}

#[test]
fn a_cluster_quota_spans_its_namespaces() {
    let spec = json!({"selector": {"labels": {"matchLabels": {"org": "a"}}}, "quota": {"hard": {"pods": 3}}});
    let mut objects = vec![object("aaq.kubevirt.io/v1alpha1", "ApplicationAwareClusterResourceQuota", "org", spec)];
    for (name, org) in [("one", "a"), ("other", "b"), ("two", "a")] {
        objects.push(namespace(name, json!({"org": org, "application-aware-quota/enable-gating": ""})));
        objects.push(with(replicated("Deployment", name, 2, cpu("1")), "metadata/namespace", name));
    }
    assert_eq!(report(&[], &objects).stops("waiting"), ["two: 1 Pod Waits QuotaExceeded"]);
    objects.push(object("aaq.kubevirt.io/v1alpha1", "AAQ", "aaq", json!({})));
    let off = report(&[], &objects);
    assert!(off.list("waiting").is_empty() && off.warns("not enforced until"));
}

#[test]
fn a_huge_number_of_replicas_is_answered_at_once() {
    let web = replicated("Deployment", "web", 2_000_000_000, cpu("1"));
    let limited = report(&[], &[quota(json!({"cpu": 3})), web.clone()]);
    assert_eq!(limited.stops("waiting"), ["web: 1999999997 Pod Waits QuotaExceeded"]);
    let bounded = report(&[], &[quota(json!({"cpu": 3, "count/pods": 5})), web.clone()]);
    assert_eq!(
        bounded.stops("waiting"),
        ["web: 2 Pod Waits QuotaExceeded", "web: 1999999995 Pod Refused QuotaExceeded"]
    );
    assert_eq!(
        report(&[], &[quota(json!({"memory": 0})), web]).list("workloads")[0]["pods"]["admitted"],
        2_000_000_000
    );
}

#[test]
fn a_stateful_set_makes_no_claim_behind_a_waiting_pod_unless_it_is_parallel() {
    let limits = quota(json!({"cpu": 2, "requests.storage": "10Gi"}));
    for (policy, storage) in [("OrderedReady", "3Gi"), ("Parallel", "5Gi")] {
        let set = with(stateful(5), "spec/podManagementPolicy", policy);
        let report = report(&[], &[limits.clone(), set, claim("data-db-0", "1Gi")]);
        assert_eq!(report.stops("waiting"), ["db: 3 Pod Waits QuotaExceeded"]);
        assert_eq!(report.used("quota")["requests.storage"], storage);
    }
}

#[test]
fn a_parallel_replica_that_has_its_claim_passes_one_that_is_refused() {
    let set = with(stateful(4), "spec/podManagementPolicy", "Parallel");
    let report = report(&[], &[quota(json!({"requests.storage": "1Gi"})), set, claim("data-db-2", "1Gi")]);
    assert_eq!(report.stops("waiting"), ["db: 3 Pod Refused QuotaExceeded"]);
}

#[test]
fn jobs_count_the_pods_that_run_at_once() {
    let job = |spec: Value| with(spec, "template/spec", cpu("1"));
    let periodic = |suspend: bool| json!({"suspend": suspend, "jobTemplate": {"spec": job(json!({"parallelism": 2}))}});
    for (kind, spec, pods) in [
        ("Job", job(json!({"completions": 9})), "1"),
        ("Job", job(json!({"parallelism": 5, "completions": 3})), "3"),
        ("Job", job(json!({"suspend": true})), "0"),
        ("CronJob", periodic(false), "2"),
        ("CronJob", periodic(true), "0"),
    ] {
        let report = report(&[], &[quota(json!({"pods": 9})), object("batch/v1", kind, "job", spec)]);
        assert_eq!(report.used("quota")["pods"], pods);
    }
}

#[test]
fn what_kubectl_get_prints_is_counted_once() {
    let objects = [
        quota(json!({"cpu": 9, "requests.storage": "9Gi"})),
        replicated("Deployment", "web", 1, cpu("1")),
        owned(replicated("ReplicaSet", "web-5d9c", 1, cpu("1")), "Deployment", "web"),
        owned(pod("web-5d9c-x", cpu("1")), "ReplicaSet", "web-5d9c"),
        stateful(1),
        owned(pod("db-0", cpu("1")), "StatefulSet", "db"),
        claim("data-db-0", "2Gi"),
        owned(pod("orphan-1-x", cpu("1")), "ReplicaSet", "orphan-1"),
        with(pod("done", cpu("1")), "status/phase", "Succeeded"),
    ];
    assert_eq!(report(&[], &objects).used("quota"), &json!({"cpu": "3", "requests.storage": "2Gi"}));
}

#[test]
fn priority_and_runtime_classes_apply() {
    let scope = json!({"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["usual"]}]});
    let class = |api_version, kind, name| object(api_version, kind, name, Value::Null);
    let objects = [
        with(quota(json!({"cpu": 9})), "spec/scopeSelector", scope),
        with(class("scheduling.k8s.io/v1", "PriorityClass", "usual"), "globalDefault", true),
        with(class("node.k8s.io/v1", "RuntimeClass", "kata"), "overhead/podFixed/cpu", "250m"),
        pod("boxed", with(cpu("1"), "runtimeClassName", "kata")),
        pod("other", with(cpu("4"), "priorityClassName", "system-node-critical")),
    ];
    assert_eq!(report(&[], &objects).used("quota")["cpu"], "1250m");
}

#[test]
fn a_limit_range_gives_defaults_and_refuses() {
    let rule = json!({"type": "Container", "max": {"cpu": 2}, "defaultRequest": {"cpu": "100m"}});
    let objects = [
        quota(json!({"cpu": 9, "limits.cpu": 9})),
        pod("bare", pod_spec(json!({}))),
        pod("limited", pod_spec(json!({"limits": {"cpu": 1}}))),
        pod("over-the-default", cpu("3")),
        pod("over-the-most", pod_spec(json!({"limits": {"cpu": 3}}))),
        object("v1", "LimitRange", "range", json!({"limits": [rule]})),
    ];
    let report = report(&[], &objects);
    assert_eq!(report.used("quota"), &json!({"cpu": "1100m", "limits.cpu": "3"}));
    assert_eq!(
        report.stops("waiting"),
        ["over-the-default: 1 Pod Refused Invalid", "over-the-most: 1 Pod Refused LimitRange"]
    );
}

#[test]
fn objects_are_counted() {
    let service =
        |name, sort| object("v1", "Service", name, json!({"type": sort, "ports": [{"port": 1}, {"port": 2}]}));
    let objects = [
        quota(json!({"services": 5, "services.nodeports": 3, "count/deployments.apps": 1, "pods": 9})),
        service("inner", "ClusterIP"),
        service("outer", "NodePort"),
        service("balanced", "LoadBalancer"),
        replicated("Deployment", "first", 1, cpu("1")),
        replicated("Deployment", "second", 1, cpu("1")),
    ];
    let report = report(&[], &objects);
    assert_eq!(
        report.stops("waiting"),
        ["balanced: 1 Object Refused QuotaExceeded", "second: 1 Object Refused QuotaExceeded"]
    );
    let used = json!({"services": "2", "services.nodeports": "2", "count/deployments.apps": "1", "pods": "1"});
    assert_eq!(report.used("quota"), &used);
}

#[test]
fn an_audit_holds_nothing_and_says_what_it_would() {
    let limits = quota(json!({"cpu": 1, "requests.storage": "1Gi", "secrets": 0}));
    let objects = [
        with(limits, "metadata/annotations/tollgate.dev~1mode", "Audit"),
        replicated("Deployment", "web", 3, cpu("1")),
        claim("disk", "2Gi"),
        object("v1", "Secret", "key", Value::Null),
    ];
    let report = report(&[], &objects);
    assert_eq!(report.0["fits"], true);
    assert_eq!(report.used("quota"), &json!({"cpu": "3", "requests.storage": "2Gi", "secrets": "1"}));
    let audited = ["web: 2 Pod Waits", "disk: 1 Claim Refused", "key: 1 Object Refused"];
    assert_eq!(report.stops("audited"), audited.map(|stop| format!("{stop} QuotaExceeded")));
}

#[test]
fn what_has_no_price_fails_only_under_a_quota() {
    let agent = replicated("DaemonSet", "agent", 0, cpu("1"));
    let free = report(&[], std::slice::from_ref(&agent));
    assert_eq!((&free.0["fits"], free.list("unpriced").len()), (&json!(true), 1));
    let objects = [quota(json!({"cpu": 2})), agent];
    assert_eq!(report(&[], &objects).0["fits"], false);
    assert_eq!(report(&["--nodes", "3"], &objects).stops("waiting"), ["agent: 1 Pod Waits QuotaExceeded"]);
    let allowed = run(&["--allow-unpriced"], &objects.map(|object| object.to_string()).concat());
    assert!(allowed.code == 0 && allowed.stdout.contains("Not priced"), "{allowed:?}");
}

#[test]
fn a_pod_waits_for_a_claim_that_was_refused() {
    let user =
        |name: &str| pod(name, with(cpu("1"), "volumes", json!([{"persistentVolumeClaim": {"claimName": name}}])));
    let objects = [quota(json!({"requests.storage": "1Gi"})), user("big"), user("theirs"), claim("big", "2Gi")];
    let report = report(&[], &objects);
    assert_eq!(report.stops("waiting"), ["big: 1 Pod Waits ClaimMissing", "big: 1 Claim Refused QuotaExceeded"]);
    assert!(report.warns("claim \"theirs\" is not in the input"));
}

#[test]
fn a_claim_of_an_unknown_class_is_not_free_under_a_limit_by_class() {
    let limits = quota(json!({"gold.storageclass.storage.k8s.io/requests.storage": "10Gi"}));
    let unknown = report(&[], &[limits.clone(), claim("disk", "100Gi")]);
    assert_eq!((&unknown.0["fits"], unknown.list("unpriced").len()), (&json!(false), 1));
    assert_eq!(report(&[], &[limits, with(claim("disk", "100Gi"), "spec/storageClassName", "tin")]).0["fits"], true);
}

#[test]
fn a_group_is_not_free_for_ending_in_k8s_io() {
    let spark = object("sparkoperator.k8s.io/v1beta2", "SparkApplication", "pi", json!({"executor": {"instances": 9}}));
    let report =
        report(&[], &[quota(json!({"pods": 1})), spark, object("networking.k8s.io/v1", "Ingress", "in", json!({}))]);
    assert_eq!(
        (&report.0["fits"], report.list("unpriced").len(), &report.0["ignored"]),
        (&json!(false), 1, &json!({}))
    );
}

#[test]
fn an_ephemeral_claim_counts_once_whether_or_not_its_pod_is_made_anew() {
    let volume = json!({"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec("1Gi")}}});
    let spec = with(cpu("1"), "volumes", json!([volume]));
    let (user, web) = (pod("web-1-x", spec.clone()), replicated("Deployment", "web", 1, spec));
    for others in [vec![], vec![user.clone()], vec![with(user, "status/phase", "Succeeded")], vec![web]] {
        let stored =
            vec![quota(json!({"requests.storage": "9Gi"})), owned(claim("web-1-x-tmp", "1Gi"), "Pod", "web-1-x")];
        let report = report(&[], &[stored, others].concat());
        assert_eq!((&report.used("quota")["requests.storage"], &report.0["fits"]), (&json!("1Gi"), &json!(true)));
    }
}
