//! Calls Tollgate's webhook port directly, as the API server would.

use anyhow::{Context, Result};
use http::{Request, StatusCode, Uri, header};
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::{Api, Client, Config};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::{PATIENCE, Sandbox};

impl Sandbox {
    /// Posts `body` to the first webhook of `gating-mutator` on a new connection, trusting only the
    /// authorities that are registered for it now.
    pub async fn call_gating_webhook(&self, body: Vec<u8>) -> Result<StatusCode> {
        let configuration = Api::<MutatingWebhookConfiguration>::all(self.admin()).get("gating-mutator").await?;
        let webhook = configuration.webhooks.into_iter().flatten().next().context("no webhook is registered")?;
        let url: Uri = webhook.client_config.url.context("the webhook has no URL")?.parse()?;
        let bundle = webhook.client_config.ca_bundle.context("the webhook has no CA bundle")?;

        let mut config = Config::new(format!("https://{}", url.authority().context("the URL has no host")?).parse()?);
        let authorities = CertificateDer::pem_slice_iter(&bundle.0).map(|der| der.map(|der| der.to_vec()));
        config.root_cert = Some(authorities.collect::<Result<_, _>>()?);
        config.default_retry = false;
        let request = Request::post(url.path()).header(header::CONTENT_TYPE, "application/json").body(body.into())?;
        let client = Client::try_from(config)?;
        Ok(tokio::time::timeout(PATIENCE, client.send(request)).await.context("no answer")??.status())
    }
}
