//! Enters the grants that each quota's status lists. A tenant may read that, and not the grants themselves.

use super::World;
use std::collections::BTreeMap;
use tollgate_core::limits::LimitsChange;

impl World {
    pub(super) fn enter_grants(&mut self) {
        // The copy of a node has the limits in force already.
        let keys = self.engine.view().ledger.keys().filter(|key| self.part.is_none() || !key.is_node());
        let stored = keys.filter_map(|key| self.published.quota(key));
        let listed =
            stored.flat_map(|it| it.status.report.grants.iter().flatten().filter_map(|one| one.grant(it.key())));
        let listed: BTreeMap<_, _> = listed.map(|grant| (grant.name.clone(), grant)).collect();
        let gone = self.engine.view().limits.grants().all().filter(|grant| !listed.contains_key(&grant.name));
        let gone = Vec::from_iter(gone.map(|grant| LimitsChange::GrantDeleted(grant.name.clone(), grant.uid)));
        let changes = gone.into_iter().chain(listed.into_values().map(|grant| LimitsChange::Grant(Box::new(grant))));
        changes.for_each(|change| self.engine.apply(change));
    }
}
