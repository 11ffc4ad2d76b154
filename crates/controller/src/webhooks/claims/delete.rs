//! The webhook for the delete of a claim or a DataVolume. It fails open.

use crate::counters::Counters;
use crate::credentials::Credentials;
use crate::engine::SharedEngine;
use crate::protection::Protector;
use crate::settings::LiveSettings;
use crate::webhooks::review::{Allowed, Denied, Reply, Request};
use serde_json::json;
use std::collections::BTreeSet;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};
use tollgate_api::kind::Kind;
use tollgate_api::names::{FINALIZER, annotation};
use tollgate_api::view::claim::ClaimView;
use tollgate_api::view::decode;
use tollgate_api::view::meta::Head;
use tollgate_core::object::claim::{Claim, Controller};
use tollgate_core::text::list;
use tollgate_core::volumes::holders::Holder;
use tollgate_core::volumes::protection::{Deletion, ways_out};
use tollgate_core::volumes::settings::Protection;
use tollgate_kube::watches::Watches;
use tollgate_kube::{Cluster, Patch, clock};

const NAMESPACE_CONTROLLER: &str = "system:serviceaccount:kube-system:namespace-controller";
/// How long the watches get to show a new holder, and to show an old one gone.
const CHECK_WITHIN: Duration = Duration::from_secs(3);
const GONE_WITHIN: Duration = Duration::from_millis(200);

pub struct DeleteWebhook {
    pub cluster: &'static Cluster,
    pub engine: &'static SharedEngine,
    pub watches: &'static Watches,
    pub protector: &'static Protector,
    pub settings: &'static LiveSettings,
    pub credentials: &'static Credentials,
    pub counters: &'static Counters,
}

impl DeleteWebhook {
    /// The claim that this delete would take away.
    fn doomed(&self, request: &Request<'_>) -> Option<Claim> {
        if request.resource.resource == Kind::CLAIM.plural {
            return Some(decode::<ClaimView>(request.old_object()).ok()?.facts(&self.credentials.keys()));
        }
        let meta = decode::<Head>(request.old_object()).ok()?.metadata;
        let claim =
            self.engine.lock().view().volumes.claim_named(&(meta.namespace.clone(), meta.name.clone())).cloned();
        claim.filter(|claim| {
            !meta.is_deleting() && claim.controller == Some(Controller::DataVolume(meta.name.clone(), meta.uid))
        })
    }

    pub async fn review(&self, request: &Request<'_>) -> Reply {
        let (config, mut allowed) = (self.settings.config(), Allowed::default());
        let (protection, is_direct) = (config.policy.protection, request.resource.resource == Kind::CLAIM.plural);
        let Some(claim) = self.doomed(request) else { return Ok(allowed) };
        if protection == Protection::Off || request.user_info.username == NAMESPACE_CONTROLLER {
            return Ok(allowed);
        }
        if request.is_from_kubevirt_or_cdi(&config) {
            // A DataVolume's claim is deleted later, by the garbage collector.
            let would_be_kept = !is_direct && protection != Protection::Warn;
            if (claim.protected || would_be_kept) && !request.dry_run {
                self.dismiss(&claim).await;
            }
            return Ok(allowed);
        }
        let is_suspended = self.settings.is_suspended_in(&claim.id.namespace);
        // A tenant can write that note too.
        if is_suspended
            || claim.deleting.is_some()
            || (request.is_from_garbage_collector() && claim.is_dismissed_at(clock::now().wall))
        {
            return Ok(allowed);
        }

        let holders = match protection {
            Protection::Refuse => self.confirmed_holders(&claim).await,
            Protection::Postpone if !claim.protected && !self.has_seen_holders(&claim).await => {
                // The leader lets it go again once it knows that nothing holds it.
                if is_direct && !request.dry_run {
                    self.postpone(request, &claim, "something that Tollgate may not have seen yet").await?;
                }
                return Ok(allowed);
            }
            _ => self.engine.lock().view().claims().holders(&claim),
        };
        let (name, named) = (&claim.id.name, list(&holders, ", ").unwrap_or_default());
        match protection.deletion(&holders) {
            Deletion::Allowed => {}
            Deletion::Refused => {
                if !request.dry_run {
                    self.counters.refused_delete();
                }
                return Err(Denied::Forbidden(format!(
                    "claim {name:?} is in use by {named}; delete those or take the claim out of them first"
                )));
            }
            Deletion::Postponed => {
                if is_direct && !claim.protected && !request.dry_run {
                    self.postpone(request, &claim, &named).await?;
                }
                let ways_out = ways_out(&claim.id.namespace, name);
                allowed.warnings.push(format!(
                    "claim {name:?} stays Terminating for as long as it is in use by {named}; {ways_out}"
                ));
            }
            Deletion::Warned => allowed.warnings.push(format!("claim {name:?} is in use by {named}")),
        }
        Ok(allowed)
    }

