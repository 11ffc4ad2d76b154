//! What the calculators' answers, or the lack of them, mean for a pod that wants room.

use super::Calculators;
use super::agenda::{Price, Urgency};
use crate::engine::waivers::Subject;
use crate::engine::{Engine, RetryCause};
use crate::ids::ObjectRef;
use crate::ledger::Tally;
use crate::pod::Pod;
use crate::price::Verdict;
use crate::price::calculated::{self, Appraisal, is_calculable};
use crate::reason::{Reason, Unpriced};
use crate::{Uid, Usage};
use std::time::Duration;

/// How often parked pods try again, in case the namespace that they wait for has left their quota.
const UNPARK_EVERY: Duration = Duration::from_secs(5);
/// How long a running pod that the calculators keep failing on holds up other namespaces. It must not be for ever: its
/// tenant could then stop everyone who shares a cluster quota.
const SHARED_PATIENCE: Duration = Duration::from_secs(60);

impl Engine {
    /// The quotas that could hold a pod back, whatever it turns out to cost.
    fn binding<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Tally> {
        let tallies = self.ledger.quotas_in(&pod.id.namespace).map(|(_, tally)| tally);
        tallies.filter(|Tally { quota, .. }| {
            !quota.audit
                && quota.applies_to(&pod.traits)
                && quota.limits.iter().any(|limit| is_calculable(&limit.resource))
        })
    }

    /// Whether a pod needs the calculators' price to be let in.
    pub(super) fn is_bound(&self, pod: &Pod) -> bool {
        self.has_calculators() && self.is_gated(&pod.id.namespace) && self.binding(pod).next().is_some()
    }

    /// A running pod of unknown price that may hold room in this pod's quotas.
    fn blocker(&self, pod: &Pod) -> Option<&Pod> {
        if !self.is_bound(pod) {
            return None;
        }
        let may_block = |other: &Pod| {
            let failure = self.appraisals.sheet(&other.id).and_then(|sheet| sheet.failure.as_ref());
            other.id.namespace == pod.id.namespace
                || failure.is_none_or(|failure| self.now.steady.since(failure.since) < SHARED_PATIENCE)
        };
        self.binding(pod).find_map(|tally| {
            let folders = tally.namespaces.keys().filter_map(|name| self.appraisals.agenda.folders.get(name));
            let mut unknown = folders.flat_map(|folder| &folder.unknown).filter_map(|uid| self.pod(*uid));
            unknown.find(|other| tally.quota.applies_to(&other.traits) && may_block(other))
        })
    }

    pub(in crate::engine) fn is_blocked(&self, pod: &Pod) -> bool {
        self.blocker(pod).is_some()
    }

    /// Whether a new pod must take the gate for want of another's price.
    pub(in crate::engine) fn must_await_others(&self, pod: &Pod) -> bool {
        let folder = self.appraisals.agenda.folders.get(&pod.id.namespace);
        (folder.is_some_and(|folder| folder.has_newcomers()) && self.is_bound(pod)) || self.is_blocked(pod)
    }

    /// What the pod in a webhook's request costs, given Tollgate's `own` price.
    pub(in crate::engine) fn price_offered(&self, pod: &Pod, own: Usage) -> Result<Usage, RetryCause> {
        match (&self.appraisals.calculators, pod.appraisal.as_deref()) {
            (Calculators::None, _) | (Calculators::Ready, Some(Appraisal::Unmatched)) => Ok(own),
            (Calculators::Ready, Some(Appraisal::Matched(matched))) => {
                Ok(calculated::total(pod, self.settings.mode, &own, matched))
            }
            _ if self.is_bound(pod) => Err(RetryCause::Unpriced),
            _ => Ok(own),
        }
    }

    /// Amends Tollgate's own verdict on a stored pod.
    pub(in crate::engine) fn consider_calculators(&self, pod: &Pod, verdict: Verdict) -> Verdict {
        let (Verdict::Priced(own), Some(sheet)) = (&verdict, self.appraisals.sheet(&pod.id)) else { return verdict };
        let lacking = match (&self.appraisals.calculators, &sheet.failure) {
            _ if self.is_admitted(pod) || !self.is_bound(pod) => None,
            (Calculators::Missing(why), _) => Some(Unpriced::Missing(why.clone())),
            (_, Some(failure)) => Some(Unpriced::Failed(failure.why.clone())),
            _ => (!sheet.known).then_some(Unpriced::Asking),
        };
        match (lacking, &sheet.price) {
            (Some(why), _) => Verdict::Held(Reason::Unpriced(why)),
            (None, Price::Own) => verdict,
            (None, Price::Matched(matched)) => {
                Verdict::Priced(calculated::total(pod, self.settings.mode, own, matched))
            }
            (None, Price::Promised(usage)) => Verdict::Priced(usage.clone()),
        }
    }

    /// Whether it is too early to tell a pod that it waits for its price.
    pub(in crate::engine) fn is_hushed(&self, id: &ObjectRef, reason: &Reason) -> bool {
        matches!(reason, Reason::Unpriced(_))
            && self.appraisals.sheet(id).is_some_and(|sheet| sheet.quiet_until > self.now.steady)
    }

    /// Takes the pod whose turn it is out of line if it may not be lifted yet. Says whether it did.
    ///
    /// Its price may rest on pods that have since ended, so it is asked for once more while its room is kept.
    pub(in crate::engine) fn detain(&mut self, uid: Uid) -> bool {
        let Some(pod) = self.pod(uid).filter(|pod| self.is_bound(pod)) else { return false };
        if let Some(blocker) = self.blocker(pod).map(|blocker| blocker.id.clone()) {
            // A tenant must not learn the names of another's pods.
            let name = (blocker.namespace == pod.id.namespace).then_some(blocker.name);
            if let Some(folder) = self.appraisals.agenda.folders.get_mut(&blocker.namespace) {
                folder.parked.insert(uid);
            }
            self.settle(uid, Verdict::Held(Reason::Unpriced(Unpriced::Running(name))), None);
        } else if self.appraisals.fresh.contains(&uid) {
            return false;
        } else {
            self.want_appraisal(uid, Urgency::Confirming);
            self.begin_confirming(uid);
        }
        true
    }

    pub(in crate::engine) fn unpark_now_and_then(&mut self) {
        if self.has_calculators() && self.appraisals.next_unparking <= self.now.steady {
            self.appraisals.next_unparking = self.now.steady + UNPARK_EVERY;
            let folders = self.appraisals.agenda.folders.values_mut();
            let parked = folders.flat_map(|folder| std::mem::take(&mut folder.parked));
            parked.for_each(|uid| self.dependents.mark(Subject::Pod(uid)));
        }
    }

    pub(in crate::engine) fn age_prices(&mut self) {
        self.appraisals.fresh.clear();
    }
}
