//! The keys and certificates that this replica serves with.

use anyhow::Result;
use parking_lot::RwLock;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use std::sync::Arc;
use tollgate_api::proof::Keyring;
use tollgate_api::view::settings::Lifetimes;
use tollgate_api::view::settings::Tls;
use tollgate_kube::certificate::Certificate;
use tollgate_kube::certificate::{Pair, provider};

#[derive(Default)]
pub struct Credentials {
    current: RwLock<Current>,
}

#[derive(Default)]
struct Current {
    keys: Arc<Keyring>,
    bundle: String,
    leaf: Option<Pair>,
    tls: Tls,
    server: Option<Arc<ServerConfig>>,
    client: Option<Arc<ClientConfig>>,
}

pub struct CertificateTerm {
    pub certificate: &'static str,
    /// In seconds since the epoch.
    pub expires: i64,
    pub is_overdue: bool,
}

impl Credentials {
    /// Says whether they are other keys than before.
    pub fn set_keys(&self, keys: Arc<Keyring>) -> bool {
        !Arc::ptr_eq(&std::mem::replace(&mut self.current.write().keys, keys.clone()), &keys)
    }

    /// Says whether the bundle has changed.
    pub fn set_certificates(&self, bundle: String, leaf: Pair, tls: Tls) -> Result<bool> {
        let current = &mut *self.current.write();
        if current.leaf.as_ref() != Some(&leaf) || current.tls != tls {
            let chain = vec![CertificateDer::from_pem_slice(leaf.certificate.pem.as_bytes())?];
            let mut provider = provider();
            provider.cipher_suites.retain(|suite| tls.allows(suite.suite().into()));
            let builder = ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions()?;
            let server = builder
                .with_no_client_auth()
                .with_single_cert(chain, PrivateKeyDer::from_pem_slice(leaf.key.as_bytes())?)?;
            (current.server, current.leaf, current.tls) = (Some(Arc::new(server)), Some(leaf), tls);
        }
        if current.bundle == bundle {
            return Ok(false);
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(bundle.as_bytes()).flatten());
        let builder = ClientConfig::builder_with_provider(provider().into()).with_safe_default_protocol_versions()?;
        (current.client, current.bundle) =
            (Some(Arc::new(builder.with_root_certificates(roots).with_no_client_auth())), bundle);
        Ok(true)
    }

    pub fn keys(&self) -> Arc<Keyring> {
        self.current.read().keys.clone()
    }

    pub fn bundle(&self) -> String {
        self.current.read().bundle.clone()
    }

    /// Those of the newest CA and of the serving certificate.
    pub fn terms(&self, lifetimes: Lifetimes) -> Vec<CertificateTerm> {
        let (current, now) = (self.current.read(), jiff::Timestamp::now().as_second());
        let ca = Certificate::read_all(&current.bundle).into_iter().max_by_key(|ca| ca.issued);
        let leaf = current.leaf.as_ref().map(|leaf| &leaf.certificate);
        let term = |(certificate, found, life): (_, Option<&Certificate>, _)| {
            // A renewal that falls due together with the CA's waits for that to settle.
            let is_overdue = now > found?.due(life) + 2 * lifetimes.settling_time();
            Some(CertificateTerm { certificate, expires: found?.expires, is_overdue })
        };
        [("ca", ca.as_ref(), lifetimes.ca), ("server", leaf, lifetimes.leaf)].into_iter().filter_map(term).collect()
    }

    pub fn server(&self) -> Option<Arc<ServerConfig>> {
        self.current.read().server.clone()
    }

    pub fn client(&self) -> Option<Arc<ClientConfig>> {
        self.current.read().client.clone()
    }
}
