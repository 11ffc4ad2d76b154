//! Which limits apply where, what is charged to them, and what fits.

pub mod fit;
pub mod followed;
pub mod grants;
pub mod ledger;
pub mod native;
pub(crate) mod order;
mod planting;
pub mod quota;
pub mod require;
pub mod scope;
pub mod stakes;
pub mod tree;
pub mod what_if;

use crate::multimap::Multimap;
use crate::object::device::DeviceClass;
use crate::object::pod::Pod;
use crate::selector::Namespace;
use crate::settings::{Queueing, Settings};
use crate::{Name, Time, Uid};
use followed::{DeviceNames, Followed, Sight};
use grants::{Grant, Grants};
use ledger::{Ledger, QuotaId, QuotaUsage};
use native::NativeQuota;
use quota::{Quota, QuotaKey, QuotaKind};
use require::Omission;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use tree::{Forest, Node};

#[derive(Clone, Debug)]
pub enum LimitsChange {
    Settings(Settings),
    Queueing(Queueing),
    Namespace(Namespace),
    NamespaceDeleted(Name, Uid),
    Quota(Quota),
    Native(NativeQuota),
    /// A quota of any kind.
    QuotaDeleted(QuotaKey, Uid),
    Node(Box<Node>),
    Grant(Box<Grant>),
    GrantDeleted(Name, Uid),
    /// `None` for a class that is gone, or has no extended resource name.
    DeviceClass(Name, Option<DeviceClass>),
    /// `None` once the kind is no longer watched.
    Sight(Followed, Option<Sight>),
    /// Only the time has changed.
    Time,
}

/// What a change has touched.
#[derive(Debug, Default)]
pub(crate) struct LimitsEffects {
    /// Those whose quotas, gating or order have changed.
    pub namespaces: BTreeSet<Name>,
    /// Those of them that have come or gone, begun to terminate, or been gated or ungated.
    pub regated: Vec<Name>,
    pub quotas: Vec<QuotaKey>,
    /// The namespace whose native quotas have changed.
    pub natives: Option<Name>,
    pub mode: bool,
    /// The names of devices, or what is known of them.
    pub devices: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Limits {
    settings: Settings,
    queueing: Queueing,
    /// Each with whether it is gated. A namespace may be missing, since the watch can show it after its first pod.
    namespaces: HashMap<Name, (Namespace, bool)>,
    ledger: Ledger,
    natives: BTreeMap<QuotaKey, NativeQuota>,
    device_names: DeviceNames,
    sights: BTreeMap<Followed, Sight>,
    grants: Grants,
    /// The quotas that a grant has raised in the ledger, as they were written.
    written: HashMap<QuotaKey, Quota>,
    forest: Forest,
    /// The pairs of siblings that both reach a namespace: by that namespace, and by each of the two.
    contested: HashMap<Name, Vec<[Name; 2]>>,
    contests: Multimap<Name, (Name, [Name; 2])>,
}

impl Limits {
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn queueing(&self) -> &Queueing {
        &self.queueing
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub(crate) fn ledger_mut(&mut self) -> &mut Ledger {
        &mut self.ledger
    }

    pub fn grants(&self) -> &Grants {
        &self.grants
    }

    pub fn forest(&self) -> &Forest {
        &self.forest
    }

    /// The namespaces that both this node and a sibling reach, each with the two. The first has it.
    pub fn contests(&self, node: &Name) -> impl Iterator<Item = &(Name, [Name; 2])> + use<'_> {
        self.contests.of(node)
    }

    /// A quota as the ledger would have it: with its grants, and in audit mode if it is below a node that is.
    pub fn in_force(&self, written: &Quota) -> Quota {
        let place = self.forest.place(&written.key.name).filter(|_| written.key.kind == QuotaKind::Shared);
        let above = place.and_then(|place| self.forest.place(place.parent.as_ref()?));
        let audit = written.audit || above.is_some_and(|above| above.audit);
        let mut quota = self.grants.raise(Quota { audit, ..written.clone() }, self.grants.now());
        for limit in place.filter(|_| written.key.is_node()).into_iter().flat_map(|place| &place.inherited) {
            match quota.limits.iter_mut().find(|own| own.name == limit.name) {
                Some(own) => own.hard = own.hard.min(limit.hard),
                None => quota.limits.push(limit.clone()),
            }
        }
        quota
    }

    /// A quota of ours without its grants.
    pub fn as_written(&self, key: &QuotaKey) -> Option<&Quota> {
        let node = || self.forest.node(&key.name).filter(|_| key.is_node()).map(|node| &node.quota);
        self.written.get(key).or_else(node).or_else(|| Some(&self.ledger.usage_of(key)?.quota))
    }

    /// Whether a grant has started or ended by this wall time.
    pub(crate) fn is_behind(&self, wall: Time) -> bool {
        self.grants.turning(wall).next().is_some()
    }

