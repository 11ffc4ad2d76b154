//! The webhook configurations as the cluster has them.

use super::webhooks::{self, Configuration};
use crate::cluster::watch::Feed;
use crate::state::State;
use parking_lot::Mutex;
use serde_json::Value;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::sync::Notify;
use tollgate_api::names::{self, cdi};
use tollgate_core::Name;
use tollgate_core::ids::ObjectRef;

const OURS: [&str; 3] = [names::MUTATING_WEBHOOKS, names::VALIDATING_WEBHOOKS, names::RENDER_WEBHOOKS];

#[derive(Default)]
pub struct Registration {
    live: Mutex<HashMap<Name, (ObjectRef, Value)>>,
    named: Mutex<BTreeSet<Name>>,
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

    pub(super) fn get(&self, name: &str) -> Option<(ObjectRef, Value)> {
        self.live.lock().get(name).cloned()
    }

    pub fn has(&self, name: &str) -> bool {
        self.live.lock().contains_key(name)
    }

    /// Whether this namespace's claims reach Tollgate whatever its labels.
    pub fn names(&self, namespace: &str) -> bool {
        self.named.lock().contains(namespace)
    }

    pub fn names_exactly(&self, namespaces: &BTreeSet<Name>) -> bool {
        *self.named.lock() == *namespaces
    }

    pub(super) fn is_met(&self, wanted: &Configuration) -> bool {
        *self.live.lock().get(wanted.name).map_or(&Value::Null, |(_, live)| &live["webhooks"]) == wanted.webhooks
    }

    /// Whether the API server has come to call a replica that works: this one, or a leader that has its own URL.
    /// It stays true, since a change that the leader is about to register is no reason to take a replica out of service.
    pub fn serves(&self, state: &State) -> bool {
        if state.options.webhook_url.is_none() || self.served.load(Ordering::Relaxed) {
            return true;
        }
        let follows = state.core().stored.is_none() && state.peer.has_seen_leader();
        let in_place = |wanted: &Configuration| self.is_met(wanted) || (follows && self.has(wanted.name));
        let served = webhooks::configurations(state).is_some_and(|all| all.iter().all(in_place));
        self.served.store(served, Ordering::Relaxed);
        served
    }

    /// Whether every registered webhook trusts this CA.
    pub fn trusts(&self, ca_pem: &str) -> bool {
        let live = self.live.lock();
        let mut hooks = OURS.iter().filter_map(|name| live.get(*name)?.1["webhooks"].as_array()).flatten();
        hooks.all(|hook| webhooks::bundle_of(hook).contains(ca_pem.trim()))
    }
}

fn changed(state: &State) {
    let registration = &state.registration;
    let named = registration
        .live
        .lock()
        .get(names::VALIDATING_WEBHOOKS)
        .map(|(_, live)| webhooks::named_in(live))
        .unwrap_or_default();
    let before = std::mem::replace(&mut *registration.named.lock(), named.clone());
    before.symmetric_difference(&named).for_each(|namespace| state.quotas.all_edited_in(Some(namespace)));
    registration.check();
}

pub fn feed(state: Arc<State>) -> Box<dyn Feed> {
    crate::feeds::simple(
        state,
        |state, meta, json| {
            if OURS.contains(&meta.name.as_str()) || meta.name == cdi::RENDER_WEBHOOKS {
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
