//! The quotas of every kind as the cluster has them, and the queue of those to look at.

use super::derived::is_labelled;
use super::digest::CopyDigest;
use crate::engine::SharedEngine;
use parking_lot::Mutex;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;
use tollgate_api::view::quota::{QuotaView, StoredQuota, copy_name};
use tollgate_api::view::sharing::GrantView;
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::LimitsChange;
use tollgate_core::limits::quota::{QuotaKey, QuotaKind};
use tollgate_core::{Name, Uid, Version};
use tollgate_kube::ApiError;
use tollgate_kube::work::WorkQueue;

/// A change to a copy is most often our own write, and others of the same quota follow it.
const AFTER_A_COPY: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    /// A quota's managed quota and status.
    Quota(QuotaKey),
    /// The copies that have this name.
    Copies(Name),
    /// A grant's status.
    Grant(Name),
}

pub struct Quotas {
    engine: &'static SharedEngine,
    pub(super) store: Mutex<Store>,
    pub jobs: WorkQueue<Job>,
}

#[derive(Default)]
pub(super) struct Store {
    pub quotas: BTreeMap<QuotaKey, Arc<StoredQuota>>,
    /// For each native quota that Tollgate is changing, the last version that does not show the change.
    overwritten: HashMap<Uid, Version>,
    pub grants: HashMap<Name, Arc<GrantView>>,
    /// By name, then namespace.
    pub copies: HashMap<Name, BTreeMap<Name, CopyDigest>>,
    /// When each cluster quota's copies last had their status brought up to date.
    pub copied_at: HashMap<Name, tokio::time::Instant>,
}

fn is_ours(key: &QuotaKey) -> bool {
    key.kind.manager().is_none()
}

impl Quotas {
    pub fn new(engine: &'static SharedEngine) -> Self {
        Self { engine, store: Mutex::default(), jobs: WorkQueue::default() }
    }

    pub fn get(&self, key: &QuotaKey) -> Option<Arc<StoredQuota>> {
        self.store.lock().quotas.get(key).cloned()
    }

    /// All but the native ones.
    pub fn ours(&self) -> Vec<Arc<StoredQuota>> {
        self.store.lock().quotas.values().filter(|stored| is_ours(stored.key())).cloned().collect()
    }

    pub fn set(&self, stored: Arc<StoredQuota>) {
        let key = stored.key().clone();
        if self.get(&key).is_some_and(|before| before.view.meta.version() > stored.view.meta.version()) {
            // etcd has been restored, and has no change of ours under way.
            self.store.lock().overwritten.remove(&stored.view.meta.uid);
        }
        self.tell_engine(&stored);
        let before = self.store.lock().quotas.insert(key.clone(), stored.clone());
        if !is_ours(&key) {
            return self.native_changed(&stored, before.is_some_and(|before| differ_only_in_usage(&before, &stored)));
        }
        if !key.kind.is_namespaced() {
            self.jobs.add(Job::Copies(copy_name(&key)), Duration::ZERO);
        }
        let view = &stored.view;
        let is_same = |before: &QuotaView| {
            (&before.quota, &before.node, &before.spec, &before.errors)
                == (&view.quota, &view.node, &view.spec, &view.errors)
        };
        if before.is_some_and(|before| is_same(&before.view)) { self.usage_changed(key) } else { self.edited(key) }
    }

    fn tell_engine(&self, stored: &StoredQuota) {
        let (meta, mut change) = (&stored.view.meta, stored.change());
        if let LimitsChange::Native(native) = &mut change {
            native.is_changing =
                self.store.lock().overwritten.get(&meta.uid).is_some_and(|last| meta.version() <= *last);
        }
        self.engine.apply(change);
    }

    /// Carries out a write to a native quota. Until the watch shows a version after `last`, the engine does not rely on it.
    pub(super) async fn overwrite(
        &self,
        native: &StoredQuota,
        last: Version,
        write: impl Future<Output = Result<(), ApiError>>,
    ) -> Result<(), ApiError> {
        let uid = native.view.meta.uid;
        let before = self.store.lock().overwritten.insert(uid, last);
        self.tell_engine(native);
        let outcome = write.await;
        if matches!(outcome, Err(ApiError::Status { code, .. }) if code.is_client_error()) {
            self.store.lock().overwritten.insert(uid, before.unwrap_or_default());
            self.get(native.key()).into_iter().for_each(|now| self.tell_engine(&now));
        }
        outcome
    }

    pub fn remove(&self, key: QuotaKey, uid: Uid) {
        self.engine.apply(LimitsChange::QuotaDeleted(key.clone(), uid));
        self.store.lock().overwritten.remove(&uid);
        // A relist reports an object's namesake before it reports the old one gone, so the uid must match.
        let Some(gone) = self.get(&key).filter(|stored| stored.view.meta.uid == uid) else { return };
        self.store.lock().quotas.remove(&key);
        if is_ours(&key) { self.edited(key) } else { self.native_changed(&gone, false) }
    }

