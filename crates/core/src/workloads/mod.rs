//! What pods have to do with each other: room is kept for the pod that replaces another, and a group starts whole.
//!
//! Both rest on kept room. A group that fits has its room kept, and its members then take that one by one, just as a
//! replacement does. No limit depends on any of this, since each pod is checked against the ledger when its turn comes.

mod groups;
mod handover;
mod kept;
pub(crate) mod member;
mod owners;
mod questions;
mod turns;

pub use kept::Keep;

use crate::ids::KeepId;
use crate::limits::Limits;
use crate::limits::ledger::{Charge, Ledger};
use crate::object::pod::Pod;
use crate::object::workload::{Owner, Seat, WorkloadKey, WorkloadKind};
use crate::price::outbox::News;
use crate::price::pods::Pods;
use crate::schedule::Scheduler;
use crate::{Name, Now, Time, Uid};
use groups::{Group, Groups};
use kept::KeptRoom;
use member::{Member, Move, Stage};
use owners::Owners;
use turns::Turns;

#[derive(Clone, Debug)]
pub enum WorkloadsChange {
    Owner(WorkloadKey, Owner),
    OwnerDeleted(WorkloadKey, Uid),
    /// All that the leader says is kept, for an engine that only explains. From then on it keeps no room of its own accord.
    Published(Vec<Keep>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Workloads {
    owners: Owners,
    groups: Groups,
    kept: KeptRoom,
    turns: Turns,
    /// From a predecessor's journal, until this leader has caught up.
    inherited: Vec<Keep>,
    only_explains: bool,
    /// Room has been kept since the last step.
    has_news_for_journal: bool,
    pub news: Vec<News>,
}

impl Workloads {
    pub fn apply(&mut self, change: WorkloadsChange, ledger: &mut Ledger) {
        match change {
            WorkloadsChange::Owner(key, owner) => {
                if self.owners.set(key.clone(), owner).is_some_and(|before| before.uid != owner.uid) {
                    self.kept.free_where(|keep| keep.workload == key, ledger);
                }
                self.kept.touched.insert(key);
            }
            WorkloadsChange::OwnerDeleted(key, uid) => {
                self.owners.remove(&key, uid);
                self.kept.touched.insert(key);
            }
            WorkloadsChange::Published(keeps) => {
                self.only_explains = true;
                self.kept.free_where(|keep| keep.seat != Seat::Start, ledger);
                keeps.into_iter().for_each(|keep| self.kept.add(keep, ledger));
            }
        }
    }

    pub fn limits_changed<'a>(&mut self, namespaces: impl Iterator<Item = &'a Name>, limits: &mut Limits, now: Now) {
        let keys: Vec<_> = namespaces.flat_map(|name| self.kept.workloads_in(name)).cloned().collect();
        if !keys.is_empty() {
            self.kept.touched.extend(keys);
            self.shorten(limits, now);
        }
    }

    /// Brings each keep within the longest time that the settings allow.
    fn shorten(&mut self, limits: &mut Limits, now: Now) {
        let latest = now + limits.queueing().keep_room_for;
        let is_late =
            |until: Option<Now>| !self.only_explains && until.is_some_and(|until| until.steady > latest.steady);
        for id in Vec::from_iter(self.kept.all().filter(|(_, keep)| is_late(keep.until)).map(|(id, _)| id)) {
            self.kept.change(id, |keep| keep.until = Some(latest), limits.ledger_mut());
        }
    }

    /// The scheduler must have had this pod's demands already.
    pub fn note(&mut self, step: &Move, scheduler: &Scheduler, limits: &mut Limits, now: Now) {
        let Move { member, from, to, .. } = step;
        if let Some(owner) = member.owner() {
            self.kept.touched.insert(owner.0.clone());
            self.owners.note(owner, step);
        }
        if let Some(group) = member.group() {
            self.groups.note(group, step, *to == Stage::Waiting && scheduler.is_grouped(member.uid()));
        }
        let has_started = matches!(to, Stage::Running | Stage::Leaving | Stage::Ended);
        if *from == Stage::Admitted {
            self.kept.end_loan(member.uid(), has_started, limits.ledger_mut());
        } else if *to == Stage::Admitted {
            self.lend_to(member, &step.charge, limits.ledger_mut());
        } else if *to == Stage::Running && !scheduler.is_open() && !self.only_explains {
            // The leader has given it this room.
            self.lend_to(member, &step.charge, limits.ledger_mut());
            self.end_loan(member.uid(), true, limits.ledger_mut());
        }
        if let Some((owner, _)) = member.owner() {
            self.owners.set_unsure(
                &owner,
                member.uid(),
                *to == Stage::Admitted && !self.kept.has_lent_to(member.uid()),
            );
        }
        if *to == Stage::Waiting && !self.kept.is_empty() {
            member.pools().filter(|pool| self.kept.has_any(&pool.0)).for_each(|pool| self.turns.claim(pool));
        }
        if let Some(at) = step.vacated.filter(|_| !step.reclaimed) {
            self.keep_room_of(step, at, limits, now);
        }
        if *to == Stage::Absent
            && (step.vacated.is_some() || *from == Stage::Ended)
            && limits.counts_pods(&member.namespace)
        {
            // It has held its place under `count/pods` until now.
            let is_own = |(_, keep): &(KeepId, &Keep)| keep.of == member.uid() && keep.seat != Seat::Start;
            let own = member.pools().flat_map(|pool| self.kept.in_pool(&pool)).find(is_own);
            if let Some((id, _)) = own {
                self.kept.change(id, |keep| keep.charge = keep.charge.counted(), limits.ledger_mut());
            }
        }
    }

    /// Whether its owner still wants it is for [`Self::review`] to say.
    fn keep_room_of(
        &mut self,
        Move { member, charge, succeeded, .. }: &Move,
        ended: Time,
        limits: &mut Limits,
        now: Now,
    ) {
        let Some((workload, seat)) = member.owner() else { return };
        let is_done = *succeeded && matches!(workload.1.kind, WorkloadKind::Job | WorkloadKind::Other);
        let left = limits.queueing().keep_room_for.saturating_sub(now.wall.since(ended));
        let (named, owner) =
            (member.ownership.as_ref().and_then(|it| it.uid), self.owners.get(&workload).and_then(|it| it.owner));
        let is_namesakes = named.zip(owner).is_some_and(|(named, owner)| named != owner.uid);
        if is_done || is_namesakes || left.is_zero() || self.only_explains || !limits.holds_pods(&member.namespace) {
            return;
        }
        let charge = limits.ledger().limited_part(&member.namespace, charge);
        if !charge.usage.is_empty() || limits.counts_pods(&member.namespace) {
            // If its successor runs already, this room was a rollout's surge.
            let seat =
                if self.owners.get(&workload).is_some_and(|crew| crew.is_taken(seat)) { Seat::Any } else { seat };
            self.kept
                .add(Keep { workload, seat, of: member.uid(), charge, until: Some(now + left) }, limits.ledger_mut());
            self.has_news_for_journal = true;
        }
    }

    fn lend_to(&mut self, member: &Member, charge: &Charge, ledger: &mut Ledger) {
        if !self.kept.is_empty() {
            self.kept.lend(member.uid(), self.kept.parts(member.pools(), charge, ledger), ledger);
        }
    }

    /// Whether any room is kept for this pod's workload.
    pub fn awaits(&self, pod: &Pod) -> bool {
        let is_awaited = |member: Member| member.pools().any(|pool| self.kept.has_any(&pool.0));
        !self.kept.is_empty() && Member::of(pod).is_some_and(is_awaited)
    }

    /// Frees the room that is kept for a pod which a webhook is about to decide on, until [`Self::end_loan`].
    pub fn lend(&mut self, pod: &Pod, charge: &Charge, ledger: &mut Ledger) {
        Member::of(pod).into_iter().for_each(|member| self.lend_to(&member, charge, ledger));
    }

    /// Has the pods of an entry of the queue told anew why they wait.
    pub fn regrouped(&mut self, entry: Uid, pods: &Pods) {
        let members: Vec<_> = self.pods_of_entry(entry, pods).collect();
        self.news.extend(members.into_iter().map(News::Regrouped));
    }

    /// Gives up room that is kept for reclaimable work.
    pub fn forfeit(&mut self, keep: KeepId, ledger: &mut Ledger) {
        self.kept.free([keep], ledger);
    }

    pub fn end_loan(&mut self, pod: Uid, used: bool, ledger: &mut Ledger) {
        self.kept.end_loan(pod, used, ledger);
    }

    /// Frees the room that nobody will come for or that no limit allows, and lines the groups up.
    pub fn review(&mut self, scheduler: &mut Scheduler, limits: &mut Limits) {
        loop {
            if let Some(key) = self.kept.touched.pop_first() {
                let unwanted = if self.only_explains { Vec::new() } else { self.unwanted(&key, limits) };
                self.kept.free(unwanted, limits.ledger_mut());
                let groups = self.owners.conclude(&key, self.kept.has_any(&key));
                self.groups.stale.extend(groups.into_iter().map(|group| (key.0.clone(), group)));
                self.groups.stale.extend(self.groups.get(&key).is_some().then_some(key));
            } else if let Some(key) = self.groups.stale.pop_first() {
                self.review_group(key, scheduler, limits.ledger_mut());
            } else {
                self.kept.cut_to_limits(limits.ledger_mut());
                if self.kept.touched.is_empty() {
                    return std::mem::take(&mut self.kept.filled).into_iter().for_each(|pool| self.turns.claim(pool));
                }
            }
        }
    }

    /// The keeps of a workload that no pod will come for.
    fn unwanted(&self, key: &WorkloadKey, limits: &Limits) -> Vec<KeepId> {
        if !self.kept.has_any(key) {
            return Vec::new();
        } else if !limits.holds_pods(&key.0) || limits.is_terminating(&key.0) {
            return self.kept.of(key).map(|(_, id)| id).collect();
        }
        let crew = self.owners.get(key);
        let owner = crew.and_then(|crew| crew.owner).filter(|owner| !owner.gives_up).unwrap_or_default();
        // Of a controller that is not watched, only its pods' group tells.
        let group = crew.and_then(|crew| self.groups.get(&(key.0.clone(), *crew.group.clone()?)));
        let live = crew.map_or(0, |crew| crew.live.saturating_sub(crew.unsure.len() as u32));
        let mut wanted =
            if group.is_some_and(|group| group.live > 0) { u32::MAX } else { owner.pods.saturating_sub(live) };
        // Those that last longest stay. The others may be what a smaller pod has left over, or an old journal lists.
        let mut keeps: Vec<_> = self.kept.of(key).collect();
        keeps.sort_by_key(|(seat, id)| (*seat == Seat::Any, std::cmp::Reverse((self.kept.deadline(*id), *id))));
        keeps.retain(|(seat, _)| match *seat {
            Seat::Start => false,
            seat if crew.is_some_and(|crew| crew.is_taken(seat)) => true,
            Seat::Ordinal(ordinal) => ordinal.checked_sub(owner.first_ordinal).is_none_or(|index| index >= owner.pods),
            Seat::Any | Seat::Node(_) => wanted.checked_sub(1).inspect(|rest| wanted = *rest).is_none(),
        });
        keeps.into_iter().map(|(_, id)| id).collect()
    }

    fn review_group(&mut self, key: WorkloadKey, scheduler: &mut Scheduler, ledger: &mut Ledger) {
        let mut group = self.groups.take(&key);
        // A start is over once enough members have their room. It is called off if none has had any.
        if group.has_moved() && ((group.live == 0 && !group.has_run) || group.live >= group.size.max(1)) {
            let start = self.kept.in_pool(&(key.clone(), Seat::Start)).map(|(id, _)| id);
            self.kept.free(start.collect::<Vec<_>>(), ledger);
        }
        if group.has_moved() {
            let others = self.kept.workloads_in(&key.0).filter(|(_, name)| name.kind == WorkloadKind::Other);
            let others: Vec<_> = others.cloned().collect();
            self.kept.touched.extend(others);
        }
        let started = self.has_started(&key, &group);
        self.news.extend(group.line_up(&key.0, started, scheduler, ledger));
        self.groups.put_back(key, group, started);
    }

    fn has_started(&self, key: &WorkloadKey, group: &Group) -> bool {
        let lets_go = |owner: &_| {
            let (is_default, owner) = (*owner == key.1, (key.0.clone(), Clone::clone(owner)));
            // Pods from before a rollout that adds the annotation are members of the default group too.
            self.kept.has_any(&owner)
                || self.owners.get(&owner).is_some_and(|crew| crew.is_under_way() || (is_default && crew.live > 0))
        };
        group.live > 0 || self.kept.has_any(key) || group.owners().any(lets_go)
    }

    pub fn begin_step(&mut self, ledger: &mut Ledger, now: Time) {
        self.kept.run_timers(now, ledger);
        let mut turns = std::mem::take(&mut self.turns);
        turns.begin_step(|pool| self.kept.in_pool(pool).next().is_some() && self.claimants(pool).next().is_some());
        self.turns = turns;
    }

    /// Every pod that could go has gone. So room that is still kept for a group waits for something, and its time runs.
    pub fn end_releases(&mut self, scheduler: &mut Scheduler, limits: &mut Limits, now: Now) {
        let until = Some(now + limits.queueing().keep_room_for);
        for id in Vec::from_iter(self.kept.all().filter(|(_, keep)| keep.until.is_none()).map(|(id, _)| id)) {
            self.kept.change(id, |keep| keep.until = until, limits.ledger_mut());
        }
        if std::mem::take(&mut self.has_news_for_journal) && !self.kept.is_empty() {
            scheduler.want_journal();
        }
    }
}
