//! Prices the devices that pods ask for by dynamic resource allocation.
//!
//! Each claim has an account, in which every admitted pod that uses it books its whole price. An account costs its largest
//! charge, so a shared claim is paid once. A claim that is allocated and has no such pod pays for itself.
//!
//! A tenant can replace a claim or a template at any time. So a pod never pays less than the price that it was let in at,
//! and an allocation needs room for whatever has not been paid.

use super::offer::{NoOffer, Offer};
use super::outbox::Outbox;
use super::pods::Pods;
use crate::ids::ObjectRef;
use crate::limits::Limits;
use crate::limits::followed::Sight;
use crate::limits::ledger::{Account, Charge, Ledger, Payer};
use crate::multimap::Multimap;
use crate::object::claim::Key;
use crate::object::device::{DeviceClaim, DeviceRequest};
use crate::object::pod::{Gate, Pod, Standing};
use crate::object::scopes::Scopes;
use crate::reason::DeviceWait;
use crate::{Name, Resource, Uid, Usage, Version};
use smol_str::format_smolstr;
use std::collections::{BTreeMap, BTreeSet, HashMap};

#[derive(Clone, Debug)]
pub enum DevicesChange {
    /// With the price of a claim that is made from it.
    Template(ObjectRef, Usage),
    TemplateDeleted(ObjectRef),
    Claim(DeviceClaim),
    ClaimDeleted(ObjectRef),
}

impl DevicesChange {
    /// The claim that it shows, with its version unless it has gone.
    pub(crate) fn claim(&self) -> Option<(Uid, Option<Version>)> {
        match self {
            Self::Claim(claim) => Some((claim.id.uid, Some(claim.id.version))),
            Self::ClaimDeleted(id) => Some((id.uid, None)),
            Self::Template(..) | Self::TemplateDeleted(_) => None,
        }
    }
}

/// What a pod pays, or would pay, for one of its requests.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Payment {
    request: Name,
    account: Name,
    /// `None` if nothing that could tell has been seen.
    agreed: Option<Usage>,
    charge: Charge,
}

/// What is remembered of a pod that has requests.
#[derive(Clone, Debug, Default)]
struct User {
    /// The claims and templates that its price rests on.
    sources: Vec<Name>,
    /// Only while it is charged.
    payments: Vec<Payment>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Devices {
    templates: HashMap<Key, (Uid, Usage)>,
    claims: HashMap<Key, DeviceClaim>,
    users: HashMap<Uid, User>,
    by_source: Multimap<Key, Uid>,
    by_consumer: Multimap<Uid, Name>,
    /// What the claims pay that are allocated to no admitted pod.
    idle: BTreeMap<Key, Charge>,
}

fn requests(pod: &Pod) -> &[DeviceRequest] {
    pod.devices.as_ref().map_or(&[], |devices| &devices.requests)
}

/// A request for a template has an account of its own, whichever claim is made for it. A VM's launchers share theirs.
fn account(pod: &Pod, request: &DeviceRequest) -> Name {
    let vmi = pod.launcher().filter(|launcher| launcher.standing >= Standing::Resized).map(|launcher| launcher.vmi);
    match (&request.template, &request.claim) {
        (None, Some(claim)) => claim.clone(),
        _ => format_smolstr!("{}/{}", vmi.unwrap_or(pod.id.uid), request.name),
    }
}

fn payers<'a>(namespace: &str, payment: &Payment, ledger: &'a Ledger) -> impl Iterator<Item = Uid> + use<'a> {
    let charges = ledger.charges(namespace, &Account::Devices(payment.account.clone()));
    charges.iter().filter_map(|(payer, _)| if let Payer::Object(uid) = payer { Some(*uid) } else { None })
}

fn total<'a>(payments: impl Iterator<Item = &'a Payment>) -> Usage {
    payments.fold(Usage::default(), |sum, payment| sum.plus(&payment.charge.usage))
}

/// Questions.
impl Devices {
    pub fn claim(&self, namespace: &Name, name: &Name) -> Option<&DeviceClaim> {
        self.claims.get(&(namespace.clone(), name.clone()))
    }

    fn claim_of(&self, pod: &Pod, request: &DeviceRequest) -> Option<&DeviceClaim> {
        self.claim(&pod.id.namespace, request.claim.as_ref()?)
    }

    /// What a request costs as its claim or its template is now.
    fn asked(&self, pod: &Pod, request: &DeviceRequest) -> Option<&Usage> {
        let template = || Some(&self.templates.get(&(pod.id.namespace.clone(), request.template.clone()?))?.1);
        self.claim_of(pod, request).map(|claim| &claim.price).or_else(template)
    }

