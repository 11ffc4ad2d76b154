//! Builds the last release from git history, and runs the tests that need it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tollgate_testkit::output_of;

use crate::{ROOT, cargo};

/// The commit of the last release.
pub const COMMIT: &str = "9a75800e14eb4d20ed65a7a4e538974fb4507612";

#[derive(clap::Args)]
pub struct Options {
    /// The released `tollgate` [default: build it from git history]
    #[arg(long)]
    released: Option<PathBuf>,
}

pub fn upgrade_test(options: Options) -> Result<bool> {
    run_tests("TOLLGATE_RELEASED", options, &["--ignored", "released::upgrade::"])
}

pub fn record_golden_files(options: Options) -> Result<bool> {
    run_tests("TOLLGATE_RECORD", options, &["released::golden::"])
}

/// The tests find the released binary in `variable`.
fn run_tests(variable: &str, Options { released }: Options, selection: &[&str]) -> Result<bool> {
    let binary = released.map_or_else(build, Ok)?;
    let binary = binary.canonicalize().with_context(|| format!("cannot read {}", binary.display()))?;
    let mut tests = cargo::command();
    tests.args(["test", "--test", "cluster", "--"]).args(selection).env(variable, binary);
    Ok(tests.status().context("cannot run cargo")?.success())
}

fn build() -> Result<PathBuf> {
    let folder = Path::new(ROOT).join("target/released");
    let (archive, source) = (folder.join("source.tar"), folder.join(COMMIT));
    std::fs::create_dir_all(&source)?;
    output_of(Command::new("git").current_dir(ROOT).args(["archive", COMMIT, "--output"]).arg(&archive))
        .context("cannot find the last release in git history; in a shallow clone, run `git fetch --unshallow`")?;
    tar::Archive::new(std::fs::File::open(archive)?).unpack(&source)?;
    // Cargo would merge its aliases with this checkout's, and fail where they differ in form.
    std::fs::remove_dir_all(source.join(".cargo"))?;
    let mut cargo = cargo::command();
    cargo.current_dir(source).env("CARGO_TARGET_DIR", folder.join("target")).env("TOLLGATE_COMMIT", COMMIT);
    cargo::build_with(cargo, "--bin", "tollgate", cargo::Profile::Dev)
}
