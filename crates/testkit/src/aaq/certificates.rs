//! The certificates of AAQ's webhook server.

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

/// In PEM. The key stays out of the Secrets: AAQ's own are in a form that Tollgate cannot use either.
pub(super) struct Certificates {
    pub ca: String,
    pub leaf: String,
    pub key: String,
}

impl Certificates {
    pub fn generate(host: String) -> Result<Self> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "aaq_aaq-server");
        let ca = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        let key = KeyPair::generate()?;
        let leaf = CertificateParams::new([host])?.signed_by(&key, &ca)?;
        Ok(Self { ca: ca.pem(), leaf: leaf.pem(), key: key.serialize_pem() })
    }
}
