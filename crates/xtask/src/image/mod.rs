//! Builds the OCI image with no daemon. The same binary and libraries give the same bytes.

pub(crate) mod archive;
mod libraries;
pub(crate) mod oci;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use self::archive::Archive;
use tollgate_testkit::{output_of, platform};

/// Where the binary is in the image.
pub const PROGRAM: &str = "/usr/bin/tollgate";
/// A number, so that the kubelet can tell that it is not root.
pub const USER: &str = "65532:65532";

#[derive(Debug, PartialEq, Eq)]
pub struct Image {
    /// Such as `tollgate:0.1.0`.
    pub name: String,
    /// The manifest's.
    pub digest: String,
}

/// Packs `binary`, which must run on this machine, and writes the image to `output` as an OCI archive.
pub fn build(binary: &Path, output: &Path) -> Result<Image> {
    let binary = &fs::canonicalize(binary).with_context(|| format!("cannot read {}", binary.display()))?;
    let (version, commit) = identify(binary)?;
    let name = format!("tollgate:{version}");

    ensure!(platform().0 == "linux", "an image needs a Linux binary; use the Dockerfile here");
    let labels = json!({
        "org.opencontainers.image.title": "tollgate",
        "org.opencontainers.image.description": "VM-aware quota for Kubernetes",
        "org.opencontainers.image.licenses": "Apache-2.0",
        "org.opencontainers.image.version": version,
        "org.opencontainers.image.revision": commit,
    });

    let config =
        json!({"User": USER, "Entrypoint": [PROGRAM], "Env": ["PATH=/usr/bin"], "WorkingDir": "/", "Labels": labels});
    let digest = oci::write(&name, &format!("docker.io/library/{name}"), files(binary)?, &config, output)?;
    Ok(Image { name, digest })
}

/// The version and the commit.
fn identify(binary: &Path) -> Result<(String, String)> {
    let answer = output_of(Command::new(binary).arg("--version")).unwrap_or_default();
    let parts = answer.trim_end().strip_prefix("tollgate ").and_then(|rest| rest.strip_suffix(')'));
    let (version, commit) = parts
        .and_then(|rest| rest.split_once(" (commit "))
        .with_context(|| format!("{} is not a tollgate that runs on this machine", binary.display()))?;
    Ok((version.into(), commit.into()))
}

fn files(binary: &Path) -> Result<Archive> {
    let read = |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    let mut files = Archive::default();
    files.program(PROGRAM, read(binary)?);
    for library in libraries::needed_by(binary)? {
        files.program(&library, read(&library)?);
    }
    for notice in libraries::notices() {
        files.file(notice, read(notice)?);
    }
    files.file("usr/share/doc/tollgate/LICENSE", include_str!("../../../../LICENSE"));
    files.file("etc/passwd", format!("root:x:0:0::/:/sbin/nologin\nnonroot:x:{USER}::/:/sbin/nologin\n"));
    files.file("etc/group", "root:x:0:\nnonroot:x:65532:\n");
    files.file("etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");
    Ok(files)
}
