//! Groups, and Jobs that should be groups.

use super::*;

const SIZE: &str = "spec/template/metadata/annotations/tollgate.dev~1group-size";

fn job(name: &str) -> Value {
    object("batch/v1", "Job", name, json!({"parallelism": 4, "completions": 4, "template": {"spec": cpu("1")}}))
}

#[test]
fn jobs_that_could_split_a_quota_get_a_warning_and_groups_start_whole() {
    let split = report(&[], &[quota(json!({"cpu": 6})), job("a"), job("b")]);
    assert!(split.warns("could each get a part of quota") && split.used("quota")["cpu"] == "6");
    assert!(!report(&[], &[quota(json!({"cpu": 8})), job("a"), job("b")]).warns("could each get"));

    let whole = report(&[], &[quota(json!({"cpu": 6})), with(job("a"), SIZE, "4"), with(job("b"), SIZE, "4")]);
    assert_eq!(whole.stops("waiting"), ["b: 4 Pod Waits QuotaExceeded"]);
    assert!(!whole.warns("could each get") && whole.used("quota")["cpu"] == "4");
    assert_eq!(whole.list("workloads")[0]["pods"], json!({"admitted": 4, "wanted": 4}));
}

#[test]
fn a_group_may_span_objects_and_one_that_cannot_start_is_named() {
    let named =
        |object| with(with(object, SIZE, "8"), "spec/template/metadata/annotations/tollgate.dev~1group", "both");
    let ordered = replicated("StatefulSet", "db", 3, cpu("1"));
    for (objects, cpus, stops) in [
        (vec![named(job("a")), named(job("b"))], 8, &[][..]),
        (vec![named(job("a"))], 8, &["a: 4 Pod Waits GroupIncomplete"]),
        (vec![with(job("a"), SIZE, "4")], 3, &["a: 4 Pod Waits GroupNeverFits"]),
        (vec![with(job("a"), SIZE, "5")], 8, &["a: 4 Pod Waits GroupNeverComplete"]),
        (vec![with(job("a"), SIZE, "many")], 8, &["a: 4 Pod Waits InvalidGroupSize"]),
        (vec![with(ordered, SIZE, "3")], 8, &["db: 3 Pod Waits GroupNeverComplete"]),
    ] {
        assert_eq!(report(&[], &[objects, vec![quota(json!({"cpu": cpus}))]].concat()).stops("waiting"), stops);
    }
}
