//! Sets of values by key.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

/// Sets of values by key, with no empty set left behind.
#[derive(Clone, Debug)]
pub struct Multimap<K, V>(HashMap<K, BTreeSet<V>>);

impl<K, V> Default for Multimap<K, V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Hash + Eq, V: Ord> Multimap<K, V> {
    pub fn of<'a>(&'a self, key: &K) -> impl Iterator<Item = &'a V> + use<'a, K, V> {
        self.0.get(key).into_iter().flatten()
    }

    pub fn count(&self, key: &K) -> usize {
        self.0.get(key).map_or(0, BTreeSet::len)
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.0.keys()
    }

    /// Adds or removes a value, and says whether that was a change.
    pub fn set(&mut self, key: K, value: V, member: bool) -> bool {
        if member {
            return self.0.entry(key).or_default().insert(value);
        }
        let removed = self.0.get_mut(&key).is_some_and(|values| values.remove(&value));
        if removed && self.0.get(&key).is_some_and(BTreeSet::is_empty) {
            self.0.remove(&key);
        }
        removed
    }
}