    /// The same for each of a pod's requests that has a price.
    pub fn asked_by(&self, pod: &Pod) -> BTreeMap<Name, Usage> {
        requests(pod).iter().filter_map(|it| Some((it.name.clone(), self.asked(pod, it)?.clone()))).collect()
    }

    fn payments_of(&self, pod: Uid) -> &[Payment] {
        self.users.get(&pod).map_or(&[], |user| &user.payments)
    }

    /// One for each of its accounts.
    fn bill(&self, pod: &Pod, limits: &Limits) -> Vec<Payment> {
        let mut payments: Vec<Payment> = Vec::new();
        for request in requests(pod).iter().filter(|_| limits.prices_devices()) {
            let so_far = self.payments_of(pod.id.uid).iter().find(|it| it.request == request.name);
            // A note on a pod that still has the gate is not ours.
            let agreed = request.agreed.as_ref().filter(|_| pod.gate == Gate::Open);
            let agreed = agreed.or(so_far.and_then(|it| it.agreed.as_ref()));
            // Only the gate finds room for what is asked. A pod that did not pass it needs room for its allocation.
            let agreed = agreed.or_else(|| self.asked(pod, request).filter(|_| pod.gate != Gate::Open));
            let allocated = self.claim_of(pod, request).filter(|claim| claim.allocated).map(|claim| &claim.price);
            let price = allocated.into_iter().chain(agreed).fold(Usage::default(), |most, price| most.larger(price));
            let usage = limits.device_names().under_each(&price);
            let (account, charge) = (account(pod, request), Charge { scopes: pod.scopes.clone(), usage });
            if payments.iter().all(|other| other.account != account) {
                payments.push(Payment { request: request.name.clone(), account, agreed: agreed.cloned(), charge });
            }
        }
        payments
    }

    /// What letting a pod in would add, by account.
    pub fn unpaid(&self, pod: &Pod, limits: &Limits) -> Vec<(Name, Usage)> {
        let is_paid = |it: &Payment| {
            let account = Account::Devices(it.account.clone());
            let is_used = limits.ledger().is_taken(&pod.id.namespace, &account);
            is_used && limits.ledger().is_paid(&pod.id.namespace, &account, &it.charge)
        };
        self.bill(pod, limits).into_iter().filter(|it| !is_paid(it)).map(|it| (it.account, it.charge.usage)).collect()
    }

    /// Why a pod's devices have no price yet, where that matters.
    pub fn wait(&self, pod: &Pod, limits: &Limits) -> Option<DeviceWait> {
        let is_device = |(resource, _): (&Resource, _)| resource.is_extended() || resource.is_of_device_class();
        limits.ledger().following().next().filter(|_| pod.devices.is_some() || pod.plain.iter().any(is_device))?;
        match limits.sight_of_devices_in(&pod.id.namespace)? {
            Sight::Pending => Some(DeviceWait::Unseen),
            Sight::Current => {
                let request = requests(pod).iter().find(|request| self.asked(pod, request).is_none())?;
                request.template.clone().map(DeviceWait::Template).or(request.claim.clone().map(DeviceWait::Claim))
            }
            _ => None,
        }
    }

    /// The prices that an admitted pod was let in at.
    pub fn agreed(&self, pod: Uid) -> BTreeMap<Name, Usage> {
        self.payments_of(pod).iter().filter_map(|it| Some((it.request.clone(), it.agreed.clone()?))).collect()
    }

    pub fn accounts_of(&self, pod: Uid) -> impl Iterator<Item = &Name> {
        self.payments_of(pod).iter().map(|payment| &payment.account)
    }

    /// What a pod is shown to pay. One of those that share a claim stands for all.
    pub fn share_of(&self, pod: &ObjectRef, ledger: &Ledger) -> Usage {
        total(self.payments_of(pod.uid).iter().filter(|it| payers(&pod.namespace, it, ledger).min() == Some(pod.uid)))
    }

    /// What would come free if all these pods of one namespace ended.
    pub fn freed_by(&self, namespace: &str, pods: &[Uid], ledger: &Ledger) -> Vec<Charge> {
        let all = pods.iter().flat_map(|pod| self.payments_of(*pod)).map(|payment| (&payment.account, payment));
        let alone = |payment: &&Payment| payers(namespace, payment, ledger).all(|payer| pods.contains(&payer));
        all.collect::<BTreeMap<_, _>>().into_values().filter(alone).map(|it| it.charge.clone()).collect()
    }

