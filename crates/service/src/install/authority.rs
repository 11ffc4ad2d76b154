//! Issues and renews the keys, the CA and the serving certificate, which live in Secrets.
//!
//! Several processes may renew at once, since each write is conditional. A new CA joins the bundle
//! first, and signs the serving certificate only once the API server has had time to trust it.

use super::certs::{Certificate, Pair, service_name};
use super::webhooks;
use crate::cluster::{Cluster, Kind};
use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use ring::rand::{SecureRandom, SystemRandom};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;
use tollgate_api::names;
use tollgate_api::proof::Keyring;
use tollgate_api::view::settings::Lifetimes;

const KEY_BYTES: usize = 32;
const LONGEST_PAUSE: i64 = 600;

type Secrets = BTreeMap<String, ByteString>;

/// Tollgate's namespace.
#[derive(Clone, Copy)]
pub struct Store<'a> {
    pub cluster: &'a Cluster,
    pub namespace: &'a str,
}

pub struct Terms<'a> {
    /// What the certificate must name besides the Service.
    pub host: Option<&'a str>,
    /// Until they are known, only what is unusable is replaced.
    pub lifetimes: Option<Lifetimes>,
    /// The webhook configurations as the cluster has them.
    pub registered: &'a [Value],
}

/// What a process remembers of the Secrets, so that it can do without them or put them back.
#[derive(Default)]
pub struct Authority {
    /// The one that signs comes first.
    secrets: Vec<(String, ByteString)>,
    keys: Arc<Keyring>,
    bundle: String,
    /// The CA that the webhook configurations were last seen to trust, and since when.
    trusted: Option<(String, i64)>,
}

impl Store<'_> {
    async fn read<T: DeserializeOwned + Default>(self, kind: Kind, name: &str) -> Result<T> {
        let live = self.cluster.get_opt(&kind.path(self.namespace, name)).await;
        Ok(live.with_context(|| format!("cannot read {} {name}", kind.kind))?.unwrap_or_default())
    }

    async fn save<T>(self, kind: Kind, name: &str, mut object: T) -> Result<()>
    where
        T: Serialize + k8s_openapi::Metadata<Ty = ObjectMeta>,
    {
        let Self { cluster, namespace } = self;
        tracing::info!(kind = kind.kind, name, "writing");
        let written = if object.metadata_mut().name.replace(name.into()).is_some() {
            cluster.replace::<IgnoredAny>(&kind.path(namespace, name), &object).await
        } else {
            cluster.create(kind, namespace, &object).await
        };
        written.map(drop).with_context(|| format!("cannot write {} {namespace}/{name}", kind.kind))
    }

    async fn save_pair(self, name: &str, mut secret: Secret, pair: Pair) -> Result<Pair> {
        let entries = [("tls.crt", &pair.certificate.pem), ("tls.key", &pair.key)];
        secret.data = Some(entries.map(|(key, pem)| (key.into(), ByteString(pem.clone().into_bytes()))).into());
        secret.type_.get_or_insert_with(|| "kubernetes.io/tls".into());
        self.save(Kind::SECRET, name, secret).await.map(|()| pair)
    }
}

fn pair_in(secret: &Secret) -> Option<Pair> {
    let text = |key| str::from_utf8(&secret.data.as_ref()?.get(key)?.0).ok();
    Pair::read(text("tls.crt")?, text("tls.key")?)
}

fn keys_in(secret: &Secret) -> Secrets {
    secret.data.clone().into_iter().flatten().filter(|(_, key)| key.0.len() >= KEY_BYTES).collect()
}

fn bundle_in(map: &ConfigMap) -> String {
    map.data.as_ref().and_then(|data| data.get(names::BUNDLE_KEY)).cloned().unwrap_or_default()
}

/// Seconds for a new CA to reach every API server and replica: a tenth of the time that renewal has.
fn settling_time(lifetimes: Lifetimes) -> i64 {
    (lifetimes.ca.renew_before.min(lifetimes.leaf.renew_before).as_secs() as i64 / 10).clamp(2, 300)
}

impl Authority {
    /// The same `Arc` until the keys change.
    pub fn keys(&self) -> Arc<Keyring> {
        self.keys.clone()
    }

    pub fn bundle(&self) -> &str {
        &self.bundle
    }

    /// Keys are only ever added. A stored one signs, since that is what other replicas can verify.
    fn hold(&mut self, stored: Secrets) {
        let lost: Vec<_> = self.secrets.iter().filter(|(name, _)| !stored.contains_key(name)).cloned().collect();
        let secrets: Vec<_> = stored.into_iter().chain(lost).collect();
        if self.secrets != secrets {
            self.keys = Arc::new(Keyring::new(secrets.iter().map(|(_, key)| &key.0[..])));
            self.secrets = secrets;
        }
    }

    /// Reads what another has issued. Returns the serving certificate, and when to look again.
    pub async fn load(&mut self, store: Store<'_>) -> Result<(Pair, Duration)> {
        self.hold(keys_in(&store.read(Kind::SECRET, names::KEYS_SECRET).await?));
        ensure!(!self.secrets.is_empty(), "Secret {} holds no key", names::KEYS_SECRET);
        let leaf = pair_in(&store.read(Kind::SECRET, names::LEAF_SECRET).await?);
        let leaf = leaf.with_context(|| format!("Secret {} holds no certificate", names::LEAF_SECRET))?;
        let bundle = bundle_in(&store.read(Kind::CONFIG_MAP, names::BUNDLE_CONFIG_MAP).await?);
        ensure!(!bundle.is_empty(), "ConfigMap {} holds no CA", names::BUNDLE_CONFIG_MAP);
        self.bundle = bundle;
        Ok((leaf, Duration::from_secs(LONGEST_PAUSE.unsigned_abs())))
    }

