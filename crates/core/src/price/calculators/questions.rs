//! What the calculators have said of each pod, and which pod to ask them about next.

use crate::ids::ObjectRef;
use crate::schedule::demand::Rank;
use crate::{Name, Time, Uid, Usage};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound;
use std::time::Duration;

/// Each question carries all of a namespace's pods, so the pause between two refreshes grows with their number.
const REFRESH_PAUSE: Duration = Duration::from_secs(1);
const REFRESH_PAUSE_PER_POD: Duration = Duration::from_millis(100);
/// A price may rest on things that Tollgate does not watch.
const REFRESH_EVERY: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Calculators {
    #[default]
    None,
    /// Some that should answer do not, for this reason.
    Missing(String),
    Ready,
}

/// Why a pod must be asked about, most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    /// It runs, and its quotas can spend nothing until its price is known.
    Blocking,
    /// Its gate is about to be removed.
    Confirming,
    /// It cannot get in line without a price.
    Waiting,
    /// It has changed, or the last question failed.
    Changed,
    Refresh,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Source {
    /// Tollgate's own.
    #[default]
    Own,
    Matched(Usage),
    /// The whole price that a webhook let it in at.
    Reserved(Usage),
}

#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub why: String,
    /// When the first of these failures in a row came.
    pub since: Time,
    pub pause: Duration,
    pub retry_at: Time,
}

/// One unfinished pod.
#[derive(Clone, Debug, Default)]
pub(super) struct PodPrice {
    pub source: Source,
    /// The present calculators gave that price, for a pod no smaller than this one.
    pub known: bool,
    /// The price was put in doubt after the last question was sent, so its answer counts for nothing.
    pub overtaken: bool,
    pub failure: Option<Failure>,
    /// A wait for a price is worth an event only after this.
    pub quiet_until: Time,
    due: Option<(Urgency, Rank)>,
}

/// One namespace. Its pods are asked about one at a time, so that it can never crowd out the others.
#[derive(Clone, Debug, Default)]
pub(super) struct NamespacePrices {
    pub pods: HashMap<Uid, PodPrice>,
    /// The pods past the gate whose price is unknown.
    pub unknown: BTreeSet<Uid>,
    /// Pods of any namespace that left the line because of those.
    pub parked: BTreeSet<Uid>,
    /// A pod has started or ended since the last refresh, which may change what the others cost.
    pub changed: bool,
    pub asking: Option<Urgency>,
    /// A pod has ended since the last question was sent.
    pub lost_a_pod: bool,
    due: BTreeMap<Urgency, BTreeMap<Rank, Uid>>,
    refreshed: Time,
}

impl NamespacePrices {
    pub fn new(now: Time) -> Self {
        Self { refreshed: now, ..Self::default() }
    }

    /// Forgets all but a question that is under way.
    pub fn clear(&mut self) {
        *self = Self { asking: self.asking, ..Self::new(self.refreshed) };
    }

    pub fn want(&mut self, uid: Uid, urgency: Urgency, rank: Rank) {
        let Some(pod) = self.pods.get_mut(&uid) else { return };
        if pod.due.is_none_or(|(before, _)| urgency < before) {
            let before = pod.due.replace((urgency, rank));
            self.unlist(before);
            self.due.entry(urgency).or_default().insert(rank, uid);
        }
    }

    fn unlist(&mut self, due: Option<(Urgency, Rank)>) {
        if let Some((urgency, rank)) = due
            && self.due.get_mut(&urgency).is_some_and(|pods| pods.remove(&rank).is_some() && pods.is_empty())
        {
            self.due.remove(&urgency);
        }
    }

    pub fn remove(&mut self, uid: Uid) {
        self.unknown.remove(&uid);
        if let Some(pod) = self.pods.remove(&uid) {
            self.unlist(pod.due);
            (self.changed, self.lost_a_pod) = (true, true);
        }
    }

    /// Whether some pod would stand in line if it had its price.
    pub fn has_newcomers(&self) -> bool {
        self.asking == Some(Urgency::Waiting) || self.due.contains_key(&Urgency::Waiting)
    }

    fn needs_refresh(&self, now: Time) -> bool {
        let (since, pods) = (now.since(self.refreshed), u32::try_from(self.pods.len()).unwrap_or(u32::MAX));
        self.due.is_empty()
            && since >= REFRESH_PAUSE + REFRESH_PAUSE_PER_POD * pods
            && (self.changed || since >= REFRESH_EVERY)
    }

    fn has_work(&self, now: Time) -> bool {
        self.asking.is_none() && !self.pods.is_empty() && (!self.due.is_empty() || self.needs_refresh(now))
    }

    fn take(&mut self, now: Time, rank: impl Fn(Uid) -> Option<Rank>) -> Option<Uid> {
        if self.needs_refresh(now) {
            (self.refreshed, self.changed) = (now, false);
            let pods: Vec<_> = self.pods.keys().filter_map(|uid| Some((*uid, rank(*uid)?))).collect();
            pods.into_iter().for_each(|(uid, rank)| self.want(uid, Urgency::Refresh, rank));
        }
        let (urgency, uid) = self.due.iter().find_map(|(urgency, pods)| Some((*urgency, *pods.values().next()?)))?;
        let pod = self.pods.get_mut(&uid)?;
        pod.overtaken = false;
        let due = pod.due.take();
        self.unlist(due);
        (self.asking, self.lost_a_pod) = (Some(urgency), false);
        Some(uid)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Questions {
    pub calculators: Calculators,
    pub namespaces: BTreeMap<Name, NamespacePrices>,
    /// The namespace that had the last turn.
    turn: Name,
}

impl Questions {
    pub fn price_of(&self, pod: &ObjectRef) -> Option<&PodPrice> {
        self.namespaces.get(&pod.namespace)?.pods.get(&pod.uid)
    }

    /// The most pressing pod of the next namespace that `matters`, in turn.
    pub fn next(
        &mut self,
        now: Time,
        matters: impl Fn(&Name) -> bool,
        rank: impl Fn(Uid) -> Option<Rank>,
    ) -> Option<Uid> {
        let later = self.namespaces.range::<Name, _>((Bound::Excluded(&self.turn), Bound::Unbounded));
        let mut in_turn = later.chain(self.namespaces.range::<Name, _>(..=&self.turn));
        self.turn = in_turn.find(|(name, prices)| prices.has_work(now) && matters(name))?.0.clone();
        self.namespaces.get_mut(&self.turn)?.take(now, rank)
    }

    pub fn drop_if_empty(&mut self, namespace: &Name) {
        if self.namespaces.get(namespace).is_some_and(|prices| prices.pods.is_empty() && prices.asking.is_none()) {
            self.namespaces.remove(namespace);
        }
    }
}
