//! The leader's part in the installation. Standing alone, it repairs whatever is edited or deleted. Otherwise it tells the
//! operator which namespaces to name. Either way it says in the `AAQ`'s status who is trusted.

use super::checks::Checks;
use super::labels::Labeller;
use crate::credentials::Credentials;
use crate::policy::Policy;
use crate::registration::Registration;
use crate::settings::LiveSettings;
use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::ConfigMap;
use serde::de::IgnoredAny;
use serde_json::json;
use std::sync::atomic::Ordering;
use std::time::Duration;
use tollgate_api::crd::aaq::TrustedUsers;
use tollgate_api::kind::Kind;
use tollgate_api::names::NAMED_CONFIG_MAP;
use tollgate_api::names::VALIDATING_WEBHOOKS;
use tollgate_api::webhooks::configuration::{WantedWebhooks, WebhookInputs};
use tollgate_api::webhooks::named::Selection;
use tollgate_kube::access::Site;
use tollgate_kube::backoff::Backoff;
use tollgate_kube::installer::Installer;
use tollgate_kube::{ApiError, Patch};

pub struct Repair {
    pub site: &'static Site,
    pub installer: Option<&'static dyn Installer>,
    pub credentials: &'static Credentials,
    pub settings: &'static LiveSettings,
    pub registration: &'static Registration,
    pub policy: &'static Policy,
    pub checks: &'static Checks,
    pub labeller: Labeller,
}

struct ForgetsRequests(&'static Registration);

impl Drop for ForgetsRequests {
    fn drop(&mut self) {
        self.0.forget_requests();
    }
}

impl Repair {
    /// It never ends.
    pub async fn keep(&self) {
        let _term = ForgetsRequests(self.registration);
        tokio::join!(self.labeller.run(), self.keep_installation());
    }

    async fn keep_installation(&self) {
        let mut backoff = Backoff::up_to(Duration::from_secs(10));
        loop {
            let outcome = match self.installer {
                Some(installer) => self.repair(installer).await,
                None => (self.publish_names().await)
                    .with_context(|| format!("cannot write ConfigMap {NAMED_CONFIG_MAP}, which the operator creates")),
            };
            match outcome.and(self.publish_trusted().await.context("cannot write the AAQ's status")) {
                Ok(()) => {
                    backoff.reset();
                    self.checks.webhooks.notified().await;
                }
                Err(error) => {
                    tracing::warn!(error = format!("{error:#}"), "cannot repair the installation; retrying");
                    backoff.wait().await;
                }
            }
        }
    }

    /// Whether the API server calls a replica that works. If another leads, it registers a URL of its own.
    pub fn is_registered(&self, another_leads: bool) -> bool {
        let listed = self.registration.get(VALIDATING_WEBHOOKS).map(|live| live.selection()).unwrap_or_default();
        let is_in_place = |wanted: &WantedWebhooks| {
            let live = self.registration.get(wanted.name);
            wanted.is_met(live.as_ref()) || (another_leads && live.is_some())
        };
        self.installer
            .is_none_or(|installer| self.wanted(installer, &listed).is_some_and(|all| all.iter().all(is_in_place)))
    }

    /// Returns the kinds and the namespaces to list, and has the other namespaces labelled.
    fn request_names(&self) -> Selection {
        let (named, relabelled) = self.registration.request(&self.policy.counting(|counting| counting.wanted_names()));
        relabelled.into_iter().for_each(|name| self.labeller.namespaces.add(name, Duration::ZERO));
        Selection { named, reviewed: self.policy.counting(|counting| counting.to_review()) }
    }

    /// `None` until the `AAQ` has been seen, and once whoever is removing Tollgate has deleted them.
    fn wanted(&self, installer: &dyn Installer, selection: &Selection) -> Option<[WantedWebhooks; 3]> {
        let installation = self.settings.installation().filter(|installation| !installation.uninstalling)?;
        Some(installer.webhooks(WebhookInputs {
            user: &self.site.user,
            installation: &installation,
            config: &self.settings.config(),
            keys: &self.credentials.keys(),
            bundle: &self.credentials.bundle(),
            selection,
        }))
    }

    async fn repair(&self, installer: &dyn Installer) -> Result<()> {
        for wanted in self.wanted(installer, &self.request_names()).into_iter().flatten() {
            installer.register(self.site, &wanted, self.registration.get(wanted.name).as_ref()).await?;
        }
        if self.checks.definitions.swap(false, Ordering::Relaxed) {
            installer.define(self.site).await.inspect_err(|_| self.checks.definitions())?;
        }
        installer.ensure_aaq(self.site).await
    }

    async fn publish_names(&self) -> Result<(), ApiError> {
        let (cluster, path) = (&self.site.cluster, Kind::CONFIG_MAP.path(&self.site.namespace, NAMED_CONFIG_MAP));
        let live: ConfigMap = cluster.get(&path).await?;
        let wanted = self.request_names();
        if Selection::read(&live) == wanted {
            return Ok(());
        }
        cluster.replace::<IgnoredAny>(&path, &ConfigMap { data: Some(wanted.write()), ..live }).await.map(drop)
    }

    /// The operator writes the rest of that status.
    async fn publish_trusted(&self) -> Result<(), ApiError> {
        let config = self.settings.config();
        let trusted = TrustedUsers { kubevirt: config.trusted_kubevirt.users(), cdi: config.trusted_cdi.users() };
        let Some(aaq) = self.settings.aaq().filter(|aaq| aaq.status.trusted.as_ref() != Some(&trusted)) else {
            return Ok(());
        };
        let (path, patch) = (Kind::AAQ.path("", &aaq.meta.name) + "/status", json!({"status": {"trusted": trusted}}));
        self.site.cluster.patch(&path, Patch::Merge, &patch).await.or_else(ApiError::unless_outdated)
    }
}
