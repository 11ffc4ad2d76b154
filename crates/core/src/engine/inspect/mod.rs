//! Questions about what the engine holds. None changes anything.

use super::Engine;
use super::pods::Stage;
use crate::claim::{Claim, Key};
use crate::disks::chain::Unearned;
use crate::ledger::{Account, Charge};
use crate::pod::{Gate, Life, Pod, Role};
use crate::price::Verdict;
use crate::price::guest::Guest;
use crate::quota::QuotaKey;
use crate::reason::{Lack, Shortfall};
use crate::{Resource, Uid, Usage};

/// Where a pod stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// It is past the gate, and pays.
    Charged,
    /// It waits for room, or is about to be released.
    Waiting,
    /// It waits for something other than room.
    Held,
    /// It is not considered until its other scheduling gates have gone.
    OtherGates,
    /// It has ended, or will never start. It costs nothing.
    Over,
}

/// The disk that a worker or helper claim is free for, or why it pays.
pub type Waiver = Result<Key, Unearned>;

/// What a pod pays, or would pay if it were released, and what that rests on.
#[derive(Clone, Debug)]
pub struct PodBill<'a> {
    pub pod: &'a Pod,
    pub position: Position,
    pub charge: Charge,
    /// The VMI of the VM that it is priced with.
    pub vmi: Option<Uid>,
    /// For a launcher, the size that it was priced or released at.
    pub guest: Option<Guest>,
    /// For a worker.
    pub waiver: Option<Waiver>,
}

#[derive(Clone, Debug)]
pub struct ClaimBill<'a> {
    pub claim: &'a Claim,
    pub charge: Charge,
    /// For a helper claim.
    pub waiver: Option<Waiver>,
}

impl Engine {
    fn booked(&self, namespace: &str, account: &Account, uid: Uid) -> Usage {
        let paid = self.ledger.paid(namespace, account, uid);
        paid.map(|charge| charge.usage.only(|resource| *resource != Resource::POD_COUNT)).unwrap_or_default()
    }

    pub fn pod_bill(&self, uid: Uid) -> Option<PodBill<'_>> {
        let record = self.pods.get(&uid)?;
        let pod = &record.pod;
        let waiver = pod
            .worker()
            .filter(|_| !pod.is_over(self.now.wall))
            .and_then(|_| Some(self.worker_seat(&self.reader(), pod)?.waiver()));
        let quoted = || match self.quote(pod) {
            _ if matches!(waiver, Some(Ok(_))) => Usage::default(),
            Verdict::Priced(usage) => usage,
            _ => pod.plain.clone(),
        };
        let is_leaving =
            pod.life != Life::Active || self.namespace(&pod.id.namespace).is_some_and(|own| own.terminating);
        let (position, usage) = match &record.stage {
            Stage::Charged => {
                (Position::Charged, self.booked(&pod.id.namespace, &Account::Pod(pod.id.name.clone()), uid))
            }
            Stage::Waiting(usage) => (Position::Waiting, usage.clone()),
            Stage::Aside if is_leaving => (Position::Over, Usage::default()),
            Stage::Aside if pod.gate == Gate::OursAndOthers => (Position::OtherGates, quoted()),
            // Its namespace is not gated, so it is about to be released.
            Stage::Aside => (Position::Waiting, quoted()),
            _ => (Position::Held, quoted()),
        };
        let attached_to = || match pod.role.as_deref()? {
            Role::Attachment { launcher, .. } => Some(self.pod(*launcher)?.launcher()?.vmi),
            _ => None,
        };
        let guest = record.guest.as_deref().copied().or_else(|| pod.launcher()?.admitted);
        let charge = Charge { traits: pod.traits.clone(), usage };
        Some(PodBill { pod, position, charge, vmi: record.vm.or_else(attached_to), guest, waiver })
    }

    pub fn claim_bill(&self, uid: Uid) -> Option<ClaimBill<'_>> {
        let claim = self.disks.claim(uid)?;
        let waiver = self.helper_seat(&self.reader(), claim).map(|seat| seat.waiver());
        let usage = self.booked(&claim.id.namespace, &Account::Claim(claim.id.name.clone()), uid);
        Some(ClaimBill { claim, charge: Charge { traits: claim.traits.clone(), usage }, waiver })
    }

    /// Every pod, in no order.
    pub fn all_pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.values().map(|record| &record.pod)
    }

    /// What a launcher would cost if its VM had no other.
    pub fn price_unshared(&self, pod: &Pod) -> Option<Usage> {
        let mut stranger = pod.clone();
        stranger.id.uid = Uid::default();
        match self.quote(&stranger) {
            Verdict::Priced(usage) => Some(usage),
            _ => None,
        }
    }

    /// The pods that wait on a quota, in order.
    pub fn line(&self, quota: &QuotaKey) -> impl Iterator<Item = Uid> + use<'_> {
        self.ledger.id(quota).into_iter().flat_map(|id| self.queue.waiting_on(id))
    }

    /// Every quota that a further charge would not fit. The one that a refusal names comes first.
    pub fn shortfalls(&self, namespace: &str, charge: &Charge) -> Vec<Shortfall> {
        let mut all: Vec<Shortfall> = (self.ledger.quotas_for(namespace, charge))
            .filter_map(|(_, tally)| {
                let limits = tally.quota.limits.iter().zip(&tally.total);
                let lacks =
                    limits.filter_map(|(limit, sum)| Lack::of(limit, charge.usage.get(&limit.resource), sum.committed));
                Shortfall::of(&tally.quota.key, lacks.collect())
            })
            .collect();
        let named = self.ledger.shortfall(namespace, None, charge, |sum| sum.committed).map(|first| first.quota);
        all.sort_by_cached_key(|short| (Some(&short.quota) != named.as_ref(), short.quota.clone()));
        all
    }
}
