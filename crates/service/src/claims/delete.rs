//! The webhook for the delete of a claim or a DataVolume. It fails open.

use super::{name_all, protect, ways_out};
use crate::cluster::{Kind, Patch};
use crate::http::review::{Allowed, Denied, Reply, Request};
use crate::quota::update::is_garbage_collector;
use crate::state::State;
use serde_json::json;
use std::collections::BTreeSet;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};
use tollgate_api::names::{FINALIZER, annotation};
use tollgate_api::view::claim::ClaimView;
use tollgate_api::view::decode;
use tollgate_api::view::meta::Head;
use tollgate_core::claim::{Claim, Controller};
use tollgate_core::disks::Protection;
use tollgate_core::disks::holders::Holder;

const NAMESPACE_CONTROLLER: &str = "system:serviceaccount:kube-system:namespace-controller";
/// How long the watches get to show a new holder, and to show an old one gone.
const CHECK_WITHIN: Duration = Duration::from_secs(3);
const GONE_WITHIN: Duration = Duration::from_millis(200);

/// The claim that this delete would take away.
fn doomed(state: &State, request: &Request<'_>) -> Option<Claim> {
    if request.resource.resource == Kind::CLAIM.plural {
        return Some(decode::<ClaimView>(request.old_object()).ok()?.facts(&state.trust.keys()));
    }
    let meta = decode::<Head>(request.old_object()).ok()?.metadata;
    let claim = state.core().engine.disks().claim_named(&(meta.namespace.clone(), meta.name.clone())).cloned();
    claim.filter(|claim| {
        !meta.is_deleting() && claim.controller == Some(Controller::DataVolume(meta.name.clone(), meta.uid))
    })
}

pub async fn review(state: &State, request: &Request<'_>) -> Reply {
    let (config, mut allowed) = (state.config.read().clone(), Allowed::default());
    let (protection, is_direct) = (config.policy.protection, request.resource.resource == Kind::CLAIM.plural);
    let Some(claim) = doomed(state, request) else { return Ok(allowed) };
    if protection == Protection::Off || request.user_info.username == NAMESPACE_CONTROLLER {
        return Ok(allowed);
    }
    if request.is_from_kubevirt_or_cdi(&config) {
        // A DataVolume's claim is deleted later, by the garbage collector.
        let would_be_kept = !is_direct && protection != Protection::Warn;
        if (claim.protected || would_be_kept) && !request.dry_run {
            dismiss(state, &claim).await;
        }
        return Ok(allowed);
    }
    let is_suspended = state.installation.read().as_ref().is_some_and(|now| now.suspension.covers(&claim.id.namespace));
    // A tenant can write that note too.
    if is_suspended
        || claim.deleting.is_some()
        || (is_garbage_collector(request) && claim.is_dismissed_at(state.now().wall))
    {
        return Ok(allowed);
    }

    let holders = match protection {
        Protection::Refuse => confirmed_holders(state, &claim).await,
        Protection::Postpone if !claim.protected && !has_seen_holders(state, &claim).await => {
            // The leader lets it go again once it knows that nothing holds it.
            if is_direct && !request.dry_run {
                postpone(state, request, &claim, "something that Tollgate may not have seen yet").await?;
            }
            return Ok(allowed);
        }
        _ => state.core().engine.holders(&claim),
    };
    let (name, named) = (&claim.id.name, name_all(&holders));
    match protection {
        _ if holders.is_empty() => {}
        Protection::Refuse if holders.iter().any(Holder::binds) => {
            if !request.dry_run {
                state.metrics.refused_delete();
            }
            return Err(Denied::Forbidden(format!(
                "claim {name:?} is in use by {named}; delete those or take the claim out of them first"
            )));
        }
        Protection::Postpone if holders.iter().any(Holder::needs_finalizer) => {
            if is_direct && !claim.protected && !request.dry_run {
                postpone(state, request, &claim, &named).await?;
            }
            let ways_out = ways_out(&claim.id.namespace, name);
            allowed
                .warnings
                .push(format!("claim {name:?} stays Terminating for as long as it is in use by {named}; {ways_out}"));
        }
        _ => allowed.warnings.push(format!("claim {name:?} is in use by {named}")),
    }
    Ok(allowed)
}

/// The delete has come before the finalizer. Adding that changes the claim, so the API server starts the delete anew.
async fn postpone(state: &State, request: &Request<'_>, claim: &Claim, holders: &str) -> Result<(), Denied> {
    let (id, patch) = (&claim.id, json!({"metadata": {"uid": claim.id.uid, "finalizers": [FINALIZER]}}));
    let added = state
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
async fn has_seen_holders(state: &State, claim: &Claim) -> bool {
    let may_be_a_disk = claim.can_be_held() && !matches!(claim.controller, Some(Controller::Pod(_)));
    if !may_be_a_disk || state.core().engine.holders(claim).iter().any(Holder::needs_finalizer) {
        return true;
    }
    let parts = [Kind::VM, Kind::VMI, Kind::DATA_VOLUME].map(|kind| (kind, claim.id.namespace.as_str()));
    let served = parts.into_iter().filter(|(kind, _)| state.watches.is_served(*kind));
    timeout(CHECK_WITHIN, protect::catch_up_on(state, served)).await.is_ok()
}

async fn confirmed_holders(state: &State, claim: &Claim) -> BTreeSet<Holder> {
    let holders = || state.core().engine.holders(claim);
    let deadline = Instant::now() + GONE_WITHIN;
    while holders().iter().any(Holder::binds) {
        if Instant::now() >= deadline {
            return holders();
        }
        sleep(GONE_WITHIN / 8).await;
    }
    let _ = timeout(CHECK_WITHIN, protect::catch_up(state, &claim.id.namespace)).await;
    holders()
}

/// CDI and KubeVirt wait for the claims that they delete, and only this call knows who is deleting.
async fn dismiss(state: &State, claim: &Claim) {
    // The note changes the claim, so the API server asks again.
    if claim.dismissed.is_some_and(|at| state.now().wall.since(at) < CHECK_WITHIN * 4) {
        return;
    }
    let patch =
        json!({"metadata": {"uid": claim.id.uid, "annotations": {annotation::DISMISSED: jiff::Timestamp::now()}}});
    let path = Kind::CLAIM.path(&claim.id.namespace, &claim.id.name);
    if let Err(error) = state.cluster.with_deadline(CHECK_WITHIN).patch(&path, Patch::Merge, &patch).await {
        tracing::warn!(%error, claim = %claim.id.name, "cannot note a trusted delete; the claim may be kept");
    }
}
