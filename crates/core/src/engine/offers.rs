//! What the object of a request would be charged, and where.

use super::waivers::Seat;
use super::{Engine, Object, RetryCause};
use crate::claim::Claim;
use crate::ledger::{Account, Charge};
use crate::pod::Pod;
use crate::price::Verdict;
use crate::{Amount, Name, Resource, Usage};

pub(super) struct Offer {
    pub account: Account,
    pub charge: Charge,
    /// Where it would stand, if it is a worker or a helper claim.
    pub seat: Option<Seat>,
    /// What it makes another account pay: a launcher its VM's count, and a helper claim the disk that comes after it.
    pub besides: Option<(Name, Account, Charge)>,
}

impl Offer {
    pub fn plain(account: Account, charge: Charge) -> Self {
        Self { account, charge, seat: None, besides: None }
    }

    /// A seat that is free replaces the price with the mark of a waiver.
    fn seated(account: Account, mut charge: Charge, seat: Option<Seat>) -> Self {
        if seat.as_ref().is_some_and(|seat| seat.charged.is_none()) {
            charge.usage = Usage::from([(Resource::WAIVER, Amount::ONE)]);
        }
        Self { seat, ..Self::plain(account, charge) }
    }
}

impl Engine {
    pub(super) fn offer(&self, object: &Object) -> Result<Offer, RetryCause> {
        match object {
            Object::Pod(pod) => self.offer_pod(pod),
            Object::Waiting(pod) => Ok(self.offer_waiting(pod)),
            Object::Claim(claim) => Ok(self.offer_claim(claim)),
            Object::Vmi(growth) => Ok(self.offer_growth(growth)),
        }
    }

    fn offer_pod(&self, pod: &Pod) -> Result<Offer, RetryCause> {
        let Verdict::Priced(usage) = self.quote(pod) else { return Err(RetryCause::Unseen) };
        let charge = Charge { traits: pod.traits.clone(), usage };
        let mut offer = Offer::seated(Account::Pod(pod.id.name.clone()), charge, self.worker_seat(&self.reader(), pod));
        let waiver = offer.charge.usage.only(|resource| *resource == Resource::WAIVER);
        offer.charge.usage = self.price_offered(pod, offer.charge.usage.excess_over(&waiver))?.plus(&waiver);
        Ok(self.with_count(offer, pod))
    }

    /// It takes nothing until it is released, but is an object.
    fn offer_waiting(&self, pod: &Pod) -> Offer {
        let charge = Charge { traits: pod.traits.clone(), ..Charge::default() };
        let offer = Offer::plain(Account::Pod(pod.id.name.clone()), charge);
        // Its seat is for the gate to give, so only one that does not qualify is kept, as the reason for a refusal.
        match self.worker_seat(&self.reader(), pod) {
            Some(seat) if seat.qualifies() => offer,
            seat => self.with_count(Offer { seat, ..offer }, pod),
        }
    }

    fn with_count(&self, offer: Offer, pod: &Pod) -> Offer {
        if !self.counts_pods(&pod.id.namespace) || self.only_serves(pod, offer.seat.as_ref()) {
            return offer;
        }
        let (namespace, account) = (&pod.id.namespace, self.count_account(pod));
        if account == offer.account {
            return Offer { charge: offer.charge.counted(), ..offer };
        }
        // A migration's target will take the scopes that its VM is counted in.
        let counted = self.ledger.charges(namespace, &account).first().map(|(_, counted)| counted.clone());
        let count = counted.unwrap_or_else(|| Charge { traits: pod.traits.clone(), ..Charge::default() }.counted());
        Offer { besides: Some((namespace.clone(), account, count)), ..offer }
    }

    fn offer_claim(&self, claim: &Claim) -> Offer {
        let charge = Charge { traits: claim.traits.clone(), usage: claim.price() };
        let offer =
            Offer::seated(Account::Claim(claim.id.name.clone()), charge, self.helper_seat(&self.reader(), claim));
        Offer { besides: offer.seat.as_ref().and_then(|seat| self.advance(claim.id.uid, seat)), ..offer }
    }
}
