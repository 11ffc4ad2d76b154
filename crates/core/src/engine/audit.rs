//! Works out what a quota in audit mode would hold or refuse if it were enforced.
//!
//! It replays what exists, oldest first, against the limits. So the answer does not depend on what this
//! replica happened to see, and a small pod that came after a large one is not blamed for it.

use super::{Action, Engine, Kind, Notice};
use crate::ids::ObjectRef;
use crate::ledger::{QuotaId, Tally};
use crate::quota::require::{REQUIRABLE, Require};
use crate::quota::{Order, QuotaKey};
use crate::reason::{Lack, Reason, Shortfall};
use crate::{Amount, Resource, Time, Uid};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

/// The `reason` of an audit's events.
pub const WOULD_EXCEED: &str = "WouldExceedQuota";

/// A replay visits every object of an overdrawn quota, so the pause after it grows with their number.
const PAUSE: Duration = Duration::from_millis(200);
const PAUSE_PER_OBJECT: Duration = Duration::from_micros(100);

/// A pod that would be waiting, or a claim that would have been refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excess {
    pub kind: Kind,
    pub object: ObjectRef,
    pub reason: Reason,
}

#[derive(Debug, Default)]
pub(super) struct Audits {
    /// Every quota has been looked at once in this term.
    begun: bool,
    due: BTreeSet<QuotaId>,
    next: Time,
    found: HashMap<QuotaKey, BTreeMap<Uid, (Kind, bool)>>,
}

impl Excess {
    pub fn is_refused(&self) -> bool {
        self.kind == Kind::Claim || matches!(self.reason, Reason::Unstated(_))
    }

    pub fn message(&self) -> String {
        let verb = if self.is_refused() { "refused" } else { "held" };
        format!("audit only; it would have been {verb}: {}", self.reason)
    }
}

impl Engine {
    /// What enforcing this quota would keep out, oldest first. Nothing unless it is in audit mode.
    pub fn would_hold(&self, key: &QuotaKey) -> Vec<Excess> {
        self.tally(key).map(|tally| self.replay(tally).0).unwrap_or_default()
    }

    /// How many objects of this kind the leader's last audit of a quota found that it would refuse, or else hold.
    pub fn audited(&self, key: &QuotaKey, kind: Kind, refused: bool) -> usize {
        let found = self.term.review.audits.found.get(key);
        found.map_or(0, |found| found.values().filter(|found| **found == (kind, refused)).count())
    }

    /// Also returns how many objects that took.
    fn replay(&self, Tally { quota, total, namespaces }: &Tally) -> (Vec<Excess>, usize) {
        let may_require = quota.require != Require::Nothing
            && REQUIRABLE.iter().any(|resource| {
                quota.names(resource) && (resource.is_limit() || quota.require == Require::RequestsAndLimits)
            });
        if !quota.audit || (!may_require && quota.limits.iter().zip(total).all(|(limit, sum)| sum.used <= limit.hard)) {
            return (Vec::new(), 0);
        }
        let charges = namespaces.keys().flat_map(|namespace| self.ledger.objects_in(namespace));
        let mut objects: Vec<_> = (charges.filter(|(_, charge)| quota.applies_to(&charge.traits)))
            .filter_map(|(uid, charge)| match self.pods.get(&uid) {
                Some(record) => Some((record.pod.created, record.first_seen, Kind::Pod, &record.pod.id, charge)),
                None => {
                    self.disks.claim(uid).map(|claim| (claim.created, claim.id.version, Kind::Claim, &claim.id, charge))
                }
            })
            .collect();
        objects.sort_by_key(|(created, version, _, id, _)| (*created, *version, id.uid));

        let (visited, mut excesses) = (objects.len(), Vec::new());
        let (mut used, mut blocked) = (vec![Amount::ZERO; quota.limits.len()], false);
        for (_, _, kind, id, charge) in objects {
            if let Some(omission) =
                self.pod(id.uid).filter(|pod| !pod.is_over(self.now.wall)).and_then(|pod| quota.omission(pod))
            {
                excesses.push(Excess { kind, object: id.clone(), reason: Reason::Unstated(omission) });
                continue;
            }
            // The managed quota counts pods for an audit, as it does other objects.
            let price = charge.usage.only(|resource| *resource != Resource::POD_COUNT);
            let needs: Vec<Amount> = quota.limits.iter().map(|limit| price.get(&limit.resource)).collect();
            let limits = quota.limits.iter().zip(&needs).zip(&used);
            let lacks = limits.filter_map(|((limit, need), used)| Lack::of(limit, *need, *used));
            let queues = kind == Kind::Pod && quota.order == Order::Strict && needs.iter().any(|need| !need.is_zero());
            let reason = match Shortfall::of(&quota.key, lacks.collect()) {
                Some(short) => {
                    blocked |= queues && !short.is_hopeless();
                    Reason::Exceeded(short)
                }
                None if queues && blocked => Reason::Behind(quota.key.clone()),
                None => {
                    used.iter_mut().zip(needs).for_each(|(used, need)| *used += need);
                    continue;
                }
            };
            excesses.push(Excess { kind, object: id.clone(), reason });
        }
        (excesses, visited)
    }

    pub(super) fn want_audit(&mut self, id: QuotaId) {
        let audits = &mut self.term.review.audits;
        if audits.begun && self.ledger.tally(id).is_some_and(|tally| tally.quota.audit) {
            audits.due.insert(id);
        }
    }

    /// A pod that states no limit changes no sum under that limit.
    pub(super) fn audit_omissions(&mut self, uid: Uid) {
        let Some(pod) = self.pods.get(&uid).map(|record| &record.pod).filter(|_| self.term.review.audits.begun) else {
            return;
        };
        let quotas = self.ledger.quotas_in(&pod.id.namespace);
        let audited = quotas.filter(|(_, tally)| tally.quota.audit && tally.quota.omission(pod).is_some());
        self.term.review.audits.due.extend(audited.map(|(id, _)| id));
    }

    /// Drops what was found for a quota that has gone, or is enforced now.
    pub(super) fn forget_audit(&mut self, key: &QuotaKey) {
        self.term.review.audits.found.remove(key);
    }

    pub(super) fn audit(&mut self) {
        let audits = &mut self.term.review.audits;
        if !std::mem::replace(&mut audits.begun, true) {
            audits.due.extend(self.ledger.keys().filter_map(|key| self.ledger.id(key)));
        }
        if audits.due.is_empty() || audits.next > self.now.steady {
            return;
        }
        let mut visited = 0;
        for id in std::mem::take(&mut audits.due) {
            let Some(tally) = self.ledger.tally(id) else { continue };
            let (key, (excesses, objects)) = (tally.quota.key.clone(), self.replay(tally));
            visited += objects;
            let found = &mut self.term.review.audits.found;
            let before = found.remove(&key).unwrap_or_default();
            let after: BTreeMap<_, _> =
                excesses.iter().map(|excess| (excess.object.uid, (excess.kind, excess.is_refused()))).collect();
            let news = excesses.into_iter().filter(|excess| !before.contains_key(&excess.object.uid));
            self.actions.extend(news.map(|excess| {
                let notice = Notice::once(excess.kind, excess.object.clone(), WOULD_EXCEED, excess.message());
                Action::Notice(Notice { gist: key.to_string(), ..notice })
            }));
            if after != before {
                self.changed.insert(key.clone());
            }
            if !after.is_empty() {
                found.insert(key, after);
            }
        }
        self.term.review.audits.next =
            self.now.steady + PAUSE + PAUSE_PER_OBJECT * u32::try_from(visited).unwrap_or(u32::MAX);
    }
}
