//! Works out a quota's status.

use super::store::Quotas;
use crate::policy::Policy;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use tollgate_api::crd::quota::{Amounts, ClusterQuotaStatus, Granted, KeptFor, NamespaceAmounts, Report};
use tollgate_api::crd::{Condition, QuantityText, ResourceList, listed};
use tollgate_api::view::quota::{QuotaView, StoredQuota};
use tollgate_core::limits::ledger::Sum;
use tollgate_core::limits::quota::{Limit, Quota, QuotaKind};
use tollgate_core::limits::stakes::{Branch, Share};
use tollgate_core::policy::conditions::{Finding, Topic, conditions};
use tollgate_core::workloads::Keep;
use tollgate_core::{Amount, Name, Quantity, Time, Usage};

/// Up to this many namespaces, a cluster quota lists them all.
pub const MAX_LISTED_IN_FULL: usize = 100;
/// The most bytes that the list of namespaces takes. etcd stores 1.5 MiB at most.
const MAX_LIST_BYTES: usize = 600 << 10;
const MAX_KEPT_FOR: usize = 50;
const MAX_GRANTS: usize = 50;

/// What the ledger and the managed quota hold for one quota, at one moment.
pub struct Figures<'a> {
    ours: &'a StoredQuota,
    hard: ResourceList,
    total: Vec<Sum>,
    reserved: Vec<Amount>,
    keeps: Vec<Keep>,
    /// Each namespace, whether it is gated, and its sums.
    pub namespaces: Vec<(Name, bool, Vec<Sum>)>,
    delegated: Vec<&'a Limit>,
    native: Option<Arc<StoredQuota>>,
    grants: Vec<Granted>,
    /// For a node: what it uses of the resources that it has no limit of its own on, and beyond its guarantee.
    unlimited: ResourceList,
    pub borrowed: Option<ResourceList>,
}

fn canonical(written: &QuantityText) -> QuantityText {
    let text = written.text();
    let exact = text.parse::<Quantity>().ok().filter(|quantity| quantity.amount.nanos().abs() <= Amount::MAX.nanos());
    QuantityText::Text(exact.map_or_else(|| text.into_owned(), |quantity| quantity.to_string()))
}

fn zero() -> QuantityText {
    QuantityText::Text("0".into())
}

/// A quota's limits as they were written, but for those that a grant has raised.
pub fn hard_in_force(view: &QuotaView, in_force: &Quota) -> ResourceList {
    let raised = in_force.limits.iter().filter(|limit| !view.quota.limits.contains(limit));
    view.spec.hard.clone().into_iter().flatten().chain(listed(raised)).collect()
}

/// One figure of each of a node's resources, where there is one.
fn of_shares(branch: Option<&Branch>, figure: impl Fn(&Share) -> Option<Amount>) -> ResourceList {
    let shares = branch.into_iter().flat_map(|branch| &branch.shares);
    shares.filter_map(|it| Some((it.resource.to_string(), QuantityText::Text(it.resource.show(figure(it)?))))).collect()
}

impl<'a> Figures<'a> {
    /// `None` while the engine and the store hold different versions of the quota.
    pub fn take(policy: &Policy, quotas: &Quotas, ours: &'a StoredQuota) -> Option<Self> {
        let (view, key) = (&ours.view, ours.key());
        let (figures, managed) = policy.with_setup(|engine, setup| {
            let usage = engine.usage(key).filter(|_| engine.limits.as_written(key) == Some(&view.quota))?;
            let namespaces =
                usage.namespaces.iter().map(|(name, sums)| (name.clone(), engine.limits.is_gated(name), sums.clone()));
            let (counting, stakes, id) = (engine.counting(setup), engine.ledger.stakes(), engine.ledger.id(key)?);
            let written = hard_in_force(view, &usage.quota).into_iter().filter(|(_, it)| *it != QuantityText::Blank);
            let grants = engine.limits.grants();
            let figures = Self {
                ours,
                hard: written.map(|(name, written)| (name, canonical(&written))).collect(),
                total: usage.total.clone(),
                reserved: engine.reserved(usage),
                keeps: engine.keeps(usage).cloned().collect(),
                namespaces: namespaces.collect(),
                delegated: counting.delegated(&view.quota),
                native: None,
                grants: grants.of(key).filter(|it| it.until > grants.now()).take(MAX_GRANTS).map(Granted::of).collect(),
                unlimited: of_shares(stakes.get(id), |share| share.hard.is_none().then_some(share.sum.used)),
                borrowed: key
                    .is_node()
                    .then(|| of_shares(stakes.get(id), |it| Some(stakes.borrowed(id, it)).filter(|it| !it.is_zero()))),
            };
            Some((figures, counting.managed(key).map(|native| native.quota.key.clone())))
        })?;
        Some(Self { native: managed.and_then(|key| quotas.get(&key)), ..figures })
    }

    pub fn grants(&self) -> Option<Vec<Granted>> {
        (!self.grants.is_empty()).then(|| self.grants.clone())
    }

    fn amounts(&self, sums: &[Sum], native: Option<&Amounts>) -> Amounts {
        let mut used: ResourceList = self.hard.keys().map(|name| (name.clone(), zero())).collect();
        for (limit, sum) in self.ours.view.quota.limits.iter().zip(sums) {
            // The ledger counts claims too, and stands in until native quota has counted.
            let by_native = native
                .filter(|_| self.delegated.contains(&limit))
                .and_then(|native| native.used.as_ref()?.get(limit.name.as_str()));
            let amount = by_native.map_or_else(|| QuantityText::Text(limit.resource.show(sum.used)), canonical);
            used.insert(limit.name.to_string(), amount);
        }
        Amounts { hard: Some(self.hard.clone()), used: Some(used) }
    }