    /// The delete has come before the finalizer. Adding that changes the claim, so the API server starts the delete anew.
    async fn postpone(&self, request: &Request<'_>, claim: &Claim, holders: &str) -> Result<(), Denied> {
        let (id, patch) = (&claim.id, json!({"metadata": {"uid": claim.id.uid, "finalizers": [FINALIZER]}}));
        let added = self
            .cluster
            .with_deadline(CHECK_WITHIN)
            .patch(&Kind::CLAIM.path(&id.namespace, &id.name), Patch::Strategic, &patch)
            .await;
        let in_use = format!("claim {:?} is in use by {holders}", id.name);
        added.map_err(|error| Denied::Forbidden(format!("{in_use}, and its delete cannot be postponed: {error}")))?;
        // For an object that had no finalizer at all, the API server does not look again.
        if decode::<Head>(request.old_object()).is_ok_and(|old| old.metadata.finalizers.is_empty()) {
            return Err(Denied::Unavailable(format!("{in_use}, and has only now been protected")));
        }
        Ok(())
    }

    /// A VM that was created a moment ago holds its disks too. False if the watches do not catch up in time.
    async fn has_seen_holders(&self, claim: &Claim) -> bool {
        let may_be_a_disk = claim.can_be_held() && !matches!(claim.controller, Some(Controller::Pod(_)));
        if !may_be_a_disk || self.engine.lock().view().claims().holders(claim).iter().any(Holder::needs_finalizer) {
            return true;
        }
        let parts = [Kind::VM, Kind::VMI, Kind::DATA_VOLUME].map(|kind| (kind, claim.id.namespace.as_str()));
        let served = parts.into_iter().filter(|(kind, _)| self.watches.is_served(*kind)).collect::<Vec<_>>();
        timeout(CHECK_WITHIN, self.watches.catch_up_on(self.cluster, served)).await.is_ok()
    }

    async fn confirmed_holders(&self, claim: &Claim) -> BTreeSet<Holder> {
        let holders = || self.engine.lock().view().claims().holders(claim);
        let deadline = Instant::now() + GONE_WITHIN;
        while holders().iter().any(Holder::binds) {
            if Instant::now() >= deadline {
                return holders();
            }
            sleep(GONE_WITHIN / 8).await;
        }
        let _ = timeout(CHECK_WITHIN, self.protector.catch_up(&claim.id.namespace)).await;
        holders()
    }

    /// CDI and KubeVirt wait for the claims that they delete, and only this call knows who is deleting.
    async fn dismiss(&self, claim: &Claim) {
        // The note changes the claim, so the API server asks again.
        if claim.dismissed.is_some_and(|at| clock::now().wall.since(at) < CHECK_WITHIN * 4) {
            return;
        }
        let patch =
            json!({"metadata": {"uid": claim.id.uid, "annotations": {annotation::DISMISSED: jiff::Timestamp::now()}}});
        let path = Kind::CLAIM.path(&claim.id.namespace, &claim.id.name);
        if let Err(error) = self.cluster.with_deadline(CHECK_WITHIN).patch(&path, Patch::Merge, &patch).await {
            tracing::warn!(%error, claim = %claim.id.name, "cannot note a trusted delete; the claim may be kept");
        }
    }
}
