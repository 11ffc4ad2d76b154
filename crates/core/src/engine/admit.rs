//! Decides on requests in the webhooks: let in at once, send to the gate, or refuse.

use super::offers::Offer;
use super::promises::Purpose;
use super::waivers::Subject;
use super::{Engine, Growth, Kind, Timer};
use crate::claim::Claim;
use crate::disks::HostPath;
use crate::disks::chain::Unearned;
use crate::disks::checks::Fault;
use crate::ids::ObjectRef;
use crate::ledger::{Account, Charge, PromiseId};
use crate::pod::{Gate, Pod};

use crate::promise::cover::{SIZE_FOR_PODS_THAT_CAN_WAIT, SIZE_LIMIT};
use crate::promise::journal::Revision;
use crate::promise::ticket::{Ticket, TicketKey};
use crate::reason::Shortfall;
use crate::{Name, Resource};
use std::time::Duration;

/// How long a hold outlives a call that may, but need not, have replaced it.
const SUPERSEDED_HOLD: Duration = Duration::from_secs(2);

/// One webhook call. Followers send these to the leader.
#[derive(Clone, Debug)]
pub struct Request {
    pub ticket: TicketKey,
    pub call: Call,
    pub dry_run: bool,
    /// For an update, the new state under the old version.
    pub object: Object,
}

#[derive(Clone, Debug)]
pub enum Object {
    Pod(Pod),
    Claim(Box<Claim>),
    /// A pod that is created with our gate, where pods are counted.
    Waiting(Pod),
    Vmi(Box<Growth>),
}

impl Object {
    fn id(&self) -> &ObjectRef {
        match self {
            Self::Pod(pod) | Self::Waiting(pod) => &pod.id,
            Self::Claim(claim) => &claim.id,
            Self::Vmi(growth) => &growth.id,
        }
    }

    fn purpose(&self) -> Purpose {
        let kind = match self {
            Self::Pod(_) | Self::Waiting(_) => Kind::Pod,
            Self::Claim(_) => Kind::Claim,
            Self::Vmi(_) => Kind::Vmi,
        };
        Purpose::Write(kind, self.id().uid, self.id().version)
    }
}

#[derive(Clone, Copy, Debug)]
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Admit,
    Gate,
    /// In native quota's words.
    Exceeded(String),
    Forbidden(String),
    Retry(RetryCause),
}

