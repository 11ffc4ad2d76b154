//! Each owner, with how many pods it has and which of them wait.

use super::member::{Age, Move, Stage};
use crate::object::workload::{Owner, Seat, WorkloadKey, WorkloadKind, WorkloadName};
use crate::{Name, Uid};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// One owner's pods.
#[derive(Clone, Debug, Default)]
pub(super) struct Crew {
    /// `None` while no watch shows it.
    pub owner: Option<Owner>,
    pub live: u32,
    /// The live ones whose release may yet come to nothing, and would then give no kept room back.
    pub unsure: BTreeSet<Uid>,
    /// The live ones that have a seat of their own.
    seated: BTreeMap<Seat, u32>,
    /// Each with its group.
    waiting: BTreeMap<(Seat, Age), Option<Box<WorkloadName>>>,
    /// A pod of this Job has run.
    has_run: bool,
    /// Only for a controller that is not watched: the group that its pods are in.
    pub group: Option<Box<WorkloadName>>,
    /// All that its pods' groups went by when they last looked.
    told: [bool; 3],
}

impl Crew {
    pub fn is_taken(&self, seat: Seat) -> bool {
        self.seated.contains_key(&seat)
    }

    /// Whether it is a Job that has begun its work and has more to do.
    pub fn is_under_way(&self) -> bool {
        self.owner.is_some_and(|owner| owner.pods > 0 && (owner.has_progressed || self.has_run))
    }

    /// The waiting pods that could take this seat, oldest first within each seat.
    pub fn waiting_for(&self, seat: Seat) -> impl Iterator<Item = Uid> {
        let from = self.waiting.range((seat, Age::OLDEST)..).map(|(key, _)| key);
        from.take_while(move |(own, _)| seat == Seat::Any || *own == seat).map(|(_, age)| age.2)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Owners(HashMap<WorkloadKey, Crew>);

impl Owners {
    pub fn get(&self, key: &WorkloadKey) -> Option<&Crew> {
        self.0.get(key)
    }

    pub fn of(&self, namespace: &Name, name: &WorkloadName) -> Option<&Crew> {
        self.get(&(namespace.clone(), name.clone()))
    }

    /// Returns what it replaces.
    pub fn set(&mut self, key: WorkloadKey, owner: Owner) -> Option<Owner> {
        let crew = self.0.entry(key).or_default();
        // A Job that is resumed, or made anew, starts whole again.
        crew.has_run &= owner.pods > 0 && crew.owner.is_none_or(|before| before.uid == owner.uid);
        crew.owner.replace(owner)
    }

    /// A relist reports an object's namesake before it reports the old one gone, so the uid must match.
    pub fn remove(&mut self, key: &WorkloadKey, uid: Uid) {
        if let Some(crew) = self.0.get_mut(key).filter(|crew| crew.owner.is_some_and(|owner| owner.uid == uid)) {
            (crew.owner, crew.has_run) = (None, false);
        }
    }

    pub fn note(&mut self, (key, seat): (WorkloadKey, Seat), Move { member, from, to, reclaimed, .. }: &Move) {
        let (kind, crew) = (key.1.kind, self.0.entry(key).or_default());
        let shift = |count: u32| (count + u32::from(to.is_live())).saturating_sub(from.is_live().into());
        crew.live = shift(crew.live);
        if seat != Seat::Any {
            let count = shift(crew.seated.remove(&seat).unwrap_or_default());
            crew.seated.extend((count > 0).then_some((seat, count)));
        }
        let group = || member.membership.as_ref().map(|membership| Box::new(membership.group.clone()));
        if *to == Stage::Waiting {
            crew.waiting.insert((seat, member.age), group());
        } else {
            crew.waiting.remove(&(seat, member.age));
        }
        crew.has_run |= kind == WorkloadKind::Job && *to == Stage::Running;
        // A group that is evicted starts whole again.
        crew.has_run &= !reclaimed;
        if kind == WorkloadKind::Other {
            crew.group = group();
        }
    }

    pub fn set_unsure(&mut self, key: &WorkloadKey, pod: Uid, is_unsure: bool) {
        if let Some(crew) = self.0.get_mut(key) {
            _ = if is_unsure { crew.unsure.insert(pod) } else { crew.unsure.remove(&pod) };
        }
    }

    /// Forgets an owner of which nothing is left. Returns the groups of its waiting pods, if those may now differ.
    pub fn conclude(&mut self, key: &WorkloadKey, has_room: bool) -> BTreeSet<WorkloadName> {
        let Some(crew) = self.0.get_mut(key) else { return BTreeSet::new() };
        let now = [crew.live > 0, crew.is_under_way(), has_room];
        let waiting = (std::mem::replace(&mut crew.told, now) != now).then(|| crew.waiting.values());
        let groups = waiting.into_iter().flatten().filter_map(|group| group.as_deref().cloned()).collect();
        if crew.owner.is_none() && crew.live == 0 && crew.waiting.is_empty() && !has_room {
            self.0.remove(key);
        }
        groups
    }
}
