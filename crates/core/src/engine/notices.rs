//! Tells each waiting pod why it waits, once for each reason.

use super::pods::Stage;
use super::waivers::Subject;
use super::{Action, Engine, Kind, Notice};
use crate::claim::Key;
use crate::disks::chain::Unearned;
use crate::disks::checks::Fault;
use crate::ledger::{Charge, QuotaId};
use crate::pod::Role;
use crate::reason::Reason;
use crate::{Time, Uid};
use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

/// Explaining is done in slices, so that a long backlog never delays a release.
const PER_STEP: usize = 64;
/// How often the pods of a quota whose usage keeps changing are looked at again.
const SWEEP_EVERY: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct Review {
    /// Pods whose own verdict is new. They go before a sweep.
    fresh: VecDeque<Uid>,
    listed: HashSet<Uid>,
    /// Quotas whose usage has changed, which may change the limit that binds.
    pub quotas: BTreeSet<QuotaId>,
    sweep: VecDeque<Uid>,
    next_sweep: Time,
    told: HashMap<Uid, u64>,
    /// What each worker or helper claim was last told of why it pays.
    pub unearned: HashMap<Subject, Unearned>,
    pub marked: HashSet<Subject>,
    /// Claims that have been reported for reaching a hostPath volume.
    pub host_paths: HashSet<Uid>,
    /// Claims whose finalizer or holders may need attention.
    pub claims: BTreeSet<Key>,
    pub audits: super::audit::Audits,
}

impl Review {
    pub fn add(&mut self, uid: Uid) {
        if self.listed.insert(uid) {
            self.fresh.push_back(uid);
        }
    }

    pub fn forget(&mut self, uid: Uid) {
        self.told.remove(&uid);
    }
}

impl Engine {
    /// Why a pod is at our gate, if that is our doing.
    pub fn reason(&self, uid: Uid) -> Option<Reason> {
        let record = self.pods.get(&uid)?;
        match (&record.stage, record.pod.role.as_deref()) {
            (Stage::Held(reason), _) => Some((**reason).clone()),
            (Stage::Waiting(usage), _) => {
                let charge = Charge { traits: record.pod.traits.clone(), usage: usage.clone() };
                let short = self.ledger.shortfall(&record.pod.id.namespace, None, &charge, |sum| sum.committed);
                let behind = || Some(Reason::Behind(self.ledger.tally(self.queue.blocked_in(uid)?)?.quota.key.clone()));
                short.map(Reason::Exceeded).or_else(behind)
            }
            (_, Some(Role::Malformed(why))) => Some(Reason::Malformed(why.clone())),
            _ => None,
        }
    }

    pub fn is_waiting(&self, uid: Uid) -> bool {
        self.pod(uid).is_some_and(|pod| !self.is_admitted(pod))
    }

    /// How long ago a pod came to the gate. Its own mark counts only within the second that it was created in.
    pub fn waited(&self, pod: &crate::pod::Pod) -> Duration {
        self.now.wall.since(Time((pod.arrival / 1000).clamp(pod.created.0, pod.created.0.saturating_add(999))))
    }

    /// Each pod that is at our gate by our doing, with how long it has been there. It visits them all.
    pub fn waits(&self) -> impl Iterator<Item = (Uid, Duration)> {
        let records = self.spaces.values().flat_map(|space| &space.at_gate).filter_map(|uid| self.pods.get(uid));
        let held = records.filter(|record| matches!(record.stage, Stage::Waiting(_) | Stage::Held(_)));
        held.map(|record| (record.pod.id.uid, self.waited(&record.pod)))
    }

    /// How many pods stand in this quota's line. One that could never fit does not.
    pub fn line_length(&self, key: &crate::quota::QuotaKey) -> usize {
        self.ledger.id(key).map_or(0, |id| self.queue.line_length(id))
    }

    /// Whether [`Engine::step`] has more explaining to do at once.
    pub fn has_more_to_explain(&self) -> bool {
        self.term.is_spending() && !self.term.review.fresh.is_empty()
    }

    pub(super) fn explain_waits(&mut self) {
        let review = &mut self.term.review;
        if review.sweep.is_empty() && review.next_sweep <= self.now.steady && !review.quotas.is_empty() {
            review.next_sweep = self.now.steady + SWEEP_EVERY;
            review.sweep =
                std::mem::take(&mut review.quotas).into_iter().flat_map(|id| self.queue.waiting_on(id)).collect();
        }
        for _ in 0..PER_STEP {
            let review = &mut self.term.review;
            let Some(uid) = review.fresh.pop_front().or_else(|| review.sweep.pop_front()) else { break };
            review.listed.remove(&uid);
            self.explain(uid);
        }
    }

    fn explain(&mut self, uid: Uid) {
        let Some((reason, record)) = self.reason(uid).zip(self.pods.get(&uid)) else { return };
        let gist = reason.gist();
        let digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(&gist);
        let before = self.term.review.told.insert(uid, digest);
        if before == Some(digest) {
            return;
        }
        // A successor would hold back the spare room on the Lease, which a waiting pod may soon need.
        self.term.journal_wanted |= before.is_none() && self.term.covers.has_spare(&record.pod.id.namespace);
        if before.is_some() && matches!(reason, Reason::Volume(Fault::Missing(_))) {
            // A StatefulSet makes a missing claim anew only when something happens to its pod.
            self.actions.push(Action::Fence(record.pod.id.clone()));
        }
        self.actions.push(Action::Notice(Notice {
            kind: Kind::Pod,
            object: record.pod.id.clone(),
            code: reason.code(),
            message: reason.to_string(),
            gist,
            renewed: before.is_some(),
            while_waiting: !self.is_admitted(&record.pod),
        }));
    }
}
