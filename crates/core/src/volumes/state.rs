//! A VM's TPM and EFI state is paid for once, however many claims its migrations make and leave behind.

use super::chain::Unearned;
use super::fact::{Fact, Job, Slot};
use super::reader::Reader;
use crate::object::claim::{Claim, Key};
use crate::{Amount, Name};
use std::cmp::Reverse;

/// KubeVirt asks for 10Mi. A tenant can expand a claim and keep it Terminating, so a large one is never free.
const LARGEST_STATE: Amount = Amount::mebibytes(128);

/// Within one second, the claim that a migration has not handed over yet is the younger.
fn age(claim: &Claim) -> impl Ord + use<> {
    (claim.created, claim.state_for.is_none(), claim.id.version == Default::default(), claim.id.name.clone())
}

impl<'a> Reader<'a> {
    fn state_claims(&self, vm: &Key) -> impl Iterator<Item = &'a Claim> + use<'a> {
        self.note(Fact::Vm(vm.clone()));
        let volumes = self.volumes;
        volumes.state_claims.of(vm).filter_map(|uid| volumes.claim(*uid))
    }

    /// One of a VM's state claims pays. The others are free while they are being deleted, or the VM migrates to them.
    pub(super) fn state_slot(&self, claim: &Claim, vm: &Name) -> Result<Slot, Unearned> {
        let vm = (claim.id.namespace.clone(), vm.clone());
        let others = || self.state_claims(&vm).filter(|other| other.id.name != claim.id.name);
        // One that has no proof pays in any case, so it may as well pay for all.
        let is_proven = |claim: &Claim| claim.helper.as_ref().is_some_and(|helper| helper.proven);
        let rank = |claim: &Claim| (is_proven(claim), Reverse(claim.size), claim.deleting.is_some(), age(claim));
        let payer = others().min_by_key(|other| rank(other));
        let is_new = self.volumes.claim(claim.id.uid).is_none();
        let payer = payer.filter(|payer| is_new || rank(payer) < rank(claim)).ok_or(Unearned::PaysForState)?;

        let catalog = &self.volumes.catalog;
        let smallest = claim.class.as_ref().and_then(|class| catalog.profile(class)?.0.minimum).map(|size| size.amount);
        let largest = payer.size.min(LARGEST_STATE.max(smallest.unwrap_or_default()));
        if claim.size > catalog.largest_overhead().allowance(largest) {
            return Err(Unearned::TooLarge);
        }
        let is_current = others().all(|other| other.deleting.is_some() || age(claim) < age(other));
        let migrating = self.around.is_migrating(&vm);
        if claim.deleting.is_some() || (is_current && (migrating || payer.deleting.is_some())) {
            Ok(Slot { disk: claim.key(), job: Job::Leftover })
        } else if migrating {
            Ok(Slot { disk: vm, job: Job::State })
        } else {
            Err(Unearned::NotMigrating)
        }
    }

    /// For a pod that reads this claim after a broken migration.
    pub(super) fn recovery_slot(&self, state: &Key) -> Result<Slot, Unearned> {
        let vm = self.claim_named(state).and_then(Claim::state_vm).ok_or(Unearned::Missing("state claim"))?;
        self.note(Fact::Vm(vm.clone()));
        if self.around.is_migrating(&vm) {
            Ok(Slot { disk: vm, job: Job::Recovery })
        } else {
            Err(Unearned::NotMigrating)
        }
    }

    /// Whether a migration has handed the state on from this deleted claim. A claim that KubeVirt made after the delete
    /// is no successor, but an empty replacement.
    pub(super) fn is_superseded(&self, claim: &Claim) -> bool {
        let (Some(vm), Some(deleted)) = (claim.state_vm(), claim.deleting) else { return false };
        let mut successors =
            self.state_claims(&vm).filter(|other| other.id.uid != claim.id.uid && other.state_for.is_some());
        successors.any(|other| other.created <= deleted && (other.deleting.is_none() || claim.created < other.created))
    }
}
