//! Lines the members of a group up: as one entry until the group has started, and one by one from then on.

use super::member::{Age, Move, Stage};
use crate::limits::ledger::{Charge, Ledger};
use crate::object::workload::{WorkloadKey, WorkloadName};
use crate::price::outbox::News;
use crate::schedule::Scheduler;
use crate::schedule::demand::Rank;
use crate::{Name, Uid};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default)]
pub(super) enum Standing {
    /// It is in no line, so it holds nothing and blocks nobody.
    #[default]
    Incomplete,
    /// Its oldest members, as many as its size, are one entry under the uid of this rank.
    Whole {
        rank: Rank,
        members: Vec<Uid>,
        charges: Vec<Charge>,
    },
    Started,
}

/// A member that could go now.
#[derive(Clone, Debug)]
struct Ready {
    size: Option<u32>,
    owner: Option<WorkloadName>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Group {
    pub standing: Standing,
    pub live: u32,
    /// A member has got past the gate since the group last had its turn.
    pub has_run: bool,
    /// The largest that its members state.
    pub size: u32,
    /// Until it has started, how many ready members have a size.
    pub count: u32,
    ready: BTreeMap<Age, Ready>,
    /// What the last member to be lined up stated.
    stated: Option<u32>,
    /// The members that have moved since it was last lined up.
    moved: Vec<Age>,
}

impl Group {
    pub fn has_moved(&self) -> bool {
        !self.moved.is_empty()
    }

    /// Oldest first.
    fn ready(&self) -> impl Iterator<Item = Uid> {
        self.ready.keys().map(|age| age.2)
    }

    /// Those of them that state a valid size, and so count towards it.
    pub fn counted(&self) -> impl Iterator<Item = Uid> {
        self.ready.iter().filter(|(_, ready)| ready.size.is_some()).map(|(age, _)| age.2)
    }

    /// The owners of its ready members. One may come more than once.
    pub fn owners(&self) -> impl Iterator<Item = &WorkloadName> {
        let mut last = None;
        self.ready
            .values()
            .filter_map(|ready| ready.owner.as_ref())
            .filter(move |owner| last.replace(*owner) != Some(*owner))
    }

    /// Brings its entries in the queue up to date.
    pub fn line_up(
        &mut self,
        namespace: &Name,
        started: bool,
        scheduler: &mut Scheduler,
        ledger: &Ledger,
    ) -> Vec<News> {
        let (moved, before) = (std::mem::take(&mut self.moved), std::mem::take(&mut self.standing));
        let was_started = matches!(before, Standing::Started);
        if moved.is_empty() && started == was_started {
            self.standing = before;
            return Vec::new();
        }
        let moved: Vec<_> = moved.into_iter().filter_map(|age| Some((age.2, self.ready.get(&age)?.size))).collect();
        let mut news = Vec::new();
        for (uid, size) in &moved {
            let other = size.and_then(|size| self.stated.replace(size)).filter(|other| Some(*other) != *size);
            // Until the group has started, an invalid size is the reason why its pod waits.
            news.extend((other.is_some() || (size.is_none() && started)).then_some(News::OddSize(*uid, other)));
        }
        match &before {
            // One that is no longer ready has left the line already, and may stand in it for another group now.
            Standing::Whole { rank, .. } if self.ready().any(|uid| uid == rank.uid()) => {
                scheduler.stand_aside(rank.uid())
            }
            Standing::Started if !started => self.ready().for_each(|uid| scheduler.stand_aside(uid)),
            _ => {}
        }
        if started {
            self.standing = Standing::Started;
            for uid in
                if was_started { Vec::from_iter(moved.into_iter().map(|(uid, _)| uid)) } else { self.ready().collect() }
            {
                if let Some((rank, charge)) = scheduler.wish(uid).map(|(rank, charge)| (rank, [charge.clone()])) {
                    scheduler.line_up(rank, namespace, &charge, ledger);
                }
            }
        } else {
            self.size = self.ready.values().filter_map(|ready| ready.size).max().unwrap_or_default();
            self.count = self.counted().count().try_into().unwrap_or(u32::MAX);
            self.standing = self.whole(scheduler).unwrap_or_default();
            if let Standing::Whole { rank, charges, .. } = &self.standing {
                scheduler.line_up(*rank, namespace, charges, ledger);
            }
        }
        if std::mem::discriminant(&before) != std::mem::discriminant(&self.standing) {
            news.extend(self.ready().map(News::Regrouped));
        }
        news
    }

    fn whole(&self, scheduler: &Scheduler) -> Option<Standing> {
        let members: Vec<Uid> = (self.count >= self.size).then(|| self.counted().take(self.size as usize).collect())?;
        let rank = members.iter().filter_map(|uid| Some(scheduler.wish(*uid)?.0)).reduce(Rank::together)?;
        Some(Standing::Whole { rank, charges: scheduler.joint_wish(&members), members })
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Groups {
    all: BTreeMap<WorkloadKey, Group>,
    /// Those to line up anew.
    pub stale: BTreeSet<WorkloadKey>,
}

impl Groups {
    pub fn get(&self, key: &WorkloadKey) -> Option<&Group> {
        self.all.get(key)
    }

    pub fn set_has_run(&mut self, key: &WorkloadKey, has_run: bool) {
        self.all.entry(key.clone()).or_default().has_run = has_run;
    }

    /// Takes one out, until it is put back.
    pub fn take(&mut self, key: &WorkloadKey) -> Group {
        self.all.remove(key).unwrap_or_default()
    }

    pub fn put_back(&mut self, key: WorkloadKey, group: Group, started: bool) {
        self.all.extend((started || !group.ready.is_empty()).then_some((key, group)));
    }

    pub fn note(&mut self, key: WorkloadKey, Move { member, from, to, .. }: &Move, is_ready: bool) {
        let group = self.all.entry(key.clone()).or_default();
        group.live = (group.live + u32::from(to.is_live())).saturating_sub(from.is_live().into());
        let size = member.membership.as_ref().and_then(|membership| membership.size.valid());
        group.has_run |= matches!(to, Stage::Running | Stage::Leaving | Stage::Ended);
        group.size = group.size.max(size.unwrap_or_default());
        if is_ready {
            group.ready.insert(member.age, Ready { size, owner: member.ownership.as_ref().map(|it| it.owner.clone()) });
        } else {
            group.ready.remove(&member.age);
        }
        group.moved.push(member.age);
        self.stale.insert(key);
    }
}
