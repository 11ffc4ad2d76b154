//! A Deployment whose pods are deleted and made again, and groups. Both are promised room, which nobody else may get.

use super::cluster::{Cluster, NAMESPACES};
use super::world::World;
use crate::support::{id, usage};
use std::collections::{BTreeMap, VecDeque};
use tollgate_core::admission::request::Call;
use tollgate_core::ids::{Family, TicketKey};
use tollgate_core::object::pod::{Gate, Pod};
use tollgate_core::object::workload::{GroupSize, Membership, Owner, WorkloadKey, WorkloadKind, WorkloadName};
use tollgate_core::{Amount, Name, Time, Uid};

pub const KEEP_ROOM_FOR: i64 = 60_000;
const REPLICAS: usize = 2;
/// The one that has a quota of its own, and a webhook that may be down.
const HOME: &str = NAMESPACES[0];

pub fn deployment() -> (WorkloadKey, Owner) {
    (
        (HOME.into(), WorkloadName::new(WorkloadKind::Deployment, "web")),
        Owner { pods: REPLICAS as u32, ..Owner::default() },
    )
}

#[derive(Default)]
pub struct Promises {
    /// The Deployment's pods that ran at the last look.
    running: Vec<Uid>,
    /// When each of its pods went that has had no successor yet.
    vacated: VecDeque<i64>,
    /// A replica has started or listed anew, and so may not have seen a pod go. Only groups are then promised room.
    pub may_have_forgotten: bool,
}

impl Cluster {
    fn replicas(&self) -> impl Iterator<Item = &Pod> {
        self.pods.values().filter(|pod| pod.ownership.is_some())
    }

    /// The members of each group that has them all. Each costs one CPU.
    pub fn complete_groups(&self) -> impl Iterator<Item = Vec<&Pod>> {
        let mut groups: BTreeMap<&Name, Vec<&Pod>> = BTreeMap::new();
        for (pod, membership) in self.pods.values().filter_map(|pod| Some((pod, pod.membership.as_ref()?))) {
            groups.entry(&membership.group.name).or_default().push(pod);
        }
        groups.into_values().filter(|all| all[0].membership.as_ref().unwrap().size.valid() == Some(all.len() as u32))
    }
}

/// How many members have yet to start, if some have.
pub fn left_behind(members: &[&Pod]) -> usize {
    members.iter().filter(|pod| pod.gate != Gate::Open).count() % members.len()
}

impl World {
    fn create_member(&mut self, family: u64, pod: Pod) {
        let serial = self.serial();
        let (id, plain) = (id(HOME, &format!("member-{serial}"), serial), usage(&[("cpu", 1)]));
        let pod = Pod { id, family: Family(100 + family), created: Time(self.now), plain, ..pod };
        self.begin(pod, TicketKey([7, serial]), Call::Create { can_wait: true, generated_name: true });
    }

    pub fn controllers_act(&mut self) {
        let victim = self.rng.choice(Vec::from_iter(self.cluster.replicas().map(|pod| pod.id.clone())));
        match self.rng.u8(..6) {
            0 => {
                let (name, size) = (format!("crew-{}", self.serial()), self.rng.u32(2..=3));
                let membership =
                    Membership { group: WorkloadName::new(WorkloadKind::Group, &name), size: GroupSize::Of(size) };
                let member = Pod { membership: Some(Box::new(membership)), ..Pod::default() };
                (0..size).for_each(|_| self.create_member(1, member.clone()));
            }
            1 | 2 => victim.into_iter().for_each(|id| self.cluster.delete(&id)),
            _ if self.cluster.replicas().count() < REPLICAS => {
                let ownership = Some(deployment().0.1.into());
                self.create_member(0, Pod { ownership, ..Pod::default() });
            }
            _ => {}
        }
    }

    /// The CPUs that must be free after the last write. It has to be called after each.
    pub fn promised(&mut self) -> Amount {
        let running: Vec<Uid> =
            self.cluster.replicas().filter(|pod| pod.gate == Gate::Open).map(|pod| pod.id.uid).collect();
        let Promises { running: before, vacated, may_have_forgotten } = &mut self.promises;
        vacated.retain(|at| self.now < at + KEEP_ROOM_FOR && !*may_have_forgotten);
        vacated.extend(before.iter().filter(|uid| !running.contains(uid) && !*may_have_forgotten).map(|_| self.now));
        // A successor may take the newest, since the oldest is the first to run out.
        let replaced = running.iter().filter(|uid| !before.contains(uid)).filter_map(|_| vacated.pop_back()).count();
        vacated.truncate(REPLICAS.saturating_sub(running.len()));
        *before = running;
        let kept = vacated.len();

        let is_recent = |members: &Vec<&Pod>| self.now < members[0].created.0 + KEEP_ROOM_FOR;
        let behind: usize = self.cluster.complete_groups().filter(is_recent).map(|members| left_behind(&members)).sum();
        self.note("a successor gets its room", replaced > 0);
        self.note("a group is half released", behind > 0);
        if behind > 0 {
            self.tempt_fate(4);
        }
        Amount::units((kept + behind) as i64)
    }
}