/// Why a request that may well fit cannot be let in just now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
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
        let decision = decided.unwrap_or_else(|cause| request.call.fallback(cause).into());
        if let (Object::Vmi(growth), Call::Update) = (&request.object, request.call)
            && !matches!(decision.answer, Answer::Admit | Answer::Retry(RetryCause::NoTicket))
            && !request.dry_run
            && self.term.is_open()
        {
            self.defer_growth(growth, &decision.answer);
        }
        decision
    }

    /// Undoes a decision whose journal could not be stored, and whose answer was therefore never given.
    pub fn retract(&mut self, ticket: TicketKey, promise: PromiseId) {
        self.term.tickets.discard(ticket, |ticket| ticket.hold == Some(promise));
        self.term.promises.made_with(promise).into_iter().for_each(|promise| self.withdraw(promise));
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
            .issue(key, Ticket { hold, content, superseded: false, until: self.now.steady + self.timing.write() });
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
            && self.omission(pod).is_none()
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
        // The exception is one whose `count/pods` is on its way back to the managed quota.
        let may_be_ungated = matches!(request.call, Call::Insist) && self.counts_pods(namespace);
        if self.namespace(namespace).is_none()
            || (matches!(request.object, Object::Pod(_)) && !self.is_gated(namespace) && !may_be_ungated)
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
        let Offer { charge, seat, .. } = self.offer(&request.object)?;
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

    fn create(&mut self, request: &Request, can_wait: bool, generated_name: bool) -> Result<Decision, RetryCause> {
        let id = request.object.id();
        let offer = self.offer(&request.object);
        if matches!(offer, Err(RetryCause::Unpriced)) {
            // Or the pod's next attempt would wait behind the room that was held for this one.
            self.abandon(request.ticket, |_| true);
        }
        let offer = offer?;
        // A hold leaves the count out, so that a create which something else refuses does not use it up.
        let (account, traits) = (&offer.account, &offer.charge.traits);
        let usage = offer.charge.usage.only(|resource| *resource != Resource::POD_COUNT);
        let promises = &self.term.promises;
        let suffices = |ticket: &Ticket| {
            let hold = promises.get(ticket.hold?).filter(|hold| hold.namespace == id.namespace)?;
            let same_account = matches!(hold.account, Account::Unnamed(_)) || hold.account == *account;
            let enough = hold.charge.traits == *traits && usage.within(&hold.charge.usage);
            (same_account && enough).then(|| hold.charge.usage == usage)
        };
        let rank = |ticket: &Ticket| (std::cmp::Reverse(suffices(ticket)), ticket.superseded);
        let ticket = self.term.tickets.redeem(request.ticket, rank).ok_or(RetryCause::NoTicket)?;
        let is_held = suffices(&ticket).is_some();

        // The API server tries another name when a generated one is taken, and makes only the second call again.
        // Once is enough for that, and more would let one ticket buy any number of promises.
        if generated_name && !ticket.superseded && self.ledger.is_taken(&id.namespace, account) {
            self.term.tickets.issue(request.ticket, Ticket { hold: None, superseded: true, ..ticket.clone() });
        }
        if let Some(hold) = ticket.hold {
            self.withdraw(hold);
        }
        let count = Charge { traits: traits.clone(), usage: offer.charge.usage.excess_over(&usage) };
        if let Some(short) = self.ledger.shortfall(&id.namespace, Some(account), &count, |sum| sum.committed) {
            return self.refuse(&id.namespace, account, &count, &short);
        }
        if is_held {
            // The hold may be a twin's, older or not yet on the Lease. So it passes on its room, and no more.
            return Ok(admitted(self.promise(
                &id.namespace,
                Some(offer.account),
                offer.charge,
                request.object.purpose(),
            )));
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
        match self.reserve(request, offer)? {
            Decision { answer: Answer::Exceeded(_), .. } if can_wait => Err(RetryCause::Outgrown),
            decision => Ok(decision),
        }
    }

    fn update(&mut self, request: &Request) -> Result<Decision, RetryCause> {
        self.term.tickets.redeem(request.ticket, |_| ()).ok_or(RetryCause::NoTicket)?;
        let id = request.object.id();
        let seen = self.pod(id.uid).map(|pod| &pod.id).or(self.disks.claim(id.uid).map(|claim| &claim.id));
        let seen = seen.or_else(|| Some(&self.vms.entries.get(&(id.namespace.clone(), id.uid))?.id));
        if seen.is_some_and(|seen| seen.version > id.version) {
            // Such a write cannot land. The API server will ask again with the object as it is now.
            return Ok(Answer::Admit.into());
        }
        self.reserve(request, self.offer(&request.object)?)
    }

    /// Room that only a former leader's promises take is not known to be lacking.
    fn refuse(
        &self,
        namespace: &Name,
        account: &Account,
        charge: &Charge,
        short: &Shortfall,
    ) -> Result<Decision, RetryCause> {
        let fits_what_exists = || self.ledger.shortfall(namespace, Some(account), charge, |sum| sum.used).is_none();
        let selects =
            |namespace: &str| self.tally(&short.quota).is_some_and(|tally| tally.namespaces.contains_key(namespace));
        if self.term.promises.has_inherited_in(selects) && fits_what_exists() {
            return Err(RetryCause::HeldBack);
        }
        Ok(Answer::Exceeded(short.to_string()).into())
    }

    /// Decides at once. It may use the last of a quota, and passes the queue.
    fn reserve(&mut self, request: &Request, offer: Offer) -> Result<Decision, RetryCause> {
        self.check_able(SIZE_LIMIT)?;
        if matches!(&request.object, Object::Pod(pod) if self.is_blocked(pod)) {
            return Err(RetryCause::Unpriced);
        }
        let (Offer { account, charge, seat, besides }, namespace) = (offer, &request.object.id().namespace);
        let waiver_held_back = seat.as_ref().is_some_and(|seat| seat.charged == Some(Unearned::HeldBack));
        let charges: Vec<_> = [(namespace.clone(), account, charge)].into_iter().chain(besides).collect();
        for (namespace, account, charge) in &charges {
            match self.ledger.shortfall(namespace, Some(account), charge, |sum| sum.committed) {
                Some(_) if waiver_held_back => return Err(RetryCause::HeldBack),
                Some(short) => return self.refuse(namespace, account, charge, &short),
                None => {}
            }
        }
        // Otherwise writes that keep failing could take each piece of room as the last one's is freed.
        if matches!(request.object, Object::Pod(_) | Object::Vmi(_))
            && self.term.promises.has_failed_lately(namespace, self.now.steady)
            && self.term.covers.has_open(namespace)
            && charges.first().is_some_and(|(.., charge)| self.has_line(namespace, charge))
        {
            return Err(RetryCause::Yielding);
        }
        if request.dry_run {
            return Ok(Answer::Admit.into());
        }
        let promise =
            |(namespace, account, charge)| self.promise(&namespace, Some(account), charge, request.object.purpose());
        let promises: Vec<_> = charges.into_iter().map(promise).collect();
        let Some((own, _)) = promises.first() else { return Ok(Answer::Admit.into()) };
        // Or a rival could be promised the same slot before this one arrives.
        self.seat(Subject::Promise(*own), seat.filter(|seat| seat.charged.is_none()));
        Ok(admitted((*own, promises.iter().find_map(|(_, revision)| *revision))))
    }
}
