//! The webhook configurations as the cluster has them.

use super::named::Named;
use super::report::AaqReport;
use super::webhooks::{self, Configuration, Endpoint, Webhooks};
use crate::cluster::watch::Feed;
use crate::state::State;
use parking_lot::Mutex;
use serde_json::Value;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::sync::Notify;
use tollgate_api::names::{self, WEBHOOK_CONFIGURATIONS, cdi};
use tollgate_api::view::suspension::Suspension;
use tollgate_core::Name;
use tollgate_core::ids::ObjectRef;

#[derive(Default)]
pub struct Registration {
    live: Mutex<HashMap<Name, (ObjectRef, Value)>>,
    named: Mutex<Arc<Named>>,
    /// The `AAQ` in force, with what its status says of who is trusted.
    aaq: Mutex<Option<AaqReport>>,
    /// Where the webhooks for pods are not called. `None` until one has been seen.
    open: Mutex<Option<Suspension>>,
    served: AtomicBool,
    pub(super) changed: Notify,
    pub(super) definitions_changed: AtomicBool,
}

impl Registration {
    /// Has the leader look at the `AAQ` and the webhook configurations.
    pub fn check(&self) {
        self.changed.notify_one();
    }

    /// Has the leader look at the CRDs and the role as well.
    pub fn check_definitions(&self) {
        self.definitions_changed.store(true, Ordering::Relaxed);
        self.check();
    }

    pub(super) fn get(&self, name: &str) -> Option<Value> {
        self.live.lock().get(name).map(|(_, live)| live.clone())
    }

    pub fn has(&self, name: &str) -> bool {
        self.live.lock().contains_key(name)
    }

    /// The namespaces whose claims or pods reach Tollgate whatever their labels.
    pub fn named(&self) -> Arc<Named> {
        self.named.lock().clone()
    }

    pub fn set_aaq(&self, aaq: Option<AaqReport>) {
        *self.aaq.lock() = aaq;
    }

    pub(super) fn aaq(&self) -> Option<AaqReport> {
        self.aaq.lock().clone()
    }

    pub fn is_open_in(&self, namespace: &str) -> bool {
        self.open.lock().as_ref().is_none_or(|open| open.covers(namespace))
    }

    /// The second call decides whether a pod gets in, so it is the validating webhooks that count.
    fn read_openings(&self) -> Suspension {
        let live = self.live.lock();
        let ours = |name: &str| live.get(name).map(|(_, live)| live).filter(|live| webhooks::is_ours(live));
        let validators = ours(names::MUTATING_WEBHOOKS).and(ours(names::VALIDATING_WEBHOOKS));
        validators.map_or(Suspension::Everywhere, |live| Suspension::of_webhooks(&live["webhooks"]))
    }

    fn is_met(&self, wanted: &Configuration) -> bool {
        wanted.is_met(self.live.lock().get(wanted.name).map(|(_, live)| live))
    }

    /// Whether the API server has come to call a replica that works: this one, or a leader that has its own URL.
    /// It stays true, since a change that the leader is about to register is no reason to take a replica out of service.
    pub fn serves(&self, state: &State) -> bool {
        if !state.options.stands_alone() || self.served.load(Ordering::Relaxed) {
            return true;
        }
        let follows = state.core().stored.is_none() && state.peer.has_seen_leader();
        let in_place = |wanted: &Configuration| self.is_met(wanted) || (follows && self.has(wanted.name));
        let served = wanted(state).is_some_and(|all| all.iter().all(in_place));
        self.served.store(served, Ordering::Relaxed);
        served
    }

    pub(super) fn ours(&self) -> Vec<Value> {
        WEBHOOK_CONFIGURATIONS.into_iter().filter_map(|name| self.get(name)).collect()
    }
}

/// `None` unless this replica stands alone and has seen the `AAQ`.
pub(super) fn wanted(state: &State) -> Option<[Configuration; 3]> {
    let (installation, config) = (state.installation.read().clone()?, state.config.read().clone());
    let webhooks = Webhooks {
        endpoint: Endpoint::Url(state.options.webhook_url.as_ref()?),
        user: &state.user,
        installation: &installation,
        config: &config,
        keys: &state.trust.keys(),
        bundle: &state.trust.bundle(),
        named: &crate::quota::handover::named_namespaces(state),
    };
    // Whoever is removing Tollgate has deleted them.
    (!installation.uninstalling).then(|| webhooks.configurations())
}

fn changed(state: &State) {
    let registration = &state.registration;
    let named = registration
        .live
        .lock()
        .get(names::VALIDATING_WEBHOOKS)
        .map(|(_, live)| webhooks::named_in(live))
        .unwrap_or_default();
    let before = std::mem::replace(&mut *registration.named.lock(), Arc::new(named.clone()));
    let moved = before.claims.symmetric_difference(&named.claims).chain(before.pods.symmetric_difference(&named.pods));
    moved.for_each(|namespace| state.quotas.all_edited_in(Some(namespace)));
    if *before != named {
        state.quotas.all_edited_in(None);
    }
    let open = registration.read_openings();
    if registration.open.lock().replace(open.clone()) != Some(open) {
        state.quotas.all_edited();
    }
    registration.check();
}

pub fn feed(state: Arc<State>) -> Box<dyn Feed> {
    crate::feeds::simple(
        state,
        |state, meta, json| {
            if WEBHOOK_CONFIGURATIONS.contains(&meta.name.as_str()) || meta.name == cdi::RENDER_WEBHOOKS {
                let object = serde_json::from_str(json).unwrap_or_default();
                state.registration.live.lock().insert(meta.name.clone(), (meta.id(), object));
                changed(state);
            }
        },
        |state, id| {
            state.registration.live.lock().retain(|_, (held, _)| held.uid != id.uid);
            changed(state);
        },
    )
}
