//! The loader and the shared libraries that the binary needs.
//!
//! They are copied, not linked in: the image then holds the very binary that was tested and released, and a static
//! glibc may still load its resolver at run time.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Before 2.34, glibc loads these to look up a name, so `ldd` does not show them.
const RESOLVERS: [&str; 2] = ["libnss_files.so.2", "libnss_dns.so.2"];

/// Each at the path where the loader looks for it. A static binary has none.
pub(super) fn needed_by(binary: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut libraries = linked_to(binary)?;
    if let Some(libc) = libraries.iter().find(|library| library.ends_with("libc.so.6")).cloned() {
        for resolver in RESOLVERS.map(|name| libc.with_file_name(name)).into_iter().filter(|path| path.is_file()) {
            libraries.extend(linked_to(&resolver)?);
            libraries.insert(resolver);
        }
    }
    Ok(libraries)
}

/// The libraries' licences, where Debian and its relatives keep them.
pub(super) fn notices() -> impl Iterator<Item = &'static Path> {
    ["/usr/share/doc/libc6/copyright", "/usr/share/doc/libgcc-s1/copyright", "/usr/share/common-licenses/LGPL-2.1"]
        .into_iter()
        .map(Path::new)
        .filter(|path| path.is_file())
}

fn linked_to(file: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut ldd = Command::new("ldd");
    // Cargo sets the first, and neither will be set in the container.
    ldd.arg(file).env_remove("LD_LIBRARY_PATH").env_remove("LD_PRELOAD").env("LC_ALL", "C");
    let output = ldd.output().context("cannot run ldd")?;
    let (listing, complaint) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let is_static = complaint.contains("not a dynamic executable");
    ensure!(
        (output.status.success() || is_static) && !listing.contains("not found"),
        "cannot find the libraries of {}: {listing}{complaint}",
        file.display()
    );
    Ok(listing.split_whitespace().filter(|word| word.starts_with('/')).map(PathBuf::from).collect())
}
