//! The releases that are under way. Each is charged, written to the journal and sent, and stays charged until its outcome
//! is known.
//!
//! Room is given in the order of the queue, but the writes are sent in turns, from a lane for each namespace. A lane begins
//! with one write at a time, and gets one more for each that lands. So one whose writes hang has few of them out.

use super::demand::Decisions;
use super::waiting::FIRST_PAUSE;
use crate::action::Action;
use crate::ids::{ObjectRef, Revision};
use crate::time::Timers;
use crate::{Name, Time, Uid};
use std::collections::BTreeMap;
use std::time::Duration;

/// The most that the journal lists of one namespace.
const MAX_OF_NAMESPACE: usize = 32;
/// Once it lists this many in all, only a namespace that has none gets a place.
const MAX_SHARED: usize = 96;
const MAX_LISTED: usize = 320;
/// A write is slow if a journal that was drafted this long after it is stored first. The cause is then not the API server.
const SLOW_AFTER: Duration = Duration::from_millis(500);
/// How long the watch gets to show what the API server has answered.
const SHOWN_WITHIN: Duration = Duration::from_secs(10);
const LONGEST_FENCE_PAUSE: Duration = Duration::from_secs(4);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Progress {
    /// Charged only to keep its room until it is recalled. Nothing is written for it.
    Kept,
    /// Carries its place in its lane.
    Decided(u64),
    Drafted(Revision),
    Sent(Time),
    Slow,
    /// Its outcome is unknown. Carries when to fence it next, and the pause after that.
    Fencing(Time, Duration),
    /// The watch should show this by then. A successor learns of it when it catches up.
    Landed(Time),
    Outdated(Time, String),
}

impl Progress {
    fn is_listed(&self) -> bool {
        self.is_prompt() || matches!(self, Self::Slow | Self::Fencing(..))
    }

    fn is_prompt(&self) -> bool {
        matches!(self, Self::Drafted(_) | Self::Sent(_))
    }
}

#[derive(Clone, Debug, Default)]
struct Lane {
    decided: BTreeMap<u64, Uid>,
    listed: usize,
    prompt: usize,
    landed: usize,
    /// When it last had its turn.
    served: u64,
}

impl Lane {
    fn may_draft(&self, all_listed: usize) -> bool {
        let most = if self.listed == 0 { MAX_LISTED } else { MAX_SHARED };
        !self.decided.is_empty() && all_listed < most && self.listed < MAX_OF_NAMESPACE && self.prompt <= self.landed
    }

