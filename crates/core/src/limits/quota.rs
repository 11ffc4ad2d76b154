//! A quota: its kind, its limits and its scopes.

use super::scope::Scope;
use crate::object::scopes::Scopes;
use crate::selector::{Namespace, NamespaceSelector};
use crate::{Amount, Name, Resource, Uid};
use std::collections::BTreeMap;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum QuotaKind {
    /// An ApplicationAwareClusterResourceQuota.
    Cluster,
    /// A SharedQuota. A key of this kind that has a namespace stands for the node's defaults there.
    Shared,
    /// An ApplicationAwareResourceQuota.
    Namespace,
    /// OpenShift's ClusterResourceQuota.
    OpenShift,
    /// Kubernetes' own ResourceQuota.
    Native,
}

impl QuotaKind {
    /// The kinds that Tollgate enforces.
    pub const OURS: [Self; 3] = [Self::Namespace, Self::Cluster, Self::Shared];

    pub fn is_namespaced(self) -> bool {
        match self {
            Self::Namespace | Self::Native => true,
            Self::Cluster | Self::Shared | Self::OpenShift => false,
        }
    }

    /// For a kind of ours, the kind of the managed quota that enforces what the ledger does not count.
    pub fn native(self) -> Option<Self> {
        match self {
            Self::Cluster => Some(Self::OpenShift),
            Self::Namespace => Some(Self::Native),
            Self::Shared | Self::OpenShift | Self::Native => None,
        }
    }

    /// For a native kind, the kind of ours that it can be managed for.
    pub fn manager(self) -> Option<Self> {
        Self::OURS.into_iter().find(|ours| ours.native() == Some(self))
    }
}

/// Keys sort by kind, and then by namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QuotaKey {
    pub kind: QuotaKind,
    /// `None` for a kind that is not namespaced.
    pub namespace: Option<Name>,
    pub name: Name,
}

impl QuotaKey {
    pub fn new(kind: QuotaKind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: kind.is_namespaced().then(|| namespace.into()), name: name.into() }
    }

    /// That of a node of a tree.
    pub fn node(name: &str) -> Self {
        Self::new(QuotaKind::Shared, "", name)
    }

    pub fn is_node(&self) -> bool {
        self.kind == QuotaKind::Shared && self.namespace.is_none()
    }

    /// Whether it stands for a node's `eachNamespace` in one namespace. No object has such a key.
    pub fn is_default(&self) -> bool {
        self.kind == QuotaKind::Shared && self.namespace.is_some()
    }

    /// The entries of a map that are of one kind, and in one namespace if the kind has them.
    pub fn within<'a, V>(
        map: &'a BTreeMap<Self, V>,
        kind: QuotaKind,
        namespace: &str,
    ) -> impl Iterator<Item = &'a V> + use<'a, V> {
        let first = Self::new(kind, namespace, "");
        let entries = map.range(first.clone()..);
        entries
            .take_while(move |(key, _)| (key.kind, &key.namespace) == (kind, &first.namespace))
            .map(|(_, value)| value)
    }
}

impl fmt::Display for QuotaKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// One entry of `hard`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit {
    /// As the quota spells it.
    pub name: Name,
    pub resource: Resource,
    pub hard: Amount,
}

impl Limit {
    pub fn new(name: &str, hard: Amount) -> Self {
        Self { name: name.into(), resource: Resource::named(name), hard: hard.min(Amount::MAX) }
    }
}

/// Whether a later pod may pass one that does not fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    BestEffort,
    Strict,
}

/// A quota as the ledger enforces it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quota {
    pub key: QuotaKey,
    pub uid: Uid,
    /// The namespaces of a cluster quota. A cluster quota with none selects nothing.
    pub selector: Option<NamespaceSelector>,
    pub limits: Vec<Limit>,
    pub scopes: Vec<Scope>,
    pub order: Order,
    /// It is counted like any other, and holds and refuses nothing.
    pub audit: bool,
    pub require: Require,
}

impl Quota {
    pub fn applies_to(&self, scopes: &Scopes) -> bool {
        self.scopes.iter().all(|scope| scope.matches(scopes))
    }

    pub fn selects(&self, namespace: &Namespace) -> bool {
        match &self.key.namespace {
            Some(own) => *own == namespace.name,
            None => self.selector.as_ref().is_some_and(|selector| selector.matches(namespace)),
        }
    }

    /// The same scopes may be written in another order.
    pub fn has_scopes_of(&self, other: &Self) -> bool {
        let has_all = |one: &Self, other: &Self| one.scopes.iter().all(|scope| other.scopes.contains(scope));
        has_all(self, other) && has_all(other, self)
    }

    /// Two limits may name one resource.
    pub fn hard(&self, resource: &Resource) -> Option<Amount> {
        self.limits.iter().filter(|limit| limit.resource == *resource).map(|limit| limit.hard).min()
    }

    pub fn names(&self, resource: &Resource) -> bool {
        self.limits.iter().any(|limit| limit.resource == *resource)
    }
}

/// The quota's annotation `tollgate.dev/require`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Require {
    #[default]
    Limits,
    /// Native quota's rule.
    RequestsAndLimits,
    /// AAQ's rule.
    Nothing,
}
