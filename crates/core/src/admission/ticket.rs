//! Links the two webhook calls of one request.
//!
//! The mutating call is known to come from the API server, and leaves a ticket. The validating
//! call sees the final object but could come from anyone, so it gets nothing without one.

use crate::Name;
use crate::Time;
use crate::ids::{ReservationId, TicketKey};
use smallvec::SmallVec;
use std::collections::HashMap;

/// The most requests of one namespace that may be between their two calls.
const MAX_OF_NAMESPACE: usize = 2000;
/// Once there are this many in all, each namespace has only a few places.
const MAX_SHARED: usize = 20_000;
const FEW: usize = 32;

#[derive(Clone, Debug)]
pub struct Ticket {
    pub namespace: Name,
    /// Room held for the request, so that the second call need not refuse it.
    pub hold: Option<ReservationId>,
    /// A digest of the object as the first call saw it.
    pub content: u64,
    /// A later call looked like a reinvocation of this one.
    pub superseded: bool,
    pub until: Time,
}

#[derive(Clone, Debug, Default)]
pub struct Tickets {
    by_key: HashMap<TicketKey, SmallVec<[Ticket; 1]>>,
    count: usize,
    by_namespace: HashMap<Name, usize>,
}

impl Tickets {
    pub fn is_full(&self, namespace: &str) -> bool {
        let most = if self.count < MAX_SHARED { MAX_OF_NAMESPACE } else { FEW };
        self.by_namespace.get(namespace).is_some_and(|own| *own >= most)
    }

    /// Whether a request that holds no room is between its calls, and its ticket lasts beyond this time.
    pub fn any_unheld_beyond(&self, time: Time) -> bool {
        self.by_key.values().flatten().any(|ticket| ticket.hold.is_none() && ticket.until > time)
    }

    pub fn issue(&mut self, key: TicketKey, ticket: Ticket) {
        self.count += 1;
        *self.by_namespace.entry(ticket.namespace.clone()).or_default() += 1;
        self.by_key.entry(key).or_default().push(ticket);
    }

    /// Marks an earlier ticket that this call may be the reinvocation of, and returns its hold.
    /// The API server calls again only if the object has changed.
    pub fn supersede(&mut self, key: TicketKey, content: u64) -> Option<ReservationId> {
        let earlier =
            self.by_key.get_mut(&key)?.iter_mut().find(|ticket| !ticket.superseded && ticket.content != content)?;
        earlier.superseded = true;
        earlier.hold
    }

    /// Drops one ticket that is `unwanted`, if there is one.
    pub fn discard(&mut self, key: TicketKey, unwanted: impl Fn(&Ticket) -> bool) -> Option<Ticket> {
        self.by_key.get(&key)?.iter().find(|ticket| unwanted(ticket))?;
        self.redeem(key, |ticket| !unwanted(ticket))
    }

    /// Takes the ticket of lowest `rank`, and among those the oldest.
    pub fn redeem<R: Ord>(&mut self, key: TicketKey, rank: impl Fn(&Ticket) -> R) -> Option<Ticket> {
        let tickets = self.by_key.get_mut(&key)?;
        let (best, _) = tickets.iter().enumerate().min_by_key(|(_, ticket)| rank(ticket))?;
        let ticket = tickets.remove(best);
        if tickets.is_empty() {
            self.by_key.remove(&key);
        }
        self.count -= 1;
        self.by_namespace.get_mut(&ticket.namespace).into_iter().for_each(|own| *own -= 1);
        Some(ticket)
    }

    pub fn expire(&mut self, now: Time) {
        self.by_key.retain(|_, tickets| {
            tickets.retain(|ticket| ticket.until > now);
            !tickets.is_empty()
        });
        self.by_namespace.clear();
        for ticket in self.by_key.values().flatten() {
            *self.by_namespace.entry(ticket.namespace.clone()).or_default() += 1;
        }
        self.count = self.by_namespace.values().sum();
    }
}
