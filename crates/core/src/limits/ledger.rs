//! Who is charged what, and what that adds up to in each quota.
//!
//! Charges are booked to accounts. An account costs the largest of its charges, not their sum,
//! because only one object can hold a name: a pod, the creates that race for its name and a
//! resize of it all share one account.

use super::quota::{Quota, QuotaKey, QuotaKind};
use super::stakes::Stakes;
use super::tree::{Node, Place};
use crate::amount::resource::Meter;
use crate::ids::{KeepId, ReservationId};
use crate::object::scopes::Scopes;
use crate::{Amount, Name, Resource, Uid, Usage};
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// No class can have this name.
const ANY_OTHER_CLASS: Name = Name::new_static("-");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QuotaId(u64);

/// Within a namespace, what shares one charge.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Account {
    Pod(Name),
    Claim(Name),
    /// A ResourceClaim that pods name, or one that is made for a pod or a VM from a template.
    Devices(Name),
    /// An object of a kind that is only counted.
    Counted(Name),
    /// The launchers of the VMI with this uid, which are one object under `count/pods`.
    Vm(Uid),
    /// The room of a deleted disk, which stays taken until its helper claims have gone too.
    Deleted(Uid),
    /// A reservation whose object has no name yet.
    Unnamed(ReservationId),
    /// Room that is kept for a pod to come.
    Kept(KeepId),
    /// One of the charges of the waiting workload that stands in line under this uid, and takes room back.
    Claimed(Uid, usize),
}

/// Whom one charge of an account is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payer {
    Object(Uid),
    Reservation(ReservationId),
    /// What this object would pay but for its discount. It is reported, and takes no room.
    Waived(Uid),
    /// Devices that are allocated, though no admitted pod uses them. Kubernetes is about to free them.
    Idle,
    /// The workload that room is kept for.
    Heir,
    /// What has been freed so far for a workload that takes room back.
    Claimant,
    /// All that such a workload needs. It takes no room, but counts towards its node's stake.
    Wish,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Charge {
    pub scopes: Scopes,
    pub usage: Usage,
}

impl Charge {
    /// One charge for each set of scopes among these.
    pub fn merged<'a>(charges: impl IntoIterator<Item = &'a Self>) -> Vec<Self> {
        let mut sums: BTreeMap<&Scopes, Usage> = BTreeMap::new();
        for Self { scopes, usage } in charges {
            let sum = sums.entry(scopes).or_default();
            *sum = sum.plus(usage);
        }
        sums.into_iter().map(|(scopes, usage)| Self { scopes: scopes.clone(), usage }).collect()
    }

    /// Whether no eviction could give its part of this resource back.
    pub fn is_ordinary_in(&self, resource: &Resource) -> bool {
        !self.scopes.reclaimable || !resource.is_lendable()
    }

    pub fn plus(self, more: &Usage) -> Self {
        Self { usage: self.usage.plus(more), ..self }
    }

    /// With one under `count/pods`.
    pub fn counted(&self) -> Self {
        Self { scopes: self.scopes.clone(), usage: self.usage.larger(&[(Resource::POD_COUNT, Amount::ONE)].into()) }
    }
}

impl Quota {
    /// Whether a charge takes anything from it.
    pub fn counts(&self, charge: &Charge) -> bool {
        self.applies_to(&charge.scopes) && self.limits.iter().any(|limit| !charge.usage.get(&limit.resource).is_zero())
    }
}

/// The sums for one limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    /// By objects that exist.
    pub used: Amount,
    /// That, and what is reserved or kept. Decisions go by this.
    pub committed: Amount,
    pub kept: Amount,
    /// The part of `used` that is about to be freed.
    pub idle: Amount,
    pub waived: Amount,
    /// The part of `used` that an eviction could give back.
    pub reclaimable: Amount,
    /// The part of `committed` that has been freed for work which takes room back.
    pub claimed: Amount,
    /// What no eviction could give back.
    pub ordinary: Amount,
}

impl Sum {
    pub fn reserved(&self) -> Amount {
        self.committed - self.used - self.kept - self.claimed
    }

