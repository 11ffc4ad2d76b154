//! Whose turn it is within a tree. Between siblings, work within its guarantee goes first, and then that of the node with
//! the lowest dominant share for its weight. Priority counts only inside a node.

use super::ledger::QuotaId;
use super::stakes::{Branch, Share, Stakes};
use crate::{Amount, Usage};
use smallvec::SmallVec;
use std::cmp::Ordering;

/// A fraction that is compared exactly, though the products of its terms would overflow.
#[derive(Clone, Copy, Debug)]
struct Ratio(i128, i128);

impl Ratio {
    const ZERO: Self = Self(0, 1);

    fn compare(self, other: Self) -> Ordering {
        let (Self(a, b), Self(c, d)) = (self, other);
        if let Some((left, right)) = a.checked_mul(d).zip(c.checked_mul(b)) {
            return left.cmp(&right);
        }
        (a / b).cmp(&(c / d)).then_with(|| match (a % b, c % d) {
            (0, rest) => 0.cmp(&rest),
            (_, 0) => Ordering::Greater,
            (rest, other_rest) => Self(d, other_rest).compare(Self(b, rest)),
        })
    }
}

/// A workload that fits.
pub(crate) struct Contender<'a, R, A> {
    pub node: QuotaId,
    pub usage: &'a Usage,
    /// Its place inside its node.
    pub rank: R,
    /// What decides between nodes that stand alike.
    pub age: A,
}

/// With the nodes from below the root down to its own.
type Routed<'a, R, A> = (SmallVec<[QuotaId; 8]>, Contender<'a, R, A>);

impl Branch {
    /// Whether its guarantee names something that this takes, and covers all of that.
    pub(crate) fn covers(&self, usage: &Usage) -> bool {
        let taken = self.shares.iter().filter(|it| !it.guaranteed.is_zero()).map(|it| (it, usage.get(&it.resource)));
        let mut taken = taken.filter(|(_, amount)| !amount.is_zero()).peekable();
        taken.peek().is_some() && taken.all(|(share, amount)| share.sum.committed + amount <= share.guaranteed)
    }

    /// The largest part that these amounts take of what this node divides. Disks say nothing about whose pod is next.
    fn dominant_share(&self, amounts: impl Iterator<Item = Amount>, weight: u32) -> Ratio {
        let part = |(share, amount): (&Share, Amount)| {
            let pool =
                share.pool.filter(|pool| !pool.is_zero() && !amount.is_zero() && share.resource.is_lendable())?;
            Some(Ratio(amount.nanos(), pool.nanos() * i128::from(weight.max(1))))
        };
        self.shares.iter().zip(amounts).filter_map(part).max_by(|one, other| one.compare(*other)).unwrap_or(Ratio::ZERO)
    }
}

impl Stakes {
    /// The rank of the first of these, which are all in the tree of this root.
    pub(crate) fn first_in_order<'a, R: Ord + Copy, A: Ord>(
        &self,
        root: QuotaId,
        contenders: impl Iterator<Item = Contender<'a, R, A>>,
    ) -> Option<R> {
        let route = |contender: Contender<'a, R, A>| {
            let mut route: SmallVec<_> = self.path(contender.node).map(|(id, _)| id).collect();
            route.pop();
            route.reverse();
            (route, contender)
        };
        let mut all: Vec<Routed<'a, R, A>> = contenders.map(route).collect();
        all.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        self.first_below(self.get(root)?, 0, &all).map(|(first, _)| first.rank)
    }

    /// Also says whether the first is within a guarantee below this node.
    fn first_below<'c, 'a, R: Ord + Copy, A: Ord>(
        &self,
        node: &Branch,
        depth: usize,
        all: &'c [Routed<'a, R, A>],
    ) -> Option<(&'c Contender<'a, R, A>, bool)> {
        let first_of = |alike: &'c [Routed<'a, R, A>]| match alike.first()?.0.get(depth) {
            Some(child) => {
                let child = self.get(*child)?;
                let (first, is_covered) = self.first_below(child, depth + 1, alike)?;
                let share = node.dominant_share(child.shares.iter().map(|it| it.sum.committed), child.weight);
                Some((first, is_covered || child.covers(first.usage), share))
            }
            // Its own namespaces stand beside its children, as one more of weight 1.
            None => {
                let first = alike.iter().map(|(_, contender)| contender).min_by_key(|contender| contender.rank)?;
                Some((first, false, node.dominant_share(node.shares.iter().map(|it| it.own.committed), 1)))
            }
        };
        let firsts = all.chunk_by(|one, next| one.0.get(depth) == next.0.get(depth)).filter_map(first_of);
        let first = firsts.min_by(|one, other| {
            other.1.cmp(&one.1).then_with(|| one.2.compare(other.2)).then_with(|| one.0.age.cmp(&other.0.age))
        });
        first.map(|(first, is_covered, _)| (first, is_covered))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_that_differ_by_the_least_step_are_told_apart() {
        let (pool, nearly) = (Amount::MAX.nanos(), Amount::MAX.nanos() - 1);
        assert_eq!(Ratio(nearly, pool * 1000).compare(Ratio(pool, pool * 1000)), Ordering::Less);
        assert_eq!(Ratio(pool, pool * 999).compare(Ratio(pool, pool * 1000)), Ordering::Greater);
        assert_eq!(Ratio(pool / 2, pool * 500).compare(Ratio(pool, pool * 1000)), Ordering::Equal);
        assert_eq!(Ratio(1, pool * 1000).compare(Ratio::ZERO), Ordering::Greater);
    }
}
