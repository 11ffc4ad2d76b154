//! Deriving with no cluster.

use super::{GROUP, KIND, derive};
use anyhow::{Result, anyhow, bail, ensure};
use serde_json::Value;

/// More than etcd stores for one object.
pub const MAX_FILE_BYTES: usize = 4 << 20;

/// The `AAQ` that the one `HyperConverged` in this YAML or JSON asks for, or none if it switches it off.
pub fn from_file(text: &str) -> Result<Option<Value>> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(text).map_err(|error| {
        anyhow!("it is neither YAML nor JSON: {}", error.to_string().lines().next().unwrap_or_default())
    })?;
    // `kubectl get` with no name prints a list.
    let objects = documents.iter().flat_map(|document| match &document["items"] {
        Value::Array(items) => items.as_slice(),
        _ => std::slice::from_ref(document),
    });
    let found: Vec<&Value> = objects.filter(|object| object["kind"] == KIND).collect();
    let [object] = found[..] else { bail!("it must hold one {KIND} object, but has {}", found.len()) };
    let version = object["apiVersion"].as_str().and_then(|text| text.strip_prefix(GROUP));
    ensure!(matches!(version, Some("/v1" | "/v1beta1")), "apiVersion: must be {GROUP}/v1 or {GROUP}/v1beta1");
    Ok(derive::spec(object)?.as_ref().map(derive::object))
}
