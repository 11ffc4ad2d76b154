//! Works out what a quota in audit mode would hold or refuse if it were enforced.
//!
//! It replays what exists, oldest first, against the limits. So the answer does not depend on what this
//! replica happened to see, and a small pod that came after a large one is not blamed for it.

use crate::Usage;
use crate::action::{Action, ActionKind, Notice};
use crate::amount::resource::Meter;
use crate::ids::ObjectRef;
use crate::limits::ledger::{Charge, Ledger, QuotaId, QuotaUsage, Sum};
use crate::limits::quota::{Limit, Order, Quota, QuotaKey, Require};
use crate::limits::stakes::Share;
use crate::object::pod::{Pod, REQUIRABLE};
use crate::price::prices::Prices;
use crate::reason::Reason;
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
    pub kind: ActionKind,
    pub object: ObjectRef,
    pub reason: Reason,
    /// It would have started, and then made way for work within its guarantee.
    pub evicted: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Audits {
    /// Every quota has been looked at once in this term.
    begun: bool,
    due: BTreeSet<QuotaId>,
    next: Time,
    found: HashMap<QuotaKey, BTreeMap<Uid, (ActionKind, bool)>>,
}

impl Excess {
    /// What is refused does not wait for its limit to be raised.
    pub fn cause(&self) -> String {
        self.reason
            .shortfall()
            .filter(|it| self.is_refused() && it.is_hopeless())
            .map_or_else(|| self.reason.to_string(), ToString::to_string)
    }

    pub fn is_refused(&self) -> bool {
        self.kind == ActionKind::Claim || matches!(self.reason, Reason::Unstated(_))
    }

    /// What would have been done to it.
    pub fn verb(&self) -> &'static str {
        match (self.is_refused(), self.evicted) {
            (true, _) => "refused",
            (_, true) => "evicted",
            _ => "held",
        }
    }

    pub fn message(&self) -> String {
        let verb = self.verb();
        format!("audit only; it would have been {verb}: {}", self.cause())
    }
}

/// What enforcing a quota would keep out, oldest first, and how many objects that took. Nothing unless it is in audit mode.
pub(crate) fn replay(usage: &QuotaUsage, prices: &Prices<'_>) -> (Vec<Excess>, usize) {
    let (QuotaUsage { quota, total, namespaces }, context) = (usage, prices.context);
    let may_require = quota.require != Require::Nothing
        && REQUIRABLE.iter().any(|resource| {
            quota.names(resource) && (resource.is_limit() || quota.require == Require::RequestsAndLimits)
        });
    let ledger = context.limits.ledger();
    let branch = ledger.id(&quota.key).and_then(|id| ledger.stakes().get(id));
    let stake = |limit: &Limit| branch.and_then(|it| it.share(&limit.resource)).map_or(Amount::ZERO, Share::stake);
    let is_within = |(limit, sum): (&Limit, &Sum)| sum.used.max(stake(limit)) <= limit.hard;
    if !quota.audit || (!may_require && quota.limits.iter().zip(total).all(is_within)) {
        return (Vec::new(), 0);
    }
    let charges = namespaces.keys().flat_map(|namespace| context.limits.ledger().objects_in(namespace));
    let mut objects: Vec<_> = (charges.filter(|(_, charge)| quota.applies_to(&charge.scopes)))
        .filter_map(|(uid, charge)| match prices.pods.record(uid) {
            Some(record) => Some((record.pod.created, record.first_seen, ActionKind::Pod, &record.pod.id, charge)),
            None => {
                let claim = context.volumes.claim(uid)?;
                Some((claim.created, claim.id.version, ActionKind::Claim, &claim.id, charge))
            }
        })
        .collect();
    objects.sort_by_key(|(created, version, _, id, _)| (*created, *version, id.uid));
    let objects: Vec<Object<'_>> = objects.into_iter().map(|(_, _, kind, id, charge)| (kind, id, charge)).collect();
    let excesses = play(quota, &objects, prices);
    if branch.is_none() {
        return (excesses, objects.len());
    }
    // Under a tree, work within its guarantee would have got in whenever it came.
    let held: BTreeSet<Uid> = excesses.iter().map(|excess| excess.object.uid).collect();
    let mut excesses = play(quota, &guaranteed_first(&objects, ledger), prices);
    for excess in &mut excesses {
        let pod = prices.pods.get(excess.object.uid);
        excess.evicted = pod.is_some_and(|pod| pod.scopes.reclaimable && !held.contains(&pod.id.uid));
    }
    (excesses, objects.len())
}

