//! What the chart renders.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::tool;

use super::{CHART, VERSION, documents, manifests, printed};

type ByName = BTreeMap<String, Value>;

fn by_name(yaml: &str) -> Result<ByName> {
    let name = |object: &Value| {
        [&object["kind"], &object["metadata"]["name"]].map(|part| part.as_str().unwrap_or_default()).join("/")
    };
    Ok(documents(yaml)?.into_iter().map(|object| (name(&object), object)).collect())
}

fn render(flags: &[&str]) -> Result<ByName> {
    let mut helm = Command::new(tool("helm")?);
    by_name(&printed(helm.args(["template", "tollgate", CHART, "--kube-version", "1.34.0"]).args(flags))?)
}

#[test]
fn the_chart_and_the_manifests_agree() -> Result<()> {
    let digest = format!("sha256:{}", "ab".repeat(32));
    let (pinned, pinned_image) = (format!("image.digest={digest}"), format!("tollgate@{digest}"));
    let default_image = format!("tollgate:{VERSION}");
    let changed =
        "image.repository=registry.example:5000/tollgate,image.tag=v2,hyperconverged=true,monitoringNamespace=on";
    let cases: [(&[&str], &[&str]); 3] = [
        (&["--namespace", "aaq"], &["--image", &default_image]),
        (&["--namespace", "aaq", "--set", &pinned], &["--image", &pinned_image]),
        (
            &["--namespace", "123", "--set", changed],
            &["-n=123", "--image=registry.example:5000/tollgate:v2", "--hyperconverged", "--monitoring-namespace=on"],
        ),
    ];
    for (values, flags) in cases {
        let (chart, mut plain) =
            (render(&[values, &["--include-crds", "--no-hooks"]].concat())?, by_name(&manifests(flags)?)?);
        // Helm makes it, when given --create-namespace.
        let namespace = plain.remove(&format!("Namespace/{}", values[1]));
        assert_eq!(namespace.unwrap()["metadata"], json!({"name": values[1]}));
        assert_eq!(Vec::from_iter(chart.keys()), Vec::from_iter(plain.keys()));
        for (name, object) in &plain {
            ensure!(
                chart[name] == *object,
                "{name} differs with {values:?}: run `cargo chart`, or edit its template\n chart: {:.3000}\n plain: {:.3000}",
                chart[name].to_string(),
                object.to_string()
            );
        }
    }
    Ok(())
}

#[test]
fn values_place_the_operator_and_the_hook() -> Result<()> {
    let values = "operator.nodeSelector.role=infra,operator.tolerations[0].key=infra,operator.resources.limits.memory=1Gi,imagePullSecrets[0].name=registry";
    let chart = render(&["--set", values])?;
    for name in ["Deployment/aaq-operator", "Job/tollgate-uninstall"] {
        let pod = &chart[name]["spec"]["template"]["spec"];
        assert_eq!(pod["nodeSelector"], json!({"kubernetes.io/os": "linux", "role": "infra"}));
        assert_eq!(pod["imagePullSecrets"], json!([{"name": "registry"}]));
        assert_eq!(pod["tolerations"], json!([{"key": "infra"}]));
        assert_eq!(pod["containers"][0]["resources"]["limits"], json!({"memory": "1Gi"}));
    }
    Ok(())
}

#[test]
fn the_chart_lints_and_refuses_bad_values() -> Result<()> {
    printed(Command::new(tool("helm")?).args(["lint", "--strict", "--kube-version", "1.34.0", CHART]))?;
    let described = &documents(&printed(Command::new(tool("helm")?).args(["show", "chart", CHART]))?)?[0];
    assert_eq!([&described["version"], &described["appVersion"]], [VERSION; 2]);
    for (value, field) in [("hyperconvergd=true", "hyperconvergd"), ("image.digest=latest", "digest")] {
        let error = render(&["--set", value]).unwrap_err().to_string();
        let (_, complaint) = error.split_once("failed:").unwrap();
        assert!(complaint.contains(field), "{error}");
    }
    Ok(())
}
