//! Knows which pods run beside a quota on CPU or memory without being bound by any, and which omit what one requires.

use super::Engine;
use crate::ids::ObjectRef;
use crate::ledger::{Account, Charge};
use crate::pod::Pod;
use crate::quota::Quota;
use crate::quota::bounds::Unbounded;
use crate::quota::require::Omission;
use crate::{Name, Uid};

/// A free pod, and a migration's target, take nothing that needs a bound.
fn escapes<'a>(mut quotas: impl Iterator<Item = &'a Quota> + Clone, charge: &Charge, is_vm: bool) -> bool {
    quotas.clone().any(Quota::limits_compute)
        && !quotas.any(|quota| quota.bounds(charge, is_vm))
        && charge.usage.iter().any(|(resource, _)| resource.is_compute())
}

impl Engine {
    fn quotas_over(&self, namespace: &str) -> impl Iterator<Item = &Quota> + Clone + use<'_> {
        self.ledger.quotas_in(namespace).map(|(_, tally)| &tally.quota)
    }

    /// Why this pod may not be created, if it leaves out an amount that an enforced quota requires.
    pub fn omission(&self, pod: &Pod) -> Option<Omission> {
        let enforced = self.quotas_over(&pod.id.namespace).filter(|quota| !quota.audit);
        let omissions = enforced.filter_map(|quota| quota.omission(pod));
        omissions.min_by(|one, other| one.quota.cmp(&other.quota)).filter(|_| self.is_gated(&pod.id.namespace))
    }

    /// Notes what a pod pays, or with `None` that it has gone.
    pub(super) fn note_bounds(&mut self, id: &ObjectRef, paid: Option<&Charge>) {
        let is_vm = || self.pod(id.uid).is_some_and(|pod| pod.launcher().is_some());
        let escapes = paid.is_some_and(|paid| escapes(self.quotas_over(&id.namespace), paid, is_vm()));
        let Some(space) = self.spaces.get_mut(&id.namespace) else { return };
        if if escapes { space.unbounded.insert(id.uid) } else { space.unbounded.remove(&id.uid) } {
            self.review_quotas_in(&id.namespace);
        }
    }

    /// Follows a change to the quotas over a namespace.
    pub(super) fn review_bounds(&mut self, namespace: &Name) {
        let found = self.escaping(namespace, self.quotas_over(namespace)).collect();
        if let Some(space) = self.spaces.get_mut(namespace).filter(|space| space.unbounded != found) {
            space.unbounded = found;
            self.review_quotas_in(namespace);
        }
    }

    fn escaping<'a>(
        &'a self,
        namespace: &Name,
        quotas: impl Iterator<Item = &'a Quota> + Clone + 'a,
    ) -> impl Iterator<Item = Uid> + 'a {
        let escapes = move |(uid, charge): &(Uid, &Charge)| {
            self.pod(*uid).is_some_and(|pod| escapes(quotas.clone(), charge, pod.launcher().is_some()))
        };
        self.ledger.objects_in(namespace).filter(escapes).map(|(uid, _)| uid)
    }

    /// The work in a namespace that would have no bound if `quota` were as given, and nor has one from a native quota.
    pub fn unbounded(&self, namespace: &Name, quota: &Quota, natives: &[&Quota]) -> Vec<Unbounded> {
        let uids: Vec<Uid> = if !quota.limits_compute() {
            Vec::new()
        } else if self.quotas_over(namespace).any(|stored| stored == quota) {
            self.spaces.get(namespace).into_iter().flat_map(|space| &space.unbounded).copied().collect()
        } else {
            let others = self.quotas_over(namespace).filter(|other| other.key != quota.key);
            self.escaping(namespace, others.chain([quota])).collect()
        };
        let work = uids.into_iter().filter_map(|uid| {
            let pod = self.pod(uid)?;
            let (natively, is_vm) =
                (Charge { traits: pod.traits.clone(), usage: pod.plain.clone() }, pod.launcher().is_some());
            let paid = self.ledger.paid(namespace, &Account::Pod(pod.id.name.clone()), uid)?;
            (!natives.iter().any(|native| native.bounds(&natively, is_vm))).then(|| Unbounded {
                namespace: namespace.clone(),
                name: self.vm_name(pod).unwrap_or(&pod.id.name).clone(),
                is_vm,
                price: paid.usage.clone(),
            })
        });
        work.collect()
    }
}
