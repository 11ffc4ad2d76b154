//! Adds and removes our finalizer, and says who keeps a Terminating claim.

use crate::engine::SharedEngine;
use crate::events::{EventQueue, Warning};
use crate::settings::LiveSettings;
use anyhow::Result;
use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::json;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;
use tollgate_api::kind::Kind;
use tollgate_api::names::FINALIZER;
use tollgate_api::view::selector;
use tollgate_core::ids::ObjectRef;
use tollgate_core::object::claim::Key;
use tollgate_core::text::list;
use tollgate_core::volumes::holders::Holder;
use tollgate_core::volumes::protection::{FinalizerStep, ways_out};
use tollgate_core::{Name, Uid};
use tollgate_kube::watches::Watches;
use tollgate_kube::work::WorkQueue;
use tollgate_kube::{ApiError, Cluster, Patch};

/// Claims that change within this time share one live check.
const BATCH: Duration = Duration::from_millis(250);
const WHILE_SUSPENDED: Duration = Duration::from_secs(5);
const AT_ONCE: usize = 4;

pub struct Protector {
    pub cluster: &'static Cluster,
    pub engine: &'static SharedEngine,
    pub watches: &'static Watches,
    pub settings: &'static LiveSettings,
    pub events: &'static EventQueue,
    pub reviews: Reviews,
}

/// The claims to look at, by namespace.
#[derive(Default)]
pub struct Reviews {
    namespaces: WorkQueue<Name>,
    pending: Mutex<HashMap<Name, BTreeSet<Name>>>,
}

impl Protector {
    pub fn review(&self, claim: Key) {
        self.review_after(claim, BATCH);
    }

    fn review_after(&self, (namespace, name): Key, delay: Duration) {
        self.reviews.pending.lock().entry(namespace.clone()).or_default().insert(name);
        self.reviews.namespaces.add(namespace, delay);
    }

    /// The leader's part. It never ends.
    pub async fn run(&self) {
        let told = &Mutex::new(HashMap::new());
        let attend = |namespace: Name| async move {
            let names = self.reviews.pending.lock().remove(&namespace).unwrap_or_default();
            let result = self.reconcile(&namespace, &names, told).await;
            if result.is_err() {
                self.reviews.pending.lock().entry(namespace).or_default().extend(names);
            }
            result
        };
        self.reviews.namespaces.run(AT_ONCE, attend).await;
    }

    /// Returns once the watches show every holder that a claim of this namespace has now.
    pub async fn catch_up(&self, namespace: &str) {
        // A DataVolume may clone from any namespace.
        let parts = [Kind::POD, Kind::VM, Kind::VMI, Kind::CLAIM]
            .map(|kind| (kind, namespace))
            .into_iter()
            .chain([(Kind::DATA_VOLUME, "")]);
        self.watches.catch_up_on(self.cluster, parts).await;
    }

    fn finalizer_step(&self, namespace: &Name, name: &Name) -> Option<(ObjectRef, FinalizerStep)> {
        // To the engine a suspended namespace is ungated.
        let suspended = self.settings.installation().filter(|installation| installation.suspension.includes(namespace));
        let gating = suspended.and_then(|installation| selector::read(&installation.selector, "").ok());
        let (key, engine) = ((namespace.clone(), name.clone()), self.engine.lock());
        let view = engine.view();
        let claim = view.volumes.claim_named(&key)?;
        let step = view.claims().finalizer_step(claim)?;
        if step == FinalizerStep::Remove
            && gating.is_some_and(|gating| view.claims().keeps_finalizer_while_suspended(claim, &gating))
        {
            drop(engine);
            // The engine will not say when that changes.
            self.review_after(key, WHILE_SUSPENDED);
            return None;
        }
        Some((claim.id.clone(), step))
    }

    async fn reconcile(
        &self,
        namespace: &Name,
        names: &BTreeSet<Name>,
        told: &Mutex<HashMap<Uid, String>>,
    ) -> Result<()> {
        let steps = || names.iter().filter_map(|name| self.finalizer_step(namespace, name));
        let unused: BTreeSet<Uid> =
            steps().filter(|(_, step)| *step == FinalizerStep::RemoveIfStillUnused).map(|(id, _)| id.uid).collect();
        if !unused.is_empty() {
            self.catch_up(namespace).await;
        }
        let unused = &unused;
        let attend = |name| async move {
            match self.finalizer_step(namespace, name) {
                Some((id, FinalizerStep::Add)) => self.set_finalizer(&id, "finalizers").await,
                // One that fell unused during the check has been noted for the next.
                Some((id, FinalizerStep::RemoveIfStillUnused)) if !unused.contains(&id.uid) => Ok(()),
                Some((id, FinalizerStep::RemoveIfStillUnused | FinalizerStep::Remove)) => {
                    self.set_finalizer(&id, "$deleteFromPrimitiveList/finalizers").await
                }
                Some((id, FinalizerStep::Explain(holders))) => {
                    let ways_out = match holders.iter().any(Holder::needs_finalizer) {
                        true => ways_out(&id.namespace, &id.name),
                        false => "it goes once those are deleted, so copy the data first if it is needed".into(),
                    };
                    let holders = list(&holders, ", ").unwrap_or_default();
                    let message =
                        format!("this claim is being deleted, but is kept while it is used by {holders}; {ways_out}");
                    let before = told.lock().insert(id.uid, message.clone());
                    if before.as_ref() != Some(&message) {
                        self.events.warn(Warning {
                            renewed: before.is_some(),
                            ..Warning::once(Kind::CLAIM, id, "ClaimInUse", message)
                        });
                    }
                    Ok(())
                }
                None => Ok(()),
            }
        };
        let results: Vec<_> = futures::stream::iter(names.iter().map(attend).collect::<Vec<_>>())
            .buffer_unordered(AT_ONCE)
            .collect()
            .await;
        let engine = self.engine.lock();
        told.lock().retain(|uid, _| engine.view().volumes.claim(*uid).is_some());
        Ok(results.into_iter().collect::<Result<(), _>>()?)
    }

    /// Touches our own entry alone, and only on the version that was judged.
    async fn set_finalizer(&self, id: &ObjectRef, field: &str) -> Result<(), ApiError> {
        let patch = json!({"metadata": {"resourceVersion": id.version.to_string(), field: [FINALIZER]}});
        self.cluster
            .patch(&Kind::CLAIM.path(&id.namespace, &id.name), Patch::Strategic, &patch)
            .await
            .or_else(ApiError::unless_outdated)
    }
}
