//! What fits. Every comparison of a request with a limit is made here.

use super::ledger::Payer;
use super::ledger::{Account, Charge, Ledger, QuotaId, QuotaUsage, Sum, cost};
use super::quota::{Limit, Quota, QuotaKey};
use super::stakes::Staked;
use crate::{Amount, Name, Resource, Usage};
use smallvec::SmallVec;
use std::fmt;

/// One limit that a request does not fit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lack {
    /// As the quota spells it.
    pub name: Name,
    pub resource: Resource,
    pub requested: Amount,
    pub used: Amount,
    /// The part of `used` that is reserved for writes which have not arrived.
    pub reserved: Amount,
    /// The part that is kept for other workloads' pods.
    pub kept: Amount,
    /// The part that has been freed for work which takes room back.
    pub claimed: Amount,
    /// What other nodes are guaranteed and have no ordinary work for. Zero unless that keeps the request out.
    pub promised: Amount,
    pub hard: Amount,
}

impl Lack {
    /// Whether the request would fit this limit if so much were used.
    pub fn fits_beside(&self, used: Amount) -> bool {
        self.requested <= self.hard.excess_over(used)
    }
}

/// A quota that a request does not fit. Prints as native quota's refusal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortfall {
    pub quota: QuotaKey,
    pub lacks: Vec<Lack>,
}

impl Shortfall {
    /// From what is requested and what is taken under each limit in turn. `None` if the request fits.
    fn of(quota: &Quota, amounts: impl Iterator<Item = (Amount, Sum, Option<Staked>)>) -> Option<Self> {
        let lacks = quota.limits.iter().zip(amounts).filter_map(|(limit, (requested, sum, staked))| {
            let (Limit { name, resource, hard }, Sum { kept, claimed, .. }) = (limit, sum);
            let staked = staked.filter(|staked| requested > hard.excess_over(staked.taken));
            let (used, promised) =
                staked.map_or((sum.committed, Amount::ZERO), |it| (sum.committed.max(it.taken), it.promised));
            (requested > hard.excess_over(used)).then(|| {
                let (name, resource, hard, reserved) = (name.clone(), resource.clone(), *hard, sum.reserved());
                Lack { name, resource, requested, used, reserved, kept, claimed, promised, hard }
            })
        });
        let lacks: Vec<Lack> = lacks.collect();
        (!lacks.is_empty()).then(|| Self { quota: quota.key.clone(), lacks })
    }

    /// It would not fit even if the quota were empty.
    pub fn is_hopeless(&self) -> bool {
        self.lacks.iter().any(|lack| lack.requested > lack.hard)
    }

    /// It would fit if no reservation came true.
    pub fn is_for_reserved_room(&self) -> bool {
        self.lacks.iter().all(|lack| lack.fits_beside(lack.used - lack.reserved))
    }

    /// What to add to a message, since a quota's `status.used` leaves reserved and kept room out.
    pub(crate) fn note(&self) -> String {
        let reserved = self.is_for_reserved_room().then(|| {
            format!("; {} of that use is reserved for writes that have not arrived", self.list(|lack| lack.reserved))
        });
        let part = |amount: fn(&Lack) -> Amount, words: &str| {
            self.lacks.iter().any(|lack| !amount(lack).is_zero()).then(|| format!("; {} {words}", self.list(amount)))
        };
        let others = [
            part(|lack| lack.kept, "of that use is kept for pods that replace others"),
            part(|lack| lack.claimed, "of that use is set aside for work that takes room back"),
            part(|lack| lack.promised, "is guaranteed to other nodes, and only reclaimable work may borrow it"),
        ];
        reserved.into_iter().chain(others.into_iter().flatten()).collect()
    }

    /// One figure of each limit that is lacking, as `NAME=AMOUNT,NAME=AMOUNT`.
    pub(crate) fn list(&self, amount: impl Fn(&Lack) -> Amount) -> String {
        let entry = |lack: &Lack| format!("{}={}", lack.name, lack.resource.show(amount(lack)));
        self.lacks.iter().map(entry).collect::<Vec<_>>().join(",")
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (requested, used) = (self.list(|lack| lack.requested), self.list(|lack| lack.used));
        let (name, limited) = (&self.quota.name, self.list(|lack| lack.hard));
        write!(f, "exceeded quota: {name}, requested: {requested}, used: {used}, limited: {limited}")
    }
}

