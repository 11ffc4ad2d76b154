//! Installs from the packages of Debian and its relatives.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::run;

/// Takes one program that needs only libc out of a package. That needs no root, and starts no service.
pub(super) fn unpack(package: &str, name: &str, program: &Path) -> Result<()> {
    let scratch = tempfile::tempdir_in(program.parent().context("the program has no folder")?)?;
    with_fresh_lists(|| run(apt_get().current_dir(&scratch).args(["download", package])))?;
    let archive = fs::read_dir(&scratch)?.next().context("apt-get fetched nothing")??.path();
    run(Command::new("dpkg-deb").arg("--extract").arg(archive).arg(scratch.path().join("files")))?;
    let unpacked = scratch.path().join("files/usr/bin").join(name);
    fs::rename(unpacked, program).with_context(|| format!("the package {package} has no {name}"))
}

/// Installs for the whole machine.
pub(super) fn install(packages: &[&str]) -> Result<()> {
    ensure!(is_root(), "only root may install {}", packages.join(" and "));
    with_fresh_lists(|| run(apt_get().args(["install", "--yes", "--no-install-recommends"]).args(packages)))
}

/// A new machine has no package lists, or lists that name files which have gone.
fn with_fresh_lists(attempt: impl Fn() -> Result<String>) -> Result<()> {
    match attempt() {
        Err(_) if is_root() => run(apt_get().arg("update")).and_then(|_| attempt()),
        outcome => outcome,
    }
    .map(drop)
}

fn apt_get() -> Command {
    let mut command = Command::new("apt-get");
    command.env("DEBIAN_FRONTEND", "noninteractive").args(["-q", "-o", "DPkg::Lock::Timeout=300"]);
    command
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}