    pub fn idle(&self) -> impl Iterator<Item = (&Name, &Charge)> {
        self.idle.iter().map(|((namespace, _), charge)| (namespace, charge))
    }

    /// The pods that pay for a claim, each with its account.
    fn holders<'a>(&'a self, claim: &'a ObjectRef, pods: &'a Pods) -> impl Iterator<Item = (&'a Pod, Name)> {
        let users = self.by_source.of(&(claim.namespace.clone(), claim.name.clone()));
        let users = users.filter(|uid| !self.payments_of(**uid).is_empty()).filter_map(|uid| pods.get(*uid));
        users.flat_map(|pod| {
            let own = requests(pod).iter().filter(|request| request.claim.as_ref() == Some(&claim.name));
            own.map(move |request| (pod, account(pod, request)))
        })
    }

    /// Whether a claim may have been made for this pod from a template, unseen.
    fn is_behind_on(&self, pod: &Pod) -> bool {
        requests(pod).iter().any(|request| request.template.is_some() && self.claim_of(pod, request).is_none())
    }

    /// For a claim that no admitted pod names: what it costs beyond the extended resources of the pod that it is reserved
    /// for, if there is one. Only the scheduler reserves a claim for a pod that does not name it.
    fn beyond_extended(&self, claim: &DeviceClaim, pods: &Pods, limits: &Limits) -> Option<Usage> {
        let [consumer] = claim.consumers[..] else { return None };
        let pod = &pods.record(consumer).filter(|record| record.charged && !self.is_behind_on(&record.pod))?.pod;
        let names = limits.device_names();
        Some(names.under_each(&claim.price).excess_over(&names.under_each(&pod.plain)))
    }

    /// What allocating a claim would have each of its users pay.
    pub fn offer(&self, claim: &DeviceClaim, pods: &Pods, limits: &Limits) -> Result<Offer, NoOffer> {
        let (id, price) = (&claim.id, limits.device_names().under_each(&claim.price));
        let holders: BTreeSet<_> = self.holders(id, pods).map(|(pod, account)| (account, &pod.scopes)).collect();
        let is_unseen = |uid: &Uid| pods.get(*uid).is_none_or(|pod| self.is_behind_on(pod));
        if limits.sight_of_devices() == Sight::Pending || (holders.is_empty() && claim.consumers.iter().any(is_unseen))
        {
            return Err(NoOffer::Unseen);
        }
        let mut charges = holders.into_iter().map(|(account, scopes)| {
            (id.namespace.clone(), Account::Devices(account), Charge { scopes: scopes.clone(), usage: price.clone() })
        });
        let (_, account, charge) = charges.next().unwrap_or_else(|| {
            let usage = self.beyond_extended(claim, pods, limits).unwrap_or_else(|| price.clone());
            (id.namespace.clone(), Account::Devices(id.name.clone()), Charge { scopes: Scopes::of_object(), usage })
        });
        Ok(Offer { account, host: None, charge, candidate: None, besides: charges.collect() })
    }
}

/// Changes.
impl Devices {
    pub fn apply(&mut self, change: DevicesChange, pods: &Pods, limits: &Limits, out: &mut Outbox) {
        let key = |id: &ObjectRef| (id.namespace.clone(), id.name.clone());
        // A relist reports an object's namesake before it reports the old one gone.
        let source = match change {
            DevicesChange::Template(id, price) => {
                self.templates.insert(key(&id), (id.uid, price));
                key(&id)
            }
            DevicesChange::TemplateDeleted(id) if self.templates.get(&key(&id)).is_some_and(|it| it.0 == id.uid) => {
                self.templates.remove(&key(&id));
                key(&id)
            }
            DevicesChange::Claim(claim) => {
                let (key, before) = (key(&claim.id), self.claim(&claim.id.namespace, &claim.id.name));
                let is_same = before.is_some_and(|it| (&it.price, it.allocated) == (&claim.price, claim.allocated));
                self.set_claim(&key, Some(claim), out);
                if is_same {
                    return self.book_claim(&key, pods, limits, out);
                }
                key
            }
            DevicesChange::ClaimDeleted(id) if self.claims.get(&key(&id)).is_some_and(|it| it.id.uid == id.uid) => {
                self.set_claim(&key(&id), None, out);
                key(&id)
            }
            DevicesChange::TemplateDeleted(_) | DevicesChange::ClaimDeleted(_) => return,
        };
        self.by_source.of(&source).for_each(|pod| out.reprice(*pod));
        self.book_claim(&source, pods, limits, out);
    }

