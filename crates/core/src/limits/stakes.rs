//! What each node of a tree is guaranteed, and how much of that lies idle.
//!
//! A node's stake is the larger of its guarantee and the sum of its children's stakes and its own namespaces' ordinary
//! usage. Ordinary work may take no stake past a `hard`. So a guarantee is always free, or used by work that can be evicted.

use super::ledger::{Charge, Payer, QuotaId, Sum, cost_in};
use super::quota::{Limit, Quota};
use crate::{Amount, Name, Resource, Usage};
use smallvec::SmallVec;
use std::collections::{BTreeMap, HashMap};

/// One resource at one node.
#[derive(Clone, Debug)]
pub struct Share {
    pub resource: Resource,
    pub guaranteed: Amount,
    pub hard: Option<Amount>,
    /// The lowest `hard` of this node and those above it.
    pub pool: Option<Amount>,
    /// Of the node and all below it.
    pub sum: Sum,
    /// Of its own namespaces alone.
    pub own: Sum,
    /// What its stake would be with no guarantee of its own: by ordinary work, and by all that exists.
    inner: [Amount; 2],
}

impl Share {
    fn new(resource: Resource, pool: Option<Amount>) -> Self {
        let (sum, own, inner, guaranteed) = Default::default();
        Self { resource, guaranteed, hard: None, pool, sum, own, inner }
    }

    /// The same with figures that the ledger does not hold.
    pub fn using(&self, sum: Sum) -> Self {
        Self { sum, ..self.clone() }
    }

    pub fn stake(&self) -> Amount {
        self.guaranteed.max(self.inner[0])
    }

    /// The part of its guarantee that neither ordinary work nor a child's guarantee has taken.
    pub fn idle(&self) -> Amount {
        self.guaranteed.excess_over(self.inner[0])
    }

    /// What is guaranteed to it, or below it, and not used there.
    fn unused(&self) -> Amount {
        self.guaranteed.max(self.inner[1]) - self.sum.used
    }

    /// Returns what that adds to its parent.
    fn grow(&mut self, by: [Amount; 2]) -> [Amount; 2] {
        let before = self.inner.map(|inner| inner.max(self.guaranteed));
        self.inner = [0, 1].map(|at| self.inner[at] + by[at]);
        [0, 1].map(|at| self.inner[at].max(self.guaranteed) - before[at])
    }
}

/// A node as the ledger has it.
#[derive(Clone, Debug)]
pub struct Branch {
    pub name: Name,
    pub parent: Option<QuotaId>,
    pub root: QuotaId,
    pub children: Vec<QuotaId>,
    pub weight: u32,
    /// Its parent's resources in the same order, and then those that it names first.
    pub shares: Vec<Share>,
    /// In a root: how many nodes of the tree guarantee each resource.
    promised: BTreeMap<Resource, usize>,
}

impl Branch {
    pub fn share(&self, resource: &Resource) -> Option<&Share> {
        self.shares.iter().find(|share| share.resource == *resource)
    }

    /// The resources that some node of this root's tree is guaranteed.
    pub fn promised(&self) -> impl Iterator<Item = &Resource> {
        self.promised.iter().filter(|(_, nodes)| **nodes > 0).map(|(resource, _)| resource)
    }
}

/// What stands in the way of ordinary work under one limit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Staked {
    pub taken: Amount,
    /// The part of that which is other nodes' guarantees, and not ordinary work.
    pub promised: Amount,
}

