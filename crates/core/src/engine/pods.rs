//! Follows each pod, and keeps it charged, lined up or held as its verdict says.

use super::waivers::Subject;
use super::{Engine, Timer};
use crate::ledger::{Account, Charge, Payer};
use crate::pod::{Gate, Life, Pod, Role};
use crate::price::Verdict;
use crate::price::guest::Guest;
use crate::reason::Reason;
use crate::{Time, Uid, Usage, Version};
use std::collections::BTreeSet;
use std::time::Duration;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Stage {
    /// It costs nothing and is not considered: it is over, or waits for something that is not ours.
    #[default]
    Aside,
    Held(Box<Reason>),
    Waiting(Usage),
    Charged,
}

#[derive(Debug, Default)]
pub(super) struct Record {
    pub pod: Pod,
    pub first_seen: Version,
    pub stage: Stage,
    /// The VMI of the VM that it is priced with.
    pub vm: Option<Uid>,
    /// For a waiting launcher, the size that it was last priced at.
    pub guest: Option<Box<Guest>>,
    /// A live read found its namespace ungated.
    pub cleared: bool,
    pub refusal: Option<Box<Refusal>>,
    /// How many of its lifts have had an unknown outcome.
    pub unanswered: u8,
}

/// The last refusal to lift a pod's gate.
#[derive(Debug)]
pub(super) struct Refusal {
    pub why: String,
    pub pause: Duration,
    pub until: Time,
}

impl Engine {
    pub fn pod(&self, uid: Uid) -> Option<&Pod> {
        self.pods.get(&uid).map(|record| &record.pod)
    }

    pub fn apply_pod(&mut self, mut pod: Pod) {
        let (uid, version) = (pod.id.uid, pod.id.version);
        let record =
            self.pods.entry(uid).or_insert_with(|| Box::new(Record { first_seen: version, ..Record::default() }));
        if version < record.pod.id.version || (version == record.pod.id.version && self.term.lifts.contains(uid)) {
            return;
        }
        pod.remember(&record.pod);
        if pod.plain == record.pod.plain {
            pod.plain = record.pod.plain.clone();
        }
        if let Life::Leaving(deadline) = pod.life
            && pod.life != record.pod.life
        {
            let left = deadline.since(self.now.wall) + Duration::from_millis(50);
            self.timers.set(self.now.steady + left, Timer::Reprice(uid));
        }
        if pod.gate != Gate::Open {
            self.spaces.entry(pod.id.namespace.clone()).or_default().at_gate.insert(uid);
        }
        let before = std::mem::replace(&mut record.pod, pod);
        let left_gate = record.pod.gate == Gate::Open && before.gate != Gate::Open;
        let use_changed =
            (&record.pod.volumes, record.pod.gate, record.pod.life) != (&before.volumes, before.gate, before.life);
        let mounting = (use_changed && record.pod.volumes.is_some()).then(|| record.pod.clone());
        if left_gate {
            self.leave_gate(&before);
        }
        self.term.lifts.forget(uid);
        if self.has_calculators() {
            self.pod_shown(uid, &before);
        }
        self.join_vm(uid);
        self.audit_omissions(uid);
        if let Some(pod) = mounting {
            self.index_mounts(&pod, true);
        }
        self.reprice(uid);
        self.confirm_promises(uid, Some(version));
        self.settle_dependents();
    }

    pub fn remove_pod(&mut self, uid: Uid) {
        self.confirm_promises(uid, None);
        self.audit_omissions(uid);
        let Some(record) = self.pods.remove(&uid) else { return };
        let id = &record.pod.id;
        self.term.lifts.forget(uid);
        self.queue.remove(uid);
        self.pod_settled(id, None);
        for payer in [Payer::Object(uid), Payer::Waived(uid)] {
            self.ledger.book(&id.namespace, &Account::Pod(id.name.clone()), payer, None);
        }
        self.count_launcher(&record.pod, false);
        self.note_bounds(&record.pod.id, None);
        self.leave_gate(&record.pod);
        self.leave_vm(&record.pod, record.vm);
        if record.pod.volumes.is_some() {
            self.forget_subject(Subject::Pod(uid));
            self.index_mounts(&record.pod, false);
        }
        self.settle_dependents();
    }

    fn leave_gate(&mut self, pod: &Pod) {
        self.term.review.forget(pod.id.uid);
        if self.spaces.get_mut(&pod.id.namespace).is_some_and(|space| space.at_gate.remove(&pod.id.uid)) {
            self.drop_space_if_unused(&pod.id.namespace);
        }
    }

    pub(super) fn is_admitted(&self, pod: &Pod) -> bool {
        pod.gate == Gate::Open || self.term.lifts.contains(pod.id.uid)
    }

    /// Prices a pod anew, together with those whose price depends on it.
    pub(super) fn reprice(&mut self, uid: Uid) {
        let Some(record) = self.pods.get(&uid) else { return };
        match record.vm {
            Some(vmi) => self.reprice_vm(&(record.pod.id.namespace.clone(), vmi)),
            None => self.settle(uid, self.price_alone(&record.pod), None),
        }
    }

    pub(super) fn price_alone(&self, pod: &Pod) -> Verdict {
        match pod.role.as_deref() {
            Some(Role::Malformed(why)) if !self.is_admitted(pod) => Verdict::Held(Reason::Malformed(why.clone())),
            Some(Role::Launcher(_)) => self.price_stray(pod),
            _ if self.is_free_attachment(pod) => Verdict::Priced(Usage::default()),
            _ => Verdict::Priced(pod.plain.clone()),
        }
    }

    /// KubeVirt alone decides how large and how many they are, and they serve a VM that has paid.
    pub(super) fn is_free_attachment(&self, pod: &Pod) -> bool {
        pod.is_attachment() && self.settings.mode.prices_vms_whole()
    }

