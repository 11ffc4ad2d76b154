//! Unpacks the packages of Debian and its relatives into the cache. That needs no root, and changes nothing else.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::output_of;

/// What to take out of a package.
pub(super) struct Package {
    pub name: &'static str,
    /// Where it puts the program, from the root.
    pub program: &'static str,
    /// The program needs libraries from other packages.
    pub with_dependencies: bool,
}

/// Unpacks these into the folder `root` under `prefix`.
pub(super) fn extract(packages: &[&str], with_dependencies: bool, prefix: &Path) -> Result<()> {
    let (state, root) = (tempfile::tempdir_in(prefix)?, prefix.join("root"));
    let archives = state.path().join("archives");
    for folder in [archives.clone(), state.path().join("lists")] {
        fs::create_dir_all(folder.join("partial"))?;
    }
    // Lists of its own, since a new machine has none, and only root may fetch the system's.
    let apt_get = || {
        let mut command = Command::new("apt-get");
        command.current_dir(&archives).args(["-q", "-o", "Debug::NoLocking=1"]);
        command.arg(format!("-oDir::State::Lists={}/lists", state.path().display()));
        command.arg(format!("-oDir::Cache={}", state.path().display()));
        command
    };
    output_of(apt_get().arg("update"))?;
    let fetch: &[&str] = match with_dependencies {
        true => &["install", "--download-only", "--reinstall", "--yes", "--no-install-recommends"],
        false => &["download"],
    };
    output_of(apt_get().args(fetch).args(packages))?;
    for entry in fs::read_dir(&archives)? {
        let archive = entry?.path();
        if archive.extension().is_some_and(|extension| extension == "deb") {
            output_of(Command::new("dpkg-deb").arg("--extract").arg(archive).arg(&root))?;
        }
    }
    Ok(())
}

/// Unpacks it under `prefix`, and makes `launcher` a script that runs it from there.
pub(super) fn unpack(package: &Package, prefix: &Path, launcher: &Path) -> Result<()> {
    extract(&[package.name], package.with_dependencies, prefix)?;
    let root = prefix.join("root");
    ensure!(root.join(package.program).is_file(), "the package {} has no /{}", package.name, package.program);
    fs::write(root.join("fonts.conf"), FONTS)?;
    fs::write(launcher, LAUNCHER.replace("PROGRAM", package.program))?;
    fs::set_permissions(launcher, fs::Permissions::from_mode(0o755)).context("cannot write the launcher")
}

const LAUNCHER: &str = r#"#!/bin/sh
root=$(dirname "$0")/../root
for folder in "$root"/lib/*-linux-gnu "$root"/usr/lib/*-linux-gnu "$root"/usr/lib/*-linux-gnu/*/; do
  LD_LIBRARY_PATH=$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
done
export LD_LIBRARY_PATH FONTCONFIG_FILE="$root/fonts.conf"
exec "$root/PROGRAM" "$@"
"#;

/// A browser needs some font, which the machine may lack.
const FONTS: &str = r#"<fontconfig>
  <dir>/usr/share/fonts</dir>
  <dir prefix="relative">usr/share/fonts</dir>
  <cachedir prefix="xdg">fontconfig</cachedir>
  <include ignore_missing="yes">/etc/fonts/conf.d</include>
</fontconfig>
"#;
