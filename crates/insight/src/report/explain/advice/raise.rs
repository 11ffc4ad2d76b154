//! The least by which limits must be raised for the subject to start, with all that stands before it.

use super::trial::Trial;
use super::{Remedy, commands};
use crate::report::explain::outlook::quota_name;
use std::collections::BTreeMap;
use tollgate_core::event::Event;
use tollgate_core::limits::LimitsChange;
use tollgate_core::limits::fit::{Lack, Shortfall};
use tollgate_core::limits::quota::{Limit, QuotaKey};
use tollgate_core::view::View;
use tollgate_core::{Amount, Name, Resource};

/// Each failure at least doubles some raise, after the first few.
const MOST_TRIES: usize = 48;
const EXACT_TRIES: usize = 4;

/// A limit as it is written, and what is added to it in whole steps.
#[derive(Clone)]
struct Raise {
    written: Limit,
    step: Amount,
    steps: i64,
}

#[derive(Clone, Default)]
pub(super) struct Raises(BTreeMap<QuotaKey, BTreeMap<Name, Raise>>);

/// An amount that someone would type. It is rounded the way in which the advice stays true.
pub(super) fn tidy(resource: &Resource, amount: Amount, up: bool) -> Amount {
    let is_odd = resource.is_bytes() && !resource.show(amount).ends_with(['i', 'M', 'G', 'T']);
    match i64::try_from(amount.nanos() / Amount::mebibytes(1).nanos()) {
        Ok(mebibytes @ 1..0x7ff_ffff_ffff) if is_odd => Amount::mebibytes(mebibytes + i64::from(up)),
        _ => amount,
    }
}

pub(super) fn short_by(lack: &Lack) -> Amount {
    lack.used + lack.requested - lack.hard
}

/// No raise between two multiples of this could let a further pod in.
fn step_for(engine: View<'_>, quota: &QuotaKey, lack: &Lack) -> Amount {
    let asked = engine.line(quota).filter_map(|uid| Some(engine.pod_bill(uid)?.charge.usage.get(&lack.resource)));
    let divisor = |mut one: Amount, mut other: Amount| {
        while !other.is_zero() {
            (one, other) = (other, one.remainder(other));
        }
        one
    };
    asked.chain([lack.requested]).fold(short_by(lack), divisor).max(if lack.resource.is_bytes() {
        Amount::mebibytes(1)
    } else {
        Amount::millis(1)
    })
}

impl Raise {
    fn raised(&self) -> Limit {
        let Limit { name, resource, hard } = &self.written;
        Limit::new(name, tidy(resource, *hard + self.step.times(self.steps), true))
    }

    fn add(&mut self, amount: Amount) {
        let steps = (amount.nanos() - 1) / self.step.nanos().max(1) + 1;
        self.steps = self.steps.saturating_add(steps.try_into().unwrap_or(i64::MAX));
    }
}

