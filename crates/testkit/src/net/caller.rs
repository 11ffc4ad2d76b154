//! Calls a webhook of the sandbox's Tollgate directly, as any pod in a cluster could.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures::future::join_all;
use http::{Request, StatusCode, Uri, header};
use http_body_util::BodyExt;
use kube::{Client, Config};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;

use crate::vocabulary::{items, text};
use crate::{Background, Kind, PATIENCE, Sandbox};

/// Has connections of its own, and trusts only the authorities that were registered when it was made.
#[derive(Clone)]
pub struct Caller {
    client: Client,
    config: Config,
    path: String,
}

/// Calls that go on until this is dropped.
pub struct Flood {
    answered: Arc<AtomicUsize>,
    _calling: Background,
}

impl Sandbox {
    /// Posts `body` to the first webhook of `gating-mutator` on a new connection.
    pub async fn call_gating_webhook(&self, body: Vec<u8>) -> Result<StatusCode> {
        Ok(self.caller("gate.tollgate.dev").await?.post(body).await?.0)
    }

    /// For the webhook of this name in `gating-mutator` or `aaq-validator`.
    pub async fn caller(&self, name: &str) -> Result<Caller> {
        let configurations = [
            self.objects(Kind::MUTATING_WEBHOOKS).get("gating-mutator").await?,
            self.objects(Kind::VALIDATING_WEBHOOKS).get("aaq-validator").await?,
        ];
        let mut webhooks = configurations.iter().flat_map(|configuration| items(&configuration["webhooks"]));
        let webhook = webhooks.find(|webhook| webhook["name"] == name).context("no such webhook is registered")?;
        let url: Uri = text(&webhook["clientConfig"]["url"]).parse()?;
        let bundle = BASE64_STANDARD.decode(text(&webhook["clientConfig"]["caBundle"]))?;

        let mut config = Config::new(format!("https://{}", url.authority().context("the URL has no host")?).parse()?);
        let authorities = CertificateDer::pem_slice_iter(&bundle).map(|der| der.map(|der| der.to_vec()));
        config.root_cert = Some(authorities.collect::<Result<_, _>>()?);
        config.default_retry = false;
        Ok(Caller { client: config.clone().try_into()?, config, path: url.path().into() })
    }
}

impl Caller {
    pub fn path(&self) -> &str {
        &self.path
    }

    /// For another path of the same server.
    pub fn at(&self, path: &str) -> Self {
        Self { path: path.into(), ..self.clone() }
    }

    /// The answer is null unless it is JSON.
    pub async fn post(&self, body: impl Into<Bytes>) -> Result<(StatusCode, Value)> {
        let request = Request::post(&self.path).header(header::CONTENT_TYPE, "application/json");
        let exchange = async {
            let (head, body) = self.client.send(request.body(body.into().into())?).await?.into_parts();
            Ok((head.status, serde_json::from_slice(&body.collect().await?.to_bytes()).unwrap_or_default()))
        };
        tokio::time::timeout(PATIENCE, exchange).await.context("no answer")?
    }

    /// Makes one call on a new connection, which stays open for as long as the result is kept.
    pub async fn connect_and_idle(&self) -> Result<Self> {
        let own = Self { client: self.config.clone().try_into()?, ..self.clone() };
        own.post("").await.map(|_| own)
    }

    /// Keeps this many calls under way.
    pub fn flood(&self, callers: usize, body: impl Into<Bytes>) -> Flood {
        let (caller, body, answered) = (self.clone(), body.into(), Arc::new(AtomicUsize::new(0)));
        let count = answered.clone();
        let calling = Background::spawn(async move {
            let call = async |_| loop {
                count.fetch_add(caller.post(body.clone()).await.is_ok().into(), Ordering::Relaxed);
            };
            join_all((0..callers).map(call)).await;
        });
        Flood { answered, _calling: calling }
    }

    /// The JSON Patch in a webhook's answer. Empty if there is none.
    pub fn patch_in(answer: &Value) -> Result<String> {
        Ok(String::from_utf8(BASE64_STANDARD.decode(text(&answer["response"]["patch"]))?)?)
    }
}

impl Flood {
    pub fn answered(&self) -> usize {
        self.answered.load(Ordering::Relaxed)
    }
}
