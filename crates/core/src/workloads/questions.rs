//! What others ask about workloads. Nothing here changes anything.

use super::Workloads;
use super::groups::Standing;
use super::kept::Keep;
use super::member::Member;
use crate::Uid;
use crate::limits::ledger::{Charge, Ledger};
use crate::object::pod::Pod;
use crate::object::workload::{GroupSize, Owner, WorkloadKind};
use crate::price::pods::Pods;
use crate::reason::{GroupWait, Reason};
use crate::schedule::Scheduler;

impl Workloads {
    pub fn keeps(&self) -> impl Iterator<Item = &Keep> {
        self.kept.all().map(|(_, keep)| keep)
    }

    pub fn owner_of(&self, pod: &Pod) -> Option<Owner> {
        self.owners.of(&pod.id.namespace, &pod.ownership.as_ref()?.owner)?.owner
    }

    /// The kept room that a pod would take.
    pub fn kept_for(&self, pod: &Pod, charge: &Charge, ledger: &Ledger) -> Vec<Charge> {
        let member = (!self.kept.is_empty()).then(|| Member::of(pod)).flatten();
        member.map(|member| self.kept.parts(member.pools(), charge, ledger).1).unwrap_or_default()
    }

    /// The pods that one entry of the queue stands for.
    pub fn pods_of_entry(&self, uid: Uid, pods: &Pods) -> impl Iterator<Item = Uid> + use<'_> {
        let members = self.entry_of(uid, pods).map(|(_, members, _)| members);
        members.into_iter().flatten().copied().chain(members.is_none().then_some(uid))
    }

    /// Why a pod that wants room has not had it yet.
    pub fn reason(&self, pod: &Pod, charge: &Charge, scheduler: &Scheduler, ledger: &Ledger) -> Option<Reason> {
        let namespace = &pod.id.namespace;
        let behind = |uid| Some(Reason::Behind(ledger.usage(scheduler.blocked_in(uid)?)?.quota.key.clone()));
        let membership = pod.membership.as_deref().filter(|_| scheduler.is_grouped(pod.id.uid));
        let group = membership.and_then(|it| Some((it, self.groups.get(&(namespace.clone(), it.group.clone()))?)));
        let Some((membership, group)) = group.filter(|(_, group)| !matches!(group.standing, Standing::Started)) else {
            let short =
                ledger.shortfall_of_all(namespace, std::slice::from_ref(charge), &self.kept_for(pod, charge, ledger));
            return short.map(Reason::Exceeded).or_else(|| behind(pod.id.uid));
        };
        let wait = match (&membership.size, &group.standing) {
            (GroupSize::Invalid(written), _) => GroupWait::InvalidSize(written.clone()),
            (_, Standing::Whole { rank, charges, .. }) => match ledger.shortfall_of_all(namespace, charges, &[]) {
                Some(short) => GroupWait::Exceeded(short),
                None => return behind(rank.uid()),
            },
            _ => {
                let (owner, is_named) = (self.owner_of(pod), membership.group.kind == WorkloadKind::Group);
                let is_single = pod.ownership.as_ref().is_none_or(|it| it.owner.kind == WorkloadKind::Vm);
                match if is_single { Some(1) } else { owner.map(|owner| owner.pods) } {
                    _ if !is_named && owner.is_some_and(|owner| owner.one_by_one) => GroupWait::OneByOne,
                    Some(most @ 1..) if !is_named && most < group.size => GroupWait::TooFew(most),
                    _ if owner.is_some_and(|owner| owner.one_by_one && owner.pods > 1) => GroupWait::OneByOne,
                    _ => GroupWait::Incomplete(group.count),
                }
            }
        };
        Some(Reason::Group { name: membership.group.clone(), size: group.size, wait })
    }
}