    /// The part of each of these namespaces.
    pub fn parts(&self, is_wanted: impl Fn(&Name) -> bool) -> Vec<NamespaceAmounts> {
        let native = self.native.iter().flat_map(|native| native.status.namespaces.iter().flatten());
        let native: HashMap<&str, &Amounts> = native.map(|part| (part.namespace.as_str(), &part.status)).collect();
        let part = |(name, _, sums): &(Name, bool, Vec<Sum>)| NamespaceAmounts {
            namespace: name.to_string(),
            status: self.amounts(sums, native.get(name.as_str()).copied()),
        };
        self.namespaces.iter().filter(|(name, ..)| is_wanted(name)).map(part).collect()
    }

    /// The total, and the same on one line.
    pub fn total(&self) -> (Amounts, String) {
        let mut total = self.amounts(&self.total, self.native.as_ref().map(|native| &native.status.total));
        total.used.get_or_insert_default().extend(self.unlimited.clone());
        let limit = |name| self.hard.get(name).map(|hard| format!("/{}", hard.text())).unwrap_or_default();
        let summary: Vec<String> =
            total.used.iter().flatten().map(|(name, used)| format!("{name}: {}{}", used.text(), limit(name))).collect();
        (total, summary.join(", "))
    }

    /// A figure for each limit that the ledger counts, unless it is zero.
    fn besides(&self, amounts: impl Iterator<Item = Amount>) -> Option<ResourceList> {
        let limits = self.ours.view.quota.limits.iter().zip(amounts);
        let shown = limits.filter(|(limit, amount)| !amount.is_zero() && !self.delegated.contains(limit));
        let list =
            shown.map(|(limit, amount)| (limit.name.to_string(), QuantityText::Text(limit.resource.show(amount))));
        Some(list.collect::<ResourceList>()).filter(|list| !list.is_empty())
    }

    /// In one namespace, or in all. A group that is being released just now has no time yet, and is left out.
    pub fn kept_for(&self, namespace: Option<&str>) -> Option<Vec<KeptFor>> {
        let mut sums: BTreeMap<_, (Usage, Time)> = BTreeMap::new();
        for keep in self.keeps.iter().filter(|keep| namespace.is_none_or(|only| keep.workload.0 == only)) {
            let Some(until) = keep.until else { continue };
            let (sum, last) = sums.entry(&keep.workload).or_default();
            (*sum, *last) = (sum.plus(&keep.charge.usage), until.wall.max(*last));
        }
        let entries = sums.into_iter().filter_map(|((namespace, workload), (sum, last))| {
            let amounts = self.besides(self.ours.view.quota.limits.iter().map(|limit| sum.get(&limit.resource)))?;
            let until = jiff::Timestamp::from(last).to_string();
            Some(KeptFor { namespace: namespace.to_string(), workload: workload.to_string(), amounts, until })
        });
        Some(Vec::from_iter(entries.take(MAX_KEPT_FOR))).filter(|all| !all.is_empty())
    }

    pub fn status(&self, findings: &[Finding]) -> ClusterQuotaStatus {
        let (total, summary) = self.total();
        let report = Report {
            summary: Some(summary),
            waived: self.besides(self.total.iter().map(|sum| sum.waived)),
            reserved: self.besides(self.reserved.iter().copied()),
            kept: self.besides(self.total.iter().map(|sum| sum.kept)),
            kept_for: self.kept_for(None),
            grants: self.grants(),
            conditions: Some(
                conditions(findings, self.ours.key().is_node())
                    .map(|(topic, failure)| self.condition(topic, failure))
                    .collect(),
            ),
        };
        let (namespaces, trimmed) =
            if self.ours.key().kind == QuotaKind::Cluster { self.listed_parts() } else { (None, None) };
        ClusterQuotaStatus { total, namespaces, trimmed, levels: None, report }
    }

    fn listed_parts(&self) -> (Option<Vec<NamespaceAmounts>>, Option<String>) {
        let (mut parts, selected) = (self.parts(|_| true), self.namespaces.len());
        let room = MAX_LIST_BYTES / (120 + self.hard.keys().map(|name| 2 * (name.len() + 30)).sum::<usize>());
        if selected <= MAX_LISTED_IN_FULL.min(room) {
            return (Some(parts), None);
        }
        parts.retain(|part| part.status.used.iter().flatten().any(|(_, used)| *used != zero()));
        let busy = parts.len();
        parts.truncate(room);
        let listed = if busy > room { format!("the first {room} of the {busy}") } else { format!("the {busy}") };
        // With the number of all of them in it, each new namespace would have this whole list written again.
        (Some(parts), Some(format!("of the selected namespaces, only {listed} that use something are listed")))
    }

    fn condition(&self, topic: Topic, failure: Option<Finding>) -> Condition {
        let (holds, reason) = failure.as_ref().map_or((true, "AsExpected"), |failure| (false, failure.reason));
        let (before, message) = (self.ours.status.report.conditions.as_deref(), failure.map(|failure| failure.message));
        Condition::following(
            before.unwrap_or_default(),
            &format!("{topic:?}"),
            holds,
            reason,
            message,
            self.ours.view.meta.generation,
        )
    }
}
