//! How many volumes of each CSI driver the nodes can attach.

use crate::Name;
use crate::selector::{Labels, Selector, Test};
use std::collections::{BTreeMap, HashMap};

#[derive(Clone, Debug, Default)]
pub struct Nodes {
    labels: HashMap<Name, Labels>,
    /// From each CSINode, the drivers that state a count.
    limits: HashMap<Name, BTreeMap<Name, usize>>,
    /// For each driver, how many existing nodes have each limit.
    counts: HashMap<Name, BTreeMap<usize, usize>>,
}

impl Nodes {
    /// Says whether anything changed.
    pub fn set_node(&mut self, name: &Name, labels: Option<Labels>) -> bool {
        self.change(name, |nodes| replace(&mut nodes.labels, name, labels))
    }

    /// Says whether anything changed.
    pub fn set_limits(&mut self, name: &Name, limits: Option<BTreeMap<Name, usize>>) -> bool {
        self.change(name, |nodes| replace(&mut nodes.limits, name, limits))
    }

    fn change(&mut self, name: &Name, change: impl FnOnce(&mut Self) -> bool) -> bool {
        self.count(name, -1);
        let changed = change(self);
        self.count(name, 1);
        changed
    }

    fn count(&mut self, name: &Name, step: isize) {
        for (driver, limit) in self.limits.get(name).filter(|_| self.labels.contains_key(name)).into_iter().flatten() {
            let counts = self.counts.entry(driver.clone()).or_default();
            let count = counts.entry(*limit).or_default();
            *count = count.saturating_add_signed(step);
            counts.retain(|_, count| *count > 0);
        }
    }

    /// The most that any node attaches. `None` if some node has no limit, or there are no nodes.
    pub fn largest_limit(&self, driver: &str) -> Option<usize> {
        let counts = self.counts.get(driver).filter(|counts| counts.values().sum::<usize>() == self.labels.len())?;
        counts.keys().next_back().copied()
    }

    /// Whether some node matches, and one does for each value that the selector lists, as it may list node pools.
    pub fn has_each_sort(&self, selector: &Selector) -> bool {
        let matching = || self.labels.values().filter(|labels| selector.matches(labels));
        let has_each_value = |(key, test): &(Name, Test)| match test {
            Test::In(values) => values.iter().all(|value| matching().any(|labels| labels.get(key) == Some(value))),
            _ => true,
        };
        matching().next().is_some() && selector.0.iter().all(has_each_value)
    }
}

/// Sets or removes an entry, and says whether that was a change.
pub fn replace<V: PartialEq>(map: &mut HashMap<Name, V>, name: &Name, value: Option<V>) -> bool {
    let changed = map.get(name) != value.as_ref();
    match value {
        Some(value) => map.insert(name.clone(), value),
        None => map.remove(name),
    };
    changed
}