    fn is_jammed(&self) -> bool {
        self.listed >= MAX_OF_NAMESPACE && self.prompt == 0
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Ungatings {
    all: BTreeMap<Uid, (ObjectRef, Progress)>,
    lanes: BTreeMap<Name, Lane>,
    /// Those in the journal, in the order to send them in.
    listed: Vec<Uid>,
    serial: u64,
    drafted_at: Time,
    timers: Timers<Uid>,
}

impl Ungatings {
    pub fn all(&self) -> impl Iterator<Item = Uid> {
        self.all.keys().copied()
    }

    fn listed(&self) -> impl Iterator<Item = &(ObjectRef, Progress)> {
        self.listed.iter().filter_map(|uid| self.all.get(uid))
    }

    pub fn any_in_flight(&self) -> bool {
        self.listed().any(|(_, progress)| !matches!(progress, Progress::Fencing(..)))
    }

    /// Whether all of a namespace's places are taken by writes that are not getting anywhere.
    pub fn is_jammed(&self, namespace: &Name) -> bool {
        self.lanes.get(namespace).is_some_and(Lane::is_jammed)
    }

    /// Whether a write has landed there since it last had none to send.
    pub fn has_landed_in(&self, namespace: &Name) -> bool {
        self.lanes.get(namespace).is_some_and(|lane| lane.landed > 0)
    }

    /// The one place that changes an ungating's progress.
    fn set(&mut self, id: ObjectRef, progress: Option<Progress>) {
        let (uid, lane) = (id.uid, self.lanes.entry(id.namespace.clone()).or_default());
        let before = match progress.clone() {
            Some(progress) => self.all.insert(uid, (id, progress)),
            None => self.all.remove(&uid),
        };
        let before = before.map(|(_, progress)| progress);
        if let Some(Progress::Decided(place)) = before {
            lane.decided.remove(&place);
        }
        match progress {
            Some(Progress::Decided(place)) => drop(lane.decided.insert(place, uid)),
            Some(Progress::Fencing(due, _) | Progress::Landed(due) | Progress::Outdated(due, _)) => {
                self.timers.set(due, uid)
            }
            _ => {}
        }
        let counts =
            |test: fn(&Progress) -> bool| [&before, &progress].map(|it| usize::from(it.as_ref().is_some_and(test)));
        let ([was_listed, is_listed], [was_prompt, is_prompt]) =
            (counts(Progress::is_listed), counts(Progress::is_prompt));
        (lane.listed, lane.prompt) = (lane.listed + is_listed - was_listed, lane.prompt + is_prompt - was_prompt);
        if is_listed > was_listed {
            self.listed.push(uid);
        } else if is_listed < was_listed {
            self.listed.retain(|other| *other != uid);
        }
    }

    pub fn begin(&mut self, id: ObjectRef) {
        self.serial += 1;
        self.set(id, Some(Progress::Decided(self.serial)));
    }

    pub fn keep(&mut self, id: ObjectRef) {
        self.set(id, Some(Progress::Kept));
    }

    /// Takes on an ungating that may have landed, and may still.
    pub fn fence_at(&mut self, id: ObjectRef, due: Time) {
        self.set(id, Some(Progress::Fencing(due, FIRST_PAUSE)));
    }

    /// Its ungating has landed or never will.
    pub fn forget(&mut self, uid: Uid) {
        if let Some((id, _)) = self.all.get(&uid) {
            self.set(id.clone(), None);
        }
    }

    /// Takes an ungating back if it has not been sent. Says whether it did.
    pub fn recall(&mut self, uid: Uid) -> bool {
        let unsent =
            matches!(self.all.get(&uid), Some((_, Progress::Kept | Progress::Decided(_) | Progress::Drafted(_))));
        if unsent {
            self.forget(uid);
        }
        unsent
    }

    /// Takes back those that wait for their turn, in one namespace or in all.
    pub fn recall_lane(&mut self, namespace: Option<&Name>) -> Vec<Uid> {
        let lanes = self.lanes.iter().filter(|(name, _)| namespace.is_none_or(|only| only == *name));
        let recalled: Vec<Uid> = lanes.flat_map(|(_, lane)| lane.decided.values().copied()).collect();
        recalled.iter().for_each(|uid| self.forget(*uid));
        recalled
    }

    pub fn awaits_outcome(&self, id: &ObjectRef) -> bool {
        let is_out = |progress: &Progress| progress.is_listed() && !matches!(progress, Progress::Drafted(_));
        self.all.get(&id.uid).is_some_and(|(sent, progress)| sent == id && is_out(progress))
    }

    /// The watch may have shown it already.
    pub fn landed(&mut self, id: ObjectRef, now: Time) {
        self.lanes.get_mut(&id.namespace).into_iter().for_each(|lane| lane.landed += 1);
        if self.awaits_outcome(&id) {
            self.set(id, Some(Progress::Landed(now + SHOWN_WITHIN)));
        }
    }

    pub fn outdated(&mut self, id: ObjectRef, why: String, now: Time) {
        self.set(id, Some(Progress::Outdated(now + SHOWN_WITHIN, why)));
    }

    /// Whether a journal would let one be sent, or show that a write which others wait behind is slow.
    pub fn want_journal(&self, now: Time) -> bool {
        let may_be_slow = |(id, progress): &(ObjectRef, Progress)| {
            matches!(progress, Progress::Sent(at) if self.drafted_at < *at + SLOW_AFTER && *at + SLOW_AFTER <= now)
                && self.lanes.get(&id.namespace).is_some_and(|lane| !lane.decided.is_empty())
        };
        !self.lanes.is_empty()
            && (self.lanes.values().any(|lane| lane.may_draft(self.listed.len())) || self.listed().any(may_be_slow))
    }

    /// Gives the free places to the lanes in turn, unless `none_new`.
    pub fn draft(&mut self, revision: Revision, now: Time, none_new: bool) -> impl Iterator<Item = ObjectRef> {
        self.drafted_at = now;
        self.lanes.retain(|_, lane| lane.listed > 0 || !lane.decided.is_empty());
        let mut turns: Vec<_> = self.lanes.iter().map(|(name, lane)| (lane.served, name.clone())).collect();
        turns.sort();
        while !turns.is_empty() && !none_new {
            turns.retain(|(_, name)| self.draft_next(name, revision).is_some());
        }
        self.listed().map(|(id, _)| id.clone())
    }

    fn draft_next(&mut self, namespace: &Name, revision: Revision) -> Option<()> {
        let lane = self.lanes.get_mut(namespace).filter(|lane| lane.may_draft(self.listed.len()))?;
        self.serial += 1;
        lane.served = self.serial;
        let (id, _) = self.all.get(lane.decided.values().next()?)?;
        self.set(id.clone(), Some(Progress::Drafted(revision)));
        Some(())
    }

    /// Returns those that `stored` has put on the Lease, and the namespaces that it has shown to be stuck.
    pub fn send(&mut self, stored: Revision, now: Time) -> (Vec<ObjectRef>, Vec<Name>) {
        let (mut sent, mut stuck) = (Vec::new(), Vec::new());
        for (id, progress) in self.listed().cloned().collect::<Vec<_>>() {
            match progress {
                Progress::Drafted(revision) if revision <= stored => {
                    sent.push(id.clone());
                    self.set(id, Some(Progress::Sent(now)));
                }
                Progress::Sent(at) if at + SLOW_AFTER <= self.drafted_at => {
                    stuck.push(id.namespace.clone());
                    self.set(id, Some(Progress::Slow));
                }
                _ => {}
            }
        }
        stuck.extend(self.lanes.iter().filter(|(_, lane)| lane.is_jammed()).map(|(name, _)| name.clone()));
        (sent, stuck)
    }

    /// Returns those that the API server called outdated though they are not, with its words.
    pub fn run_timers(&mut self, now: Time, out: &mut Decisions) -> Vec<(ObjectRef, String)> {
        let mut refused = Vec::new();
        while let Some(uid) = self.timers.pop_due(now) {
            let Some((id, progress)) = self.all.get(&uid).cloned() else { continue };
            let again = match progress {
                Progress::Fencing(due, pause) if due <= now => {
                    Progress::Fencing(now + pause, (pause * 2).min(LONGEST_FENCE_PAUSE))
                }
                // A restore of etcd may have undone it.
                Progress::Landed(due) if due <= now => Progress::Landed(now + SHOWN_WITHIN),
                Progress::Outdated(due, why) if due <= now => {
                    refused.push((id, why));
                    continue;
                }
                _ => continue,
            };
            out.actions.push(Action::Fence(id.clone()));
            self.set(id, Some(again));
        }
        refused
    }
}
