//! Wires the parts together. It makes no decision of its own.
//!
//! Its caller sets the time, applies what the watches show, asks about requests, and carries out what [`Engine::step`]
//! returns. Every replica runs one. Only between [`Engine::lead`] and [`Engine::follow`] does it give anything away.

use crate::action::UngateOutcome;
use crate::action::{Action, Awaited, CatchUp, Outcome};
use crate::admission::Admission;
use crate::admission::request::{Decision, Request};
use crate::admission::ticket::Tickets;
use crate::election::timing::Timing;
use crate::event::Event;
use crate::ids::{ObjectRef, Revision};
use crate::limits::ledger::Touched;
use crate::limits::quota::QuotaKey;
use crate::limits::{Limits, LimitsChange};
use crate::notices::Notices;
use crate::object::pod::Gate;
use crate::policy::audit::Audits;
use crate::policy::bounds::Bounds;
use crate::price::Pricing;
use crate::price::calculators::Clearance;
use crate::price::outbox::{Dependent, News};
use crate::price::prices::Context;
use crate::reclaim::{Reclaims, Scene};
use crate::schedule::Scheduler;
use crate::schedule::journal::Journal;
use crate::view::View;
use crate::volumes::fact::Fact;
use crate::volumes::index::{Volumes, VolumesChange, VolumesEffects};
use crate::workloads::Workloads;
use crate::{Name, Now, Time, Uid, Version};

/// Releasing is done in slices, so that a long backlog never delays a webhook.
const RELEASES_PER_STEP: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Engine {
    now: Now,
    limits: Limits,
    volumes: Volumes,
    pricing: Pricing,
    workloads: Workloads,
    scheduler: Scheduler,
    reclaims: Reclaims,
    tickets: Tickets,
    bounds: Bounds,
    audits: Audits,
    /// There are some only while the scheduler is open.
    notices: Option<Box<Notices>>,
}

/// What the pricers may read, borrowed field by field so that they can change meanwhile.
macro_rules! context {
    ($engine:ident) => {
        Context { now: $engine.now, limits: &$engine.limits, volumes: &$engine.volumes }
    };
}

impl Engine {
    pub fn new(timing: Timing) -> Self {
        Self { scheduler: Scheduler::new(timing), ..Self::default() }
    }

    pub fn set_time(&mut self, now: Now) {
        self.now = now;
    }