    fn native_changed(&self, native: &StoredQuota, only_usage: bool) {
        if only_usage {
            return native.manager().into_iter().for_each(|key| self.usage_changed(key));
        }
        // It may be a managed one that was tampered with, or overlap with any quota of its namespace.
        let (key, namespace) = (native.key(), native.view.meta.namespace.as_str());
        key.kind.manager().into_iter().for_each(|kind| self.edited_in(kind, namespace));
        native.manager().into_iter().for_each(|key| self.edited(key));
        let over: Vec<_> =
            self.engine.lock().view().limits.quotas_over(namespace).map(|quota| quota.key.clone()).collect();
        over.into_iter().filter(|key| !key.is_default()).for_each(|key| self.usage_changed(key));
    }

    pub fn set_grant(&self, view: Arc<GrantView>) {
        let name = view.meta.name.clone();
        let before = self.store.lock().grants.insert(name.clone(), view.clone());
        self.engine.apply(match &view.grant {
            Ok(grant) => LimitsChange::Grant(Box::new(grant.clone())),
            Err(_) => LimitsChange::GrantDeleted(name.clone(), before.map_or(view.meta.uid, |before| before.meta.uid)),
        });
        self.jobs.add(Job::Grant(name), Duration::ZERO);
    }

    pub fn remove_grant(&self, id: &ObjectRef) {
        self.engine.apply(LimitsChange::GrantDeleted(id.name.clone(), id.uid));
        self.store.lock().grants.retain(|_, view| view.meta.uid != id.uid);
    }

    pub fn set_copy(&self, copy: &StoredQuota) {
        let (meta, digest) = (&copy.view.meta, CopyDigest::of(copy));
        self.store.lock().copies.entry(meta.name.clone()).or_default().insert(meta.namespace.clone(), digest);
        self.jobs.add(Job::Copies(meta.name.clone()), AFTER_A_COPY);
    }

    pub fn remove_copy(&self, id: &ObjectRef) {
        let all = &mut self.store.lock().copies;
        if let Some(copies) = all.get_mut(&id.name)
            && copies.get(&id.namespace).is_some_and(|copy| copy.id.uid == id.uid)
        {
            copies.remove(&id.namespace);
            if copies.is_empty() {
                all.remove(&id.name);
            }
        }
        self.jobs.add(Job::Copies(id.name.clone()), AFTER_A_COPY);
    }

    /// The more quotas are changing, the longer each waits, so that status writes stay near ten a second.
    pub fn usage_changed(&self, key: QuotaKey) {
        let delay = Duration::from_millis(100) * self.jobs.backlog().min(35) as u32;
        self.jobs.add(Job::Quota(key), delay.max(Duration::from_millis(250)));
    }

    pub fn edited(&self, key: QuotaKey) {
        self.jobs.add(Job::Quota(key), Duration::ZERO);
    }

    fn edited_in(&self, kind: QuotaKind, namespace: &str) {
        QuotaKey::within(&self.store.lock().quotas, kind, namespace).for_each(|ours| self.edited(ours.key().clone()));
    }

    /// For the quotas that may count any of these namespaces.
    pub fn edited_around(&self, namespaces: &[Name]) {
        namespaces.iter().take(1).for_each(|_| self.edited_in(QuotaKind::Cluster, ""));
        for namespace in namespaces {
            self.edited_in(QuotaKind::Namespace, namespace);
            let nodes =
                Vec::from_iter(self.engine.lock().view().limits.quotas_over(namespace).map(|it| it.key.clone()));
            nodes.into_iter().filter(QuotaKey::is_node).for_each(|key| self.edited(key));
        }
    }

    pub fn all_edited(&self) {
        let store = self.store.lock();
        let keys = store
            .quotas
            .iter()
            .filter_map(|(key, stored)| if is_ours(key) { Some(key.clone()) } else { stored.manager() });
        let jobs = keys.map(Job::Quota).chain(store.copies.keys().cloned().map(Job::Copies));
        let jobs = jobs.chain(store.grants.keys().cloned().map(Job::Grant));
        jobs.for_each(|job| self.jobs.add(job, Duration::ZERO));
    }
}

fn differ_only_in_usage(one: &StoredQuota, other: &StoredQuota) -> bool {
    let [one, other] = [one, other].map(|native| {
        let StoredQuota { view, status, .. } = native;
        (&view.spec, &view.selector, &status.total.hard, native.manager(), is_labelled(&view.meta))
    });
    one == other
}
