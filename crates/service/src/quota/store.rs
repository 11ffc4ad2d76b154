//! The quota objects as the cluster has them: ours, native ones and the copies.

use super::{Job, copies};
use crate::cluster::Kind;
use crate::cluster::watch::Feed;
use crate::feeds::simple;
use crate::state::State;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;
use tollgate_api::crd::quota::ClusterQuotaStatus;
use tollgate_api::names::MANAGED_LABEL;
use tollgate_api::view::meta::Meta;
use tollgate_api::view::quota::QuotaView;
use tollgate_core::Name;
use tollgate_core::disks::NativeQuota;
use tollgate_core::ids::ObjectRef;
use tollgate_core::quota::{Limit, QuotaKey};
use tollgate_core::resource::Meter;

/// A quota of ours or a native one. A namespace quota's status is held as a total with no parts.
#[derive(Debug)]
pub struct Stored {
    pub view: QuotaView,
    pub status: ClusterQuotaStatus,
}

#[derive(Default)]
pub struct Store {
    pub quotas: BTreeMap<QuotaKey, Arc<Stored>>,
    pub natives: BTreeMap<QuotaKey, Arc<Stored>>,
    /// By quota name, then namespace.
    pub copies: HashMap<Name, BTreeMap<Name, copies::Copy>>,
    /// When each cluster quota's copies last had their status brought up to date.
    pub copied_at: HashMap<Name, tokio::time::Instant>,
}

pub fn kind_of(key: &QuotaKey) -> Kind {
    if key.namespace.is_some() { Kind::QUOTA } else { Kind::CLUSTER_QUOTA }
}

fn key_of(id: &ObjectRef) -> QuotaKey {
    QuotaKey { namespace: Some(id.namespace.clone()).filter(|name| !name.is_empty()), name: id.name.clone() }
}

impl Stored {
    fn read(json: &str) -> Option<Self> {
        let view = QuotaView::read(json).ok()?;
        Some(Self { status: view.status(json), view })
    }

    /// A native quota as the check on ephemeral volumes needs it. The ledger knows what the managed ones hold.
    fn as_storage_quota(&self) -> Option<NativeQuota> {
        let mut quota = self.view.quota.clone();
        quota.limits.retain(|limit| limit.resource.meter() == Meter::Claim);
        let used = |limit: &Limit| {
            Some((
                limit.resource.clone(),
                self.status.total.used.as_ref()?.get(limit.name.as_str())?.text().parse().ok()?,
            ))
        };
        let used = quota.limits.iter().filter_map(used).collect::<BTreeMap<_, _>>().into();
        (!quota.limits.is_empty() && self.manager().is_none()).then_some(NativeQuota { quota, used })
    }

    /// For a native quota, the quota of ours that it was made for.
    pub fn manager(&self) -> Option<QuotaKey> {
        let key = &self.view.quota.key;
        let owner = self.view.meta.owner(Kind::QUOTA.group, kind_of(key).kind)?;
        Some(QuotaKey { namespace: key.namespace.clone(), name: owner.name.clone() })
    }
}

pub fn is_labelled(meta: &Meta) -> bool {
    meta.label(MANAGED_LABEL) == Some("true")
}

/// The entries of one namespace or, with none, the cluster-wide ones.
pub fn within<'a>(
    map: &'a BTreeMap<QuotaKey, Arc<Stored>>,
    namespace: Option<&'a Name>,
) -> impl Iterator<Item = &'a Arc<Stored>> {
    let from = map.range(QuotaKey { namespace: namespace.cloned(), name: Name::default() }..);
    from.take_while(move |(key, _)| key.namespace.as_ref() == namespace).map(|(_, stored)| stored)
}

impl Store {
    pub fn all_jobs(&self) -> Vec<Job> {
        let quotas = self.quotas.keys().cloned().chain(self.natives.values().filter_map(|native| native.manager()));
        quotas.map(Job::Quota).chain(self.copies.keys().cloned().map(Job::Copies)).collect()
    }
}

