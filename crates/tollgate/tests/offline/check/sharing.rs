//! Trees of SharedQuotas, and grants.

use super::*;

const RECLAIMABLE: &str = "spec/template/metadata/labels/tollgate.dev~1reclaimable";

fn node(name: &str, spec: Value) -> Value {
    object("tollgate.dev/v1alpha1", "SharedQuota", name, spec)
}

/// Teams `a` and `b` have half of 8 CPUs each. The children stand before their parent.
fn with_tree(more: &[Value]) -> Vec<Value> {
    let team = |name: &str| {
        let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
        node(name, json!({"parent": "all", "namespaceSelector": selector, "guaranteed": {"cpu": 4}}))
    };
    [&[team("a"), team("b"), node("all", json!({"hard": {"cpu": 8}}))], more].concat()
}

fn work(namespace: &str, name: &str, replicas: u32) -> Value {
    with(replicated("Deployment", name, replicas, cpu("1")), "metadata/namespace", namespace)
}

#[test]
fn only_reclaimable_work_borrows_and_it_makes_way_for_the_owner() {
    let borrower = || with(work("a", "batch", 6), RECLAIMABLE, "true");
    for (objects, stops) in [
        (vec![work("a", "web", 6)], &["web: 2 Pod Waits QuotaExceeded"][..]),
        (vec![borrower()], &[]),
        (vec![borrower(), work("b", "web", 3)], &["batch: 1 Pod Waits Reclaimed"]),
        (vec![work("b", "web", 3), borrower()], &["batch: 1 Pod Waits QuotaExceeded"]),
    ] {
        assert_eq!(report(&[], &with_tree(&objects)).stops("waiting"), stops);
    }
}

#[test]
fn a_grant_counts_only_while_it_holds() {
    for (until, waiting) in [("2999-01-01T00:00:00Z", 0), ("2001-01-01T00:00:00Z", 1)] {
        let spec = json!({"quota": {"kind": "SharedQuota", "name": "all"}, "extra": {"cpu": 2}, "until": until});
        let grant = object("tollgate.dev/v1alpha1", "Grant", "launch", spec);
        let report = report(&[], &[vec![grant], with_tree(&[work("a", "web", 6)])].concat());
        assert_eq!((report.stops("waiting").len(), report.warns("it ended at")), (waiting, waiting > 0));
    }
}

#[test]
fn a_bad_tree_is_bad_input() {
    for (spec, cause) in [
        (json!({"parent": "nobody"}), "its parent nobody does not exist"),
        (json!({"parent": "bad"}), "its own ancestor"),
        (json!({"parent": "all", "guaranteed": {"cpu": 1}}), "add up to 9"),
        (json!({"parent": "all", "weight": 0}), "from 1 to 1000"),
        (json!({"parent": "all", "guarantee": {"cpu": 1}}), "unknown field"),
    ] {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": with_tree(&[node("bad", spec)])});
        let run = run(&[], &list.to_string());
        assert!(run.code == 2 && run.stderr.contains(cause), "{}", run.transcript());
    }
}
