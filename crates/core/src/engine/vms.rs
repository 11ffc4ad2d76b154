//! Knows which pods belong to which VM, and reprices them together when any of its facts change.

use super::pods::Record;
use super::term::Awaited;
use super::{Action, CatchUp, Engine, Kind, Notice, Timer};
use crate::claim::Key;
use crate::disks::{Fact, Groups};
use crate::ids::ObjectRef;
use crate::pod::{Pod, Role, Standing};
use crate::price::Verdict;
use crate::price::guest::{Guest, Reported, Vmi};
use crate::price::overhead::KubeVirt;
use crate::price::vm::{Member, Presence, Quote, Vm};
use crate::reason::Reason;
use crate::{Name, Time, Uid, Usage};
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

/// How long a launcher waits for its VMI before the VMI is looked for.
const VMI_PATIENCE: Duration = Duration::from_secs(5);
/// How long after a migration's end its losing launcher may linger.
const MIGRATION_AFTERMATH: Duration = Duration::from_secs(60);
/// Past this many pods, one without a proof is no part of a VM. Anyone can make those, and they are priced together.
const MAX_UNPROVEN_MEMBERS: usize = 16;

/// An owner reference reaches only into its own namespace.
pub(super) type VmKey = (Name, Uid);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Migration {
    pub namespace: Name,
    pub vmi_name: Name,
    pub ended: bool,
}

#[derive(Debug, Default)]
pub(super) struct Entry {
    pub id: ObjectRef,
    presence: Presence,
    pub vmi: Option<Vmi>,
    doubted: Reported,
    pods: BTreeSet<Uid>,
    /// When its VMI will be looked for, if a launcher waits for it.
    overdue: Option<Time>,
}

#[derive(Debug, Default)]
pub(super) struct Index {
    pub entries: HashMap<VmKey, Entry>,
    by_name: HashMap<(Name, Name), Uid>,
    /// Those under way or just ended.
    migrations: HashMap<Uid, Migration>,
    migrating: Groups<Key, Uid>,
    ended: BTreeSet<Uid>,
    /// Those whose growth was refused.
    pub deferred: BTreeSet<VmKey>,
    /// Launchers whose proof no key verifies, or that a stranger created, by namespace.
    lost: Groups<Name, Uid>,
    kubevirt: Option<KubeVirt>,
}

impl Index {
    pub fn is_migrating(&self, vm: &Key) -> bool {
        self.migrating.of(vm).next().is_some()
    }
}

/// The figures that a VMI's creator put in its status to its own advantage.
fn self_serving(vmi: &Vmi) -> Reported {
    let wanted = vmi.wanted(&Usage::default());
    Reported {
        cpu: vmi.status.cpu.filter(|cpu| *cpu < wanted.cpu),
        memory: vmi.status.memory.filter(|memory| *memory < wanted.memory),
        overhead: vmi.status.overhead,
    }
}

impl Engine {
    pub fn set_kubevirt(&mut self, kubevirt: Option<KubeVirt>) {
        if self.vms.kubevirt != kubevirt {
            self.vms.kubevirt = kubevirt;
            self.reprice_vms();
        }
    }

    /// Takes a VMI, or the reason why it could not be read.
    pub fn apply_vmi(&mut self, id: ObjectRef, vmi: Result<Vmi, String>) {
        let (uid, version) = (id.uid, id.version);
        self.enter_vmi(id, vmi);
        self.confirm_promises(uid, Some(version));
        self.settle_dependents();
    }

    fn enter_vmi(&mut self, id: ObjectRef, vmi: Result<Vmi, String>) {
        let key = (id.namespace.clone(), id.uid);
        self.vms.by_name.insert((id.namespace.clone(), id.name.clone()), id.uid);
        if vmi.as_ref().is_ok_and(|vmi| vmi.deferred.is_some()) {
            self.vms.deferred.insert(key.clone());
        } else {
            self.vms.deferred.remove(&key);
        }
        let entry = self.vms.entries.entry(key.clone()).or_default();
        entry.id = id;
        let vmi = vmi.map(|vmi| match &entry.vmi {
            Some(before) => Vmi {
                as_created: before.as_created,
                // A tenant can remove the annotation that says so.
                accepted: before.accepted.into_iter().chain(vmi.accepted).reduce(Guest::at_least),
                sets_overhead_annotation: before.sets_overhead_annotation || vmi.sets_overhead_annotation,
                ..vmi
            },
            None => vmi,
        });
        match vmi {
            Ok(vmi) if entry.presence == Presence::Live && entry.vmi.as_ref() == Some(&vmi) => return,
            Ok(vmi) => {
                if entry.vmi.is_none() && vmi.as_created {
                    entry.doubted = self_serving(&vmi);
                }
                (entry.presence, entry.vmi) = (Presence::Live, Some(vmi));
            }
            Err(why) => {
                let before = std::mem::replace(&mut entry.presence, Presence::Malformed(why));
                if before != entry.presence && self.term.is_open() {
                    self.actions.extend(malformed_notice(entry));
                }
            }
        }
        self.reprice_vm(&key);
    }

