//! Whether a worker or a helper claim works for a real disk, followed link by link on uids.

use super::fact::{Fact, Job, Slot};
use super::reader::{PodState, Reader};
use crate::limits::ledger::{Account, Charge};
use crate::object::claim;
use crate::object::claim::{Claim, Controller, DataVolume, Key, Serves, Task, Worker};
use crate::object::pod::{Pod, Role, Standing};
use crate::{Amount, Name, Resource, Uid, Usage};

/// A helper claim's right to be free, and the disk that pays in its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Earned {
    pub slot: Slot,
    /// The helper's size when it last qualified.
    size: Amount,
    disk: Option<Disk>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Disk {
    key: Key,
    /// `None` for one that CDI will make after its helper.
    uid: Option<Uid>,
    charge: Charge,
}

impl Earned {
    pub fn into_disk(self) -> Option<Key> {
        self.disk.map(|disk| disk.key)
    }

    /// What must be charged for a disk that does not exist yet or any more, and where. Otherwise a tenant could have
    /// any number of helpers for the price of no disk.
    pub fn advance(&self, helper: Uid, exists: impl Fn(Uid) -> bool) -> Option<(Name, Account, Charge)> {
        let Disk { key: (namespace, name), uid, charge } = self.disk.clone()?;
        let account = match uid {
            Some(uid) if exists(uid) => return None,
            None if self.slot.job != Job::Leftover => Account::Claim(name),
            uid => Account::Deleted(uid.unwrap_or(helper)),
        };
        Some((namespace, account, charge))
    }
}

