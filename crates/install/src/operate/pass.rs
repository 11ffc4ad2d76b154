//! One pass over the installation. Each step writes only where the cluster differs from what is wanted.

use super::aaq::StoredAaq;
use super::deployment::Surroundings;
use super::options::{Options, Origin};
use super::probe::{Probe, Reach};
use super::settings::{Loaded, Settings};
use super::signals::Signals;
use super::status::Findings;
use super::{deployment, removal, rollout, settings, status, supports};
use crate::certificates::{Authority, Terms};
use crate::definitions;
use crate::inventory::webhook_configurations;
use crate::objects::ensure_unless;
use crate::sweep::list;
use crate::webhooks;
use crate::webhooks::Endpoint;
use crate::{objects, shapes, takeover};
use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::ConfigMap;
use serde::de::IgnoredAny;
use std::sync::atomic::Ordering;
use std::time::Duration;
use tollgate_api::kind::Kind;
use tollgate_api::names::annotation;
use tollgate_api::names::annotation::SUSPENDED;
use tollgate_api::names::annotation::UNINSTALLING;
use tollgate_api::names::{NAMED_CONFIG_MAP, OPERATOR, PROTECTION_ROLE, RECLAIM_ROLE};
use tollgate_api::rbac;
use tollgate_api::webhooks::configuration::{Configuration, WebhookInputs};
use tollgate_api::webhooks::named::Selection;
use tollgate_core::settings::Suspension;
use tollgate_core::volumes::settings::Protection;
use tollgate_kube::access::Site;
use tollgate_kube::secrets::{HeldKeys, Issued};
use tollgate_kube::{ApiError, Cluster};

/// When to look again at something that no watch will announce.
const SHORTLY: Duration = Duration::from_secs(1);
const AT_THE_LATEST: Duration = Duration::from_secs(600);

pub struct Operator<'a> {
    site: &'a Site,
    cluster: &'a Cluster,
    options: &'a Options,
    signals: &'a Signals,
    authority: Authority,
    keys: HeldKeys,
    /// The CAs that the webhooks must trust.
    bundle: String,
    probe: Probe,
    last: Last,
    /// How long after this pass the next is due.
    next: Duration,
}

/// What the last pass that found an `AAQ` did about it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Last {
    Nothing,
    Installed,
    /// `tollgate uninstall` is at work, and would find whatever it removes put back.
    StoodAside,
}

/// The three webhook configurations as the cluster has them.
type Registered = [Option<Configuration>; 3];

fn is_registered(live: &Registered) -> bool {
    live.iter().flatten().any(Configuration::is_ours)
}

/// Trying again will not help: the API server or a takeover has refused something.
fn is_lasting(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_none_or(|error: &ApiError| {
        matches!(error, ApiError::Status { .. }) && !error.is_busy() && !error.is_outdated()
    })
}

impl<'a> Operator<'a> {
    pub fn new(site: &'a Site, options: &'a Options, signals: &'a Signals) -> Self {
        let (authority, keys, bundle) = Default::default();
        Self {
            site,
            cluster: &site.cluster,
            options,
            signals,
            authority,
            keys,
            bundle,
            probe: Probe::default(),
            last: Last::Nothing,
            next: AT_THE_LATEST,
        }
    }

    fn again_within(&mut self, time: Duration) {
        self.next = self.next.min(time);
    }

    pub async fn until_probe_fails(&mut self) {
        self.probe.until_it_fails(self.cluster).await;
    }

    /// Returns how long the next may wait if nothing changes.
    pub async fn pass(&mut self) -> Result<Duration> {
        let (cluster, version) = (self.cluster, &self.options.version);
        self.next = AT_THE_LATEST;
        takeover::disown_definitions(cluster).await?;
        // Before the `AAQ`. `tollgate suspend` writes in the other order, so its edits are never undone.
        let mut registered = Registered::default();
        for (live, one) in registered.iter_mut().zip(webhook_configurations()) {
            *live = cluster.get_opt(&one.path("")).await.with_context(|| format!("cannot read {}", one.name))?;
        }
        let mut all: Vec<StoredAaq> = list(cluster, Kind::AAQ, "", "").await?;
        // The controller obeys the oldest too.
        all.sort_by_key(|aaq| (aaq.metadata.created(), aaq.metadata.name.clone()));
        let Some((aaq, others)) = all.split_first() else {
            return self.without_aaq(&registered).await.map(|()| self.next);
        };

        let meta = &aaq.metadata;
        if meta.is_deleting() {
            if removal::has_finalizer(meta) {
                if aaq.status().phase.as_deref() != Some("Deleting") {
                    status::report(cluster, aaq, &Findings::deleting("freeing all that is held"), version).await?;
                }
                if let Err(error) = removal::remove_installation(cluster, self.options).await {
                    status::report(cluster, aaq, &Findings::deleting(&format!("{error:#}")), version).await?;
                    return Err(error);
                }
                removal::set_finalizer(cluster, meta, false).await?;
                self.last = Last::Nothing;
            }
        } else if meta.annotation(UNINSTALLING).is_some() {
            self.last = Last::StoodAside;
            let message = format!(
                "`tollgate uninstall` has begun; run it again to finish, or remove the annotations {UNINSTALLING} \
                 and {SUSPENDED} to keep Tollgate"
            );
            status::report(cluster, aaq, &Findings::deleting(&message), version).await?;
        } else if !removal::has_finalizer(meta) {
            removal::set_finalizer(cluster, meta, true).await?;
            self.again_within(Duration::ZERO);
        } else {
            self.last = Last::Installed;
            for other in others {
                let message = format!("only one AAQ may exist, and {:?} is in force; delete this one", meta.name);
                status::report(cluster, other, &Findings::fault("SecondAAQ", message), version).await?;
                removal::set_finalizer(cluster, &other.metadata, false).await?;
            }
            self.with_aaq(aaq, registered).await?;
        }
        Ok(self.next)
    }

