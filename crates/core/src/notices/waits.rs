//! Tells each waiting pod why it waits, once for each reason.

use super::owners::OwnerNotices;
use crate::action::{Action, ActionKind, Notice};
use crate::limits::ledger::QuotaId;
use crate::object::pod::Pod;
use crate::object::pod::Role;
use crate::price::pods::Record;
use crate::reason::{GroupWait, Reason};
use crate::schedule::waiting::Place;
use crate::text::span;
use crate::time::Timers;
use crate::view::View;
use crate::volumes::checks::Fault;
use crate::{Time, Uid};
use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

/// Explaining is done in slices, so that a long backlog never delays a release.
const PER_STEP: usize = 64;
/// How often the pods of a quota whose usage keeps changing are looked at again.
const SWEEP_EVERY: Duration = Duration::from_secs(2);
/// A shorter wait is no news, nor is a group that lacks members for no longer.
const SETTLED_AFTER: Duration = Duration::from_secs(1);
/// The digest of a reason that came too early to be told.
const UNTOLD: u64 = 0;
const MAX_HOLDERS_NAMED: usize = 3;

#[derive(Clone, Debug, Default)]
pub(super) struct Waits {
    /// Pods whose own verdict is new. They go before a sweep.
    fresh: VecDeque<Uid>,
    listed: HashSet<Uid>,
    /// Quotas whose usage has changed, which may change the limit that binds.
    quotas: BTreeSet<QuotaId>,
    sweep: VecDeque<Uid>,
    next_sweep: Time,
    /// A digest of what each was last told.
    told: HashMap<Uid, u64>,
    /// Those to look at again once they have waited a while, and whether that time has come.
    settling: Timers<Uid>,
    settled: HashMap<Uid, bool>,
    owners: OwnerNotices,
}

impl Waits {
    /// A pod has been priced, or has gone.
    pub fn note(&mut self, uid: Uid, view: &View<'_>) {
        let (record, place) = (view.prices.pods.record(uid), view.scheduler.place(uid));
        let malformed = record.is_some_and(|record| matches!(record.pod.role.as_deref(), Some(Role::Malformed(_))));
        let is_too_early = |record: &Record| {
            let is_too_early = |reason| view.prices.calculated().is_too_early_to_explain(&record.pod.id, reason);
            place == Some(&Place::Held) && record.held.as_deref().is_some_and(is_too_early)
        };
        if place.is_none() && !malformed {
            self.told.remove(&uid);
            self.settled.remove(&uid);
        } else if (malformed || place != Some(&Place::Aside))
            && !record.is_some_and(is_too_early)
            && self.listed.insert(uid)
        {
            self.fresh.push_back(uid);
        }
    }

    pub fn usage_changed(&mut self, quota: QuotaId, view: &View<'_>) {
        self.quotas.extend(view.scheduler.has_line(quota).then_some(quota));
    }

    pub fn explain_some(&mut self, view: &View<'_>, actions: &mut Vec<Action>) {
        if self.sweep.is_empty() && self.next_sweep <= view.now.steady && !self.quotas.is_empty() {
            self.next_sweep = view.now.steady + SWEEP_EVERY;
            self.sweep = std::mem::take(&mut self.quotas).into_iter().flat_map(|id| view.line_of(id)).collect();
        }
        while let Some(uid) = self.settling.pop_due(view.now.steady) {
            self.settled.get_mut(&uid).into_iter().for_each(|settled| *settled = true);
            self.note(uid, view);
        }
        for _ in 0..PER_STEP {
            let Some(uid) = self.fresh.pop_front().or_else(|| self.sweep.pop_front()) else { break };
            self.listed.remove(&uid);
            self.explain(uid, view, actions);
        }
        actions.extend((!self.fresh.is_empty()).then_some(Action::StepAgain));
    }

    fn explain(&mut self, uid: Uid, view: &View<'_>, actions: &mut Vec<Action>) {
        let Some((reason, pod)) = view.reason(uid).zip(view.pod(uid)) else { return };
        let is_settled = *self.settled.entry(uid).or_insert_with(|| {
            self.settling.set(view.now.steady + SETTLED_AFTER, uid);
            false
        });
        let is_gathering =
            matches!(reason, Reason::Group { wait: GroupWait::Incomplete(_) | GroupWait::TooFew(_), .. });
        if !is_settled && (is_gathering || view.waited(pod) < SETTLED_AFTER) {
            // A claim that goes meanwhile must still count as a change.
            if !matches!(reason, Reason::Volume(Fault::Missing(_))) {
                self.told.entry(uid).or_insert(UNTOLD);
            }
            return;
        }
        let detail = detail(pod, &reason, view);
        if is_settled && view.is_waiting(uid) {
            actions.extend(self.owners.tell(pod, &reason, &detail, view).map(Action::Notice));
        }
        let (gist, is_for_reserved_room) =
            (reason.gist(), reason.shortfall().is_some_and(|it| it.is_for_reserved_room()));
        let digest =
            BuildHasherDefault::<DefaultHasher>::default().hash_one((&gist, is_for_reserved_room, detail.is_empty()));
        let before = self.told.insert(uid, digest);
        if before == Some(digest) {
            return;
        }
        if before.is_some() && matches!(reason, Reason::Volume(Fault::Missing(_))) {
            // A StatefulSet makes a missing claim anew only when something happens to its pod.
            actions.push(Action::Fence(pod.id.clone()));
        }
        actions.push(Action::Notice(Notice {
            kind: ActionKind::Pod,
            object: pod.id.clone(),
            code: reason.code(),
            message: format!("{reason}{detail}"),
            gist,
            renewed: before.is_some_and(|before| before != UNTOLD),
            while_waiting: view.is_waiting(uid),
        }));
    }
}

/// What a pod is told besides its reason: that its room is kept, who has borrowed room, or who holds it to no purpose.
fn detail(pod: &Pod, reason: &Reason, view: &View<'_>) -> String {
    if matches!(reason, Reason::UngateRefused(_)) && view.workloads.awaits(pod) {
        return "; its room is kept for a while, and the write is tried again".into();
    }
    let usage = reason.shortfall().filter(|short| !short.is_hopeless()).and_then(|short| view.usage(&short.quota));
    let Some(usage) = usage else { return String::new() };
    let tell = |who: String, since: Time| {
        let (at, waited) = (jiff::Timestamp::from(since), span(view.now.wall.since(since)));
        format!("; {who} holds room and has been unschedulable for {waited}, since {at}")
    };
    let own = view.unschedulable(usage, Some(&pod.id.namespace)).take(MAX_HOLDERS_NAMED);
    let named: String = own.map(|(holder, since)| tell(format!("pod {}", holder.id.name), since)).collect();
    // A tenant must not learn the names of another's pods.
    let other =
        || view.unschedulable(usage, None).next().map(|(_, since)| tell("a pod of another namespace".into(), since));
    let loans = view.loans(pod, reason).unwrap_or_default();
    loans + &if named.is_empty() { other().unwrap_or_default() } else { named }
}
