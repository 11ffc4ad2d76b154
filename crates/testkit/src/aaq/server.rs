//! AAQ's webhook server. It listens at its pod's address, with whichever certificate its Secret holds.

use super::certificates::Certificates;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Client;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use super::objects::{LEAF_SECRET, NAMESPACE, PORT, SERVER};
use crate::vocabulary::{items, text};
use crate::{GATE, Kind, Objects, Verdict, Webhook};

/// Where it listens, and with which certificate.
type Serving = Option<((SocketAddr, Vec<u8>), Webhook)>;

pub(super) async fn run(admin: Client, first: Certificates) {
    let mut serving = None;
    loop {
        let _ = follow(&admin, &first, &mut serving).await;
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

async fn follow(admin: &Client, first: &Certificates, serving: &mut Serving) -> Result<()> {
    let Some(pod) = super::running(admin, SERVER).await?.pop() else {
        *serving = None;
        return Ok(());
    };
    let address = SocketAddr::new(text(&pod["status"]["podIP"]).parse()?, PORT);
    let secret = Objects::namespaced(admin, Kind::SECRET, NAMESPACE).get(LEAF_SECRET).await?;
    let entry = |key: &str| BASE64_STANDARD.decode(text(&secret["data"][key]));
    let wanted = (address, entry("tls.crt")?);
    if serving.as_ref().is_none_or(|(current, _)| *current != wanted) {
        // Closing the connections makes the API server check the new certificate at once.
        *serving = None;
        let key = if wanted.1 == first.leaf.as_bytes() { first.key.clone().into() } else { entry("tls.key")? };
        let chain = vec![CertificateDer::from_pem_slice(&wanted.1)?];
        let provider = CryptoProvider::get_default().context("the sandbox installs a provider")?.clone();
        let tls = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::from_pem_slice(&key)?)?;
        *serving = Some((wanted, Webhook::start_at(address, tls, review).await?));
    }
    Ok(())
}

fn review(request: &Value) -> Verdict {
    if request["kind"]["kind"] != "Pod" || request["operation"] != "CREATE" {
        return Verdict::Allow;
    }
    let gates = [items(&request["object"]["spec"]["schedulingGates"]), &[json!({"name": GATE})]].concat();
    Verdict::Patch(json!([{"op": "add", "path": "/spec/schedulingGates", "value": gates}]))
}
