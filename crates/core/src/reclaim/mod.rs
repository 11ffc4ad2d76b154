//! Takes borrowed room back for work that is entitled to it.
//!
//! A waiting workload for which enough victims are found has a claim. The claim gathers room as it is freed, and its
//! workload starts once it has all. No limit depends on any of this: a claim takes only room that is free, and its
//! workload is checked against the ledger when its turn comes.
//!
//! A new leader works the claims out anew. It comes to the same victims, since it first takes those that are leaving or
//! marked, and to the same claimants, since the journal names them.

mod evictions;
mod loans;
mod plan;
mod rights;
mod victims;

pub(crate) use loans::describe_loans;

use crate::action::Action;
use crate::limits::Limits;
use crate::limits::ledger::{Account, Charge, Ledger, Payer};
use crate::price::devices::Devices;
use crate::price::pods::Pods;
use crate::schedule::Scheduler;
use crate::schedule::demand::Rank;
use crate::workloads::Workloads;
use crate::{Name, Now, Time, Uid, Usage};
use evictions::Evictions;
use std::collections::{BTreeMap, VecDeque};

/// What reclaiming reads and changes, lent out for one call.
pub(crate) struct Scene<'a> {
    pub now: Now,
    pub limits: &'a mut Limits,
    pub scheduler: &'a mut Scheduler,
    pub workloads: &'a mut Workloads,
    pub pods: &'a Pods,
    pub devices: &'a Devices,
}

impl Scene<'_> {
    /// What an entry asks for and has kept, unless it has left the line or must wait behind another.
    fn wish(&self, entry: Uid) -> Option<[Vec<Charge>; 2]> {
        let wish = self
            .scheduler
            .may_go(entry)
            .then(|| self.workloads.wish_of(entry, self.scheduler, self.pods, self.limits.ledger()));
        wish.flatten()
    }
}

#[derive(Clone, Debug)]
struct Claim {
    namespace: Name,
    /// What its workload asked for when the victims were chosen.
    wish: Vec<Charge>,
    /// What it must gather, each with how much of that it has.
    parts: Vec<(Charge, Usage)>,
    /// Those that still hold room.
    victims: Vec<Uid>,
    /// While some victim is too young, the wall time at which none is. All are then chosen anew.
    due: Option<Time>,
    /// For its workload's event.
    words: String,
}

impl Claim {
    fn lacking(&self) -> impl Iterator<Item = Charge> {
        self.parts.iter().map(|(part, has)| Charge { scopes: part.scopes.clone(), usage: part.usage.excess_over(has) })
    }

    fn is_whole(&self) -> bool {
        self.parts.iter().all(|(part, has)| part.usage.within(has))
    }

    fn gather(&mut self, entry: Uid, ledger: &mut Ledger) {
        for (at, (part, has)) in self.parts.iter_mut().enumerate() {
            let with = |usage| Charge { scopes: part.scopes.clone(), usage };
            *has = has.plus(&ledger.free_part(&self.namespace, &with(part.usage.excess_over(has))));
            ledger.book(&self.namespace, &Account::Claimed(entry, at), Payer::Wish, Some(part.clone()));
            ledger.book(&self.namespace, &Account::Claimed(entry, at), Payer::Claimant, Some(with(has.clone())));
        }
    }
}

/// All of this lasts for one term as leader.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reclaims {
    /// By the uid under which the workload stands in line.
    claims: BTreeMap<Uid, Claim>,
    /// The claim that each victim makes way for.
    victims: BTreeMap<Uid, Uid>,
    evictions: Evictions,
    /// Those whose claims have all their room.
    whole: VecDeque<Uid>,
    /// Those whose claims are to be made anew, before any other and before any release.
    former: Vec<Uid>,
    /// Something has changed since the claims last gathered, and since the line was last searched.
    ungathered: bool,
    unsearched: bool,
    next_search: Time,
    /// Where the last search ran out of time.
    resume: Option<Rank>,
}

impl Reclaims {
    pub fn inheriting(claimants: Vec<Uid>) -> Self {
        Self { former: claimants, unsearched: true, ..Self::default() }
    }

    pub fn claimants(&self) -> Vec<Uid> {
        self.claims.keys().chain(&self.former).copied().collect()
    }

    pub fn is_victim(&self, pod: Uid) -> bool {
        self.victims.contains_key(&pod)
    }

    /// The namespaces in which a victim cannot be ended.
    pub fn failing(&self) -> impl Iterator<Item = &Name> {
        self.evictions.failing.values()
    }

