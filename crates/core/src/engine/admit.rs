//! Decides on requests in the webhooks: let in at once, send to the gate, or refuse.

use super::promises::Purpose;
use super::waivers::{Seat, Subject};
use super::{Engine, Timer};
use crate::claim::Claim;
use crate::disks::HostPath;
use crate::disks::chain::Unearned;
use crate::disks::checks::Fault;
use crate::ids::ObjectRef;
use crate::ledger::{Account, Charge, PromiseId};
use crate::pod::{Gate, Pod};
use crate::price::Verdict;
use crate::promise::WRITE_LIFETIME;
use crate::promise::cover::{SIZE_FOR_PODS_THAT_CAN_WAIT, SIZE_LIMIT};
use crate::promise::journal::Revision;
use crate::promise::ticket::{Ticket, TicketKey};
use crate::{Amount, Resource, Usage};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// How long a hold outlives a call that may, but need not, have replaced it.
const SUPERSEDED_HOLD: Duration = Duration::from_secs(2);

/// One webhook call. Followers send these to the leader: only add to the format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub ticket: TicketKey,
    pub call: Call,
    pub dry_run: bool,
    /// For an update, the new state under the old version.
    pub object: Object,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Object {
    Pod(Pod),
    Claim(Box<Claim>),
}

impl Object {
    fn id(&self) -> &ObjectRef {
        match self {
            Self::Pod(pod) => &pod.id,
            Self::Claim(claim) => &claim.id,
        }
    }

    fn account(&self) -> Account {
        match self {
            Self::Pod(pod) => Account::Pod(pod.id.name.clone()),
            Self::Claim(claim) => Account::Claim(claim.id.name.clone()),
        }
    }
}

/// What an object would be charged, and where it would stand if it is a worker or a helper claim.
struct Offer {
    charge: Charge,
    seat: Option<Seat>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Call {
    /// The first call for a pod that could take the gate.
    Screen {
        /// A digest of the pod, which tells a reinvocation from a twin.
        content: u64,
        /// No other request has this ticket key.
        unique: bool,
    },
    /// The first call for a write that cannot wait.
    Announce,
    /// The same, after waiting in vain for the objects that would make it free.
    Insist,
    /// The second call for a create that has no gate of ours.
    Create { can_wait: bool, generated_name: bool },
    /// The second call for an update that may cost more.
    Update,
    /// A follower heard too late that a pod had passed its first call, and has gated it.
    Abandon { content: u64 },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    Admit,
    Gate,
    /// In native quota's words.
    Exceeded(String),
    Forbidden(String),
    Retry(RetryCause),
}

/// Why a request that may well fit cannot be let in just now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
pub enum RetryCause {
    #[error("no Tollgate replica is leading and up to date")]
    NoLeader,
    #[error("Tollgate did not see the start of this request")]
    NoTicket,
    #[error("Tollgate has not yet seen an object that this request depends on")]
    Unseen,
    #[error("too many requests are under way")]
    Busy,
    #[error("room that a former leader may have promised is held back for a few more seconds")]
    HeldBack,
    #[error("earlier writes in this namespace have failed while other pods wait")]
    Yielding,
    #[error("the pod grew after room had been kept for it, and no longer fits without waiting")]
    Outgrown,
    #[error("the sidecar calculators have not priced this pod, or one that runs under the same quota")]
    Unpriced,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub answer: Answer,
    /// The answer may be given only once this journal is stored. If that fails, retract it.
    pub after: Option<(Revision, PromiseId)>,
}

impl RetryCause {
    /// Its name in metrics.
    pub fn label(self) -> &'static str {
        match self {
            Self::NoLeader => "no_leader",
            Self::NoTicket => "no_ticket",
            Self::Unseen => "unseen",
            Self::Busy => "busy",
            Self::HeldBack => "held_back",
            Self::Yielding => "yielding",
            Self::Outgrown => "outgrown",
            Self::Unpriced => "unpriced",
        }
    }
}