    pub(super) fn shift(&mut self, from: Sum, to: Sum) {
        self.used += to.used - from.used;
        self.waived += to.waived - from.waived;
        self.idle += to.idle - from.idle;
        self.reclaimable += to.reclaimable - from.reclaimable;
        self.kept += to.kept - from.kept;
        self.claimed += to.claimed - from.claimed;
        self.ordinary += to.ordinary - from.ordinary;
        self.committed += to.committed - from.committed;
    }
}

/// A quota with its sums, which stand in the order of its limits.
#[derive(Clone, Debug)]
pub struct QuotaUsage {
    pub quota: Quota,
    pub total: Vec<Sum>,
    pub namespaces: BTreeMap<Name, Vec<Sum>>,
}

impl QuotaUsage {
    /// Whether a claim needs this quota's consent.
    pub fn limits_claims(&self) -> bool {
        !self.quota.audit && self.quota.limits.iter().any(|limit| limit.resource.meter() == Meter::Claim)
    }

    /// Whether a new pod needs this quota's consent even to wait.
    pub fn counts_pods(&self) -> bool {
        !self.quota.audit && self.quota.names(&Resource::POD_COUNT)
    }
}

pub(super) type Charges = SmallVec<[(Payer, Charge); 1]>;

#[derive(Clone, Debug, Default)]
struct Book {
    accounts: HashMap<Account, Charges>,
    quotas: SmallVec<[QuotaId; 2]>,
    /// The node that it is charged to in each tree.
    nodes: SmallVec<[QuotaId; 1]>,
}

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    books: HashMap<Name, Book>,
    usages: HashMap<QuotaId, QuotaUsage>,
    ids: BTreeMap<QuotaKey, QuotaId>,
    /// Those with a limit for which more kinds may have to be watched.
    following: BTreeSet<QuotaId>,
    stakes: Stakes,
    next_id: u64,
    freed: BTreeSet<QuotaId>,
    changed: BTreeSet<QuotaId>,
    rebooked: BTreeSet<QuotaId>,
    /// For the meter.
    pub(crate) touched: Touched,
}

/// The namespaces and the quotas whose usage, limits or labels may have changed.
#[derive(Clone, Debug, Default)]
pub struct Touched {
    pub namespaces: HashSet<Name>,
    pub quotas: HashSet<QuotaKey>,
}

/// What an account costs under each limit of `quota`.
pub(super) fn cost(charges: &[(Payer, Charge)], quota: &Quota) -> Sums {
    let counted = charges.iter().filter(|(_, charge)| quota.applies_to(&charge.scopes));
    cost_in(counted, quota.limits.iter().map(|limit| &limit.resource))
}

pub(super) type Sums = SmallVec<[Sum; 4]>;

pub(super) fn cost_in<'a>(
    charges: impl IntoIterator<Item = &'a (Payer, Charge)>,
    resources: impl ExactSizeIterator<Item = &'a Resource> + Clone,
) -> Sums {
    let mut sums: Sums = smallvec::smallvec![Sum::default(); resources.len()];
    for (payer, charge) in charges {
        for (sum, resource) in sums.iter_mut().zip(resources.clone()) {
            let amount = charge.usage.get(resource);
            match payer {
                Payer::Object(_) => (sum.used, sum.committed) = (sum.used.max(amount), sum.committed.max(amount)),
                Payer::Reservation(_) => sum.committed = sum.committed.max(amount),
                Payer::Idle => (sum.used, sum.idle, sum.committed) = (amount, amount, sum.committed.max(amount)),
                Payer::Heir => (sum.kept, sum.committed) = (amount, amount),
                Payer::Claimant => (sum.claimed, sum.committed) = (amount, amount),
                Payer::Wish => {}
                Payer::Waived(_) => sum.waived = sum.waived.max(amount),
            }
            if matches!(payer, Payer::Object(_)) && !charge.is_ordinary_in(resource) {
                sum.reclaimable = sum.reclaimable.max(amount);
            }
            if !matches!(payer, Payer::Waived(_) | Payer::Idle) && charge.is_ordinary_in(resource) {
                sum.ordinary = sum.ordinary.max(amount);
            }
        }
    }
    sums
}

impl Ledger {
    pub fn id(&self, key: &QuotaKey) -> Option<QuotaId> {
        self.ids.get(key).copied()
    }

    pub fn usage(&self, id: QuotaId) -> Option<&QuotaUsage> {
        self.usages.get(&id)
    }