    pub fn namespace(&self, name: &str) -> Option<&Namespace> {
        self.namespaces.get(name).map(|(namespace, _)| namespace)
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &Namespace> {
        self.namespaces.values().map(|(namespace, _)| namespace)
    }

    pub fn is_gated(&self, namespace: &str) -> bool {
        self.namespaces.get(namespace).is_some_and(|(_, gated)| *gated)
    }

    pub fn is_terminating(&self, namespace: &str) -> bool {
        self.namespace(namespace).is_some_and(|namespace| namespace.terminating)
    }

    pub fn quotas_over(&self, namespace: &str) -> impl Iterator<Item = &Quota> + Clone + use<'_> {
        self.ledger.quotas_in(namespace).map(|(_, usage)| &usage.quota)
    }

    /// Whether a pod of this namespace may have to wait for room.
    pub fn holds_pods(&self, namespace: &str) -> bool {
        self.is_gated(namespace) && self.quotas_over(namespace).any(|quota| !quota.audit)
    }

    /// Whether a quota that is enforced limits `count/pods` here. Elsewhere no count is booked, which saves memory.
    pub fn counts_pods(&self, namespace: &str) -> bool {
        self.ledger.quotas_in(namespace).any(|(_, usage)| usage.counts_pods())
    }

    pub fn native(&self, key: &QuotaKey) -> Option<&NativeQuota> {
        self.natives.get(key)
    }

    pub fn natives_in(&self, namespace: &str) -> impl Iterator<Item = &NativeQuota> + use<'_> {
        QuotaKey::within(&self.natives, QuotaKind::Native, namespace)
    }

    /// The native quotas that were made for a quota of ours.
    pub(crate) fn natives_for<'a>(&'a self, key: &'a QuotaKey) -> impl Iterator<Item = &'a NativeQuota> {
        let namespace = key.namespace.as_deref().unwrap_or_default();
        let natives =
            key.kind.native().into_iter().flat_map(move |kind| QuotaKey::within(&self.natives, kind, namespace));
        natives.filter(|native| native.manager.as_ref() == Some(&key.name))
    }

    /// Why this pod may not be created, if it leaves out an amount that an enforced quota requires.
    pub fn omission(&self, pod: &Pod) -> Option<Omission> {
        let enforced = self.quotas_over(&pod.id.namespace).filter(|quota| !quota.audit);
        let omissions = enforced.filter_map(|quota| quota.omission(pod));
        omissions.min_by(|one, other| one.quota.cmp(&other.quota)).filter(|_| self.is_gated(&pod.id.namespace))
    }

    pub(crate) fn apply(&mut self, change: LimitsChange, wall: Time) -> LimitsEffects {
        let mut effects = LimitsEffects::default();
        self.grants.set_time(wall).into_iter().for_each(|key| self.regrant(key, &mut effects));
        match change {
            LimitsChange::Time => {}
            LimitsChange::DeviceClass(name, class) => effects.devices = self.device_names.set(&name, class),
            LimitsChange::Sight(kind, sight) => {
                if self.sights.remove(&kind) != sight {
                    effects.devices = Followed::DEVICES.contains(&kind);
                    effects.quotas.extend(self.ledger.following().map(|quota| quota.key.clone()));
                }
                self.sights.extend(sight.map(|sight| (kind, sight)));
            }
            LimitsChange::Node(node) => self.set_node(&node.quota.key.name.clone(), Some(*node), &mut effects),
            LimitsChange::Grant(grant) => {
                let concerned = self.grants.set(&grant.name.clone(), Some(*grant));
                concerned.into_iter().for_each(|key| self.regrant(key, &mut effects));
            }
            LimitsChange::GrantDeleted(name, uid) => {
                if self.grants.get(&name).is_some_and(|grant| grant.uid == uid) {
                    self.grants.set(&name, None).into_iter().for_each(|key| self.regrant(key, &mut effects));
                }
            }
            LimitsChange::Settings(settings) => self.configure(settings, &mut effects),
            LimitsChange::Queueing(queueing) => {
                if std::mem::replace(&mut self.queueing, queueing) != self.queueing {
                    effects.namespaces = self.names();
                }
            }
            LimitsChange::Namespace(namespace) => self.set_namespace(namespace, &mut effects),
            // A relist reports an object's namesake before it reports the old one gone, so the uid must match.
            LimitsChange::NamespaceDeleted(name, uid) => {
                if self.namespace(&name).is_some_and(|namespace| namespace.uid == uid) {
                    self.namespaces.remove(&name);
                    self.review_namespace(&name, true, &mut effects);
                    self.place(&name, &mut effects);
                }
            }
            LimitsChange::Quota(quota) => self.set_quota(quota, &mut effects),
            LimitsChange::Native(native) => {
                let key = native.quota.key.clone();
                if self.natives.get(&key) != Some(&native) {
                    effects.natives.clone_from(&key.namespace);
                    self.natives.insert(key, native);
                }
            }
            LimitsChange::QuotaDeleted(key, uid) => {
                if self.natives.get(&key).is_some_and(|native| native.quota.uid == uid) {
                    self.natives.remove(&key);
                    effects.natives = key.namespace;
                } else if self.ledger.usage_of(&key).is_none_or(|usage| usage.quota.uid != uid) {
                } else if key.is_node() {
                    self.set_node(&key.name, None, &mut effects);
                } else {
                    self.written.remove(&key);
                    self.remove_quota(key.clone(), &mut effects);
                    key.namespace.iter().for_each(|name| self.set_defaults(name, &mut effects));
                }
            }
        }
        effects
    }

