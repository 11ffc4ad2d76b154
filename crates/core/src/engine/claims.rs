//! Takes in claims and all that bears on them, and keeps each claim charged.

use super::waivers::Subject;
use super::{Action, Engine, Kind, Notice};
use crate::claim::{Claim, DataVolume, Key, Machine, Serves};
use crate::disks::checks::Fault;
use crate::disks::{Disks, Fact, HostPath, NativeQuota, PodState, Policy, Reader, Surroundings};
use crate::ledger::{Account, Charge, Ledger, Payer};
use crate::pod::Pod;
use crate::selector::Labels;
use crate::storage::catalog::{CdiConfig, Class, Profile, Volume};
use crate::storage::nodes::replace;
use crate::{Name, Uid, Usage};
use std::collections::BTreeMap;

impl Surroundings for Engine {
    fn pod_state(&self, uid: Uid) -> Option<PodState<'_>> {
        let record = self.pods.get(&uid)?;
        let pod = &record.pod;
        Some(PodState {
            pod,
            admitted: self.is_admitted(pod),
            over: pod.is_over(self.now.wall),
            first_seen: record.first_seen,
        })
    }

    fn wall(&self) -> crate::Time {
        self.now.wall
    }

    fn is_terminating(&self, namespace: &str) -> bool {
        self.namespace(namespace).is_some_and(|namespace| namespace.terminating)
    }

    fn is_migrating(&self, vm: &Key) -> bool {
        self.vms.is_migrating(vm)
    }

    fn free_helper(&self, claim: &Key) -> Option<&Serves> {
        self.waivers.free_helper(claim)
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }
}

impl Engine {
    pub fn disks(&self) -> &Disks {
        &self.disks
    }

