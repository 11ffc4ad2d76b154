//! What it takes to price the pod in a webhook's request: a turn, a deadline, and the fields of a stored pod.

use super::pods::Fields;
use parking_lot::Mutex;
use serde_json::json;
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::sync::Semaphore;
use tollgate_api::view::meta::Meta;
use tollgate_core::admission::request::Call;
use tollgate_core::{Name, Uid};

const AT_ONCE: usize = 32;
const AT_ONCE_IN_NAMESPACE: usize = 4;

/// Bounds the questions under way, so that a namespace whose pods are slow to price delays only itself.
pub struct Turns {
    pub all: Semaphore,
    namespaces: Mutex<HashMap<Name, Weak<Semaphore>>>,
}

impl Default for Turns {
    fn default() -> Self {
        Self { all: Semaphore::new(AT_ONCE), namespaces: Mutex::default() }
    }
}

impl Turns {
    pub fn of(&self, namespace: &Name) -> Arc<Semaphore> {
        let mut namespaces = self.namespaces.lock();
        namespaces.get(namespace).and_then(Weak::upgrade).unwrap_or_else(|| {
            let turns = Arc::new(Semaphore::new(AT_ONCE_IN_NAMESPACE));
            namespaces.retain(|_, turns| turns.strong_count() > 0);
            namespaces.insert(namespace.clone(), Arc::downgrade(&turns));
            turns
        })
    }
}

/// Giving up on a pod that can take the gate costs little. Any other write then fails.
pub fn patience(call: Call) -> Duration {
    Duration::from_secs(if matches!(call, Call::Screen { .. }) { 1 } else { 4 })
}

/// Fills in what a pod lacks at its first call, since calculators are written for stored pods.
pub fn as_if_stored(pod: Fields, meta: &Meta) -> Fields {
    if meta.uid != Uid::default() {
        return pod;
    }
    let name = if meta.name.is_empty() { format!("{}xxxxx", meta.generate_name) } else { meta.name.to_string() };
    pod.with("status", json!({"phase": "Pending"})).within("metadata", |metadata| {
        (metadata.with("name", name).with("namespace", &meta.namespace))
            .with("uid", Uid::from_bits(fastrand::u128(..)))
            .with("creationTimestamp", format!("{:.0}", jiff::Timestamp::now()))
    })
}