impl From<Answer> for Decision {
    fn from(answer: Answer) -> Self {
        Self { answer, after: None }
    }
}

impl Call {
    /// What to answer when the leader cannot decide.
    pub fn fallback(self, cause: RetryCause) -> Answer {
        if matches!(self, Self::Screen { .. }) { Answer::Gate } else { Answer::Retry(cause) }
    }
}

fn admitted((id, revision): (PromiseId, Option<Revision>)) -> Decision {
    Decision { answer: Answer::Admit, after: revision.map(|revision| (revision, id)) }
}

impl Engine {
    pub fn admit(&mut self, request: &Request) -> Decision {
        self.settle_dependents();
        let decided = match (request.call, &request.object) {
            (Call::Screen { content, unique }, Object::Pod(pod)) => self.screen(request, pod, content, unique),
            (Call::Screen { .. } | Call::Announce | Call::Insist, _) => self.announce(request),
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
    pub fn retract(&mut self, ticket: TicketKey, promise: PromiseId) {
        self.term.tickets.discard(ticket, |ticket| ticket.hold == Some(promise));
        self.withdraw(promise);
    }

    fn abandon(&mut self, key: TicketKey, which: impl Fn(&Ticket) -> bool) {
        let ticket = self.term.tickets.discard(key, which);
        ticket.and_then(|ticket| ticket.hold).into_iter().for_each(|hold| self.withdraw(hold));
    }

    fn check_able(&self, journal_size: usize) -> Result<(), RetryCause> {
        if !self.term.is_spending() || !self.term.covers.is_current(self.now) {
            Err(RetryCause::NoLeader)
        } else if self.term.covers.size() + self.term.promises.inherited_size() > journal_size {
            Err(RetryCause::Busy)
        } else {
            Ok(())
        }
    }

    fn issue_ticket(&mut self, key: TicketKey, hold: Option<PromiseId>, content: u64) {
        self.term
            .tickets
            .issue(key, Ticket { hold, content, superseded: false, until: self.now.steady + WRITE_LIFETIME });
    }

    fn has_line(&self, namespace: &str, charge: &Charge) -> bool {
        self.ledger.quotas_for(namespace, charge).any(|(id, _)| self.queue.has_line(id))
    }

    fn screen(&mut self, request: &Request, pod: &Pod, content: u64, unique: bool) -> Result<Decision, RetryCause> {
        if let Some(earlier) = self.term.tickets.supersede(request.ticket, content) {
            if unique {
                self.withdraw(earlier);
            } else {
                self.timers.set(self.now.steady + SUPERSEDED_HOLD, Timer::Promise(earlier));
            }
        }
        if unique {
            self.term.tickets.discard(request.ticket, |ticket| ticket.superseded);
        }
        self.check_able(SIZE_FOR_PODS_THAT_CAN_WAIT)?;
        let charge = Charge { traits: pod.traits.clone(), usage: self.price_offered(pod, pod.plain.clone())? };
        let account = (!pod.id.name.is_empty()).then(|| Account::Pod(pod.id.name.clone()));
        let clear = pod.role.is_none()
            && pod.gate == Gate::Open
            && self.is_gated(&pod.id.namespace)
            && !self.term.tickets.is_full()
            && !self.has_line(&pod.id.namespace, &charge)
            && !self.must_await_others(pod)
            && !self.volume_faults(pod).iter().any(|fault| fault.holds(self.disks.policy.host_path))
            && self.ledger.shortfall(&pod.id.namespace, account.as_ref(), &charge, |sum| sum.committed).is_none();
        if !clear {
            return Ok(Answer::Gate.into());
        }
        let hold = (!request.dry_run).then(|| self.promise(&pod.id.namespace, account, charge, Purpose::Hold));
        self.issue_ticket(request.ticket, hold.map(|(id, _)| id), content);
        Ok(hold.map_or(Answer::Admit.into(), admitted))
    }

    fn announce(&mut self, request: &Request) -> Result<Decision, RetryCause> {
        self.check_able(SIZE_LIMIT)?;
        if self.term.tickets.is_full() {
            return Err(RetryCause::Busy);
        }
        let namespace = &request.object.id().namespace;
        // A pod's webhook is called only in a gated namespace. If it looks otherwise, its quotas may too.
        if self.namespace(namespace).is_none()
            || (matches!(request.object, Object::Pod(_)) && !self.is_gated(namespace))
        {
            return Err(RetryCause::Unseen);
        }
        // A claim that is missing may only be on its way, and lead to a hostPath volume.
        if let (Object::Pod(pod), Call::Announce, HostPath::Hold) =
            (&request.object, request.call, self.disks.policy.host_path)
            && self.volume_faults(pod).iter().any(|fault| matches!(fault, Fault::Missing(_) | Fault::VolumeMissing(_)))
        {
            return Err(RetryCause::Unseen);
        }
        let Offer { charge, seat } = self.offer(&request.object)?;
        // A running pod's price is usually known a moment later.
        if matches!((&request.object, request.call), (Object::Pod(pod), Call::Announce) if self.is_blocked(pod)) {
            return Err(RetryCause::Unseen);
        }
        let may_become_free = seat.and_then(|seat| seat.charged).is_some_and(|why| why.may_be_lag());
        if may_become_free
            && matches!(request.call, Call::Announce)
            && self.ledger.shortfall(namespace, None, &charge, |sum| sum.committed).is_some()
        {
            return Err(RetryCause::Unseen);
        }
        self.issue_ticket(request.ticket, None, 0);
        Ok(Answer::Admit.into())
    }

    fn offer(&self, object: &Object) -> Result<Offer, RetryCause> {
        let (traits, usage, seat) = match object {
            Object::Pod(pod) => match self.quote(pod) {
                Verdict::Priced(usage) => {
                    (&pod.traits, usage, pod.worker().and_then(|_| self.worker_seat(&self.reader(), pod)))
                }
                Verdict::Held(_) => return Err(RetryCause::Unseen),
            },
            Object::Claim(claim) => (&claim.traits, claim.price(), self.helper_seat(&self.reader(), claim)),
        };
        let free = seat.as_ref().is_some_and(|seat| seat.charged.is_none());
        let mut usage = if free { Usage::default() } else { usage };
        if let Object::Pod(pod) = object {
            usage = self.price_offered(pod, usage)?;
        }
        if free {
            usage = usage.plus(&Usage::from([(Resource::WAIVER, Amount::ONE)]));
        }
        Ok(Offer { charge: Charge { traits: traits.clone(), usage }, seat })
    }

    fn create(&mut self, request: &Request, can_wait: bool, generated_name: bool) -> Result<Decision, RetryCause> {
        let (id, account) = (request.object.id(), request.object.account());
        let offer = self.offer(&request.object);
        if matches!(offer, Err(RetryCause::Unpriced)) {
            // Or the pod's next attempt would wait behind the room that was held for this one.
            self.abandon(request.ticket, |_| true);
        }
        let Offer { charge, seat } = offer?;
        let promises = &self.term.promises;
        let suffices = |ticket: &Ticket| {
            let hold = promises.get(ticket.hold?).filter(|hold| hold.namespace == id.namespace)?;
            let same_account = matches!(hold.account, Account::Unnamed(_)) || hold.account == account;
            let enough = hold.charge.traits == charge.traits && charge.usage.within(&hold.charge.usage);
            (same_account && enough).then(|| hold.charge.usage == charge.usage)
        };
        let rank = |ticket: &Ticket| (std::cmp::Reverse(suffices(ticket)), ticket.superseded);
        let ticket = self.term.tickets.redeem(request.ticket, rank).ok_or(RetryCause::NoTicket)?;
        let is_held = suffices(&ticket).is_some();

        // The API server tries another name when a generated one is taken, and makes only the second call again.
        // Once is enough for that, and more would let one ticket buy any number of promises.
        if generated_name && !ticket.superseded && self.ledger.is_taken(&id.namespace, &account) {
            self.term.tickets.issue(request.ticket, Ticket { hold: None, superseded: true, ..ticket.clone() });
        }
        let purpose = Purpose::Write(id.uid, id.version);
        if let Some(hold) = ticket.hold {
            self.withdraw(hold);
        }
        if is_held {
            // The hold may be a twin's, older or not yet on the Lease. So it passes on its room, and no more.
            return Ok(admitted(self.promise(&id.namespace, Some(account), charge, purpose)));
        }
        if can_wait && request.dry_run {
            return Ok(Answer::Admit.into());
        }
        if let Object::Pod(pod) = &request.object
            && let Some(fault) =
                self.volume_faults(pod).into_iter().find(|fault| fault.refuses(self.disks.policy.host_path))
        {
            return Ok(Answer::Forbidden(fault.to_string()).into());
        }
        match self.reserve(request, Offer { charge, seat }, purpose)? {
            Decision { answer: Answer::Exceeded(_), .. } if can_wait => Err(RetryCause::Outgrown),
            decision => Ok(decision),
        }
    }

    fn update(&mut self, request: &Request) -> Result<Decision, RetryCause> {
        self.term.tickets.redeem(request.ticket, |_| ()).ok_or(RetryCause::NoTicket)?;
        let id = request.object.id();
        let seen = self.pod(id.uid).map(|pod| &pod.id).or(self.disks.claim(id.uid).map(|claim| &claim.id));
        if seen.is_some_and(|seen| seen.version > id.version) {
            // Such a write cannot land. The API server will ask again with the object as it is now.
            return Ok(Answer::Admit.into());
        }
        self.reserve(request, self.offer(&request.object)?, Purpose::Write(id.uid, id.version))
    }

    /// Decides at once. It may use the last of a quota, and passes the queue.
    fn reserve(
        &mut self,
        request: &Request,
        Offer { charge, seat }: Offer,
        purpose: Purpose,
    ) -> Result<Decision, RetryCause> {
        self.check_able(SIZE_LIMIT)?;
        if matches!(&request.object, Object::Pod(pod) if self.is_blocked(pod)) {
            return Err(RetryCause::Unpriced);
        }
        let account = request.object.account();
        let waiver_held_back = seat.as_ref().is_some_and(|seat| seat.charged == Some(Unearned::HeldBack));
        let namespace = &request.object.id().namespace;
        if let Some(short) = self.ledger.shortfall(namespace, Some(&account), &charge, |sum| sum.committed) {
            let fits_what_exists =
                || self.ledger.shortfall(namespace, Some(&account), &charge, |sum| sum.used).is_none();
            let selects = |namespace: &str| {
                self.tally(&short.quota).is_some_and(|tally| tally.namespaces.contains_key(namespace))
            };
            if waiver_held_back || (self.term.promises.has_inherited_in(selects) && fits_what_exists()) {
                return Err(RetryCause::HeldBack);
            }
            return Ok(Answer::Exceeded(short.to_string()).into());
        }
        // Otherwise writes that keep failing could take each piece of room as the last one's is freed.
        if !charge.traits.claim
            && self.term.promises.has_failed_lately(namespace, self.now.steady)
            && self.term.covers.has_open(namespace)
            && self.has_line(namespace, &charge)
        {
            return Err(RetryCause::Yielding);
        }
        if request.dry_run {
            return Ok(Answer::Admit.into());
        }
        let promise = self.promise(namespace, Some(account), charge, purpose);
        // Or a rival could be promised the same slot before this one arrives.
        self.seat(Subject::Promise(promise.0), seat.filter(|seat| seat.charged.is_none()));
        Ok(admitted(promise))
    }
}
