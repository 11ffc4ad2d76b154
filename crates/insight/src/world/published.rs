//! What the leader has written down: quota statuses, events and its Lease.

use serde::Deserialize;
use std::collections::{BTreeMap, HashMap};
use tollgate_api::crd::quota::{Amounts, ClusterQuotaStatus};
use tollgate_api::view::decode;
use tollgate_api::view::meta::Meta;
use tollgate_api::view::quota::QuotaView;
use tollgate_core::disks::NativeQuota;
use tollgate_core::engine::WOULD_EXCEED;
use tollgate_core::ids::ObjectRef;
use tollgate_core::quota::QuotaKey;
use tollgate_core::reason::Reason;
use tollgate_core::resource::Meter;
use tollgate_core::{Amount, Name, Uid, Version};
use tollgate_service::cluster::Kind;

/// Events on a pod that do not say why it waits.
const NOT_WAITS: [&str; 2] = ["WorkerCharged", WOULD_EXCEED];

/// A quota of any kind. A namespace quota's status is held as a total with no parts.
#[derive(Clone, Debug)]
pub struct StoredQuota {
    pub view: QuotaView,
    pub status: ClusterQuotaStatus,
}

/// One of Tollgate's events.
#[derive(Clone, Debug)]
pub struct Event {
    pub reason: Name,
    pub message: String,
    version: Version,
}

#[derive(Debug, Default)]
pub struct Published {
    /// Namespace quotas and cluster quotas.
    pub quotas: BTreeMap<QuotaKey, StoredQuota>,
    /// The applied copies of cluster quotas, each read as the quota itself. Only for a world of one namespace.
    pub copies: BTreeMap<QuotaKey, StoredQuota>,
    /// ResourceQuotas and OpenShift's ClusterResourceQuotas, those that Tollgate manages included.
    pub natives: BTreeMap<QuotaKey, StoredQuota>,
    /// When the Lease was last renewed, if it was read.
    pub renewed: Option<jiff::Timestamp>,
    /// By the namespace that they are in, so that none can speak of another's object.
    events: HashMap<(Name, Uid), BTreeMap<Uid, Event>>,
    subjects: HashMap<Uid, Uid>,
}

/// What `amounts` says is used under the limit of this name.
pub(crate) fn used(amounts: &Amounts, name: &str) -> Option<Amount> {
    amounts.used.as_ref()?.get(name)?.text().parse().ok()
}

impl StoredQuota {
    pub(super) fn read(json: &str) -> Result<Self, String> {
        let view = QuotaView::read(json)?;
        Ok(Self { status: view.status(json), view })
    }

    pub(super) fn read_copy(json: &str) -> Result<Self, String> {
        let mut copy: serde_json::Value = decode(json)?;
        copy.get_mut("metadata").and_then(|meta| meta.as_object_mut()?.remove("namespace"));
        let mut stored = Self::read(&copy.to_string())?;
        // A copy lacks the quota's annotations, but has its conditions.
        let mut conditions = stored.status.report.conditions.iter().flatten();
        stored.view.quota.audit |= conditions.any(|condition| condition.reason.as_deref() == Some("Audit"));
        Ok(stored)
    }

    /// What its status says is used under the limit of this name.
    pub fn used(&self, name: &str) -> Option<Amount> {
        used(&self.status.total, name)
    }

    /// Whether this native quota was made for a quota of ours.
    pub fn is_managed(&self) -> bool {
        [Kind::QUOTA, Kind::CLUSTER_QUOTA].iter().any(|kind| self.view.meta.owner(kind.group, kind.kind).is_some())
    }

    /// A native quota as the check on ephemeral volumes needs it.
    pub(super) fn as_storage_quota(&self) -> Option<NativeQuota> {
        let mut quota = self.view.quota.clone();
        quota.limits.retain(|limit| limit.resource.meter() == Meter::Claim);
        let used = quota.limits.iter().filter_map(|limit| Some((limit.resource.clone(), self.used(&limit.name)?)));
        let used = used.collect::<BTreeMap<_, _>>().into();
        (!quota.limits.is_empty() && !self.is_managed()).then_some(NativeQuota { quota, used })
    }
}

impl Event {
    /// For an event on a pod, whether it says why the pod was at the gate.
    pub fn tells_of_wait(&self) -> bool {
        !NOT_WAITS.contains(&self.reason.as_str())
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
        let head = |message: &str| message.split(", used: ").next().map(String::from);
        self.reason == reason.code() && head(&self.message) == head(&reason.to_string())
    }
}

impl Published {
    /// The leader's latest word on why a pod is at the gate.
    pub fn why_waiting(&self, pod: &ObjectRef) -> Option<&Event> {
        self.events(pod).into_iter().find(|event| event.tells_of_wait())
    }

    /// The quota itself or, failing that, its applied copy.
    pub fn quota(&self, key: &QuotaKey) -> Option<&StoredQuota> {
        self.quotas.get(key).or_else(|| self.copies.get(key))
    }

    /// Tollgate's events about an object, newest first.
    pub fn events(&self, object: &ObjectRef) -> Vec<&Event> {
        let found = self.events.get(&(object.namespace.clone(), object.uid));
        let mut events: Vec<_> = found.into_iter().flat_map(BTreeMap::values).collect();
        events.sort_by_key(|event| std::cmp::Reverse(event.version));
        events
    }

    pub(super) fn apply_event(&mut self, meta: &Meta, json: &str) -> Result<(), String> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Body {
            involved_object: Meta,
            reason: Name,
            message: String,
        }
        let Body { involved_object, reason, message } = decode(json)?;
        self.remove_event(&meta.id());
        self.subjects.insert(meta.uid, involved_object.uid);
        let events = self.events.entry((meta.namespace.clone(), involved_object.uid)).or_default();
        events.insert(meta.uid, Event { reason, message, version: meta.version() });
        Ok(())
    }

    pub(super) fn remove_event(&mut self, id: &ObjectRef) {
        let Some(key) = self.subjects.remove(&id.uid).map(|subject| (id.namespace.clone(), subject)) else { return };
        if self.events.get_mut(&key).is_some_and(|events| events.remove(&id.uid).is_some() && events.is_empty()) {
            self.events.remove(&key);
        }
    }

    pub(super) fn apply_lease(&mut self, json: &str) -> Result<(), String> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Spec {
            renew_time: Option<jiff::Timestamp>,
        }
        self.renewed = decode::<tollgate_api::view::WithSpec<Spec>>(json)?.spec.renew_time;
        Ok(())
    }
}
