//! Keeps track of what sidecar calculators say that pods cost. The engine's caller does the asking.
//!
//! No pod is let in at a price that they did not give, and no room is spent that a running pod of
//! unknown price may hold. With no calculators, nothing is kept here.

pub mod answer;
mod questions;
mod spending;

pub use questions::Calculators;

use super::outbox::{News, Outbox};
use super::pods::{Pods, Record, Release};
use crate::ids::ObjectRef;
use crate::limits::Limits;
use crate::object::pod::{Calculation, Gate, Pod};
use crate::reason::{Reason, Unpriced};
use crate::schedule::demand::{Demand, Rank};
use crate::settings::Queueing;
use crate::time::Timers;
use crate::{Name, Now, Time, Uid, Usage};
use questions::{Failure, NamespacePrices, Questions, Source, Urgency};
use std::collections::BTreeSet;
use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// A price usually comes within milliseconds. That is not worth an event.
const EXPLAIN_AFTER: Duration = Duration::from_secs(2);
/// How often parked pods try again, in case the namespace that they wait for has left their quota.
const UNPARK_EVERY: Duration = Duration::from_secs(5);

pub(crate) use spending::CalculatedPrices;

#[derive(Clone, Debug, Default)]
pub(crate) struct Calculations {
    questions: Questions,
    /// Waiting pods that have been priced, at their present version, since the last step.
    fresh: BTreeSet<Uid>,
    retries: Timers<Uid>,
    next_unparking: Time,
}

/// Whether the pod whose turn it is may be released.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Clearance {
    Go,
    /// Its price may rest on pods that have since ended, so it is asked for once more while its room is kept.
    Confirm,
    Hold(Reason),
}

/// The order in which one namespace's pods are asked about. No room is given by it.
fn rank(pod: &Pod) -> Rank {
    Rank::of(pod, &Queueing::default())
}

impl Calculations {
    pub fn are_in_use(&self) -> bool {
        self.questions.calculators != Calculators::None
    }

