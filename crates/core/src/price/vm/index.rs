//! Knows which pods belong to which VM, and has them priced anew when any of its facts change.

use super::launchers::Presence;
use crate::error::FieldError;
use crate::ids::ObjectRef;
use crate::multimap::Multimap;
use crate::object::claim::Key;
use crate::object::pod::{Launcher, Pod, Standing};
use crate::object::vm::{Guest, KubeVirt, Migration, Reported, Vmi};
use crate::price::outbox::{News, Outbox};
use crate::price::pods::{Pods, Record};
use crate::time::Timers;
use crate::volumes::fact::Fact;
use crate::{Name, Time, Uid, Usage, Version};
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

/// How long a launcher waits for its VMI before the VMI is looked for.
const VMI_PATIENCE: Duration = Duration::from_secs(5);
/// How long after a migration's end its losing launcher may linger.
const MIGRATION_AFTERMATH: Duration = Duration::from_secs(60);
/// Past this many pods, one without a proof is no part of a VM. Anyone can make those, and they are priced together.
const MAX_UNPROVEN_MEMBERS: usize = 16;

/// An owner reference reaches only into its own namespace.
type VmKey = (Name, Uid);

/// A change to something that a VM's price rests on.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "it is moved once, and never stored")]
pub enum VmsChange {
    KubeVirt(Option<KubeVirt>),
    /// A VMI, or the reason why it could not be read.
    Vmi(ObjectRef, Result<Vmi, FieldError>),
    VmiDeleted(Name, Uid),
    Migration(Uid, Migration),
    MigrationDeleted(Uid),
}

