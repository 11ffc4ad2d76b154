//! The webhook for the delete of a claim or a DataVolume. It fails open.

use super::{name_all, protect};
use crate::cluster::{Kind, Patch};
use crate::http::review::{Allowed, Denied, Reply, Request};
use crate::quota::update::is_garbage_collector;
use crate::state::State;
use serde_json::json;
use std::collections::BTreeSet;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};
use tollgate_api::names::annotation;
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
    let protection = config.policy.protection;
    let Some(claim) = doomed(state, request).filter(|claim| claim.deleting.is_none()) else { return Ok(allowed) };
    if protection == Protection::Off || request.user_info.username == NAMESPACE_CONTROLLER {
        return Ok(allowed);
    }
    if request.is_from(&config.trusted_cdi) || request.is_from(&config.trusted_kubevirt) {
        // A DataVolume's claim is deleted later, by the garbage collector.
        let would_be_refused = protection == Protection::Refuse && request.resource.resource != Kind::CLAIM.plural;
        if (claim.protected || would_be_refused) && !request.dry_run {
            dismiss(state, &claim).await;
        }
        return Ok(allowed);
    }
    // A tenant can write that note too.
    if is_garbage_collector(request) && claim.is_dismissed_at(state.now().wall) {
        return Ok(allowed);
    }

    let holders = if protection == Protection::Refuse {
        confirmed_holders(state, &claim).await
    } else {
        state.core().engine.holders(&claim)
    };
    let (name, named, bound) = (&claim.id.name, name_all(&holders), holders.iter().any(Holder::binds));
    match protection {
        _ if holders.is_empty() => {}
        Protection::Refuse if bound => {
            if !request.dry_run {
                state.metrics.refused_delete();
            }
            return Err(Denied::Forbidden(format!(
                "claim {name:?} is in use by {named}; delete those or take the claim out of them first"
            )));
        }
        Protection::Postpone if bound && claim.protected => {
            allowed.warnings.push(format!("claim {name:?} stays Terminating for as long as it is in use by {named}"));
        }
        _ => allowed.warnings.push(format!("claim {name:?} is in use by {named}")),
    }
    Ok(allowed)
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
