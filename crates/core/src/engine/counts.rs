//! `count/pods` bounds a namespace's pod objects, and so its queue. A VM is one object, whatever launchers it has, and
//! a pod that only serves admitted work is none.

use super::Engine;
use super::waivers::Seat;
use crate::ledger::{Account, Charge, Payer};
use crate::pod::Pod;
use crate::{Name, Uid};

impl Engine {
    /// Whether a quota that is enforced limits `count/pods` here. Elsewhere no count is booked, which saves memory.
    pub fn counts_pods(&self, namespace: &str) -> bool {
        self.spaces.get(namespace).is_some_and(|space| space.counts_pods)
    }

    /// Follows a change to the quotas over a namespace.
    pub(super) fn review_counts(&mut self, name: &Name) {
        let counts = self.ledger.quotas_in(name).any(|(_, tally)| tally.counts_pods());
        if self.spaces.get_mut(name).is_some_and(|space| std::mem::replace(&mut space.counts_pods, counts) != counts) {
            self.reprice_pods_in(name);
        }
    }

    pub(super) fn reprice_pods_in(&mut self, namespace: &Name) {
        let mut uids: Vec<Uid> = self.ledger.objects_in(namespace).map(|(uid, _)| uid).collect();
        uids.sort_unstable();
        uids.into_iter().for_each(|uid| self.reprice(uid));
    }

    /// A worker that is over the cap serves a VM's disk all the same. One that has finished is CDI's to remove.
    pub(super) fn only_serves(&self, pod: &Pod, seat: Option<&Seat>) -> bool {
        let has_served = pod.is_over(self.now.wall) && pod.worker().is_some_and(|worker| self.may_waive(worker));
        self.is_free_attachment(pod) || has_served || seat.is_some_and(Seat::qualifies)
    }

    /// Where a pod is counted.
    pub(super) fn count_account(&self, pod: &Pod) -> Account {
        match pod.launcher() {
            Some(launcher) if self.settings.mode.prices_vms_whole() && launcher.stranger.is_none() => {
                Account::Vm(launcher.vmi)
            }
            Some(_) => Account::Vm(pod.id.uid),
            None => Account::Pod(pod.id.name.clone()),
        }
    }

    pub(super) fn count_launcher(&mut self, pod: &Pod, counted: bool) {
        let Some(launcher) = pod.launcher() else { return };
        let account = counted.then(|| self.count_account(pod));
        for candidate in [Account::Vm(launcher.vmi), Account::Vm(pod.id.uid)] {
            let charge = Charge { traits: pod.traits.clone(), ..Charge::default() };
            let charge = (Some(&candidate) == account.as_ref()).then(|| charge.counted());
            self.ledger.book(&pod.id.namespace, &candidate, Payer::Object(pod.id.uid), charge);
        }
    }
}
