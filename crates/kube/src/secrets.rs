//! Reads the keys and certificates from the Secrets and the ConfigMap that hold them.

use crate::access::Site;
use crate::certificate::Pair;
use anyhow::{Context, Result, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tollgate_api::kind::Kind;
use tollgate_api::names;
use tollgate_api::proof::Keyring;

pub const KEY_BYTES: usize = 32;
/// The longest that a process goes without looking at them.
pub const LOOK_AGAIN: Duration = Duration::from_secs(600);

pub type KeyData = BTreeMap<String, ByteString>;

/// What a replica serves with.
pub struct Issued {
    pub bundle: String,
    pub leaf: Pair,
    /// How long until something is due.
    pub next: Duration,
}

/// The keys that a process has seen, so that it can do without their Secret, or put it back. Keys are only ever added.
#[derive(Default)]
pub struct HeldKeys {
    /// The one that signs comes first.
    keys: Vec<(String, ByteString)>,
    ring: Arc<Keyring>,
}

/// An object that does not exist reads as an empty one.
pub async fn read<T: DeserializeOwned + Default>(site: &Site, kind: Kind, name: &str) -> Result<T> {
    let live = site.cluster.get_opt(&kind.path(&site.namespace, name)).await;
    Ok(live.with_context(|| format!("cannot read {} {name}", kind.kind))?.unwrap_or_default())
}

pub fn pair_in(secret: &Secret) -> Option<Pair> {
    let text = |key| str::from_utf8(&secret.data.as_ref()?.get(key)?.0).ok();
    Pair::read(text("tls.crt")?, text("tls.key")?)
}

pub fn keys_in(secret: &Secret) -> KeyData {
    secret.data.clone().into_iter().flatten().filter(|(_, key)| key.0.len() >= KEY_BYTES).collect()
}

pub fn bundle_in(map: &ConfigMap) -> String {
    map.data.as_ref().and_then(|data| data.get(names::BUNDLE_KEY)).cloned().unwrap_or_default()
}

impl HeldKeys {
    /// The same `Arc` until the keys change.
    pub fn ring(&self) -> Arc<Keyring> {
        self.ring.clone()
    }

    pub fn all(&self) -> KeyData {
        self.keys.iter().cloned().collect()
    }

    /// A stored key signs, since that is what other replicas can verify.
    pub fn hold(&mut self, stored: KeyData) {
        let lost: Vec<_> = self.keys.iter().filter(|(name, _)| !stored.contains_key(name)).cloned().collect();
        let keys: Vec<_> = stored.into_iter().chain(lost).collect();
        if self.keys != keys {
            self.ring = Arc::new(Keyring::new(keys.iter().map(|(_, key)| &key.0[..])));
            self.keys = keys;
        }
    }

    /// Reads what another process has issued. The keys are held even if the certificates cannot be read.
    pub async fn load(&mut self, site: &Site) -> Result<Issued> {
        self.hold(keys_in(&read(site, Kind::SECRET, names::KEYS_SECRET).await?));
        ensure!(!self.keys.is_empty(), "Secret {} holds no key", names::KEYS_SECRET);
        let leaf = pair_in(&read(site, Kind::SECRET, names::LEAF_SECRET).await?);
        let leaf = leaf.with_context(|| format!("Secret {} holds no certificate", names::LEAF_SECRET))?;
        let bundle = bundle_in(&read(site, Kind::CONFIG_MAP, names::BUNDLE_CONFIG_MAP).await?);
        ensure!(!bundle.is_empty(), "ConfigMap {} holds no CA", names::BUNDLE_CONFIG_MAP);
        Ok(Issued { bundle, leaf, next: LOOK_AGAIN })
    }
}
