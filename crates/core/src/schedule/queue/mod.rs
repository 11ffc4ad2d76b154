//! The workloads that wait for room, and which of them goes next.
//!
//! Workloads that draw on the same quotas stand in the same lane. When a quota gains room only its
//! lanes are asked for their first workload that fits, and the earliest of those goes. If that one is
//! under a tree, the tree says which of its lanes has the turn.

mod tree;

use super::demand::Rank;
use crate::limits::fit::{Need, are_reclaimable};
use crate::limits::ledger::{Charge, Ledger, QuotaId};
use crate::limits::order::Contender;
use crate::limits::quota::Order;
use crate::{Uid, Usage};
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use tree::FitTree;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct LaneKey {
    quotas: SmallVec<[QuotaId; 2]>,
    /// The limit that these workloads take the largest share of. Workloads heavy on CPU and workloads heavy on
    /// memory would hide each other's size in one tree.
    heaviest: usize,
    /// The nodes that their namespaces are charged to, and whether they may use idle guarantees there.
    nodes: SmallVec<[QuotaId; 1]>,
    borrows: bool,
}

impl LaneKey {
    /// Of several trees over one namespace, only one can order its work.
    fn root(&self, ledger: &Ledger) -> Option<QuotaId> {
        Some(ledger.stakes().get(*self.nodes.first()?)?.root)
    }
}

#[derive(Clone, Debug, Default)]
struct Line {
    strict: bool,
    workloads: BTreeSet<Rank>,
    lanes: BTreeSet<LaneKey>,
}

#[derive(Clone, Debug, Default)]
pub struct Queue {
    lanes: HashMap<LaneKey, FitTree<Rank>>,
    lines: HashMap<QuotaId, Line>,
    places: HashMap<Uid, (Rank, LaneKey)>,
    /// What each workload under a tree takes.
    sizes: HashMap<Uid, Usage>,
    /// Lanes in which something may have come to fit.
    woken: BTreeSet<LaneKey>,
    /// What each asked lane last offered. Room has only shrunk since, or the lane is in `woken`.
    offers: BTreeMap<Rank, LaneKey>,
}

impl Queue {
    pub fn all(&self) -> impl Iterator<Item = Uid> {
        self.places.keys().copied()
    }

    /// Those under a tree, in no order.
    pub fn in_trees(&self) -> impl Iterator<Item = Rank> {
        self.sizes.keys().filter_map(|uid| Some(self.places.get(uid)?.0))
    }

    pub fn has(&self, uid: Uid) -> bool {
        self.places.contains_key(&uid)
    }

    /// The workloads that wait on `quota`, in order.
    pub fn waiting_on(&self, quota: QuotaId) -> impl Iterator<Item = Rank> {
        self.lines.get(&quota).into_iter().flat_map(|line| &line.workloads).copied()
    }

    pub fn has_line(&self, quota: QuotaId) -> bool {
        self.lines.contains_key(&quota)
    }

    /// Lines a workload up, unless it exceeds a whole limit: such a one must block nobody.
    /// It has to be lined up anew whenever its namespace's quotas change.
    pub fn insert(&mut self, rank: Rank, namespace: &str, charges: &[Charge], ledger: &Ledger) {
        self.remove(rank.uid());
        let Some(Need { quotas, amounts, heaviest }) = ledger.need(namespace, charges) else { return };
        let nodes = SmallVec::from_slice(ledger.nodes_of(namespace));
        if !nodes.is_empty() {
            self.sizes.insert(rank.uid(), charges.iter().fold(Usage::default(), |sum, it| sum.plus(&it.usage)));
        }
        let key = LaneKey { quotas, heaviest, borrows: !nodes.is_empty() && are_reclaimable(charges), nodes };
        for id in &key.quotas {
            let line = self.lines.entry(*id).or_default();
            line.strict = ledger.usage(*id).is_some_and(|usage| usage.quota.order == Order::Strict);
            line.workloads.insert(rank);
            line.lanes.insert(key.clone());
        }
        self.lanes.entry(key.clone()).or_default().insert(rank, amounts);
        self.places.insert(rank.uid(), (rank, key.clone()));
        self.woken.insert(key);
    }