    pub fn remove_vmi(&mut self, namespace: &Name, uid: Uid) {
        let key = (namespace.clone(), uid);
        self.confirm_promises(uid, None);
        self.vms.deferred.remove(&key);
        let Some(entry) = self.vms.entries.get_mut(&key) else { return };
        entry.presence = Presence::Gone;
        let name = (namespace.clone(), entry.id.name.clone());
        if self.vms.by_name.get(&name) == Some(&uid) {
            self.vms.by_name.remove(&name);
        }
        self.reprice_vm(&key);
    }

    pub fn apply_migration(&mut self, uid: Uid, migration: Migration) {
        // Or each edit of an old migration would start its aftermath anew.
        if !migration.ended {
            self.vms.ended.remove(&uid);
        } else if !self.vms.ended.insert(uid) {
            return;
        }
        let before = self.vms.migrations.insert(uid, migration.clone());
        if migration.ended {
            self.timers.set(self.now.steady + MIGRATION_AFTERMATH, Timer::MigrationOver(uid));
        }
        if before.is_none() {
            self.reprice_migrated(uid, migration, true);
        }
    }

    pub fn remove_migration(&mut self, uid: Uid) {
        if let Some(migration) = self.vms.migrations.get(&uid) {
            self.apply_migration(uid, Migration { ended: true, ..migration.clone() });
        }
        self.vms.ended.remove(&uid);
    }

    pub(super) fn forget_migration(&mut self, uid: Uid) {
        if let Some(migration) = self.vms.migrations.remove(&uid) {
            self.reprice_migrated(uid, migration, false);
        }
    }

    fn reprice_migrated(&mut self, uid: Uid, Migration { namespace, vmi_name, .. }: Migration, current: bool) {
        let vm = (namespace.clone(), vmi_name);
        self.vms.migrating.set(vm.clone(), uid, current);
        if let Some(vmi) = self.vms.by_name.get(&vm) {
            self.reprice_vm(&(namespace, *vmi));
        }
        self.facts_changed([Fact::Vm(vm)]);
    }

    /// Whether KubeVirt made this pod for a migration: the target launcher, or an attachment pod of it.
    pub(super) fn is_migration_target(&self, pod: &Pod) -> bool {
        let target = match pod.role.as_deref() {
            Some(Role::Attachment { launcher, proven: true }) => self.pod(*launcher),
            _ => Some(pod),
        };
        let is_target = |target: &Pod| {
            let launcher = target.launcher().filter(|launcher| launcher.standing >= Standing::Resized)?;
            let entry = self.vms.entries.get(&(pod.id.namespace.clone(), launcher.vmi))?;
            let is_source =
                |other: &Pod| other.id.uid != target.id.uid && other.launcher().is_some_and(|it| it.stranger.is_none());
            let has_source = self.members(entry).any(|other| other.admitted && is_source(other.pod));
            Some(has_source && self.with_vm(entry, entry.vmi.as_ref(), |vm| vm.is_migrated_by(launcher)))
        };
        target.and_then(is_target).unwrap_or(false)
    }

    /// The unfinished launchers here that pay both prices, since they have lost their proof or a stranger created them.
    pub fn lost_launchers(&self, namespace: &Name) -> impl Iterator<Item = &Pod> {
        let is_of_a_vmi = |pod: &&Pod| {
            pod.launcher().is_some_and(|launcher| launcher.stranger.is_none() || self.vm_name(pod).is_some())
        };
        self.vms.lost.of(namespace).filter_map(|uid| self.pod(*uid)).filter(is_of_a_vmi)
    }

