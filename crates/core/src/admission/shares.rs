//! How much a namespace may have reserved before its writes have arrived.
//!
//! Nobody tells us when a write fails after we have let it in, so its room stays reserved for 35 s. These rules keep a
//! tenant whose writes keep failing from taking the room of the others that way.

use super::Admission;
use crate::Name;
use crate::ids::Family;
use crate::limits::ledger::{Account, Charge, Payer};
use crate::schedule::reservations::{Purpose, Reservation};

pub(super) const MAX_RESERVATIONS_OF_NAMESPACE: usize = 1000;
/// A namespace gets no more once it has one of this many parts of the free room: for pods that could wait, and for the rest.
const PARTS_WITH_GATE: i64 = 8;
const PARTS_WITHOUT: i64 = 4;

type Wish<'a> = (&'a Name, Option<&'a Account>, &'a Charge);

impl Admission<'_> {
    /// Whether an earlier try of this create seems to have failed, and would not share its room with this one.
    pub(super) fn is_retry(&self, (namespace, account, _): Wish<'_>, family: Family) -> bool {
        // One that takes no room has met a pod of its generated name, and the API server has tried another.
        let takes_room = |it: &&Reservation| {
            let mut charges = self.limits.ledger().charges(namespace, &it.account).iter();
            !charges.any(|(payer, paid)| {
                matches!(payer, Payer::Object(_))
                    && paid.scopes == it.charge.scopes
                    && it.charge.usage.within(&paid.usage)
            })
        };
        let mut lingering = self.scheduler.reservations().lingering_in(namespace).filter(takes_room);
        lingering.any(|it| it.family.includes(family) && (it.purpose == Purpose::Hold || Some(&it.account) != account))
    }

    /// For a pod that could wait. In a namespace's own quota it only keeps one workload from crowding out the others.
    pub(super) fn is_beyond_share(&self, (namespace, account, charge): Wish<'_>, family: Family) -> bool {
        let reservations = self.scheduler.reservations();
        let open = |resource: &_| reservations.open_in(namespace, resource);
        let mut quotas = self.limits.ledger().shares_used_up((namespace, account, charge), open, PARTS_WITH_GATE);
        quotas.any(|usage| usage.namespaces.len() > 1 || reservations.has_any_of(namespace, family))
    }

    /// For a write that cannot wait at the gate.
    pub(super) fn must_yield(&self, (namespace, account, charge): Wish<'_>, passes_line: bool) -> bool {
        let reservations = self.scheduler.reservations();
        let open = |resource: &_| reservations.open_in(namespace, resource);
        let mut quotas = self.limits.ledger().shares_used_up((namespace, account, charge), open, PARTS_WITHOUT);
        // Otherwise writes that keep failing could take each piece of room as the last one's is freed.
        let starves_line =
            passes_line && reservations.keep_failing_in(namespace, self.now.steady) && self.has_line(namespace, charge);
        starves_line || quotas.any(|usage| usage.namespaces.len() > 1)
    }
}
