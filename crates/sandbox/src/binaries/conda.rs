//! Installs from conda-forge.

use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::KUBERNETES_VERSION;

/// The quickest conda client on `PATH`.
pub(super) fn find() -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    ["micromamba", "mamba", "conda"]
        .iter()
        .flat_map(|tool| env::split_paths(&path).map(move |folder| folder.join(tool)))
        .find(|candidate| candidate.is_file())
}

pub(super) fn install(tool: &Path, prefix: &Path, lock: &File) -> Result<()> {
    let status = Command::new(tool)
        .args(["create", "--yes", "--prefix"])
        .arg(prefix)
        .args(["--override-channels", "-c", "conda-forge", "etcd"])
        .arg(format!("kubernetes-server={KUBERNETES_VERSION}"))
        .arg(format!("kubernetes-client={KUBERNETES_VERSION}"))
        // Inheriting the lock keeps it held if the installer outlives us.
        .stdin(lock.try_clone()?)
        .stdout(std::io::stderr())
        .status()
        .with_context(|| format!("cannot run {}", tool.display()))?;
    ensure!(status.success(), "{} failed ({status})", tool.display());
    Ok(())
}
