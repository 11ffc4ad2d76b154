//! Who enforces a limit: the ledger, or the native quota that Tollgate manages beside each quota of its own.
//!
//! Limits on claims and on `count/pods` move between the two, with no moment in between. The ledger checks before the
//! managed quota gives a limit up, so one way there is no gap. The other way, ungating a namespace would stop those calls
//! at once. So further webhooks select the namespaces whose managed quota has given a limit up, and keep each until
//! native quota has it in force again. [`super::naming`] says how.

use super::advice::unchargeable;
use super::naming::Named;
use crate::amount::resource::Meter;
use crate::limits::Limits;
use crate::limits::followed::Followed;
use crate::limits::ledger::QuotaUsage;
use crate::limits::native::NativeQuota;
use crate::limits::quota::{Limit, Quota, QuotaKey, QuotaKind};
use crate::settings::Suspension;
use crate::volumes::index::Volumes;
use crate::{Amount, Name, Resource};
use std::collections::BTreeSet;

/// Which optional APIs the cluster serves.
#[derive(Clone, Copy, Debug, Default)]
pub struct Served {
    pub data_volumes: bool,
    pub vmis: bool,
    pub openshift_quotas: bool,
}

/// What the engine does not know of the installation.
#[derive(Clone, Copy, Debug)]
pub struct Setup<'a> {
    pub served: Served,
    /// Those that the webhook configurations have, and will keep.
    pub named: &'a Named,
    /// Those that they have no place for, and that cannot be labelled either.
    pub refused: &'a BTreeSet<Name>,
    /// The further kinds that the webhook configurations have.
    pub reviewed: &'a BTreeSet<Followed>,
    /// No operator stands between the leader and those configurations.
    pub stands_alone: bool,
    pub suspension: &'a Suspension,
    /// The key of a quota's managed quota, and of the one that stands in while that is replaced.
    pub managed_keys: fn(&QuotaKey) -> [QuotaKey; 2],
}

/// What both the ledger and native quota can count. Only the ledger can let a helper in free.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Counted {
    Claims,
    Pods,
}

impl Counted {
    const ALL: [Self; 2] = [Self::Claims, Self::Pods];

    pub fn of(limit: &Limit) -> Option<Self> {
        match limit.resource.meter() {
            Meter::Claim => Some(Self::Claims),
            _ => (limit.resource == Resource::POD_COUNT).then_some(Self::Pods),
        }
    }

    /// Those that somebody must enforce.
    fn limits(self, quota: &Quota) -> impl Iterator<Item = &Limit> {
        quota.limits.iter().filter(move |limit| !quota.audit && Self::of(limit) == Some(self))
    }
}

#[derive(Clone, Copy)]
pub struct Counting<'a> {
    pub(crate) limits: &'a Limits,
    pub(crate) volumes: &'a Volumes,
    pub(crate) setup: Setup<'a>,
}

impl<'a> Counting<'a> {
    fn managed_quotas(&self, key: &QuotaKey) -> impl Iterator<Item = &'a NativeQuota> + use<'a> {
        let limits = self.limits;
        (self.setup.managed_keys)(key).into_iter().filter_map(|key| limits.native(&key))
    }

