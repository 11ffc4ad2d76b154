//! Limits that are raised for a time.

use super::quota::{Limit, Quota, QuotaKey};
use crate::multimap::Multimap;
use crate::text::list;
use crate::{Amount, Name, Time, Uid};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    pub name: Name,
    pub uid: Uid,
    pub quota: QuotaKey,
    /// Each is added to the limits that the quota has on that resource.
    pub extra: Vec<Limit>,
    /// Wall times. It holds from the first, and no longer at the second.
    pub from: Option<Time>,
    pub until: Time,
}

/// A grant's `Ready` condition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GrantFinding {
    pub is_ready: bool,
    pub reason: &'static str,
    pub message: String,
}

impl Grant {
    pub fn holds_at(&self, wall: Time) -> bool {
        self.from.is_none_or(|from| from <= wall) && wall < self.until
    }

    /// What it does at this time, given its quota if that exists.
    pub fn finding(&self, quota: Option<&Quota>, wall: Time) -> GrantFinding {
        let (key, until) = (&self.quota, jiff::Timestamp::from(self.until));
        let unlimited = quota.iter().flat_map(|quota| self.extra.iter().filter(|extra| !quota.names(&extra.resource)));
        let (is_ready, reason, message) = match (quota, list(unlimited.map(|extra| &extra.name), ", "), self.from) {
            _ if wall >= self.until => (false, "Ended", format!("it ended at {until}")),
            (None, ..) => (false, "QuotaNotFound", format!("quota {key} does not exist, so this raises nothing")),
            (_, Some(names), _) => (false, "NotLimited", format!("quota {key} has no hard limit on {names} to raise")),
            (.., Some(from)) if wall < from => {
                (true, "Scheduled", format!("it starts at {}", jiff::Timestamp::from(from)))
            }
            _ => (true, "Active", format!("it ends at {until}")),
        };
        GrantFinding { is_ready, reason, message }
    }

    fn turns(&self) -> impl Iterator<Item = (Time, Name)> {
        self.from.into_iter().chain([self.until]).map(|at| (at, self.name.clone()))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Grants {
    all: BTreeMap<Name, Grant>,
    by_quota: Multimap<QuotaKey, Name>,
    /// When each starts and ends.
    turns: BTreeSet<(Time, Name)>,
    /// The wall time that the limits in force are for.
    now: Time,
}

impl Grants {
    pub fn get(&self, name: &str) -> Option<&Grant> {
        self.all.get(name)
    }

    pub fn all(&self) -> impl Iterator<Item = &Grant> {
        self.all.values()
    }

    /// Those that have yet to start, and those that have ended, too.
    pub fn of<'a>(&'a self, quota: &QuotaKey) -> impl Iterator<Item = &'a Grant> + use<'a> {
        self.by_quota.of(quota).filter_map(|name| self.get(name))
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// A quota as it was written, with what is granted at this time.
    pub fn raise(&self, mut quota: Quota, wall: Time) -> Quota {
        for extra in self.of(&quota.key).filter(|grant| grant.holds_at(wall)).flat_map(|grant| &grant.extra) {
            let raised = quota.limits.iter_mut().filter(|limit| limit.resource == extra.resource);
            raised.for_each(|limit| limit.hard = (limit.hard + extra.hard).min(Amount::MAX));
        }
        quota
    }

    /// The quotas whose grants start or end between then and now. The clock may have been set back.
    pub(super) fn turning(&self, wall: Time) -> impl Iterator<Item = &QuotaKey> {
        let after = |at: Time| (at + Duration::from_millis(1), Name::default());
        let turns = self.turns.range(after(self.now.min(wall))..after(self.now.max(wall)));
        turns.filter_map(|(_, name)| Some(&self.get(name)?.quota))
    }

    /// Returns the quotas that this concerns.
    pub(super) fn set_time(&mut self, wall: Time) -> BTreeSet<QuotaKey> {
        let turning = self.turning(wall).cloned().collect();
        self.now = wall;
        turning
    }

    /// Returns the quotas that this concerns.
    pub(super) fn set(&mut self, name: &Name, grant: Option<Grant>) -> BTreeSet<QuotaKey> {
        if self.get(name) == grant.as_ref() {
            return BTreeSet::new();
        }
        let before = self.all.remove(name);
        for (grant, is_there) in before.iter().map(|it| (it, false)).chain(grant.iter().map(|it| (it, true))) {
            self.by_quota.set(grant.quota.clone(), name.clone(), is_there);
            for turn in grant.turns() {
                _ = if is_there { self.turns.insert(turn) } else { self.turns.remove(&turn) };
            }
        }
        let concerned = before.iter().chain(&grant).map(|grant| grant.quota.clone()).collect();
        self.all.extend(grant.map(|grant| (name.clone(), grant)));
        concerned
    }
}
