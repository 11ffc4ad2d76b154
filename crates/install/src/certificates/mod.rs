//! Issues and renews the keys, the CA and the serving certificate, which live in Secrets.
//!
//! Several processes may renew at once, since each write is conditional. A new CA joins the bundle
//! first, and signs the serving certificate only once the API server has had time to trust it.

mod issue;

use anyhow::{Context, Result, anyhow};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use ring::rand::{SecureRandom, SystemRandom};
use serde::Serialize;
use serde::de::IgnoredAny;
use std::net::IpAddr;
use std::time::Duration;
use tollgate_api::kind::Kind;
use tollgate_api::names;
use tollgate_api::view::settings::Lifetimes;
use tollgate_api::webhooks::configuration::Configuration;
use tollgate_kube::access::Site;
use tollgate_kube::certificate::{Certificate, Pair, service_name};
use tollgate_kube::secrets::{HeldKeys, Issued, KEY_BYTES, KeyData, LOOK_AGAIN, bundle_in, keys_in, pair_in, read};

pub struct Terms<'a> {
    /// What the certificate must name besides the Service.
    pub host: Option<&'a str>,
    /// Until they are known, only what is unusable is replaced.
    pub lifetimes: Option<Lifetimes>,
    /// The webhook configurations as the cluster has them.
    pub registered: &'a [Configuration],
}

/// What a process remembers of the CAs, so that it can put their bundle back.
#[derive(Default)]
pub struct Authority {
    bundle: String,
    /// The CA that the webhook configurations were last seen to trust, and since when.
    trusted: Option<(String, i64)>,
}

async fn save<T: Serialize + kube::Resource>(site: &Site, kind: Kind, name: &str, mut object: T) -> Result<()> {
    let Site { cluster, namespace, .. } = site;
    tracing::info!(kind = kind.kind, name, "writing");
    let written = if object.meta_mut().name.replace(name.into()).is_some() {
        cluster.replace::<IgnoredAny>(&kind.path(namespace, name), &object).await
    } else {
        cluster.create(kind, namespace, &object).await
    };
    written.map(drop).with_context(|| format!("cannot write {} {namespace}/{name}", kind.kind))
}

async fn save_pair(site: &Site, name: &str, mut secret: Secret, pair: Pair) -> Result<Pair> {
    let entries = [("tls.crt", &pair.certificate.pem), ("tls.key", &pair.key)];
    secret.data = Some(entries.map(|(key, pem)| (key.into(), ByteString(pem.clone().into_bytes()))).into());
    secret.type_.get_or_insert_with(|| "kubernetes.io/tls".into());
    save(site, Kind::SECRET, name, secret).await.map(|()| pair)
}

async fn renew_keys(site: &Site, keys: &mut HeldKeys, now: i64) -> Result<()> {
    let secret: Secret = read(site, Kind::SECRET, names::KEYS_SECRET).await?;
    let stored = keys_in(&secret);
    let mut secrets: KeyData = keys.all().into_iter().chain(stored.clone()).collect();
    if secrets.is_empty() {
        let mut key = vec![0; KEY_BYTES];
        SystemRandom::new().fill(&mut key).map_err(|_| anyhow!("the system has no random numbers"))?;
        secrets.insert(format!("key-{now}-{:08x}", fastrand::u32(..)), ByteString(key));
    }
    if secrets != stored {
        save(site, Kind::SECRET, names::KEYS_SECRET, Secret { data: Some(secrets.clone()), ..secret }).await?;
    }
    keys.hold(secrets);
    Ok(())
}

impl Authority {
    /// Has the bundle hold `ca` and every earlier one that is still valid, and returns those.
    async fn renew_bundle(&mut self, site: &Site, ca: &Certificate, now: i64) -> Result<Vec<Certificate>> {
        let mut map: ConfigMap = read(site, Kind::CONFIG_MAP, names::BUNDLE_CONFIG_MAP).await?;
        let stored = bundle_in(&map);
        let mut signers = Certificate::read_all(if stored.is_empty() { &self.bundle } else { &stored });
        if !signers.contains(ca) {
            signers.push(ca.clone());
        }
        signers.retain(|signer| signer.expires > now);
        let bundle: String = signers.iter().map(|signer| signer.pem.as_str()).collect();
        if bundle != stored {
            map.data.get_or_insert_default().insert(names::BUNDLE_KEY.into(), bundle.clone());
            save(site, Kind::CONFIG_MAP, names::BUNDLE_CONFIG_MAP, map).await?;
        }
        self.bundle = bundle;
        Ok(signers)
    }

