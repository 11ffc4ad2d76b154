//! Decides on one webhook call: let the write in at once, send it to the gate, or refuse it.

pub mod request;
mod shares;
pub(crate) mod ticket;

use self::shares::MAX_RESERVATIONS_OF_NAMESPACE;
use crate::action::Pending;
use crate::ids::{ReservationId, Revision, TicketKey};
use crate::limits::Limits;
use crate::limits::fit::Shortfall;
use crate::limits::followed::Sight;
use crate::limits::ledger::{Account, Charge};
use crate::object::pod::{Gate, Pod};
use crate::price::Pricing;
use crate::price::offer::{NoOffer, Offer};
use crate::price::prices::{Context, Prices};
use crate::price::waivers::Candidate;
use crate::schedule::Scheduler;
use crate::schedule::reservations::{Host, Purpose, Wanted};
use crate::volumes::chain::Unearned;
use crate::volumes::checks::Fault;
use crate::volumes::index::Volumes;
use crate::volumes::settings::HostPath;
use crate::workloads::Workloads;
use crate::{Name, Now, Resource};
use request::{Answer, Call, Decision, Object, Request, RetryCause};
use ticket::{Ticket, Tickets};

/// What a decision reads and changes, lent out for one call.
pub(crate) struct Admission<'a> {
    pub now: Now,
    pub tickets: &'a mut Tickets,
    pub limits: &'a mut Limits,
    pub scheduler: &'a mut Scheduler,
    pub pricing: &'a mut Pricing,
    pub workloads: &'a mut Workloads,
    pub volumes: &'a Volumes,
}

fn admitted(request: &Request, (reservation, revision): (ReservationId, Option<Revision>)) -> Decision {
    let after = revision.map(|revision| Pending { revision, ticket: request.ticket, reservation });
    Decision { answer: Answer::Admit, after }
}

