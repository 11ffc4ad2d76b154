//! `tollgate manifests --from-hyperconverged`.

use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};

use crate::common::hyperconverged::{AAQ, defaults, everything, from_file, source};
use crate::common::program::{BINARY, manifests, printed};

fn derive(version: &str, spec: Value) -> Result<Value> {
    let mut aaq: Value = serde_saphyr::from_str(&from_file(source(version, spec).to_string())?)?;
    assert_eq!((&aaq["kind"], &aaq["metadata"]["name"]), (&json!("AAQ"), &json!(AAQ)));
    Ok(aaq["spec"].take())
}

#[test]
fn both_versions_give_the_same_aaq() -> Result<()> {
    let [v1, v1beta1, derived] = everything();
    assert_eq!(derive("v1", v1)?, derived);
    assert_eq!(derive("v1beta1", v1beta1)?, derived);
    assert_eq!(derive("v1", json!({"deployment": {"applicationAwareConfig": {"enable": true}}}))?, defaults());
    assert_eq!(derive("v1beta1", json!({"enableApplicationAwareQuota": true, "infra": {}}))?, defaults());
    Ok(())
}

#[test]
fn earlier_names_count_unless_the_later_are_set() -> Result<()> {
    let mut spec = json!({
        "featureGates": {"enableApplicationAwareQuota": true},
        "applicationAwareConfig": {"enableClusterAppsResourceQuota": true},
    });
    assert_eq!(derive("v1beta1", spec.clone())?["configuration"]["allowApplicationAwareClusterResourceQuota"], true);
    spec["applicationAwareConfig"]["allowApplicationAwareClusterResourceQuota"] = false.into();
    assert_eq!(derive("v1beta1", spec.clone())?, defaults());
    spec["enableApplicationAwareQuota"] = false.into();
    assert_eq!(from_file(source("v1beta1", spec).to_string())?, "");
    Ok(())
}

#[test]
fn it_is_off_by_default() -> Result<()> {
    for (version, spec) in [("v1", Value::Null), ("v1beta1", json!({})), ("v1", json!({"featureGates": []}))] {
        assert_eq!(from_file(source(version, spec).to_string())?, "");
    }
    Ok(())
}

#[test]
fn an_empty_selector_stays_since_it_selects_all() -> Result<()> {
    let spec = json!({"enableApplicationAwareQuota": true, "applicationAwareConfig": {"namespaceSelector": {}}});
    assert_eq!(derive("v1beta1", spec)?["namespaceSelector"], json!({}));
    Ok(())
}

#[test]
fn it_reads_lists_several_documents_and_standard_input() -> Result<()> {
    let object = source("v1beta1", json!({"enableApplicationAwareQuota": true}));
    let expected = from_file(object.to_string())?;
    assert!(expected.contains(AAQ));
    assert_eq!(from_file(format!("kind: Namespace\n---\n{}", serde_saphyr::to_string(&object)?))?, expected);

    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, json!({"kind": "List", "items": [object]}).to_string())?;
    let mut piped = Command::new(BINARY);
    assert_eq!(printed(piped.args(["manifests", "--from-hyperconverged", "-"]).stdin(file.reopen()?))?, expected);
    Ok(())
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let v1 = |config: Value, security: Value| {
        let mut spec = json!({"deployment": {"applicationAwareConfig": config}, "security": security});
        spec["deployment"]["applicationAwareConfig"]["enable"] = true.into();
        source("v1", spec).to_string().into_bytes()
    };
    let beta = |spec| source("v1beta1", spec).to_string().into_bytes();
    let unknown_operator = json!({"matchExpressions": [{"key": "a", "operator": "Near"}]});
    let cases: [(Vec<u8>, &str); 13] = [
        (beta(json!({"enableApplicationAwareQuota": "true"})), "spec.enableApplicationAwareQuota: invalid type"),
        (beta(json!({"featureGates": "all"})), "spec.featureGates: must be an object"),
        (v1(json!({"vmiCalcConfigName": "Free"}), json!({})), "applicationAwareConfig.vmiCalcConfigName: unknown"),
        (v1(json!({"namespaceSelector": unknown_operator}), json!({})), "Config.namespaceSelector.matchExpressions[0]"),
        (
            v1(json!({}), json!({"certConfig": {"ca": {"duration": "2d"}}})),
            "spec.security.certConfig.ca.duration: must",
        ),
        (
            v1(json!({}), json!({"certConfig": {"ca": {"duration": 5}}})),
            "spec.security.certConfig.ca.duration: invalid",
        ),
        (source("v2", json!({})).to_string().into(), "apiVersion: must be"),
        ([beta(json!({})), beta(json!({}))].join(&b"\n---\n"[..]), "but has 2"),
        (Vec::new(), "but has 0"),
        (b"a: [".into(), "neither YAML nor JSON"),
        (vec![b'['; 100_000], "neither YAML nor JSON"),
        (vec![0xff], "not UTF-8"),
        (vec![b' '; (4 << 20) + 1], "larger than 4 MiB"),
    ];
    for (content, cause) in cases {
        let error = from_file(content).unwrap_err().to_string();
        assert!(error.contains(cause), "{error} lacks {cause:?}");
    }
    let error = manifests(&["--from-hyperconverged", "absent.yaml"]).unwrap_err().to_string();
    assert!(error.contains("from absent.yaml: No such file"), "{error}");
}
