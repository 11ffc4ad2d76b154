//! A pod's volumes as folders, and its service account as a kubeconfig.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use kube::api::PostParams;
use serde_json::{Value, json};

use super::Host;
use super::pod::LocalPod;
use crate::vocabulary::{items, text};
use crate::{Kind, Objects};

/// Creates every volume, or brings its files up to date.
pub(super) async fn fill(host: &Host, pod: &LocalPod) -> Result<()> {
    let object = pod.object();
    fs::create_dir_all(&pod.folder)?;
    for volume in items(&object["spec"]["volumes"]) {
        let name = text(&volume["name"]);
        let folder = pod.folder.join(name);
        fs::create_dir_all(&folder)?;
        if let Some(source) = volume.get("secret") {
            project(&folder, source, data(host, pod, Kind::SECRET, &source["secretName"], source).await?)?;
        } else if let Some(source) = volume.get("configMap") {
            project(&folder, source, data(host, pod, Kind::CONFIG_MAP, &source["name"], source).await?)?;
        } else if !is_token(volume) && volume.get("emptyDir").is_none() {
            bail!("the sandbox cannot mount volume {name}");
        }
    }
    Ok(())
}

/// The volume that the API server adds, unless the pod or its account declines the token.
pub(super) fn is_token(volume: &Value) -> bool {
    text(&volume["name"]).starts_with("kube-api-access-")
}

/// The contents of a Secret or ConfigMap. It may be absent only if `reference` says that it is optional.
pub(super) async fn data(
    host: &Host,
    pod: &LocalPod,
    kind: Kind,
    name: &Value,
    reference: &Value,
) -> Result<BTreeMap<String, Vec<u8>>> {
    let object = Objects::namespaced(&host.client, kind, &pod.namespace).get_opt(text(name)).await?;
    ensure!(object.is_some() || reference["optional"] == true, "{} {name} not found", kind.kind);
    let object = object.unwrap_or_default();
    let mut data = BTreeMap::new();
    for (field, encoded) in [("data", kind == Kind::SECRET), ("binaryData", true)] {
        for (key, value) in object[field].as_object().into_iter().flatten() {
            data.insert(key.clone(), if encoded { BASE64_STANDARD.decode(text(value))? } else { text(value).into() });
        }
    }
    Ok(data)
}

fn project(folder: &Path, source: &Value, data: BTreeMap<String, Vec<u8>>) -> Result<()> {
    let chosen = items(&source["items"]);
    for item in chosen {
        ensure!(data.contains_key(text(&item["key"])) || source["optional"] == true, "no key {}", item["key"]);
    }
    for (key, content) in &data {
        let renamed = chosen.iter().find(|item| item["key"] == *key).map(|item| text(&item["path"]));
        if let Some(path) = renamed.or(chosen.is_empty().then_some(key.as_str())) {
            replace(&folder.join(path), content)?;
        }
    }
    Ok(())
}

/// A reader sees the old file or the new one, never a part.
fn replace(path: &Path, content: &[u8]) -> Result<()> {
    if !fs::read(path).is_ok_and(|old| old == content) {
        let folder = path.parent().context("a file has a folder")?;
        fs::create_dir_all(folder)?;
        let draft = folder.join("..draft");
        fs::write(&draft, content)?;
        fs::rename(draft, path)?;
    }
    Ok(())
}

/// Writes a kubeconfig with a new token of the pod's service account.
pub(super) async fn kubeconfig(host: &Host, pod: &LocalPod) -> Result<PathBuf> {
    let object = pod.object();
    let bound = json!({"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": object["metadata"]["uid"]});
    let request = json!({
        "apiVersion": "authentication.k8s.io/v1",
        "kind": "TokenRequest",
        "spec": {"expirationSeconds": 86_400, "boundObjectRef": bound},
    });
    let answer: Value = Api::<ServiceAccount>::namespaced(host.client.clone(), &pod.namespace)
        .create_subresource("token", text(&object["spec"]["serviceAccountName"]), &PostParams::default(), &request)
        .await?;
    let cluster =
        json!({"server": format!("https://{}", host.api_server), "certificate-authority-data": host.ca_bundle});
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "sandbox", "cluster": cluster}],
        "users": [{"name": "pod", "user": {"token": answer["status"]["token"]}}],
        "contexts": [{"name": "pod", "context": {"cluster": "sandbox", "user": "pod", "namespace": pod.namespace}}],
        "current-context": "pod",
    });
    let path = pod.folder.join("pod.kubeconfig");
    replace(&path, config.to_string().as_bytes())?;
    Ok(path)
}