impl VmsChange {
    /// The VMI that this shows, at its version or gone.
    pub(crate) fn vmi(&self) -> Option<(Uid, Option<Version>)> {
        match self {
            Self::Vmi(id, _) => Some((id.uid, Some(id.version))),
            Self::VmiDeleted(_, uid) => Some((*uid, None)),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    pub id: ObjectRef,
    pub presence: Presence,
    pub vmi: Option<Vmi>,
    pub(super) doubted: Reported,
    pub(super) pods: BTreeSet<Uid>,
    /// When its VMI will be looked for, if a launcher waits for it.
    overdue: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    MigrationOver(Uid),
    VmiOverdue(VmKey),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Vms {
    entries: HashMap<VmKey, Entry>,
    by_name: HashMap<Key, Uid>,
    /// Those under way or just ended.
    migrations: HashMap<Uid, Migration>,
    migrating: Multimap<Key, Uid>,
    ended: BTreeSet<Uid>,
    /// Those whose growth was refused.
    deferred: BTreeSet<VmKey>,
    /// Launchers whose proof no key verifies, or that a stranger created, by namespace.
    lost: Multimap<Name, Uid>,
    pub(super) kubevirt: Option<KubeVirt>,
    timers: Timers<Timer>,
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

impl Entry {
    /// The stand-in for the VM of a launcher that has none.
    pub(super) fn gone() -> Self {
        Self { presence: Presence::Gone, ..Self::default() }
    }
}

impl Vms {
    pub fn entry(&self, namespace: &Name, vmi: Uid) -> Option<&Entry> {
        self.entries.get(&(namespace.clone(), vmi))
    }

    pub fn all(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    /// Those whose growth was refused.
    pub fn deferred(&self) -> impl Iterator<Item = &Entry> {
        self.deferred.iter().filter_map(|key| self.entries.get(key))
    }

    pub fn migrations_of(&self, vm: &Key) -> impl Iterator<Item = Uid> + use<'_> {
        self.migrating.of(vm).copied()
    }

    /// The name of a launcher's VMI, if that has been seen.
    pub fn name_of(&self, pod: &Pod) -> Option<&Name> {
        let entry = self.entry(&pod.id.namespace, pod.launcher()?.vmi)?;
        entry.vmi.as_ref().map(|_| &entry.id.name)
    }

    pub fn lost_in(&self, namespace: &Name) -> impl Iterator<Item = Uid> + use<'_> {
        self.lost.of(namespace).copied()
    }

    pub fn apply(&mut self, change: VmsChange, now: Time, out: &mut Outbox) {
        match change {
            VmsChange::KubeVirt(kubevirt) => {
                if std::mem::replace(&mut self.kubevirt, kubevirt) != self.kubevirt {
                    self.reprice_all(out);
                }
            }
            VmsChange::Vmi(id, vmi) => self.set_vmi(id, vmi, out),
            VmsChange::VmiDeleted(namespace, uid) => self.remove_vmi((namespace, uid), out),
            VmsChange::Migration(uid, migration) => self.set_migration(uid, migration, now, out),
            VmsChange::MigrationDeleted(uid) => {
                if let Some(migration) = self.migrations.get(&uid) {
                    self.set_migration(uid, Migration { ended: true, ..migration.clone() }, now, out);
                }
                self.ended.remove(&uid);
            }
        }
    }

    pub fn reprice_all(&self, out: &mut Outbox) {
        self.entries.values().filter_map(|entry| entry.pods.first()).for_each(|pod| out.reprice(*pod));
    }

    /// One pod stands for all, since they are priced together. A VM of which nothing is left is forgotten.
    fn reprice(&mut self, key: &VmKey, out: &mut Outbox) {
        let Some(entry) = self.entries.get(key) else { return };
        match entry.pods.first() {
            Some(pod) => out.reprice(*pod),
            None if matches!(entry.presence, Presence::Unseen | Presence::Gone) => drop(self.entries.remove(key)),
            None => {}
        }
    }

    fn set_vmi(&mut self, id: ObjectRef, vmi: Result<Vmi, FieldError>, out: &mut Outbox) {
        let key = (id.namespace.clone(), id.uid);
        self.by_name.insert((id.namespace.clone(), id.name.clone()), id.uid);
        if vmi.as_ref().is_ok_and(|vmi| vmi.deferred.is_some()) {
            self.deferred.insert(key.clone());
        } else {
            self.deferred.remove(&key);
        }
        let entry = self.entries.entry(key.clone()).or_default();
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
                if std::mem::replace(&mut entry.presence, Presence::Malformed(why.to_string())) != entry.presence {
                    out.news.push(News::VmiMalformed(key.0.clone(), key.1));
                }
            }
        }
        self.reprice(&key, out);
    }

    fn remove_vmi(&mut self, key: VmKey, out: &mut Outbox) {
        self.deferred.remove(&key);
        let Some(entry) = self.entries.get_mut(&key) else { return };
        entry.presence = Presence::Gone;
        let name = (key.0.clone(), entry.id.name.clone());
        if self.by_name.get(&name) == Some(&key.1) {
            self.by_name.remove(&name);
        }
        self.reprice(&key, out);
    }

    fn set_migration(&mut self, uid: Uid, migration: Migration, now: Time, out: &mut Outbox) {
        // Only its first ending starts the aftermath, or each edit of an old migration would start it anew.
        if !migration.ended {
            self.ended.remove(&uid);
        } else if self.ended.insert(uid) {
            self.timers.set(now + MIGRATION_AFTERMATH, Timer::MigrationOver(uid));
        } else {
            return;
        }
        if self.migrations.insert(uid, migration.clone()).is_none() {
            self.set_migrating(uid, migration, true, out);
        }
    }

    fn set_migrating(
        &mut self,
        uid: Uid,
        Migration { namespace, vmi_name, .. }: Migration,
        current: bool,
        out: &mut Outbox,
    ) {
        let vm = (namespace.clone(), vmi_name);
        self.migrating.set(vm.clone(), uid, current);
        if let Some(vmi) = self.by_name.get(&vm) {
            self.reprice(&(namespace, *vmi), out);
        }
        out.touch(Fact::Vm(vm));
    }

    fn set_lost(&mut self, pod: &ObjectRef, lost: bool, out: &mut Outbox) {
        if self.lost.set(pod.namespace.clone(), pod.uid, lost) {
            out.news.push(News::Unproven(pod.namespace.clone()));
        }
    }

    /// Files a launcher under its VM, for life. Returns the VMI if it has joined just now.
    pub fn join(&mut self, Record { pod, vm, .. }: &Record, pods: &Pods, wall: Time, out: &mut Outbox) -> Option<Uid> {
        let (Launcher { vmi, standing, .. }, over) = (pod.launcher()?, pod.is_over(wall));
        self.set_lost(&pod.id, *standing == Standing::Lost && !over, out);
        let is_full = |entry: &Entry| {
            let members = entry.pods.iter().filter_map(|uid| pods.get(*uid)).filter(|pod| !pod.is_over(wall));
            members.count() >= MAX_UNPROVEN_MEMBERS
        };
        let is_kept_out = || over || self.entry(&pod.id.namespace, *vmi).is_some_and(is_full);
        if vm.is_some() || (*standing != Standing::Proven && is_kept_out()) {
            return None;
        }
        self.entries.entry((pod.id.namespace.clone(), *vmi)).or_default().pods.insert(pod.id.uid);
        Some(*vmi)
    }

    /// Takes a pod that has gone out of the index.
    pub fn leave(&mut self, Record { pod, vm, .. }: &Record, out: &mut Outbox) {
        if pod.launcher().is_some() {
            self.set_lost(&pod.id, false, out);
        }
        let Some(key) = vm.map(|vmi| (pod.id.namespace.clone(), vmi)) else { return };
        if let Some(entry) = self.entries.get_mut(&key) {
            entry.pods.remove(&pod.id.uid);
        }
        self.reprice(&key, out);
    }

    /// Notes that a launcher waits for this VMI.
    pub fn await_vmi(&mut self, key: VmKey, now: Time) {
        if let Some(entry) = self.entries.get_mut(&key) {
            self.timers.set(*entry.overdue.get_or_insert(now + VMI_PATIENCE), Timer::VmiOverdue(key));
        }
    }

    /// The watch has caught up. If it has not shown this VMI, there is none.
    pub fn give_up_on(&mut self, key: VmKey, out: &mut Outbox) {
        if let Some(entry) = self.entries.get_mut(&key).filter(|entry| entry.presence == Presence::Unseen) {
            entry.presence = Presence::Gone;
            self.reprice(&key, out);
        }
    }

    pub fn run_timers(&mut self, now: Time, out: &mut Outbox) {
        while let Some(timer) = self.timers.pop_due(now) {
            match timer {
                Timer::MigrationOver(uid) => {
                    if let Some(migration) = self.migrations.remove(&uid) {
                        self.set_migrating(uid, migration, false, out);
                    }
                }
                Timer::VmiOverdue(key) => {
                    if self.entries.get(&key).is_some_and(|entry| entry.presence == Presence::Unseen) {
                        out.news.push(News::VmiMissing(key.0, key.1));
                    }
                }
            }
        }
    }
}
