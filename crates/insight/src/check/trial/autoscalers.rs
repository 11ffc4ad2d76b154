//! Whether each autoscaled workload could grow to its most, beside all the rest.

use super::Trial;
use super::counters::{Item, native_price};
use crate::check::plan::Plan;
use std::collections::HashMap;
use tollgate_core::Usage;
use tollgate_core::limits::ledger::Charge;
use tollgate_core::view::Position;

impl Trial<'_> {
    pub(super) fn warn_of_autoscalers(&mut self, plans: &[Plan<'_>]) {
        let engine = self.world.engine();
        let scaled = self.origins.iter().filter(|(_, plan)| plans[**plan].autoscaler.is_some());
        let bills = scaled.filter_map(|(uid, plan)| Some((*plan, engine.pod_bill(*uid)?)));
        let running: HashMap<_, _> =
            bills.filter(|(_, it)| it.position == Position::Charged && !it.pod.is_attachment()).collect();
        for (index, bill) in running {
            let (plan, score) = (&plans[index], &self.scores[index]);
            let Some(autoscaler) = plan.autoscaler.as_ref().filter(|_| score.stops.is_empty()) else { continue };
            let more = autoscaler.most.saturating_sub(score.pods.wanted / plan.pods.len().max(1) as u64);
            let times = |usage: &Usage| usage.map(|_, amount| amount.times(more.cast_signed()));
            let (namespace, scopes) = (&plan.id().namespace, bill.charge.scopes);
            let native = Item { namespace, scopes: Some(&scopes), usage: &times(&native_price(bill.pod)) };
            let charge = Charge { scopes: scopes.clone(), usage: times(&bill.charge.usage) };
            if let Some(short) =
                engine.ledger.shortfall(namespace, None, &charge).or_else(|| self.counters.shortfall(native, false))
            {
                let message = format!("{} could not grow to {} replicas: {short}", plan.id().name, autoscaler.most);
                self.warnings.push(autoscaler.document.warn("spec.maxReplicas", &message));
            }
        }
    }
}