    pub fn remove(&mut self, uid: Uid) {
        let Some((rank, key)) = self.places.remove(&uid) else { return };
        self.sizes.remove(&uid);
        let emptied = self.lanes.get_mut(&key).is_some_and(|lane| {
            lane.remove(&rank);
            lane.is_empty()
        });
        for id in &key.quotas {
            let Some(line) = self.lines.get_mut(id) else { continue };
            line.workloads.remove(&rank);
            if emptied {
                line.lanes.remove(&key);
            }
            if line.workloads.is_empty() {
                self.lines.remove(id);
            } else if line.strict {
                self.wake(*id);
            }
        }
        let offered = self.offers.remove(&rank).is_some();
        if emptied {
            self.lanes.remove(&key);
            self.woken.remove(&key);
        } else if offered {
            self.woken.insert(key);
        }
    }

    /// Says that `quota` has gained room.
    pub fn wake(&mut self, quota: QuotaId) {
        let Some(line) = self.lines.get(&quota) else { return };
        if line.strict {
            let head = line.workloads.first().and_then(|rank| self.places.get(&rank.uid()));
            self.woken.extend(head.map(|(_, key)| key.clone()));
        } else {
            self.woken.extend(line.lanes.iter().cloned());
        }
    }

    /// The earliest workload that may start now. It stays in line until it is removed.
    pub fn next(&mut self, ledger: &Ledger) -> Option<Rank> {
        for key in std::mem::take(&mut self.woken) {
            self.offers.extend(self.offer(&key, ledger).map(|rank| (rank, key)));
        }
        loop {
            let (earliest, key) = self.offers.first_key_value()?;
            let root = key.root(ledger);
            let rank = root.and_then(|root| self.first_in_tree(root, ledger)).unwrap_or(*earliest);
            if self.renew_offer(rank, ledger) == Some(rank) {
                return Some(rank);
            }
            if root.is_some() {
                // Once one is out of date most are, and each choice looks at them all.
                let others = self.offers.iter().filter(|(_, key)| key.root(ledger) == root).map(|(rank, _)| *rank);
                Vec::from_iter(others).into_iter().for_each(|other| _ = self.renew_offer(other, ledger));
            }
        }
    }

    fn renew_offer(&mut self, rank: Rank, ledger: &Ledger) -> Option<Rank> {
        let key = self.offers.remove(&rank)?;
        self.offer(&key, ledger).inspect(|current| _ = self.offers.insert(*current, key))
    }

    fn first_in_tree(&self, root: QuotaId, ledger: &Ledger) -> Option<Rank> {
        let offers = self.offers.iter().filter(|(_, key)| key.root(ledger) == Some(root));
        let contenders = offers.filter_map(|(rank, key)| {
            Some(Contender {
                node: *key.nodes.first()?,
                usage: self.sizes.get(&rank.uid())?,
                rank: *rank,
                age: rank.age(),
            })
        });
        ledger.stakes().first_in_order(root, contenders)
    }

    fn offer(&self, key: &LaneKey, ledger: &Ledger) -> Option<Rank> {
        let lane = self.lanes.get(key)?;
        let room = ledger.room(&key.quotas, &key.nodes, key.borrows);
        if self.strict_lines(key).next().is_none() {
            return lane.first_fit(&room);
        }
        let (first, need) = lane.first()?;
        (room.holds(need) && self.blocked_in(first.uid()).is_none()).then_some(first)
    }

    fn strict_lines<'a>(&'a self, key: &'a LaneKey) -> impl Iterator<Item = (QuotaId, &'a Line)> {
        key.quotas.iter().filter_map(|id| Some((*id, self.lines.get(id).filter(|line| line.strict)?)))
    }

    /// A `Strict` quota in which another workload is ahead of this one.
    pub fn blocked_in(&self, uid: Uid) -> Option<QuotaId> {
        let (rank, key) = self.places.get(&uid)?;
        self.strict_lines(key).find(|(_, line)| line.workloads.first() != Some(rank)).map(|(id, _)| id)
    }
}
