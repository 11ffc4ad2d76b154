//! Runs the binary under test.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

pub const BINARY: &str = env!("CARGO_BIN_EXE_tollgate");
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// A program that knows of no cluster and has no preference about colour.
pub fn bare(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env("KUBECONFIG", "/nonexistent").env("TERM", "xterm").stdin(Stdio::null()).kill_on_drop(true);
    command.env_remove("NO_COLOR").env_remove("KUBERNETES_SERVICE_HOST");
    command
}

pub async fn stdout(command: &mut Command) -> Result<String> {
    let ran = command.output().await?;
    ensure!(ran.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&ran.stderr));
    Ok(String::from_utf8(ran.stdout)?)
}

/// What a command that must fail says.
pub async fn complaint(command: &mut Command) -> Result<String> {
    let ran = command.output().await?;
    ensure!(!ran.status.success() && ran.stdout.is_empty(), "{command:?} did not fail cleanly");
    Ok(String::from_utf8(ran.stderr)?.trim_end().into())
}

/// What a command that must succeed prints.
pub fn printed(command: &mut std::process::Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "{command:?} failed: {stderr}{stdout}");
    Ok(stdout)
}

pub fn manifests(flags: &[&str]) -> Result<String> {
    printed(std::process::Command::new(BINARY).arg("manifests").args(flags))
}

/// Checks that `run` gave one line of error beside its log, which mentions each of these.
#[track_caller]
pub fn assert_one_line(output: &str, mentions: &[&str]) {
    let errors: Vec<_> = output.lines().filter(|line| !line.starts_with('{')).collect();
    let [error] = errors[..] else { panic!("not one line: {output}") };
    for mention in mentions {
        assert!(error.contains(mention), "{error:?} does not mention {mention:?}");
    }
}
