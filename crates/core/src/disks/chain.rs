//! Whether a worker or a helper claim works for a real disk, followed link by link on uids.

use super::{Fact, Reader};
use crate::claim::{Claim, Controller, DataVolume, Key, Phase, Serves, Task, Worker};
use crate::pod::{Pod, Role, Standing};
use crate::{Amount, Name, Resource, Uid, Usage};

/// The one job of its kind that is free for one disk.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot {
    /// By name, since a clone is measured before its claim exists. For state, the VM.
    pub disk: Key,
    pub job: Job,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Job {
    Writer,
    Reader,
    Prime,
    Tmp,
    Source,
    Scratch,
    State,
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
    #[error("its namespace has reached the cap of {0} free workers")]
    Cap(usize),
    #[error("it is larger than the disk that it serves, overhead included")]
    TooLarge,
    #[error("the disk that it served is no longer being filled")]
    Done,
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
            Self::Missing(_) | Self::Mismatch(_) | Self::NoVm | Self::NotMigrating | Self::Second | Self::Cap(_)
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
        (Some(Role::Worker(_)), Serves::State(_)) => false,
        (Some(Role::Worker(worker)), _) => worker.proven,
        _ => false,
    }
}

impl<'a> Reader<'a> {
    /// The slot that a worker qualifies for. Whether it gets it depends on its rivals and the cap.
    pub fn worker_slot(&self, pod: &Pod, worker: &Worker) -> Result<Slot, Unearned> {
        if !worker.proven {
            return Err(Unearned::Unproven);
        }
        let (disk, job) = match &worker.task {
            Task::Write { .. } => (self.written_disk(pod, &worker.task)?.key(), Job::Writer),
            Task::Send { .. } => (self.written_disk(pod, &worker.task)?.key(), Job::Reader),
            Task::Measure { source, data_volume, uid } => {
                let found = self.sound_data_volume(data_volume, *uid)?.source.as_ref();
                let names_it = found.is_some_and(|(namespace, name)| {
                    *namespace == pod.id.namespace && name.as_ref().is_none_or(|name| name == source)
                });
                if !names_it && data_volume.0 != pod.id.namespace {
                    return Err(Unearned::Mismatch("DataVolume"));
                }
                (data_volume.clone(), Job::Reader)
            }
        };
        if !self.machines_using(&disk).any(|machine| !machine.deleting) {
            return Err(Unearned::NoVm);
        }
        let configured = self.disks.policy.worker_bound.as_ref().or(self
            .disks
            .catalog
            .cdi
            .as_ref()
            .and_then(|cdi| cdi.worker.as_ref()));
        let bound = configured.cloned().unwrap_or_else(cdi_default);
        match pod.plain.iter().find(|(resource, amount)| **resource != Resource::PODS && *amount > bound.get(resource))
        {
            Some((resource, amount)) => {
                let (asked, given) = (resource.show(amount), resource.show(bound.get(resource)));
                Err(Unearned::Oversized(format!("{resource}={asked}, over {given}")))
            }
            None => Ok(Slot { disk, job }),
        }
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
            Task::Measure { .. } => None,
        };
        let written = written.ok_or(Unearned::Mismatch("claim"))?;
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
                self.note(Fact::Object(*uid));
                let data_volume = self.disks.data_volumes.get(uid).ok_or(Unearned::Missing("DataVolume"))?;
                let disk = self.claim_named(&data_volume.key).ok_or(Unearned::Missing("claim"))?;
                let names_it = data_volume.source.as_ref().is_some_and(|(from, _)| from == namespace);
                (disk, disk.id.namespace == *namespace || names_it)
            }
            Serves::Scratch(uid) => {
                self.note(Fact::Object(*uid));
                let state = self.around.pod_state(*uid).filter(|state| state.pod.id.namespace == *namespace);
                let state = state.ok_or(Unearned::Missing("pod"))?;
                let mounts_it =
                    state.pod.volumes.as_ref().is_some_and(|volumes| volumes.claims.contains(&helper.id.name));
                return match state.pod.worker().filter(|worker| worker.proven && mounts_it) {
                    None => Err(Unearned::Mismatch("pod")),
                    Some(_) if state.over => Err(Unearned::Done),
                    Some(worker) => self.written_disk(state.pod, &worker.task),
                };
            }
            Serves::State(_) => return Err(Unearned::ServesHelper),
        };
        if linked { self.sound_disk(disk) } else { Err(Unearned::Mismatch("claim")) }
    }

    /// The slot that a helper claim qualifies for.
    pub fn helper_slot(&self, claim: &Claim, serves: &Serves, proven: bool) -> Result<Slot, Unearned> {
        if !proven {
            return Err(Unearned::Unproven);
        }
        let (disk, slot) = match serves {
            Serves::State(vm) => {
                let vm = (claim.id.namespace.clone(), vm.clone());
                (self.earlier_state(claim, &vm)?, Slot { disk: vm, job: Job::State })
            }
            _ => {
                let disk = self.served_disk(claim, serves)?;
                let job = match serves {
                    Serves::Prime(_) => Job::Prime,
                    Serves::Tmp(_) => Job::Tmp,
                    Serves::Scratch(_) => Job::Scratch,
                    _ => Job::Source,
                };
                // A populator binds the disk last, by handing it the helper's volume.
                let handed_over = matches!(serves, Serves::Prime(_) | Serves::Tmp(_) | Serves::TmpSource(_))
                    && disk.phase == Phase::Bound;
                let succeeded = self.data_volume_named(&disk.key()).is_some_and(|data_volume| data_volume.succeeded);
                let finished = handed_over || succeeded || (disk.filled && matches!(serves, Serves::SnapshotSource(_)));
                if finished && claim.phase != Phase::Lost {
                    return Err(Unearned::Done);
                }
                (disk, Slot { disk: disk.key(), job })
            }
        };
        if claim.size > self.disks.catalog.largest_overhead().allowance(disk.size) {
            return Err(Unearned::TooLarge);
        }
        match self.pods_using(&claim.key()).find(|user| user.admitted && !user.over && !may_mount(user.pod, serves)) {
            Some(stranger) => Err(Unearned::Mounted(stranger.pod.id.name.clone())),
            None => Ok(slot),
        }
    }

    /// The state claim that a migration's second one stands beside. The oldest always pays.
    fn earlier_state(&self, claim: &Claim, vm: &Key) -> Result<&'a Claim, Unearned> {
        self.note(Fact::Vm(vm.clone()));
        let age = |claim: &Claim| {
            (claim.created, claim.state_for.is_none(), claim.id.version == Default::default(), claim.id.name.clone())
        };
        let others = self.disks.state_claims.of(vm).filter_map(|uid| self.disks.claim(*uid));
        let earlier = others
            .filter(|other| other.id.name != claim.id.name && age(other) < age(claim))
            .min_by_key(|other| age(other));
        let earlier = earlier.ok_or(Unearned::Missing("first state claim"))?;
        if self.around.is_migrating(vm) { Ok(earlier) } else { Err(Unearned::NotMigrating) }
    }
}