/// The condition that a discount failed on. It names nothing in another namespace.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unearned {
    #[error("VMs are priced in a mode that waives nothing")]
    Mode,
    #[error("it has no valid proof that a trusted identity created it")]
    Unproven,
    #[error("the {0} that it works for does not exist")]
    Missing(&'static str),
    #[error("the {0} that it names has another uid, or does not name it in return")]
    Mismatch(&'static str),
    #[error("it works for a claim that is only a helper itself")]
    ServesHelper,
    #[error("its DataVolume is malformed: {0}")]
    Malformed(String),
    #[error("no VM or VMI refers to the claim that it works for")]
    NoVm,
    #[error("another already does the same job for that claim")]
    Second,
    #[error("it asks for more than a worker is given: {0}")]
    Oversized(String),
    #[error("its disk's namespace has reached the cap of {0} disks with free workers")]
    Cap(usize),
    #[error("it is larger than the disk that it serves, overhead included")]
    TooLarge,
    #[error("it is the claim that pays for its VM's state")]
    PaysForState,
    #[error("its VM is not migrating")]
    NotMigrating,
    #[error("pod {0:?}, which is no proven worker, mounts it")]
    Mounted(Name),
    #[error("a former leader may have let another in free a moment ago")]
    HeldBack,
}

impl Unearned {
    /// A watch that is behind would give this too.
    pub fn may_be_lag(&self) -> bool {
        matches!(
            self,
            Self::Missing(_)
                | Self::Mismatch(_)
                | Self::NoVm
                | Self::PaysForState
                | Self::NotMigrating
                | Self::Second
                | Self::Cap(_)
        )
    }
}

/// What CDI gives each container of a worker unless told otherwise.
fn cdi_default() -> Usage {
    let megabytes = |count: i64| Amount::units(count * 1_000_000);
    Usage::from([
        (Resource::CPU, Amount::millis(100)),
        (Resource::MEMORY, megabytes(60)),
        (Resource::CPU_LIMIT, Amount::millis(750)),
        (Resource::MEMORY_LIMIT, megabytes(600)),
    ])
}

/// Whether a pod may use a helper claim without ending its discount.
pub(super) fn may_mount(pod: &Pod, serves: &Serves) -> bool {
    match (pod.role.as_deref(), serves) {
        (Some(Role::Launcher(launcher)), Serves::State(_)) => launcher.standing >= Standing::Resized,
        (Some(Role::Worker(worker)), _) => {
            worker.proven && matches!(worker.task, Task::Recover { .. }) == matches!(serves, Serves::State(_))
        }
        _ => false,
    }
}

impl<'a> Reader<'a> {
    /// The slot that a worker qualifies for. Whether it gets it depends on its rivals and the cap.
    pub fn worker_slot(&self, pod: &Pod, worker: &Worker) -> Result<Slot, Unearned> {
        if !worker.proven {
            return Err(Unearned::Unproven);
        }
        if let Task::Recover { state } = &worker.task {
            return self.recovery_slot(&(pod.id.namespace.clone(), state.clone()));
        }
        self.check_size(pod)?;
        let used = |disk: Key| if self.is_of_a_vm(&disk) { Ok(disk) } else { Err(Unearned::NoVm) };
        Ok(match &worker.task {
            Task::Measure { source, data_volume, uid } => {
                let source = (pod.id.namespace.clone(), source.clone());
                let first = self.measured_disk(&source, data_volume, *uid).and_then(used);
                let for_all = |why| self.is_awaited(&source, &data_volume.0).then(|| source.clone()).ok_or(why);
                Slot { disk: first.or_else(for_all)?, job: Job::Reader }
            }
            task => {
                let job = if matches!(task, Task::Send { .. }) { Job::Reader } else { Job::Writer };
                Slot { disk: used(self.written_disk(pod, task)?.key())?, job }
            }
        })
    }

    fn is_of_a_vm(&self, disk: &Key) -> bool {
        self.machines_using(disk).any(|machine| !machine.deleting)
    }

    fn check_size(&self, pod: &Pod) -> Result<(), Unearned> {
        let by_cdi = || self.volumes.catalog.cdi.as_ref()?.worker.as_ref();
        let bound = self.volumes.policy.worker_bound.as_ref().or_else(by_cdi).cloned().unwrap_or_else(cdi_default);
        // CDI asks for no ephemeral storage unless it is told to, and a tenant cannot. So that is a LimitRange's.
        let is_imposed = |name: &Resource| {
            [Resource::EPHEMERAL, Resource::EPHEMERAL_LIMIT].contains(name) && bound.get(name).is_zero()
        };
        let mut asked = pod.plain.iter().filter(|(name, _)| **name != Resource::PODS && !is_imposed(name));
        asked.find(|(name, amount)| *amount > bound.get(name)).map_or(Ok(()), |(name, amount)| {
            Err(Unearned::Oversized(format!("{name}={}, over {}", name.show(amount), name.show(bound.get(name)))))
        })
    }

    /// The disk of the DataVolume that had `source` measured.
    fn measured_disk(&self, source: &Key, key: &Key, uid: Uid) -> Result<Key, Unearned> {
        let data_volume = self.sound_data_volume(key, uid)?;
        let names_it = data_volume.source.as_ref().is_some_and(|(namespace, name)| {
            *namespace == source.0 && name.as_ref().is_none_or(|name| *name == source.1)
        });
        let linked = names_it || data_volume.indirect || key.0 == source.0;
        if linked { Ok(key.clone()) } else { Err(Unearned::Mismatch("DataVolume")) }
    }

    /// One pod measures a source for all of its clones, and names only the first, in the namespace `first`. This says
    /// whether a VM's disk that may be another of them still waits for its size.
    fn is_awaited(&self, source: &Key, first: &Name) -> bool {
        self.note(Fact::Clones);
        let is_near =
            |it: &DataVolume| it.key.0 == *first || it.source.as_ref().is_some_and(|(from, _)| *from == source.0);
        let may_clone =
            |it: &&DataVolume| !it.ended && ((it.indirect && is_near(it)) || it.cloning().as_ref() == Some(source));
        let mut disks = self.volumes.data_volumes.values().filter(may_clone).map(|data_volume| &data_volume.key);
        disks.any(|disk| self.claim_named(disk).is_none() && self.is_of_a_vm(disk))
    }

    /// The disk that ends up holding what a worker writes or sends.
    fn written_disk(&self, pod: &Pod, task: &Task) -> Result<&'a Claim, Unearned> {
        let namespace = &pod.id.namespace;
        let written = match task {
            Task::Write { claim, owner } => {
                let written =
                    self.claim_named(&(namespace.clone(), claim.clone())).ok_or(Unearned::Missing("claim"))?;
                // With no owner to go by, a claim younger than the pod is a namesake.
                Some(written)
                    .filter(|written| owner.map_or(written.created <= pod.created, |uid| uid == written.id.uid))
            }
            Task::Send { source, into, uid } => {
                let written = self
                    .claim_named(into)
                    .filter(|written| written.id.uid == *uid)
                    .ok_or(Unearned::Missing("claim"))?;
                let names_it =
                    written.clone_of.as_ref().is_some_and(|(from, name)| from == namespace && name == source);
                Some(written).filter(|_| into.0 == *namespace || names_it)
            }
            Task::Measure { .. } | Task::Recover { .. } => None,
        };
        self.disk_behind(written.ok_or(Unearned::Mismatch("claim"))?)
    }

    fn disk_behind(&self, written: &'a Claim) -> Result<&'a Claim, Unearned> {
        match written.helper.as_ref().map(|helper| &helper.serves) {
            Some(serves @ (Serves::Prime(_) | Serves::Tmp(_) | Serves::TmpSource(_) | Serves::SnapshotSource(_))) => {
                self.served_disk(written, serves)
            }
            _ => self.sound_disk(written),
        }
    }

    /// A chain ends at a claim that is no helper, so it cannot loop.
    fn sound_disk(&self, disk: &'a Claim) -> Result<&'a Claim, Unearned> {
        if disk.helper.as_ref().is_some_and(|helper| helper.proven || !matches!(helper.serves, Serves::State(_))) {
            return Err(Unearned::ServesHelper);
        }
        if let Some(Controller::DataVolume(name, uid)) = &disk.controller {
            self.sound_data_volume(&(disk.id.namespace.clone(), name.clone()), *uid)?;
        }
        Ok(disk)
    }

    fn sound_data_volume(&self, key: &Key, uid: Uid) -> Result<&'a DataVolume, Unearned> {
        match self.data_volume_named(key).ok_or(Unearned::Missing("DataVolume"))? {
            found if found.uid != uid => Err(Unearned::Mismatch("DataVolume")),
            DataVolume { malformed: Some(why), .. } => Err(Unearned::Malformed(why.clone())),
            found => Ok(found),
        }
    }

    fn served_disk(&self, helper: &Claim, serves: &Serves) -> Result<&'a Claim, Unearned> {
        let namespace = &helper.id.namespace;
        let (disk, linked) = match serves {
            Serves::Prime(uid) => {
                let disk = self.claim(*uid).ok_or(Unearned::Missing("claim"))?;
                (disk, disk.id.namespace == *namespace && helper.controller == Some(Controller::Claim(*uid)))
            }
            Serves::Tmp(uid) | Serves::TmpSource(uid) => {
                let disk = self.claim(*uid).ok_or(Unearned::Missing("claim"))?;
                (disk, disk.id.namespace == *namespace || disk.source_namespace.as_ref() == Some(namespace))
            }
            Serves::SnapshotSource(uid) => {
                let data_volume = self.restored_by(helper, *uid)?;
                (self.claim_named(&data_volume.key).ok_or(Unearned::Missing("claim"))?, true)
            }
            Serves::Scratch(uid) => {
                self.note(Fact::Object(*uid));
                let state = self.around.pod_state(*uid).filter(|state| state.pod.id.namespace == *namespace);
                // CDI makes a scratch claim anew for a worker that it has just deleted. Its name tells what it is for.
                let Some(state) = state else {
                    let written = helper.id.name.strip_suffix("-scratch").map(|name| (namespace.clone(), name.into()));
                    let written = written.and_then(|key| self.claim_named(&key)).ok_or(Unearned::Missing("pod"))?;
                    return self.disk_behind(written);
                };
                let mounts_it =
                    state.pod.volumes.as_ref().is_some_and(|volumes| volumes.claims.contains(&helper.id.name));
                return match state.pod.worker().filter(|worker| worker.proven && mounts_it) {
                    None => Err(Unearned::Mismatch("pod")),
                    Some(worker) => self.written_disk(state.pod, &worker.task),
                };
            }
            Serves::State(_) => return Err(Unearned::ServesHelper),
        };
        if linked { self.sound_disk(disk) } else { Err(Unearned::Mismatch("claim")) }
    }

    /// The DataVolume that a snapshot is restored for.
    fn restored_by(&self, helper: &Claim, uid: Uid) -> Result<&'a DataVolume, Unearned> {
        self.note(Fact::Object(uid));
        let data_volume = self.volumes.data_volumes.get(&uid).ok_or(Unearned::Missing("DataVolume"))?;
        let namespace = &helper.id.namespace;
        let names_it = data_volume.source.as_ref().is_some_and(|(from, _)| from == namespace);
        let linked = names_it || data_volume.indirect || data_volume.key.0 == *namespace;
        if linked { Ok(data_volume) } else { Err(Unearned::Mismatch("claim")) }
    }

    /// What a helper claim qualifies for. One that has qualified `before` outlives the objects that showed it.
    pub fn helper_slot(&self, claim: &Claim, before: Option<&Earned>) -> Result<Earned, Unearned> {
        let helper = claim.helper.as_ref().filter(|helper| helper.proven).ok_or(Unearned::Unproven)?;
        let earned = match &helper.serves {
            Serves::State(vm) => Earned { slot: self.state_slot(claim, vm)?, size: claim.size, disk: None },
            serves => match (self.disk_slot(claim, serves), before.filter(|before| claim.size <= before.size)) {
                (Err(Unearned::Missing(_) | Unearned::Mismatch(_)), Some(before)) => {
                    before.disk.iter().flat_map(|disk| disk.uid).for_each(|uid| self.note(Fact::Object(uid)));
                    Earned { slot: Slot { disk: claim.key(), job: Job::Leftover }, ..before.clone() }
                }
                (earned, _) => earned?,
            },
        };
        let is_stranger = |user: &PodState<'_>| user.admitted && !user.over && !may_mount(user.pod, &helper.serves);
        match self.pods_using(&claim.key()).find(is_stranger) {
            Some(stranger) => Err(Unearned::Mounted(stranger.pod.id.name.clone())),
            None => Ok(earned),
        }
    }

    fn disk_slot(&self, helper: &Claim, serves: &Serves) -> Result<Earned, Unearned> {
        let job = match serves {
            Serves::Prime(_) => Job::Prime,
            Serves::Tmp(_) => Job::Tmp,
            Serves::Scratch(_) => Job::Scratch,
            _ => Job::Source,
        };
        let disk = match (self.served_disk(helper, serves), serves) {
            // Without a populator, CDI restores the snapshot first.
            (Err(Unearned::Missing("claim")), Serves::SnapshotSource(uid)) => {
                let data_volume = self.restored_by(helper, *uid)?;
                let usage = claim::price(data_volume.class.as_deref(), helper.size);
                Disk {
                    key: data_volume.key.clone(),
                    uid: None,
                    charge: Charge { scopes: helper.scopes.clone(), usage },
                }
            }
            (disk, _) => {
                let disk = disk?;
                if helper.size > self.largest_helper(disk, helper) {
                    return Err(Unearned::TooLarge);
                }
                let charge = Charge { scopes: disk.scopes.clone(), usage: disk.price() };
                Disk { key: disk.key(), uid: Some(disk.id.uid), charge }
            }
        };
        Ok(Earned { slot: Slot { disk: disk.key.clone(), job }, size: helper.size, disk: Some(disk) })
    }

    /// A copy of a volume or a snapshot must ask for the source's capacity, which drivers round up.
    fn largest_helper(&self, disk: &Claim, helper: &Claim) -> Amount {
        const GIBIBYTE: i64 = 1 << 30;
        let allowance = self.volumes.catalog.largest_overhead().allowance(disk.size);
        if matches!(helper.helper.as_ref().map(|helper| &helper.serves), Some(Serves::Prime(_) | Serves::Scratch(_))) {
            return allowance;
        }
        let by_data_volume = || {
            let (namespace, name) = self.data_volume_named(&disk.key())?.source.clone()?;
            Some((namespace, name?))
        };
        let source = helper.clone_of.clone().or_else(by_data_volume).and_then(|source| self.claim_named(&source));
        let capacity = source.filter(|source| source.size <= allowance).map(|source| source.capacity);
        // A snapshot does not say which claim it was taken of. Most drivers round to whole gibibytes.
        let rounded = Amount::units(disk.size.ceil().saturating_add(GIBIBYTE - 1) / GIBIBYTE * GIBIBYTE);
        allowance.max(rounded).max(capacity.unwrap_or_default())
    }
}