impl Admission<'_> {
    pub fn decide(&mut self, request: &Request) -> Decision {
        let decided = match (request.call, &request.object) {
            (Call::Screen { content, unique }, Object::Pod(pod)) => self.screen(request, pod, content, unique),
            (Call::Screen { .. } | Call::Announce | Call::Insist, _) => self.announce(request),
            (Call::Create { can_wait, generated_name }, Object::Pod(pod) | Object::Waiting(pod))
                if self.workloads.awaits(pod) =>
            {
                self.with_kept_room(request, pod, |this| this.create(request, can_wait, generated_name))
            }
            (Call::Create { can_wait, generated_name }, _) => self.create(request, can_wait, generated_name),
            (Call::Update, _) => self.update(request),
            (Call::Abandon { content }, _) => {
                self.abandon(request.ticket, |ticket| ticket.content == content);
                Ok(Answer::Gate.into())
            }
        };
        decided.unwrap_or_else(|cause| request.call.fallback(cause).into())
    }

    /// Undoes a decision whose journal could not be stored, and whose answer was therefore never given.
    pub fn retract(&mut self, Pending { ticket, reservation, .. }: Pending) {
        self.tickets.discard(ticket, |ticket| ticket.hold == Some(reservation));
        self.scheduler.reservations().made_with(reservation).into_iter().for_each(|id| self.withdraw(id));
    }

    fn prices(&self) -> Prices<'_> {
        self.pricing.read(Context { now: self.now, limits: self.limits, volumes: self.volumes })
    }

    fn offer(&self, object: &Object) -> Result<Offer, RetryCause> {
        let prices = self.prices();
        let offer = match object {
            Object::Pod(pod) => prices.offer_pod(pod),
            Object::Waiting(pod) => Ok(prices.offer_waiting(pod)),
            Object::Claim(claim) => Ok(prices.offer_claim(claim)),
            Object::Vmi(growth) => match prices.offer_growth(growth) {
                // Its first launcher may be on its way, at the size that it had before.
                Offer { account: Account::Vm(_), .. }
                    if prices.mode().prices_vms_whole()
                        && self.scheduler.reservations().awaits_pod_in(&growth.id.namespace) =>
                {
                    Err(NoOffer::Unseen)
                }
                offer => Ok(offer),
            },
            Object::Counted(object) => prices.offer_counted(object),
            Object::Allocation(claim) => prices.devices.offer(claim, prices.pods, self.limits),
        };
        offer.map_err(|why| match why {
            NoOffer::Unseen => RetryCause::Unseen,
            NoOffer::Uncalculated => RetryCause::Unpriced,
        })
    }

    /// A replacement that does not take the gate, or is counted at once, must not find its own room in the way.
    fn with_kept_room(
        &mut self,
        request: &Request,
        pod: &Pod,
        decide: impl FnOnce(&mut Self) -> Result<Decision, RetryCause>,
    ) -> Result<Decision, RetryCause> {
        if let Ok(Offer { mut charge, besides, .. }) = self.offer(&request.object) {
            besides.into_iter().for_each(|(.., count)| charge.usage = charge.usage.plus(&count.usage));
            if let (Object::Pod(_), Call::Create { can_wait: true, .. }) = (&request.object, request.call) {
                // Its first call has found other room, so what is kept can stay until it has arrived.
                charge.usage = charge.usage.only(|resource| *resource == Resource::POD_COUNT);
            }
            self.workloads.lend(pod, &charge, self.limits.ledger_mut());
        }
        let decided = decide(self);
        let is_used = matches!(decided, Ok(Decision { answer: Answer::Admit, .. })) && !request.dry_run;
        self.workloads.end_loan(pod.id.uid, is_used, self.limits.ledger_mut());
        decided
    }

    fn make_reservation(&mut self, wanted: Wanted) -> (ReservationId, Option<Revision>) {
        self.scheduler.reserve(wanted, self.limits, self.now)
    }

    fn reserve_write(
        &mut self,
        request: &Request,
        (namespace, account, charge): (Name, Account, Charge),
        host: Option<Host>,
    ) -> (ReservationId, Option<Revision>) {
        let (family, purpose) = (request.object.family(), request.object.purpose());
        self.make_reservation(Wanted { namespace, account: Some(account), host, family, charge, purpose })
    }

    fn withdraw(&mut self, id: ReservationId) {
        self.scheduler.withdraw(id, self.limits);
    }

    fn abandon(&mut self, key: TicketKey, which: impl Fn(&Ticket) -> bool) {
        let ticket = self.tickets.discard(key, which);
        ticket.and_then(|ticket| ticket.hold).into_iter().for_each(|hold| self.withdraw(hold));
    }

    fn check_able(&self, namespace: &Name) -> Result<(), RetryCause> {
        if !self.scheduler.is_spending() || !self.scheduler.is_leading(self.now) {
            Err(RetryCause::NoLeader)
        } else if self.scheduler.reservations().count_in(namespace) >= MAX_RESERVATIONS_OF_NAMESPACE {
            Err(RetryCause::Busy)
        } else {
            Ok(())
        }
    }

    fn issue_ticket(&mut self, request: &Request, hold: Option<ReservationId>, content: u64) {
        let (namespace, until) =
            (request.object.id().namespace.clone(), self.now.steady + self.scheduler.timing().write());
        self.tickets.issue(request.ticket, Ticket { namespace, hold, content, superseded: false, until });
    }

    fn has_line(&self, namespace: &str, charge: &Charge) -> bool {
        self.limits.ledger().quotas_for(namespace, charge).any(|(id, _)| self.scheduler.has_line(id))
    }

    fn screen(&mut self, request: &Request, pod: &Pod, content: u64, unique: bool) -> Result<Decision, RetryCause> {
        if let Some(earlier) = self.tickets.supersede(request.ticket, content) {
            if unique {
                self.withdraw(earlier);
            } else {
                self.scheduler.shorten_hold(earlier, self.now.steady);
            }
        }
        if unique {
            self.tickets.discard(request.ticket, |ticket| ticket.superseded);
        }
        let namespace = &pod.id.namespace;
        self.check_able(namespace)?;
        let is_growing = pod.launcher().is_some_and(|it| self.scheduler.reservations().has_any_for(it.vmi));
        if is_growing || !self.prices().passage(pod).is_noted_on(pod) {
            return Ok(Answer::Gate.into());
        }
        let Offer { account, host, mut charge, .. } = self.offer(&request.object)?;
        charge.usage = charge.usage.only(|resource| *resource != Resource::POD_COUNT);
        let account = (!pod.id.name.is_empty()).then_some(account);
        let booked_in = host.as_ref().map(|host| &host.account).or(account.as_ref());
        let wish = (namespace, booked_in, &charge);
        let clear = (pod.membership.is_none() || !self.limits.holds_pods(namespace))
            // The price of its claims is noted on it as its gate is removed.
            && (pod.devices.is_none() || self.limits.sight_of_devices_in(namespace).is_none_or(|it| it > Sight::Pending))
            && self.prices().devices.wait(pod, self.limits).is_none()
            && self.scheduler.is_prompt(self.now)
            && pod.gate == Gate::Open
            && self.limits.is_gated(&pod.id.namespace)
            && self.limits.omission(pod).is_none()
            && !self.tickets.is_full(namespace)
            && !self.is_retry(wish, pod.family)
            && (host.is_some() || !self.has_line(&pod.id.namespace, &charge))
            && !self.prices().calculated().must_await_others(pod)
            && !self.prices().volume_faults(pod).iter().any(|fault| fault.holds(self.volumes.policy.host_path))
            && self.limits.ledger().shortfall(&pod.id.namespace, booked_in, &charge).is_none();
        if !clear {
            return Ok(Answer::Gate.into());
        }
        if !request.dry_run && self.is_beyond_share(wish, pod.family) {
            return Ok(Answer::Retry(RetryCause::Yielding).into());
        }
        let wanted =
            Wanted { namespace: namespace.clone(), account, host, family: pod.family, charge, purpose: Purpose::Hold };
        let hold = (!request.dry_run).then(|| self.make_reservation(wanted));
        self.issue_ticket(request, hold.map(|(id, _)| id), content);
        Ok(hold.map_or(Answer::Admit.into(), |hold| admitted(request, hold)))
    }

    fn announce(&mut self, request: &Request) -> Result<Decision, RetryCause> {
        let namespace = &request.object.id().namespace;
        self.check_able(namespace)?;
        if self.tickets.is_full(namespace) {
            return Err(RetryCause::Busy);
        }
        // A pod's webhook is called only in a gated namespace. If it looks otherwise, its quotas may too.
        // The exception is one whose `count/pods` is on its way back to the managed quota.
        let may_be_ungated = matches!(request.call, Call::Insist) && self.limits.counts_pods(namespace);
        if self.limits.namespace(namespace).is_none()
            || (matches!(request.object, Object::Pod(_)) && !self.limits.is_gated(namespace) && !may_be_ungated)
        {
            return Err(RetryCause::Unseen);
        }
        // A claim that is missing may only be on its way, and lead to a hostPath volume.
        if let (Object::Pod(pod), Call::Announce, HostPath::Hold) =
            (&request.object, request.call, self.volumes.policy.host_path)
            && self
                .prices()
                .volume_faults(pod)
                .iter()
                .any(|fault| matches!(fault, Fault::Missing(_) | Fault::VolumeMissing(_)))
        {
            return Err(RetryCause::Unseen);
        }
        let Offer { charge, candidate, .. } = self.offer(&request.object)?;
        // A running pod's price is usually known a moment later.
        if matches!((&request.object, request.call), (Object::Pod(pod), Call::Announce) if self.prices().calculated().blocker(pod).is_some())
        {
            return Err(RetryCause::Unseen);
        }
        let may_become_free = candidate.and_then(|candidate| candidate.charged).is_some_and(|why| why.may_be_lag());
        if may_become_free
            && matches!(request.call, Call::Announce)
            && self.limits.ledger().shortfall(namespace, None, &charge).is_some()
        {
            return Err(RetryCause::Unseen);
        }
        self.issue_ticket(request, None, 0);
        Ok(Answer::Admit.into())
    }

    fn create(&mut self, request: &Request, can_wait: bool, generated_name: bool) -> Result<Decision, RetryCause> {
        let id = request.object.id();
        let offer = self.offer(&request.object);
        if matches!(offer, Err(RetryCause::Unpriced)) {
            // Or the pod's next attempt would wait behind the room that was held for this one.
            self.abandon(request.ticket, |_| true);
        }
        let offer = offer?;
        // A hold leaves the count out, so that a create which something else refuses does not use it up.
        let (account, scopes) = (&offer.account, &offer.charge.scopes);
        let usage = offer.charge.usage.only(|resource| *resource != Resource::POD_COUNT);
        let reservations = self.scheduler.reservations();
        let suffices = |ticket: &Ticket| {
            let hold = reservations.get(ticket.hold?).filter(|hold| hold.namespace == id.namespace)?;
            let same_account = (matches!(hold.account, Account::Unnamed(_)) || hold.account == *account)
                && (hold.host.is_none() || hold.host == offer.host);
            let enough = hold.charge.scopes == *scopes && usage.within(&hold.charge.usage);
            (same_account && enough).then(|| hold.charge.usage == usage)
        };
        let rank = |ticket: &Ticket| (std::cmp::Reverse(suffices(ticket)), ticket.superseded);
        let mut ticket = self.tickets.redeem(request.ticket, rank).ok_or(RetryCause::NoTicket)?;
        let is_held = suffices(&ticket).is_some();

        // The API server tries another name when a generated one is taken, and makes only the second call again.
        // Once is enough for that, and more would let one ticket buy any number of reservations.
        if generated_name && !ticket.superseded && self.limits.ledger().is_taken(&id.namespace, account) {
            ticket.superseded = true;
            self.tickets.issue(request.ticket, Ticket { hold: None, ..ticket.clone() });
        }
        if let Some(hold) = ticket.hold {
            self.withdraw(hold);
            self.scheduler.overtake((&id.namespace, request.object.family()), Some(hold), self.now.steady);
        }
        let count = Charge { scopes: scopes.clone(), usage: offer.charge.usage.excess_over(&usage) };
        let besides = offer
            .besides
            .iter()
            .filter(|_| is_held || can_wait)
            .map(|(namespace, account, charge)| (namespace, account, charge));
        for (namespace, account, count) in [(&id.namespace, account, &count)].into_iter().chain(besides) {
            if let Some(short) = self.limits.ledger().shortfall(namespace, Some(account), count) {
                return self.refuse(namespace, account, count, &short);
            }
        }
        // Its mark would make it free, but a rival has taken its slot since the first call.
        if matches!(&request.object, Object::Pod(pod) if pod.worker().is_some_and(|worker| worker.waived))
            && !offer.candidate.as_ref().is_some_and(Candidate::is_free)
        {
            return Err(RetryCause::Outgrown);
        }
        if is_held {
            // The hold may be a twin's, older or not yet on the Lease. So it passes on its room, and no more.
            return Ok(self.book(request, offer));
        }
        if can_wait && request.dry_run {
            return Ok(Answer::Admit.into());
        }
        if let Object::Pod(pod) = &request.object
            && let Some(fault) =
                self.prices().volume_faults(pod).into_iter().find(|fault| fault.refuses(self.volumes.policy.host_path))
        {
            return Ok(Answer::Forbidden(fault.to_string()).into());
        }
        match self.reserve(request, ticket, offer)? {
            Decision { answer: Answer::Exceeded(_), .. } if can_wait => Err(RetryCause::Outgrown),
            decision => Ok(decision),
        }
    }

    fn update(&mut self, request: &Request) -> Result<Decision, RetryCause> {
        let ticket = self.tickets.redeem(request.ticket, |_| ()).ok_or(RetryCause::NoTicket)?;
        let id = request.object.id();
        let seen =
            self.prices().pods.get(id.uid).map(|pod| &pod.id).or(self.volumes.claim(id.uid).map(|claim| &claim.id));
        let seen = seen.or_else(|| Some(&self.prices().vms.entry(&id.namespace, id.uid)?.id));
        let claim = self.prices().devices.claim(&id.namespace, &id.name).filter(|claim| claim.id.uid == id.uid);
        if seen.or(claim.map(|claim| &claim.id)).is_some_and(|seen| seen.version > id.version) {
            // Such a write cannot land. The API server will ask again with the object as it is now.
            return Ok(Answer::Admit.into());
        }
        self.reserve(request, ticket, self.offer(&request.object)?)
    }

    /// Room that only a former leader's reservations take is not known to be lacking.
    fn refuse(
        &self,
        namespace: &Name,
        account: &Account,
        charge: &Charge,
        short: &Shortfall,
    ) -> Result<Decision, RetryCause> {
        let fits_what_exists = || self.limits.ledger().fits_what_exists(namespace, account, charge);
        let selects = |namespace: &str| {
            self.limits.ledger().usage_of(&short.quota).is_some_and(|usage| usage.namespaces.contains_key(namespace))
        };
        if self.scheduler.reservations().has_inherited_in(selects) && fits_what_exists() {
            return Err(RetryCause::HeldBack);
        }
        Ok(Answer::Exceeded(format!("{short}{}", short.note())).into())
    }

    /// Decides at once. It may use the last of a quota, and passes the queue.
    fn reserve(&mut self, request: &Request, ticket: Ticket, offer: Offer) -> Result<Decision, RetryCause> {
        let decided = self.try_reserve(request, offer);
        // It is asked again after these.
        if matches!(decided, Err(RetryCause::Yielding | RetryCause::NoLeader)) {
            self.tickets.issue(request.ticket, Ticket { hold: None, ..ticket });
        }
        decided
    }

    fn try_reserve(&mut self, request: &Request, offer: Offer) -> Result<Decision, RetryCause> {
        self.check_able(&request.object.id().namespace)?;
        if matches!(&request.object, Object::Pod(pod) if self.prices().calculated().blocker(pod).is_some()) {
            return Err(RetryCause::Unpriced);
        }
        let waiver_held_back = offer.candidate.as_ref().is_some_and(|it| it.charged == Some(Unearned::HeldBack));
        let besides = offer.besides.iter().map(|(namespace, account, charge)| (namespace, account, charge));
        let charges = Vec::from_iter(
            [(&request.object.id().namespace, offer.booked_in(), &offer.charge)].into_iter().chain(besides),
        );
        for (namespace, account, charge) in charges.iter().copied() {
            match self.limits.ledger().shortfall(namespace, Some(account), charge) {
                Some(_) if waiver_held_back => return Err(RetryCause::HeldBack),
                Some(short) => return self.refuse(namespace, account, charge, &short),
                None => {}
            }
        }
        if request.dry_run {
            return Ok(Answer::Admit.into());
        }
        let passes_line = matches!(request.object, Object::Pod(_) | Object::Vmi(_));
        if charges
            .into_iter()
            .any(|(namespace, account, charge)| self.must_yield((namespace, Some(account), charge), passes_line))
        {
            return Err(RetryCause::Yielding);
        }
        Ok(self.book(request, offer))
    }

    fn book(&mut self, request: &Request, Offer { account, host, charge, candidate, besides }: Offer) -> Decision {
        let id = request.object.id();
        let (own, revision) = self.reserve_write(request, (id.namespace.clone(), account, charge), host);
        let revision =
            besides.into_iter().fold(revision, |first, it| first.or(self.reserve_write(request, it, None).1));
        if let Some(candidate) = candidate.filter(Candidate::is_free) {
            self.pricing.reserved(own, id.uid, candidate);
        }
        admitted(request, (own, revision))
    }
}
