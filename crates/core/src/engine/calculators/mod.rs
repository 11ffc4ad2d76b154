//! Keeps track of what sidecar calculators say that pods cost. The caller does the asking.
//!
//! No pod is let in at a price that they did not give, and no room is spent that a running pod of
//! unknown price may hold. With no calculators, nothing is kept here.

mod agenda;
mod spending;

use super::waivers::Subject;
use super::{Action, Engine, Kind, Notice, Timer};
use crate::ids::ObjectRef;
use crate::ledger::Account;
use crate::pod::{Gate, Pod};
use crate::price::calculated::Appraisal;
use crate::queue::Rank;
use crate::reason::{Reason, Unpriced};
use crate::{Resource, Time, Uid, Usage};
use agenda::{Agenda, Failure, Folder, Price, Sheet, Urgency};
use std::collections::BTreeSet;
use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// A price usually comes within milliseconds. That is not worth an event.
const EXPLAIN_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Calculators {
    #[default]
    None,
    /// Some that should answer do not, for this reason.
    Missing(String),
    Ready,
}

#[derive(Debug, Default)]
pub(super) struct Appraisals {
    calculators: Calculators,
    agenda: Agenda,
    /// Waiting pods that have been priced, at their present version, since the last step.
    fresh: BTreeSet<Uid>,
    next_unparking: Time,
}

impl Appraisals {
    fn sheet(&self, id: &ObjectRef) -> Option<&Sheet> {
        self.agenda.folders.get(&id.namespace)?.sheets.get(&id.uid)
    }
}

impl Engine {
    pub fn has_calculators(&self) -> bool {
        !matches!(self.appraisals.calculators, Calculators::None)
    }

    /// Whether the calculators' price for a pod of this namespace would count anywhere.
    pub fn wants_appraisals(&self, namespace: &str) -> bool {
        self.has_calculators() && self.ledger.quotas_in(namespace).next().is_some()
    }

    pub fn pod_count(&self) -> usize {
        self.pods.len()
    }

    /// Call it whenever a calculator comes or goes. Every price is then unknown until it has been asked for again.
    pub fn set_calculators(&mut self, calculators: Calculators) {
        let before = std::mem::replace(&mut self.appraisals.calculators, calculators);
        let mut uids: Vec<Uid> = self.pods.keys().copied().collect();
        uids.sort_unstable();
        match (before, &self.appraisals.calculators) {
            (Calculators::None, Calculators::None) => return,
            (Calculators::Missing(_), Calculators::Missing(_)) => {}
            (_, Calculators::None) => {
                // An answer may still be on its way, and must find its question.
                let folders = &mut self.appraisals.agenda.folders;
                folders.retain(|_, folder| folder.asking.is_some());
                folders.values_mut().for_each(Folder::clear);
            }
            _ => uids.iter().for_each(|uid| self.doubt(*uid)),
        }
        self.appraisals.fresh.clear();
        // Which limits can be charged at all depends on whether there are calculators.
        self.changed.extend(self.ledger.keys().cloned());
        for uid in uids {
            if self.term.lifts.recall(uid) { self.unlift(uid) } else { self.reprice(uid) }
        }
        self.settle_dependents();
    }

    /// The next pod to ask about, as it is now. Each must be answered with [`Engine::appraised`].
    pub fn next_to_appraise(&mut self) -> Option<ObjectRef> {
        if self.appraisals.calculators != Calculators::Ready {
            return None;
        }
        let matters = |namespace: &crate::Name| self.ledger.quotas_in(namespace).next().is_some();
        let rank = |uid| self.pods.get(&uid).map(|record| Rank::of(&record.pod));
        let uid = self.appraisals.agenda.next(self.now.steady, matters, rank)?;
        self.pod(uid).map(|pod| pod.id.clone())
    }

    pub fn appraised(&mut self, asked: &ObjectRef, appraisal: Appraisal) {
        let Some(folder) = self.appraisals.agenda.folders.get_mut(&asked.namespace) else { return };
        // A confirmation is accepted even so, or a busy namespace could keep a pod waiting for ever.
        let is_fresh = folder.asking.take() == Some(Urgency::Confirming) || !folder.thinned;
        let sheet = folder.sheets.get_mut(&asked.uid).filter(|sheet| !sheet.overtaken);
        let (Some(sheet), Some(record)) = (sheet, self.pods.get(&asked.uid)) else {
            return self.appraisals.agenda.drop_if_empty(&asked.namespace);
        };
        let (pod, last) = (&record.pod, sheet.failure.take());
        sheet.quiet_until = Time::default();
        let price = match appraisal {
            Appraisal::Unmatched => Some(Price::Own),
            Appraisal::Matched(usage) => Some(Price::Matched(usage)),
            Appraisal::Failed(why) => {
                let pause = last.as_ref().map_or(FIRST_PAUSE, |last| (last.pause * 2).min(LONGEST_PAUSE));
                let since = last.as_ref().map_or(self.now.steady, |last| last.since);
                let told = pod.gate == Gate::Open && self.term.is_open();
                if told && last.is_none_or(|last| !last.told) {
                    let reason = Reason::Unpriced(Unpriced::Failed(why.clone()));
                    let notice = Notice::once(Kind::Pod, pod.id.clone(), reason.code(), reason.to_string());
                    self.actions.push(Action::Notice(Notice { gist: reason.gist(), ..notice }));
                }
                sheet.failure = Some(Failure { why, since, pause, retry_at: self.now.steady + pause, told });
                self.timers.set(self.now.steady + pause, Timer::Appraise(asked.uid));
                None
            }
        };
        let stands = price.as_ref() == Some(&sheet.price);
        if let Some(price) = price {
            (sheet.price, sheet.known) = (price, true);
            if is_fresh && pod.gate != Gate::Open && pod.id.version == asked.version && self.term.is_spending() {
                self.appraisals.fresh.insert(asked.uid);
            }
        }
        if (!stands || self.term.lifts.is_confirming(asked.uid)) && self.term.lifts.recall(asked.uid) {
            self.unlift(asked.uid);
        } else {
            self.reprice(asked.uid);
        }
        self.settle_dependents();
    }