    /// The name of a launcher's VMI, if that has been seen.
    pub(super) fn vm_name(&self, pod: &Pod) -> Option<&Name> {
        let entry = self.vms.entries.get(&(pod.id.namespace.clone(), pod.launcher()?.vmi))?;
        entry.vmi.as_ref().map(|_| &entry.id.name)
    }

    fn note_lost(&mut self, namespace: &Name, uid: Uid, lost: bool) {
        if self.vms.lost.set(namespace.clone(), uid, lost) {
            self.review_quotas_in(namespace);
        }
    }

    /// Files a launcher under its VM, for life.
    pub(super) fn join_vm(&mut self, uid: Uid) {
        let Some(Record { pod, vm, .. }) = self.pods.get(&uid).map(Box::as_ref) else { return };
        let Some(launcher) = pod.launcher() else { return };
        let (key, standing, over) =
            ((pod.id.namespace.clone(), launcher.vmi), launcher.standing, pod.is_over(self.now.wall));
        let is_full = |entry| self.members(entry).count() >= MAX_UNPROVEN_MEMBERS;
        let joins = vm.is_none()
            && (standing == Standing::Proven || !(over || self.vms.entries.get(&key).is_some_and(is_full)));
        self.note_lost(&key.0, uid, standing == Standing::Lost && !over);
        if let Some(record) = self.pods.get_mut(&uid).filter(|_| joins) {
            record.vm = Some(key.1);
            self.vms.entries.entry(key).or_default().pods.insert(uid);
        }
    }

    /// Takes a pod that has gone out of the index.
    pub(super) fn leave_vm(&mut self, pod: &Pod, vm: Option<Uid>) {
        if pod.launcher().is_some() {
            self.note_lost(&pod.id.namespace, pod.id.uid, false);
        }
        let Some(key) = vm.map(|vmi| (pod.id.namespace.clone(), vmi)) else { return };
        if let Some(entry) = self.vms.entries.get_mut(&key) {
            entry.pods.remove(&pod.id.uid);
        }
        self.reprice_vm(&key);
    }

    pub(super) fn reprice_vms(&mut self) {
        let mut keys: Vec<VmKey> = self.vms.entries.keys().cloned().collect();
        keys.sort_unstable();
        keys.iter().for_each(|key| self.reprice_vm(key));
    }

