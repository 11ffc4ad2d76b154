//! Whether a new launcher or worker may be let in with no gate, and what must then be noted on it.
//!
//! What is otherwise written as the gate is removed must be on the pod when it is created. The replica that answers the
//! webhook works that out, and the leader lets the pod in only if it comes to the same.

use super::prices::Prices;
use super::vm::launchers::Presence;
use crate::object::pod::{Pod, Role, Standing};
use crate::object::vm::Guest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passage {
    /// It pays what it asks for.
    Plain,
    /// A VM's only launcher, or a migration's target that adds nothing, at this size.
    Launcher(Guest),
    FreeWorker,
    /// Its VMI or claim may be on its way. A worker can pay meanwhile.
    Early,
    /// Its price rests on other pods, or its origin is in doubt.
    Gate,
}

impl Passage {
    pub fn note_on(self, pod: &mut Pod) {
        match (self, pod.role.as_deref_mut()) {
            (Self::Launcher(guest), Some(Role::Launcher(launcher))) => launcher.admitted = Some(guest),
            (Self::FreeWorker, Some(Role::Worker(worker))) => worker.waived = true,
            _ => {}
        }
    }

    pub fn is_noted_on(self, pod: &Pod) -> bool {
        let is_waived = pod.worker().is_some_and(|worker| worker.waived);
        match self {
            Self::Plain => !is_waived,
            Self::Launcher(guest) => pod.launcher().is_some_and(|launcher| launcher.admitted == Some(guest)),
            Self::FreeWorker => is_waived,
            Self::Early => pod.worker().is_some() && !is_waived,
            Self::Gate => false,
        }
    }
}

impl<'a> Prices<'a> {
    fn newcomer(&self, pod: &Pod) -> Option<(Guest, Option<&'a Pod>)> {
        let launcher = pod.launcher().filter(|launcher| launcher.standing == Standing::Proven)?;
        let (guest, source) = self.own().newcomer(self.vms.entry(&pod.id.namespace, launcher.vmi)?, pod)?;
        let may_cost_more = pod.devices.is_some() || self.calculated().is_needed_by(pod);
        (source.is_none() || !may_cost_more).then_some((guest, source))
    }

    /// The launcher that has paid for a new one, which passes as a migration's target.
    pub fn source_of(&self, pod: &Pod) -> Option<&'a Pod> {
        let (guest, source) = self.newcomer(pod)?;
        source.filter(|_| {
            pod.launcher().and_then(|it| it.admitted).is_none_or(|noted| noted == guest)
                && self.pods.get(pod.id.uid).is_none()
        })
    }

    pub fn passage(&self, pod: &Pod) -> Passage {
        match pod.role.as_deref() {
            None => Passage::Plain,
            Some(Role::Launcher(launcher)) if launcher.standing == Standing::Proven => {
                match self.vms.entry(&pod.id.namespace, launcher.vmi).filter(|it| it.presence != Presence::Unseen) {
                    Some(_) => self.newcomer(pod).map_or(Passage::Gate, |(guest, _)| Passage::Launcher(guest)),
                    None => Passage::Early,
                }
            }
            Some(Role::Worker(worker)) if worker.proven => {
                match self.worker(&self.reader(), pod).map(|it| it.charged) {
                    Some(None) => Passage::FreeWorker,
                    Some(Some(why)) if why.may_be_lag() => Passage::Early,
                    _ => Passage::Plain,
                }
            }
            Some(_) => Passage::Gate,
        }
    }
}
