//! Runs cargo from a program that cargo runs.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// Cargo, in the workspace's root.
pub fn command() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(crate::ROOT).stderr(Stdio::inherit());
    // `cargo run` sets these, and ring's build script starts again whenever they change.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Profile {
    Dev,
    /// For what is measured or shipped. Linking this program that way too would take many minutes.
    Release,
}

/// Builds a target, such as `--bin` `tollgate`, and returns its path.
pub fn build(kind: &str, name: &str, profile: Profile) -> Result<PathBuf> {
    build_with(command(), kind, name, profile)
}

pub fn build_with(mut cargo: Command, kind: &str, name: &str, profile: Profile) -> Result<PathBuf> {
    cargo
        .args(["build", kind, name, "--message-format=json-render-diagnostics"])
        .args((profile == Profile::Release).then_some("--release"));
    let output = cargo.output().context("cannot run cargo")?;
    ensure!(output.status.success(), "{name} did not build");
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|message| message["target"]["name"] == name)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo built no executable")
}
