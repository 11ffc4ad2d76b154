//! Reads the ledger once a second, and keeps each change until the leader has stored it.

use super::{Reading, Sort, Subject};
use crate::amount::resource::Meter as Metered;
use crate::limits::ledger::{QuotaUsage, Sum, Touched};
use crate::limits::quota::{QuotaKey, QuotaKind};
use crate::schedule::waiting::Place;
use crate::view::View;
use crate::{Amount, Name, Resource, Time, Usage};
use smallvec::SmallVec;
use smol_str::format_smolstr;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Of one namespace, in the order of their keys.
const MOST_LABELS: usize = 32;
/// It would only repeat the namespace's own figures.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// Oldest first. The first holds from the meter's start, or from its own time if that is later.
type History = SmallVec<[(Time, Reading); 1]>;

#[derive(Debug, Default)]
pub struct Meter {
    /// It knows every change from this time to that of the last sample. `None` while it is blind.
    start: Option<Time>,
    latest: Time,
    pub(super) histories: HashMap<Subject, History>,
    /// The labels that each namespace's reading is part of.
    labels: HashMap<Name, Box<[Name]>>,
    waiting: HashMap<Name, i64>,
    /// All that any quota has been seen to limit.
    pub(super) limited: BTreeSet<Resource>,
}

fn waiting(pods: i64) -> Usage {
    [(Resource::WAITING, Amount::units(pods))].into()
}

fn quota_name(key: &QuotaKey) -> Option<Name> {
    let kind = match key.kind {
        QuotaKind::Namespace => "arq",
        QuotaKind::Cluster => "acrq",
        _ => key.is_node().then_some("shq")?,
    };
    Some(format_smolstr!("{kind}/{key}"))
}

impl Reading {
    fn of_namespace(view: &View<'_>, name: &Name, pods: i64) -> Self {
        let is_kept = |resource: &Resource| resource.meter() != Metered::Object && !resource.is_kubevirts_own();
        let [used, reclaimable] = view.ledger.used_in(name).map(|usage| usage.only(is_kept));
        let own =
            view.limits.quotas_over(name).filter(|it| it.key.namespace.is_some() && it.scopes.is_empty() && !it.audit);
        let mut limits = BTreeMap::new();
        for limit in own.flat_map(|quota| &quota.limits).filter(|limit| is_kept(&limit.resource)) {
            limits.entry(limit.resource.clone()).and_modify(|it| *it = limit.hard.min(*it)).or_insert(limit.hard);
        }
        Self { used: used.plus(&waiting(pods)), reclaimable, limits: limits.into() }
    }

    fn of_quota(QuotaUsage { quota, total, .. }: &QuotaUsage, pods: i64) -> Self {
        let each = |amount: &dyn Fn(&Resource, &Sum) -> Amount| {
            let limits = quota
                .limits
                .iter()
                .map(|limit| &limit.resource)
                .zip(total)
                .filter(|(it, _)| it.meter() != Metered::Object);
            Usage::from(BTreeMap::from_iter(limits.map(|(resource, sum)| (resource.clone(), amount(resource, sum)))))
        };
        Self {
            used: each(&|_, sum| sum.used).plus(&waiting(pods)),
            reclaimable: each(&|_, sum| sum.reclaimable),
            limits: each(&|resource, _| quota.hard(resource).unwrap_or_default()),
        }
    }

    /// A label has no limit, since some of its namespaces may have none.
    fn exchanged(&self, old: &Self, new: &Self) -> Self {
        let part = |of: fn(&Self) -> &Usage| of(self).plus(of(new)).excess_over(of(old));
        Self { used: part(|it| &it.used), reclaimable: part(|it| &it.reclaimable), limits: Usage::default() }
    }
}

impl Meter {
    /// From when to when it knows every change.
    pub fn known(&self) -> Option<(Time, Time)> {
        self.start.map(|start| (start, self.latest))
    }

    fn reading(&self, subject: &Subject) -> Reading {
        self.histories.get(subject).and_then(|all| all.last()).map(|(_, it)| it.clone()).unwrap_or_default()
    }