/// A relist reports an object's namesake before it reports the old one gone.
fn remove(map: &mut BTreeMap<QuotaKey, Arc<Stored>>, id: &ObjectRef) -> Option<Arc<Stored>> {
    let key = key_of(id);
    map.get(&key).is_some_and(|stored| stored.view.meta.uid == id.uid).then(|| map.remove(&key))?
}

pub fn quotas(state: Arc<State>) -> Box<dyn Feed> {
    simple(
        state,
        |state, _, json| {
            let Some(stored) = Stored::read(json).map(Arc::new) else { return };
            let (view, key) = (&stored.view, stored.view.quota.key.clone());
            state.change(|engine| engine.apply_quota(view.quota.clone()));
            let before = state.quotas.store.lock().quotas.insert(key.clone(), stored.clone());
            let is_same = |before: &QuotaView| {
                (&before.quota, &before.spec, &before.errors) == (&view.quota, &view.spec, &view.errors)
            };
            if key.namespace.is_none() {
                state.quotas.jobs.add(Job::Copies(key.name.clone()), Duration::ZERO);
            }
            if before.is_some_and(|before| is_same(&before.view)) {
                state.quotas.usage_changed(key)
            } else {
                state.quotas.edited(key)
            }
        },
        |state, id| {
            let key = key_of(id);
            state.change(|engine| engine.remove_quota(&key, id.uid));
            remove(&mut state.quotas.store.lock().quotas, id);
            state.quotas.edited(key);
        },
    )
}

fn native_changed(state: &State, before: Option<&Stored>, after: Option<&Stored>) {
    let Some(native) = after.or(before) else { return };
    if let Some(namespace) = native.view.quota.key.namespace.clone() {
        let for_claims = after.and_then(Stored::as_storage_quota);
        state.change(|engine| engine.set_native_quota(&(namespace, native.view.meta.name.clone()), for_claims));
    }
    let only_usage = before.zip(after).is_some_and(|(a, b)| {
        let shape = |stored: &Stored| (stored.manager(), is_labelled(&stored.view.meta));
        (&a.view.spec, &a.view.selector, &a.status.total.hard, shape(a))
            == (&b.view.spec, &b.view.selector, &b.status.total.hard, shape(b))
    });
    if only_usage {
        return native.manager().into_iter().for_each(|key| state.quotas.usage_changed(key));
    }
    // It may be one of ours that was tampered with, or overlap with any quota of its namespace.
    let namespace = native.view.quota.key.namespace.as_ref();
    state.quotas.all_edited_in(namespace);
    native.manager().into_iter().for_each(|key| state.quotas.edited(key));
    if let Some(namespace) = namespace {
        let over: Vec<QuotaKey> =
            state.core().engine.ledger().quotas_in(namespace).map(|(_, tally)| tally.quota.key.clone()).collect();
        over.into_iter().for_each(|key| state.quotas.usage_changed(key));
    }
}

pub fn natives(state: Arc<State>) -> Box<dyn Feed> {
    simple(
        state,
        |state, _, json| {
            let Some(stored) = Stored::read(json).map(Arc::new) else { return };
            let before = state.quotas.store.lock().natives.insert(stored.view.quota.key.clone(), stored.clone());
            native_changed(state, before.as_deref(), Some(&stored));
        },
        |state, id| {
            let before = remove(&mut state.quotas.store.lock().natives, id);
            native_changed(state, before.as_deref(), None);
        },
    )
}

pub fn copies(state: Arc<State>) -> Box<dyn Feed> {
    const SOON: Duration = Duration::from_millis(200);
    simple(
        state,
        |state, meta, json| {
            let copy = copies::Copy::read(&meta, json);
            state.quotas.store.lock().copies.entry(meta.name.clone()).or_default().insert(meta.namespace, copy);
            state.quotas.jobs.add(Job::Copies(meta.name), SOON);
        },
        |state, id| {
            let all = &mut state.quotas.store.lock().copies;
            if let Some(copies) = all
                .get_mut(&id.name)
                .filter(|copies| copies.get(&id.namespace).is_some_and(|copy| copy.id.uid == id.uid))
            {
                copies.remove(&id.namespace);
                if copies.is_empty() {
                    all.remove(&id.name);
                }
            }
            state.quotas.jobs.add(Job::Copies(id.name.clone()), SOON);
        },
    )
}
