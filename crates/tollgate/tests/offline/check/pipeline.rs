//! What a pipeline relies on: no "fits" for what would be held, and no failure for what is fine.

use super::*;

fn two_cpus() -> Value {
    quota(json!({"requests.cpu": 2}))
}

fn web(replicas: u32) -> Value {
    replicated("Deployment", "web", replicas, cpu("1"))
}

fn lines(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("{object}\n")).collect()
}

#[test]
fn a_quota_holds_though_its_namespace_lacks_the_label() {
    let report = report(&[], &[two_cpus(), object("v1", "Namespace", "default", Value::Null), web(30)]);
    assert_eq!(report.stops("waiting"), ["web: 28 Pod Waits QuotaExceeded"]);
    assert!(report.warns("the label application-aware-quota/enable-gating is missing"), "{report:?}");
}

#[test]
fn an_autoscalers_least_must_fit_and_its_most_should() {
    let pool = json!({"virtualMachineTemplate": {"spec": {"runStrategy": "Always", "template": {"spec": {"domain": {"memory": {"guest": "1Gi"}}}}}}});
    let pool = object("pool.kubevirt.io/v1beta1", "VirtualMachinePool", "web", pool);
    for target in [web(1), replicated("StatefulSet", "web", 1, cpu("1")), pool] {
        let scaled = |least: u32, most: u32| {
            let spec = json!({"scaleTargetRef": {"kind": target["kind"], "name": "web"}, "minReplicas": least, "maxReplicas": most});
            let autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec);
            report(&[], &[quota(json!({"cpu": 2, "cpu/vmi": 2})), autoscaler, target.clone()])
        };
        assert_eq!(scaled(5, 9).stops("waiting"), ["web: 3 Pod Waits QuotaExceeded"], "{target}");
        assert!(scaled(2, 3).0["fits"] == true && scaled(2, 3).warns("maxReplicas"), "{target}");
        assert!(!scaled(1, 2).warns("maxReplicas"), "{target}");
    }
    let rollout = object("argoproj.io/v1alpha1", "Rollout", "web", json!({"workloadRef": {"name": "web"}}));
    let spec = json!({"scaleTargetRef": {"kind": "Rollout", "name": "web"}, "minReplicas": 50, "maxReplicas": 60});
    let autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec);
    assert_eq!(report(&[], &[quota(json!({"cpu": 2})), autoscaler, rollout]).0["fits"], false);
}

#[test]
fn kinds_that_make_no_pods_pass_and_others_are_reported() {
    let images =
        object("image.toolkit.fluxcd.io/v1beta2", "ImageRepository", "it", json!({"image": "example.invalid/app"}));
    let release = object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "it", json!({"chart": {}}));
    let database =
        object("postgresql.cnpg.io/v1", "Cluster", "it", json!({"instances": 3, "storage": {"size": "1Gi"}}));
    for (object, args, fits) in [
        (&images, &[][..], true),
        (&release, &[], false),
        (&database, &[], false),
        (&release, &["--ignore-kind", "helmrelease"], true),
        (&database, &["--ignore-kind", "Cluster.postgresql.cnpg.io"], true),
        (&database, &["--ignore-kind", "Cluster.example.com"], false),
    ] {
        assert_eq!(report(args, &[two_cpus(), object.clone()]).0["fits"], fits, "{object} {args:?}");
    }
}

#[test]
fn pools_and_replica_sets_of_vms_cost_their_replicas() {
    let template = json!({"spec": {"domain": {"cpu": {"cores": 2}, "memory": {"guest": "1Gi"}}}});
    let disks = json!([{"metadata": {"name": "root"}, "spec": {"pvc": claim_spec("1Gi")}}]);
    let vm = json!({"spec": {"runStrategy": "Always", "dataVolumeTemplates": disks, "template": template}});
    let pool = object(
        "pool.kubevirt.io/v1alpha1",
        "VirtualMachinePool",
        "pool",
        json!({"replicas": 3, "virtualMachineTemplate": vm}),
    );
    let set = object(
        "kubevirt.io/v1",
        "VirtualMachineInstanceReplicaSet",
        "set",
        json!({"replicas": 2, "template": template}),
    );
    let limited = |cpus: u32| {
        report(&[], &[quota(json!({"cpu/vmi": cpus, "requests.storage": "9Gi"})), pool.clone(), set.clone()])
    };
    assert_eq!(
        (limited(10).used("quota"), &limited(10).0["fits"]),
        (&json!({"cpu/vmi": "10", "requests.storage": "3Gi"}), &json!(true))
    );
    assert_eq!(limited(9).stops("waiting"), ["set: 1 Pod Waits QuotaExceeded"]);
}

