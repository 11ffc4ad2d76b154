//! What the calculators' answers, or the lack of them, mean for a pod that wants room.

use super::answer;
use super::answer::is_calculable;
use super::questions::{Calculators, NamespacePrices, Questions, Source};
use crate::ids::ObjectRef;
use crate::limits::Limits;
use crate::limits::ledger::{Account, QuotaUsage};
use crate::object::pod::{Calculation, Pod};
use crate::price::pods::Pods;
use crate::reason::{Reason, Unpriced, Verdict};
use crate::{Resource, Time, Usage};
use std::time::Duration;

/// How long a running pod that the calculators keep failing on holds up other namespaces. It must not be for ever: its
/// tenant could then stop everyone who shares a cluster quota.
const SHARED_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub(crate) struct CalculatedPrices<'a> {
    pub(super) questions: &'a Questions,
    pub(super) pods: &'a Pods,
    pub(super) limits: &'a Limits,
    pub(super) now: Time,
}

impl<'a> CalculatedPrices<'a> {
    /// The quotas that could hold a pod back, whatever it turns out to cost.
    fn binding(self, pod: &Pod) -> impl Iterator<Item = &'a QuotaUsage> {
        let usages = self.limits.ledger().quotas_in(&pod.id.namespace).map(|(_, usage)| usage);
        usages.filter(|QuotaUsage { quota, .. }| {
            !quota.audit
                && quota.applies_to(&pod.scopes)
                && quota.limits.iter().any(|limit| is_calculable(&limit.resource))
        })
    }

    /// Whether a pod needs the calculators' price to be let in.
    pub fn is_needed_by(self, pod: &Pod) -> bool {
        self.questions.calculators != Calculators::None
            && self.limits.is_gated(&pod.id.namespace)
            && self.binding(pod).next().is_some()
    }

    /// A running pod of unknown price that may hold room in this pod's quotas.
    pub fn blocker(self, pod: &Pod) -> Option<&'a Pod> {
        if !self.is_needed_by(pod) {
            return None;
        }
        let may_block = |other: &Pod| {
            let failure = self.questions.price_of(&other.id).and_then(|price| price.failure.as_ref());
            other.id.namespace == pod.id.namespace
                || failure.is_none_or(|failure| self.now.since(failure.since) < SHARED_PATIENCE)
        };
        self.binding(pod).find_map(|usage| {
            let namespaces = usage.namespaces.keys().filter_map(|name| self.questions.namespaces.get(name));
            let mut unknown = namespaces.flat_map(|prices| &prices.unknown).filter_map(|uid| self.pods.get(*uid));
            unknown.find(|other| usage.quota.applies_to(&other.scopes) && may_block(other))
        })
    }

    /// Whether a new pod must take the gate for want of another's price.
    pub fn must_await_others(self, pod: &Pod) -> bool {
        let prices = self.questions.namespaces.get(&pod.id.namespace);
        (prices.is_some_and(NamespacePrices::has_newcomers) && self.is_needed_by(pod)) || self.blocker(pod).is_some()
    }

    /// What the pod in a webhook's request costs, given Tollgate's `own` price. `None` if that is not known.
    pub fn offered(self, pod: &Pod, own: Usage) -> Option<Usage> {
        match (&self.questions.calculators, pod.calculation.as_deref()) {
            (Calculators::None, _) | (Calculators::Ready, Some(Calculation::Unmatched)) => Some(own),
            (Calculators::Ready, Some(Calculation::Matched(matched))) => {
                Some(answer::total(pod, self.limits.settings().mode, &own, matched))
            }
            _ => (!self.is_needed_by(pod)).then_some(own),
        }
    }

    /// Amends Tollgate's own verdict on a stored pod.
    pub fn amend(self, pod: &Pod, verdict: Verdict) -> Verdict {
        let (Verdict::Priced(own), Some(price)) = (&verdict, self.questions.price_of(&pod.id)) else { return verdict };
        let lacking = match (&self.questions.calculators, &price.failure) {
            _ if self.pods.is_admitted(pod) || !self.is_needed_by(pod) => None,
            (Calculators::Missing(why), _) => Some(Unpriced::Missing(why.clone())),
            (_, Some(failure)) => Some(Unpriced::Failed(failure.why.clone())),
            _ => (!price.known).then_some(Unpriced::Asking),
        };
        match (lacking, &price.source) {
            (Some(why), _) => Verdict::Held(Reason::Unpriced(why)),
            (None, Source::Own) => verdict,
            (None, Source::Matched(matched)) => {
                Verdict::Priced(answer::total(pod, self.limits.settings().mode, own, matched))
            }
            (None, Source::Reserved(usage)) => Verdict::Priced(usage.clone()),
        }
    }

    /// What the write that made this version of a pod was let in at, given the most that was `reserved` for it.
    pub fn admitted_price(self, pod: &Pod, reserved: Usage) -> Option<Usage> {
        // The new version may be another write's, so an update must not lower the price before it is asked for.
        let paid = self.limits.ledger().paid(&pod.id.namespace, &Account::Pod(pod.id.name.clone()), pod.id.uid);
        let largest = paid.map_or(reserved.clone(), |paid| reserved.larger(&paid.usage));
        let is_price = |resource: &Resource| ![Resource::WAIVER, Resource::POD_COUNT].contains(resource);
        self.is_needed_by(pod).then(|| largest.only(is_price))
    }

    /// Whether it is too early to tell a pod that it waits for its price.
    pub fn is_too_early_to_explain(self, id: &ObjectRef, reason: &Reason) -> bool {
        matches!(reason, Reason::Unpriced(_))
            && self.questions.price_of(id).is_some_and(|price| price.quiet_until > self.now)
    }
}
