//! Keeps the open reservations of each namespace within what the Lease says of them.
//!
//! A busy namespace's allowance is written with room to spare, and that room is reused as reservations
//! are confirmed. So a stream of pods costs a write of the Lease now and then, not one each.

use super::journal::Allowance;
use super::journal::{MAX_SIZE, size_of};
use super::queue::Queue;
use crate::Resource;
use crate::election::timing::{SPARE_LIFETIME, Timing};
use crate::ids::Revision;
use crate::limits::ledger::{Charge, Ledger};
use crate::object::scopes::Scopes;
use crate::{Amount, Name, Now, Time, Usage};
use std::collections::BTreeMap;
use std::time::Duration;

/// How many more pods like the largest recent one an allowance has room for.
const SPARE_PODS: i64 = 32;
/// A namespace that has admitted nothing for this long has no spare room.
const SPARE_IDLE: Duration = Duration::from_secs(30);

/// Estimated bytes of journal, beyond which no further allowance gets spare room.
const SIZE_WITHOUT_SPARE: usize = MAX_SIZE / 2;

#[derive(Clone, Debug, Default)]
struct Entry {
    open: Usage,
    /// When the last of `open` can no longer arrive.
    until: Time,
    /// No more than the Lease holds, whichever of the unanswered writes lands.
    stored: Usage,
    drafted: Usage,
    largest: Usage,
    last_used: Time,
}

#[derive(Clone, Debug, Default)]
pub struct Allowances {
    entries: BTreeMap<(Name, Scopes), Entry>,
    draft: (Revision, Now),
    /// When the last draft known to be on the Lease was made.
    stored_at: Option<Now>,
    /// The last draft lasts only as long as the reservations that were open then.
    closing: bool,
}

impl Allowances {
    pub fn next_revision(&self) -> Revision {
        Revision(self.draft.0.0 + 1)
    }

    /// Whether a journal that was drafted within this time is on the Lease.
    pub fn is_stored_within(&self, time: Duration, now: Now) -> bool {
        self.stored_at.is_some_and(|at| now.at_most_since(at) < time)
    }

    fn entries_in(&self, namespace: &Name) -> impl Iterator<Item = &Entry> {
        let from = self.entries.range((namespace.clone(), Scopes::default())..);
        from.take_while(move |((held, _), _)| held == namespace).map(|(_, entry)| entry)
    }

    pub fn has_open(&self, namespace: &Name) -> bool {
        self.entries_in(namespace).any(|entry| !entry.open.is_empty())
    }

    pub fn open_in(&self, namespace: &Name, resource: &Resource) -> Amount {
        self.entries_in(namespace).map(|entry| entry.open.get(resource)).sum()
    }

    /// Whether the last draft lists more for the namespace than is open now.
    pub fn has_spare(&self, namespace: &Name) -> bool {
        self.entries_in(namespace).any(|entry| !entry.drafted.within(&entry.open))
    }

    fn change_open(&mut self, namespace: &Name, scopes: &Scopes, change: impl FnOnce(&Usage) -> Usage) -> &mut Entry {
        let entry = self.entries.entry((namespace.clone(), scopes.clone())).or_default();

        entry.open = change(&entry.open);

        entry
    }

    /// Opens a reservation. Says whether the Lease allows for it already.
    #[must_use]
    pub fn open(&mut self, namespace: &Name, charge: &Charge, now: Now, until: Time) -> bool {
        if charge.usage.is_empty() {
            return true;
        }
        let current = self.is_stored_within(SPARE_LIFETIME, now) && !self.closing;
        let entry = self.change_open(namespace, &charge.scopes, |open| open.plus(&charge.usage));
        if !charge.usage.within(&entry.largest) {
            entry.largest = entry.largest.larger(&charge.usage);
        }
        (entry.last_used, entry.until) = (now.steady, until);
        current && entry.open.within(&entry.stored)
    }

    pub fn close(&mut self, namespace: &Name, charge: &Charge) {
        if !charge.usage.is_empty() {
            self.change_open(namespace, &charge.scopes, |open| open.excess_over(&charge.usage));
        }
    }

    /// The allowances to write next. A leader that is `closing` reserves nothing more, and keeps no spare room.
    pub(super) fn draft(
        &mut self,
        ledger: &Ledger,
        queue: &Queue,
        now: Now,
        timing: Timing,
        closing: bool,
    ) -> (Revision, Vec<Allowance>) {
        self.entries.retain(|_, entry| !entry.open.is_empty() || now.steady.since(entry.last_used) < SPARE_IDLE);
        (self.draft, self.closing) = ((self.next_revision(), now), closing);
        let (busy, mut size) = (self.entries.len(), 0);
        let mut allowances = Vec::new();
        for ((namespace, scopes), entry) in &mut self.entries {
            let largest = Charge { scopes: scopes.clone(), usage: entry.largest.clone() };
            size += size_of(std::slice::from_ref(namespace), scopes, &largest.usage);
            let wants_spare = !closing && size <= SIZE_WITHOUT_SPARE;
            let spare = if wants_spare { spare(namespace, &largest, ledger, queue, busy) } else { Usage::default() };
            entry.drafted = entry.open.plus(&spare);
            entry.stored = entry.stored.smaller(&entry.drafted);
            let lasts = if closing { entry.until.since(now.steady) } else { timing.journal() };
            if !entry.drafted.is_empty() {
                let (namespaces, usage) = (vec![namespace.clone()], entry.drafted.clone());
                allowances.push(Allowance {
                    namespaces,
                    scopes: scopes.clone(),
                    usage,
                    lasts_ms: lasts.as_millis() as u64,
                });
            }
        }
        (self.draft.0, allowances)
    }

    /// The latest draft is on the Lease.
    pub fn stored(&mut self, revision: Revision) {
        if revision == self.draft.0 {
            self.stored_at = Some(self.draft.1);
            self.entries.values_mut().for_each(|entry| entry.stored = entry.drafted.clone());
        }
    }
}

/// A successor holds spare room back, so all allowances of a quota together keep to half of its free
/// room, and to nothing where pods wait.
fn spare(namespace: &Name, largest: &Charge, ledger: &Ledger, queue: &Queue, busy: usize) -> Usage {
    largest.usage.map(|resource, amount| {
        let mut spare = amount.times(SPARE_PODS).min(Amount::MAX);
        for (id, usage) in ledger.quotas_for(namespace, largest) {
            let sharers = usage.namespaces.len().min(busy);
            let rooms = usage.quota.limits.iter().zip(usage.room()).filter(|(limit, _)| limit.resource == *resource);
            spare = rooms.fold(spare, |spare, (_, room)| spare.min(room.part(2 * sharers)));
            if queue.has_line(id) {
                return Amount::ZERO;
            }
        }
        if spare < amount { Amount::ZERO } else { spare }
    })
}