    async fn renew_keys(&mut self, store: Store<'_>, now: i64) -> Result<()> {
        let secret: Secret = store.read(Kind::SECRET, names::KEYS_SECRET).await?;
        let stored = keys_in(&secret);
        let mut secrets: Secrets = self.secrets.iter().cloned().chain(stored.clone()).collect();
        if secrets.is_empty() {
            let mut key = vec![0; KEY_BYTES];
            SystemRandom::new().fill(&mut key).map_err(|_| anyhow!("the system has no random numbers"))?;
            secrets.insert(format!("key-{now}-{:08x}", fastrand::u32(..)), ByteString(key));
        }
        if secrets != stored {
            store.save(Kind::SECRET, names::KEYS_SECRET, Secret { data: Some(secrets.clone()), ..secret }).await?;
        }
        self.hold(secrets);
        Ok(())
    }

    /// Has the bundle hold `ca` and every earlier one that is still valid, and returns those.
    async fn renew_bundle(&mut self, store: Store<'_>, ca: &Certificate, now: i64) -> Result<Vec<Certificate>> {
        let mut map: ConfigMap = store.read(Kind::CONFIG_MAP, names::BUNDLE_CONFIG_MAP).await?;
        let stored = bundle_in(&map);
        let mut signers = Certificate::read_all(if stored.is_empty() { &self.bundle } else { &stored });
        if !signers.contains(ca) {
            signers.push(ca.clone());
        }
        signers.retain(|signer| signer.expires > now);
        let bundle: String = signers.iter().map(|signer| signer.pem.as_str()).collect();
        if bundle != stored {
            map.data.get_or_insert_default().insert(names::BUNDLE_KEY.into(), bundle.clone());
            store.save(Kind::CONFIG_MAP, names::BUNDLE_CONFIG_MAP, map).await?;
        }
        self.bundle = bundle;
        Ok(signers)
    }

    /// When `ca` may begin to sign, if the webhooks trust it.
    fn settles_at(&mut self, ca: &Certificate, terms: &Terms<'_>, now: i64) -> Option<i64> {
        let trusted = terms.registered.iter().all(|configuration| webhooks::trusts(configuration, &ca.pem));
        self.trusted.take_if(|(subject, _)| !trusted || *subject != ca.subject);
        let since = trusted.then(|| self.trusted.get_or_insert((ca.subject.clone(), now)).1)?;
        Some(since + settling_time(terms.lifetimes?))
    }

    /// Replaces what is due or lost. Returns the serving certificate, and how long until something is due.
    pub async fn renew(&mut self, store: Store<'_>, terms: Terms<'_>) -> Result<(Pair, Duration)> {
        let now = jiff::Timestamp::now().as_second();
        self.renew_keys(store, now).await?;
        let (known, lifetimes) = (terms.lifetimes.is_some(), terms.lifetimes.unwrap_or_default());
        let ca_secret: Secret = store.read(Kind::SECRET, names::CA_SECRET).await?;
        let ca = match pair_in(&ca_secret) {
            Some(ca) if now < if known { ca.certificate.due(lifetimes.ca) } else { ca.certificate.expires } => ca,
            _ => store.save_pair(names::CA_SECRET, ca_secret, Pair::new_ca(now, lifetimes.ca)?).await?,
        };
        let signers = self.renew_bundle(store, &ca.certificate, now).await?;

        let leaf_secret: Secret = store.read(Kind::SECRET, names::LEAF_SECRET).await?;
        let leaf = pair_in(&leaf_secret);
        let host = terms.host.map(|host| host.trim_matches(['[', ']']));
        let host = host.map(|host| host.parse::<IpAddr>().map_or_else(|_| host.into(), |address| address.to_string()));
        // Replicas may have URLs of their own, so names are added and not replaced.
        let mut hosts = leaf.as_ref().map(|leaf| leaf.certificate.hosts.clone()).unwrap_or_default();
        hosts.extend(host.into_iter().chain([service_name(store.namespace)]));
        let works = |leaf: &Certificate| {
            leaf.hosts == hosts && now + 1 < leaf.expires && signers.iter().any(|signer| signer.subject == leaf.issuer)
        };
        let settles_at = self.settles_at(&ca.certificate, &terms, now).unwrap_or(now + 1);
        let due = |leaf: &Certificate| match leaf.issuer == ca.certificate.subject {
            true if known => leaf.due(lifetimes.leaf),
            true => now + 1,
            false => settles_at.min(leaf.expires - 1),
        };
        let leaf = match leaf {
            Some(leaf) if works(&leaf.certificate) && now < due(&leaf.certificate) => leaf,
            _ => {
                let leaf = ca.new_leaf(hosts.iter().cloned().collect(), now, lifetimes.leaf)?;
                store.save_pair(names::LEAF_SECRET, leaf_secret, leaf).await?
            }
        };
        let next = due(&leaf.certificate).min(ca.certificate.due(lifetimes.ca));
        Ok((leaf, Duration::from_secs((next - now).clamp(1, LONGEST_PAUSE).unsigned_abs())))
    }
}
