//! The chart, the image and the version.

mod chart;
mod image;

use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::common::program::{BINARY, ROOT, VERSION, manifests, printed};
use tollgate_xtask::chart::CHART;

fn documents(yaml: &str) -> Result<Vec<Value>> {
    Ok(serde_saphyr::from_multiple(yaml)?)
}

#[test]
fn the_version_names_the_commit() -> Result<()> {
    let head = || printed(Command::new("git").current_dir(ROOT).args(["rev-parse", "HEAD"]));
    let commit = match option_env!("TOLLGATE_COMMIT").filter(|given| !given.is_empty()) {
        Some(given) => given.into(),
        None if std::path::Path::new(ROOT).join(".git").exists() => head()?,
        None => "unknown".into(),
    };
    assert_eq!(printed(Command::new(BINARY).arg("--version"))?, format!("tollgate {VERSION} (commit {commit:.12})\n"));
    Ok(())
}

#[test]
fn manifests_refuses_bad_flags() {
    for (flags, cause) in [
        (&["--namespace", "Not_A_Name"][..], "lower-case"),
        (&["--image", ""], "expected an image"),
        (&["--image", "a b"], "expected an image"),
        (&["--image", "tollgate:"], "expected an image"),
        (&["--image", "https://registry.example/tollgate"], "expected an image"),
        (&["--crds-only", "--from-hyperconverged", "-"], "cannot be used with"),
    ] {
        let error = manifests(flags).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn crds_only_prints_the_definitions_of_a_whole_install() -> Result<()> {
    let mut all = documents(&manifests(&[])?)?;
    all.retain(|object| object["kind"] == "CustomResourceDefinition");
    assert_eq!(all.len(), 8);
    assert!(documents(&manifests(&["--crds-only"])?)? == all);
    Ok(())
}
