//! Amounts by resource: a price, or a sum of prices.

use crate::{Amount, Resource};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Positive amounts, sorted by resource. Immutable, and shared between its clones.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "BTreeMap<Resource, Amount>", into = "BTreeMap<Resource, Amount>")]
pub struct Usage(Arc<[(Resource, Amount)]>);

impl Usage {
    pub fn get(&self, resource: &Resource) -> Amount {
        self.0.binary_search_by(|(held, _)| held.cmp(resource)).map_or(Amount::ZERO, |at| self.0[at].1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Resource, Amount)> {
        self.0.iter().map(|(resource, amount)| (resource, *amount))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.merge(other, |a, b| a + b)
    }

    /// The larger amount of each resource.
    pub fn larger(&self, other: &Self) -> Self {
        self.merge(other, Ord::max)
    }

    /// The smaller amount of each resource.
    pub fn smaller(&self, other: &Self) -> Self {
        if other.is_empty() { Self::default() } else { self.map(|resource, amount| amount.min(other.get(resource))) }
    }

    /// What this exceeds `other` by, resource by resource.
    pub fn excess_over(&self, other: &Self) -> Self {
        if other.is_empty() { self.clone() } else { self.map(|resource, amount| amount - other.get(resource)) }
    }

    pub fn within(&self, other: &Self) -> bool {
        self.iter().all(|(resource, amount)| amount <= other.get(resource))
    }

    pub fn only(&self, keep: impl Fn(&Resource) -> bool) -> Self {
        self.map(|resource, amount| if keep(resource) { amount } else { Amount::ZERO })
    }

    pub fn map(&self, change: impl Fn(&Resource, Amount) -> Amount) -> Self {
        self.iter().map(|(resource, amount)| (resource.clone(), change(resource, amount))).collect()
    }

    /// For operations to which an absent amount makes no difference.
    fn merge(&self, other: &Self, combine: impl Fn(Amount, Amount) -> Amount) -> Self {
        if other.is_empty() {
            return self.clone();
        }
        if self.is_empty() {
            return other.clone();
        }
        Self::combined(self.0.iter().chain(other.0.iter()).cloned(), combine)
    }

    fn combined(entries: impl Iterator<Item = (Resource, Amount)>, combine: impl Fn(Amount, Amount) -> Amount) -> Self {
        let mut entries: SmallVec<[_; 12]> = entries.filter(|(_, amount)| *amount > Amount::ZERO).collect();
        if entries.is_empty() {
            return Self::default();
        }
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            if same {
                kept.1 = combine(kept.1, next.1);
            }
            same
        });
        Self(entries.into_iter().collect())
    }
}

/// Sums repeated resources, and drops amounts that are not positive.
impl FromIterator<(Resource, Amount)> for Usage {
    fn from_iter<I: IntoIterator<Item = (Resource, Amount)>>(entries: I) -> Self {
        Self::combined(entries.into_iter(), |a, b| a + b)
    }
}

impl<const N: usize> From<[(Resource, Amount); N]> for Usage {
    fn from(entries: [(Resource, Amount); N]) -> Self {
        entries.into_iter().collect()
    }
}

impl From<BTreeMap<Resource, Amount>> for Usage {
    fn from(entries: BTreeMap<Resource, Amount>) -> Self {
        entries.into_iter().collect()
    }
}

impl From<Usage> for BTreeMap<Resource, Amount> {
    fn from(usage: Usage) -> Self {
        usage.0.iter().cloned().collect()
    }
}

impl std::fmt::Debug for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