    pub fn view(&self) -> View<'_> {
        let Self { now, limits, volumes, workloads, scheduler, reclaims, tickets, bounds, audits, .. } = self;
        let prices = self.pricing.read(context!(self));
        View {
            now: *now,
            limits,
            ledger: limits.ledger(),
            volumes,
            workloads,
            scheduler,
            prices,
            reclaims,
            tickets,
            bounds,
            audits,
        }
    }

    pub fn apply(&mut self, event: impl Into<Event>) {
        // A reservation is withdrawn only once its object has been priced, since that price can rest on it.
        let shown = self.route(event.into());
        self.settle();
        if let Some((uid, version)) = shown {
            self.scheduler.confirm(uid, version, &mut self.limits);
            self.settle();
        }
    }

    /// Answers one webhook call.
    pub fn admit(&mut self, request: &Request) -> Decision {
        self.follow_grants();
        self.reclaiming(Reclaims::gather);
        let decision = self.admission().decide(request);
        self.settle();
        self.notify(|notices, view| notices.answered(request, &decision.answer, view));
        decision
    }

    /// Acts on all that has happened since the last step. Call it after every change, and a few times a second.
    pub fn step(&mut self) -> Vec<Action> {
        self.follow_grants();
        self.pricing.run_timers(self.now.steady);
        self.settle();
        self.workloads.begin_step(self.limits.ledger_mut(), self.now.steady);
        self.scheduler.run_timers(&mut self.limits, self.now.steady);
        self.settle();
        self.release_what_fits();
        self.pricing.end_step();
        self.scheduler.end_step(self.now.steady);
        for namespace in std::mem::take(&mut self.scheduler.out.lingered) {
            self.notify(|notices, view| notices.review_quotas_in(&namespace, view));
        }
        for id in self.limits.ledger_mut().take_changed() {
            let ledger = self.limits.ledger();
            ledger.usage(id).into_iter().for_each(|usage| self.audits.review(&usage.quota.key, ledger));
            self.notify(|notices, view| notices.usage_changed(id, view));
        }
        let mut actions = std::mem::take(&mut self.scheduler.out.actions);
        self.notify(|notices, view| actions.extend(notices.step(view)));
        if self.scheduler.is_spending() {
            self.audits.run(&self.pricing.read(context!(self)), &mut actions);
        }
        actions
    }

    /// The next pod to ask the sidecar calculators about. Each must be reported as [`Outcome::Calculated`].
    pub fn next_to_calculate(&mut self) -> Option<ObjectRef> {
        self.pricing.next_to_calculate(context!(self))
    }

    pub fn report(&mut self, outcome: Outcome) {
        let now = self.now.steady;
        match outcome {
            Outcome::Ungated(pod, outcome) => self.scheduler.ungated(pod, outcome, now),
            Outcome::Rehearsed(pod, failure) => self.scheduler.rehearsed(&pod, failure, now),
            Outcome::CaughtUp(CatchUp { awaited: Awaited::Reservations(ids), kind, namespace, .. }) => {
                self.scheduler.expire((namespace, kind), &ids, &mut self.limits, now);
            }
            Outcome::CaughtUp(CatchUp { awaited: Awaited::Vmi(vmi), namespace, .. }) => {
                self.pricing.give_up_on_vmi(namespace, vmi);
                self.notify(|notices, _| notices.caught_up_on(vmi));
            }
            Outcome::CaughtUp(CatchUp { awaited: Awaited::Ungating(pod, why), .. }) => {
                self.scheduler.ungated(pod, UngateOutcome::Refused(why), now);
            }
            Outcome::NamespaceRead(name, live) => self.scheduler.namespace_read(name, live.as_ref(), &self.limits, now),
            Outcome::Calculated(pod, answer) => {
                self.pricing.calculated(&pod, answer, self.scheduler.is_spending(), now)
            }
            Outcome::JournalStored(revision) => {
                let sent = self.scheduler.journal_stored(revision, self.limits.ledger(), now);
                let ungatings = sent.into_iter().map(|pod| Action::Ungate(self.pricing.ungating(pod)));
                self.scheduler.out.actions.extend(ungatings);
            }
            Outcome::Unanswered(pending) => self.admission().retract(pending),
        }
        self.settle();
    }

    /// Starts a term with the journal that was on the Lease, whose writer wrote it no later than `written`.
    /// `None` stands for one that cannot be read.
    pub fn lead(&mut self, mut journal: Option<Journal>, written: Time) {
        self.follow();
        self.reclaims = Reclaims::inheriting(journal.iter().flat_map(|journal| journal.claimants.clone()).collect());
        let kept = journal.as_mut().map(|journal| std::mem::take(&mut journal.kept));
        self.workloads.lead(kept.unwrap_or_default(), written, self.now);
        self.scheduler.lead(journal, written, &mut self.limits);
        for (id, inherited) in self.scheduler.reservations().of_predecessors() {
            self.pricing.inherited(id, &inherited.namespace, &inherited.charge);
        }
        self.settle();
    }

    /// Every watch has shown all that the cluster held at [`Scheduler::catch_up_from`], so spending may begin.
    pub fn open(&mut self) {
        if self.scheduler.open(self.now.steady) {
            self.notices = Some(Box::new(Notices::new(&self.view())));
            self.workloads.open(&self.scheduler, &mut self.limits, self.now);
            self.pricing.out.touch(Fact::Rules);
            self.settle();
        }
    }

    /// Stops giving room away, ahead of a clean stop.
    pub fn close(&mut self) {
        self.scheduler.close();
        self.notices = None;
        self.settle();
    }

    /// Ends the term, if there is one.
    pub fn follow(&mut self) {
        self.reclaims.redo(self.limits.ledger_mut());
        (self.tickets, self.audits, self.notices, self.reclaims) = Default::default();
        self.scheduler.follow(&mut self.limits);
        self.settle();
        self.workloads.follow(&mut self.limits);
        self.settle();
    }

    /// The journal to write next. Write one at a time, each conditional on the Lease's version.
    ///
    /// `None` leaves an unreadable one in place until it has run out, so that a successor of any release is as cautious.
    pub fn draft_journal(&mut self) -> (Revision, Option<Journal>) {
        self.tickets.expire(self.now.steady);
        let (kept, claimants) = (self.workloads.for_journal(self.now.steady), self.reclaims.claimants());
        self.scheduler.draft_journal(kept, claimants, &self.limits, self.now)
    }

    /// What has changed since the last call, for a [`Meter`](crate::metering::Meter).
    pub fn take_touched(&mut self) -> Touched {
        std::mem::take(&mut self.limits.ledger_mut().touched)
    }

    /// Hands an event to its part. Returns the object that it shows, with its version unless it has gone.
    fn route(&mut self, event: Event) -> Option<(Uid, Option<Version>)> {
        match event {
            Event::Pod(pod) => {
                match self.view().pod(pod.id.uid).map(|known| known.id.version) {
                    // etcd has been restored, so nothing that was learnt of the pod since then holds.
                    Some(known) if pod.id.version < known => self.apply(Event::PodDeleted(pod.id.uid)),
                    None if pod.gate != Gate::Open => {
                        self.scheduler.overtake((&pod.id.namespace, pod.family), None, self.now.steady);
                    }
                    _ => {}
                }
                let (shown, reserved) =
                    ((pod.id.uid, Some(pod.id.version)), self.scheduler.reservations().reserved_for(&pod.id));
                self.audits.note_omissions(&pod, self.limits.ledger());
                self.volumes.set_mounts(&pod, true);
                self.pricing.set_pod(pod, reserved, context!(self));
                return Some(shown);
            }
            Event::PodDeleted(uid) => {
                if let Some(pod) = self.pricing.remove_pod(uid, context!(self)) {
                    self.audits.note_omissions(&pod, self.limits.ledger());
                    self.volumes.set_mounts(&pod, false);
                }
                return Some((uid, None));
            }
            Event::Claim(claim) => {
                let (uid, version) = (claim.id.uid, claim.id.version);
                let facts = self.volumes.set_claim(uid, Some(claim));
                self.pricing.reprice(Dependent::Claim(uid), context!(self));
                self.touch(facts);
                return Some((uid, Some(version)));
            }
            Event::ClaimDeleted(uid) => {
                self.volumes.claim(uid).into_iter().for_each(|claim| self.pricing.remove_claim(&claim.id));
                let facts = self.volumes.set_claim(uid, None);
                self.touch(facts);
                self.notify(|notices, _| notices.forget_claim(uid));
                return Some((uid, None));
            }
            Event::Vms(change) => {
                let shown = change.vmi();
                self.pricing.change_vms(change, self.now.steady);
                return shown;
            }
            Event::Counted(object) => {
                self.pricing.count(&object, true);
                return Some((object.id.uid, Some(object.id.version)));
            }
            Event::CountedDeleted(object) => {
                self.pricing.count(&object, false);
                return Some((object.id.uid, None));
            }
            Event::Devices(change) => {
                let shown = change.claim();
                self.pricing.change_devices(change, &self.limits);
                return shown;
            }
            Event::Limits(change) => self.change_limits(change),
            Event::Volumes(change) => self.change_volumes(change),
            Event::Workloads(change) => self.workloads.apply(change, self.limits.ledger_mut()),
            Event::Calculators(calculators) => {
                self.pricing.set_calculators(calculators, self.now);
                // Which limits can be charged at all depends on whether there are calculators.
                self.notify(|notices, view| notices.review_quotas(view.ledger.keys()));
            }
            Event::WatchesCurrent(current) => self.scheduler.set_watches_current(current),
        }
        None
    }

    fn follow_grants(&mut self) {
        if self.limits.is_behind(self.now.wall) {
            self.change_limits(LimitsChange::Time);
        }
    }

    fn reclaiming<T>(&mut self, act: impl FnOnce(&mut Reclaims, &mut Scene<'_>) -> T) -> T {
        let Self { now, limits, scheduler, workloads, pricing, reclaims, .. } = self;
        let (pods, devices) = (pricing.pods(), pricing.devices());
        act(reclaims, &mut Scene { now: *now, limits, scheduler, workloads, pods, devices })
    }

    fn change_limits(&mut self, change: LimitsChange) {
        let effects = self.limits.apply(change, self.now.wall);
        let ledger = self.limits.ledger();
        if effects.quotas.iter().any(QuotaKey::is_node)
            || effects.namespaces.iter().any(|it| !ledger.nodes_of(it).is_empty())
        {
            self.reclaims.redo(self.limits.ledger_mut());
        }
        effects.namespaces.iter().for_each(|name| self.scheduler.requeue(name));
        self.pricing.limits_changed(&effects, &self.limits);
        self.workloads.limits_changed(effects.namespaces.iter(), &mut self.limits, self.now);
        self.settle();
        effects.quotas.iter().for_each(|key| self.audits.review(key, self.limits.ledger()));
        let prices = self.pricing.read(context!(self));
        let rebounded: Vec<&Name> =
            effects.namespaces.iter().filter(|name| self.bounds.review(name, &prices)).collect();
        self.notify(|notices, view| {
            notices.review_quotas(&effects.quotas);
            effects.regated.iter().chain(rebounded).for_each(|name| notices.review_quotas_in(name, view));
            effects.regated.iter().for_each(|name| notices.review_claims_in(name, view));
        });
    }

    fn change_volumes(&mut self, change: VolumesChange) {
        let VolumesEffects { facts, rescues, protection } = self.volumes.apply(change);
        self.touch(facts);
        for (claim, under_way) in rescues {
            self.pricing.set_rescue(&claim, under_way);
            self.notify(|notices, view| notices.review_quotas_in(&claim.id.namespace, view));
        }
        if protection {
            self.notify(Notices::review_all_claims);
        }
    }

    fn touch(&mut self, facts: Vec<Fact>) {
        facts.into_iter().for_each(|fact| self.pricing.out.touch(fact));
    }

    /// Passes demands to the scheduler and its decisions to the pricers, until neither has more to say. That ends, since
    /// a price touches facts only when it changes. Every public method leaves the engine settled.
    fn settle(&mut self) {
        loop {
            for demand in self.pricing.out.demands.drain(..) {
                self.scheduler.meet(demand, &mut self.limits);
            }
            for mut step in self.pricing.out.moves.drain(..) {
                step.reclaimed |= self.reclaims.is_victim(step.member.uid());
                self.workloads.note(&step, &self.scheduler, &mut self.limits, self.now);
            }
            self.scheduler.out.decided.drain(..).for_each(|decided| self.pricing.learn(decided));
            let rebooked = self.limits.ledger_mut().take_rebooked();
            rebooked.into_iter().for_each(|id| self.pricing.out.touch(Fact::Quota(id)));
            self.spread_news();
            let Some(stale) = self.pricing.out.next_stale() else { break };
            self.pricing.reprice(stale, context!(self));
        }
        // Only now, so that a workload is judged by all its pods.
        self.workloads.review(&mut self.scheduler, &mut self.limits);
        self.pricing.out.news.append(&mut self.workloads.news);
        self.spread_news();
    }

    fn spread_news(&mut self) {
        let mut all = std::mem::take(&mut self.pricing.out.news);
        if !all.is_empty() && !self.limits.ledger().stakes().is_empty() {
            self.reclaims.stir();
        }
        for news in all.drain(..) {
            if let News::Priced(pod, paid) = &news
                && self.bounds.note(pod, paid.as_ref(), &self.pricing.read(context!(self)))
            {
                self.notify(|notices, view| notices.review_quotas_in(&pod.namespace, view));
            }
            self.notify(|notices, view| notices.hear(news, view));
        }
        // It keeps its capacity.
        self.pricing.out.news = all;
    }

    fn release_what_fits(&mut self) {
        if !self.scheduler.is_spending() {
            return;
        }
        let mut actions = Vec::new();
        self.reclaiming(|reclaims, scene| reclaims.step(scene, &mut actions));
        self.scheduler.out.actions.append(&mut actions);
        self.settle();
        for _ in 0..RELEASES_PER_STEP {
            let claimant = self.reclaiming(Reclaims::next);
            let Self { workloads, scheduler, limits, pricing, .. } = self;
            let claimant = claimant.and_then(|entry| workloads.give_turn(entry, scheduler, limits, pricing.pods()));
            let Some(uid) = claimant.or_else(|| workloads.next(scheduler, limits, pricing.pods())) else {
                self.workloads.end_releases(&mut self.scheduler, &mut self.limits, self.now);
                return self.settle();
            };
            match self.pricing.clear(uid, context!(self)) {
                Clearance::Go => self.scheduler.release(uid),
                Clearance::Confirm => self.scheduler.keep_room(uid),
                Clearance::Hold(_) => {}
            }
            self.settle();
        }
        self.scheduler.out.actions.push(Action::StepAgain);
    }

    fn admission(&mut self) -> Admission<'_> {
        let Self { now, tickets, limits, scheduler, pricing, workloads, volumes, .. } = self;
        Admission { now: *now, tickets, limits, scheduler, pricing, workloads, volumes }
    }

    fn notify(&mut self, tell: impl FnOnce(&mut Notices, &View<'_>)) {
        if let Some(mut notices) = self.notices.take() {
            tell(&mut notices, &self.view());
            self.notices = Some(notices);
        }
    }
}