    pub(super) fn appraise_again(&mut self, uid: Uid) {
        let failure = self.pod(uid).and_then(|pod| self.appraisals.sheet(&pod.id)?.failure.as_ref());
        if failure.is_some_and(|failure| failure.retry_at <= self.now.steady) {
            self.want_appraisal(uid, Urgency::Changed);
        }
    }

    fn want_appraisal(&mut self, uid: Uid, urgency: Urgency) {
        if let Some(record) = self.pods.get(&uid)
            && let Some(folder) = self.appraisals.agenda.folders.get_mut(&record.pod.id.namespace)
        {
            folder.want(uid, urgency, Rank::of(&record.pod));
        }
    }

    /// Makes a pod's price unknown. A running pod stays charged its last one meanwhile.
    fn doubt(&mut self, uid: Uid) {
        let now = self.now;
        let Some(pod) = self.pods.get(&uid).map(|record| &record.pod).filter(|pod| !pod.is_over(now.wall)) else {
            return;
        };
        let folders = &mut self.appraisals.agenda.folders;
        let folder = folders.entry(pod.id.namespace.clone()).or_insert_with(|| Folder::new(now.steady));
        let sheet = folder.sheets.entry(uid).or_default();
        (sheet.known, sheet.overtaken, sheet.failure) = (false, true, None);
        if pod.gate == Gate::Open {
            folder.want(uid, Urgency::Blocking, Rank::of(pod));
        } else {
            sheet.quiet_until = now.steady + EXPLAIN_AFTER;
            self.timers.set(sheet.quiet_until, Timer::Reprice(uid));
            folder.want(uid, Urgency::Waiting, Rank::of(pod));
        }
    }

    /// Notes that the watch has shown a pod. Call it while the pod's promises still stand.
    pub(super) fn pod_shown(&mut self, uid: Uid, before: &Pod) {
        let Some(pod) = self.pod(uid) else { return };
        let is_new = self.appraisals.sheet(&pod.id).is_none();
        if !is_new && pod.id.version == before.id.version {
            return;
        }
        let promised = self.promised_price(pod).filter(|_| self.is_bound(pod));
        let started = pod.gate == Gate::Open && (is_new || before.gate != Gate::Open);
        let namespace = pod.id.namespace.clone();
        if is_new || promised.is_some() || pod.traits != before.traits || !pod.plain.within(&before.plain) {
            self.doubt(uid);
        }
        self.want_appraisal(uid, Urgency::Changed);
        self.appraisals.fresh.remove(&uid);
        let Some(folder) = self.appraisals.agenda.folders.get_mut(&namespace) else { return };
        folder.stirred |= started;
        if let Some((sheet, usage)) = folder.sheets.get_mut(&uid).zip(promised) {
            (sheet.price, sheet.known) = (Price::Promised(usage), self.appraisals.calculators == Calculators::Ready);
        }
    }

    /// What was reserved for the write that made this version of a pod.
    fn promised_price(&self, pod: &Pod) -> Option<Usage> {
        let promises = self.term.promises.for_object(pod.id.uid).filter_map(|id| self.term.promises.get(id));
        let landed = promises.filter(
            |promise| matches!(promise.purpose, super::promises::Purpose::Write(_, _, before) if pod.id.version > before),
        );
        let largest = landed.map(|promise| promise.charge.usage.clone()).reduce(|one, other| one.larger(&other))?;
        // The new version may be another write's, so an update must not lower the price before it is asked for.
        let paid = self.ledger.paid(&pod.id.namespace, &Account::Pod(pod.id.name.clone()), pod.id.uid);
        let largest = paid.map_or(largest.clone(), |paid| largest.larger(&paid.usage));
        Some(largest.only(|resource| ![Resource::WAIVER, Resource::POD_COUNT].contains(resource)))
    }

    /// Notes whether a pod is `charged`, or with `None` that it is over or gone.
    pub(super) fn pod_settled(&mut self, id: &ObjectRef, charged: Option<bool>) {
        let Some(folder) = self.appraisals.agenda.folders.get_mut(&id.namespace) else { return };
        match charged {
            None if folder.sheets.contains_key(&id.uid) => {
                self.appraisals.fresh.retain(|uid| !folder.sheets.contains_key(uid));
                folder.remove(id.uid);
            }
            Some(true) if folder.sheets.get(&id.uid).is_some_and(|sheet| !sheet.known) => {
                folder.unknown.insert(id.uid);
            }
            _ => {
                folder.unknown.remove(&id.uid);
            }
        }
        if folder.unknown.is_empty() {
            std::mem::take(&mut folder.parked).into_iter().for_each(|uid| self.dependents.mark(Subject::Pod(uid)));
        }
        self.appraisals.agenda.drop_if_empty(&id.namespace);
    }
}
