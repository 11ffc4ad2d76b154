//! What the operator would do, for a replica that has none.

use crate::certificates::{Authority, Terms};
use crate::definitions;
use crate::webhooks::{self, Endpoint};
use anyhow::{Context, Result};
use futures::future::BoxFuture;
use tokio::sync::Mutex;
use tollgate_api::kind::Kind;
use tollgate_api::rbac::{self, Rules, rule};
use tollgate_api::view::meta::Head;
use tollgate_api::view::settings::Lifetimes;
use tollgate_api::webhooks::configuration::{Configuration, WantedWebhooks, WebhookInputs};
use tollgate_kube::access::Site;
use tollgate_kube::installer::Installer;
use tollgate_kube::secrets::{HeldKeys, Issued};

pub struct Standalone {
    /// Where the API server reaches this replica.
    url: http::Uri,
    authority: Mutex<Authority>,
}

impl Standalone {
    pub fn at(url: http::Uri) -> Self {
        Self { url, authority: Mutex::default() }
    }
}

impl Installer for Standalone {
    fn rights(&self) -> Rules {
        let applied = [Kind::CRD, Kind::MUTATING, Kind::VALIDATING, Kind::CLUSTER_ROLE, Kind::FLOW_SCHEMA];
        let mut cluster: Vec<_> = applied.map(|kind| rule(kind, &["get", "create", "patch"])).into();
        cluster.extend([
            rule(Kind::NAMESPACE, &["create"]),
            rule(Kind::AAQ, &["create"]),
            rule(Kind::MUTATING, &["delete"]),
        ]);
        let local = [Kind::SECRET, Kind::CONFIG_MAP].map(|kind| rule(kind, &["get", "create", "update"])).into();
        rbac::protection().and(rbac::reclaim()).and(Rules { cluster, local })
    }

    fn define<'a>(&'a self, site: &'a Site) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            definitions::ensure_namespace(&site.cluster, &site.namespace).await?;
            definitions::ensure_shared(&site.cluster, &site.namespace, &site.user).await?;
            definitions::ensure_crds(&site.cluster).await
        })
    }

    fn ensure_aaq<'a>(&'a self, site: &'a Site) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let existing = site.cluster.list::<Head>(Kind::AAQ, "", "").await.context("cannot list AAQ resources")?;
            if existing.is_empty() { definitions::create_aaq(&site.cluster).await } else { Ok(()) }
        })
    }

    fn renew<'a>(
        &'a self,
        site: &'a Site,
        keys: &'a mut HeldKeys,
        lifetimes: Option<Lifetimes>,
        registered: &'a [Configuration],
    ) -> BoxFuture<'a, Result<Issued>> {
        Box::pin(async move {
            let terms = Terms { host: self.url.host(), lifetimes, registered };
            let issued = self.authority.lock().await.renew(site, keys, terms).await;
            if issued.is_err() {
                definitions::ensure_namespace(&site.cluster, &site.namespace).await?;
            }
            issued
        })
    }

    fn webhooks(&self, inputs: WebhookInputs<'_>) -> [WantedWebhooks; 3] {
        webhooks::wanted(Endpoint::Url(&self.url), inputs)
    }

    fn register<'a>(
        &'a self,
        site: &'a Site,
        wanted: &'a WantedWebhooks,
        live: Option<&'a Configuration>,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(webhooks::register(&site.cluster, wanted, live))
    }
}
