//! Moves a namespace's claim limits between its managed quota and the ledger, with no moment in between.
//!
//! The ledger checks claims before the managed quota gives them up, so one way there is no gap. The other
//! way, ungating a namespace would stop those calls at once. So a second pair of webhooks selects
//! by name the namespaces whose managed quota has given up its claim limits, and keeps each until
//! native quota has them in force again.

use super::managed;
use super::store::Stored;
use crate::cluster::Kind;
use crate::state::State;
use std::collections::BTreeSet;
use std::sync::Arc;
use tollgate_api::view::quota::QuotaView;
use tollgate_core::Name;
use tollgate_core::ledger::Tally;
use tollgate_core::quota::{Limit, QuotaKey};
use tollgate_core::resource::Meter;

/// The most namespaces that are selected by name. The configuration must stay well under 1.5 MiB.
const MAX_NAMED: usize = 5000;

/// Those that somebody must enforce.
fn claim_limits(view: &QuotaView) -> impl Iterator<Item = &Limit> {
    view.quota.limits.iter().filter(|limit| !view.quota.audit && limit.resource.meter() == Meter::Claim)
}

/// Whether helper claims are free here, which native quota could not allow.
fn wants_ledger(state: &State, namespace: &str) -> bool {
    let engine = &state.core().engine;
    engine.is_gated(namespace) && engine.settings().mode.waives() && state.watches.is_served(Kind::DATA_VOLUME)
}

fn is_held_natively(state: &State, view: &QuotaView, limit: &Limit) -> bool {
    let native = managed::current(state, &view.quota.key);
    native.is_some_and(|native| {
        native.status.total.hard.as_ref().is_some_and(|hard| hard.contains_key(limit.name.as_str()))
    })
}

/// Whether the ledger alone enforces this quota's claim limits.
pub fn ledger_has_claims(state: &State, view: &QuotaView) -> bool {
    view.quota.key.namespace.as_ref().is_none_or(|namespace| {
        let never_native = || !claim_limits(view).any(|limit| is_held_natively(state, view, limit));
        // An operator may be down for a long time, so under one the ledger waits until the namespace is named.
        let about_to_be_named = || state.options.stands_alone() && never_native();
        wants_ledger(state, namespace) && (state.registration.names(namespace) || about_to_be_named())
    })
}

/// Whether a claim here needs the ledger's consent. Elsewhere it is for native quota to refuse.
pub fn ledger_decides(state: &State, namespace: &str) -> bool {
    let handed_over = state.registration.names(namespace) || wants_ledger(state, namespace);
    let engine = &state.core().engine;
    let shared = |(_, tally): (_, &Tally)| tally.quota.key.namespace.is_none() && tally.limits_claims();
    // The quotas of a namespace that has not been seen are not known.
    engine.namespace(namespace).is_none()
        || (handed_over && engine.limits_claims(namespace))
        || engine.ledger().quotas_in(namespace).any(shared)
}

fn needs_naming(state: &State, ours: &Stored) -> bool {
    let (view, namespace) = (&ours.view, &ours.view.meta.namespace);
    let handing_back =
        || state.registration.names(namespace) && !claim_limits(view).all(|limit| is_held_natively(state, view, limit));
    !namespace.is_empty() && claim_limits(view).next().is_some() && (wants_ledger(state, namespace) || handing_back())
}

/// No native quota backs a cluster quota's claim limits, so all of its namespaces are named, gated or not.
fn under_cluster_quotas(state: &State) -> BTreeSet<Name> {
    let engine = &state.core().engine;
    let tallies = engine.ledger().cluster_quotas().map(|(_, tally)| tally).filter(|tally| tally.limits_claims());
    tallies
        .flat_map(|tally| tally.namespaces.keys())
        .filter(|name| !engine.settings().exempt.contains(name))
        .cloned()
        .collect()
}

pub fn named_namespaces(state: &State) -> BTreeSet<Name> {
    let quotas: Vec<Arc<Stored>> = state.quotas.store.lock().quotas.values().cloned().collect();
    let own = quotas.iter().filter(|ours| needs_naming(state, ours)).map(|ours| ours.view.meta.namespace.clone());
    own.collect::<BTreeSet<_>>().union(&under_cluster_quotas(state)).take(MAX_NAMED).cloned().collect()
}

/// Has the webhooks registered anew if a change to this quota adds to the named namespaces, or takes from them.
pub fn review(state: &State, key: &QuotaKey) {
    let ours = state.quotas.store.lock().quotas.get(key).cloned();
    let is_named = key.namespace.as_ref().is_none_or(|namespace| state.registration.names(namespace));
    let is_settled = key.namespace.is_some() && ours.is_some_and(|ours| needs_naming(state, &ours)) == is_named;
    if !is_settled && !state.registration.names_exactly(&named_namespaces(state)) {
        state.registration.check();
    }
}
