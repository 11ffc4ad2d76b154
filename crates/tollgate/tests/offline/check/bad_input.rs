//! What cannot be checked ends in exit code 2, with the file, the line and the cause.

use super::*;
use crate::common::check::claim;

const POD: &str = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\nspec:\n  containers:\n  - name: main\n";
const QUOTA: &str = "apiVersion: aaq.kubevirt.io/v1alpha1\nkind: ApplicationAwareResourceQuota\nmetadata: {name: q}\n";

fn error(run: Run) -> String {
    assert_eq!((run.code, run.stdout.as_str()), (2, ""), "{run:?}");
    run.stderr
}

#[test]
fn each_error_has_its_place_and_cause() {
    let resources = |line: &str| format!("{POD}    resources:\n      requests:\n        cpu: 1\n        {line}\n");
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [pod("a", cpu("1")), pod("b", cpu("lots"))]});
    let vm = "apiVersion: kubevirt.io/v1\nkind: VirtualMachine\nmetadata: {name: vm}\nspec:\n";
    let inputs = [
        String::new(),
        "just some words\n".into(),
        "a\0b".into(),
        format!("{POD}  image: [\n"),
        format!("{POD}\timage: a\n"),
        format!("{POD}    image: {{{{ .Values.image }}}}\n"),
        format!("{POD}---\n# comment\nkind: Pod\n"),
        POD.replace("  name: a\n", "  labels: {}\n"),
        POD.replace("name: a\n", "name: a\n  labels:\n    canary: yes\n"),
        POD.replace("Pod", "deployment"),
        POD.replace("Pod", "Podd"),
        POD.replace("kind: ", "kind:\u{a0}"),
        format!("```yaml\n{POD}```\n"),
        POD.replace("containers", "container"),
        resources("memory: 4GB"),
        resources("nvidia.com/gpu: -1"),
        resources("").replace("requests", "request"),
        format!("{list:#}"),
        format!("{:#}", with(replicated("Deployment", "web", 1, cpu("1")), "spec/replicas", "3")),
        format!("{:#}", with(replicated("Deployment", "web", 1, cpu("1")), "spec/replicas", -1)),
        object("v1", "PersistentVolumeClaim", "disk", json!({})).to_string(),
        format!("{QUOTA}spec:\n  hard:\n    pods: 1\n    requests.memroy: 1Gi\n"),
        format!("{QUOTA}spec:\n  limits: {{pods: 1}}\n"),
        QUOTA.replace("aaq.kubevirt.io/v1alpha1", "v1"),
        format!("{vm}  runStrategy: always\n"),
        format!("{vm}  template:\n    spec:\n      domain:\n        cpu:\n          cores: two\n"),
        "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n".into(),
    ];
    insta::assert_snapshot!("errors", inputs.map(|input| error(run(&[], &input))).concat());
}

/// A List of so many Lists, each of so many objects.
fn aliased_lists(count: usize) -> String {
    let list = |item: &str| format!("{{apiVersion: v1, kind: List, items: [{}]}}", vec![item; count].join(","));
    let one = "{apiVersion: v1, kind: Pod, metadata: {name: a}}";
    format!("one: &one {one}\nmany: &many {}\n<<: {}", list("*one"), list("*many"))
}

#[test]
fn limits_are_stated_and_kept() {
    let laughs: String =
        (0..30).map(|level| format!("l{}: &l{} [*l{level}, *l{level}, *l{level}]\n", level + 1, level + 1)).collect();
    let chain: String = (0..200).map(|level| format!("l{}: &l{} [*l{level}]\n", level + 1, level + 1)).collect();
    let brackets = "[".repeat(100_000) + &"]".repeat(100_000);
    for (input, cause) in [
        (format!("l0: &l0 ha\n{laughs}"), "aliases add more than 16 MiB"),
        (format!("l0: &l0 ha\n{chain}"), "nested more than 100 deep"),
        (format!("a: {brackets}"), "nested more than 100 deep"),
        (format!("{{\"a\": {brackets}}}"), "nested more than 100 deep"),
        ("- ".repeat(100_000), "nested more than 100 deep"),
        (format!("{POD}numbers: [{}]", "1,".repeat(3_000_000)), "has more than 3000000 values"),
        (format!("{POD}text: {}", "x".repeat(9 << 20)), "this Pod is larger than 8 MiB"),
        (
            r#"{"apiVersion": "v1", "kind": "List", "items": ["#.repeat(6) + &"]}".repeat(6),
            "Lists are nested more than 5 deep",
        ),
        ("{}".repeat(200_001), "the input has more than 200000 objects"),
        (
            format!(r#"{{"apiVersion": "v1", "kind": "List", "items": [{}1]}}"#, "1,".repeat(200_000)),
            "more than 200000 objects",
        ),
        (aliased_lists(450), "the input has more than 200000 objects"),
    ] {
        let error = error(run(&[], &input));
        assert!(error.starts_with("error: <stdin>:") && error.contains(cause), "{error}");
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::File::create(folder.path().join("huge.yaml")).unwrap().set_len(1 << 30).unwrap();
    assert_eq!(error(run_in(&folder, &["-f", "."], b"")), "error: ./huge.yaml: the input is larger than 256 MiB\n");
}

#[test]
fn a_version_that_is_not_served_is_refused() {
    for (kind, wrong, right) in
        [("CronJob", "batch/v1beta1", "batch/v1"), ("AAQ", "aaq.kubevirt.io/v1", "aaq.kubevirt.io/v1alpha1")]
    {
        let error = error(run(&[], &object(wrong, kind, "a", json!({})).to_string()));
        assert!(error.ends_with(&format!("write apiVersion {right}\n")), "{error}");
    }
}

#[test]
fn too_many_replicas_are_refused() {
    let objects = [quota(json!({"pods": "1G"})), replicated("Deployment", "web", u32::MAX >> 1, cpu("1"))];
    assert!(error(run(&[], &objects.map(|object| object.to_string()).concat())).contains("too many replicas"));
}

#[test]
fn so_are_too_many_claims() {
    let templates: Vec<_> = (0..100).map(|number| claim(&format!("disk-{number}"), "1Gi")).collect();
    let set = with(replicated("StatefulSet", "db", 100_000, cpu("1")), "spec/volumeClaimTemplates", templates);
    assert!(error(run(&[], &set.to_string())).contains("400000 pods and claims in all"));
}

#[test]
fn usage_errors_and_unreadable_files_exit_with_2() {
    assert_eq!(error(run_in(ROOT, &["-f", "absent.yaml"], b"")), "error: absent.yaml: No such file or directory\n");
    assert!(error(run_in(ROOT, &[], b"")).contains("--filename"));
    assert!(error(run(&["--mode", "Cheap"], POD)).contains("VirtualResources"));
    assert!(error(run(&["--live", "--kubeconfig", "absent"], POD)).contains("absent"));
}
