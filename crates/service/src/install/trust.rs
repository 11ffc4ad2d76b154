//! Keeps this replica's keys and certificates in step with their Secrets and, standing alone, renews those.
//!
//! Any replica may renew, since each write is conditional. A new CA joins the bundle first, and
//! signs the serving certificate only once the API server trusts it.

use super::certs::{Certificate, Pair, provider, service_name};
use crate::cluster::Kind;
use crate::cluster::backoff::Backoff;
use crate::state::State;
use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use parking_lot::RwLock;
use ring::rand::{SecureRandom, SystemRandom};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Notify;
use tollgate_api::names;
use tollgate_api::proof::Keyring;

/// Seconds for a new CA to reach every API server and replica.
const SETTLE: i64 = 2;
const KEY_BYTES: usize = 32;

#[derive(Default)]
pub struct Trust {
    current: RwLock<Current>,
    changed: Notify,
}

#[derive(Default)]
struct Current {
    secrets: BTreeMap<String, ByteString>,
    keys: Arc<Keyring>,
    bundle: String,
    leaf: Option<Pair>,
    server: Option<Arc<ServerConfig>>,
    client: Option<Arc<ClientConfig>>,
}

impl Trust {
    pub fn check(&self) {
        self.changed.notify_one();
    }

    pub fn keys(&self) -> Arc<Keyring> {
        self.current.read().keys.clone()
    }

    pub fn bundle(&self) -> String {
        self.current.read().bundle.clone()
    }

    /// When the serving certificate expires, in seconds since the epoch.
    pub fn expiry(&self) -> Option<i64> {
        Some(self.current.read().leaf.as_ref()?.certificate.expires)
    }

    pub fn server(&self) -> Option<Arc<ServerConfig>> {
        self.current.read().server.clone()
    }

    pub fn client(&self) -> Option<Arc<ClientConfig>> {
        self.current.read().client.clone()
    }
}

pub async fn keep(state: Arc<State>) {
    let mut backoff = Backoff::up_to(Duration::from_secs(5));
    loop {
        match refresh(&state).await {
            Ok(next) => {
                backoff.reset();
                let _ = tokio::time::timeout(next, state.trust.changed.notified()).await;
            }
            Err(error) => {
                tracing::warn!(error = format!("{error:#}"), "cannot refresh keys and certificates; retrying");
                backoff.wait().await;
            }
        }
    }
}

async fn read<T: DeserializeOwned + Default>(state: &State, kind: Kind, name: &str) -> Result<T> {
    let live = state.cluster.get_opt(&kind.path(&state.options.namespace, name)).await;
    Ok(live.with_context(|| format!("cannot read {} {name}", kind.kind))?.unwrap_or_default())
}

async fn save<T: Serialize + k8s_openapi::Metadata<Ty = ObjectMeta>>(
    state: &State,
    kind: Kind,
    name: &str,
    mut object: T,
) -> Result<()> {
    let namespace = &state.options.namespace;
    ensure!(state.options.webhook_url.is_some(), "{} {namespace}/{name} is missing or out of date", kind.kind);
    tracing::info!(kind = kind.kind, name, "writing");
    let written = if object.metadata_mut().name.replace(name.into()).is_some() {
        state.cluster.replace::<IgnoredAny>(&kind.path(namespace, name), &object).await
    } else {
        super::definitions::ensure_namespace(state).await?;
        state.cluster.create(kind, namespace, &object).await
    };
    written.map(drop).with_context(|| format!("cannot write {} {namespace}/{name}", kind.kind))
}

fn pair_in(secret: &Secret) -> Option<Pair> {
    let text = |key| str::from_utf8(&secret.data.as_ref()?.get(key)?.0).ok();
    Pair::read(text("tls.crt")?, text("tls.key")?)
}

async fn save_pair(state: &State, name: &str, mut secret: Secret, pair: Pair) -> Result<Pair> {
    let entries = [("tls.crt", &pair.certificate.pem), ("tls.key", &pair.key)];
    secret.data = Some(entries.map(|(key, pem)| (key.into(), ByteString(pem.clone().into_bytes()))).into());
    secret.type_.get_or_insert_with(|| "kubernetes.io/tls".into());
    save(state, Kind::SECRET, name, secret).await.map(|()| pair)
}

/// Keys are only ever added, and a running replica puts back any that the Secret has lost.
async fn refresh_keys(state: &State, now: i64) -> Result<()> {
    let mut secret: Secret = read(state, Kind::SECRET, names::KEYS_SECRET).await?;
    let stored = secret.data.take().unwrap_or_default();
    let mut secrets = state.trust.current.read().secrets.clone();
    secrets.extend(stored.clone().into_iter().filter(|(_, key)| key.0.len() >= KEY_BYTES));
    if secrets.is_empty() {
        let mut key = vec![0; KEY_BYTES];
        SystemRandom::new().fill(&mut key).map_err(|_| anyhow!("the system has no random numbers"))?;
        secrets.insert(format!("key-{now}-{:08x}", fastrand::u32(..)), ByteString(key));
    }
    if secrets.iter().any(|(name, key)| stored.get(name) != Some(key)) {
        save(state, Kind::SECRET, names::KEYS_SECRET, Secret { data: Some(secrets.clone()), ..secret }).await?;
    }
    let current = &mut *state.trust.current.write();
    if current.secrets != secrets {
        current.keys = Arc::new(Keyring::new(secrets.values().map(|key| &key.0[..])));
        if !std::mem::replace(&mut current.secrets, secrets).is_empty() {
            [Kind::POD, Kind::CLAIM]
                .into_iter()
                .filter_map(|kind| state.watches.of(kind))
                .for_each(|watch| watch.relist());
        }
        state.registration.check();
    }
    Ok(())
}

