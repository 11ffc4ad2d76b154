//! How kept room passes from one leader to the next.
//!
//! A follower keeps room as the leader does, so it knows of the pods that went while nobody led. The journal tells one
//! that has only just started, and is the only record of a group that is half released.

use super::Workloads;
use super::kept::Keep;
use crate::limits::Limits;
use crate::limits::ledger::Charge;
use crate::object::workload::Seat;
use crate::schedule::Scheduler;
use crate::schedule::journal::Kept;
use crate::{Name, Now, Time};
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

impl Workloads {
    /// What was listed at `written` is not taken on until the watches have shown which owners still want it.
    pub fn lead(&mut self, listed: Vec<Kept>, written: Time, now: Now) {
        let read = |Kept { namespace, workload, seat, of, scopes, usage, lasts_ms }| {
            let until = lasts_ms.map(|lasts| now + (written + Duration::from_millis(lasts)).since(now.steady));
            Keep { workload: (namespace, workload), seat, of, charge: Charge { scopes, usage }, until }
        };
        self.inherited = listed.into_iter().map(read).collect();
    }

    pub fn open(&mut self, scheduler: &Scheduler, limits: &mut Limits, now: Now) {
        let mut inherited = std::mem::take(&mut self.inherited);
        inherited.sort_by_key(Keep::pool);
        let listed: BTreeSet<_> = inherited.iter().map(|keep| (keep.of, keep.seat)).collect();
        self.kept.free_where(|own| listed.contains(&(own.of, own.seat)), limits.ledger_mut());
        // A group has one keep for each set of scopes among its members.
        for keeps in inherited.chunk_by(|one, next| one.seat == Seat::Start && one.pool() == next.pool()) {
            if let Some(start) = keeps.first().filter(|keep| keep.seat == Seat::Start) {
                if let Some(charges) = self.lacking(start, scheduler) {
                    self.keep_for_start(start, &charges, limits.ledger_mut());
                    continue;
                }
                // The members that are missing may have run and ended.
                self.groups.set_has_run(&start.workload, true);
            }
            keeps.iter().for_each(|keep| self.kept.add(keep.clone(), limits.ledger_mut()));
        }
        self.shorten(limits, now);
    }

    /// What a half-released group still needs, unless some of its members have no price yet. The journal's own amounts
    /// may include members that have started since.
    fn lacking(&self, start: &Keep, scheduler: &Scheduler) -> Option<Vec<Charge>> {
        let group = self.groups.get(&start.workload)?;
        let count = group.size.saturating_sub(group.live) as usize;
        let members: Vec<_> = group.counted().filter(|uid| scheduler.wish(*uid).is_some()).take(count).collect();
        (members.len() == count).then(|| scheduler.joint_wish(&members))
    }

    pub fn follow(&mut self, limits: &mut Limits) {
        self.inherited.clear();
        self.kept.free_where(|keep| keep.seat == Seat::Start, limits.ledger_mut());
    }

    /// Each namespace in turn, with its groups first.
    pub fn for_journal(&self, now: Time) -> Vec<Kept> {
        let mut all: Vec<Keep> = self.inherited.iter().cloned().chain(self.kept.with_loans()).collect();
        all.retain(|keep| keep.until.is_none_or(|until| until.steady > now));
        all.sort_by_key(|keep| keep.seat != Seat::Start);
        let mut counts: HashMap<Name, usize> = HashMap::new();
        all.sort_by_cached_key(|keep| {
            let count = counts.entry(keep.workload.0.clone()).or_default();
            *count += 1;
            *count
        });
        let write = |Keep { workload: (namespace, workload), seat, of, charge: Charge { scopes, usage }, until }| {
            let lasts_ms = until.map(|until: Now| until.steady.since(now).as_millis() as u64);
            Kept { namespace, workload, seat, of, scopes, usage, lasts_ms }
        };
        all.into_iter().map(write).collect()
    }
}