    async fn ensure_definitions(&mut self) -> Result<()> {
        let changed = &self.signals.definitions_changed;
        if changed.swap(false, Ordering::Relaxed) {
            // A kind is announced a moment before it is served.
            self.again_within(SHORTLY);
            definitions::ensure_crds(self.cluster).await.inspect_err(|_| changed.store(true, Ordering::Relaxed))?;
            self.signals.definitions_served();
        }
        Ok(())
    }

    async fn without_aaq(&mut self, registered: &Registered) -> Result<()> {
        let (cluster, options) = (self.cluster, self.options);
        match self.last {
            Last::StoodAside => return Ok(()),
            // Someone took the finalizer off.
            Last::Installed => removal::remove_installation(cluster, options).await?,
            // Perhaps a restore has yet to bring the `AAQ`, so no pod is ungated. But no replica
            // gets ready without one, and these webhooks would then refuse to let it in.
            Last::Nothing => {
                for (one, live) in webhook_configurations().iter().zip(registered) {
                    if live.as_ref().is_some_and(Configuration::is_ours) {
                        objects::remove(cluster, one.kind, "", one.name).await?;
                    }
                }
            }
        }
        self.last = Last::Nothing;
        self.ensure_definitions().await?;
        if options.origin != Origin::Default || settings::record(cluster, &options.namespace).await?.is_some() {
            return Ok(());
        }
        for version in ["v1", "v1beta1"] {
            // Its object comes after its operators, and may leave quota switched off.
            if cluster.get_opt::<IgnoredAny>(&format!("/apis/hco.kubevirt.io/{version}")).await?.is_some() {
                tracing::info!("creating no AAQ, since that is for HCO to do, or for --hyperconverged");
                return Ok(());
            }
        }
        self.again_within(Duration::ZERO);
        definitions::create_aaq(cluster).await
    }

    async fn with_aaq(&mut self, aaq: &StoredAaq, registered: Registered) -> Result<()> {
        let (cluster, namespace) = (self.cluster, self.options.namespace.as_str());
        let own: Option<Deployment> = cluster.get_opt(&Kind::DEPLOYMENT.path(namespace, OPERATOR)).await?;
        let Loaded { settings, problem } = settings::load(cluster, namespace, aaq, own.as_ref()).await?;
        let mut found = Findings { registered: is_registered(&registered), ..Findings::default() };
        let outcome = match &settings {
            Some(settings) => self.install(settings, own.as_ref(), registered, &mut found).await,
            None => Ok(()),
        };
        let refusal = outcome.as_ref().err().filter(|error| is_lasting(error));
        if outcome.is_err() && refusal.is_none() {
            return outcome;
        }
        let refusal = refusal.map(|error| ("CannotInstall", format!("{error:#}").chars().take(1000).collect()));
        found.fault = problem.map(|problem| ("InvalidSettings", problem)).or(refusal);
        if found.registered && found.rollout.ready > 0 {
            let is_suspended =
                aaq.metadata.annotation(annotation::SUSPENDED) == Suspension::Everywhere.written().as_deref();
            found.reach = self.probe.run(cluster, &aaq.metadata.name, is_suspended).await;
            match found.reach {
                Reach::Unknown => self.again_within(SHORTLY / 2),
                Reach::Fails(_) => self.again_within(2 * SHORTLY),
                Reach::Works => {}
            }
        }
        status::report(cluster, aaq, &found, &self.options.version).await?;
        outcome
    }

