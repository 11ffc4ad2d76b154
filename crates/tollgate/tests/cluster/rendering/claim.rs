//! Claims in a short notation: `RWO+ROX/F` is two access modes on a file system, and `/` leaves both open.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{Identity, Kind, Namespace, Objects, eventually, nanos, refusal};

pub const LABEL: &str = "cdi.kubevirt.io/applyStorageProfile";
pub const EARLIER_LABEL: &str = "cdi.kubevirt.io/useStorageProfile";
pub const CONTENT_TYPE: &str = "cdi.kubevirt.io/storage.contentType";
pub const RENDERED: &str = "tollgate.dev/rendered";
/// 1Gi with CDI's usual overhead.
pub const PADDED: &str = "1138166334";

/// The fields `accessModes` and `volumeMode`.
pub fn modes(text: &str) -> Value {
    let (access, volume) = text.split_once('/').expect("a slash");
    let long = |mode| match mode {
        "RWO" => "ReadWriteOnce",
        "ROX" => "ReadOnlyMany",
        "RWX" => "ReadWriteMany",
        "B" => "Block",
        "F" => "Filesystem",
        "" => "FromStorageProfile",
        _ => panic!("no mode is called {mode}"),
    };
    json!({"accessModes": access.split_terminator('+').map(long).collect::<Vec<_>>(), "volumeMode": long(volume)})
}

pub fn property_sets(sets: &str) -> Value {
    sets.split_whitespace().map(modes).collect()
}

pub fn claims(namespace: &Namespace) -> Objects {
    namespace.objects(Identity::Tenant, Kind::CLAIM)
}

/// A claim before it is submitted.
#[derive(Clone)]
pub struct Claim(pub Value);

impl Claim {
    /// One that asks to be rendered. An empty `size` requests none.
    pub fn new(class: &str, given: &str, size: &str) -> Self {
        let mut spec = modes(given);
        spec["storageClassName"] = class.into();
        if !size.is_empty() {
            spec["resources"] = json!({"requests": {"storage": size}});
        }
        Self(json!({"metadata": {"generateName": "disk-", "labels": {LABEL: "true"}}, "spec": spec}))
    }

    pub fn named(self, name: &str) -> Self {
        self.meta("name", name.into())
    }

    pub fn labels(self, labels: Value) -> Self {
        self.meta("labels", labels)
    }

    pub fn meta(mut self, field: &str, value: Value) -> Self {
        self.0["metadata"][field] = value;
        self
    }

    pub fn annotated(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["annotations"][key] = value.into();
        self
    }

    pub fn spec(mut self, field: &str, value: Value) -> Self {
        self.0["spec"][field] = value;
        self
    }

    pub fn without(self, field: &str) -> Self {
        self.spec(field, Value::Null)
    }

    pub async fn create(&self, claims: &Objects) -> Result<Value> {
        claims.create(self.0.clone()).await
    }

    /// Checks what a dry run makes of it.
    pub async fn becomes(&self, claims: &Objects, expected: &str, size: &str) -> Result<Value> {
        let outcome = claims.dry_run(self.0.clone()).await;
        outcome.and_then(|stored| check(&stored, expected, size).map(|()| stored)).with_context(|| self.0.to_string())
    }

    /// For a result that waits on a watch.
    pub async fn comes_to_be(&self, claims: &Objects, expected: &str, size: &str) -> Result<Value> {
        eventually(&format!("a claim to become {expected} of {size}"), || self.becomes(claims, expected, size)).await
    }

    /// Checks that the webhook refuses it with all of `words`, and returns the message.
    pub async fn is_refused(&self, claims: &Objects, words: &[&str]) -> Result<String> {
        let status = refusal(claims.dry_run(self.0.clone()).await).with_context(|| self.0.to_string())?;
        let says_all = words.iter().chain(&["denied the request"]).all(|word| status.message.contains(word));
        ensure!(status.code == 400 && says_all, "{} got {}, not {words:?}: {}", self.0, status.code, status.message);
        Ok(status.message)
    }

    /// Checks that no webhook fills in its access modes, so that the API server finds it invalid.
    pub async fn is_left_open(&self, claims: &Objects) -> Result<()> {
        let message = refusal(claims.dry_run(self.0.clone()).await)?.message;
        ensure!(message.contains("spec.accessModes: Required value"), "{message}");
        Ok(())
    }
}

pub fn check(stored: &Value, expected: &str, size: &str) -> Result<()> {
    let spec = &stored["spec"];
    let request = spec["resources"]["requests"]["storage"].as_str().context("it has no size")?;
    let found = json!({"accessModes": spec["accessModes"], "volumeMode": spec["volumeMode"]});
    ensure!(found == modes(expected) && nanos(request)? == nanos(size)?, "not {expected} of {size}: {spec}");
    Ok(())
}
