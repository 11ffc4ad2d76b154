//! Prices the pod in a webhook's request, with this replica's own calculators.

use super::pods::Fields;
use crate::state::State;
use parking_lot::Mutex;
use serde_json::json;
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};
use tollgate_api::view::meta::Meta;
use tollgate_core::engine::Call;
use tollgate_core::pod::Pod;
use tollgate_core::price::calculated::Appraisal;
use tollgate_core::{Name, Uid};

const AT_ONCE: usize = 32;
const AT_ONCE_IN_NAMESPACE: usize = 4;

/// Bounds the questions under way, so that a namespace whose pods are slow to price delays only itself.
pub struct Turns {
    all: Semaphore,
    namespaces: Mutex<HashMap<Name, Weak<Semaphore>>>,
}

impl Default for Turns {
    fn default() -> Self {
        Self { all: Semaphore::new(AT_ONCE), namespaces: Mutex::default() }
    }
}

impl Turns {
    fn of(&self, namespace: &Name) -> Arc<Semaphore> {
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
fn patience(call: Call) -> Duration {
    Duration::from_secs(if matches!(call, Call::Screen { .. }) { 1 } else { 4 })
}

/// Fills in what a pod lacks at its first call, since calculators are written for stored pods.
fn as_if_stored(pod: Fields, meta: &Meta) -> Fields {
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

/// Sets the calculators' answer on `pod`, which was read from `json`, if there are any and a quota counts it.
pub async fn appraise(state: &State, pod: &mut Pod, meta: &Meta, json: &str, call: Call) {
    let sidecars = &state.sidecars;
    if !sidecars.are_in_use() || !state.core().engine.wants_appraisals(&pod.id.namespace) {
        return;
    }
    let (deadline, id) = (Instant::now() + patience(call), &pod.id);
    let ask = async {
        let turns = sidecars.turns.of(&id.namespace);
        let turn = async { (turns.acquire().await, sidecars.turns.all.acquire().await) };
        let Ok(_turn) = timeout_at(deadline, turn).await else {
            return Appraisal::Failed("too many pods are being priced".into());
        };
        let whole = as_if_stored(Fields::of_pod(json), meta);
        super::ask(sidecars.inquiry(|pods| pods.about_offered(id, whole)), deadline).await
    };
    // Boxed, or every webhook call would carry its size.
    let appraisal = Box::pin(ask).await;
    if let (Appraisal::Failed(why), false) = (&appraisal, matches!(call, Call::Screen { .. })) {
        tracing::warn!(namespace = %id.namespace, pod = %id.name, why, "cannot price a pod that cannot wait");
    }
    pod.appraisal = Some(Box::new(appraisal));
}
