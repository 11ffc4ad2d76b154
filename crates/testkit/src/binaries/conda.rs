//! Installs from conda-forge.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::on_path;

/// The quickest conda client on `PATH`.
pub(super) fn find() -> Option<PathBuf> {
    ["micromamba", "mamba", "conda"].into_iter().find_map(on_path)
}

pub(super) fn install(tool: &Path, prefix: &Path, packages: &[&str], lock: &File) -> Result<()> {
    let status = Command::new(tool)
        .args(["create", "--yes", "--prefix"])
        .arg(prefix)
        .args(["--override-channels", "-c", "conda-forge"])
        .args(packages)
        // Inheriting the lock keeps it held if the installer outlives us.
        .stdin(lock.try_clone()?)
        .stdout(std::io::stderr())
        .status()
        .with_context(|| format!("cannot run {}", tool.display()))?;
    ensure!(status.success(), "{} failed ({status})", tool.display());
    Ok(())
}