    pub fn keys(&self) -> impl Iterator<Item = &QuotaKey> {
        self.ids.keys()
    }

    pub fn usage_of(&self, key: &QuotaKey) -> Option<&QuotaUsage> {
        self.usage(self.id(key)?)
    }

    /// The quotas that choose their namespaces with a selector.
    pub fn cluster_quotas(&self) -> impl Iterator<Item = (QuotaId, &QuotaUsage)> {
        QuotaKey::within(&self.ids, QuotaKind::Cluster, "").filter_map(|id| Some((*id, self.usage(*id)?)))
    }

    /// The quotas that limit devices, extended resources, or objects across namespaces.
    pub fn following(&self) -> impl Iterator<Item = &Quota> + Clone {
        self.following.iter().filter_map(|id| Some(&self.usage(*id)?.quota))
    }

    pub fn stakes(&self) -> &Stakes {
        &self.stakes
    }

    /// The node that a namespace is charged to in each tree.
    pub fn nodes_of(&self, namespace: &str) -> &[QuotaId] {
        self.books.get(namespace).map_or(&[], |book| &book.nodes)
    }

    pub fn quotas_in(&self, namespace: &str) -> impl Iterator<Item = (QuotaId, &QuotaUsage)> + Clone + use<'_> {
        let ids = self.books.get(namespace).into_iter().flat_map(|book| &book.quotas);
        ids.filter_map(|id| Some((*id, self.usage(*id)?)))
    }

    /// The quotas that could hold `charge` back: those from which it takes anything, unless they only audit.
    pub fn quotas_for(&self, namespace: &str, charge: &Charge) -> impl Iterator<Item = (QuotaId, &QuotaUsage)> {
        self.quotas_for_all(namespace, std::slice::from_ref(charge))
    }

    /// The same for several charges that go together.
    pub fn quotas_for_all(&self, namespace: &str, charges: &[Charge]) -> impl Iterator<Item = (QuotaId, &QuotaUsage)> {
        self.quotas_in(namespace)
            .filter(|(_, QuotaUsage { quota, .. })| !quota.audit && charges.iter().any(|charge| quota.counts(charge)))
    }

    /// The part of `charge` that a successor would have to know of. It has no name in it that a quota does not have.
    pub fn limited_part(&self, namespace: &str, charge: &Charge) -> Charge {
        let limits = |resource: &Resource| {
            let mut limits = self.quotas_for(namespace, charge).flat_map(|(_, usage)| &usage.quota.limits);
            *resource == Resource::WAIVER || limits.any(|limit| limit.resource == *resource)
        };
        let masked = |class: &Name| {
            let mut scopes = self.quotas_in(namespace).flat_map(|(_, usage)| &usage.quota.scopes);
            if scopes.any(|scope| scope.classes().contains(class)) { class.clone() } else { ANY_OTHER_CLASS }
        };
        let (class, others) =
            (charge.scopes.class.as_ref().map(masked), charge.scopes.other_classes.iter().map(masked));
        let other_classes = others.collect::<BTreeSet<_>>().into_iter().collect();
        Charge { scopes: Scopes { class, other_classes, ..charge.scopes }, usage: charge.usage.only(limits) }
    }

    /// Adds a quota that has no namespaces yet. Its key must be free.
    pub(super) fn add_quota(&mut self, quota: Quota) -> QuotaId {
        self.next_id += 1;
        let id = QuotaId(self.next_id);
        self.ids.insert(quota.key.clone(), id);
        self.touched.quotas.insert(quota.key.clone());
        self.following.extend(quota.may_follow().then_some(id));
        let total = vec![Sum::default(); quota.limits.len()];
        self.usages.insert(id, QuotaUsage { quota, total, namespaces: BTreeMap::new() });
        id
    }

    /// The same for a node of a tree, with the limits that are in force. Its parent must be there.
    pub(super) fn add_node(&mut self, quota: Quota, node: &Node, place: &Place) {
        let parent = place.parent.as_ref().and_then(|name| self.id(&QuotaKey::node(name)));
        let id = self.add_quota(quota.clone());
        self.stakes.add(id, parent, &quota, node.weight, &place.guaranteed);
        self.touch_path(id);
    }

    /// Charges a namespace to a node and to its ancestors, or takes it out of them.
    pub(super) fn set_node(&mut self, node: QuotaId, namespace: &Name, member: bool) {
        let book = self.books.entry(namespace.clone()).or_default();
        book.nodes.retain(|other| *other != node);
        book.nodes.extend(member.then_some(node));
        for charges in book.accounts.values() {
            let (before, after) = if member { (&[][..], &charges[..]) } else { (&charges[..], &[][..]) };
            self.stakes.rebook(node, before, after);
        }
        for id in Vec::from_iter(self.stakes.path(node).map(|(id, _)| id)) {
            self.set_member(id, namespace, member);
        }
    }

    fn touch_path(&mut self, node: QuotaId) {
        for (id, _) in self.stakes.path(node) {
            self.freed.insert(id);
            self.changed.insert(id);
        }
    }

    /// A node must have lost its namespaces and its children.
    pub(super) fn remove_quota(&mut self, key: &QuotaKey) -> Option<QuotaUsage> {
        let id = self.ids.remove(key)?;
        self.touched.quotas.insert(key.clone());
        self.touch_path(id);
        self.stakes.remove(id);
        self.following.remove(&id);
        let usage = self.usages.remove(&id)?;
        usage.namespaces.keys().for_each(|namespace| self.unlink(id, namespace));
        Some(usage)
    }

    /// Puts a namespace, with all that it holds, under a quota or takes it out. Says whether that was a change.
    pub(super) fn set_member(&mut self, id: QuotaId, namespace: &Name, member: bool) -> bool {
        let Some(usage) = self.usages.get_mut(&id) else { return false };
        if usage.namespaces.contains_key(namespace) == member {
            return false;
        }
        self.touched.quotas.insert(usage.quota.key.clone());
        self.touched.namespaces.insert(namespace.clone());
        if member {
            let book = self.books.entry(namespace.clone()).or_default();
            book.quotas.push(id);
            let mut sums = vec![Sum::default(); usage.total.len()];
            for charges in book.accounts.values() {
                sums.iter_mut()
                    .zip(cost(charges, &usage.quota))
                    .for_each(|(sum, cost)| sum.shift(Sum::default(), cost));
            }
            usage.total.iter_mut().zip(&sums).for_each(|(total, sum)| total.shift(Sum::default(), *sum));
            usage.namespaces.insert(namespace.clone(), sums);
        } else {
            let sums = usage.namespaces.remove(namespace).unwrap_or_default();
            usage.total.iter_mut().zip(sums).for_each(|(total, sum)| total.shift(sum, Sum::default()));
            self.unlink(id, namespace);
            self.freed.insert(id);
        }
        self.changed.insert(id);
        self.rebooked.insert(id);
        true
    }

    fn unlink(&mut self, id: QuotaId, namespace: &Name) {
        self.touched.namespaces.insert(namespace.clone());
        if let Some(book) = self.books.get_mut(namespace) {
            book.quotas.retain(|held| *held != id);
        }
        self.drop_if_empty(namespace);
    }

    fn drop_if_empty(&mut self, namespace: &Name) {
        if self.books.get(namespace).is_some_and(|book| book.accounts.is_empty() && book.quotas.is_empty()) {
            self.books.remove(namespace);
        }
    }

    /// Sets or clears what `payer` is charged, in all of the namespace's quotas at once.
    pub(crate) fn book(&mut self, namespace: &Name, account: &Account, payer: Payer, charge: Option<Charge>) {
        let before = self.charges(namespace, account);
        if before.iter().find(|(held, _)| *held == payer).map(|(_, held)| held) == charge.as_ref() {
            return;
        }
        self.touched.namespaces.insert(namespace.clone());
        let book = self.books.entry(namespace.clone()).or_default();
        if matches!(account, Account::Claim(_) | Account::Deleted(_) | Account::Unnamed(_)) {
            self.rebooked.extend(&book.quotas);
        }
        let before = book.accounts.remove(account).unwrap_or_default();
        let others = before.iter().filter(|(held, _)| *held != payer).cloned();
        let after: Charges = others.chain(charge.map(|charge| (payer, charge))).collect();

        for id in &book.quotas {
            let Some(QuotaUsage { quota, total, namespaces }) = self.usages.get_mut(id) else { continue };
            let Some(share) = namespaces.get_mut(namespace) else { continue };
            let moves = cost(&before, quota).into_iter().zip(cost(&after, quota));
            for ((from, to), (total, share)) in moves.zip(total.iter_mut().zip(share)) {
                total.shift(from, to);
                share.shift(from, to);
                if to.committed < from.committed || to.ordinary < from.ordinary {
                    self.freed.insert(*id);
                }
                if (to.used, to.waived, to.kept) != (from.used, from.waived, from.kept) {
                    self.changed.insert(*id);
                }
            }
        }
        for node in &book.nodes {
            if self.stakes.rebook(*node, &before, &after) {
                self.changed.extend(self.stakes.path(*node).map(|(id, _)| id));
            }
        }
        if after.is_empty() {
            self.drop_if_empty(namespace);
        } else {
            book.accounts.insert(account.clone(), after);
        }
    }

    /// All that is booked to one account.
    pub fn charges(&self, namespace: &str, account: &Account) -> &[(Payer, Charge)] {
        self.books.get(namespace).and_then(|book| book.accounts.get(account)).map_or(&[], |charges| charges)
    }

    /// What one object pays in an account.
    pub fn paid(&self, namespace: &str, account: &Account, uid: Uid) -> Option<&Charge> {
        self.charges(namespace, account)
            .iter()
            .find(|(payer, _)| *payer == Payer::Object(uid))
            .map(|(_, charge)| charge)
    }

    /// What each object in a namespace pays.
    pub fn objects_in(&self, namespace: &str) -> impl Iterator<Item = (Uid, &Charge)> + use<'_> {
        let accounts = self.books.get(namespace).into_iter().flat_map(|book| &book.accounts);
        let named = accounts.filter(|(account, _)| matches!(account, Account::Pod(_) | Account::Claim(_)));
        let charges = named.flat_map(|(_, charges)| charges);
        charges.filter_map(|(payer, charge)| if let Payer::Object(uid) = payer { Some((*uid, charge)) } else { None })
    }

    /// All that exists in a namespace costs, and the part of that which is reclaimable.
    pub fn used_in(&self, namespace: &str) -> [Usage; 2] {
        let mut sums: BTreeMap<&Resource, [Amount; 2]> = BTreeMap::new();
        for charges in self.books.get(namespace).into_iter().flat_map(|book| book.accounts.values()) {
            let mut resources: SmallVec<[_; 16]> =
                charges.iter().flat_map(|(_, it)| it.usage.iter()).map(|it| it.0).collect();
            if charges.len() > 1 {
                resources.sort();
                resources.dedup();
            }
            for (resource, cost) in resources.iter().zip(cost_in(charges, resources.iter().copied())) {
                let [used, reclaimable] = sums.entry(resource).or_default();
                (*used, *reclaimable) = (*used + cost.used, *reclaimable + cost.reclaimable);
            }
        }
        [0, 1].map(|part| sums.iter().map(|(resource, sum)| ((*resource).clone(), sum[part])).collect())
    }

    /// Whether an object holds this name, or has been reserved it.
    pub fn is_taken(&self, namespace: &str, account: &Account) -> bool {
        !self.charges(namespace, account).is_empty()
    }

    /// Whether anything has been booked under a tree since the last call.
    pub(crate) fn take_stirred(&mut self) -> bool {
        std::mem::take(&mut self.stakes.stirred)
    }

    /// The quotas that have gained room since the last call.
    pub(crate) fn take_freed(&mut self) -> BTreeSet<QuotaId> {
        std::mem::take(&mut self.freed)
    }

    /// The quotas whose room for claims may have changed since the last call.
    pub(crate) fn take_rebooked(&mut self) -> BTreeSet<QuotaId> {
        std::mem::take(&mut self.rebooked)
    }

    pub(super) fn changed(&self) -> impl Iterator<Item = &QuotaUsage> {
        self.changed.iter().filter_map(|id| self.usage(*id))
    }

    /// The quotas whose usage or namespaces have changed since the last call.
    pub(crate) fn take_changed(&mut self) -> BTreeSet<QuotaId> {
        std::mem::take(&mut self.changed)
    }
}
