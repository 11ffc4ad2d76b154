//! Reads certificates, and says when each is due.

use anyhow::Result;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use std::collections::BTreeSet;
use std::net::IpAddr;
use tollgate_api::view::settings::Lifetime;
use x509_parser::extensions::GeneralName;

/// A certificate is valid from this many seconds before it was issued, for clocks that lag.
pub const BACKDATE: i64 = 300;

pub fn provider() -> CryptoProvider {
    #[allow(deprecated, reason = "the alternative needs a large C library, for post-quantum key exchange")]
    rustls::crypto::ring::default_provider()
}

/// The name under which replicas know each other, wherever they run.
pub fn service_name(namespace: &str) -> String {
    format!("{}.{namespace}.svc", tollgate_api::names::SERVICE)
}

/// Times are seconds since the epoch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    pub pem: String,
    pub subject: String,
    pub issuer: String,
    pub hosts: BTreeSet<String>,
    pub issued: i64,
    pub expires: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pair {
    pub certificate: Certificate,
    pub key: String,
}

impl Certificate {
    /// Each certificate in `pem` that can be read.
    pub fn read_all(pem: &str) -> Vec<Self> {
        let blocks = pem.split_inclusive("-----END CERTIFICATE-----");
        blocks.filter_map(|block| Self::read(&format!("{}\n", block.trim()))).collect()
    }

    fn read(pem: &str) -> Option<Self> {
        let (_, block) = x509_parser::pem::parse_x509_pem(pem.as_bytes()).ok()?;
        let parsed = block.parse_x509().ok()?;
        let host = |name: &GeneralName<'_>| match *name {
            GeneralName::DNSName(name) => Some(name.to_owned()),
            GeneralName::IPAddress(bytes) => {
                let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
                Some(v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()?.to_string())
            }
            _ => None,
        };
        let names = parsed.subject_alternative_name().ok()?;
        Some(Self {
            pem: pem.into(),
            subject: parsed.subject().to_string(),
            issuer: parsed.issuer().to_string(),
            hosts: names.iter().flat_map(|names| &names.value.general_names).filter_map(host).collect(),
            issued: parsed.validity().not_before.timestamp() + BACKDATE,
            expires: parsed.validity().not_after.timestamp(),
        })
    }

    /// When to replace it. One that outlasts the configured life is treated as if it had that life.
    pub fn due(&self, life: Lifetime) -> i64 {
        let (duration, before) = (life.duration.as_secs() as i64, life.renew_before.as_secs() as i64);
        let actual = (self.expires - self.issued).clamp(0, duration);
        // Never at once, even where `renewBefore` is the whole duration.
        self.issued + (actual * (duration - before).max(duration / 5) / duration.max(1)).max(1)
    }
}

impl Pair {
    /// `None` unless both halves can be read and belong together.
    pub fn read(certificate: &str, key: &str) -> Option<Self> {
        let pair = Self { certificate: Certificate::read_all(certificate).into_iter().next()?, key: key.into() };
        pair.for_tls().is_ok().then_some(pair)
    }

    pub fn for_tls(&self) -> Result<CertifiedKey> {
        let chain = vec![CertificateDer::from_pem_slice(self.certificate.pem.as_bytes())?];
        Ok(CertifiedKey::from_der(chain, PrivateKeyDer::from_pem_slice(self.key.as_bytes())?, &provider())?)
    }
}
