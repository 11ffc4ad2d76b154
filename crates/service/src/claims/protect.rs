//! Adds and removes our finalizer, and says who keeps a Terminating claim.

use crate::cluster::{ApiError, Kind, Patch};
use crate::events::Warning;
use crate::state::State;
use crate::work::WorkQueue;
use anyhow::Result;
use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::json;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;
use tollgate_api::names::FINALIZER;
use tollgate_api::view::selector;
use tollgate_core::claim::{Claim, Key};
use tollgate_core::disks::Protection;
use tollgate_core::disks::holders::Holder;
use tollgate_core::engine::{Care, Engine};
use tollgate_core::ids::ObjectRef;
use tollgate_core::selector::Namespace;
use tollgate_core::{Name, Uid};

/// Claims that change within this time share one live check.
const BATCH: Duration = Duration::from_millis(250);
const WHILE_SUSPENDED: Duration = Duration::from_secs(5);
const AT_ONCE: usize = 4;

#[derive(Default)]
pub struct Protector {
    namespaces: WorkQueue<Name>,
    pending: Mutex<HashMap<Name, BTreeSet<Name>>>,
}

impl Protector {
    pub fn review(&self, claim: Key) {
        self.review_after(claim, BATCH);
    }

    fn review_after(&self, (namespace, name): Key, delay: Duration) {
        self.pending.lock().entry(namespace.clone()).or_default().insert(name);
        self.namespaces.add(namespace, delay);
    }
}

/// The leader's part. It never ends.
pub async fn run(state: &State) {
    let told = &Mutex::new(HashMap::new());
    let reconcile = |namespace: Name| async move {
        let names = state.protector.pending.lock().remove(&namespace).unwrap_or_default();
        let result = reconcile(state, &namespace, &names, told).await;
        if result.is_err() {
            state.protector.pending.lock().entry(namespace).or_default().extend(names);
        }
        result
    };
    state.protector.namespaces.run(AT_ONCE, reconcile).await;
}

/// Returns once the watches show every holder that a claim of this namespace has now.
pub async fn catch_up(state: &State, namespace: &str) {
    // A DataVolume may clone from any namespace.
    let parts = [Kind::POD, Kind::VM, Kind::VMI, Kind::CLAIM]
        .map(|kind| (kind, namespace))
        .into_iter()
        .chain([(Kind::DATA_VOLUME, "")]);
    catch_up_on(state, parts).await;
}

/// Each kind comes with a namespace, or with none for all.
pub async fn catch_up_on(state: &State, parts: impl Iterator<Item = (Kind, &str)>) {
    let watches = parts.filter_map(|(kind, namespace)| Some((state.watches.of(kind)?, namespace)));
    let catch_up = watches.map(|(watch, namespace)| async move {
        watch.catch_up(&state.cluster, &watch.source.clone().within(namespace)).await
    });
    futures::future::join_all(catch_up).await;
}

fn care_for(state: &State, namespace: &Name, name: &Name) -> Option<(ObjectRef, Care)> {
    let engine = &state.core().engine;
    let claim = engine.disks().claim_named(&(namespace.clone(), name.clone()))?;
    let care = engine.care_for(claim)?;
    if care == Care::Unprotect && is_only_suspended(state, engine, claim) {
        // The engine will not say when that changes.
        state.protector.review_after(claim.key(), WHILE_SUSPENDED);
        return None;
    }
    Some((claim.id.clone(), care))
}

/// To the engine a suspended namespace is ungated. But a delete that passes meanwhile would destroy the disk, which
/// `resume` could not undo.
fn is_only_suspended(state: &State, engine: &Engine, claim: &Claim) -> bool {
    let Some(installation) = state.installation.read().clone() else { return false };
    let is_selected = |namespace: &Namespace| {
        selector::read(&installation.selector, "").is_ok_and(|it| it.matches(&namespace.labels))
    };
    installation.suspension.covers(&claim.id.namespace)
        && state.config.read().policy.protection == Protection::Postpone
        && claim.deleting.is_none()
        && engine.namespace(&claim.id.namespace).is_some_and(is_selected)
        && engine.holders(claim).iter().any(Holder::needs_finalizer)
}

async fn reconcile(
    state: &State,
    namespace: &Name,
    names: &BTreeSet<Name>,
    told: &Mutex<HashMap<Uid, String>>,
) -> Result<()> {
    let cares = || names.iter().filter_map(|name| care_for(state, namespace, name));
    let unused: BTreeSet<Uid> = cares().filter(|(_, care)| *care == Care::LetGo).map(|(id, _)| id.uid).collect();
    if !unused.is_empty() {
        catch_up(state, namespace).await;
    }
    let unused = &unused;
    let attend = |name| async move {
        match care_for(state, namespace, name) {
            Some((id, Care::Protect)) => set_finalizer(state, &id, "finalizers").await,
            // One that fell unused during the check has been noted for the next.
            Some((id, Care::LetGo)) if !unused.contains(&id.uid) => Ok(()),
            Some((id, Care::LetGo | Care::Unprotect)) => {
                set_finalizer(state, &id, "$deleteFromPrimitiveList/finalizers").await
            }
            Some((id, Care::Explain(holders))) => {
                let ways_out = match holders.iter().any(Holder::needs_finalizer) {
                    true => super::ways_out(&id.namespace, &id.name),
                    false => "it goes once those are deleted, so copy the data first if it is needed".into(),
                };
                let holders = super::name_all(&holders);
                let message =
                    format!("this claim is being deleted, but is kept while it is used by {holders}; {ways_out}");
                let before = told.lock().insert(id.uid, message.clone());
                if before.as_ref() != Some(&message) {
                    state.events.warn(Warning {
                        renewed: before.is_some(),
                        ..Warning::once(Kind::CLAIM, id, "ClaimInUse", message)
                    });
                }
                Ok(())
            }
            None => Ok(()),
        }
    };
    let results: Vec<_> =
        futures::stream::iter(names.iter().map(attend).collect::<Vec<_>>()).buffer_unordered(AT_ONCE).collect().await;
    let core = state.core();
    told.lock().retain(|uid, _| core.engine.disks().claim(*uid).is_some());
    Ok(results.into_iter().collect::<Result<(), _>>()?)
}

/// Touches our own entry alone, and only on the version that was judged.
async fn set_finalizer(state: &State, id: &ObjectRef, field: &str) -> Result<(), ApiError> {
    let patch = json!({"metadata": {"resourceVersion": id.version.to_string(), field: [FINALIZER]}});
    match state.cluster.patch(&Kind::CLAIM.path(&id.namespace, &id.name), Patch::Strategic, &patch).await {
        Err(error) if error.is_outdated() => Ok(()),
        other => other,
    }
}
