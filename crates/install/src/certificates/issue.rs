//! Makes a CA, and the serving certificate that it signs.

use anyhow::{Context, Result};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use time::OffsetDateTime;
use tollgate_api::view::settings::Lifetime;
use tollgate_kube::certificate::{BACKDATE, Pair};

pub fn new_ca(now: i64, life: Lifetime) -> Result<Pair> {
    // Each CA has a name of its own, which is how a leaf's issuer is found in the bundle.
    let name = format!("tollgate-ca@{now}-{:08x}", fastrand::u32(..));
    let mut params = params(Vec::new(), &name, now, now + life.duration.as_secs() as i64)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
    let key = KeyPair::generate()?;
    Pair::read(&params.self_signed(&key)?.pem(), &key.serialize_pem()).context("issued an unreadable CA")
}

pub fn new_leaf(ca: &Pair, hosts: Vec<String>, now: i64, life: Lifetime) -> Result<Pair> {
    let expires = ca.certificate.expires.min(now + life.duration.as_secs() as i64);
    let mut params = params(hosts, "tollgate", now, expires)?;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    let issuer = Issuer::from_ca_cert_pem(&ca.certificate.pem, KeyPair::from_pem(&ca.key)?)?;
    let key = KeyPair::generate()?;
    Pair::read(&params.signed_by(&key, &issuer)?.pem(), &key.serialize_pem())
        .context("issued an unreadable certificate")
}

fn params(hosts: Vec<String>, name: &str, now: i64, expires: i64) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = OffsetDateTime::from_unix_timestamp(now - BACKDATE)?;
    params.not_after = OffsetDateTime::from_unix_timestamp(expires)?;
    Ok(params)
}