    fn names(&self) -> BTreeSet<Name> {
        self.namespaces.keys().cloned().collect()
    }

    fn configure(&mut self, settings: Settings, effects: &mut LimitsEffects) {
        if settings != self.settings {
            effects.mode = settings.mode != self.settings.mode;
            self.settings = settings;
            self.names().iter().for_each(|name| self.review_namespace(name, false, effects));
            effects.quotas.extend(self.ledger.keys().cloned());
        }
    }

    fn set_namespace(&mut self, namespace: Namespace, effects: &mut LimitsEffects) {
        let (name, before) = (namespace.name.clone(), self.namespace(&namespace.name));
        if before != Some(&namespace) {
            let regated = before.is_none_or(|before| before.terminating != namespace.terminating);
            self.namespaces.entry(name.clone()).or_default().0 = namespace;
            self.ledger.touched.namespaces.insert(name.clone());
            self.review_namespace(&name, regated, effects);
            self.place(&name, effects);
        }
    }

    fn remove_quota(&mut self, key: QuotaKey, effects: &mut LimitsEffects) {
        effects
            .namespaces
            .extend(self.ledger.remove_quota(&key).into_iter().flat_map(|old| old.namespaces.into_keys()));
        effects.quotas.push(key);
    }

    fn regrant(&mut self, key: QuotaKey, effects: &mut LimitsEffects) {
        let current = self.ledger.usage_of(&key).map(|usage| &usage.quota);
        match self.as_written(&key).filter(|written| current != Some(&self.in_force(written))).cloned() {
            Some(_) if key.is_node() => {
                self.replant(std::slice::from_ref(&key.name), &self.forest.places().clone(), effects);
            }
            Some(written) => self.set_quota(written, effects),
            None => {}
        }
        effects.quotas.push(key);
    }

    fn set_quota(&mut self, written: Quota, effects: &mut LimitsEffects) {
        let (quota, namespace) = (self.in_force(&written), written.key.namespace.clone());
        match quota == written {
            true => self.written.remove(&written.key),
            false => self.written.insert(written.key.clone(), written),
        };
        self.enter_quota(quota, effects);
        namespace.iter().for_each(|name| self.set_defaults(name, effects));
    }

    fn enter_quota(&mut self, quota: Quota, effects: &mut LimitsEffects) {
        if self.ledger.usage_of(&quota.key).is_some_and(|usage| usage.quota == quota) {
            return;
        }
        self.remove_quota(quota.key.clone(), effects);
        let candidates = quota.key.namespace.clone().map_or_else(|| self.names(), |own| [own].into());
        let id = self.ledger.add_quota(quota);
        for name in candidates {
            if self.ledger.set_member(id, &name, self.is_member(id, &name)) {
                effects.namespaces.insert(name);
            }
        }
    }

    /// Says which namespaces a quota counts, unless it is a node of a tree.
    fn is_member(&self, id: QuotaId, name: &Name) -> bool {
        let Some(QuotaUsage { quota, .. }) = self.ledger.usage(id) else { return false };
        match quota.key.kind {
            QuotaKind::Namespace | QuotaKind::Shared => quota.key.namespace.as_ref() == Some(name),
            QuotaKind::Cluster => {
                self.settings.cluster_quotas && self.namespace(name).is_some_and(|namespace| quota.selects(namespace))
            }
            QuotaKind::Native | QuotaKind::OpenShift => false,
        }
    }

    /// Works out anew whether a namespace is gated, and which cluster quotas it is under.
    fn review_namespace(&mut self, name: &Name, mut changed: bool, effects: &mut LimitsEffects) {
        if let Some((namespace, gated)) = self.namespaces.get_mut(name) {
            let before = std::mem::replace(gated, self.settings.gates(namespace));
            changed |= before != *gated;
        }
        effects.regated.extend(changed.then(|| name.clone()));
        for id in self.ledger.cluster_quotas().map(|(id, _)| id).collect::<Vec<_>>() {
            changed |= self.ledger.set_member(id, name, self.is_member(id, name));
        }
        effects.namespaces.extend(changed.then(|| name.clone()));
    }
}
