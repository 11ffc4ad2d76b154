//! Plays a leading replica, to hear what a follower asks of it.

use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::StatusCode;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use super::server::{ANYWHERE, Server, json_response};
use crate::{Kind, Objects, Sandbox, text};

const LEASE: &str = "aaq-controller";

/// Holds the Lease, has Tollgate's certificate, and admits everything. Like release 0.1.0, it reads one request at a time.
pub struct LeaderStandIn {
    _server: Server,
    leases: Objects,
    heard: Arc<Mutex<Vec<(String, Value)>>>,
}

impl LeaderStandIn {
    pub async fn start(sandbox: &Sandbox) -> Result<Self> {
        let own = |kind| Objects::namespaced(&sandbox.admin(), kind, "aaq");
        let secret = own(Kind::SECRET).get("aaq-server-cert").await?;
        let pem = |key: &str| BASE64_STANDARD.decode(text(&secret["data"][key])).context("the Secret is not base64");
        let chain = vec![CertificateDer::from_pem_slice(&pem("tls.crt")?)?];
        let key = PrivateKeyDer::from_pem_slice(&pem("tls.key")?)?;
        let tls = ServerConfig::builder_with_provider(sandbox.pki.server.crypto_provider().clone());
        let tls = tls.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, key)?;

        let heard = Arc::new(Mutex::new(Vec::new()));
        let log = heard.clone();
        let server = Server::https_at(ANYWHERE, Arc::new(tls), move |request| {
            let log = log.clone();
            async move {
                let path = request.uri().path().to_owned();
                let body = request.into_body().collect().await?.to_bytes();
                let read = serde_json::from_slice(&body);
                let code = if read.is_ok() { StatusCode::OK } else { StatusCode::BAD_REQUEST };
                if !body.is_empty() {
                    log.lock().push((path, read.unwrap_or_default()));
                }
                json_response(code, &json!("Admit"))
            }
        });
        let (server, leases) = (server.await?, own(Kind::LEASE));
        let taken = json!({
            "metadata": {"annotations": {"tollgate.dev/address": server.address}},
            "spec": {"holderIdentity": "stand-in", "leaseDurationSeconds": 3600},
        });
        leases.patch(LEASE, taken).await?;
        Ok(Self { _server: server, leases, heard })
    }

    /// The path and body of each request since the last call. One that it could not read has the body `null`.
    pub fn take_requests(&self) -> Vec<(String, Value)> {
        std::mem::take(&mut self.heard.lock())
    }

    pub async fn resign(self) -> Result<()> {
        self.leases.patch(LEASE, json!({"spec": {"holderIdentity": null}})).await.map(drop)
    }
}
