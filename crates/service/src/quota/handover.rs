//! Moves a namespace's limits on claims and on `count/pods` between its managed quota and the ledger, with no moment in
//! between.
//!
//! The ledger checks before the managed quota gives a limit up, so one way there is no gap. The other way, ungating a
//! namespace would stop those calls at once. So further webhooks select by name the namespaces whose managed quota has
//! given a limit up, and keep each until native quota has it in force again. A namespace for which those webhooks have
//! no place keeps its limits in the managed quota.

use super::managed;
use super::store::Stored;
use crate::cluster::Kind;
use crate::install::named::Named;
use crate::state::State;
use std::collections::BTreeSet;
use std::sync::Arc;
use tollgate_api::view::quota::QuotaView;
use tollgate_core::ledger::Tally;
use tollgate_core::quota::{Limit, QuotaKey};
use tollgate_core::resource::Meter;
use tollgate_core::{Name, Resource};

/// What both the ledger and native quota can count. Only the ledger can let a helper in free.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counted {
    Claims,
    Pods,
}

impl Counted {
    const ALL: [Self; 2] = [Self::Claims, Self::Pods];

    pub fn of(limit: &Limit) -> Option<Self> {
        match limit.resource.meter() {
            Meter::Claim => Some(Self::Claims),
            _ => (limit.resource == Resource::POD_COUNT).then_some(Self::Pods),
        }
    }

    /// Those that somebody must enforce.
    fn limits(self, view: &QuotaView) -> impl Iterator<Item = &Limit> {
        view.quota.limits.iter().filter(move |limit| !view.quota.audit && Self::of(limit) == Some(self))
    }

    fn names(self, named: &Named) -> &BTreeSet<Name> {
        if self == Self::Claims { &named.claims } else { &named.pods }
    }

    fn is_named(self, state: &State, namespace: &str) -> bool {
        self.names(&state.registration.named()).contains(namespace)
    }

    /// Whether native quota would refuse something here that should pass.
    fn wants_ledger(self, state: &State, namespace: &str) -> bool {
        let engine = &state.core().engine;
        let (mode, is_served) = (engine.settings().mode, |kind| state.watches.is_served(kind));
        let has_helpers =
            (mode.waives() && is_served(Kind::DATA_VOLUME)) || (mode.prices_vms_whole() && is_served(Kind::VMI));
        match self {
            Self::Claims => (engine.is_gated(namespace) && has_helpers) || engine.is_rescuing(namespace),
            Self::Pods => engine.is_gated(namespace),
        }
    }

    /// Whether the ledger is asked about these in a namespace, whoever else is.
    pub fn reaches_ledger(self, state: &State, namespace: &str) -> bool {
        self.is_named(state, namespace)
            || (self.wants_ledger(state, namespace) && state.core().engine.is_gated(namespace))
    }

    /// A cluster quota's limit that no native quota could take over.
    fn is_the_ledgers_alone(self, state: &State, key: &QuotaKey) -> bool {
        key.namespace.is_none() && (self == Self::Claims || !state.watches.is_served(Kind::OPENSHIFT_QUOTA))
    }

    /// Whether the ledger alone enforces this quota's limits on these.
    pub fn is_with_ledger(self, state: &State, view: &QuotaView) -> bool {
        // An operator may be down for a long time, so under one the ledger waits until the namespace is named.
        let about_to_be_named = |namespace: &str| {
            state.options.stands_alone()
                && state.registration.named().has_room()
                && self.reaches_ledger(state, namespace)
                && !self.limits(view).any(|limit| is_held_natively(state, view, limit))
        };
        let has =
            |name: &Name| self.wants_ledger(state, name) && (self.is_named(state, name) || about_to_be_named(name));
        self.is_the_ledgers_alone(state, &view.quota.key) || namespaces(state, &view.quota.key).iter().all(has)
    }

    fn to_name(self, state: &State, view: &QuotaView) -> Vec<Name> {
        if self.limits(view).next().is_none() {
            return Vec::new();
        }
        let (mut names, exempt) = (namespaces(state, &view.quota.key), state.core().engine.settings().exempt.clone());
        if self.is_the_ledgers_alone(state, &view.quota.key) {
            // Claims are counted in its ungated namespaces too. Pods there must not depend on Tollgate.
            names.retain(|name| self == Self::Claims && !exempt.contains(name));
        } else {
            let handed_back = self.limits(view).all(|limit| is_held_natively(state, view, limit));
            names.retain(|name| self.wants_ledger(state, name) || (self.is_named(state, name) && !handed_back));
        }
        names
    }
}

fn namespaces(state: &State, key: &QuotaKey) -> Vec<Name> {
    match &key.namespace {
        Some(own) => vec![own.clone()],
        None => {
            state.core().engine.tally(key).map(|tally| tally.namespaces.keys().cloned().collect()).unwrap_or_default()
        }
    }
}

fn is_held_natively(state: &State, view: &QuotaView, limit: &Limit) -> bool {
    let native = managed::current(state, &view.quota.key);
    native.is_some_and(|native| {
        native.status.total.hard.as_ref().is_some_and(|hard| hard.contains_key(limit.name.as_str()))
    })
}

/// Whether a claim here needs the ledger's consent. Elsewhere it is for native quota to refuse.
pub fn ledger_decides(state: &State, namespace: &str) -> bool {
    let handed_over = Counted::Claims.reaches_ledger(state, namespace);
    let engine = &state.core().engine;
    let shared = |(_, tally): (_, &Tally)| tally.quota.key.namespace.is_none() && tally.limits_claims();
    // The quotas of a namespace that has not been seen are not known.
    engine.namespace(namespace).is_none()
        || (handed_over && engine.limits_claims(namespace))
        || engine.ledger().quotas_in(namespace).any(shared)
}

pub fn named_namespaces(state: &State) -> Named {
    let quotas: Vec<Arc<Stored>> = state.quotas.store.lock().quotas.values().cloned().collect();
    let [claims, pods] =
        Counted::ALL.map(|counted| quotas.iter().flat_map(|ours| counted.to_name(state, &ours.view)).collect());
    Named { claims, pods }.fitted(&state.registration.named())
}

/// The namespaces of this quota that the webhooks have no place for.
pub fn left_out(state: &State, view: &QuotaView) -> BTreeSet<Name> {
    let named = state.registration.named();
    let lacking = |counted: Counted| {
        let named = counted.names(&named);
        counted.to_name(state, view).into_iter().filter(move |name| !named.contains(name))
    };
    Counted::ALL.into_iter().filter(|_| !named.has_room()).flat_map(lacking).collect()
}

/// Has the webhooks registered anew if a change to this quota adds to the named namespaces, or takes from them.
pub fn review(state: &State, key: &QuotaKey) {
    let ours = state.quotas.store.lock().quotas.get(key).cloned();
    let is_settled = key.namespace.as_ref().zip(ours).is_some_and(|(namespace, ours)| {
        Counted::ALL
            .iter()
            .all(|counted| counted.to_name(state, &ours.view).is_empty() != counted.is_named(state, namespace))
    });
    if !is_settled && *state.registration.named() != named_namespaces(state) {
        state.registration.check();
    }
}