    /// The native quota whose usage counts for a quota of ours. It enforces nothing until its controller has counted.
    pub fn managed(&self, key: &QuotaKey) -> Option<&'a NativeQuota> {
        self.managed_quotas(key).find(|native| !native.in_force.is_empty())
    }

    /// Whether a quota may have a managed quota at all.
    pub fn can_be_managed(&self, key: &QuotaKey) -> bool {
        key.kind == QuotaKind::Namespace || (key.kind == QuotaKind::Cluster && self.setup.served.openshift_quotas)
    }

    pub fn is_switched_off(&self, key: &QuotaKey) -> bool {
        key.kind == QuotaKind::Cluster && !self.limits.settings().cluster_quotas
    }

    /// The limits that are left to native quota.
    pub fn delegated<'q>(&self, quota: &'q Quota) -> Vec<&'q Limit> {
        let stays = |counted: Counted| match quota.audit {
            // An audit replays claims, but has only native quota's word for the number of pods.
            true => counted == Counted::Claims,
            false => self.is_with_ledger(counted, quota) || self.stays_suspended(counted, quota),
        };
        let counted_natively = |limit: &&Limit| match (Counted::of(limit), limit.resource.meter()) {
            (Some(counted), _) => !stays(counted),
            (None, _) if limit.resource.is_of_device_class() => self.leaves_devices(quota, limit),
            (None, Meter::Object) if self.counted(quota, limit).is_some() => false,
            (None, Meter::Object) => unchargeable(limit, &quota.scopes, self.limits.settings().mode).is_none(),
            (None, _) => false,
        };
        quota.limits.iter().filter(counted_natively).collect()
    }

    /// The delegated limits that nobody enforces, since native quota has not put them in its status yet.
    pub fn not_in_force<'q>(&self, quota: &'q Quota) -> Vec<&'q Limit> {
        let key = &quota.key;
        let holds = |native: &NativeQuota, limit: &Limit| {
            let is_as_low = |hard: &Amount| *hard <= limit.hard.in_whole_millis() || limit.hard == Amount::MAX;
            // Only a ResourceQuota has to be made anew for other scopes.
            (key.namespace.is_none() || native.quota.has_scopes_of(quota))
                && native.in_force.get(&limit.name).is_some_and(is_as_low)
        };
        let is_in_force = |limit: &Limit| {
            let by_ledger = |(counted, own): (Counted, &Name)| self.reaches_ledger(counted, own);
            self.managed_quotas(key).any(|native| holds(native, limit))
                || Counted::of(limit).zip(key.namespace.as_ref()).is_some_and(by_ledger)
        };
        let is_wanted = !quota.audit && self.can_be_managed(key) && !self.is_switched_off(key);
        self.delegated(quota).into_iter().filter(|limit| is_wanted && !is_in_force(limit)).collect()
    }

    /// Whether a claim here needs the ledger's consent. Elsewhere it is for native quota to refuse.
    pub fn ledger_decides(&self, namespace: &str) -> bool {
        let decides = |(_, usage): (_, &QuotaUsage)| {
            usage.limits_claims()
                && (self.is_the_ledgers_alone(Counted::Claims, &usage.quota.key)
                    || self.reaches_ledger(Counted::Claims, namespace))
        };
        // The quotas of a namespace that has not been seen are not known.
        self.limits.namespace(namespace).is_none() || self.limits.ledger().quotas_in(namespace).any(decides)
    }

    /// The namespaces that the webhooks should select by name.
    pub fn wanted_names(&self) -> Named {
        let ledger = self.limits.ledger();
        let quotas = || ledger.keys().filter_map(|key| ledger.usage_of(key)).map(|usage| &usage.quota);
        let [claims, pods] =
            Counted::ALL.map(|counted| quotas().flat_map(|quota| self.to_name(counted, quota)).collect());
        Named { claims, pods }
    }

    /// Whether a change to this quota has left the webhooks with other names than they should have.
    pub fn needs_other_names(&self, key: &QuotaKey) -> bool {
        let agrees = |(namespace, usage): (&Name, &QuotaUsage)| {
            let agrees = |counted| self.to_name(counted, &usage.quota).is_empty() != self.is_named(counted, namespace);
            Counted::ALL.into_iter().all(agrees)
        };
        // The second test visits every quota.
        !key.namespace.as_ref().zip(self.limits.ledger().usage_of(key)).is_some_and(agrees)
            && *self.setup.named != self.wanted_names()
    }

    /// The namespaces of this quota that the webhooks have no place for.
    pub(super) fn left_out(&self, quota: &Quota) -> BTreeSet<Name> {
        let lacking =
            |counted| self.to_name(counted, quota).into_iter().filter(move |name| !self.is_named(counted, name));
        let counted = Counted::ALL.into_iter().filter(|_| !self.setup.refused.is_empty());
        counted.flat_map(lacking).filter(|name| self.setup.refused.contains(name)).collect()
    }

    fn is_named(&self, counted: Counted, namespace: &str) -> bool {
        let Named { claims, pods } = self.setup.named;
        if counted == Counted::Claims { claims } else { pods }.contains(namespace)
    }

    /// Whether native quota would refuse something here that should pass.
    fn wants_ledger(&self, counted: Counted, namespace: &str) -> bool {
        let (mode, served, gated) = (self.limits.settings().mode, self.setup.served, self.limits.is_gated(namespace));
        let has_helpers = (mode.waives() && served.data_volumes) || (mode.prices_vms_whole() && served.vmis);
        match counted {
            Counted::Claims => (gated && has_helpers) || self.volumes.is_rescuing(namespace),
            Counted::Pods => gated,
        }
    }

    /// Whether the ledger is asked about these in a namespace, whoever else is.
    pub(super) fn reaches_ledger(&self, counted: Counted, namespace: &str) -> bool {
        self.is_named(counted, namespace) || (self.wants_ledger(counted, namespace) && self.limits.is_gated(namespace))
    }

    /// A limit across namespaces, or of a tree, that no native quota could take over.
    fn is_the_ledgers_alone(&self, counted: Counted, key: &QuotaKey) -> bool {
        !key.kind.is_namespaced() && (counted == Counted::Claims || !self.can_be_managed(key))
    }

    /// Whether the ledger alone enforces this quota's limits on these.
    fn is_with_ledger(&self, counted: Counted, quota: &Quota) -> bool {
        // An operator may be down for a long time, so under one the ledger waits until the namespace is named.
        let about_to_be_named = |namespace: &str| {
            self.setup.stands_alone
                && !self.setup.refused.contains(namespace)
                && self.reaches_ledger(counted, namespace)
                && !counted.limits(quota).any(|limit| self.is_held_natively(quota, limit))
        };
        let has =
            |name: &Name| self.wants_ledger(counted, name) && (self.is_named(counted, name) || about_to_be_named(name));
        self.is_the_ledgers_alone(counted, &quota.key) || self.namespaces(&quota.key).iter().all(has)
    }

    /// A suspension hands no limit to native quota, which would then refuse the helpers that passed before.
    fn stays_suspended(&self, counted: Counted, quota: &Quota) -> bool {
        let has_them =
            |native: &NativeQuota| native.quota.limits.iter().any(|limit| Counted::of(limit) == Some(counted));
        self.setup.suspension.includes(quota.key.namespace.as_deref().unwrap_or_default())
            && !self.managed(&quota.key).is_some_and(has_them)
    }

    fn to_name(self, counted: Counted, quota: &Quota) -> Vec<Name> {
        if counted.limits(quota).next().is_none() {
            return Vec::new();
        }
        let mut names = self.namespaces(&quota.key);
        if self.is_the_ledgers_alone(counted, &quota.key) {
            // Claims are counted in its ungated namespaces too. Pods there must not depend on Tollgate.
            names.retain(|name| counted == Counted::Claims && !self.limits.settings().exempt.contains(name));
        } else {
            let handed_back = counted.limits(quota).all(|limit| self.stays_native(quota, limit));
            names.retain(|name| self.wants_ledger(counted, name) || (self.is_named(counted, name) && !handed_back));
        }
        names
    }

    pub(super) fn namespaces(&self, key: &QuotaKey) -> Vec<Name> {
        let members =
            || self.limits.ledger().usage_of(key).into_iter().flat_map(|usage| usage.namespaces.keys().cloned());
        key.namespace.clone().map_or_else(|| members().collect(), |own| vec![own])
    }

    /// A limit that has left the managed quota's spec, or may have, is about to leave its status too.
    fn stays_native(&self, quota: &Quota, limit: &Limit) -> bool {
        let keeps =
            |native: &NativeQuota| !native.is_changing && native.quota.limits.iter().any(|own| own.name == limit.name);
        self.is_held_natively(quota, limit) && self.managed(&quota.key).is_some_and(keeps)
    }

    pub(super) fn is_held_natively(&self, quota: &Quota, limit: &Limit) -> bool {
        self.managed(&quota.key).is_some_and(|native| native.in_force.contains_key(&limit.name))
    }
}