    pub(super) fn reader(&self) -> Reader<'_> {
        Reader::new(&self.disks, self)
    }

    /// Whether some quota over this namespace limits claims.
    pub fn limits_claims(&self, namespace: &str) -> bool {
        self.ledger.quotas_in(namespace).any(|(_, tally)| tally.limits_claims())
    }

    /// Whether `tollgate rescue` is making a claim anew here.
    pub fn is_rescuing(&self, namespace: &str) -> bool {
        self.rescues.of(&namespace.into()).next().is_some()
    }

    pub fn apply_claim(&mut self, claim: Claim) {
        let (uid, version, key) = (claim.id.uid, claim.id.version, claim.key());
        let facts = self.disks.set_claim(uid, Some(claim));
        self.reprice_claim(uid);
        self.facts_changed(facts);
        self.confirm_promises(uid, Some(version));
        self.settle_dependents();
        self.report_host_path(&key);
    }

    pub fn remove_claim(&mut self, uid: Uid) {
        self.confirm_promises(uid, None);
        let Some(id) = self.disks.claim(uid).map(|claim| claim.id.clone()) else { return };
        for payer in [Payer::Object(uid), Payer::Waived(uid)] {
            self.book(&id.namespace, &Account::Claim(id.name.clone()), payer, None);
        }
        self.book_advance(uid, None);
        self.forget_subject(Subject::Claim(uid));
        self.term.review.host_paths.remove(&uid);
        let facts = self.disks.set_claim(uid, None);
        self.facts_changed(facts);
    }

    pub(super) fn reprice_claim(&mut self, uid: Uid) {
        let free = self.judge_claim(uid);
        let Some(claim) = self.disks.claim(uid) else { return };
        let (namespace, account) = (claim.id.namespace.clone(), Account::Claim(claim.id.name.clone()));
        let (price, traits) = (claim.price(), claim.traits.clone());
        let charge = |usage| Charge { traits: traits.clone(), usage };
        self.book(
            &namespace,
            &account,
            Payer::Object(uid),
            Some(charge(if free { Usage::default() } else { price.clone() })),
        );
        self.book(&namespace, &account, Payer::Waived(uid), free.then(|| charge(price)));
    }

    /// Books a charge, and has the pods that wait for storage looked at again if it is for a claim.
    pub(super) fn book(&mut self, namespace: &Name, account: &Account, payer: Payer, charge: Option<Charge>) {
        if self.ledger.book(namespace, account, payer, charge) && !matches!(account, Account::Pod(_) | Account::Vm(_)) {
            let quotas: Vec<_> = self.ledger.quotas_in(namespace).map(|(id, _)| id).collect();
            quotas.into_iter().for_each(|id| self.touch(Fact::Quota(id)));
        }
    }

    pub fn set_data_volume(&mut self, uid: Uid, data_volume: Option<DataVolume>) {
        let facts = self.disks.set_data_volume(uid, data_volume);
        self.facts_changed(facts);
    }

    pub fn set_machine(&mut self, uid: Uid, machine: Option<Machine>) {
        let facts = self.disks.set_machine(uid, machine);
        self.facts_changed(facts);
    }

    pub fn set_volume(&mut self, name: &Name, volume: Option<Volume>) {
        let claim = volume.as_ref().and_then(|volume| volume.claim.clone());
        // A deleted claim that is being made anew keeps its room, so a rescue needs none.
        let before = self.disks.catalog.volume(name).and_then(|volume| volume.rescue.clone());
        let after = volume.as_ref().and_then(|volume| volume.rescue.clone());
        for (rescued, kept) in [(before, false), (after, true)] {
            let Some(claim) = rescued else { continue };
            let charge = Charge { traits: claim.traits.clone(), usage: claim.price() };
            let advance = (claim.id.namespace.clone(), Account::Claim(claim.id.name.clone()), charge);
            self.book_advance(claim.id.uid, kept.then_some(advance));
            self.rescues.set(claim.id.namespace.clone(), claim.id.uid, kept);
            self.review_quotas_in(&claim.id.namespace);
        }
        self.disks.catalog.set_volume(name, volume);
        self.facts_changed([Fact::Volume(name.clone())]);
        claim.iter().for_each(|claim| self.report_host_path(claim));
    }

    fn change_rules(&mut self, change: impl FnOnce(&mut Disks) -> bool) {
        if change(&mut self.disks) {
            self.facts_changed([Fact::Rules]);
        }
    }

    pub fn set_class(&mut self, name: &Name, class: Option<Class>) {
        self.change_rules(|disks| {
            let classes = &mut disks.catalog.classes;
            let before = match class.clone() {
                Some(class) => classes.insert(name.clone(), class),
                None => classes.remove(name),
            };
            before != class
        });
    }

    pub fn set_profile(&mut self, name: &Name, profile: Option<Profile>) {
        self.change_rules(|disks| replace(&mut disks.catalog.profiles, name, profile));
    }

    pub fn set_cdi_config(&mut self, config: Option<CdiConfig>) {
        self.change_rules(|disks| std::mem::replace(&mut disks.catalog.cdi, config.clone()) != config);
    }

    pub fn set_node(&mut self, name: &Name, labels: Option<Labels>) {
        self.change_rules(|disks| disks.nodes.set_node(name, labels));
    }

    pub fn set_node_limits(&mut self, name: &Name, limits: Option<BTreeMap<Name, usize>>) {
        self.change_rules(|disks| disks.nodes.set_limits(name, limits));
    }

    pub fn set_policy(&mut self, policy: Policy) {
        if policy.protection != self.disks.policy.protection {
            self.review_all_claims = true;
        }
        self.change_rules(|disks| {
            disks.catalog.overrides.clone_from(&policy.overrides);
            std::mem::replace(&mut disks.policy, policy.clone()) != policy
        });
    }

    pub fn set_native_quota(&mut self, (namespace, name): &Key, quota: Option<NativeQuota>) {
        let quotas = self.disks.native_quotas.entry(namespace.clone()).or_default();
        let before = match quota.clone() {
            Some(quota) => quotas.insert(name.clone(), quota),
            None => quotas.remove(name),
        };
        if quotas.is_empty() {
            self.disks.native_quotas.remove(namespace);
        }
        if before != quota {
            self.facts_changed([Fact::NativeQuotas(namespace.clone())]);
        }
    }

    /// Files a pod under the claims that it names, or takes it out.
    pub(super) fn index_mounts(&mut self, pod: &Pod, member: bool) {
        for key in pod.claim_keys() {
            self.disks.mounts.set(key, pod.id.uid, member);
        }
        self.use_changed(pod);
    }

    /// A pod with claims has come, gone, started or ended.
    pub(super) fn use_changed(&mut self, pod: &Pod) {
        for key in pod.claim_keys() {
            self.report_host_path(&key);
            self.touch(Fact::Users(key));
            self.touch(Fact::Object(pod.id.uid));
        }
    }

    /// What is wrong with a pod's volumes, for a warning or a refusal. Nothing holds a migration up.
    pub fn volume_faults(&self, pod: &Pod) -> Vec<Fault> {
        if pod.volumes.is_none() || self.is_migration_target(pod) { Vec::new() } else { self.reader().faults(pod) }
    }

    /// A pod that has started cannot be held when its claim binds, so it and the claim get an event.
    fn report_host_path(&mut self, key: &Key) {
        let disks = &self.disks;
        let reaches_host = |claim: &&Claim| {
            claim.volume.as_ref().and_then(|name| disks.catalog.volume(name)).is_some_and(|volume| volume.host_path)
        };
        let Some(claim) = disks.claim_named(key).filter(reaches_host) else { return };
        let started =
            disks.mounts.of(key).filter_map(|uid| self.pod_state(*uid)).filter(|user| user.admitted && !user.over);
        let pods: Vec<_> = started.map(|user| (Kind::Pod, user.pod.id.clone())).collect();
        let wanted = disks.policy.host_path != HostPath::Allow && self.term.is_open() && self.is_gated(&key.0);
        if wanted && !pods.is_empty() && self.term.review.host_paths.insert(claim.id.uid) {
            let fault = Fault::HostPath(key.1.clone());
            let notice = |(kind, object)| Action::Notice(Notice::once(kind, object, fault.code(), fault.to_string()));
            self.actions.extend(pods.into_iter().chain([(Kind::Claim, claim.id.clone())]).map(notice));
        }
    }
}
