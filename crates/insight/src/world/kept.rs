//! Enters the room that the leader says is kept. The pods that it comes from have gone, so nothing else could tell.

use super::World;
use super::tenant::scopes_within;
use std::collections::BTreeMap;
use tollgate_api::crd::ResourceList;
use tollgate_core::limits::ledger::Charge;
use tollgate_core::object::workload::{Seat, WorkloadKind, WorkloadName};
use tollgate_core::workloads::{Keep, WorkloadsChange};
use tollgate_core::{Name, Resource, Uid, Usage};

/// Two limits may name one resource.
fn usage_of(list: &ResourceList) -> Usage {
    let amounts = list.iter().filter_map(|(name, amount)| Some((Resource::named(name), amount.text().parse().ok()?)));
    amounts.collect::<BTreeMap<_, _>>().into()
}

impl World {
    pub(super) fn enter_kept_room(&mut self) {
        let (engine, mut all) = (self.engine.view(), BTreeMap::<_, Charge>::new());
        for key in engine.ledger.keys() {
            let Some(stored) = self.published.quota(key) else { continue };
            let (report, scopes) = (&stored.status.report, scopes_within(&stored.view.quota));
            let mut unseen = report.kept.as_ref().map(usage_of).unwrap_or_default();
            // Each quota tells of the resources that it limits.
            let mut enter = |namespace: &Name, workload, usage: Usage| {
                let charge = all.entry((namespace.clone(), workload)).or_default();
                *charge =
                    Charge { scopes: scopes.clone().max(charge.scopes.clone()), usage: charge.usage.larger(&usage) };
            };
            for kept in report.kept_for.iter().flatten().filter(|kept| !self.is_stand_in(&kept.namespace)) {
                unseen = unseen.excess_over(&usage_of(&kept.amounts));
                enter(&kept.namespace.as_str().into(), WorkloadName::parse(&kept.workload), usage_of(&kept.amounts));
            }
            if let Some(others) = self.stand_ins.get(key).and_then(|(_, pod)| engine.pod(*pod)) {
                enter(&others.id.namespace, WorkloadName::new(WorkloadKind::Other, ""), unseen);
            }
        }
        let keep = |(workload, charge)| Keep { workload, seat: Seat::Any, of: Uid::default(), charge, until: None };
        self.engine.apply(WorkloadsChange::Published(all.into_iter().map(keep).collect()));
    }
}