    /// When `ca` may begin to sign, if the webhooks trust it. The replicas need time too, before the present certificate `ends`.
    fn settles_at(&mut self, ca: &Certificate, terms: &Terms<'_>, now: i64, ends: i64) -> Option<i64> {
        let trusted = terms.registered.iter().all(|configuration| configuration.trusts(&ca.pem));
        self.trusted.take_if(|(subject, _)| !trusted || *subject != ca.subject);
        let since = trusted.then(|| self.trusted.get_or_insert((ca.subject.clone(), now)).1)?;
        Some(since + terms.lifetimes?.settling_time().min((ends - since) / 2))
    }

    /// Replaces what is due or lost.
    pub async fn renew(&mut self, site: &Site, keys: &mut HeldKeys, terms: Terms<'_>) -> Result<Issued> {
        let now = jiff::Timestamp::now().as_second();
        renew_keys(site, keys, now).await?;
        let (known, lifetimes) = (terms.lifetimes.is_some(), terms.lifetimes.unwrap_or_default());
        let ca_secret: Secret = read(site, Kind::SECRET, names::CA_SECRET).await?;
        let ca = match pair_in(&ca_secret) {
            Some(ca) if now < if known { ca.certificate.due(lifetimes.ca) } else { ca.certificate.expires } => ca,
            _ => save_pair(site, names::CA_SECRET, ca_secret, issue::new_ca(now, lifetimes.ca)?).await?,
        };
        let signers = self.renew_bundle(site, &ca.certificate, now).await?;

        let leaf_secret: Secret = read(site, Kind::SECRET, names::LEAF_SECRET).await?;
        let leaf = pair_in(&leaf_secret);
        let host = terms.host.map(|host| host.trim_matches(['[', ']']));
        let host = host.map(|host| host.parse::<IpAddr>().map_or_else(|_| host.into(), |address| address.to_string()));
        // Replicas may have URLs of their own, so names are added and not replaced.
        let mut hosts = leaf.as_ref().map(|leaf| leaf.certificate.hosts.clone()).unwrap_or_default();
        hosts.extend(host.into_iter().chain([service_name(&site.namespace)]));
        let works = |leaf: &Certificate| {
            leaf.hosts == hosts && now + 1 < leaf.expires && signers.iter().any(|signer| signer.subject == leaf.issuer)
        };
        let ends = leaf.as_ref().map_or(now, |Pair { certificate: leaf, .. }| {
            signers
                .iter()
                .filter(|signer| signer.subject == leaf.issuer)
                .map(|signer| signer.expires)
                .fold(leaf.expires, i64::min)
        });
        let settles_at = self.settles_at(&ca.certificate, &terms, now, ends).unwrap_or(now + 1);
        let due = |leaf: &Certificate| match leaf.issuer == ca.certificate.subject {
            true if known => leaf.due(lifetimes.leaf),
            true => now + 1,
            false => settles_at.min(leaf.expires - 1),
        };
        let leaf = match leaf {
            Some(leaf) if works(&leaf.certificate) && now < due(&leaf.certificate) => leaf,
            _ => {
                let leaf = issue::new_leaf(&ca, hosts.iter().cloned().collect(), now, lifetimes.leaf)?;
                save_pair(site, names::LEAF_SECRET, leaf_secret, leaf).await?
            }
        };
        let next = due(&leaf.certificate).min(ca.certificate.due(lifetimes.ca));
        let next = Duration::from_secs((next - now).max(1).unsigned_abs()).min(LOOK_AGAIN);
        Ok(Issued { bundle: self.bundle.clone(), leaf, next })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_ca_signs_well_before_the_old_certificate_ends_though_lifetimes_have_been_raised() {
        let lifetimes = Lifetimes::default();
        let (ca, terms) = (
            issue::new_ca(0, lifetimes.ca).unwrap(),
            Terms { host: None, lifetimes: Some(lifetimes), registered: &[] },
        );
        let settles_at = |ends| Authority::default().settles_at(&ca.certificate, &terms, 1000, ends);
        assert_eq!([settles_at(50_000), settles_at(1040)], [Some(1300), Some(1020)]);
    }
}