type Object<'a> = (ActionKind, &'a ObjectRef, &'a Charge);

fn guaranteed_first<'a>(objects: &[Object<'a>], ledger: &Ledger) -> Vec<Object<'a>> {
    let mut taken: HashMap<QuotaId, Usage> = HashMap::new();
    let mut is_guaranteed = |(_, id, charge): &Object<'_>| {
        ledger.nodes_of(&id.namespace).iter().any(|node| {
            let (taken, shares) = (taken.entry(*node).or_default(), ledger.stakes().get(*node).map(|it| &it.shares));
            let sum = taken.plus(&charge.usage);
            let mut named = shares.into_iter().flatten().filter(|share| !share.guaranteed.is_zero()).peekable();
            let is_covered = named.peek().is_some() && named.all(|share| sum.get(&share.resource) <= share.guaranteed);
            is_covered.then(|| *taken = sum).is_some()
        })
    };
    let (first, others): (Vec<_>, Vec<_>) = objects.iter().copied().partition(|object| is_guaranteed(object));
    [first, others].concat()
}

/// Lets these in one after another, and returns those that do not fit.
fn play(quota: &Quota, objects: &[Object<'_>], prices: &Prices<'_>) -> Vec<Excess> {
    let (context, ledger) = (prices.context, prices.context.limits.ledger());
    let (mut let_in, mut ordinary, mut blocked, mut excesses) = (Usage::default(), Usage::default(), false, Vec::new());
    let own = ledger.id(&quota.key);
    for &(kind, id, charge) in objects {
        let unfinished = prices.pods.get(id.uid).filter(|pod| !pod.is_over(context.now.wall));
        if let Some(omission) = unfinished.and_then(|pod| quota.omission(pod)) {
            excesses.push(Excess { kind, object: id.clone(), reason: Reason::Unstated(omission), evicted: false });
            continue;
        }
        // The managed quota counts pods for an audit, as it does other objects.
        let charge = Charge { usage: charge.usage.only(|resource| *resource != Resource::POD_COUNT), ..charge.clone() };
        let charge = charge.plus(&prices.devices.share_of(id, ledger));
        let takes_any = || charge.usage.iter().any(|(resource, _)| quota.names(resource));
        let queues = kind == ActionKind::Pod && quota.order == Order::Strict && takes_any();
        let used = |limit: &Limit| {
            let own = own.filter(|_| charge.is_ordinary_in(&limit.resource));
            let staked =
                own.and_then(|own| ledger.stakes().staked(ledger.nodes_of(&id.namespace), own, limit, Amount::MAX));
            let_in
                .get(&limit.resource)
                .max(staked.map_or(Amount::ZERO, |it| ordinary.get(&limit.resource) + it.promised))
        };
        let reason = match quota.shortfall(&charge.usage, quota.limits.iter().map(used)) {
            Some(short) => {
                blocked |= queues && !short.is_hopeless();
                Reason::Exceeded(short)
            }
            None if queues && blocked => Reason::Behind(quota.key.clone()),
            None => {
                let_in = let_in.plus(&charge.usage);
                if quota.key.is_node() {
                    ordinary = ordinary.plus(&charge.usage.only(|resource| charge.is_ordinary_in(resource)));
                }
                continue;
            }
        };
        excesses.push(Excess { kind, object: id.clone(), reason, evicted: false });
    }
    excesses
}

impl Audits {
    /// How many objects of this kind the leader's last audit of a quota found that it would refuse, or else hold.
    pub fn count(&self, key: &QuotaKey, kind: ActionKind, refused: bool) -> usize {
        self.found.get(key).map_or(0, |found| found.values().filter(|found| **found == (kind, refused)).count())
    }

    /// Notes that a quota or its usage has changed.
    pub fn review(&mut self, key: &QuotaKey, ledger: &Ledger) {
        match ledger.id(key).filter(|id| ledger.usage(*id).is_some_and(|usage| usage.quota.audit)) {
            Some(id) => self.due.extend(self.begun.then_some(id)),
            None => drop(self.found.remove(key)),
        }
    }

    /// A pod that states no limit changes no sum under that limit, so its coming and going must be noted.
    pub fn note_omissions(&mut self, pod: &Pod, ledger: &Ledger) {
        if self.begun {
            let quotas = ledger.quotas_in(&pod.id.namespace);
            let audited = quotas.filter(|(_, usage)| usage.quota.audit && usage.quota.omission(pod).is_some());
            self.due.extend(audited.map(|(id, _)| id));
        }
    }

    /// Replays the quotas that are due, if it is time.
    pub fn run(&mut self, prices: &Prices<'_>, actions: &mut Vec<Action>) {
        let (ledger, now) = (prices.context.limits.ledger(), prices.context.now.steady);
        if !std::mem::replace(&mut self.begun, true) {
            self.due.extend(ledger.keys().filter_map(|key| ledger.id(key)));
        }
        if self.due.is_empty() || self.next > now {
            return;
        }
        let mut visited = 0;
        for usage in std::mem::take(&mut self.due).into_iter().filter_map(|id| ledger.usage(id)) {
            let (key, (excesses, objects)) = (&usage.quota.key, replay(usage, prices));
            visited += objects;
            let before = self.found.remove(key).unwrap_or_default();
            let after: BTreeMap<_, _> =
                excesses.iter().map(|excess| (excess.object.uid, (excess.kind, excess.is_refused()))).collect();
            let news = excesses.into_iter().filter(|excess| !before.contains_key(&excess.object.uid));
            actions.extend(news.map(|excess| {
                let notice = Notice::once(excess.kind, excess.object.clone(), WOULD_EXCEED, excess.message());
                Action::Notice(Notice { gist: key.to_string(), ..notice })
            }));
            actions.extend((after != before).then(|| Action::UpdateStatus(key.clone())));
            if !after.is_empty() {
                self.found.insert(key.clone(), after);
            }
        }
        self.next = now + PAUSE + PAUSE_PER_OBJECT * u32::try_from(visited).unwrap_or(u32::MAX);
    }
}

/// All that a quota in audit mode would keep out: pods and claims by the replay, and other objects by their count.
#[derive(Debug)]
pub struct AuditSummary<'a> {
    pub pods: usize,
    /// Those that omit an amount which the quota requires.
    pub refused_pods: usize,
    pub claims: usize,
    /// Each object count that is past its limit, and by how much.
    pub counts: Vec<(&'a Limit, Amount)>,
}

impl<'a> AuditSummary<'a> {
    /// `None` for a quota that is enforced.
    pub(crate) fn of(quota: &'a Quota, audits: &Audits, used: impl Fn(&Limit) -> Option<Amount>) -> Option<Self> {
        let excess = |limit: &'a Limit| {
            let used = used(limit)?;
            (limit.resource.meter() == Meter::Object && used > limit.hard).then(|| (limit, used - limit.hard))
        };
        quota.audit.then(|| Self {
            pods: audits.count(&quota.key, ActionKind::Pod, false),
            refused_pods: audits.count(&quota.key, ActionKind::Pod, true),
            claims: audits.count(&quota.key, ActionKind::Claim, true),
            counts: quota.limits.iter().filter_map(excess).collect(),
        })
    }

    pub fn message(&self) -> String {
        let several = |verb, count, noun| match count {
            0 => None,
            1 => Some(format!("{verb} 1 {noun}")),
            _ => Some(format!("{verb} {count} {noun}s")),
        };
        let counts =
            self.counts.iter().map(|(limit, by)| format!("refused {} of {}", limit.resource.show(*by), limit.name));
        let parts = [
            several("held", self.pods, "pod"),
            several("refused", self.refused_pods, "pod"),
            several("refused", self.claims, "claim"),
        ];
        let found = crate::text::list(parts.into_iter().flatten().chain(counts), ", ");
        let found = found.map(|found| format!("; enforced, it would have {found}")).unwrap_or_default();
        format!("in audit mode, so it holds and refuses nothing{found}")
    }
}
