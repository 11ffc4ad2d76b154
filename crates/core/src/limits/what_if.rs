//! Asks what would fit if some charges came or went. The ledger stays as it is.

use super::fit::{Shortfall, by_importance};
use super::ledger::{Account, Charge, Charges, Ledger, Payer, QuotaId, Sum, cost};
use crate::Name;
use std::collections::HashMap;

/// The ledger with changes laid over it, which can be undone. It costs only as much as those changes.
/// The stakes of a tree stay as they are, which is right for work that is reclaimable.
#[derive(Debug)]
pub struct WhatIf<'a> {
    ledger: &'a Ledger,
    accounts: HashMap<(Name, Account), Charges>,
    totals: HashMap<QuotaId, Vec<Sum>>,
    /// Each account that was changed, with what it held before.
    earlier: Vec<((Name, Account), Charges)>,
}

impl Ledger {
    pub fn what_if(&self) -> WhatIf<'_> {
        WhatIf { ledger: self, accounts: HashMap::new(), totals: HashMap::new(), earlier: Vec::new() }
    }
}

impl WhatIf<'_> {
    /// As [`Ledger::shortfall`] would answer after the changes.
    pub fn shortfall(&self, namespace: &Name, account: &Account, charge: &Charge) -> Option<Shortfall> {
        let held = self.charges(&(namespace.clone(), account.clone()));
        let quotas = self.ledger.quotas_for(namespace, charge);
        let short = quotas.filter_map(|(id, usage)| {
            let quota = (id, &usage.quota, &self.totals.get(&id).unwrap_or(&usage.total)[..]);
            self.ledger.lacking_in(quota, self.ledger.nodes_of(namespace), held, charge, |sum| sum.committed)
        });
        short.min_by(by_importance)
    }

    /// Sets or clears what `payer` is charged, whether or not that fits.
    pub fn book(&mut self, namespace: &Name, account: &Account, payer: Payer, charge: Option<Charge>) {
        let key = (namespace.clone(), account.clone());
        let others = self.charges(&key).iter().filter(|(held, _)| *held != payer).cloned();
        let before = self.replace(key.clone(), others.chain(charge.map(|charge| (payer, charge))).collect());
        self.earlier.push((key, before));
    }

    /// Takes back the last change that has not been taken back.
    pub fn undo(&mut self) {
        if let Some((key, before)) = self.earlier.pop() {
            self.replace(key, before);
        }
    }

    fn charges(&self, key: &(Name, Account)) -> &[(Payer, Charge)] {
        self.accounts.get(key).map_or_else(|| self.ledger.charges(&key.0, &key.1), Charges::as_slice)
    }

    fn replace(&mut self, key: (Name, Account), after: Charges) -> Charges {
        let before: Charges = self.charges(&key).into();
        for (id, usage) in self.ledger.quotas_in(&key.0) {
            let total = self.totals.entry(id).or_insert_with(|| usage.total.clone());
            let moves = cost(&before, &usage.quota).into_iter().zip(cost(&after, &usage.quota));
            total.iter_mut().zip(moves).for_each(|(sum, (from, to))| sum.shift(from, to));
        }
        self.accounts.insert(key, after);
        before
    }
}