/// Returns how long until something is due.
pub async fn refresh(state: &State) -> Result<Duration> {
    let now = jiff::Timestamp::now().as_second();
    refresh_keys(state, now).await?;
    let mut map: ConfigMap = read(state, Kind::CONFIG_MAP, names::BUNDLE_CONFIG_MAP).await?;
    let stored = map.data.get_or_insert_default().remove(names::BUNDLE_KEY).unwrap_or_default();
    let leaf_secret: Secret = read(state, Kind::SECRET, names::LEAF_SECRET).await?;
    let leaf = pair_in(&leaf_secret);
    let Some(url) = &state.options.webhook_url else {
        install(state, stored, leaf.with_context(|| format!("Secret {} holds no certificate", names::LEAF_SECRET))?)?;
        return Ok(Duration::from_secs(3600));
    };

    let lifetimes = state.installation.read().as_ref().map(|installation| installation.lifetimes);
    // Until the `AAQ` has been seen, only what is unusable is replaced.
    let (known, lifetimes) = (lifetimes.is_some(), lifetimes.unwrap_or_default());
    let ca_secret: Secret = read(state, Kind::SECRET, names::CA_SECRET).await?;
    let ca = match pair_in(&ca_secret) {
        Some(ca) if now < if known { ca.certificate.due(lifetimes.ca) } else { ca.certificate.expires } => ca,
        _ => save_pair(state, names::CA_SECRET, ca_secret, Pair::new_ca(now, lifetimes.ca)?).await?,
    };

    let mut signers = Certificate::read_all(&stored);
    for signer in Certificate::read_all(&state.trust.bundle()).into_iter().chain([ca.certificate.clone()]) {
        if !signers.contains(&signer) && (stored.is_empty() || signer == ca.certificate) {
            signers.push(signer);
        }
    }
    signers.retain(|signer| signer.expires > now);
    let bundle: String = signers.iter().map(|signer| signer.pem.as_str()).collect();
    if bundle != stored {
        map.data.get_or_insert_default().insert(names::BUNDLE_KEY.into(), bundle.clone());
        save(state, Kind::CONFIG_MAP, names::BUNDLE_CONFIG_MAP, map).await?;
    }

    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let host = host.parse::<std::net::IpAddr>().map_or_else(|_| host.to_owned(), |address| address.to_string());
    // Replicas may have URLs of their own, so names are added and not replaced.
    let mut hosts = leaf.as_ref().map(|leaf| leaf.certificate.hosts.clone()).unwrap_or_default();
    hosts.extend([host, service_name(&state.options.namespace)]);
    let works = |leaf: &Certificate| {
        leaf.hosts == hosts && now + 1 < leaf.expires && signers.iter().any(|signer| signer.subject == leaf.issuer)
    };
    let due = |leaf: &Certificate| if leaf.issuer == ca.certificate.subject { leaf.due(lifetimes.leaf) } else { now };
    let settled = known && now > ca.certificate.issued + SETTLE && state.registration.trusts(&ca.certificate.pem);
    let leaf = match leaf {
        Some(leaf) if works(&leaf.certificate) && (now < due(&leaf.certificate) || !settled) => leaf,
        _ => {
            let leaf = ca.new_leaf(hosts.iter().cloned().collect(), now, lifetimes.leaf)?;
            save_pair(state, names::LEAF_SECRET, leaf_secret, leaf).await?
        }
    };
    let next = due(&leaf.certificate).min(ca.certificate.due(lifetimes.ca));
    install(state, bundle, leaf)?;
    Ok(Duration::from_secs((next - now).clamp(1, 600).unsigned_abs()))
}

fn install(state: &State, bundle: String, leaf: Pair) -> Result<()> {
    let current = &mut *state.trust.current.write();
    if current.leaf.as_ref() != Some(&leaf) {
        let chain = vec![CertificateDer::from_pem_slice(leaf.certificate.pem.as_bytes())?];
        let builder = ServerConfig::builder_with_provider(provider().into()).with_safe_default_protocol_versions()?;
        let server = builder
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::from_pem_slice(leaf.key.as_bytes())?)?;
        (current.server, current.leaf) = (Some(Arc::new(server)), Some(leaf));
    }
    if current.bundle != bundle {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(bundle.as_bytes()).flatten());
        let builder = ClientConfig::builder_with_provider(provider().into()).with_safe_default_protocol_versions()?;
        (current.client, current.bundle) =
            (Some(Arc::new(builder.with_root_certificates(roots).with_no_client_auth())), bundle);
        state.registration.check();
    }
    Ok(())
}
