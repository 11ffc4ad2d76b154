//! What others ask about workloads. Nothing here changes anything.

use super::Workloads;
use super::groups::Standing;
use super::kept::Keep;
use super::member::Member;
use crate::Uid;
use crate::action::ActionKind;
use crate::ids::{KeepId, ObjectRef};
use crate::limits::ledger::{Charge, Ledger};
use crate::object::pod::Pod;
use crate::object::workload::Seat;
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

    /// The object that an event about a pod's workload goes on.
    pub fn owner_object(&self, pod: &Pod) -> Option<(ActionKind, ObjectRef)> {
        let name = &pod.ownership.as_ref()?.owner;
        let (kind, uid) = match self.owner_of(pod) {
            Some(owner) => (ActionKind::Workload(name.kind), owner.uid),
            None if name.kind == WorkloadKind::Vm => (ActionKind::Vmi, pod.launcher()?.vmi),
            None => return None,
        };
        let (namespace, name) = (pod.id.namespace.clone(), name.name.clone());
        Some((kind, ObjectRef { namespace, name, uid, ..ObjectRef::default() }))
    }

    /// The room that is kept for replacements of reclaimable pods.
    pub fn reclaimable_keeps(&self) -> impl Iterator<Item = (KeepId, &Keep)> {
        self.kept.all().filter(|(_, keep)| keep.charge.scopes.reclaimable && keep.seat != Seat::Start)
    }

    /// What an entry of the queue asks for, and the kept room that it would take.
    pub fn wish_of(&self, uid: Uid, scheduler: &Scheduler, pods: &Pods, ledger: &Ledger) -> Option<[Vec<Charge>; 2]> {
        if let Some((.., charges)) = self.entry_of(uid, pods) {
            return Some([charges.to_vec(), Vec::new()]);
        }
        let (_, charge) = scheduler.wish(uid)?;
        Some([vec![charge.clone()], self.kept_for(pods.get(uid)?, charge, ledger)])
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

    /// The uid under which a pod stands in line: its own, or its whole group's.
    pub fn entry_for(&self, pod: &Pod) -> Uid {
        let group =
            pod.membership.as_ref().and_then(|it| self.groups.get(&(pod.id.namespace.clone(), it.group.clone())));
        match group.map(|group| &group.standing) {
            Some(Standing::Whole { rank, .. }) => rank.uid(),
            _ => pod.id.uid,
        }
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