    fn with_vm<T>(&self, entry: &Entry, vmi: Option<&Vmi>, ask: impl FnOnce(Vm<'_>) -> T) -> T {
        let named = (entry.id.namespace.clone(), entry.id.name.clone());
        ask(Vm {
            mode: self.settings.mode,
            kubevirt: self.vms.kubevirt.as_ref(),
            presence: &entry.presence,
            vmi,
            doubted: entry.doubted,
            migrations: &self.vms.migrating.of(&named).copied().collect::<Vec<_>>(),
        })
    }

    fn quotes(&self, entry: &Entry, members: &[Member<'_>]) -> Vec<Quote> {
        self.with_vm(entry, entry.vmi.as_ref(), |vm| vm.quote(members))
    }

    /// What a VM's launchers would cost if this were its VMI, the one that it runs in first.
    pub(super) fn quotes_with(&self, entry: &Entry, vmi: Option<&Vmi>) -> Vec<Quote> {
        self.with_vm(entry, vmi, |vm| vm.quote(&self.members(entry).collect::<Vec<_>>()))
    }

    fn members<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = Member<'a>> {
        let unfinished = entry.pods.iter().filter_map(|uid| self.pod(*uid)).filter(|pod| !pod.is_over(self.now.wall));
        unfinished.map(|pod| Member { pod, admitted: self.is_admitted(pod) })
    }

    pub(super) fn reprice_vm(&mut self, key: &VmKey) {
        let Some(entry) = self.vms.entries.get(key) else { return };
        if entry.pods.is_empty() && matches!(entry.presence, Presence::Unseen | Presence::Gone) {
            self.vms.entries.remove(key);
            return;
        }
        let mut quotes = self.quotes(entry, &self.members(entry).collect::<Vec<_>>());
        let unquoted = entry.pods.iter().filter(|uid| quotes.iter().all(|quote| quote.pod != **uid));
        let rest: Vec<Quote> =
            (unquoted.filter_map(|uid| self.pod(*uid))).map(|pod| Quote::plain(pod, self.price_alone(pod))).collect();
        quotes.extend(rest);

        if quotes.iter().any(|quote| quote.verdict == Verdict::Held(Reason::VmiUnseen))
            && let Some(entry) = self.vms.entries.get_mut(key)
        {
            let overdue = *entry.overdue.get_or_insert(self.now.steady + VMI_PATIENCE);
            self.timers.set(overdue, Timer::VmiOverdue(key.0.clone(), key.1));
        }
        for Quote { pod, verdict, guest, inherited } in quotes {
            let is_waiting = self.is_waiting(pod);
            if let Some(record) = self.pods.get_mut(&pod).filter(|_| is_waiting) {
                record.pod.inherit(inherited);
            }
            self.settle(pod, verdict, guest);
        }
    }

    /// A launcher that its VM has no place for pays the larger of its two prices, by its own size.
    pub(super) fn price_stray(&self, pod: &Pod) -> Verdict {
        let mut pod = pod.clone();
        pod.launcher_mut().into_iter().for_each(|launcher| launcher.standing = Standing::Lost);
        let alone = Entry { presence: Presence::Gone, ..Entry::default() };
        let quote = self.quotes(&alone, &[Member { pod: &pod, admitted: true }]).pop();
        quote.map_or_else(|| Verdict::Priced(pod.plain.clone()), |quote| quote.verdict)
    }

    /// What a pod would cost if it were let in, or if the pod of its uid were changed to it.
    pub fn quote(&self, pod: &Pod) -> Verdict {
        let known = self.pods.get(&pod.id.uid);
        let vmi = known.and_then(|record| record.vm).or_else(|| Some(pod.launcher()?.vmi));
        let Some(vmi) = vmi else { return self.price_alone(pod) };
        let unseen = Entry::default();
        let entry = self.vms.entries.get(&(pod.id.namespace.clone(), vmi)).unwrap_or(&unseen);
        let mut pod = pod.clone();
        let mut members = Vec::new();
        // A new pod is priced alone: what it would share might be gone before it arrives.
        if let Some(record) = known {
            pod.remember(&record.pod);
            members.extend(self.members(entry).filter(|member| member.pod.id.uid != pod.id.uid));
        }
        members.push(Member { pod: &pod, admitted: known.is_some() });
        let own = self.quotes(entry, &members).into_iter().find(|quote| quote.pod == pod.id.uid);
        own.map_or_else(|| self.price_alone(&pod), |quote| quote.verdict)
    }

    pub(super) fn look_for_vmi(&mut self, namespace: Name, vmi: Uid) {
        let unseen =
            self.vms.entries.get(&(namespace.clone(), vmi)).is_some_and(|entry| entry.presence == Presence::Unseen);
        let asked = |awaited: &Awaited| matches!(awaited, Awaited::Vmi(_, uid) if *uid == vmi);
        if unseen && self.term.is_open() && !self.term.awaited.values().any(asked) {
            let id = self.fresh_id();
            self.term.awaited.insert(id, Awaited::Vmi(namespace.clone(), vmi));
            self.actions.push(Action::CatchUp(CatchUp { id, kind: Kind::Vmi, namespace, names: Vec::new() }));
        }
    }

    pub(super) fn give_up_on_vmi(&mut self, namespace: Name, vmi: Uid) {
        let key = (namespace, vmi);
        if let Some(entry) = self.vms.entries.get_mut(&key).filter(|entry| entry.presence == Presence::Unseen) {
            entry.presence = Presence::Gone;
            self.reprice_vm(&key);
        }
    }

    pub(super) fn report_malformed(&mut self) {
        self.actions.extend(self.vms.entries.values().filter_map(malformed_notice));
        let malformed =
            self.pods.values().filter(|record| matches!(record.pod.role.as_deref(), Some(Role::Malformed(_))));
        malformed.for_each(|record| self.term.review.add(record.pod.id.uid));
    }
}

fn malformed_notice(entry: &Entry) -> Option<Action> {
    let Presence::Malformed(why) = &entry.presence else { return None };
    let message =
        format!("Tollgate cannot read this VirtualMachineInstance, so it does not start a launcher for it: {why}");
    Some(Action::Notice(Notice::once(Kind::Vmi, entry.id.clone(), "MalformedVMI", message)))
}