    fn note(&mut self, subject: Subject, reading: Reading) {
        if reading != self.reading(&subject) {
            let history = self.histories.entry(subject).or_default();
            history.retain(|(at, _)| *at < self.latest);
            history.push((self.latest, reading));
        }
    }

    /// Call it once a second, with all that the engine has touched since. The view must be current.
    pub fn sample(&mut self, Touched { mut namespaces, mut quotas }: Touched, view: &View<'_>) {
        self.latest = self.latest.max(jiff::Timestamp::from(view.now.wall).into());
        if self.start.is_none() {
            self.start = Some(self.latest);
            namespaces.extend(view.limits.namespaces().map(|namespace| namespace.name.clone()));
            quotas.extend(view.ledger.keys().cloned());
        }
        let mut at_gate = HashMap::new();
        for pod in
            view.scheduler.at_gate().filter(|(_, place)| **place != Place::Aside).filter_map(|(uid, _)| view.pod(uid))
        {
            *at_gate.entry(pod.id.namespace.clone()).or_default() += 1;
        }
        let before = std::mem::replace(&mut self.waiting, at_gate);
        namespaces.extend(
            before.keys().chain(self.waiting.keys()).filter(|it| before.get(*it) != self.waiting.get(*it)).cloned(),
        );

        let mut over = BTreeSet::new();
        for name in namespaces {
            over.extend(view.ledger.quotas_in(&name).map(|(_, usage)| &usage.quota.key));
            self.sample_namespace(name, view);
        }
        over.extend(&quotas);
        let limits = quotas.iter().filter_map(|key| view.usage(key)).flat_map(|usage| &usage.quota.limits);
        self.limited.extend(limits.map(|limit| limit.resource.clone()));
        for (key, name) in over.into_iter().filter_map(|key| Some((key, quota_name(key)?))) {
            let pods = |usage: &QuotaUsage| match &key.namespace {
                Some(own) => self.waiting.get(own).copied().unwrap_or_default(),
                None => {
                    self.waiting.iter().filter(|(name, _)| usage.namespaces.contains_key(*name)).map(|it| it.1).sum()
                }
            };
            let reading = view.usage(key).map(|usage| Reading::of_quota(usage, pods(usage)));
            self.note((Sort::Quotas, name), reading.unwrap_or_default());
        }
    }

    fn sample_namespace(&mut self, name: Name, view: &View<'_>) {
        let (subject, nothing) = ((Sort::Namespaces, name.clone()), Reading::default());
        let (old, new) = (
            self.reading(&subject),
            Reading::of_namespace(view, &name, self.waiting.get(&name).copied().unwrap_or_default()),
        );
        let own =
            view.limits.namespace(&name).into_iter().flat_map(|it| &it.labels).filter(|(key, _)| *key != NAME_LABEL);
        let own = own.take(MOST_LABELS).map(|(key, value)| format_smolstr!("{key}={value}"));
        let (was, is) = (self.labels.remove(&name).unwrap_or_default(), Box::from_iter(own.chain([Name::default()])));
        for label in BTreeSet::from_iter(was.iter().chain(&is)) {
            let [old, new] =
                [(&was, &old), (&is, &new)].map(|(labels, it)| if labels.contains(label) { it } else { &nothing });
            if old != new {
                let subject = (Sort::Labels, label.clone());
                self.note(subject.clone(), self.reading(&subject).exchanged(old, new));
            }
        }
        self.labels.extend((new != nothing).then_some((name, is)));
        self.note(subject, new);
    }

    /// Drops the changes that came before this time.
    pub fn forget_until(&mut self, stored: Time) {
        let stored = stored.min(self.latest);
        if self.start.is_none_or(|start| stored <= start) {
            return;
        }
        self.start = Some(stored);
        self.histories.retain(|_, history| {
            history.drain(..history.partition_point(|(at, _)| *at <= stored).saturating_sub(1));
            history.shrink_to_fit();
            !matches!(&history[..], [(_, only)] if *only == Reading::default())
        });
    }
}
