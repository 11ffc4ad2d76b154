//! Builds the OCI image with no daemon. The same binary and libraries give the same bytes.

mod archive;
mod libraries;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use self::archive::Archive;
use tollgate_testkit::{output_of, platform};

/// Where the binary is in the image.
pub const PROGRAM: &str = "/usr/bin/tollgate";
/// A number, so that the kubelet can tell that it is not root.
pub const USER: &str = "65532:65532";

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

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
    let (os, architecture) = platform();
    ensure!(os == "linux", "an image needs a Linux binary; use the Dockerfile here");
    let labels = json!({
        "org.opencontainers.image.title": "tollgate",
        "org.opencontainers.image.description": "VM-aware quota for Kubernetes",
        "org.opencontainers.image.licenses": "Apache-2.0",
        "org.opencontainers.image.version": version,
        "org.opencontainers.image.revision": commit,
    });

    let mut layout = Archive::default();
    // Uncompressed, so that the digest depends on no compressor. Tools compress it when they push.
    let layer = Blob::add(&mut layout, "application/vnd.oci.image.layer.v1.tar", files(binary)?.finish()?);
    let config = json!({
        "created": "1970-01-01T00:00:00Z",
        "os": os,
        "architecture": architecture,
        "config": {"User": USER, "Entrypoint": [PROGRAM], "Env": ["PATH=/usr/bin"], "WorkingDir": "/", "Labels": labels},
        "rootfs": {"type": "layers", "diff_ids": [layer.descriptor["digest"]]},
    });
    let config = Blob::add(&mut layout, "application/vnd.oci.image.config.v1+json", config.to_string().into());
    let manifest =
        json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config.descriptor, "layers": [layer.descriptor]});
    let mut manifest = Blob::add(&mut layout, MANIFEST, manifest.to_string().into()).descriptor;
    let digest = manifest["digest"].as_str().unwrap_or_default().to_owned();
    manifest["annotations"] = json!({
        "org.opencontainers.image.ref.name": version,
        "io.containerd.image.name": format!("docker.io/library/{name}"),
    });
    layout.file("oci-layout", json!({"imageLayoutVersion": "1.0.0"}).to_string());
    layout.file("index.json", json!({"schemaVersion": 2, "manifests": [manifest]}).to_string());
    // What `docker load` reads.
    let for_docker = json!([{"Config": config.path, "RepoTags": [name], "Layers": [layer.path]}]);
    layout.file("manifest.json", for_docker.to_string());

    output.parent().map(fs::create_dir_all).transpose()?;
    fs::write(output, layout.finish()?).with_context(|| format!("cannot write {}", output.display()))?;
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

struct Blob {
    path: String,
    descriptor: Value,
}

impl Blob {
    fn add(layout: &mut Archive, media_type: &str, content: Vec<u8>) -> Self {
        let hash: String = digest(&SHA256, &content).as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        let descriptor = json!({"mediaType": media_type, "digest": format!("sha256:{hash}"), "size": content.len()});
        let path = format!("blobs/sha256/{hash}");
        layout.file(&path, content);
        Self { path, descriptor }
    }
}