impl Raises {
    /// Enough for each of these alone, which is all that it takes where nothing stands in line.
    pub fn covering<'a>(engine: View<'_>, shortfalls: impl Iterator<Item = &'a Shortfall>) -> Self {
        let mut raises = Self::default();
        raises.grow(engine, shortfalls, |_, lack| short_by(lack), false);
        raises
    }

    fn grow<'a>(
        &mut self,
        engine: View<'_>,
        shortfalls: impl Iterator<Item = &'a Shortfall>,
        step: impl Fn(&QuotaKey, &Lack) -> Amount,
        doubles: bool,
    ) {
        let mut all = Vec::from_iter(shortfalls.flat_map(|short| short.lacks.iter().map(|lack| (&short.quota, lack))));
        all.sort_by_key(|(key, lack)| (*key, &lack.name, std::cmp::Reverse(short_by(lack))));
        all.dedup_by_key(|(key, lack)| (*key, &lack.name));
        for (key, lack) in all {
            let raise = self.0.entry(key.clone()).or_default().entry(lack.name.clone()).or_insert_with(|| {
                let limits = engine.limits.as_written(key).into_iter().flat_map(|quota| &quota.limits);
                let written =
                    limits.clone().find(|limit| limit.name == lack.name).map_or(lack.hard, |limit| limit.hard);
                Raise { written: Limit::new(&lack.name, written), step: step(key, lack), steps: 0 }
            });
            raise.add(short_by(lack).max(raise.step.times(raise.steps * i64::from(doubles))));
        }
    }

    /// A namespace's own quotas come first, since fewer could take their room before the next is raised.
    fn edits(&self) -> impl Iterator<Item = (&QuotaKey, Vec<Limit>)> {
        let limits =
            |all: &BTreeMap<Name, Raise>| Vec::from_iter(all.values().filter(|it| it.steps > 0).map(Raise::raised));
        self.0.iter().rev().map(move |(key, all)| (key, limits(all))).filter(|(_, limits)| !limits.is_empty())
    }

    fn changes(&self, engine: View<'_>) -> Vec<Event> {
        let (mut nodes, mut changes) = (BTreeMap::new(), Vec::new());
        for (key, limits) in self.edits() {
            let set = |old: &mut Vec<Limit>| {
                old.retain(|old| limits.iter().all(|new| new.name != old.name));
                old.extend(limits.iter().cloned());
                old.sort_by(|one, other| one.name.cmp(&other.name));
            };
            if let Some(node) = engine.limits.forest().node(&key.name).filter(|_| key.is_node() || key.is_default()) {
                let node = nodes.entry(&key.name).or_insert_with(|| node.clone());
                set(if key.is_node() { &mut node.quota.limits } else { &mut node.each_namespace });
                changes.push(LimitsChange::Node(Box::new(node.clone())).into());
            } else if let Some(mut quota) = engine.limits.as_written(key).cloned() {
                set(&mut quota.limits);
                changes.push(quota.into());
            }
        }
        changes
    }

    /// These and as little more as starts the subject. `None` if no raise does.
    pub fn until_it_starts(mut self, trial: &Trial) -> Option<Self> {
        let (engine, given) = (trial.engine(), self.clone());
        for tries in 0..MOST_TRIES {
            match trial.after(&self.changes(engine)) {
                Ok(()) => return Some(if tries > 1 { self.trimmed(&given, trial) } else { self }),
                Err(lacking) if lacking.is_empty() => break,
                Err(lacking) => {
                    self.grow(engine, lacking.iter(), |key, lack| step_for(engine, key, lack), tries >= EXACT_TRIES)
                }
            }
        }
        None
    }

    /// Halves its way down each raise in turn, and keeps only what has been seen to work.
    fn trimmed(mut self, given: &Self, trial: &Trial) -> Self {
        let all = self
            .0
            .iter()
            .flat_map(|(key, all)| all.iter().map(move |(name, it)| (key.clone(), name.clone(), it.steps)));
        for (key, name, mut enough) in Vec::from_iter(all) {
            let mut too_few = given.0.get(&key).and_then(|all| all.get(&name)).map_or(0, |it| it.steps) - 1;
            while enough - too_few > 1 {
                let (steps, mut less) = (too_few.midpoint(enough), self.clone());
                less.0.get_mut(&key).and_then(|all| all.get_mut(&name)).into_iter().for_each(|it| it.steps = steps);
                match trial.after(&less.changes(trial.engine())) {
                    Ok(()) => (enough, self) = (steps, less),
                    Err(_) => too_few = steps,
                }
            }
        }
        self
    }

    pub fn remedy(&self) -> Option<Remedy> {
        let words = |(key, limits): (&QuotaKey, Vec<Limit>)| {
            let each = limits.iter().map(|limit| format!("{} to {}", limit.name, limit.resource.show(limit.hard)));
            format!("{} raised: {}", quota_name(key), Vec::from_iter(each).join(" and "))
        };
        let words = Vec::from_iter(self.edits().map(words));
        let commands = self.edits().map(|(key, limits)| commands::set_limits(key, &limits));
        (!words.is_empty()).then(|| Remedy::by(format!("Have {}.", words.join("; and ")), commands))
    }
}