impl Quota {
    /// What `wanted` lacks here, given what is `used` under each limit in turn. For figures that the ledger does not hold.
    pub fn shortfall(&self, wanted: &Usage, used: impl IntoIterator<Item = Amount>) -> Option<Shortfall> {
        let taken = used.into_iter().map(|used| Sum { used, committed: used, ..Sum::default() });
        Shortfall::of(self, self.limits.iter().zip(taken).map(|(limit, sum)| (wanted.get(&limit.resource), sum, None)))
    }

    /// What some charges together take under each limit.
    fn taken_by(&self, charges: &[Charge]) -> impl Iterator<Item = Amount> {
        let counted = || charges.iter().filter(|charge| self.applies_to(&charge.scopes));
        self.limits.iter().map(move |limit| counted().map(|charge| charge.usage.get(&limit.resource)).sum())
    }

    /// What `wanted` needs under each limit besides the room that is `kept` for it.
    fn beyond(&self, wanted: &[Charge], kept: &[Charge]) -> impl Iterator<Item = Amount> {
        self.taken_by(wanted).zip(self.taken_by(kept)).map(|(wanted, kept)| wanted.excess_over(kept))
    }

    /// Whether it needs nothing besides.
    pub(crate) fn is_covered(&self, wanted: &[Charge], kept: &[Charge]) -> bool {
        self.beyond(wanted, kept).all(Amount::is_zero)
    }
}

/// What a waiting charge takes of each limit of the quotas that could hold it back.
#[derive(Debug)]
pub struct Need {
    pub quotas: SmallVec<[QuotaId; 2]>,
    pub amounts: Box<[Amount]>,
    /// The index of the limit that it takes the largest share of.
    pub heaviest: usize,
}

/// What is left under each limit of some quotas, in the order of a [`Need`]'s amounts.
#[derive(Debug)]
pub struct Room(SmallVec<[Amount; 12]>);

impl Room {
    pub fn holds(&self, amounts: &[Amount]) -> bool {
        amounts.iter().zip(&self.0).all(|(amount, room)| amount <= room)
    }
}

impl FromIterator<Amount> for Room {
    fn from_iter<I: IntoIterator<Item = Amount>>(amounts: I) -> Self {
        Self(amounts.into_iter().collect())
    }
}

impl QuotaUsage {
    /// The room left under each limit, which is zero where it is overdrawn.
    pub fn room(&self) -> impl Iterator<Item = Amount> {
        self.quota.limits.iter().zip(&self.total).map(|(limit, sum)| limit.hard.excess_over(sum.committed))
    }

    /// Whether what `wanted` needs besides its `kept` room is room that `first` could be waiting for.
    pub(crate) fn would_delay(&self, wanted: &[Charge], kept: &[Charge], first: &[Charge]) -> bool {
        let mut amounts = self.quota.beyond(wanted, kept).zip(self.quota.taken_by(first)).zip(self.room());
        amounts.any(|((more, first), room)| !more.is_zero() && more + first > room)
    }
}

/// Of several quotas, a refusal names one that the charge could never fit.
pub(super) fn by_importance(one: &Shortfall, other: &Shortfall) -> std::cmp::Ordering {
    (!one.is_hopeless(), &one.quota).cmp(&(!other.is_hopeless(), &other.quota))
}

/// A group that has any ordinary member is let in as ordinary work.
pub(crate) fn are_reclaimable(charges: &[Charge]) -> bool {
    charges.iter().all(|charge| charge.scopes.reclaimable)
}

impl Ledger {
    /// What adding `charge` to an account that `held` these would lack under one quota, which has these totals.
    pub(super) fn lacking_in(
        &self,
        (id, quota, total): (QuotaId, &Quota, &[Sum]),
        nodes: &[QuotaId],
        held: &[(Payer, Charge)],
        charge: &Charge,
        spent: fn(&Sum) -> Amount,
    ) -> Option<Shortfall> {
        let amounts = quota.limits.iter().zip(total).zip(cost(held, quota)).map(|((limit, sum), held)| {
            let (wanted, counted) = (charge.usage.get(&limit.resource), Sum { committed: spent(sum), ..*sum });
            // What the account has only borrowed is no part of a stake.
            let staking = wanted.excess_over(held.ordinary.min(spent(&held)));
            let staked =
                charge.is_ordinary_in(&limit.resource).then(|| self.stakes().staked(nodes, id, limit, staking));
            let staked = staked.flatten().map(|it| it.less(sum.committed - spent(sum)));
            match staked.filter(|it| staking > limit.hard.excess_over(it.taken)) {
                Some(staked) => (staking, counted, Some(staked)),
                None => (wanted.excess_over(spent(&held)), counted, None),
            }
        });
        Shortfall::of(quota, amounts)
    }