#[test]
fn a_pasted_space_is_named_with_its_line() {
    for (yaml, line) in [
        ("# A namespace\napiVersion:\u{a0}v1\nkind: Namespace\nmetadata: {name: a}\n", 2),
        ("apiVersion: v1\nkind: Namespace\nmetadata:\n\u{a0}\u{a0}name: a\n", 4),
    ] {
        let run = run(&[], yaml);
        assert!(
            run.code == 2 && run.stderr.contains(&format!("<stdin>:{line}: this line has a no-break space (U+00A0)")),
            "{run:?}"
        );
    }
    assert_eq!(
        run(&[], "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  text: |\n    \u{a0}a:\u{a0}b\n").code,
        0
    );
}

#[test]
fn a_source_with_no_object_is_an_error_beside_others_too() {
    for nothing in ["", "---\n# Source: none\n"] {
        let run = run(&["-f", "examples/team.yaml"], nothing);
        assert!(run.code == 2 && run.stderr.contains("<stdin>: it has no objects"), "{run:?}");
    }
}

#[test]
fn strictly_a_warning_fails_and_so_does_work_that_no_quota_covers() {
    let slip = pod("slip", pod_spec(json!({"requests": {"cpu": "1", "memory": "512m"}})));
    for (objects, codes) in [
        (vec![two_cpus(), web(2)], [0, 0]),
        (vec![two_cpus(), slip], [0, 1]),
        (vec![two_cpus(), with(web(1), "metadata/namespace", "other")], [0, 1]),
        (vec![quota(json!({"requests.storage": "1Gi"})), web(1)], [0, 1]),
        (vec![with(two_cpus(), "metadata/annotations/tollgate.dev~1mode", "Audit"), web(1)], [0, 1]),
    ] {
        assert_eq!([&[][..], &["--strict"]].map(|args| run(args, &lines(&objects)).code), codes, "{objects:?}");
    }
}

#[test]
fn findings_have_their_file_and_line_for_github_and_in_sarif() {
    let folder = tempfile::tempdir().unwrap();
    let hostile = with(web(3), "metadata/name", "web\n::error::%[a](b)");
    std::fs::write(folder.path().join("a, b.json"), lines(&[two_cpus(), hostile])).unwrap();
    std::fs::write(folder.path().join("bad.yaml"), "apiVersion: v1\nkind: [\n").unwrap();
    let ask = |file, form| run_in(&folder, &["-f", file, "-o", form], b"");

    let github = ask("a, b.json", "github");
    let commands = Vec::from_iter(github.stdout.lines().filter(|line| line.starts_with("::")));
    let start = "::error file=a%2C b.json,line=2,title=QuotaExceeded::Deployment/web ::error::%25[a](b) in default: 1 pod would wait";
    assert!(github.code == 1 && commands.len() == 1 && commands[0].starts_with(start), "{github:?}");

    for (file, code, rule, uri) in
        [("a, b.json", 1, "QuotaExceeded", "a%2C%20b.json"), ("bad.yaml", 2, "BadInput", "bad.yaml")]
    {
        let run = ask(file, "sarif");
        let result = &serde_json::from_str::<Value>(&run.stdout).unwrap()["runs"][0]["results"][0];
        let place = &result["locations"][0]["physicalLocation"];
        assert_eq!(
            json!([run.code, result["ruleId"], result["level"], place["artifactLocation"]["uri"]]),
            json!([code, rule, "error", uri])
        );
        assert!(
            place["region"]["startLine"].as_u64() >= Some(2) && !result["message"].to_string().contains("%[a]"),
            "{result}"
        );
    }
}

#[test]
fn a_misspelt_field_is_an_error_in_each_of_our_kinds() {
    let (aaq, own) = ("aaq.kubevirt.io/v1alpha1", "tollgate.dev/v1alpha1");
    let grant = json!({"quota": {"kind": "SharedQuota", "name": "a"}, "extra": {"cpu": 1}, "until": "2999-01-01T00:00:00Z", "form": ""});
    for (version, kind, spec, meant) in [
        (aaq, "ApplicationAwareResourceQuota", json!({"hrad": {}}), "hard"),
        (
            aaq,
            "ApplicationAwareClusterResourceQuota",
            json!({"selector": {"labels": {"matchLabel": {}}}, "quota": {}}),
            "matchLabels",
        ),
        (aaq, "AAQ", json!({"namespaceSelectors": {}}), "namespaceSelector"),
        (own, "TollgateConfig", json!({"queue": {"keepRoom": "1m"}}), "keepRoomFor"),
        (own, "SharedQuota", json!({"guarantee": {}}), "guaranteed"),
        (own, "Grant", grant, "from"),
    ] {
        let run = run(&[], &object(version, kind, "tollgate", spec).to_string());
        assert!(run.code == 2 && run.stderr.contains(&format!("unknown field; did you mean {meant}?")), "{run:?}");
    }
}

#[test]
fn a_quota_that_the_api_server_would_refuse_is_an_error() {
    let labelled = with(quota(json!({"cpu": 1})), "metadata/labels", json!({"team": "Data Science"}));
    let run = run(&[], &labelled.to_string());
    assert!(run.code == 2 && run.stderr.contains("is no valid label"), "{run:?}");
}