    fn set_claim(&mut self, key: &Key, claim: Option<DeviceClaim>, out: &mut Outbox) {
        if let Some(DeviceClaim { id, consumers, .. }) = self.claims.remove(key) {
            consumers.into_iter().for_each(|pod| _ = self.by_consumer.set(pod, key.1.clone(), false));
            out.book(&key.0, Account::Devices(key.1.clone()), Payer::Object(id.uid), None);
        }
        let consumers = claim.iter().flat_map(|claim| &claim.consumers);
        consumers.for_each(|pod| _ = self.by_consumer.set(*pod, key.1.clone(), true));
        self.claims.extend(claim.map(|claim| (key.clone(), claim)));
    }

    /// Books what a claim pays for itself.
    fn book_claim(&mut self, key: &Key, pods: &Pods, limits: &Limits, out: &mut Outbox) {
        let (account, mut idle) = (Account::Devices(key.1.clone()), None);
        if let Some(claim) = self.claims.get(key) {
            let charge = |usage| Charge { scopes: Scopes::of_object(), usage };
            let is_unheld = claim.allocated && self.holders(&claim.id, pods).next().is_none();
            let excess = self.beyond_extended(claim, pods, limits).filter(|_| is_unheld);
            idle = (is_unheld && excess.is_none()).then(|| charge(limits.device_names().under_each(&claim.price)));
            out.book(&key.0, account.clone(), Payer::Object(claim.id.uid), excess.map(charge));
        }
        if self.idle.remove(key) != idle {
            out.book(&key.0, account, Payer::Idle, idle.clone());
            self.by_source.of(key).for_each(|pod| out.reprice(*pod));
        }
        self.idle.extend(idle.map(|charge| (key.clone(), charge)));
    }

    pub fn book_all_claims(&mut self, pods: &Pods, limits: &Limits, out: &mut Outbox) {
        Vec::from_iter(self.claims.keys().cloned()).iter().for_each(|key| self.book_claim(key, pods, limits, out));
    }

    /// Books a pod's payments if it is `charged`, and ends them if not. With `None` the pod is over, or gone.
    /// Returns what it alone pays for, or did until now.
    pub fn settle(&mut self, pod: &Pod, charged: Option<bool>, limits: &Limits, out: &mut Outbox) -> Usage {
        let (ObjectRef { namespace, uid, .. }, ledger) = (&pod.id, limits.ledger());
        let asked = requests(pod).iter().filter(|_| charged.is_some() && limits.prices_devices());
        let sources = asked.flat_map(|request| request.template.iter().chain(&request.claim)).cloned().collect();
        let now = User { sources, payments: if charged == Some(true) { self.bill(pod, limits) } else { Vec::new() } };
        let before = self.users.remove(uid).unwrap_or_default();
        for (user, is_there) in [(&before, false), (&now, true)] {
            user.sources
                .iter()
                .for_each(|name| _ = self.by_source.set((namespace.clone(), name.clone()), *uid, is_there));
        }
        let gone = before.payments.iter().filter(|old| now.payments.iter().all(|new| new.account != old.account));
        let new = now.payments.iter().filter(|new| !before.payments.contains(new));
        for (payment, charge) in gone.map(|it| (it, None)).chain(new.map(|it| (it, Some(it.charge.clone())))) {
            let account = Account::Devices(payment.account.clone());
            // Those that wait for the same claim may now need more, or less.
            let mut others = ledger.charges(namespace, &account).iter().filter(|it| it.0 != Payer::Object(*uid));
            let was = before.payments.iter().find(|old| old.account == payment.account);
            if was.is_some_and(|was| was.charge != payment.charge) || !others.any(|(_, it)| *it == payment.charge) {
                self.by_source.of(&(namespace.clone(), payment.account.clone())).for_each(|pod| out.reprice(*pod));
            }
            out.book(namespace, account, Payer::Object(*uid), charge);
        }
        let paid = if charged == Some(true) { &now.payments } else { &before.payments };
        let alone = total(paid.iter().filter(|it| payers(namespace, it, ledger).all(|payer| payer == *uid)));
        out.claims.extend(before.sources.iter().chain(&now.sources).map(|name| (namespace.clone(), name.clone())));
        out.claims.extend(self.by_consumer.of(uid).map(|name| (namespace.clone(), name.clone())));
        self.users.extend((!now.sources.is_empty()).then_some((*uid, now)));
        alone
    }

    /// For the claims whose users [`Self::settle`] has changed.
    pub fn follow_users(&mut self, pods: &Pods, limits: &Limits, out: &mut Outbox) {
        std::mem::take(&mut out.claims).iter().for_each(|key| self.book_claim(key, pods, limits, out));
    }
}