    fn lacking(
        &self,
        namespace: &str,
        account: Option<&Account>,
        charge: &Charge,
        spent: fn(&Sum) -> Amount,
    ) -> impl Iterator<Item = Shortfall> {
        let (held, nodes) =
            (account.map_or(&[][..], |account| self.charges(namespace, account)), self.nodes_of(namespace));
        self.quotas_for(namespace, charge).filter_map(move |(id, usage)| {
            self.lacking_in((id, &usage.quota, &usage.total), nodes, held, charge, spent)
        })
    }

    /// The quota that adding `charge` to `account` would take past a limit. Reservations count as spent.
    pub fn shortfall(&self, namespace: &str, account: Option<&Account>, charge: &Charge) -> Option<Shortfall> {
        self.lacking(namespace, account, charge, |sum| sum.committed).min_by(by_importance)
    }

    /// The same for charges that go together, and may take the room that is `kept` for them.
    pub fn shortfall_of_all(&self, namespace: &str, wanted: &[Charge], kept: &[Charge]) -> Option<Shortfall> {
        let all = self.shortfalls_of_all(namespace, (wanted, kept), |_, _| Amount::ZERO);
        all.map(|(_, short)| short).min_by(by_importance)
    }

    /// Every quota that they would not fit, once its usage of each resource has changed by `shift`.
    pub(crate) fn shortfalls_of_all(
        &self,
        namespace: &str,
        (wanted, kept): (&[Charge], &[Charge]),
        shift: impl Fn(QuotaId, &Resource) -> Amount,
    ) -> impl Iterator<Item = (QuotaId, Shortfall)> {
        let (nodes, borrows) = (self.nodes_of(namespace), are_reclaimable(wanted));
        self.quotas_for_all(namespace, wanted).filter_map(move |(id, QuotaUsage { quota, total, .. })| {
            let amounts = quota.limits.iter().zip(total).zip(quota.taken_by(wanted).zip(quota.taken_by(kept)));
            let amounts = amounts.map(|((limit, sum), (more, own))| {
                let resource = &limit.resource;
                let staked =
                    (!borrows || !resource.is_lendable()).then(|| self.stakes().staked(nodes, id, limit, more));
                let ordinary = || kept.iter().filter(|it| it.is_ordinary_in(resource)).map(|it| it.usage.get(resource));
                let committed = sum.committed + shift(id, resource) - own;
                (
                    more,
                    Sum { committed, kept: sum.kept - own, ..*sum },
                    staked.flatten().map(|it| it.less(ordinary().sum())),
                )
            });
            Some((id, Shortfall::of(quota, amounts)?))
        })
    }

    /// As much of a charge as is free in all of its quotas.
    pub(crate) fn free_part(&self, namespace: &str, charge: &Charge) -> Usage {
        charge.usage.map(|resource, amount| {
            let rooms =
                self.quotas_for(namespace, charge).flat_map(|(_, usage)| usage.quota.limits.iter().zip(usage.room()));
            rooms.filter(|(limit, _)| limit.resource == *resource).fold(amount, |least, (_, room)| least.min(room))
        })
    }

    /// A quota whose limits no longer allow all the room that is kept in it, and by how much.
    pub(crate) fn overkept(&self) -> Option<(&QuotaUsage, Usage)> {
        self.changed().filter(|usage| !usage.quota.audit).find_map(|usage| {
            let excess = |(limit, sum): (&Limit, &Sum)| {
                let excess = (sum.used - sum.idle + sum.kept).excess_over(limit.hard).min(sum.kept);
                (!excess.is_zero()).then(|| Usage::from([(limit.resource.clone(), excess)]))
            };
            Some((usage, usage.quota.limits.iter().zip(&usage.total).find_map(excess)?))
        })
    }

