//! Whose turn it is: a pod that has room kept for it, or the first in the queue that fits.
//!
//! A pod whose kept room is enough goes before all others. One that needs more takes its ordinary turn for that.

use super::Workloads;
use super::groups::Standing;
use super::kept::{Keep, Pool};
use super::member::Member;
use crate::limits::Limits;
use crate::limits::ledger::{Charge, Ledger};
use crate::limits::quota::Order;
use crate::object::workload::Seat;
use crate::price::pods::Pods;
use crate::schedule::Scheduler;
use crate::schedule::demand::Rank;
use crate::{Name, Uid};
use std::collections::{BTreeMap, BTreeSet};

/// Siblings are mostly alike. This bounds the work for a tenant who makes them otherwise.
const MAX_SIZES_TRIED: usize = 4;

#[derive(Clone, Debug, Default)]
pub(super) struct Turns {
    /// The pools that may have a pod waiting.
    claimed: BTreeSet<Pool>,
    /// Those of them that this step has yet to look at.
    untried: BTreeSet<Pool>,
    /// Those whose pod fitted, with more than was kept for it.
    offers: BTreeMap<Rank, Pool>,
}

impl Turns {
    pub fn claim(&mut self, pool: Pool) {
        self.claimed.insert(pool.clone());
        self.untried.insert(pool);
    }

    pub fn begin_step(&mut self, is_there: impl Fn(&Pool) -> bool) {
        self.claimed.retain(is_there);
        self.untried.clone_from(&self.claimed);
        self.offers.clear();
    }
}

enum Heir {
    Covered(Uid),
    NeedsMore(Rank),
}

/// What a turn is decided by.
#[derive(Clone, Copy)]
struct Scene<'a> {
    scheduler: &'a Scheduler,
    ledger: &'a Ledger,
    pods: &'a Pods,
}

impl Workloads {
    /// The next pod to release. If it is a group's turn, room is kept for all its members, and they go one by one.
    pub fn next(&mut self, scheduler: &mut Scheduler, limits: &mut Limits, pods: &Pods) -> Option<Uid> {
        loop {
            while let Some(pool) = self.turns.untried.pop_first() {
                match self.heir(&pool, Scene { scheduler, ledger: limits.ledger(), pods }) {
                    Some(Heir::Covered(uid)) => {
                        self.turns.untried.insert(pool);
                        return Some(uid);
                    }
                    Some(Heir::NeedsMore(rank)) => drop(self.turns.offers.insert(rank, pool)),
                    None => {}
                }
            }
            let first = scheduler.next(limits);
            while let Some(offer) =
                self.turns.offers.first_entry().filter(|it| first.is_none_or(|first| *it.key() < first))
            {
                let pool = offer.remove();
                if let Some(heir) = self.heir(&pool, Scene { scheduler, ledger: limits.ledger(), pods }) {
                    self.turns.untried.insert(pool);
                    return Some(match heir {
                        Heir::Covered(uid) => uid,
                        Heir::NeedsMore(rank) => rank.uid(),
                    });
                }
            }
            if let Some(pod) = self.give_turn(first?.uid(), scheduler, limits, pods) {
                return Some(pod);
            }
        }
    }

    /// For an entry of the queue that fits. Returns it if it is one pod. A group's members come from [`Self::next`].
    pub fn give_turn(
        &mut self,
        entry: Uid,
        scheduler: &mut Scheduler,
        limits: &mut Limits,
        pods: &Pods,
    ) -> Option<Uid> {
        let Some((key, charges)) = self.entry_of(entry, pods).map(|(key, _, charges)| (key, charges.to_vec())) else {
            return Some(entry);
        };
        self.groups.set_has_run(&key, false);
        let start = Keep { workload: key, seat: Seat::Start, of: entry, charge: Charge::default(), until: None };
        self.keep_for_start(&start, &charges, limits.ledger_mut());
        self.review(scheduler, limits);
        None
    }

    pub(super) fn keep_for_start(&mut self, start: &Keep, charges: &[Charge], ledger: &mut Ledger) {
        for charge in charges {
            self.kept.add(Keep { charge: ledger.limited_part(&start.workload.0, charge), ..start.clone() }, ledger);
        }
    }

    /// The members and charges of the group that stands in line under this pod's uid.
    pub(super) fn entry_of(&self, uid: Uid, pods: &Pods) -> Option<(super::WorkloadKey, &[Uid], &[Charge])> {
        let pod = pods.get(uid)?;
        let key = (pod.id.namespace.clone(), pod.membership.as_ref()?.group.clone());
        let Standing::Whole { rank, members, charges } = &self.groups.get(&key)?.standing else { return None };
        (rank.uid() == uid).then_some((key, members, charges))
    }

    /// The pods that wait for the room in a pool, oldest first.
    pub(super) fn claimants(&self, (key, seat): &Pool) -> impl Iterator<Item = Uid> {
        let (group, crew) =
            if *seat == Seat::Start { (self.groups.get(key), None) } else { (None, self.owners.get(key)) };
        group
            .into_iter()
            .flat_map(|group| group.counted())
            .chain(crew.into_iter().flat_map(|crew| crew.waiting_for(*seat)))
    }

    fn heir(&self, pool: &Pool, scene: Scene<'_>) -> Option<Heir> {
        let (namespace, Scene { scheduler, ledger, pods }) = (&pool.0.0, scene);
        self.kept.in_pool(pool).next()?;
        let (mut tried, mut best) = (None, None);
        let wishes = self.claimants(pool).filter_map(|uid| scheduler.wish(uid));
        for (rank, charge) in wishes.filter(|(_, charge)| tried.replace(*charge) != Some(*charge)).take(MAX_SIZES_TRIED)
        {
            let pools = pods.get(rank.uid()).and_then(Member::of).into_iter().flat_map(|member| member.pools());
            let (wanted, (_, kept)) = (std::slice::from_ref(charge), self.kept.parts(pools, charge, ledger));
            if ledger.shortfall_of_all(namespace, wanted, &kept).is_some() {
                continue;
            }
            if ledger.quotas_for(namespace, charge).all(|(_, usage)| usage.quota.is_covered(wanted, &kept)) {
                return Some(Heir::Covered(rank.uid()));
            }
            if best.is_none() && !self.would_delay_first(rank, namespace, (wanted, &kept), scene) {
                best = Some(Heir::NeedsMore(rank));
            }
        }
        best
    }

    /// Under `Strict` it may pass the first in line only with room that the first has no use for.
    fn would_delay_first(
        &self,
        rank: Rank,
        namespace: &Name,
        (wanted, kept): (&[Charge], &[Charge]),
        scene: Scene<'_>,
    ) -> bool {
        let strict =
            scene.ledger.quotas_for_all(namespace, wanted).filter(|(_, usage)| usage.quota.order == Order::Strict);
        let mut firsts = strict.filter_map(|(id, usage)| Some((usage, scene.scheduler.line(id).next()?)));
        firsts.any(|(usage, first)| {
            let whole = self.entry_of(first.uid(), scene.pods).map(|(.., charges)| charges);
            let charges =
                whole.or_else(|| scene.scheduler.wish(first.uid()).map(|(_, charge)| std::slice::from_ref(charge)));
            first < rank && usage.would_delay(wanted, kept, charges.unwrap_or_default())
        })
    }
}
