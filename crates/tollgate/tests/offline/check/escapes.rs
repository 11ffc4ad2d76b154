//! What would get past a quota, or be refused by it, is named.

use super::{cpu, pod, quota, replicated, report, run, with};
use serde_json::json;
use tollgate_testkit::VmBuilder;

#[test]
fn a_template_without_a_limit_that_the_quota_names_is_refused() {
    let (limits, web) = (quota(json!({"limits.cpu": "2"})), replicated("Deployment", "web", 2, cpu("1")));
    let stops = report(&[], &[limits.clone(), web.clone()]).stops("waiting");
    assert!(matches!(&stops[..], [only] if only.starts_with("web: 2 Pod Refused")), "{stops:?}");
    let lenient = with(limits, "metadata/annotations/tollgate.dev~1require", "Nothing");
    assert_eq!(report(&[], &[lenient, web]).stops("waiting"), [""; 0]);
}

#[test]
fn work_that_no_quota_bounds_gets_the_lines_to_add() {
    let work = [VmBuilder::named("huge").cores(200).vm("Always"), pod("silent", super::pod_spec(json!({})))];
    let under = |hard| report(&[], &[&work[..], &[quota(hard)]].concat());
    let copied = under(json!({"cpu": "8", "memory": "16Gi"}));
    assert!(copied.warns("`requests.cpu/vmi: \"200\"`") && copied.warns("without requests"), "{copied:?}");
    assert!(!under(json!({"cpu": "8", "cpu/vmi": "200", "pods": "5"})).warns("no quota bounds"));
}

#[test]
fn a_count_without_its_group_and_a_mistyped_key_get_the_right_names() {
    let mistyped =
        with(quota(json!({"count/virtualmachines": "1"})), "metadata/annotations/tollgate.dev~1mod", "Audit");
    let report = report(&[], &[mistyped]);
    assert!(report.warns("count/virtualmachines.kubevirt.io?") && report.warns("tollgate.dev/mode?"), "{report:?}");
}

#[test]
fn a_blank_limit_is_bad_input() {
    let head = "apiVersion: aaq.kubevirt.io/v1alpha1\nkind: ApplicationAwareResourceQuota\nmetadata: {name: quota}";
    for blank in ["", "null", "''"] {
        let run = run(&[], &format!("{head}\nspec:\n  hard:\n    pods: 1\n    requests.cpu: {blank}\n"));
        assert!(run.code == 2 && run.stderr.contains("requests.cpu") && run.stderr.contains("is blank"), "{run:?}");
    }
}
