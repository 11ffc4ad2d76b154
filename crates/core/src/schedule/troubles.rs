//! The namespaces in which gates cannot be removed, as when another product's webhook fails or hangs there.
//!
//! Their workloads are parked: they hold no room, and have no place in the journal. One at a time is rehearsed as a dry run,
//! which needs neither, and they go back in line once one of those succeeds.

use super::demand::{Decided, Decisions};
use super::waiting::FIRST_PAUSE;
use crate::{Name, Time, Uid};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// The most namespaces that rehearse at once.
const MAX_REHEARSALS: usize = 64;
/// How long a failure is remembered once nothing is parked.
const MEMORY: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default)]
struct Trouble {
    /// Why a write failed. Until one succeeds, every workload here is parked when its turn comes.
    suspicion: Option<String>,
    failed: Time,
    /// Both may have workloads that have left since.
    untried: VecDeque<Uid>,
    refused: VecDeque<Uid>,
    /// Only those that have been refused wait for this, so that they keep no other waiting.
    retry_at: Time,
    pause: Duration,
    rehearsing: bool,
    rehearsed: Time,
}

#[derive(Clone, Debug)]
struct Parked {
    why: String,
    is_refused: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Troubles {
    namespaces: BTreeMap<Name, Trouble>,
    parked: HashMap<Uid, Parked>,
}

impl Troubles {
    pub fn why_parked(&self, uid: Uid) -> Option<&str> {
        self.parked.get(&uid).map(|parked| parked.why.as_str())
    }

    pub fn suspect(&mut self, namespace: &Name, why: String, now: Time) {
        let trouble = self.namespaces.entry(namespace.clone()).or_default();
        (trouble.suspicion, trouble.failed) = (Some(why), now);
    }

    /// Says whether it did.
    pub fn park_if_suspect(&mut self, namespace: &Name, uid: Uid) -> bool {
        let Some(Trouble { suspicion: Some(why), untried, .. }) = self.namespaces.get_mut(namespace) else {
            return false;
        };
        untried.push_back(uid);
        self.parked.insert(uid, Parked { why: why.clone(), is_refused: false });
        true
    }

    pub fn park_refused(&mut self, namespace: &Name, uid: Uid, why: String, now: Time) {
        let trouble = self.namespaces.entry(namespace.clone()).or_default();
        trouble.pause = (trouble.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        (trouble.failed, trouble.retry_at) = (now, now + trouble.pause);
        trouble.refused.push_back(uid);
        self.parked.insert(uid, Parked { why, is_refused: true });
    }

    /// The workload has changed or gone, so what was found of it no longer holds.
    pub fn forget(&mut self, uid: Uid) {
        self.parked.remove(&uid);
    }

    /// A write has succeeded. That says nothing of those that were refused, unless it was for one of them.
    pub fn clear(&mut self, namespace: &Name, was_refused: bool, out: &mut Decisions) {
        let Some(trouble) = self.namespaces.get_mut(namespace) else { return };
        trouble.suspicion = None;
        let refused = if was_refused { std::mem::take(&mut trouble.refused) } else { VecDeque::new() };
        for uid in trouble.untried.drain(..).chain(refused) {
            if self.parked.get(&uid).is_some_and(|parked| was_refused || !parked.is_refused) {
                self.parked.remove(&uid);
                out.decided.push(Decided::Reconsider(uid));
            }
        }
    }

    pub fn rehearsed(&mut self, namespace: &Name, uid: Uid, failure: Option<String>, now: Time, out: &mut Decisions) {
        self.namespaces.get_mut(namespace).into_iter().for_each(|trouble| trouble.rehearsing = false);
        match (failure, self.parked.get(&uid).map(|parked| parked.is_refused)) {
            (Some(_), None) => return,
            (Some(why), Some(_)) => self.park_refused(namespace, uid, why, now),
            (None, was_refused) => {
                self.clear(namespace, was_refused == Some(true), out);
                self.forget(uid);
            }
        }
        out.decided.push(Decided::Reconsider(uid));
    }

    /// The workloads to rehearse now, in the namespaces that `may`. Those that have waited longest go first.
    pub fn start_rehearsals(&mut self, now: Time, may: impl Fn(&Name) -> bool) -> Vec<Uid> {
        self.namespaces.retain(|_, it| {
            it.rehearsing || !it.untried.is_empty() || !it.refused.is_empty() || now.since(it.failed) < MEMORY
        });
        let free = MAX_REHEARSALS.saturating_sub(self.namespaces.values().filter(|it| it.rehearsing).count());
        let is_due = |it: &Trouble| !it.untried.is_empty() || (!it.refused.is_empty() && it.retry_at <= now);
        let mut due: Vec<_> = self
            .namespaces
            .iter_mut()
            .filter(|(name, it)| free > 0 && !it.rehearsing && is_due(it) && may(name))
            .collect();
        due.sort_by_key(|(_, trouble)| trouble.rehearsed);
        let start = |(_, trouble): (_, &mut Trouble)| {
            let next = |line: &mut VecDeque<Uid>, is_refused: bool| {
                let is_there = |uid: &Uid| self.parked.get(uid).is_some_and(|parked| parked.is_refused == is_refused);
                std::iter::from_fn(|| line.pop_front()).find(is_there)
            };
            let retries = trouble.retry_at <= now;
            let uid =
                next(&mut trouble.untried, false).or_else(|| retries.then(|| next(&mut trouble.refused, true))?)?;
            (trouble.rehearsing, trouble.rehearsed) = (true, now);
            Some(uid)
        };
        due.into_iter().filter_map(start).take(free).collect()
    }

    pub fn into_parked(self) -> impl Iterator<Item = Uid> {
        self.parked.into_keys()
    }
}
