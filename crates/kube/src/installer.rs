//! What a replica that stands alone needs done, which otherwise the operator does. The controller calls this and the
//! installer implements it, so that neither depends on the other.

use crate::access::Site;
use crate::secrets::{HeldKeys, Issued};
use anyhow::Result;
use futures::future::BoxFuture;
use tollgate_api::rbac::Rules;
use tollgate_api::view::settings::Lifetimes;
use tollgate_api::webhooks::configuration::Configuration;
use tollgate_api::webhooks::configuration::{WantedWebhooks, WebhookInputs};

pub trait Installer: Send + Sync {
    /// The rights that it needs, besides the controller's.
    fn rights(&self) -> Rules;

    /// Puts the namespace, the CRDs and the roles right.
    fn define<'a>(&'a self, site: &'a Site) -> BoxFuture<'a, Result<()>>;

    /// Creates the default `AAQ` if there is none.
    fn ensure_aaq<'a>(&'a self, site: &'a Site) -> BoxFuture<'a, Result<()>>;

    /// Replaces the keys and certificates that are due or lost. Until `lifetimes` are known, only what is unusable is due.
    fn renew<'a>(
        &'a self,
        site: &'a Site,
        keys: &'a mut HeldKeys,
        lifetimes: Option<Lifetimes>,
        registered: &'a [Configuration],
    ) -> BoxFuture<'a, Result<Issued>>;

    fn webhooks(&self, inputs: WebhookInputs<'_>) -> [WantedWebhooks; 3];

    /// Writes one configuration over `live`, if they differ.
    fn register<'a>(
        &'a self,
        site: &'a Site,
        wanted: &'a WantedWebhooks,
        live: Option<&'a Configuration>,
    ) -> BoxFuture<'a, Result<()>>;
}
