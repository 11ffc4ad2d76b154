//! Whose reclaimable work a waiting workload may evict.

use crate::limits::ledger::{Charge, Ledger, QuotaId};
use crate::limits::stakes::{Branch, Stakes};
use crate::{Amount, Resource, Usage};
use std::collections::HashMap;

/// How the usage of each quota will differ once every claim has its room, and its victims have gone.
#[derive(Debug, Default)]
pub(super) struct Shift(HashMap<QuotaId, Vec<(Resource, Amount)>>);

impl Shift {
    pub fn get(&self, quota: QuotaId, resource: &Resource) -> Amount {
        self.0.get(&quota).into_iter().flatten().find(|(own, _)| own == resource).map_or(Amount::ZERO, |it| it.1)
    }

    /// Adds a charge, or with a negative sign takes it away.
    pub fn add(&mut self, namespace: &str, charge: &Charge, sign: i64, ledger: &Ledger) {
        for (id, _) in ledger.quotas_in(namespace).filter(|(_, usage)| usage.quota.applies_to(&charge.scopes)) {
            let shifts = self.0.entry(id).or_default();
            for (resource, amount) in charge.usage.iter() {
                match shifts.iter_mut().find(|(own, _)| own == resource) {
                    Some((_, shift)) => *shift += amount.times(sign),
                    None => shifts.push((resource.clone(), amount.times(sign))),
                }
            }
        }
    }

    /// What a node will use of a resource, and what it is guaranteed.
    fn standing(&self, (id, branch): (QuotaId, &Branch), resource: &Resource) -> (Amount, Amount) {
        let share = branch.share(resource);
        share.map_or_else(Default::default, |it| (it.sum.committed + self.get(id, resource), it.guaranteed))
    }
}

pub(super) fn is_audited(node: QuotaId, ledger: &Ledger) -> bool {
    ledger.usage(node).is_some_and(|usage| usage.quota.audit)
}

/// A waiting workload's standing in one tree that has guarantees.
pub(super) struct Right {
    /// Its own node, and then the ancestors.
    path: Vec<QuotaId>,
    /// For each resource that it is guaranteed, the first place in `path` whose guarantee covers it.
    covered: Vec<(Resource, usize)>,
    is_ordinary: bool,
    /// Its node stays within its guarantee with all that it runs, so others' work goes before its own.
    pub is_modest: bool,
}

impl Right {
    /// `None` if it may evict nothing there.
    pub fn of(node: QuotaId, usage: &Usage, is_ordinary: bool, ledger: &Ledger, shift: &Shift) -> Option<Self> {
        let stakes = ledger.stakes();
        let promised = stakes.lender(node).filter(|_| !is_audited(node, ledger))?.promised();
        let taken: Vec<_> = promised.filter(|it| it.is_lendable() && !usage.get(it).is_zero()).collect();
        let fits = |level, resource: &Resource| {
            let (used, guaranteed) = shift.standing(level, resource);
            used + usage.get(resource) <= guaranteed
        };
        // Ordinary work has its node's guarantee before that node's own reclaimable work.
        let is_idle = |(id, branch): (QuotaId, &Branch), resource: &Resource| {
            id == node && branch.share(resource).is_some_and(|share| usage.get(resource) <= share.idle())
        };
        let covers = |level, resource: &Resource| match is_ordinary {
            true => fits(level, resource) || is_idle(level, resource),
            // Or it could be evicted for another resource by the very work that it has evicted.
            false => taken.iter().all(|any| fits(level, any)),
        };
        let first =
            |resource: &&Resource| Some(((*resource).clone(), stakes.path(node).position(|it| covers(it, resource))?));
        let covered: Vec<_> = taken.iter().filter_map(first).collect();
        let is_modest = stakes.path(node).take(1).all(|own| taken.iter().all(|resource| fits(own, resource)));
        (is_ordinary || !covered.is_empty()).then(|| Self {
            path: stakes.path(node).map(|(id, _)| id).collect(),
            covered,
            is_ordinary,
            is_modest,
        })
    }

    pub fn is_under(&self, quota: QuotaId) -> bool {
        self.path.contains(&quota)
    }

    /// Whether this quota is of its tree, in which some node is guaranteed this resource.
    pub fn is_promised(&self, quota: QuotaId, resource: &Resource, stakes: &Stakes) -> bool {
        self.is_under(quota) && stakes.lender(quota).is_some_and(|root| root.promised().any(|it| it == resource))
    }

    /// The resources for which it is within a guarantee.
    pub fn guaranteed(&self) -> impl Iterator<Item = &Resource> {
        self.covered.iter().map(|(resource, _)| resource)
    }

    /// Its own node, if it may evict the reclaimable work there.
    pub fn own_node(&self) -> Option<QuotaId> {
        self.path.first().copied().filter(|_| self.is_ordinary)
    }

    /// The node whose guarantee gives it a right to this resource under this quota.
    pub fn guarantor(&self, quota: QuotaId, resource: &Resource) -> Option<QuotaId> {
        let (_, level) = self.covered.iter().find(|(own, _)| own == resource).filter(|_| self.is_under(quota))?;
        self.path.get(*level).copied()
    }

    /// Whether it may evict work of another node for this resource: of one that is above its guarantee, at every level
    /// below the common ancestor.
    pub fn reaches(&self, other: QuotaId, resource: &Resource, stakes: &Stakes, shift: &Shift) -> bool {
        let Some((_, level)) = self.covered.iter().find(|(own, _)| own == resource) else { return false };
        for (id, branch) in stakes.path(other) {
            if let Some(common) = self.path.iter().position(|own| *own == id) {
                return common > *level || (*level == 0 && id != other);
            }
            let (used, guaranteed) = shift.standing((id, branch), resource);
            if used <= guaranteed {
                return false;
            }
        }
        false
    }
}
