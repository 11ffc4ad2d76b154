//! Where the pricers leave what they have to say, and note what must be priced anew.

use crate::ids::{ObjectRef, ReservationId};
use crate::limits::ledger::{Account, Charge, Payer};
use crate::multimap::Multimap;
use crate::object::claim::Key;
use crate::schedule::demand::Demand;
use crate::time::Timers;
use crate::volumes::fact::Fact;
use crate::workloads::member::Move;
use crate::{Name, Time, Uid};
use std::collections::{BTreeSet, HashMap};

/// Something whose price rests on facts about claims.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Dependent {
    Pod(Uid),
    Claim(Uid),
    Reservation(ReservationId),
}

/// What may be worth an event, a condition or a write, though it changes nothing in the queue.
#[derive(Clone, Debug)]
pub(crate) enum News {
    /// A pod has been priced, and pays this. `None` says that it has gone.
    Priced(ObjectRef, Option<Charge>),
    /// The pods that fit no node have changed in this namespace.
    Unschedulable(Name),
    /// This pod may now wait for another reason, through a change in its group.
    Regrouped(Uid),
    /// This pod's size for its group is invalid, or differs from this one that another member states.
    OddSize(Uid, Option<u32>),
    /// This claim, or who uses it, has changed.
    ClaimUse(Key),
    /// A worker or helper claim has been judged, or has gone.
    Judged(Dependent),
    /// The launchers that have no valid proof have changed in this namespace.
    Unproven(Name),
    VmiMalformed(Name, Uid),
    /// A launcher has waited long for this VMI.
    VmiMissing(Name, Uid),
    /// The calculators have failed on this pod, in these words, each time since then.
    CalculationFailed(ObjectRef, String, Time),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Outbox {
    pub demands: Vec<Demand>,
    pub moves: Vec<Move>,
    pub news: Vec<News>,
    /// The ResourceClaims whose users have changed.
    pub claims: Vec<Key>,
    stale: BTreeSet<Dependent>,
    later: Timers<Uid>,
    facts: HashMap<Dependent, BTreeSet<Fact>>,
    dependents: Multimap<Fact, Dependent>,
}

impl Outbox {
    pub fn book(&mut self, namespace: &Name, account: Account, payer: Payer, charge: Option<Charge>) {
        self.demands.push(Demand::Book { namespace: namespace.clone(), account, payer, charge });
    }

    /// Has a pod priced anew before the next decision.
    pub fn reprice(&mut self, pod: Uid) {
        self.stale.insert(Dependent::Pod(pod));
    }

    pub fn reprice_at(&mut self, time: Time, pod: Uid) {
        self.later.set(time, pod);
    }

    pub fn run_timers(&mut self, now: Time) {
        while let Some(pod) = self.later.pop_due(now) {
            self.reprice(pod);
        }
    }

    /// Remembers which facts a price rests on.
    pub fn depends(&mut self, dependent: Dependent, facts: BTreeSet<Fact>) {
        let before = self.facts.remove(&dependent).unwrap_or_default();
        for fact in before.symmetric_difference(&facts) {
            self.dependents.set(fact.clone(), dependent, facts.contains(fact));
        }
        if !facts.is_empty() {
            self.facts.insert(dependent, facts);
        }
    }

    /// Says that a fact has changed.
    pub fn touch(&mut self, fact: Fact) {
        self.stale.extend(self.dependents.of(&fact));
        if let Fact::Claim(key) | Fact::Users(key) = fact {
            self.news.push(News::ClaimUse(key));
        }
    }

    pub fn next_stale(&mut self) -> Option<Dependent> {
        self.stale.pop_first()
    }
}
