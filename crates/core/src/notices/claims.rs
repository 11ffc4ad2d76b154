//! What the leader has to say or write about claims, and about the pods that work on them.

use crate::action::{Action, ActionKind, Notice};
use crate::object::claim::{Claim, Key, Serves};
use crate::object::pod::Gate;
use crate::price::outbox::Dependent;
use crate::price::waivers::Candidate;
use crate::time::Timers;
use crate::view::View;
use crate::volumes::chain::Unearned;
use crate::volumes::checks::Fault;
use crate::volumes::settings::{HostPath, Protection};
use crate::{Name, Uid};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

/// A worker is often seen a moment before its claim. That is not worth an event.
const EXPLAIN_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default)]
pub(super) struct ClaimNotices {
    /// Claims whose finalizer or holders may need attention.
    to_review: BTreeSet<Key>,
    /// Claims that have been reported for reaching a hostPath volume.
    host_paths: HashSet<Uid>,
    /// What each worker or helper claim was last told of why it pays, and when to look at that.
    told: HashMap<Dependent, Unearned>,
    to_tell: Timers<Dependent>,
    marked: HashSet<Dependent>,
}

impl ClaimNotices {
    /// Notes a claim whose state or holders have changed, if that may call for anything.
    fn review(&mut self, claim: &Claim, view: &View<'_>) {
        let protects = || view.claims().protection_in(&claim.id.namespace) == Protection::Postpone;
        if claim.deleting.is_some() || claim.protected || protects() {
            self.to_review.insert(claim.key());
        }
    }

    pub fn review_all_in(&mut self, namespace: &Name, view: &View<'_>) {
        view.volumes.claims_in(namespace).for_each(|claim| self.review(claim, view));
        if view.limits.is_terminating(namespace) {
            let sources = view.volumes.cloned_from(namespace).filter_map(|key| view.volumes.claim_named(&key));
            sources.for_each(|claim| self.review(claim, view));
        }
    }

    pub fn use_changed(&mut self, key: &Key, view: &View<'_>, actions: &mut Vec<Action>) {
        if let Some(claim) = view.volumes.claim_named(key) {
            self.review(claim, view);
            self.report_host_path(claim, view, actions);
        }
    }

    pub fn forget_claim(&mut self, uid: Uid) {
        self.host_paths.remove(&uid);
    }

    /// A pod that has started cannot be held when its claim binds, so it and the claim get an event.
    fn report_host_path(&mut self, claim: &Claim, view: &View<'_>, actions: &mut Vec<Action>) {
        let volume = claim.volume.as_ref().and_then(|name| view.volumes.catalog.volume(name));
        let is_wanted = view.volumes.policy.host_path != HostPath::Allow && view.limits.is_gated(&claim.id.namespace);
        if !is_wanted || volume.is_none_or(|volume| !volume.host_path) {
            return;
        }
        let users = view.volumes.mounted_by(&claim.key()).filter_map(|uid| view.prices.pods.record(uid));
        let started: Vec<_> =
            users.filter(|user| user.charged).map(|user| (ActionKind::Pod, user.pod.id.clone())).collect();
        if !started.is_empty() && self.host_paths.insert(claim.id.uid) {
            let fault = Fault::HostPath(claim.id.name.clone());
            let notice = |(kind, object)| Action::Notice(Notice::once(kind, object, fault.code(), fault.to_string()));
            actions.extend(started.into_iter().chain([(ActionKind::Claim, claim.id.clone())]).map(notice));
        }
    }

    pub fn judged(&mut self, dependent: Dependent, view: &View<'_>, actions: &mut Vec<Action>) {
        let Some(candidate) = view.prices.waivers.get(dependent) else {
            self.told.remove(&dependent);
            self.marked.remove(&dependent);
            return;
        };
        if !candidate.is_free() {
            self.to_tell.set(view.now.steady + EXPLAIN_AFTER, dependent);
        }
        // A worker's being free, and the cap, must survive a restart, so one that was let in free is marked.
        if let Dependent::Pod(uid) = dependent
            && let Some(pod) = view.pod(uid).filter(|pod| pod.gate == Gate::Open)
            && pod.worker().is_some_and(|worker| !worker.waived)
            && (candidate.counts() || candidate.is_free())
            && self.marked.insert(dependent)
        {
            actions.push(Action::MarkWaived(pod.id.clone()));
        }
    }

    pub fn step(&mut self, view: &View<'_>, actions: &mut Vec<Action>) {
        while let Some(dependent) = self.to_tell.pop_due(view.now.steady) {
            actions.extend(self.explain_charge(dependent, view).map(Action::Notice));
        }
        actions.extend(std::mem::take(&mut self.to_review).into_iter().map(Action::ReviewClaim));
    }

    fn explain_charge(&mut self, dependent: Dependent, view: &View<'_>) -> Option<Notice> {
        let Candidate { charged: Some(why), serves, key, disk, .. } = view.prices.waivers.get(dependent)? else {
            return None;
        };
        // A VM's only state claim is simply its own.
        let ordinary =
            matches!(serves, Some(Serves::State(_))) && matches!(why, Unearned::PaysForState | Unearned::Unproven);
        if ordinary || *why == Unearned::Mode || !view.limits.is_gated(&key.0) {
            return None;
        }
        let notice = match dependent {
            Dependent::Pod(uid) => {
                let noun = if disk.is_none() { "recovery pod" } else { "CDI worker" };
                let message = format!("this {noun} is charged as a plain pod: {why}");
                Notice::once(ActionKind::Pod, view.pod(uid)?.id.clone(), "WorkerCharged", message)
            }
            Dependent::Claim(uid) => {
                let message = format!("this helper claim is charged in full: {why}");
                Notice::once(ActionKind::Claim, view.volumes.claim(uid)?.id.clone(), "HelperCharged", message)
            }
            Dependent::Reservation(_) => return None,
        };
        let before = self.told.insert(dependent, why.clone());
        (before.as_ref() != Some(why)).then_some(Notice { renewed: before.is_some(), ..notice })
    }
}
