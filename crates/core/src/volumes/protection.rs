//! Which claims carry our finalizer, and what becomes of a delete.

use super::holders::Holder;
use super::reader::Reader;
use super::settings::Protection;
use crate::object::claim::Claim;
use crate::selector::Selector;
use std::collections::BTreeSet;

/// What to do about one claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FinalizerStep {
    Add,
    /// Protection no longer applies, or nothing needs it.
    Remove,
    /// Remove it if this is still the answer once the watches have caught up.
    RemoveIfStillUnused,
    /// The claim is Terminating. Say who keeps it so.
    Explain(BTreeSet<Holder>),
}

/// What becomes of a user's delete of a claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    Allowed,
    /// It goes ahead, with a warning that names the holders.
    Warned,
    Postponed,
    Refused,
}

impl Protection {
    pub fn deletion(self, holders: &BTreeSet<Holder>) -> Deletion {
        match self {
            _ if holders.is_empty() => Deletion::Allowed,
            Self::Off => Deletion::Allowed,
            Self::Refuse if holders.iter().any(Holder::binds) => Deletion::Refused,
            Self::Postpone if holders.iter().any(Holder::needs_finalizer) => Deletion::Postponed,
            _ => Deletion::Warned,
        }
    }
}

/// How a postponed delete ends, either way.
pub fn ways_out(namespace: &str, claim: &str) -> String {
    format!(
        "it goes once those are deleted or no longer name it; to keep the disk, run `tollgate rescue pvc/{claim} -n {namespace}`"
    )
}

impl Reader<'_> {
    pub(crate) fn protection_in(&self, namespace: &str) -> Protection {
        let limits = self.around.limits();
        let applies = limits.is_gated(namespace) && !limits.is_terminating(namespace);
        if applies { self.volumes.policy.protection } else { Protection::Off }
    }

    /// A delete that was postponed stays so until its holders have gone, whatever becomes of the mode or the gating.
    pub fn finalizer_step(&self, claim: &Claim) -> Option<FinalizerStep> {
        // If the namespace is unknown, its watch is behind. That is no reason to strip the claim.
        let namespace = self.around.limits().namespace(&claim.id.namespace)?;
        let protection = self.protection_in(&namespace.name);
        let mut holders = self.holders(claim);
        let is_needed = holders.iter().any(Holder::needs_finalizer);
        match (claim.protected, claim.deleting) {
            (protected, None) => match (protected, is_needed && protection == Protection::Postpone) {
                (false, true) => Some(FinalizerStep::Add),
                (true, false) => Some(FinalizerStep::Remove),
                _ => None,
            },
            (true, Some(_)) if claim.is_dismissed() || namespace.terminating => Some(FinalizerStep::Remove),
            (true, Some(_)) if is_needed => Some(FinalizerStep::Explain(holders)),
            (true, Some(_)) => Some(FinalizerStep::RemoveIfStillUnused),
            (false, Some(_)) => {
                // Only Kubernetes' own finalizer keeps it, and only for these.
                holders.retain(|holder| !holder.needs_finalizer());
                (protection != Protection::Off && !holders.is_empty()).then_some(FinalizerStep::Explain(holders))
            }
        }
    }

    /// Whether a claim would need its finalizer if its namespace, which `gating` may select, were not suspended. A delete
    /// that passed meanwhile would destroy the disk, which `resume` could not undo.
    pub fn keeps_finalizer_while_suspended(&self, claim: &Claim, gating: &Selector) -> bool {
        let namespace = self.around.limits().namespace(&claim.id.namespace);
        self.volumes.policy.protection == Protection::Postpone
            && claim.deleting.is_none()
            && namespace.is_some_and(|namespace| gating.matches(&namespace.labels))
            && self.holders(claim).iter().any(Holder::needs_finalizer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delete_depends_on_the_mode_and_on_who_holds_the_claim() {
        use Deletion::{Allowed, Postponed, Refused, Warned};
        let modes = [Protection::Off, Protection::Warn, Protection::Postpone, Protection::Refuse];
        for (holder, expected) in [
            (None, [Allowed; 4]),
            (Some(Holder::Vm("vm".into())), [Allowed, Warned, Postponed, Refused]),
            (Some(Holder::Pod("pod".into())), [Allowed, Warned, Warned, Refused]),
            (Some(Holder::OwnPod("pod".into())), [Allowed, Warned, Warned, Warned]),
        ] {
            let holders = BTreeSet::from_iter(holder);
            assert_eq!(modes.map(|mode| mode.deletion(&holders)), expected, "{holders:?}");
        }
    }
}