    pub fn prices<'a>(&'a self, pods: &'a Pods, limits: &'a Limits, now: Time) -> CalculatedPrices<'a> {
        CalculatedPrices { questions: &self.questions, pods, limits, now }
    }

    pub fn set(&mut self, calculators: Calculators, pods: &Pods, now: Now, out: &mut Outbox) {
        let before = std::mem::replace(&mut self.questions.calculators, calculators);
        match (before, &self.questions.calculators) {
            (Calculators::None, Calculators::None) => return,
            (Calculators::Missing(_), Calculators::Missing(_)) => {}
            (_, Calculators::None) => {
                // An answer may still be on its way, and must find its question.
                self.questions.namespaces.retain(|_, prices| prices.asking.is_some());
                self.questions.namespaces.values_mut().for_each(NamespacePrices::clear);
            }
            _ => pods.all().for_each(|pod| self.doubt(pod, now, out)),
        }
        self.fresh.clear();
        for pod in pods.all() {
            out.demands.push(Demand::Recall(pod.id.uid));
            out.reprice(pod.id.uid);
        }
    }

    /// The next pod to ask about, as it is now. Each must be answered.
    pub fn next(&mut self, pods: &Pods, limits: &Limits, now: Time) -> Option<ObjectRef> {
        if self.questions.calculators != Calculators::Ready {
            return None;
        }
        let matters = |namespace: &Name| limits.quotas_over(namespace).next().is_some();
        let uid = self.questions.next(now, matters, |uid| pods.get(uid).map(rank))?;
        pods.get(uid).map(|pod| pod.id.clone())
    }

    /// `spending` says that this replica may release the pod in its next step.
    pub fn answer(
        &mut self,
        asked: &ObjectRef,
        answer: Calculation,
        pods: &Pods,
        spending: bool,
        now: Time,
        out: &mut Outbox,
    ) {
        let Some(prices) = self.questions.namespaces.get_mut(&asked.namespace) else { return };
        // A confirmation is accepted even if a pod has ended since, or a busy namespace could keep a pod waiting for ever.
        let is_fresh = prices.asking.take() == Some(Urgency::Confirming) || !prices.lost_a_pod;
        let price = prices.pods.get_mut(&asked.uid).filter(|price| !price.overtaken);
        let (Some(price), Some(Record { pod, release, .. })) = (price, pods.record(asked.uid)) else {
            return self.questions.drop_if_empty(&asked.namespace);
        };
        let last = price.failure.take();
        price.quiet_until = Time::default();
        let source = match answer {
            Calculation::Unmatched => Some(Source::Own),
            Calculation::Matched(usage) => Some(Source::Matched(usage)),
            Calculation::Failed(why) => {
                let pause = last.as_ref().map_or(FIRST_PAUSE, |last| (last.pause * 2).min(LONGEST_PAUSE));
                let since = last.map_or(now, |last| last.since);
                if pod.gate == Gate::Open {
                    out.news.push(News::CalculationFailed(pod.id.clone(), why.clone(), since));
                }
                price.failure = Some(Failure { why, since, pause, retry_at: now + pause });
                self.retries.set(now + pause, asked.uid);
                None
            }
        };
        if source.as_ref() != Some(&price.source) || *release == Release::Confirming {
            out.demands.push(Demand::Recall(asked.uid));
        }
        if let Some(source) = source {
            (price.source, price.known) = (source, true);
            if is_fresh && pod.gate != Gate::Open && pod.id.version == asked.version && spending {
                self.fresh.insert(asked.uid);
            }
        }
        out.reprice(asked.uid);
    }

    fn want(&mut self, pod: &Pod, urgency: Urgency) {
        if let Some(prices) = self.questions.namespaces.get_mut(&pod.id.namespace) {
            prices.want(pod.id.uid, urgency, rank(pod));
        }
    }

    /// Makes a pod's price unknown. A running pod stays charged its last one meanwhile.
    fn doubt(&mut self, pod: &Pod, now: Now, out: &mut Outbox) {
        if pod.is_over(now.wall) {
            return;
        }
        let namespaces = &mut self.questions.namespaces;
        let prices = namespaces.entry(pod.id.namespace.clone()).or_insert_with(|| NamespacePrices::new(now.steady));
        let price = prices.pods.entry(pod.id.uid).or_default();
        (price.known, price.overtaken, price.failure) = (false, true, None);
        if pod.gate != Gate::Open {
            price.quiet_until = now.steady + EXPLAIN_AFTER;
            out.reprice_at(price.quiet_until, pod.id.uid);
        }
        self.want(pod, if pod.gate == Gate::Open { Urgency::Blocking } else { Urgency::Waiting });
    }

    /// Notes that the watch has shown a pod, with the price that a webhook let this version in at.
    pub fn pod_shown(&mut self, pod: &Pod, before: &Pod, reserved: Option<Usage>, now: Now, out: &mut Outbox) {
        let is_new = self.questions.price_of(&pod.id).is_none();
        if !is_new && pod.id.version == before.id.version {
            return;
        }
        if is_new || reserved.is_some() || pod.scopes != before.scopes || !pod.plain.within(&before.plain) {
            self.doubt(pod, now, out);
        }
        self.want(pod, Urgency::Changed);
        self.fresh.remove(&pod.id.uid);
        let is_ready = self.questions.calculators == Calculators::Ready;
        let Some(prices) = self.questions.namespaces.get_mut(&pod.id.namespace) else { return };
        prices.changed |= pod.gate == Gate::Open && (is_new || before.gate != Gate::Open);
        if let Some((price, usage)) = prices.pods.get_mut(&pod.id.uid).zip(reserved) {
            (price.source, price.known) = (Source::Reserved(usage), is_ready);
        }
    }

    /// Notes whether a pod is `charged`, or with `None` that it is over or gone.
    pub fn pod_priced(&mut self, id: &ObjectRef, charged: Option<bool>, out: &mut Outbox) {
        let Some(prices) = self.questions.namespaces.get_mut(&id.namespace) else { return };
        match charged {
            None if prices.pods.contains_key(&id.uid) => {
                self.fresh.retain(|uid| !prices.pods.contains_key(uid));
                prices.remove(id.uid);
            }
            Some(true) if prices.pods.get(&id.uid).is_some_and(|price| !price.known) => {
                prices.unknown.insert(id.uid);
            }
            _ => {
                prices.unknown.remove(&id.uid);
            }
        }
        if prices.unknown.is_empty() {
            std::mem::take(&mut prices.parked).into_iter().for_each(|uid| out.reprice(uid));
        }
        self.questions.drop_if_empty(&id.namespace);
    }

    pub fn clear(&mut self, pod: &Pod, pods: &Pods, limits: &Limits, now: Time) -> Clearance {
        let known = self.prices(pods, limits, now);
        if let Some(blocker) = known.blocker(pod).map(|blocker| blocker.id.clone()) {
            if let Some(prices) = self.questions.namespaces.get_mut(&blocker.namespace) {
                prices.parked.insert(pod.id.uid);
            }
            // A tenant must not learn the names of another's pods.
            let name = (blocker.namespace == pod.id.namespace).then_some(blocker.name);
            Clearance::Hold(Reason::Unpriced(Unpriced::Running(name)))
        } else if !known.is_needed_by(pod) || self.fresh.contains(&pod.id.uid) {
            Clearance::Go
        } else {
            self.want(pod, Urgency::Confirming);
            Clearance::Confirm
        }
    }

    pub fn run_timers(&mut self, pods: &Pods, now: Time, out: &mut Outbox) {
        while let Some(uid) = self.retries.pop_due(now) {
            let is_due = |pod: &&Pod| {
                let failure = self.questions.price_of(&pod.id).and_then(|price| price.failure.as_ref());
                failure.is_some_and(|failure| failure.retry_at <= now)
            };
            if let Some(pod) = pods.get(uid).filter(is_due) {
                self.want(pod, Urgency::Changed);
            }
        }
        if self.are_in_use() && self.next_unparking <= now {
            self.next_unparking = now + UNPARK_EVERY;
            let parked = self.questions.namespaces.values_mut().flat_map(|prices| std::mem::take(&mut prices.parked));
            parked.for_each(|uid| out.reprice(uid));
        }
    }

    /// A price is fresh for one step.
    pub fn end_step(&mut self) {
        self.fresh.clear();
    }
}
