//! The chart's files that come from the code. `cargo chart` rewrites them.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use tollgate_api::kind::Kind;
use tollgate_api::names::KEYS_SECRET;
use tollgate_api::rbac::{Rules, rule, rule_for};
use tollgate_install::manifests::{crds, operator_rules};
use tollgate_install::monitoring::{PROMETHEUS_RULE, SERVICE_MONITOR};
use tollgate_install::{exit, inventory};

pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../charts/tollgate");

const FOLDERS: [&str; 2] = ["crds", "generated"];

/// What `tollgate uninstall` needs when it keeps the quotas.
fn uninstall_rules() -> Rules {
    let mut rules = exit::rules();
    for part in [inventory::applied(), inventory::operated(), inventory::kept()].concat() {
        let verbs: &[&str] = if part.name == KEYS_SECRET { &["get"] } else { &["get", "delete"] };
        let scope = if part.namespaced { &mut rules.local } else { &mut rules.cluster };
        scope.push(rule_for(part.kind, &[part.name], verbs));
    }
    let definitions = crds();
    let definitions: Vec<&str> = definitions.iter().filter_map(|crd| crd["metadata"]["name"].as_str()).collect();
    rules.cluster.extend([
        rule(Kind::AAQ, &["get", "delete"]),
        rule(Kind::NAMESPACE, &["get", "list"]),
        rule_for(Kind::CRD, &definitions, &["get", "patch"]),
        rule_for(SERVICE_MONITOR, &["tollgate"], &["get", "list", "delete"]),
        rule_for(PROMETHEUS_RULE, &["tollgate"], &["get", "list", "delete"]),
    ]);
    rules
}

fn wanted() -> Result<BTreeMap<PathBuf, String>> {
    let (plain, deriving) = (operator_rules(false), operator_rules(true));
    let added = deriving.cluster.strip_prefix(&plain.cluster[..]).context("--hyperconverged only adds rules")?;
    let uninstall = uninstall_rules();
    let mut files: Vec<(String, Value)> = vec![
        (
            "generated/operator-rules".into(),
            json!({"cluster": plain.cluster, "local": plain.local, "hyperconverged": added}),
        ),
        ("generated/uninstall-rules".into(), json!({"cluster": uninstall.cluster, "local": uninstall.local})),
    ];
    files.extend(crds().into_iter().map(|crd| {
        let plural = crd["spec"]["names"]["plural"].as_str().unwrap_or_default();
        (format!("crds/{plural}"), crd)
    }));
    let file = |(name, content): (String, Value)| {
        let text = format!("# Written by `cargo chart`. Do not edit.\n{}", serde_saphyr::to_string(&content)?);
        Ok((Path::new(CHART).join(format!("{name}.yaml")), text))
    };
    files.into_iter().map(file).collect()
}

fn present() -> Result<BTreeMap<PathBuf, String>> {
    let mut files = BTreeMap::new();
    for folder in FOLDERS {
        for entry in fs::read_dir(Path::new(CHART).join(folder))? {
            let path = entry?.path();
            files.insert(path.clone(), fs::read_to_string(path)?);
        }
    }
    Ok(files)
}

pub fn write() -> Result<()> {
    let wanted = wanted()?;
    present()?.keys().try_for_each(fs::remove_file)?;
    Ok(wanted.iter().try_for_each(|(path, text)| fs::write(path, text))?)
}

#[test]
fn generated_files_are_fresh() -> Result<()> {
    let (wanted, present) = (wanted()?, present()?);
    let stale = wanted.keys().chain(present.keys()).find(|path| wanted.get(*path) != present.get(*path));
    assert_eq!(stale, None, "it is out of date: run `cargo chart`");
    Ok(())
}