    /// Amends a verdict by the pod's claims: a worker may be free, and a pod whose volumes cannot work is held.
    fn consider_volumes(&mut self, uid: Uid, verdict: Verdict) -> Verdict {
        let Some(pod) = self.pod(uid).filter(|pod| pod.volumes.is_some()) else { return verdict };
        let (reader, over, admitted) = (self.reader(), pod.is_over(self.now.wall), self.is_admitted(pod));
        let seat = if over { None } else { self.worker_seat(&reader, pod) };
        let checked = !over && !admitted && !self.is_migration_target(pod);
        let faults = if checked { reader.faults(pod) } else { Vec::new() };
        let fault = faults.into_iter().find(|fault| fault.holds(self.disks.policy.host_path));
        let attaches = !over && self.is_free_attachment(pod);
        let facts = if checked || seat.is_some() { reader.into_facts() } else { BTreeSet::new() };
        let (id, plain) = (pod.id.clone(), Charge { traits: pod.traits.clone(), usage: pod.plain.clone() });

        self.dependents.set(Subject::Pod(uid), facts);
        let free = self.seat(Subject::Pod(uid), seat) || attaches;
        self.mark_if_counted(uid);
        self.ledger.book(
            &id.namespace,
            &Account::Pod(id.name),
            Payer::Waived(uid),
            (free && admitted).then_some(plain),
        );
        match fault {
            Some(fault) => Verdict::Held(Reason::Volume(fault)),
            None if free && matches!(verdict, Verdict::Priced(_)) => Verdict::Priced(Usage::default()),
            None => verdict,
        }
    }

    /// Brings the ledger and the queue in line with a pod's verdict.
    pub(super) fn settle(&mut self, uid: Uid, verdict: Verdict, guest: Option<Guest>) {
        let verdict = self.consider_volumes(uid, verdict);
        let Some(record) = self.pods.get(&uid) else { return };
        let pod = &record.pod;
        let verdict = self.consider_calculators(pod, verdict);
        let space = self.spaces.get(&pod.id.namespace);
        let gated = space.is_some_and(|space| space.gated);
        let leaving = pod.life != Life::Active
            || space.and_then(|space| space.facts.as_ref()).is_some_and(|facts| facts.terminating);
        let refusal = record.refusal.as_ref().filter(|refusal| refusal.until > self.now.steady);
        let usage = match &verdict {
            Verdict::Priced(usage) => usage.clone(),
            Verdict::Held(_) => pod.plain.clone(),
        };

        let mut probe = false;
        let stage = match (verdict, refusal) {
            _ if pod.is_over(self.now.wall) => Stage::Aside,
            _ if self.is_admitted(pod) => Stage::Charged,
            _ if leaving || (gated && pod.gate == Gate::OursAndOthers) => Stage::Aside,
            _ if !gated && !record.cleared => {
                probe = true;
                Stage::Aside
            }
            (_, Some(refusal)) => Stage::Held(Box::new(Reason::LiftRefused(refusal.why.clone()))),
            (Verdict::Held(reason), _) if gated => Stage::Held(Box::new(reason)),
            // In an ungated namespace it asks the quotas for nothing, and is charged once released.
            _ => Stage::Waiting(if gated { usage.clone() } else { Usage::default() }),
        };

        let hushed = matches!(&stage, Stage::Held(reason) if self.is_hushed(&pod.id, reason));
        let appraised = (self.has_calculators())
            .then(|| (pod.id.clone(), (!pod.is_over(self.now.wall)).then_some(stage == Stage::Charged)));

        let charge = |usage| Charge { traits: pod.traits.clone(), usage };
        // A pod that costs nothing still holds its name.
        let paid = charge(if stage == Stage::Charged { usage } else { Usage::default() });
        let is_counted = self.counts_pods(&pod.id.namespace);
        let own_count = is_counted && pod.launcher().is_none() && !self.only_serves(pod, self.waivers.seat_of(uid));
        let booked = if own_count { paid.counted() } else { paid.clone() };
        let (id, launcher) = (pod.id.clone(), pod.launcher().map(|_| pod.clone()));
        self.ledger.book(&id.namespace, &Account::Pod(id.name.clone()), Payer::Object(uid), Some(booked));
        match &stage {
            Stage::Waiting(usage) => self.line_up(uid, &Charge { traits: paid.traits.clone(), usage: usage.clone() }),
            _ => self.queue.remove(uid),
        }
        launcher.iter().for_each(|launcher| self.count_launcher(launcher, is_counted));
        self.note_bounds(&id, Some(&paid));
        let Some(record) = self.pods.get_mut(&uid) else { return };
        let malformed = matches!(record.pod.role.as_deref(), Some(Role::Malformed(_)));
        if self.term.is_open() && !hushed && (malformed || matches!(stage, Stage::Waiting(_) | Stage::Held(_))) {
            self.term.review.add(uid);
        }
        record.guest = guest.filter(|_| stage != Stage::Charged).map(Box::new);
        record.cleared &= !gated;
        let started_or_ended = (record.stage == Stage::Charged) != (stage == Stage::Charged);
        let mounting = (started_or_ended && record.pod.volumes.is_some()).then(|| record.pod.clone());
        record.stage = stage;
        if probe {
            self.want_probe(id.namespace);
        }
        if let Some(pod) = mounting {
            self.use_changed(&pod);
        }
        if let Some((id, charged)) = appraised {
            self.pod_settled(&id, charged);
        }
    }

    fn line_up(&mut self, uid: Uid, charge: &Charge) {
        if let Some(record) = self.pods.get(&uid) {
            self.queue.insert(&record.pod, charge, &self.ledger);
        }
    }
}