    /// Every quota that a further charge would not fit. The one that a refusal names comes first.
    pub fn shortfalls(&self, namespace: &str, charge: &Charge) -> Vec<Shortfall> {
        let mut all: Vec<Shortfall> = self.lacking(namespace, None, charge, |sum| sum.committed).collect();
        let named = all.iter().min_by(|one, other| by_importance(one, other)).map(|first| first.quota.clone());
        all.sort_by_cached_key(|short| (Some(&short.quota) != named.as_ref(), short.quota.clone()));
        all
    }

    /// Whether what exists in an account pays for all of this charge already, in each of its quotas.
    pub(crate) fn is_paid(&self, namespace: &str, account: &Account, charge: &Charge) -> bool {
        self.quotas_for(namespace, charge).all(|(_, QuotaUsage { quota, .. })| {
            quota.limits.iter().zip(cost(self.charges(namespace, account), quota)).all(|(limit, held)| {
                let stakes = quota.key.is_node() && charge.is_ordinary_in(&limit.resource);
                charge.usage.get(&limit.resource) <= if stakes { held.used.min(held.ordinary) } else { held.used }
            })
        })
    }

    /// Whether it would fit if no reservation came true.
    pub fn fits_what_exists(&self, namespace: &str, account: &Account, charge: &Charge) -> bool {
        self.lacking(namespace, Some(account), charge, |sum| sum.used + sum.kept).next().is_none()
    }

    /// The quotas in which `charge` would add to what a namespace has reserved, though that is already one of so many
    /// `parts` of the free room. `open` says what this leader has reserved there, so that a former one's does not count.
    pub fn shares_used_up(
        &self,
        (namespace, account, charge): (&str, Option<&Account>, &Charge),
        open: impl Fn(&Resource) -> Amount,
        parts: i64,
    ) -> impl Iterator<Item = &QuotaUsage> {
        let held = account.map_or(&[][..], |account| self.charges(namespace, account));
        self.quotas_for(namespace, charge).map(|(_, usage)| usage).filter(move |usage| {
            let own = usage.namespaces.get(namespace).into_iter().flatten().zip(cost(held, &usage.quota));
            usage.quota.limits.iter().zip(usage.room()).zip(own).any(|((Limit { resource, .. }, room), (own, held))| {
                let reaches = |reserved: Amount| !reserved.is_zero() && reserved.times(parts) >= room;
                reaches(own.reserved()) && charge.usage.get(resource) > held.committed && reaches(open(resource))
            })
        })
    }

    /// `None` if together they exceed a whole limit, and so could never fit.
    pub fn need(&self, namespace: &str, charges: &[Charge]) -> Option<Need> {
        let mut usages: SmallVec<[_; 2]> = self.quotas_for_all(namespace, charges).collect();
        usages.sort_by_key(|(id, _)| *id);
        let limits = || usages.iter().flat_map(|(_, usage)| &usage.quota.limits);
        let amounts: Box<[Amount]> = usages.iter().flat_map(|(_, usage)| usage.quota.taken_by(charges)).collect();
        if !limits().map(|limit| limit.hard).collect::<Room>().holds(&amounts) {
            return None;
        }
        let shares =
            amounts.iter().zip(limits()).map(|(amount, limit)| amount.nanos() * 1_000_000 / limit.hard.nanos().max(1));
        let heaviest = shares.enumerate().max_by_key(|(_, share)| *share).map_or(0, |(index, _)| index);
        Some(Need { quotas: usages.iter().map(|(id, _)| *id).collect(), amounts, heaviest })
    }

    /// For work of a namespace with these `nodes`.
    pub fn room(&self, quotas: &[QuotaId], nodes: &[QuotaId], borrows: bool) -> Room {
        let limits = quotas.iter().filter_map(|id| Some((*id, self.usage(*id)?))).flat_map(|(id, usage)| {
            usage.quota.limits.iter().zip(usage.room()).map(move |(limit, room)| (id, limit, room))
        });
        let left = |(id, limit, room): (QuotaId, &Limit, Amount)| {
            let staked =
                (!borrows || !limit.resource.is_lendable()).then(|| self.stakes().staked(nodes, id, limit, room));
            staked.flatten().map_or(room, |staked| room.min(limit.hard.excess_over(staked.taken)))
        };
        limits.map(left).collect()
    }
}
