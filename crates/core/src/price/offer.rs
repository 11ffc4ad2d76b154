//! What the object of a request would be charged, and where.

use super::prices::Prices;
use super::waivers::Candidate;
use crate::limits::followed::{Followed, Sight};
use crate::limits::ledger::{Account, Charge, Payer};
use crate::object::claim::Claim;
use crate::object::counted::Counted;
use crate::object::pod::Pod;
use crate::object::vm::Growth;
use crate::reason::{DeviceWait, Verdict};
use crate::schedule::reservations::Host;
use crate::{Amount, Name, Resource, Usage};

pub(crate) struct Offer {
    pub account: Account,
    pub host: Option<Host>,
    pub charge: Charge,
    /// Where it would stand, if it is a worker or a helper claim.
    pub candidate: Option<Candidate>,
    /// What it makes others pay: a launcher its VM's count, a helper claim the disk that comes after it, and an
    /// allocation its further users.
    pub besides: Vec<(Name, Account, Charge)>,
}

impl Offer {
    fn plain(account: Account, charge: Charge) -> Self {
        Self { account, host: None, charge, candidate: None, besides: Vec::new() }
    }

    /// The account whose room it may share.
    pub fn booked_in(&self) -> &Account {
        self.host.as_ref().map_or(&self.account, |host| &host.account)
    }

    /// If the object is free, this replaces the price with the mark of a waiver.
    fn with_candidate(account: Account, mut charge: Charge, candidate: Option<Candidate>) -> Self {
        if candidate.as_ref().is_some_and(|candidate| candidate.charged.is_none()) {
            charge.usage = Usage::from([(Resource::WAIVER, Amount::ONE)]);
        }
        Self { candidate, ..Self::plain(account, charge) }
    }
}

/// Why the object of a request has no price yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NoOffer {
    /// It rests on an object that the watch has not shown.
    Unseen,
    Uncalculated,
}

impl Prices<'_> {
    pub fn offer_pod(&self, pod: &Pod) -> Result<Offer, NoOffer> {
        let (ledger, own) = (self.context.limits.ledger(), Account::Pod(pod.id.name.clone()));
        // A pod may share the room of a namesake, since only one of them can exist. But a launcher's room may outlast it.
        let is_launcher = |uid| self.pods.get(uid).is_some_and(|other| other.launcher().is_some());
        let mut payers = ledger.charges(&pod.id.namespace, &own).iter().map(|(payer, _)| *payer);
        if payers.any(|payer| matches!(payer, Payer::Object(uid) if uid != pod.id.uid && is_launcher(uid))) {
            return Err(NoOffer::Unseen);
        }
        if let Some(Pod { id, .. }) = self.source_of(pod) {
            let host = Host { uid: id.uid, account: Account::Pod(id.name.clone()) };
            let paid = ledger.paid(&id.namespace, &host.account, id.uid).ok_or(NoOffer::Unseen)?;
            return Ok(self.with_count(Offer { host: Some(host), ..Offer::plain(own, paid.clone()) }, pod));
        }
        let Verdict::Priced(usage) = self.own().quote(pod) else { return Err(NoOffer::Unseen) };
        let (charge, candidate) = (Charge { scopes: pod.scopes.clone(), usage }, self.worker(&self.reader(), pod));
        let mut offer = Offer::with_candidate(own, charge, candidate);
        let waiver = offer.charge.usage.only(|resource| *resource == Resource::WAIVER);
        let price = self.calculated().offered(pod, offer.charge.usage.excess_over(&waiver));
        offer.charge.usage = self.with_devices(pod, &price.ok_or(NoOffer::Uncalculated)?).plus(&waiver);
        if self.devices.wait(pod, self.context.limits) == Some(DeviceWait::Unseen) {
            return Err(NoOffer::Unseen);
        }
        Ok(self.with_count(offer, pod))
    }

    /// A pod at the gate takes nothing until it is released, but is an object.
    pub fn offer_waiting(&self, pod: &Pod) -> Offer {
        let charge = Charge { scopes: pod.scopes.clone(), ..Charge::default() };
        let offer = Offer::plain(Account::Pod(pod.id.name.clone()), charge);
        // Its slot is for the gate to give, so only a candidate that does not qualify is kept, to explain a refusal.
        match self.worker(&self.reader(), pod) {
            Some(candidate) if candidate.qualifies() => offer,
            candidate => self.with_count(Offer { candidate, ..offer }, pod),
        }
    }

    fn with_count(&self, offer: Offer, pod: &Pod) -> Offer {
        let limits = self.context.limits;
        if !limits.counts_pods(&pod.id.namespace) || self.only_serves(pod, offer.candidate.as_ref()) {
            return offer;
        }
        let (namespace, account) = (&pod.id.namespace, self.own().count_account(pod));
        if account == offer.account {
            return Offer { charge: offer.charge.counted(), ..offer };
        }
        // A migration's target will take the scopes that its VM is counted in.
        let counted = limits.ledger().charges(namespace, &account).first().map(|(_, counted)| counted.clone());
        let count = counted.unwrap_or_else(|| Charge { scopes: pod.scopes.clone(), ..Charge::default() }.counted());
        Offer { besides: vec![(namespace.clone(), account, count)], ..offer }
    }

    pub fn offer_claim(&self, claim: &Claim) -> Offer {
        let charge = Charge { scopes: claim.scopes.clone(), usage: claim.price() };
        let candidate = self.helper(&self.reader(), claim);
        let besides = candidate.as_ref().and_then(|candidate| candidate.advance(claim.id.uid, self.context.volumes));
        let besides = Vec::from_iter(besides);
        Offer { besides, ..Offer::with_candidate(Account::Claim(claim.id.name.clone()), charge, candidate) }
    }

    pub fn offer_counted(&self, object: &Counted) -> Result<Offer, NoOffer> {
        match self.context.limits.sight(&Followed::Counted(object.kind.clone())) {
            // This very object shows that its kind is served by now.
            Sight::Pending | Sight::Unserved => Err(NoOffer::Unseen),
            Sight::Current => Ok(Offer::plain(object.account(), object.charge())),
            Sight::Uncountable | Sight::Forbidden => Ok(Offer::plain(object.account(), Charge::default())),
        }
    }

    /// The account of the launcher that the VM runs in, or will, with all that it would then pay.
    pub fn offer_growth(&self, growth: &Growth) -> Offer {
        let priced = self.own().growth(growth).and_then(|(launcher, increase)| {
            let account = Account::Pod(launcher.id.name.clone());
            let paid = self.context.limits.ledger().paid(&growth.id.namespace, &account, launcher.id.uid)?;
            Some(Offer::plain(account, Charge { scopes: paid.scopes.clone(), usage: paid.usage.plus(&increase) }))
        });
        priced.unwrap_or_else(|| Offer::plain(Account::Vm(growth.id.uid), Charge::default()))
    }
}
