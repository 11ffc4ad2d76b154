//! Keeps this replica's keys and certificates in step with their Secrets and, standing alone, renews those.

use super::authority::{Authority, Store, Terms};
use super::certs::{Pair, provider};
use crate::cluster::Kind;
use crate::cluster::backoff::Backoff;
use crate::state::State;
use anyhow::Result;
use parking_lot::RwLock;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, Notify};
use tollgate_api::proof::Keyring;
use tollgate_api::view::settings::Tls;

#[derive(Default)]
pub struct Trust {
    current: RwLock<Current>,
    authority: Mutex<Authority>,
    changed: Notify,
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

/// Returns how long until something is due.
pub async fn refresh(state: &State) -> Result<Duration> {
    let authority = &mut *state.trust.authority.lock().await;
    let (store, before) = (Store { cluster: &state.cluster, namespace: &state.options.namespace }, authority.keys());
    let outcome = match &state.options.webhook_url {
        None => authority.load(store).await,
        Some(url) => {
            let lifetimes = state.installation.read().as_ref().map(|installation| installation.lifetimes);
            let terms = Terms { host: url.host(), lifetimes, registered: &state.registration.ours() };
            authority.renew(store, terms).await
        }
    };
    if !Arc::ptr_eq(&before, &authority.keys()) {
        state.trust.current.write().keys = authority.keys();
        // Proofs are checked as objects arrive, so those that have arrived must come again.
        let watches = [Kind::POD, Kind::CLAIM].into_iter().filter_map(|kind| state.watches.of(kind));
        watches.filter(|_| state.trust.server().is_some()).for_each(|watch| watch.relist());
        state.registration.check();
    }
    if outcome.is_err() && state.options.stands_alone() {
        super::definitions::ensure_namespace(state).await?;
    }
    let (leaf, next) = outcome?;
    install(state, authority.bundle().into(), leaf).map(|()| next)
}

fn install(state: &State, bundle: String, leaf: Pair) -> Result<()> {
    let tls = state.installation.read().as_ref().map(|installation| installation.tls.clone()).unwrap_or_default();
    let current = &mut *state.trust.current.write();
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
