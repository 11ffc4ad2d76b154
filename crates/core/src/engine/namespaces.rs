//! Namespaces, settings and quotas: which limits apply where, and which namespaces are gated.

use super::{Action, Engine, Settings, Timer};
use crate::ledger::QuotaId;
use crate::quota::{Quota, QuotaKey};
use crate::selector::Namespace;
use crate::{Name, Uid};
use std::collections::BTreeSet;
use std::time::Duration;

/// How soon to read a namespace again when the watch and a live read disagreed about it.
const PROBE_AGAIN: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
pub(super) struct Space {
    /// `None` until the watch shows it, which may be after its first pod.
    pub facts: Option<Namespace>,
    pub gated: bool,
    /// Pods that carry our gate.
    pub at_gate: BTreeSet<Uid>,
    pub counts_pods: bool,
    /// Pods that run, and that no quota of ours bounds.
    pub unbounded: BTreeSet<Uid>,
}

impl Settings {
    pub fn gates(&self, namespace: &Namespace) -> bool {
        !self.exempt.contains(&namespace.name)
            && self.gating.as_ref().is_some_and(|gating| gating.matches(&namespace.labels))
    }
}

impl Engine {
    pub fn namespace(&self, name: &str) -> Option<&Namespace> {
        self.spaces.get(name)?.facts.as_ref()
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &Namespace> {
        self.spaces.values().filter_map(|space| space.facts.as_ref())
    }

    pub fn is_gated(&self, namespace: &str) -> bool {
        self.spaces.get(namespace).is_some_and(|space| space.gated)
    }

    pub fn configure(&mut self, settings: Settings) {
        if settings == self.settings {
            return;
        }
        let old = std::mem::replace(&mut self.settings, settings);
        self.space_names().iter().for_each(|name| self.review_space(name, false));
        if old.mode != self.settings.mode {
            self.reprice_vms();
            let attachments = self.all_pods().filter(|pod| pod.is_attachment() || pod.worker().is_some());
            attachments.map(|pod| pod.id.uid).collect::<BTreeSet<_>>().into_iter().for_each(|uid| self.reprice(uid));
            self.facts_changed([crate::disks::Fact::Rules]);
        }
        self.changed.extend(self.ledger.keys().cloned());
    }

    pub fn apply_namespace(&mut self, namespace: Namespace) {
        let name = namespace.name.clone();
        let facts = &mut self.spaces.entry(name.clone()).or_default().facts;
        if facts.as_ref() != Some(&namespace) {
            let terminating = namespace.terminating;
            let before = facts.replace(namespace);
            self.review_space(&name, before.is_none_or(|before| before.terminating != terminating));
        }
    }

    pub fn remove_namespace(&mut self, name: &Name, uid: Uid) {
        // A relist reports a namespace's namesake before it reports the old one gone.
        if self.spaces.get_mut(name).and_then(|space| space.facts.take_if(|facts| facts.uid == uid)).is_some() {
            self.review_space(name, true);
            self.drop_space_if_unused(name);
        }
    }

    pub fn apply_quota(&mut self, quota: Quota) {
        if self.tally(&quota.key).is_some_and(|tally| tally.quota == quota) {
            return;
        }
        let key = quota.key.clone();
        if !quota.audit {
            self.forget_audit(&key);
        }
        let mut affected: BTreeSet<Name> =
            self.ledger.remove_quota(&key).map(|old| old.namespaces.into_keys().collect()).unwrap_or_default();
        let id = self.ledger.add_quota(quota);
        for name in key.namespace.clone().map_or_else(|| self.space_names(), |own| vec![own]) {
            if self.ledger.set_member(id, &name, self.selects(id, &name)) {
                affected.insert(name);
            }
        }
        affected.iter().for_each(|name| self.requeue(name));
        self.want_audit(id);
        self.changed.insert(key);
    }

    pub fn remove_quota(&mut self, key: &QuotaKey, uid: Uid) {
        if self.tally(key).is_some_and(|tally| tally.quota.uid == uid)
            && let Some(old) = self.ledger.remove_quota(key)
        {
            old.namespaces.keys().for_each(|name| self.requeue(name));
            self.forget_audit(key);
            self.changed.insert(key.clone());
        }
    }

    pub(super) fn space_names(&self) -> Vec<Name> {
        let mut names: Vec<Name> = self.spaces.keys().cloned().collect();
        names.sort_unstable();
        names
    }

    fn selects(&self, id: QuotaId, name: &Name) -> bool {
        let Some(quota) = self.ledger.tally(id).map(|tally| &tally.quota) else { return false };
        match (&quota.key.namespace, quota.selector.as_ref().zip(self.namespace(name))) {
            (Some(own), _) => own == name,
            (None, Some((selector, namespace))) => self.settings.cluster_quotas && selector.matches(namespace),
            (None, None) => false,
        }
    }

    /// Works out anew whether a namespace is gated and which cluster quotas it is under.
    fn review_space(&mut self, name: &Name, mut moved: bool) {
        let Some(space) = self.spaces.get_mut(name) else { return };
        let gated = space.facts.as_ref().is_some_and(|facts| self.settings.gates(facts));
        moved |= std::mem::replace(&mut space.gated, gated) != gated;
        if moved {
            self.review_claims_in(name);
            self.review_quotas_in(name);
        }
        for id in self.ledger.cluster_quotas().map(|(id, _)| id).collect::<Vec<_>>() {
            if self.ledger.set_member(id, name, self.selects(id, name)) {
                moved = true;
                self.touch(crate::disks::Fact::Quota(id));
            }
        }
        if moved {
            self.requeue(name);
        }
    }

    /// Has the status of each quota over a namespace looked at.
    pub(super) fn review_quotas_in(&mut self, name: &Name) {
        self.changed.extend(self.ledger.quotas_in(name).map(|(_, tally)| tally.quota.key.clone()));
    }

    /// Lines a namespace's waiting pods up anew, and takes back the releases that have not been sent.
    fn requeue(&mut self, name: &Name) {
        self.review_counts(name);
        self.review_bounds(name);
        let waiting = self.spaces.get(name).map(|space| space.at_gate.clone()).unwrap_or_default();
        for uid in waiting {
            self.queue.remove(uid);
            if self.term.lifts.recall(uid) {
                self.unlift(uid);
            } else {
                self.reprice(uid);
            }
        }
    }

    pub(super) fn drop_space_if_unused(&mut self, name: &Name) {
        if self.spaces.get(name).is_some_and(|space| space.facts.is_none() && space.at_gate.is_empty()) {
            self.spaces.remove(name);
        }
    }

    pub(super) fn want_probe(&mut self, name: Name) {
        if self.term.is_open() {
            self.term.to_probe.insert(name);
        }
    }

    /// A pod at the gate of a namespace that looks ungated may only mean that the watch is behind.
    pub(super) fn start_probes(&mut self) {
        for name in std::mem::take(&mut self.term.to_probe) {
            let Some(space) = self.spaces.get(&name).filter(|space| !space.gated) else { continue };
            if self.term.probing.contains_key(&name) {
                self.term.to_probe.insert(name);
                continue;
            }
            let uncleared = |uid: &Uid| self.pods.get(uid).is_some_and(|record| !record.cleared);
            let pods: Vec<Uid> = space.at_gate.iter().copied().filter(uncleared).collect();
            if !pods.is_empty() {
                self.term.probing.insert(name.clone(), pods);
                self.actions.push(Action::ReadNamespace(name));
            }
        }
    }

    /// Answers an [`Action::ReadNamespace`], with `None` if the read failed.
    pub fn namespace_read(&mut self, name: &Name, live: Option<&Namespace>) {
        let Some(pods) = self.term.probing.remove(name) else { return };
        if live.is_none_or(|live| self.settings.gates(live)) {
            return self.timers.set(self.now.steady + PROBE_AGAIN, Timer::Probe(name.clone()));
        }
        for uid in pods {
            if let Some(record) = self.pods.get_mut(&uid) {
                record.cleared = true;
                self.reprice(uid);
            }
        }
    }
}