impl Staked {
    pub fn less(self, amount: Amount) -> Self {
        Self { taken: self.taken - amount, ..self }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Stakes {
    branches: HashMap<QuotaId, Branch>,
    pub(super) stirred: bool,
}

impl Stakes {
    pub fn get(&self, node: QuotaId) -> Option<&Branch> {
        self.branches.get(&node)
    }

    pub fn is_empty(&self) -> bool {
        self.branches.is_empty()
    }

    /// A node, and then its ancestors up to the root.
    pub fn path(&self, node: QuotaId) -> impl Iterator<Item = (QuotaId, &Branch)> + Clone {
        let found = |id: QuotaId| Some((id, self.get(id)?));
        std::iter::successors(found(node), move |(_, branch)| found(branch.parent?))
    }

    /// The root of a node's tree, if anything in that tree is guaranteed.
    pub fn lender(&self, node: QuotaId) -> Option<&Branch> {
        self.get(self.get(node)?.root).filter(|root| root.promised().next().is_some())
    }

    /// What a node uses beyond its guarantee. A root has nobody to borrow from.
    pub fn borrowed(&self, node: QuotaId, share: &Share) -> Amount {
        let is_lent = |root: &Branch| root.promised().any(|resource| *resource == share.resource);
        let may_borrow = self.get(node).is_some_and(|it| it.parent.is_some()) && self.lender(node).is_some_and(is_lent);
        if may_borrow { share.sum.used.excess_over(share.guaranteed) } else { Amount::ZERO }
    }

    /// The part of a node's guarantee that others use. Idle guarantees under one `hard` lend in proportion.
    pub fn lent(&self, node: QuotaId, share: &Share) -> Amount {
        let unused = share.guaranteed.excess_over(share.sum.used);
        let lent_under = |(_, above): (_, &Branch)| {
            let above = above.share(&share.resource)?;
            let lacking = (above.sum.used + above.unused()).excess_over(above.hard?);
            Some(unused.scaled(lacking, above.unused()).min(unused))
        };
        self.path(node).skip(1).filter_map(lent_under).max().unwrap_or_default()
    }

    /// For ordinary work of a namespace with these `nodes`. `None` where guarantees could not keep `more` of it out.
    pub(crate) fn staked(&self, nodes: &[QuotaId], quota: QuotaId, limit: &Limit, more: Amount) -> Option<Staked> {
        let branch = nodes.first().and_then(|_| self.get(quota))?;
        let (at, share) = branch.shares.iter().enumerate().find(|(_, share)| share.resource == limit.resource)?;
        if share.stake() == share.sum.ordinary || share.stake() + more <= limit.hard {
            return None;
        }
        let own = nodes.iter().find(|node| self.get(**node).is_some_and(|own| own.root == branch.root))?;
        let below = self.path(*own).take_while(|(id, _)| *id != quota).filter_map(|(_, below)| below.shares.get(at));
        let idle: Amount = below.chain([share]).map(Share::idle).sum();
        // Work within its guarantee raises no stake, so it passes even where one is too high already.
        let taken = share.stake().min(limit.hard).excess_over(idle);
        Some(Staked { taken, promised: share.stake() - idle - share.sum.ordinary })
    }

    pub(super) fn add(&mut self, id: QuotaId, parent: Option<QuotaId>, quota: &Quota, weight: u32, guaranteed: &Usage) {
        let above = parent.and_then(|parent| self.branches.get_mut(&parent));
        let inherited = above.iter().flat_map(|above| &above.shares);
        let mut shares: Vec<_> = inherited.map(|share| Share::new(share.resource.clone(), share.pool)).collect();
        let root = above.map_or(id, |above| {
            above.children.push(id);
            above.root
        });
        for resource in quota.limits.iter().map(|limit| &limit.resource).chain(guaranteed.iter().map(|it| it.0)) {
            if shares.iter().all(|share| share.resource != *resource) {
                shares.push(Share::new(resource.clone(), None));
            }
        }
        for share in &mut shares {
            share.guaranteed = guaranteed.get(&share.resource);
            share.hard = quota.hard(&share.resource);
            share.pool = share.pool.into_iter().chain(share.hard).min();
        }
        let (name, children, promised) = (quota.key.name.clone(), Vec::new(), BTreeMap::new());
        self.branches.insert(id, Branch { name, parent, root, children, weight, shares, promised });
        self.promise(id, 1);
    }

    pub(super) fn remove(&mut self, id: QuotaId) {
        self.promise(id, -1);
        let parent = self.branches.remove(&id).and_then(|branch| self.branches.get_mut(&branch.parent?));
        parent.into_iter().for_each(|parent| parent.children.retain(|child| *child != id));
    }

    /// Enters an empty node's guarantees above it, or takes them out.
    fn promise(&mut self, id: QuotaId, sign: i8) {
        let Some(Branch { parent, root, shares, .. }) = self.get(id) else { return };
        let (mut above, root, shares) = (*parent, *root, shares.clone());
        let mut changes: Vec<_> = shares.iter().map(|share| [share.guaranteed.times(sign.into()); 2]).collect();
        while let Some(branch) = above.and_then(|id| self.branches.get_mut(&id)) {
            branch.shares.iter_mut().zip(&mut changes).for_each(|(share, change)| *change = share.grow(*change));
            above = branch.parent;
        }
        let Some(root) = self.branches.get_mut(&root) else { return };
        for share in shares.into_iter().filter(|share| !share.guaranteed.is_zero()) {
            let nodes = root.promised.entry(share.resource).or_default();
            *nodes = nodes.saturating_add_signed(sign.into());
        }
        self.stirred = true;
    }

    /// Follows a change to one account in a node's own namespaces. Says whether what exists there has changed.
    pub(super) fn rebook(&mut self, node: QuotaId, before: &[(Payer, Charge)], after: &[(Payer, Charge)]) -> bool {
        let Some(own) = self.branches.get_mut(&node) else { return false };
        self.stirred = true;
        let [from, to] = [before, after].map(|charges| cost_in(charges, own.shares.iter().map(|it| &it.resource)));
        if from == to {
            return false;
        }
        let moves = || from.iter().zip(&to);
        own.shares.iter_mut().zip(moves()).for_each(|(share, (from, to))| share.own.shift(*from, *to));
        let mut changes: SmallVec<[_; 4]> =
            moves().map(|(from, to)| [to.ordinary - from.ordinary, to.used - from.used]).collect();
        let mut next = Some(node);
        while let Some(branch) = next.and_then(|id| self.branches.get_mut(&id)) {
            for ((share, change), (from, to)) in branch.shares.iter_mut().zip(&mut changes).zip(moves()) {
                share.sum.shift(*from, *to);
                *change = share.grow(*change);
            }
            next = branch.parent;
        }
        moves().any(|(from, to)| from.used != to.used)
    }
}
