//! An ordered set that finds its first entry to fit a given room without visiting the others.

use crate::Amount;
use crate::limits::fit::Room;
use std::cmp::Ordering;

type Link<K> = Option<Box<Node<K>>>;

/// A treap in which each node knows the least that anything below it needs, dimension by dimension.
#[derive(Clone, Debug)]
pub struct FitTree<K> {
    root: Link<K>,
    draws: u64,
}

#[derive(Clone, Debug)]
struct Node<K> {
    key: K,
    weight: u64,
    need: Box<[Amount]>,
    least: Box<[Amount]>,
    left: Link<K>,
    right: Link<K>,
}

impl<K> Default for FitTree<K> {
    fn default() -> Self {
        Self { root: None, draws: 0 }
    }
}

impl<K: Ord + Copy> FitTree<K> {
    pub fn is_empty(&self) -> bool {
        self.root.is_none()
    }

    /// Every `need` in one tree must have the same length.
    pub fn insert(&mut self, key: K, need: Box<[Amount]>) {
        // Weights come from a counter, not from the key, so that no choice of keys can unbalance the tree.
        self.draws += 1;
        let weight = splitmix(self.draws);
        let node = Box::new(Node { key, weight, least: need.clone(), need, left: None, right: None });
        let (before, after) = split(self.root.take(), &key);
        self.root = join(join(before, Some(node)), after);
    }

    pub fn remove(&mut self, key: &K) {
        remove(&mut self.root, key);
    }

    pub fn first(&self) -> Option<(K, &[Amount])> {
        let first = std::iter::successors(self.root.as_deref(), |node| node.left.as_deref()).last()?;
        Some((first.key, &first.need))
    }

    pub fn first_fit(&self, room: &Room) -> Option<K> {
        first_fit(&self.root, room, &mut || ())
    }
}

fn splitmix(seed: u64) -> u64 {
    let mut bits = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

impl<K> Node<K> {
    fn refresh(&mut self) {
        self.least.copy_from_slice(&self.need);
        for child in [&self.left, &self.right].into_iter().flatten() {
            self.least.iter_mut().zip(&child.least).for_each(|(least, below)| *least = (*least).min(*below));
        }
    }
}

fn split<K: Ord>(link: Link<K>, key: &K) -> (Link<K>, Link<K>) {
    let Some(mut node) = link else { return (None, None) };
    if node.key < *key {
        let (before, after) = split(node.right.take(), key);
        node.right = before;
        node.refresh();
        (Some(node), after)
    } else {
        let (before, after) = split(node.left.take(), key);
        node.left = after;
        node.refresh();
        (before, Some(node))
    }
}

fn join<K>(before: Link<K>, after: Link<K>) -> Link<K> {
    let mut top = match (before, after) {
        (None, only) | (only, None) => return only,
        (Some(mut before), Some(after)) if before.weight > after.weight => {
            before.right = join(before.right.take(), Some(after));
            before
        }
        (before, Some(mut after)) => {
            after.left = join(before, after.left.take());
            after
        }
    };
    top.refresh();
    Some(top)
}

fn remove<K: Ord>(link: &mut Link<K>, key: &K) {
    let Some(node) = link else { return };
    match key.cmp(&node.key) {
        Ordering::Less => remove(&mut node.left, key),
        Ordering::Greater => remove(&mut node.right, key),
        Ordering::Equal => return *link = join(node.left.take(), node.right.take()),
    }
    node.refresh();
}

fn first_fit<K: Copy>(link: &Link<K>, room: &Room, visit: &mut impl FnMut()) -> Option<K> {
    let node = link.as_deref().filter(|node| room.holds(&node.least))?;
    visit();
    first_fit(&node.left, room, visit)
        .or_else(|| room.holds(&node.need).then_some(node.key))
        .or_else(|| first_fit(&node.right, room, visit))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeMap;

    #[test]
    fn finds_what_a_scan_would_find() {
        let mut rng = fastrand::Rng::with_seed(7);
        let (mut tree, mut plain) = (FitTree::default(), BTreeMap::<u32, Box<[Amount]>>::new());
        for _ in 0..5000 {
            let key = rng.u32(..200);
            let mut vector = || [(); 2].map(|()| Amount::units(rng.i64(..20).rem_euclid(20)));
            if plain.remove(&key).is_some() {
                tree.remove(&key);
            } else {
                tree.insert(key, plain.entry(key).or_insert(vector().into()).clone());
            }
            let room = Room::from_iter(vector());
            assert_eq!(tree.first_fit(&room), plain.iter().find(|(_, need)| room.holds(need)).map(|(key, _)| *key));
            assert_eq!(tree.first().map(|(key, _)| key), plain.keys().next().copied());
        }
    }

    #[test]
    fn skips_a_backlog_that_does_not_fit() {
        let mut tree = FitTree::default();
        (0..20_000).for_each(|key| tree.insert(key, [Amount::units(2 + key)].into()));
        tree.insert(20_000, [Amount::ONE].into());
        let mut visited = 0;
        assert_eq!(first_fit(&tree.root, &Room::from_iter([Amount::ONE]), &mut || visited += 1), Some(20_000));
        assert!(visited < 50, "visited {visited} nodes");
    }
}
