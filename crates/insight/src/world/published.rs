//! What the leader has written down: quota statuses, events and its Lease.

use std::collections::{BTreeMap, HashMap};
use tollgate_api::view::published::EventView;
use tollgate_api::view::quota::{QuotaView, StoredQuota};
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::quota::{QuotaKey, QuotaKind};
use tollgate_core::policy::audit::WOULD_EXCEED;
use tollgate_core::reason::{RECLAIMED, Reason, SIZES_DIFFER};
use tollgate_core::{Amount, Name, Uid, Version};

/// Events on a pod that do not say why it waits.
const NOT_WAITS: [&str; 6] =
    ["WorkerCharged", WOULD_EXCEED, SIZES_DIFFER, RECLAIMED, "EvictionDelayed", "EvictionFailed"];

/// One of Tollgate's events.
#[derive(Clone, Debug)]
pub struct Notice {
    pub reason: Name,
    pub message: String,
    version: Version,
}

#[derive(Debug, Default)]
pub struct Published {
    /// The quotas of every kind of ours.
    pub quotas: BTreeMap<QuotaKey, StoredQuota>,
    /// The applied copies of cluster quotas, each read as the quota itself. Only for a world of one namespace.
    pub copies: BTreeMap<QuotaKey, StoredQuota>,
    /// ResourceQuotas and OpenShift's ClusterResourceQuotas, those that Tollgate manages included.
    pub natives: BTreeMap<QuotaKey, StoredQuota>,
    /// When the Lease was last renewed, if it was read.
    pub renewed: Option<jiff::Timestamp>,
    /// By the namespace that they are in, so that none can speak of another's object.
    events: HashMap<(Name, Uid), BTreeMap<Uid, Notice>>,
    /// The object that each event is about.
    involved: HashMap<Uid, Uid>,
}

impl Notice {
    /// For an event on a pod, whether it says why the pod was at the gate.
    pub fn tells_of_wait(&self) -> bool {
        !NOT_WAITS.contains(&self.reason.as_str())
    }

    /// For an event on an owner, whether it repeats why one of its pods waited.
    pub fn tells_of_a_pods_wait(&self) -> bool {
        self.message
            .strip_prefix("pod ")
            .and_then(|rest| rest.split_once(' '))
            .is_some_and(|it| it.1.starts_with("waits: "))
    }

    /// The name of the quota that it says is exceeded.
    pub fn exceeded_quota(&self) -> Option<&str> {
        Some(self.message.strip_prefix("exceeded quota: ")?.split_once(", requested: ")?.0)
    }

    /// The amounts that a quota's refusal says were requested, under the names of its limits.
    pub fn requested(&self) -> impl Iterator<Item = (&str, Amount)> {
        let list = self.message.split_once(", requested: ").and_then(|(_, rest)| rest.split_once(", used: "));
        let entries = list.into_iter().flat_map(|(list, _)| list.split(',')).filter_map(|entry| entry.split_once('='));
        entries.filter_map(|(name, amount)| Some((name, amount.parse().ok()?)))
    }

    /// Whether it says the same but for how much others use, for which an event is not rewritten.
    pub fn agrees_with(&self, reason: &Reason) -> bool {
        let head = |message: &str| {
            let ends =
                [", used: ", ", and only ", "; its room is kept"].map(|end| message.find(end).unwrap_or(message.len()));
            message.get(..ends.into_iter().min().unwrap_or_default()).map(String::from)
        };
        self.reason == reason.code() && head(&self.message) == head(&reason.to_string())
    }
}

impl Published {
    /// The leader's latest word on why a pod is at the gate.
    pub fn why_waiting(&self, pod: &ObjectRef) -> Option<&Notice> {
        self.events(pod).into_iter().find(|event| event.tells_of_wait())
    }

    /// The quota itself or, failing that, its applied copy.
    pub fn quota(&self, key: &QuotaKey) -> Option<&StoredQuota> {
        self.quotas.get(key).or_else(|| self.copies.get(key))
    }

    /// Tollgate's events about an object, newest first.
    pub fn events(&self, object: &ObjectRef) -> Vec<&Notice> {
        let found = self.events.get(&(object.namespace.clone(), object.uid));
        let mut events: Vec<_> = found.into_iter().flat_map(BTreeMap::values).collect();
        events.sort_by_key(|event| std::cmp::Reverse(event.version));
        events
    }

    fn of_kind(&mut self, kind: QuotaKind) -> &mut BTreeMap<QuotaKey, StoredQuota> {
        if kind.manager().is_some() { &mut self.natives } else { &mut self.quotas }
    }

    pub(super) fn set_quota(&mut self, stored: StoredQuota) {
        self.of_kind(stored.key().kind).insert(stored.key().clone(), stored);
    }

    pub(super) fn remove_quota(&mut self, key: &QuotaKey, uid: Uid) {
        remove(self.of_kind(key.kind), key, uid);
    }

    pub(super) fn set_copy(&mut self, mut copy: StoredQuota) {
        // A copy lacks the quota's annotations, but has its conditions.
        let mut conditions = copy.status.report.conditions.iter().flatten();
        copy.view.quota.audit |= conditions.any(|condition| condition.reason.as_deref() == Some("Audit"));
        copy.view.meta.namespace = Name::default();
        self.remove_copy(&copy.view.meta.id());
        let Some(levels) = copy.status.levels.take() else { return drop(self.copies.insert(copy.key().clone(), copy)) };
        // That of a SharedQuota stands for each node from the root down. Its status is the last one's.
        for (at, level) in levels.iter().enumerate() {
            let node = level.node(at.checked_sub(1).and_then(|above| levels.get(above)), &copy.view.quota);
            let status = if at + 1 == levels.len() { copy.status.clone() } else { Default::default() };
            let view = QuotaView { quota: node.quota.clone(), node: Some(Box::new(node)), ..copy.view.clone() };
            self.copies.insert(view.quota.key.clone(), StoredQuota { view, status, borrowed: None });
        }
    }

    pub(super) fn remove_copy(&mut self, id: &ObjectRef) {
        self.copies.retain(|_, copy| copy.view.meta.uid != id.uid);
    }

    pub(super) fn set_event(&mut self, EventView { metadata: meta, involved_object, reason, message }: EventView) {
        self.remove_event(&meta.id());
        self.involved.insert(meta.uid, involved_object.uid);
        let events = self.events.entry((meta.namespace.clone(), involved_object.uid)).or_default();
        events.insert(meta.uid, Notice { reason, message, version: meta.version() });
    }

    pub(super) fn remove_event(&mut self, id: &ObjectRef) {
        let Some(key) = self.involved.remove(&id.uid).map(|object| (id.namespace.clone(), object)) else { return };
        if self.events.get_mut(&key).is_some_and(|events| events.remove(&id.uid).is_some() && events.is_empty()) {
            self.events.remove(&key);
        }
    }
}

/// A relist reports an object's namesake before it reports the old one gone, so the uid must match.
fn remove(quotas: &mut BTreeMap<QuotaKey, StoredQuota>, key: &QuotaKey, uid: Uid) {
    if quotas.get(key).is_some_and(|stored| stored.view.meta.uid == uid) {
        quotas.remove(key);
    }
}
