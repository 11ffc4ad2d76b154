//! Quotas: their limits, their scopes, and what is wrong with them.

pub mod advice;
pub mod bounds;
pub mod counts;
pub mod overlap;
pub mod require;
pub mod scope;
pub mod validate;

use crate::selector::NamespaceSelector;
use crate::{Amount, Name, Resource, Uid};
use require::Require;
use scope::{Scope, Traits};
use std::fmt;

/// Names a namespace quota or, with no namespace, a cluster quota.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QuotaKey {
    pub namespace: Option<Name>,
    pub name: Name,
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
    pub fn applies_to(&self, traits: &Traits) -> bool {
        self.scopes.iter().all(|scope| scope.matches(traits))
    }

    pub fn names(&self, resource: &Resource) -> bool {
        self.limits.iter().any(|limit| limit.resource == *resource)
    }
}
