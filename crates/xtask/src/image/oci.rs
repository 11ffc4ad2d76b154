//! Packs files as an OCI archive with one layer.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use tollgate_testkit::platform;

use super::archive::Archive;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

/// `name` is for Docker, and `full_name` for containerd. Returns the manifest's digest.
pub fn write(name: &str, full_name: &str, files: Archive, config: &Value, output: &Path) -> Result<String> {
    let ((os, architecture), mut layout) = (platform(), Archive::default());
    // Uncompressed, so that the digest depends on no compressor. Tools compress it when they push.
    let layer = Blob::add(&mut layout, "application/vnd.oci.image.layer.v1.tar", files.finish()?);
    let config = json!({
        "created": "1970-01-01T00:00:00Z",
        "os": os,
        "architecture": architecture,
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [layer.descriptor["digest"]]},
    });
    let config = Blob::add(&mut layout, "application/vnd.oci.image.config.v1+json", config.to_string().into());
    let manifest =
        json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config.descriptor, "layers": [layer.descriptor]});
    let mut manifest = Blob::add(&mut layout, MANIFEST, manifest.to_string().into()).descriptor;
    let digest = manifest["digest"].as_str().unwrap_or_default().to_owned();

    let tag = name.rsplit(':').next();
    manifest["annotations"] = json!({"org.opencontainers.image.ref.name": tag, "io.containerd.image.name": full_name});
    layout.file("oci-layout", json!({"imageLayoutVersion": "1.0.0"}).to_string());
    layout.file("index.json", json!({"schemaVersion": 2, "manifests": [manifest]}).to_string());
    // What `docker load` reads.
    let for_docker = json!([{"Config": config.path, "RepoTags": [name], "Layers": [layer.path]}]);
    layout.file("manifest.json", for_docker.to_string());

    output.parent().map(fs::create_dir_all).transpose()?;
    fs::write(output, layout.finish()?).with_context(|| format!("cannot write {}", output.display()))?;
    Ok(digest)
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
