//! The pods that wait for room, and which of them goes next.
//!
//! Pods that draw on the same quotas stand in the same lane. When a quota gains room only its
//! lanes are asked for their first pod that fits, and the earliest of those goes.

mod tree;

use crate::ledger::{Charge, Ledger, QuotaId};
use crate::pod::Pod;
use crate::quota::Order;
use crate::{Amount, Time, Uid};
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use tree::FitTree;

/// A place in line: by priority, then age. It is read off the pod, so it survives a restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(Reverse<i32>, Time, i64, Uid);

impl Rank {
    pub fn of(pod: &Pod) -> Self {
        Self(Reverse(pod.priority), pod.created, pod.arrival, pod.id.uid)
    }

    fn uid(self) -> Uid {
        self.3
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct LaneKey {
    quotas: SmallVec<[QuotaId; 2]>,
    /// The limit that these pods take the largest share of. Pods heavy on CPU and pods heavy on
    /// memory would hide each other's size in one tree.
    heaviest: usize,
}

#[derive(Debug, Default)]
struct Line {
    strict: bool,
    pods: BTreeSet<Rank>,
    lanes: BTreeSet<LaneKey>,
}

#[derive(Debug, Default)]
pub struct Queue {
    lanes: HashMap<LaneKey, FitTree<Rank>>,
    lines: HashMap<QuotaId, Line>,
    places: HashMap<Uid, (Rank, LaneKey)>,
    /// Lanes in which something may have come to fit.
    woken: BTreeSet<LaneKey>,
    /// What each asked lane last offered. Room has only shrunk since, or the lane is in `woken`.
    offers: BTreeMap<Rank, LaneKey>,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// The pods that wait on `quota`, in order.
    pub fn waiting_on(&self, quota: QuotaId) -> impl Iterator<Item = Uid> {
        self.lines.get(&quota).into_iter().flat_map(|line| &line.pods).map(|rank| rank.uid())
    }

    /// How many pods stand in `quota`'s line.
    pub fn line_length(&self, quota: QuotaId) -> usize {
        self.lines.get(&quota).map_or(0, |line| line.pods.len())
    }

    pub fn has_line(&self, quota: QuotaId) -> bool {
        self.lines.contains_key(&quota)
    }

    /// Lines a pod up, unless it exceeds a whole limit: such a pod must block nobody.
    /// It has to be lined up anew whenever its namespace's quotas change.
    pub fn insert(&mut self, pod: &Pod, charge: &Charge, ledger: &Ledger) {
        let rank = Rank::of(pod);
        self.remove(rank.uid());
        let mut tallies: SmallVec<[_; 2]> = ledger.quotas_for(&pod.id.namespace, charge).collect();
        tallies.sort_by_key(|(id, _)| *id);
        let limits = || tallies.iter().flat_map(|(_, tally)| &tally.quota.limits);
        let need: Box<[Amount]> = limits().map(|limit| charge.usage.get(&limit.resource)).collect();
        if need.iter().zip(limits()).any(|(need, limit)| *need > limit.hard) {
            return;
        }
        let shares =
            need.iter().zip(limits()).map(|(need, limit)| need.nanos() * 1_000_000 / limit.hard.nanos().max(1));
        let heaviest = shares.enumerate().max_by_key(|(_, share)| *share).map_or(0, |(index, _)| index);
        let key = LaneKey { quotas: tallies.iter().map(|(id, _)| *id).collect(), heaviest };

        for (id, tally) in &tallies {
            let line = self.lines.entry(*id).or_default();
            line.strict = tally.quota.order == Order::Strict;
            line.pods.insert(rank);
            line.lanes.insert(key.clone());
        }
        self.lanes.entry(key.clone()).or_default().insert(rank, need);
        self.places.insert(rank.uid(), (rank, key.clone()));
        self.woken.insert(key);
    }

    pub fn remove(&mut self, uid: Uid) {
        let Some((rank, key)) = self.places.remove(&uid) else { return };
        let emptied = self.lanes.get_mut(&key).is_some_and(|lane| {
            lane.remove(&rank);
            lane.is_empty()
        });
        for id in &key.quotas {
            let Some(line) = self.lines.get_mut(id) else { continue };
            line.pods.remove(&rank);
            if emptied {
                line.lanes.remove(&key);
            }
            if line.pods.is_empty() {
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
            let head = line.pods.first().and_then(|rank| self.places.get(&rank.uid()));
            self.woken.extend(head.map(|(_, key)| key.clone()));
        } else {
            self.woken.extend(line.lanes.iter().cloned());
        }
    }

    /// The earliest pod that may start now. It stays in line until it is removed.
    pub fn next(&mut self, ledger: &Ledger) -> Option<Uid> {
        for key in std::mem::take(&mut self.woken) {
            self.offers.extend(self.offer(&key, ledger).map(|rank| (rank, key)));
        }
        while let Some((rank, key)) = self.offers.pop_first() {
            let Some(current) = self.offer(&key, ledger) else { continue };
            self.offers.insert(current, key);
            if current == rank {
                return Some(rank.uid());
            }
        }
        None
    }

    fn offer(&self, key: &LaneKey, ledger: &Ledger) -> Option<Rank> {
        let lane = self.lanes.get(key)?;
        let tallies = key.quotas.iter().filter_map(|id| ledger.tally(*id));
        let room: SmallVec<[Amount; 12]> = tallies.flat_map(|tally| tally.room()).collect();
        if self.strict_lines(key).next().is_none() {
            return lane.first_fit(&room);
        }
        let (first, need) = lane.first()?;
        (tree::fits(need, &room) && self.blocked_in(first.uid()).is_none()).then_some(first)
    }

    fn strict_lines<'a>(&'a self, key: &'a LaneKey) -> impl Iterator<Item = (QuotaId, &'a Line)> {
        key.quotas.iter().filter_map(|id| Some((*id, self.lines.get(id).filter(|line| line.strict)?)))
    }

    /// A `Strict` quota in which another pod is ahead of this one.
    pub fn blocked_in(&self, uid: Uid) -> Option<QuotaId> {
        let (rank, key) = self.places.get(&uid)?;
        self.strict_lines(key).find(|(_, line)| line.pods.first() != Some(rank)).map(|(id, _)| id)
    }
}