    async fn install(
        &mut self,
        settings: &Settings,
        own: Option<&Deployment>,
        registered: Registered,
        found: &mut Findings,
    ) -> Result<()> {
        let (cluster, namespace) = (self.cluster, self.options.namespace.as_str());
        let clear = takeover::make_way(cluster, namespace).await;
        let is_clear = matches!(clear, Ok(true));
        if !is_clear {
            self.again_within(SHORTLY / 2);
        }
        // Whatever else fails, the certificates of a running installation must not run out.
        let renewed = if is_clear || found.registered { self.renew(settings, &registered).await } else { Ok(()) };
        let deployed = if is_clear { self.deploy(settings, own).await } else { clear.map(drop) };
        found.rollout = rollout::read(cluster, namespace).await?;
        if found.rollout.leaving {
            self.again_within(SHORTLY * 5);
        }
        renewed?;
        if is_clear || found.registered {
            let ready = found.rollout.ready > 0;
            let served = supports::ensure_service(cluster, namespace, &found.rollout).await;
            let selection = self.selection(&registered, found.rollout.replaced).await?;
            // Once registered they stay so, however many replicas are down.
            if found.registered || (ready && served.is_ok()) {
                self.register(settings, &selection, registered).await?;
                found.registered = true;
                takeover::remove_leftovers(cluster, namespace).await?;
            }
            served?;
        }
        deployed?;
        found.applied = is_clear;
        if is_clear && let Err(error) = supports::ensure_monitoring(cluster, self.options, &self.bundle).await {
            // Quotas are enforced all the same, so this must not mark the platform as degraded.
            tracing::warn!(error = format!("{error:#}"), "cannot set up monitoring; retrying");
            self.again_within(SHORTLY * 30);
        }
        Ok(())
    }

    async fn renew(&mut self, settings: &Settings, registered: &Registered) -> Result<()> {
        let registered: Vec<_> = registered.iter().flatten().cloned().collect();
        let terms = Terms { host: None, lifetimes: Some(settings.installation.lifetimes), registered: &registered };
        let Issued { bundle, next, .. } = self.authority.renew(self.site, &mut self.keys, terms).await?;
        self.bundle = bundle;
        self.again_within(next);
        if registered.iter().all(Configuration::is_ours) {
            return Ok(());
        }
        takeover::extend_trust(self.cluster, &self.bundle).await
    }

    /// The CRDs come first, so that no replica meets an older schema than its own.
    async fn deploy(&mut self, settings: &Settings, own: Option<&Deployment>) -> Result<()> {
        let (cluster, namespace) = (self.cluster, self.options.namespace.as_str());
        self.ensure_definitions().await?;
        supports::ensure_rights(cluster, namespace).await?;
        let protects = matches!(settings.config.policy.protection, Protection::Postpone | Protection::Refuse);
        let passing = [
            (PROTECTION_ROLE, protects.then_some(true).or(self.signals.protected.any()), rbac::protection()),
            (RECLAIM_ROLE, self.signals.guarantees.any(), rbac::reclaim()),
        ];
        for (role, needed, rules) in passing {
            match needed {
                Some(needed) => supports::allow(cluster, namespace, role, needed.then_some(rules)).await?,
                None => self.again_within(SHORTLY),
            }
        }
        supports::ensure_budget(cluster, namespace).await?;
        ensure_unless(cluster, Kind::PRIORITY_CLASS, &shapes::priority_class(), |_: &IgnoredAny| true).await?;
        let around = Surroundings::read(cluster, namespace, &settings.spec, own).await?;
        deployment::ensure(cluster, self.options, &settings.spec, around).await
    }

    /// What the leader has asked for. If its ConfigMap is lost, those that are registered stay.
    async fn selection(&self, registered: &Registered, rolled_out: bool) -> Result<Selection> {
        let (cluster, namespace) = (self.cluster, self.options.namespace.as_str());
        // The validating configuration tells all of it, so it is asked before the mutating one.
        let mut all = registered.iter().rev().flatten().map(Configuration::selection);
        let current = all.find(|it| *it != Selection::default()).unwrap_or_default();
        if let Some(asked) = cluster.get_opt(&Kind::CONFIG_MAP.path(namespace, NAMED_CONFIG_MAP)).await? {
            let mut asked = Selection::read(&asked);
            // A replica of an earlier release counts no pods and no other kinds, so those wait until it has gone.
            asked.named.pods.retain(|name| rolled_out || current.named.pods.contains(name));
            asked.reviewed.retain(|kind| rolled_out || current.reviewed.contains(kind));
            return Ok(asked);
        }
        let map = ConfigMap {
            metadata: shapes::named(namespace, NAMED_CONFIG_MAP),
            data: Some(current.write()),
            ..ConfigMap::default()
        };
        objects::ensure(cluster, Kind::CONFIG_MAP, &map).await.map(|()| current)
    }

    async fn register(&self, settings: &Settings, selection: &Selection, registered: Registered) -> Result<()> {
        let namespace = self.options.namespace.as_str();
        let inputs = WebhookInputs {
            user: &supports::controller_user(namespace),
            installation: &settings.installation,
            config: &settings.config,
            keys: &self.keys.ring(),
            bundle: &self.bundle,
            selection,
        };
        for (wanted, live) in webhooks::wanted(Endpoint::Service(namespace), inputs).into_iter().zip(registered) {
            webhooks::register(self.cluster, &wanted, live.as_ref()).await?;
        }
        Ok(())
    }
}
