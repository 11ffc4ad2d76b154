//! Keeps this replica's keys and certificates in step with their Secrets and, standing alone, renews those.

use super::checks::Checks;
use crate::credentials::Credentials;
use crate::registration::Registration;
use crate::settings::LiveSettings;
use anyhow::Result;
use std::time::Duration;
use tokio::sync::Mutex;
use tollgate_api::kind::Kind;
use tollgate_kube::access::Site;
use tollgate_kube::backoff::Backoff;
use tollgate_kube::installer::Installer;
use tollgate_kube::secrets::{HeldKeys, Issued};
use tollgate_kube::watches::Watches;

pub struct Renewal {
    pub site: &'static Site,
    pub installer: Option<&'static dyn Installer>,
    pub credentials: &'static Credentials,
    pub settings: &'static LiveSettings,
    pub registration: &'static Registration,
    pub watches: &'static Watches,
    pub checks: &'static Checks,
    pub keys: Mutex<HeldKeys>,
}

impl Renewal {
    /// It never ends.
    pub async fn keep(&self) {
        let mut backoff = Backoff::up_to(Duration::from_secs(5));
        loop {
            match self.refresh().await {
                Ok(next) => {
                    backoff.reset();
                    let _ = tokio::time::timeout(next, self.checks.credentials.notified()).await;
                }
                Err(error) => {
                    tracing::warn!(error = format!("{error:#}"), "cannot refresh keys and certificates; retrying");
                    backoff.wait().await;
                }
            }
        }
    }

    /// Returns how long until something is due.
    pub async fn refresh(&self) -> Result<Duration> {
        let (keys, installation) = (&mut *self.keys.lock().await, self.settings.installation());
        let issued = match self.installer {
            None => keys.load(self.site).await,
            Some(installer) => {
                let lifetimes = installation.as_ref().map(|installation| installation.lifetimes);
                installer.renew(self.site, keys, lifetimes, &self.registration.ours()).await
            }
        };
        if self.credentials.set_keys(keys.ring()) {
            // Proofs are checked as objects arrive, so those that have arrived must come again.
            let watches = self.watches.matching(|row| [Kind::POD, Kind::CLAIM, Kind::VMI].contains(&row.kind));
            watches.iter().filter(|_| self.credentials.server().is_some()).for_each(|watch| watch.relist());
            self.checks.webhooks();
        }
        let Issued { bundle, leaf, next } = issued?;

        if self.credentials.set_certificates(bundle, leaf, self.settings.tls())? {
            self.checks.webhooks();
        }
        Ok(next)
    }

    /// Makes all that the watches and the TLS server need. The webhooks are left for the leader to register.
    pub async fn bootstrap(&self) -> Result<()> {
        /// Starting can lose a race with another replica.
        const ATTEMPTS: usize = 6;
        let mut backoff = Backoff::up_to(Duration::from_secs(2));
        let Some(installer) = self.installer else {
            while let Err(error) = self.refresh().await {
                tracing::warn!(
                    error = format!("{error:#}"),
                    "waiting for certificates; to stand alone, pass --webhook-url"
                );
                backoff.wait().await;
            }
            return Ok(());
        };
        let install = || async {
            installer.define(self.site).await?;
            installer.ensure_aaq(self.site).await?;
            self.refresh().await.map(drop)
        };
        for _ in 1..ATTEMPTS {
            match install().await {
                Ok(()) => return Ok(()),
                Err(_) => backoff.wait().await,
            }
        }
        install().await
    }
}
