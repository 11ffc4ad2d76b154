//! Which claims should carry our finalizer, and which may be let go.

use super::Engine;
use crate::Name;
use crate::claim::{Claim, Key};
use crate::disks::holders::Holder;
use crate::disks::{Protection, Surroundings};
use std::collections::BTreeSet;

/// What to do about one claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Care {
    Protect,
    /// Remove the finalizer: protection no longer applies, or nothing needs it.
    Unprotect,
    /// Remove the finalizer, but only if this is still the answer once the watches have caught up.
    LetGo,
    /// It is Terminating. Say who keeps it so.
    Explain(BTreeSet<Holder>),
}

impl Engine {
    pub fn holders(&self, claim: &Claim) -> BTreeSet<Holder> {
        self.reader().holders(claim)
    }

    fn protection_in(&self, namespace: &str) -> Protection {
        if self.is_gated(namespace) && !self.is_terminating(namespace) {
            self.disks.policy.protection
        } else {
            Protection::Off
        }
    }

    /// A delete that was postponed stays so until its holders have gone, whatever becomes of the mode or the gating.
    pub fn care_for(&self, claim: &Claim) -> Option<Care> {
        // Its namespace's watch is behind, which is no reason to strip it.
        self.namespace(&claim.id.namespace)?;
        let protection = self.protection_in(&claim.id.namespace);
        let mut holders = self.holders(claim);
        let is_needed = holders.iter().any(Holder::needs_finalizer);
        match (claim.protected, claim.deleting) {
            (protected, None) => match (protected, is_needed && protection == Protection::Postpone) {
                (false, true) => Some(Care::Protect),
                (true, false) => Some(Care::Unprotect),
                _ => None,
            },
            (true, Some(_)) if claim.is_dismissed() || self.is_terminating(&claim.id.namespace) => {
                Some(Care::Unprotect)
            }
            (true, Some(_)) => Some(if is_needed { Care::Explain(holders) } else { Care::LetGo }),
            (false, Some(_)) => {
                // Only Kubernetes' own finalizer keeps it, and only for these.
                holders.retain(|holder| !holder.needs_finalizer());
                (protection != Protection::Off && !holders.is_empty()).then_some(Care::Explain(holders))
            }
        }
    }

    /// Notes a claim whose state or holders have changed, if that may call for anything.
    pub(super) fn review_claim(&mut self, key: &Key) {
        let matters = |claim: &Claim| {
            claim.deleting.is_some() || claim.protected || self.protection_in(&key.0) == Protection::Postpone
        };
        if self.term.is_open() && self.disks.claim_named(key).is_some_and(matters) {
            self.term.review.claims.insert(key.clone());
        }
    }

    pub(super) fn review_claims_in(&mut self, namespace: &Name) {
        let mut keys: Vec<Key> = self.disks.claims_in(namespace).map(Claim::key).collect();
        if self.is_terminating(namespace) {
            keys.extend(self.disks.cloned_from(namespace));
        }
        keys.iter().for_each(|key| self.review_claim(key));
    }

    /// The claims that [`Engine::care_for`] may have something new to say about.
    pub fn take_claims_to_review(&mut self) -> BTreeSet<Key> {
        if self.term.is_open() && std::mem::take(&mut self.review_all_claims) {
            self.space_names().iter().for_each(|namespace| self.review_claims_in(namespace));
        }
        std::mem::take(&mut self.term.review.claims)
    }
}