    /// What the workload that stands in line under this uid is told.
    pub fn words(&self, entry: Uid) -> Option<&str> {
        self.claims.get(&entry).map(|claim| claim.words.as_str())
    }

    fn drop_claim(&mut self, entry: Uid, ledger: &mut Ledger) {
        let Some(claim) = self.claims.remove(&entry) else { return };
        for (at, payer) in (0..claim.parts.len()).flat_map(|at| [(at, Payer::Wish), (at, Payer::Claimant)]) {
            ledger.book(&claim.namespace, &Account::Claimed(entry, at), payer, None);
        }
        claim.victims.iter().for_each(|victim| _ = self.victims.remove(victim));
    }

    fn redo_where(&mut self, test: impl Fn(&Claim) -> bool, ledger: &mut Ledger) {
        for entry in Vec::from_iter(self.claims.iter().filter(|(_, claim)| test(claim)).map(|(entry, _)| *entry)) {
            self.drop_claim(entry, ledger);
            self.former.push(entry);
        }
    }

    /// For a change of limits, after which no choice may still be right, and for the end of a term.
    pub fn redo(&mut self, ledger: &mut Ledger) {
        self.redo_where(|_| true, ledger);
        self.unsearched = true;
    }

    /// Something has come to wait, or a victim has changed.
    pub fn stir(&mut self) {
        (self.ungathered, self.unsearched) = (true, true);
    }

    /// Gives the room that has been freed to the claims. Call it before anybody else can take that.
    pub fn gather(&mut self, scene: &mut Scene<'_>) {
        if scene.limits.ledger_mut().take_stirred() {
            self.stir();
        }
        if !std::mem::take(&mut self.ungathered) {
            return;
        }
        let is_void = |(entry, claim): &(&Uid, &Claim)| scene.wish(**entry).is_none_or(|[wish, _]| wish != claim.wish);
        for entry in Vec::from_iter(self.claims.iter().filter(is_void).map(|(entry, _)| *entry)) {
            self.drop_claim(entry, scene.limits.ledger_mut());
        }
        let holds_room = |pod: &Uid| scene.pods.record(*pod).is_some_and(|record| record.charged);
        self.victims.retain(|pod, _| holds_room(pod));
        // A claim whose victim has just gone has the first right to that room.
        let mut claims: Vec<_> = self.claims.iter_mut().filter(|(_, claim)| !claim.is_whole()).collect();
        claims.sort_by_cached_key(|(_, claim)| claim.victims.iter().all(holds_room));
        for (entry, claim) in claims {
            claim.victims.retain(holds_room);
            claim.gather(*entry, scene.limits.ledger_mut());
            self.whole.extend(claim.is_whole().then_some(*entry));
        }
        scene.limits.ledger_mut().take_stirred();
    }

    /// Only for a leader that may spend.
    pub fn step(&mut self, scene: &mut Scene<'_>, actions: &mut Vec<Action>) {
        if scene.limits.ledger().stakes().is_empty() && self.former.is_empty() && scene.pods.marked.is_empty() {
            return;
        }
        self.gather(scene);
        let (now, may_search) = (scene.now, self.unsearched && self.next_search <= scene.now.steady);
        // A claim with no victim of its own counts on those of others, which may have changed.
        let is_due = |claim: &Claim| {
            claim.due.is_some_and(|due| due <= now.wall)
                || (may_search && claim.victims.is_empty() && !claim.is_whole())
        };
        self.redo_where(is_due, scene.limits.ledger_mut());
        if may_search || !self.former.is_empty() {
            self.search(may_search, scene, actions);
        }
        let is_evicted =
            |pod| self.victims.get(&pod).and_then(|entry| self.claims.get(entry)).is_some_and(|it| it.due.is_none());
        self.evictions.run(is_evicted, scene, actions);
    }

    /// The next entry of the queue that has gathered all its room. It must be given its turn at once.
    pub fn next(&mut self, scene: &mut Scene<'_>) -> Option<Uid> {
        while let Some(entry) = self.whole.pop_front() {
            let Some(namespace) = self.claims.get(&entry).map(|claim| claim.namespace.clone()) else { continue };
            self.drop_claim(entry, scene.limits.ledger_mut());
            let fits = |[wish, kept]: [Vec<Charge>; 2]| {
                scene.limits.ledger().shortfall_of_all(&namespace, &wish, &kept).is_none()
            };
            if scene.wish(entry).is_some_and(fits) {
                return Some(entry);
            }
        }
        None
    }
}
